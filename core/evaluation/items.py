"""Which examples of a split are items of which task (section 4.1 of the thesis)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.config.data_settings import SPLITS
from core.config.settings import Settings
from core.data.dataset import Dataset
from core.data.inventory import Inventory
from core.data.taxonomy import build_incidence_matrix
from core.evaluation.pairs import HierarchyPairs
from core.evaluation.registry import get_metric
from core.inference.calibration.labels import GoldLabels
from core.inference.candidates import find_sense_candidates
from core.utils.arrays import Array
from core.utils.errors import TooFewItemsError

MAX_RARE_COUNT = 10
MAX_DEV_HYPERNYM_ITEMS = 2000
"""Dev's are sampled, because each is compared with every sense after every epoch."""


@dataclass(frozen=True, kw_only=True)
class EvaluationItems:
    """Every list and mask has one element per row."""

    dataset: Dataset
    inventory: Inventory
    rows: Array
    possible_lemmas: list[tuple[str, ...]]
    labels: GoldLabels
    is_labelled: Array
    """Whether it has a sense under the root. The other rows are items of no task."""
    is_wsd_item: Array
    is_rare_item: Array
    is_new_sense_item: Array
    is_hypernym_item: Array

    @property
    def instance_ids(self) -> list[str]:
        return [self.dataset.instance_ids[row] for row in self.rows]

    @property
    def lemmas(self) -> list[str]:
        return [lemmas[0] for lemmas in self.possible_lemmas]

    @staticmethod
    def from_dataset(
        dataset: Dataset, inventory: Inventory, split: str, with_documents: bool = False
    ) -> "EvaluationItems":
        """The rows are in their source's order, whichever subsets their labels put them in."""
        subsets = [split, *["instances"] * (split == "test")]
        rows = dataset.get_rows(*subsets, *[f"{split}_unlabelled"] * with_documents)
        rows = rows[np.argsort(dataset.positions[rows], kind="stable")]
        possible_lemmas = dataset.list_lemmas(rows, inventory.id_by_lemma)
        candidates = find_sense_candidates(inventory, possible_lemmas)
        queries, shape = candidates.candidate_queries, (len(rows), len(inventory.graph))
        # Each candidate sense's number of training examples with the query's lemmas.
        pairs = queries, candidates.sense_ids
        counts = sparse.csr_array((inventory.entry_counts[candidates.entry_ids], pairs), shape)
        is_candidate = sparse.csr_array((np.ones(len(queries), bool), pairs), shape)
        gold_senses, gold_hypernyms = _build_gold_matrices(dataset, inventory, rows)
        candidate_counts, gold_counts = is_candidate.sum(1), (counts * gold_senses).sum(1)
        has_gold_candidate = (is_candidate * gold_senses).sum(1) > 0
        is_labelled = dataset.sense_ids[rows] >= 0
        is_wsd_item = has_gold_candidate & (candidate_counts > 1)
        is_new_sense_item = is_labelled & (candidate_counts > 0) & inventory.has_new_senses
        is_hypernym_item = (gold_senses.sum(1) == 0) & (gold_hypernyms.sum(1) > 0)
        if split == "dev":
            shuffled = np.random.default_rng(0).permutation(np.flatnonzero(is_hypernym_item))
            is_hypernym_item[shuffled[MAX_DEV_HYPERNYM_ITEMS:]] = False
        return EvaluationItems(
            dataset=dataset,
            inventory=inventory,
            rows=rows,
            possible_lemmas=possible_lemmas,
            labels=GoldLabels(
                senses=gold_senses,
                is_new=is_new_sense_item & ~has_gold_candidate,
                hypernyms=gold_hypernyms[is_hypernym_item],
            ),
            is_labelled=is_labelled,
            is_wsd_item=is_wsd_item,
            is_rare_item=is_wsd_item & (gold_counts <= MAX_RARE_COUNT),
            is_new_sense_item=is_new_sense_item,
            is_hypernym_item=is_hypernym_item,
        )


def _build_gold_matrices(
    dataset: Dataset, inventory: Inventory, rows: Array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return [row, sense of the inventory] of the gold senses, and of their nearest ancestors."""
    taxonomy, graph = dataset.taxonomy, inventory.graph
    label_rows, senses = dataset.get_labels(rows[dataset.sense_ids[rows] >= 0])
    shape = len(dataset.spans), len(taxonomy)
    labels = sparse.csr_array((np.ones(len(senses), bool), (label_rows, senses)), shape)[rows]
    sense_ids = inventory.find_sense_ids(dataset, np.arange(len(taxonomy))).tolist()
    nearest = taxonomy.find_nearest_ancestors(taxonomy.id_by_name[name] for name in graph.names)
    return (
        labels @ build_incidence_matrix([[s] if s >= 0 else [] for s in sense_ids], len(graph)),
        (labels @ build_incidence_matrix(nearest, len(graph))).sorted_indices(),
    )


def count_items(dataset: Dataset, splits: tuple[str, ...] = SPLITS) -> dict[str, dict[str, int]]:
    inventory = Inventory.from_dataset(dataset, dataset.get_rows("train"))
    counts = {}
    for split in splits:
        items = EvaluationItems.from_dataset(dataset, inventory, split)
        pairs = HierarchyPairs.from_dataset(dataset, inventory, split)
        counts[split] = {
            "senses": pairs.sense_count,
            "examples": int(items.is_labelled.sum()),
            "wsd": int(items.is_wsd_item.sum()),
            "wsd_rare": int(items.is_rare_item.sum()),
            "new_sense": int(items.is_new_sense_item.sum()),
            "new_sense_new": int(items.labels.is_new.sum()),
            "hypernym": int(items.is_hypernym_item.sum()),
            "hierarchy_pairs": len(pairs.hypernym_pairs),
            "sibling_pairs": len(pairs.sibling_pairs),
        }
    return counts


def check_items(
    dataset: Dataset,
    settings: Settings,
    metric_names: list[str],
    dev_counts: dict[str, int] | None = None,
) -> None:
    """Raise TooFewItemsError if the data cannot train this model, or dev lacks a metric's items."""
    dev_counts = dev_counts or count_items(dataset, ("dev",))["dev"]
    needs_lemmas = settings.geometry_spec.episode_type == "lemma"
    if needs_lemmas and not count_items(dataset, ("train",))["train"]["wsd"]:
        raise TooFewItemsError(
            f"model: {settings.model} needs a lemma with two senses, and train has none."
        )
    if settings.uses_documents and dataset.document_ids[dataset.get_rows("dev")].max() < 0:
        raise TooFewItemsError("rule: discourse needs documents. Give dev a `document` column.")
    for name in metric_names:
        if not dev_counts[get_metric(name).item_kind]:
            raise TooFewItemsError(
                f"dev has no items for {name}, so it cannot be `objective` or `select_by`. "
                "Choose another objective, a higher root or a larger dev set."
            )
