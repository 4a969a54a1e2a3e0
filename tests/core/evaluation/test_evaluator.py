import re

import numpy as np

from core.training.trainer import Trainer


def test_a_task_with_no_items_is_omitted(prepare_run):
    trainer = Trainer(*prepare_run(root="equipment", select_by="dev/hypernym/mrr"))
    metrics = trainer.run_to_completion().test.metrics | trainer.history[-1]
    assert "dev/hypernym/mrr" in metrics and np.isfinite(list(metrics.values())).all()
    assert not [name for name in metrics if re.search("wsd/.*accuracy|f1$", name)]


def test_geometry_metrics_do_not_depend_on_other_features(prepare_run):
    def compute_metrics(**changes):
        trainer = Trainer(*prepare_run(**changes))
        return trainer.run_to_completion().test.metrics | trainer.history[-1]

    first, second = compute_metrics(), compute_metrics(extra_evidence=False, word_traits=False)
    changed = {name for name in first if first[name] != second[name]}
    assert changed and not any("/geometry/" in name for name in changed)
    assert {"dev/hypernym/geometry/mrr", "test/wsd/geometry/accuracy"} <= set(first)
