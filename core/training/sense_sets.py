"""The `n_c` senses that each target of a training step is compared with.

A target takes, in this order:

1. itself, its parents, and its other ancestors among the step's targets and their parents;
2. its rivals, then the other targets' parents, up to half of its negatives in all;
3. the strategy's choices.

The other targets' parents are large regions, which a small random sample would lack. With one
target and no rivals, this is the thesis's episode.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from core.config.settings import Settings
from core.data.inventory import Inventory
from core.training.strategies import Strategy
from core.utils.arrays import Array, select_row_entries, to_padded_rows
from core.utils.errors import RunError
from core.utils.simd import compile_kernel

SHARED_PARENT_SHARE = 1 / 3
"""At most this much of a set is other targets' parents."""


class SenseSets(NamedTuple):
    senses: Array
    """[target, slot]. The first slot has the target."""
    strategy_shares: Array
    """[target]: of its negatives, the share that the strategy chose. 0 if it has none."""


class SenseSetSampler:
    def __init__(self, inventory: Inventory, settings: Settings, strategy: Strategy) -> None:
        self.settings, self.strategy, self.graph = settings, strategy, inventory.graph
        self.senses = np.flatnonzero(inventory.has_prototype)
        self.set_size = min(settings.n_c, len(self.senses))
        self._has_prototype = inventory.has_prototype
        self._senses_by_lemma = inventory.entry_matrix
        self._lemmas_by_sense = inventory.entry_matrix.T.tocsr()

    def sample_sets(self, targets: Array, rng: np.random.Generator) -> SenseSets:
        target_count, set_size = len(targets), self.set_size
        own_rng, strategy_rng = rng.spawn(2)
        parent_rows, parents = select_row_entries(self.graph.parent_matrix, targets)
        ancestor_rows, ancestors = select_row_entries(self.graph.ancestor_matrix, targets)

        def shuffle_rows(rows: Array, senses: Array) -> Array:
            order = np.lexsort((own_rng.random(len(rows)), rows))
            return to_padded_rows(rows[order], senses[order], target_count)

        is_in_step = np.isin(ancestors, np.append(targets, parents))
        positives = [
            targets[:, None],
            shuffle_rows(parent_rows, parents),
            shuffle_rows(ancestor_rows[is_in_step], ancestors[is_in_step]),
        ]
        shared_parents = own_rng.permutation(np.unique(parents))[
            : int(SHARED_PARENT_SHARE * set_size)
        ]
        rivals = shuffle_rows(*self._list_rivals(targets))
        required = np.hstack([*positives, rivals, np.tile(shared_parents, (target_count, 1))])
        choices = self._call_strategy(targets, strategy_rng)
        random_senses = own_rng.choice(self.senses, set_size, replace=False)
        ancestors = to_padded_rows(ancestor_rows, ancestors, target_count)
        return SenseSets(
            *_fill_sets(required, choices, random_senses, ancestors, self._has_prototype)
        )

    def _list_rivals(self, targets: Array) -> tuple[Array, Array]:
        """Return the index in `targets`, and the id, of each sense that shares a lemma with one."""
        rows, lemmas = select_row_entries(self._lemmas_by_sense, targets)
        lemma_indices, rivals = select_row_entries(
            self._senses_by_lemma, lemmas if self.settings.rivals else lemmas[:0]
        )
        return rows[lemma_indices], rivals

    def _call_strategy(self, targets: Array, rng: np.random.Generator) -> Array:
        """One more than `set_size` is requested, because the root may have no examples."""
        choice_count = min(self.set_size + 1, len(self.graph))
        rows = self.strategy.choose_senses(targets.copy(), choice_count, rng)
        return _validate_choices(rows, len(targets), len(self.graph))


@compile_kernel
def _fill_sets(
    required: Array, choices: Array, random_senses: Array, ancestors: Array, has_prototype: Array
) -> tuple[Array, Array]:
    """Each target takes `len(random_senses)` distinct senses from the three sources, in that order.

    The others are [target, any], padded with -1.
    """
    set_size = len(random_senses)
    sets, shares = np.empty((len(required), set_size), np.int64), np.zeros(len(required))
    # By sense, the last target that selected it, and the last that it is an ancestor of.
    selected_by, ancestor_of = np.full(len(has_prototype), -1), np.full(len(has_prototype), -1)
    for target in range(len(required)):
        min_negative_count = set_size  # The strategy may draw any ancestor.
        for sense in ancestors[target]:
            if sense >= 0 and has_prototype[sense]:
                ancestor_of[sense], min_negative_count = target, min_negative_count - 1
        slot, negative_counts = 0, np.zeros(3, np.int64)
        for source, senses in enumerate((required[target], choices[target], random_senses)):
            max_negative_count = min_negative_count // 2 if source == 0 else set_size
            for sense in senses:
                if slot == set_size or sense < 0 or not has_prototype[sense]:
                    continue
                is_negative = ancestor_of[sense] != target
                is_over_limit = is_negative and negative_counts[source] >= max_negative_count
                if selected_by[sense] != target and not is_over_limit:
                    sets[target, slot], selected_by[sense], slot = sense, target, slot + 1
                    negative_counts[source] += is_negative
        shares[target] = negative_counts[1] / max(negative_counts.sum(), 1)
    return sets, shares


def _validate_choices(rows: Sequence[Any], target_count: int, sense_count: int) -> Array:
    """Return [target, choice], padded with -1."""
    arrays = [np.asarray(row) for row in rows] if np.iterable(rows) else []
    if len(arrays) != target_count or any(row.ndim != 1 for row in arrays):
        raise RunError(
            f"choose_senses must return a list or an array of sense ids for each of the "
            f"{target_count} targets, not {rows!r:.60}."
        )
    senses = np.concatenate([*filter(len, arrays)] or [np.zeros(0, int)])
    invalid = (
        senses[(senses < 0) | (senses >= sense_count)] if senses.dtype.kind in "iu" else senses
    )
    if len(invalid):
        raise RunError(
            f"choose_senses must return integers from 0 to {sense_count - 1}, not {invalid[0]}."
        )
    row_ids = np.repeat(np.arange(target_count), [len(row) for row in arrays])
    return to_padded_rows(row_ids, senses, target_count)
