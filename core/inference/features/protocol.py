"""The interface of a feature group: related columns of the blended rule's three regressions."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from scipy import sparse
from torch import Tensor

from core.data.inventory import Inventory, TrainingSet
from core.inference.candidates import HypernymCandidates, SenseCandidates
from core.inference.queries import Queries
from core.inference.sense_vectors import SenseVectors
from core.utils.arrays import Array
from core.utils.tensors import compute_dot_products

Task = Literal["wsd", "new_sense", "hypernym"]
Columns = dict[str, Array]
Weights = dict[str, float]
State = dict[str, Tensor]
"""Stored with the model in the returned dtype, and passed back to the group in float32."""


@dataclass(frozen=True)
class FeatureTable:
    columns: Columns = field(default_factory=dict)
    """Rows are sense candidates for `wsd`, segments of them (queries with a known lemma) for
    `new_sense`, and hypernym candidates for `hypernym`."""
    priors: Weights = field(default_factory=dict)
    """The weights that the fit is regularised towards; 0 by default. Those of a group registered
    later override earlier ones. The built-in ones are rounded weights fitted on entity.n.01."""

    def __or__(self, other: "FeatureTable") -> "FeatureTable":
        if duplicates := self.columns.keys() & other.columns.keys():
            raise ValueError(f"Two feature groups have the columns {sorted(duplicates)}.")
        return FeatureTable(self.columns | other.columns, self.priors | other.priors)


TaskFeatures = dict[Task, FeatureTable]


@dataclass(frozen=True, kw_only=True)
class TrainingExamples:
    """What a group is fitted to. It contains nothing from a held-out split."""

    prototype_set: TrainingSet
    """The examples and glosses that the prototypes are built from."""
    full_set: TrainingSet
    """All training examples, for their labels and counts. They have no vectors here."""
    contexts: list[tuple[str, int, int]]
    """[row of `prototype_set`]: the sentence, and the target's start and end offsets."""
    unit_vectors: Tensor
    """[row of `prototype_set`, width]: the encoder's vectors, centred and normalised."""
    sense_vectors: SenseVectors
    definition_vectors: Tensor | None = None
    """Under `inventory: taxonomy`, the encoder's [sense that has a prototype, width]."""

    @property
    def inventory(self) -> Inventory:
        return self.prototype_set.inventory


@dataclass(frozen=True, kw_only=True)
class CandidateBatch:
    """What a group computes its columns from. It contains no gold labels."""

    inventory: Inventory
    sense_vectors: SenseVectors
    queries: Queries
    unit_vectors: Tensor
    """[query, width]"""
    lemma_ids: Array
    """[query]: its first possible lemma, or -1 if that is not in the inventory."""
    senses: SenseCandidates
    hypernyms: HypernymCandidates
    smoothing_matrix: sparse.csr_array | None

    def compute_entry_products(self, entry_vectors: Tensor) -> Array:
        """Return [sense candidate] from [entry that has examples, width]. Other entries get 0."""
        rows = self.inventory.attested_indices[self.senses.entry_ids]
        queries = self.senses.candidate_queries
        return compute_dot_products(self.unit_vectors, queries, entry_vectors, rows.clip(min=0)) * (
            rows >= 0
        )

    def smooth_over_documents(self, values: Array) -> Array:
        """Under `rule: discourse`, average [sense candidate] over the lemma's occurrences."""
        return values if self.smoothing_matrix is None else self.smoothing_matrix @ values


@dataclass(frozen=True)
class GeometryScores:
    """`Geometry.compute_scores` of every candidate."""

    senses: Columns
    hypernyms: Columns


class FeatureGroup(Protocol):
    """Every method is optional. A group keeps no data outside its state.

    - A column's name must be unique within its task.
    - A query's values may depend on other queries of its document, but not on the rest of the
      batch, which may be empty. To average them, call `batch.smooth_over_documents`.
    - A new-sense column `x` that is sometimes missing may have a companion `x_reliability`: the
      factor in [0, 1] that `x` was multiplied by. The fit then makes a missing value neutral.
    """

    def fit_state(self, examples: TrainingExamples) -> State:
        return {}

    def compute_features(self, state: State, batch: CandidateBatch) -> TaskFeatures:
        """Return the columns that do not depend on the head. A frozen run computes them once."""
        return {}

    def compute_geometry_features(
        self, state: State, batch: CandidateBatch, scores: GeometryScores
    ) -> TaskFeatures:
        """Return the columns that depend on the geometry, and so change at every epoch."""
        return {}
