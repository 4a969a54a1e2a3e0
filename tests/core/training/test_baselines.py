import pytest

from core.config.settings import Settings
from core.data.build import load_dataset
from core.evaluation.intervals import compute_values
from core.evaluation.published import METRIC_NAMES
from core.training.baselines import FREQUENCY_BASELINE, FROZEN_ENCODER_BASELINE, evaluate_baselines
from core.training.inputs import load_inputs
from core.training.trainer import Trainer


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"glosses": True, "refit": True, "pooling": "last"},
        {"rule": "discourse"},
        {"rule": "thesis"},
    ],
    ids=str,
)
def test_the_frozen_encoder_baseline_is_the_run_without_its_geometry(
    prepare_run, corpus_with_documents, changes
):
    changes = changes | {"train": corpus_with_documents}
    trainer = Trainer(*prepare_run(**changes, model="bert_nn"))
    expected = trainer.run_to_completion().test.metrics | trainer.history[0]
    run = prepare_run(**changes, train_layers=1, epochs=1)
    baseline = compute_values(evaluate_baselines(*run).ratios[FROZEN_ENCODER_BASELINE])
    assert len(baseline) > 10 and baseline.items() <= expected.items()
    test = Trainer(*run).run_to_completion().test
    gain = test.metrics["test/hypernym/mrr"] - baseline["test/hypernym/mrr"]
    assert test.metrics["test/hypernym/gain/mrr"] == gain


@pytest.mark.slow
@pytest.mark.parametrize("test_set", ["all", "semcor"])
def test_the_frequency_baseline_has_its_known_results_and_semcor_no_official_f1(
    user_cache, wsdeval, toy_settings, test_set
):
    settings = Settings(test=test_set, wsdeval=wsdeval, encoder=toy_settings["encoder"], refit=True)
    results = evaluate_baselines(settings, load_inputs(settings, load_dataset(settings)))
    metrics = compute_values(results.ratios[FREQUENCY_BASELINE])
    assert ("test/wsd/official_f1" in metrics) == (test_set == "all")
    if test_set == "all":
        percentages = [100 * metrics[f"test/{name}"] for name in METRIC_NAMES]
        assert percentages == pytest.approx([81.1, 7.4, 45.8, 46.3, 82.9], abs=0.6)
