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
    sense_count: int
    max_example_count: int
    """Of one sense."""
    median_ancestor_count: int
    """A sense itself is included."""
    has_rivals: bool

    @staticmethod
    def from_dataset(dataset: Dataset, settings: Settings) -> "_TrainingCounts":
        training = TrainingSet.from_dataset(dataset, ("train",), settings.glosses)
        inventory, is_encoded = (
            training.inventory,
            dataset.select_encoded_rows(settings.max_examples),
        )
        return _TrainingCounts(
            sense_count=int(inventory.has_prototype.sum()),
            max_example_count=int(np.bincount(training.sense_ids[is_encoded[training.rows]]).max()),
            median_ancestor_count=int(np.median(inventory.graph.ancestor_matrix.sum(1))),
            has_rivals=bool((inventory.sense_counts_by_lemma > 1).any()),
        )


def check_episodes(space: Space, datasets: list[tuple[str, Dataset]]) -> None:
    """`datasets` has each dev fold's, with its variant's name."""
    for variant, dataset in datasets:
        _check_factors(space, variant, dataset)
    if space.component_files.keys() - {"model"}:
        from core.testing.episode_contracts import check_episode_files, create_random_inputs

        inputs = create_random_inputs(datasets[0][1])
        for setting in ("strategy", "extra_loss"):
            for settings in list_component_runs(space, setting):
                check_episode_files(settings, inputs)


def _check_factors(space: Space, variant: str, dataset: Dataset) -> None:
    counts = None
    for name in filter(space.factors.__contains__, EPISODE_FACTORS):
        runs_by_context = defaultdict(list)
        for params in list_representative_params(space, name, "n_c", "n_s", *INPUT_SETTINGS):
            settings = space.build_settings(params)
            is_used = name in params and settings.is_applicable("n_c")
            if is_used and get_variant_name(params) == variant:
                runs_by_context[hash_values(params | {name: None})].append(settings)
        for runs in runs_by_context.values():
            counts = counts or _TrainingCounts.from_dataset(dataset, runs[0])
            if problem := _find_problem(name, runs, counts):
                raise InputError(f"factors: {name} cannot be measured, because {problem}.")


def _find_problem(name: str, runs: list[Settings], counts: _TrainingCounts) -> str | None:
    """`runs` differ only in the factor `name`."""
    senses = f"the {counts.sense_count:,} senses of train"
    levels, n_c = [getattr(run, name) for run in runs], runs[0].n_c
    if name in ("n_c", "targets_per_episode") and max(levels) > counts.sense_count:
        return f"its level {max(levels)} would be capped at {senses}. Lower it"
    if name == "rivals" and not counts.has_rivals:
        return "no lemma has two senses in train. Remove it from `factors`"
    if name in ("strategy", "rivals"):
        if n_c >= counts.sense_count:
            return f"with n_c {n_c}, every target is compared with all {senses}. Lower n_c"
        if n_c < (min_n_c := counts.median_ancestor_count + MIN_NEGATIVE_COUNT):
            return f"a typical target and its ancestors fill n_c {n_c}. Raise n_c to {min_n_c}"
        return None
    effective_values = {
        "n_c": levels,
        "targets_per_episode": [-(-counts.sense_count // level) for level in levels],
        "n_s": [min(level, counts.max_example_count) for level in levels],
        "n_q": [min(level, max(counts.max_example_count - runs[0].n_s, 1)) for level in levels],
    }[name]
    for value in effective_values:
        if (
            len(same := [x for x, v in zip(levels, effective_values, strict=True) if v == value])
            > 1
        ):
            return f"its levels {same[0]} and {same[1]} give the same episodes here. Remove one"
    return None
