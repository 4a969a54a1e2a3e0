from core.config.settings import Settings
from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from core.training.history import select_best_epoch


def test_an_infeasible_epoch_is_never_selected_over_a_feasible_one():
    values = (0.9, 0.9), (0.6, 0.06), (0.5, 0.05), (0.4, 0)
    history = [{HIERARCHY_SCORE: score, FALSE_CONTAINMENT: false} for score, false in values]
    assert select_best_epoch(history, Settings()) == 3
    assert select_best_epoch(history[:2], Settings()) == 2
