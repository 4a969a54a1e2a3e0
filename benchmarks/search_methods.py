"""Searches without Ray or a store: a study's own, and Optuna's TPE as a user would run it."""

from collections.abc import Callable

import optuna
import torch

from core.data.build import load_dataset
from core.evaluation.metric import Metrics
from core.evaluation.registry import FALSE_CONTAINMENT
from core.migrations import FORMAT_VERSION
from core.training.inputs import Inputs, load_inputs
from core.training.trainer import Trainer
from study.search.planner import index_runs
from study.search.race import plan_replicates
from study.search.sampling import sample_configuration
from study.spaces.space import Params, Space
from study.storage.repository import to_distribution
from study.storage.trial import Phase, Trial

RunFunction = Callable[[Params], Metrics]


class SpaceTrainer:
    """Real runs of a space that has one data variant, in this process and on one core."""

    def __init__(self, space: Space) -> None:
        self.space, self._inputs_by_fold = space, dict[int, Inputs]()
        torch.set_num_threads(1)

    def run_dev(self, params: Params) -> Metrics:
        trainer = self._create_trainer(params)
        return list(trainer.train_epochs())[trainer.best_epoch - 1]

    def run_test(self, params: Params) -> Metrics:
        return self._create_trainer(params).run_to_completion().metrics

    def _create_trainer(self, params: Params) -> Trainer:
        settings = self.space.build_settings(params)
        if (fold := settings.dev_fold_index) not in self._inputs_by_fold:
            self._inputs_by_fold[fold] = load_inputs(settings, load_dataset(settings))
        return Trainer(settings, self._inputs_by_fold[fold])


def run_study(space: Space, run_trial: RunFunction) -> list[Trial]:
    """`space` has no factors. No trial is pruned."""
    trials: list[Trial] = []

    def add_trial(params: Params, phase: Phase, is_race: bool = False) -> None:
        outcome = {"state": "complete", "epoch": 1, "metrics": run_trial(params)}
        attributes: Params = {"format": FORMAT_VERSION, "phase": phase, "is_race": is_race}
        attributes |= {name: params.get(name) for name in ("seed", "dev_fold")}
        stored = optuna.trial.create_trial(value=0, user_attrs=attributes | {"outcome": outcome})
        stored.number, stored.params = len(trials), space.normalize_configuration(params)
        trials.append(Trial(stored, space))

    while len(trials) < space.trials and (params := sample_configuration(space, trials)):
        add_trial(space.list_seeded_runs(params)[0], "search")
    while space.replicate:
        runs, is_race, _ = plan_replicates(space, space.replicate, trials, index_runs(trials))
        if not runs:
            break
        for params in runs:
            add_trial(params, "replicate", is_race)
    return trials


def run_stock_tpe(space: Space, run_trial: RunFunction) -> Params:
    """Return its best feasible trial. It too has the constraint, and tries the defaults."""
    sampler = optuna.samplers.TPESampler(seed=space.fixed["seed"])
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(space.default_configuration or {})
    for _ in range(space.trials):
        trial = study.ask({name: to_distribution(d) for name, d in space.search.items()})
        metrics = run_trial(trial.params)
        violation = metrics[FALSE_CONTAINMENT] - space.fixed["max_false_containment"]
        trial.set_constraint("false_containment", violation)
        study.tell(trial, metrics[space.objective[0]])
    return study.best_params
