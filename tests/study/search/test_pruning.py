import pytest

from tests.support.simulation import simulate_study


@pytest.mark.parametrize(
    ("scores", "state", "epoch_count"),
    [
        ([0.1, 0.1, 0.1, 0.1, 0.1], "pruned", 2),
        ([0.1, 0.35, 0.2, 0.2, 0.2], "pruned", 3),
        ([0.1, 0.55, 0.2, 0.2, 0.2], "complete", 5),
    ],
)
def test_a_trial_is_pruned_by_its_best_epoch_so_far(tmp_path, scores, state, epoch_count):
    def evaluate_params(params):
        return scores if params["n_s"] == 4 else [0.2, 0.3, 0.4, 0.5, 0.6], 0

    start = [{"n_s": n_s} for n_s in (1, 2, 3)]
    repository = simulate_study(tmp_path, {"n_s": [1, 2, 3, 4]}, evaluate_params, start=start)
    last = repository.list_trials()[-1]
    assert (last.state, len(last.epochs)) == (state, epoch_count)


def test_a_trial_is_not_pruned_for_having_a_hard_fold(tmp_path):
    def evaluate_params(params):
        return 0.9 if params.get("dev_fold") else 0.5, 0

    search = {"n_s": [1, 2, 3, 4], "lr": {"low": 1e-4, "high": 1e-2}}
    repository = simulate_study(tmp_path, search, evaluate_params, trials=30, factors=["n_s"])
    assert {t.state for t in repository.list_trials() if t.phase == "search"} == {"complete"}
