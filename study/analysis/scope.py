"""What limits a study's findings: a single dev set, and metrics that rest on very few items."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from core.evaluation.registry import get_metric, get_summary_titles
from study.analysis.effect_findings import join_words
from study.spaces.space import get_data_key
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

MIN_ITEM_COUNT = 20
"""With fewer, one item moves a metric by more than 0.05."""
ITEM_NAMES = {
    "examples": "example",
    "wsd": "ambiguous word",
    "wsd_rare": "rare sense",
    "new_sense": "known word",
    "new_sense_new": "new sense",
    "hypernym": "hypernym item",
    "hierarchy_pairs": "hypernym pair",
    "sibling_pairs": "sibling pair",
}


def describe_dev_sets(trials: Sequence[Trial]) -> str:
    """Return '' if the factorial's results, or without one the study's, are from several folds."""
    finished = [trial for trial in trials if trial.state == "complete"]
    finished = [trial for trial in finished if trial.phase == "factorial"] or finished
    if len({trial.dev_fold for trial in finished}) != 1:
        return ""
    names = {
        f"dev_fold {run.dev_fold}" if run.is_applicable("dev_fold") else Path(str(run.dev)).name
        for run in (trial.settings for trial in finished)
    }
    return (
        f"These findings hold for one dev set, {' or '.join(sorted(names))}. Their intervals do "
        "not cover the choice of that set, which can move a result more than the seed does."
    )


def describe_small_item_counts(repository: StudyRepository, trials: Sequence[Trial]) -> str:
    """A study that an earlier release ran has no counts until it is launched again."""
    by_key, clauses = repository.attributes.get("item_counts", {}), []
    runs = {get_data_key(trial.params) for trial in trials if trial.metrics} & by_key.keys()
    available = {name for trial in trials for name in trial.metrics}
    for split in ("dev", "test") if runs else ():
        names = [*repository.space.objective] * (split == "dev")
        names += [f"{split}/{name}" for name in get_summary_titles()]
        titles_by_kind = defaultdict[str, dict[str, None]](dict)
        for metric in map(get_metric, filter(available.__contains__, names)):
            titles_by_kind[metric.item_kind][metric.title or metric.name] = None
        for kind, titles in titles_by_kind.items():
            counts = sorted(filter(None, (by_key[key][split].get(kind) for key in runs))) or [0]
            if 0 < counts[0] < MIN_ITEM_COUNT:
                amount = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
                items = ITEM_NAMES[kind] + "s" * (counts[-1] > 1)
                clauses.append(f"{split} {join_words(titles)} on {amount} {items}")
    return f"Some metrics rest on very few items: {'; '.join(clauses)}." if clauses else ""
