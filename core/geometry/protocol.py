"""The interface between a geometry and the rest of the package.

An embedding is a row of numbers that represents one example. A prototype represents a sense.
"""

from abc import abstractmethod
from typing import Protocol

import torch
from torch import Tensor

from core.config.settings import Settings
from core.encoding.head import Head
from core.geometry.losses import EpisodeLabels
from core.utils.tensors import compute_segment_means

Rankings = dict[float | None, Tensor]
"""[query, rank] of prototype indices, padded with -1, by `beta`. None if it has no threshold."""


class Geometry(Protocol):
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def create_head(self, encoder_width: int) -> Head: ...

    def to_embeddings(self, head_output: Tensor) -> Tensor:
        """Constrain the head's output to valid parameters, such as positive sizes."""
        return head_output

    def compute_prototypes(self, embeddings: Tensor, segment_ids: Tensor, count: int) -> Tensor:
        """Average the embeddings of each of `count` segments. An empty segment must be finite."""
        return compute_segment_means(embeddings, segment_ids, count)

    @abstractmethod
    def compute_loss(self, queries: Tensor, prototypes: Tensor, labels: EpisodeLabels) -> Tensor:
        """Return the scalar loss of one episode."""

    @abstractmethod
    def compute_similarity(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        """Return [row] in float64, higher for a closer match. Only the thesis's rule reads it."""

    @abstractmethod
    def compute_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        """Return named real-valued features for the blended rule, each as [row].

        WSD and new-sense detection read them through a signed logarithm. The names that
        `RegionGeometry` uses have prior weights; any other name's prior is 0.
        """

    def compute_pairwise_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        """Return `compute_scores` of all pairs, as [query, prototype]. Override it for speed."""
        rows = [self.compute_scores(q.expand_as(prototypes), prototypes) for q in queries]
        return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}

    @abstractmethod
    def rank_hypernyms(self, queries: Tensor, prototypes: Tensor, count: int) -> Rankings:
        """Return each query's best `count` prototypes under the thesis's hypernym rule."""
