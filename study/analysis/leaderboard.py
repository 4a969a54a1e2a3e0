"""The leaderboards of all runs: one for each test set, so that a column never mixes two."""

from dataclasses import dataclass
from typing import Any

from core.config.parsing import format_value
from core.evaluation.metric import Metrics
from core.evaluation.published import get_published_results
from core.evaluation.registry import get_summary_titles, to_best_name
from study.analysis.table import encode_csv
from study.search import ranking
from study.spaces.space import EVALUATION_SETTINGS, format_variant_suffix, get_variant_name
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


@dataclass(frozen=True)
class Row:
    attributes: dict[str, Any]
    """By column. A column that it lacks is empty."""
    metrics: Metrics

    @property
    def label(self) -> str:
        trial = self.attributes["trial"]
        return (
            f"#{trial}" + " winner" * self.attributes["winner"] if isinstance(trial, int) else trial
        )

    def format_attribute(self, name: str) -> str:
        value = self.attributes.get(name)
        return "" if value is None else format_value(value)


@dataclass(frozen=True)
class Leaderboard:
    data_name: str
    """The searched settings that select its dev and test sets, if any do."""
    attribute_names: list[str]
    metric_names: list[str]
    rows: list[Row]


def group_by_data(trials: list[Trial]) -> dict[str, list[Trial]]:
    """Group by the searched settings that select dev and test. The winner's group is first."""
    winner, groups = ranking.find_winner(trials), dict[str, list[Trial]]()
    leading = winner.runs[::-1] if winner else []
    numbers = {trial.number for trial in leading}
    for trial in leading + [t for t in ranking.rank_trials(trials) if t.number not in numbers]:
        groups.setdefault(trial.space.format_params(_get_data_params(trial)), []).append(trial)
    return groups


def build_leaderboards(
    repository: StudyRepository, trials: list[Trial], is_running: bool
) -> list[Leaderboard]:
    """The winner's runs are first, then the baselines, then the other runs by rank."""
    space, winner = repository.space, ranking.find_winner(trials)
    winning_numbers = [trial.number for trial in winner.runs] if winner else []
    searched = [name for name in space.search if name != "seed"]
    attribute_names = ["state", "feasible", *searched, "beta", "epoch", "phase", "seed"]
    attribute_names += ["dev_fold"] * bool(space.dev_folds)
    summary_names = [
        f"{split}/{name}" for split in ("dev", "test") for name in get_summary_titles()
    ]
    leaderboards = []
    for data_name, group in group_by_data(trials).items():
        rows = [_build_trial_row(t, is_running, [t.number] == winning_numbers[-1:]) for t in group]
        baselines = {
            name + format_variant_suffix(variant): metrics
            for variant, trial in {get_variant_name(t.params): t for t in group}.items()
            for name, metrics in repository.get_baselines(trial).items()
        }
        published = (
            get_published_results(group[0].settings) if group[0].settings.test == "all" else {}
        )
        index = sum(trial.number in winning_numbers for trial in group)
        rows[index:index] = [
            Row({"trial": name, "state": state} | _get_data_params(group[0]), metrics)
            for state, results in (("baseline", baselines), ("published", published))
            for name, metrics in results.items()
        ]
        published_names = (name for metrics in published.values() for name in metrics)
        metric_names = [*dict.fromkeys([*space.objective, *summary_names, *published_names])]
        leaderboards.append(Leaderboard(data_name, attribute_names, metric_names, rows))
    return leaderboards


def encode_leaderboards(leaderboards: list[Leaderboard], notice: str) -> bytes:
    """Return one CSV. As in MLflow, `best/` is dev at the selected epoch."""
    attributes = dict.fromkeys(name for board in leaderboards for name in board.attribute_names)
    metrics = dict.fromkeys(name for board in leaderboards for name in board.metric_names)
    names = ["trial", *attributes, "winner"]
    rows = [
        [*map(row.attributes.get, names), *map(row.metrics.get, metrics)]
        for leaderboard in leaderboards
        for row in leaderboard.rows
    ]
    return encode_csv([[*names, *map(to_best_name, metrics)], *rows], notice)


def _get_data_params(trial: Trial) -> dict[str, Any]:
    return {name: value for name, value in trial.params.items() if name in EVALUATION_SETTINGS}


def _build_trial_row(trial: Trial, is_running: bool, is_winner: bool) -> Row:
    attributes = {
        "trial": trial.number,
        "state": trial.get_display_status(is_running),
        "feasible": trial.is_feasible if trial.metrics else None,
        "beta": trial.best_beta,
        "epoch": trial.best_epoch,
        "phase": trial.phase,
        "seed": trial.settings.seed,
        "dev_fold": trial.dev_fold,
        "winner": is_winner,
    }
    return Row(trial.params | attributes, trial.metrics)
