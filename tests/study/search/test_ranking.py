import pytest

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.search.design import Design, extend_design
from study.search.ranking import find_pareto_front, find_winner
from study.spaces.space_file import load_space
from tests.support.simulation import simulate_study


def test_the_pareto_front_is_the_undominated_feasible_trials(tmp_path):
    results = {1: (0.9, 0.04), 2: (0.5, 0.01), 3: (0.4, 0.02), 4: (0.99, 0.5)}
    repository = simulate_study(
        tmp_path,
        {"n_s": [*results]},
        lambda p: results[p["n_s"]],
        objective=[HIERARCHY_SCORE, FALSE_CONTAINMENT],
    )
    assert [r.trial.params["n_s"] for r in find_pareto_front(repository.list_trials())] == [1, 2]


@pytest.mark.parametrize(
    ("search", "sections"),
    [({}, {"seed_count": 3}), ({"seed": [0, 1, 2]}, {}), ({"seed": {"low": 0, "high": 99}}, {})],
)
def test_a_configuration_is_judged_by_its_mean_over_seeds(tmp_path, search, sections):
    scores = {1: [0.1, 0.9, 0.2], 2: [0.4, 0.6, 0.5]}
    repository = simulate_study(
        tmp_path,
        {"n_s": [1, 2]} | search,
        lambda p: (scores[p["n_s"]][p.get("seed", 0)], 0),
        trials=9,
        **sections,
    )
    winner = find_winner(trials := repository.list_trials())
    assert [trial.state for trial in trials] == ["complete"] * 6
    assert (winner.label, winner.trial.settings.seed) == ("n_s=2", 2)
    assert winner.metrics[HIERARCHY_SCORE] == pytest.approx(0.5)


def test_the_next_best_are_replicated_if_the_best_are_infeasible_on_a_fresh_seed(tmp_path):
    def evaluate_params(params):
        return params["n_s"] / 5, params["n_s"] == 4 and params.get("seed") == 1

    sections = {"replicate": {"top_k": 1}, "prune": False}
    repository = simulate_study(tmp_path, {"n_s": [1, 4, 3]}, evaluate_params, **sections)
    winner = find_winner(trials := repository.list_trials())
    assert (winner.label, winner.is_replicated, len(trials)) == ("n_s=3", True, 9)


@pytest.mark.parametrize("fold_distance", [1, 4])
def test_no_configuration_wins_by_having_an_easy_fold(tmp_path, fold_distance):
    best_params = {"n_s": 3, "n_q": 2, "hidden": 8}
    search = {"n_s": [1, 2, 3, 4, 5, 6], "n_q": [1, 2, 3], "hidden": [8, 16]}
    options = {"factors": [*search], "trials": 36, "fixed": {"epochs": 1}}
    space = load_space({"search": search} | options)
    blocks = extend_design(Design(), space, 0).factorial
    best_fold = next(block.fold_index for block in blocks if best_params in block.cells)
    easy_fold = (best_fold + fold_distance) % len(blocks)

    def evaluate_params(params):
        effect = 0.02 * sum(params[name] == value for name, value in best_params.items())
        return 0.5 + effect + 0.1 * (params.get("dev_fold") == easy_fold), 0

    trials = simulate_study(tmp_path, search, evaluate_params, **options).list_trials()
    winner = find_winner(trials)
    assert winner.label == "n_s=3 n_q=2 hidden=8"
    assert winner.metrics[HIERARCHY_SCORE] < max(t.metrics[HIERARCHY_SCORE] for t in trials)
