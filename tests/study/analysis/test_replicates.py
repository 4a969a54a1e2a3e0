import pytest

from study.analysis import replicates
from study.analysis.level_comparison import compute_mean_interval
from study.storage.repository import StudyRepository
from tests.support.simulation import open_simulated_study, run_simulated_trials


@pytest.mark.parametrize(
    ("differences", "false_containment", "expected"),
    [
        ((0.1, 0.11, 0.09), 0, "#6 and #7, differ significantly"),
        ((0.1, -0.1, 0.05), 0, "do not differ significantly"),
        ((0.1, 0.1, 0.1), 0, "cannot tell whether #6 and #7 differ"),
        ((0.1, 0.11, 0.09), 0.5, "Only #7 was feasible"),
    ],
)
def test_a_stored_study_without_a_race_compares_its_best_two(
    tmp_path, differences, false_containment, expected
):
    def evaluate_params(params):
        is_first, seed = params["n_s"] == 1, params.get("seed", 0)
        score = 0.2 * (seed + 1) + is_first * (0.1, *differences)[seed]
        return score, false_containment * (is_first and seed == 2)

    repository = open_simulated_study(tmp_path, {"n_s": [1, 2]}, replicate=True)
    stored = {k: v for k, v in repository.space.to_json().items() if k != "is_modeled"}
    repository.set_attribute("space", stored)
    run_simulated_trials(repository := StudyRepository(repository.store, "s"), evaluate_params)
    assert expected in replicates.format_replicates(repository.list_trials())


def test_students_interval():
    mean, _, high = compute_mean_interval([1, 2, 3])
    assert (mean, high) == pytest.approx((2, 2 + 4.303 / 3**0.5), abs=1e-3)
