import numpy as np
import pytest
from scipy.stats import ttest_rel

from core.evaluation.registry import HIERARCHY_SCORE
from study.analysis.run_annotations import annotate_trial
from study.analysis.search_outcome import SearchOutcome
from study.analysis.search_plot import plot_progress
from study.analysis.status_views import study_to_json
from study.search.ranking import find_winner
from tests.support.simulation import simulate_study


def run_study(directory, scores, infeasible=()):
    """`scores` are by `n_s`, whose default is 2. The race's first fold is easy."""

    def evaluate_params(params):
        noise = np.random.default_rng([*params.values()]).normal(0, 0.003)
        score = scores[params["n_s"]] + 0.2 * (params.get("dev_fold") == 1) + noise
        return score, float(params["n_s"] in infeasible)

    options = {"fixed": {"epochs": 1}, "replicate": True, "trials": 5}
    return simulate_study(directory, {"n_s": [*scores]}, evaluate_params, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    scores = {1: 0.3, 2: 0.5, 3: 0.55, 4: 0.6, 5: 0.9}
    return run_study(tmp_path_factory.mktemp("gain"), scores, infeasible=[5])


def test_the_gain_over_the_defaults_is_a_paired_t_interval(repository):
    status = study_to_json(repository)
    winner, defaults = (
        [t["metrics"][HIERARCHY_SCORE] for t in runs if t["searched"]["n_s"] == n_s]
        for runs in [[trial for trial in status["trials"] if trial["is_scoring_run"]]]
        for n_s in (4, 2)
    )
    gain = status["best"]["gain_over_defaults"]
    assert gain["difference"] == pytest.approx(0.1, abs=0.01) and gain["block_count"] == 3
    expected = ttest_rel(winner, defaults).confidence_interval()
    assert (gain["ci_low"], gain["ci_high"]) == pytest.approx(expected)
    assert status["best"]["best_probability"] > 0.95
    findings = " ".join(status["findings"])
    assert (
        "so the search found better settings" in findings
        and "of the 3 feasible finalists" in findings
    )


@pytest.mark.parametrize(
    ("scores", "infeasible", "expected"),
    [
        ({1: 0.3, 2: 0.6, 3: 0.4}, [], "The winner is the defaults, so the search gained nothing."),
        ({1: 0.3, 3: 0.4}, [], "The space does not contain the defaults"),
        ({1: 0.3, 2: 0.6}, [2], "The defaults were infeasible or failed on 3 of 3 fresh seeds."),
    ],
)
def test_the_findings_say_why_there_is_no_gain(tmp_path, scores, infeasible, expected):
    status = study_to_json(run_study(tmp_path, scores, infeasible))
    assert expected in " ".join(status["findings"])
    assert not (status["best"]["gain_over_defaults"] or {}).get("difference")


def test_every_run_that_outscores_the_winner_has_its_reason_in_mlflow(repository):
    trials = repository.list_trials()
    outcome = SearchOutcome(trials, find_winner(trials))
    descriptions = {
        (t.params["n_s"], t.dev_fold): annotate_trial(t, {}, outcome, False, False).description
        for t in trials
    }
    assert "outscores the winner, but it is infeasible" in descriptions[5, 0]
    assert "its configuration is estimated at" in descriptions[3, 1]
    assert "it helped to select the winner" in descriptions[4, 1]
    assert "outscores" not in descriptions[3, 0]
    assert outcome.describe_top_run() in " ".join(study_to_json(repository)["findings"]) != ""


def test_the_figure_has_the_estimated_best_by_phase_and_the_defaults(repository):
    axes = plot_progress(repository.list_trials()).figure.axes[0]
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    assert lines.keys() == {"search", "replicate", "estimated best", "defaults"}
    assert (np.diff(lines["estimated best"]) >= 0).all()
    assert lines["estimated best"][-1] - lines["defaults"][0] == pytest.approx(0.1, abs=0.02)
    assert np.ptp(lines["replicate"]) < 0.4  # The easy fold's effect is removed.
