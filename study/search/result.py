"""A configuration's result: the mean of its runs, so that no seed can win."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from core.evaluation.metric import Metrics
from study.storage.trial import Trial

MIN_REPLICATE_COUNT = 2
"""A configuration with fewer, where another has this many, is not yet replicated."""


@dataclass(frozen=True, eq=False)
class ConfigurationResult:
    finished: list[Trial]
    """The complete or failed runs that it is judged by: only its scoring runs, if it has any."""
    is_replicated: bool

    @cached_property
    def runs(self) -> list[Trial]:
        """The feasible ones, in the order in which they started."""
        return [trial for trial in self.finished if trial.status == "complete"]

    @property
    def trial(self) -> Trial:
        """The run whose model is exported. It is the last, so it is not selected by its score."""
        return self.runs[-1]

    @property
    def label(self) -> str:
        return self.trial.space.format_params(self.trial.configuration)

    @property
    def is_always_feasible(self) -> bool:
        return len(self.runs) == len(self.finished)

    @property
    def has_all_seeds(self) -> bool:
        space = self.trial.space
        return len(self.finished) >= len(space.seeds) or not self.trial.depends_on_block

    @cached_property
    def metrics(self) -> Metrics:
        return average_metrics([trial.metrics for trial in self.runs])

    @property
    def dev_folds(self) -> set[int]:
        return {trial.dev_fold for trial in self.runs}

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        """The means of the runs' intervals over test items."""
        by_run = [trial.outcome.intervals for trial in self.runs]
        return {
            name: [fmean(intervals[name][end] for intervals in by_run) for end in (0, 1)]
            for name in by_run[0]
            if all(name in intervals for intervals in by_run)
        }


def list_block_keys(runs: list[Trial], by_fold: bool) -> list[Hashable]:
    """Runs on one fold are not independent of each other, if there are several folds."""
    return [t.dev_fold if by_fold else (t.settings.seed, t.dev_fold) for t in runs]


def average_metrics(by_run: Sequence[Metrics]) -> Metrics:
    """A metric that some runs lack is omitted."""
    if len(by_run) == 1:
        return by_run[0]
    names = (name for name in by_run[0] if all(name in metrics for metrics in by_run))
    return {name: fmean(metrics[name] for metrics in by_run) for name in names}


def group_results(trials: Sequence[Trial]) -> list[ConfigurationResult]:
    """Return the result of each configuration that has a feasible run."""
    selection_runs: dict[str, list[Trial]] = defaultdict(list)
    replicates: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.state in ("complete", "failed"):
            group = replicates if trial.is_scoring_run else selection_runs
            group[trial.configuration_key].append(trial)
    required_count = min(max(map(len, replicates.values()), default=0), MIN_REPLICATE_COUNT)
    results = []
    for key, runs in (replicates | selection_runs).items():
        if required_count and len(replicates.get(key, ())) >= required_count:
            results.append(ConfigurationResult(replicates[key], is_replicated=True))
        else:  # A model with no seed needs no replicates.
            is_replicated = bool(required_count) and not runs[0].depends_on_block
            results.append(ConfigurationResult(runs, is_replicated))
    return [result for result in results if result.runs]
