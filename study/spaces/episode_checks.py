"""Refusing a space whose episodes cannot be what it says, on the data that it would train on."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from core.config.settings import INPUT_SETTINGS, Settings
from core.data.dataset import Dataset
from core.data.inventory import TrainingSet
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from study.spaces.applicability import list_component_runs, list_representative_params
from study.spaces.space import Space, get_variant_name

EPISODE_FACTORS = ("n_c", "strategy", "rivals", "targets_per_episode", "n_s", "n_q")
MIN_NEGATIVE_COUNT = 2
"""One for the rivals, and one for the strategy."""


@dataclass(frozen=True)
class _TrainingCounts:
    target_count: int
    """Of senses or, for a model with lemma episodes, of ambiguous lemmas."""
    max_example_count: int
    """Of one sense."""
    median_ancestor_count: int
    """A sense itself is included."""
    has_rivals: bool

    @staticmethod
    def from_dataset(dataset: Dataset, settings: Settings) -> "_TrainingCounts":
        training = TrainingSet.from_dataset(dataset, ("train",), settings.glosses)
        is_used = dataset.select_encoded_rows(settings.max_examples)[training.rows]
        inventory, class_ids = training.inventory, training.sense_ids
        is_target, is_ambiguous = inventory.has_prototype, inventory.sense_counts_by_lemma > 1
        if settings.geometry_spec.episode_type == "lemma":
            is_target, class_ids = is_ambiguous, training.entry_ids
            is_used &= ~training.is_gloss & is_ambiguous[inventory.entry_lemma_ids[class_ids]]
        return _TrainingCounts(
            target_count=int(is_target.sum()),
            max_example_count=int(np.bincount(class_ids[is_used]).max(initial=0)),
            median_ancestor_count=int(np.median(inventory.graph.ancestor_matrix.sum(1))),
            has_rivals=bool(is_ambiguous.any()),
        )


def check_episodes(space: Space, datasets: list[tuple[str, Dataset]]) -> None:
    """`datasets` has each dev fold's, with its variant's name."""
    for variant, dataset in datasets:
        _check_factors(space, variant, dataset)
    if space.component_files.keys() - {"model"}:
        from core.testing.episode_contracts import check_episode_files

        runs = [run for k in ("strategy", "extra_loss") for run in list_component_runs(space, k)]
        check_episode_files(runs, datasets[0][1])


def _check_factors(space: Space, variant: str, dataset: Dataset) -> None:
    counts = dict[object, _TrainingCounts]()
    for name in filter(space.factors.__contains__, EPISODE_FACTORS):
        runs_by_context = defaultdict(list)
        for params in list_representative_params(space, name, "n_c", "n_s", *INPUT_SETTINGS):
            settings = space.build_settings(params)
            is_used = name in params and settings.is_applicable(name)
            if is_used and get_variant_name(params) == variant:
                runs_by_context[hash_values(params | {name: None})].append(settings)
        for runs in runs_by_context.values():
            if (kind := runs[0].geometry_spec.episode_type) not in counts:
                counts[kind] = _TrainingCounts.from_dataset(dataset, runs[0])
            if problem := _find_problem(name, runs, counts[kind]):
                raise InputError(f"factors: {name} cannot be measured, because {problem}.")


def _find_problem(name: str, runs: list[Settings], counts: _TrainingCounts) -> str | None:
    """`runs` differ only in the factor `name`."""
    is_by_sense = runs[0].is_applicable("n_c")
    senses = (
        f"the {counts.target_count:,} {'senses' if is_by_sense else 'ambiguous lemmas'} of train"
    )
    levels, n_c = [getattr(run, name) for run in runs], runs[0].n_c
    if name in ("n_c", "targets_per_episode") and max(levels) > counts.target_count:
        return f"its level {max(levels)} would be capped at {senses}. Lower it"
    if name == "rivals" and not counts.has_rivals:
        return "no lemma has two senses in train. Remove it from `factors`"
    if name in ("strategy", "rivals"):
        if n_c >= counts.target_count:
            return f"with n_c {n_c}, every target is compared with all {senses}. Lower n_c"
        if n_c < (min_n_c := counts.median_ancestor_count + MIN_NEGATIVE_COUNT):
            return f"a typical target and its ancestors fill n_c {n_c}. Raise n_c to {min_n_c}"
        return None
    if name == "n_q" and not is_by_sense:  # It is divided among a lemma's senses.
        return None
    effective_values = {
        "n_c": levels,
        "targets_per_episode": [-(-counts.target_count // level) for level in levels],
        "n_s": [min(level, counts.max_example_count) for level in levels],
        "n_q": [min(level, max(counts.max_example_count - runs[0].n_s, 1)) for level in levels],
    }[name]
    for value in effective_values:
        duplicates = [x for x, v in zip(levels, effective_values, strict=True) if v == value]
        if len(duplicates) > 1:
            return f"its levels {duplicates[0]} and {duplicates[1]} give the same episodes here"
    return None
