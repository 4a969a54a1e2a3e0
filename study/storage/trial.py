"""A read-only view of one stored trial."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from optuna.trial import FrozenTrial

from core import migrations
from core.config.settings import Settings
from core.evaluation.metric import Metrics
from core.evaluation.registry import get_beta_variant, get_selection_metric
from core.training.history import compute_constraint_violation, select_best_epoch
from core.utils.hashing import hash_values
from study.spaces.space import BLOCK_SETTINGS, Params, Space

Phase = Literal["start", "tuning", "factorial", "search", "replicate", "inherited"]


@dataclass(frozen=True)
class Outcome:
    state: str = "running"
    """running, complete, pruned or failed."""
    epoch: int | None = None
    metrics: Metrics = field(default_factory=dict)
    """Those of the selected epoch, and `test/...` for a complete trial."""
    intervals: dict[str, list[float]] = field(default_factory=dict)
    reason: str = ""
    seconds: float = 0.0
    """Compute time on the worker."""
    ended: float = 0.0
    """A Unix timestamp."""


@dataclass(frozen=True)
class Epoch:
    metrics: Metrics
    ended: float
    """A Unix timestamp."""
    seconds: float
    """Compute time on the worker."""


@dataclass(frozen=True)
class Hardware:
    """What a trial's random numbers and rounding depend on, besides its settings."""

    device: Literal["cpu", "cuda"]
    thread_count: int


@dataclass(frozen=True)
class Trial:
    optuna_trial: FrozenTrial
    space: Space

    @property
    def number(self) -> int:
        return self.optuna_trial.number

    @cached_property
    def params(self) -> Params:
        """The searched settings, and the seed and the fold if they are not the space's own."""
        block = {name: self.optuna_trial.user_attrs.get(name) for name in BLOCK_SETTINGS}
        return self.optuna_trial.params | {k: v for k, v in block.items() if v is not None}

    @cached_property
    def configuration(self) -> Params:
        return {name: value for name, value in self.params.items() if name not in BLOCK_SETTINGS}

    @cached_property
    def run_key(self) -> str:
        return hash_values(self.params)

    @cached_property
    def configuration_key(self) -> str:
        return hash_values(self.configuration)

    @property
    def phase(self) -> Phase:
        return migrations.get_trial_phase(self.optuna_trial.user_attrs)

    @property
    def is_race_run(self) -> bool:
        """Whether it is a replicate that helps to select the winner."""
        return self.optuna_trial.user_attrs.get("is_race", False)

    @property
    def is_scoring_run(self) -> bool:
        """Whether it is a replicate that only measures its configuration."""
        return self.phase == "replicate" and not self.is_race_run

    @property
    def dev_fold(self) -> int:
        return self.settings.dev_fold_index

    @property
    def depends_on_block(self) -> bool:
        """Whether another seed, with its fold, would give another result."""
        return self.space.depends_on_block(self.settings)

    @cached_property
    def hardware(self) -> Hardware | None:
        """Of its latest worker. None before its first, or if an earlier release ran it."""
        stored = self.optuna_trial.user_attrs.get("hardware")
        return stored and Hardware(**stored)

    @property
    def source_study(self) -> str | None:
        """The study that `--from` copied it from."""
        return self.optuna_trial.user_attrs.get("origin")

    @property
    def counts_against_budget(self) -> bool:
        return self.phase != "replicate" and not self.source_study

    @property
    def predates_cross_fitting(self) -> bool:
        return migrations.predates_cross_fitting(self.optuna_trial.user_attrs)

    @property
    def may_have_other_reading(self) -> bool:
        return migrations.may_have_other_reading(self.optuna_trial.user_attrs, self.settings)

    @property
    def has_obsolete_episodes(self) -> bool:
        return migrations.has_obsolete_episodes(self.optuna_trial.user_attrs, self.settings)

    @cached_property
    def confounded_settings(self) -> list[str]:
        return migrations.list_confounded_settings(self.optuna_trial.user_attrs, self.settings)

    def is_metric_redefined(self, name: str) -> bool:
        """Return whether this release computes it differently from the one that ran the trial."""
        return migrations.is_metric_redefined(name, self.optuna_trial.user_attrs)

    def list_redefined_metrics(self, objective: list[str]) -> list[str]:
        """Return those of `objective` and `select_by` that are redefined."""
        names = dict.fromkeys([*objective, get_selection_metric(self.settings)])
        return list(filter(self.is_metric_redefined, names))

    @cached_property
    def settings(self) -> Settings:
        return self.space.build_settings(self.params)

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(**self.optuna_trial.user_attrs.get("outcome", {}))

    @property
    def state(self) -> str:
        return self.outcome.state

    @cached_property
    def epochs(self) -> list[Epoch]:
        stored_epochs = json.loads(self.optuna_trial.user_attrs.get("epochs", "[]"))
        return [Epoch(**epoch) for epoch in stored_epochs]

    @cached_property
    def best_epoch(self) -> int | None:
        """For a running trial, the best so far."""
        if self.state != "running":
            return self.outcome.epoch
        return select_best_epoch([epoch.metrics for epoch in self.epochs], self.settings)

    @property
    def metrics(self) -> Metrics:
        """At `best_epoch`."""
        if self.state != "running":
            return self.outcome.metrics
        return self.epochs[self.best_epoch - 1].metrics if self.best_epoch else {}

    @property
    def constraint_violation(self) -> float:
        return compute_constraint_violation(self.metrics, self.settings)

    @property
    def is_feasible(self) -> bool:
        return bool(self.metrics) and self.constraint_violation <= 0

    @property
    def status(self) -> str:
        """`state`, except that a complete trial which cannot win is `infeasible`."""
        return "infeasible" if self.state == "complete" and not self.is_feasible else self.state

    def get_display_state(self, is_study_running: bool) -> str:
        return "interrupted" if self.state == "running" and not is_study_running else self.state

    def get_display_status(self, is_study_running: bool) -> str:
        return self.get_display_state(is_study_running) if self.state == "running" else self.status

    @property
    def best_beta(self) -> float | None:
        """The threshold with the best hypernym MRR on dev at `best_epoch`."""
        names = {b: f"dev/hypernym/{get_beta_variant(b)}/mrr" for b in self.settings.beta}
        mrr = {beta: self.metrics[name] for beta, name in names.items() if name in self.metrics}
        return max(mrr, key=mrr.__getitem__, default=None)

    @property
    def label(self) -> str:
        return self.space.format_params(self.params)
