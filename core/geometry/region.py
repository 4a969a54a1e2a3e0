"""The base class of geometries whose embeddings are regions that can contain one another."""

from abc import abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from core.encoding.head import Head
from core.geometry.log_space import compute_log_difference, compute_log_harmonic_mean
from core.geometry.losses import EmbeddedEpisode, EpisodeLabels, compute_region_loss
from core.geometry.protocol import Geometry, Rankings

MAX_BATCH_ELEMENTS = 1 << 22
"""Of [query, prototype, embedding], which bounds the memory of the hypernym rule."""
SCORE_NAMES = ("log_containment", "log_reverse_containment")


class RegionGeometry(Geometry):
    """From its abstract methods it derives ProtoBox's loss, scores and hypernym rule."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Do not inherit a fast implementation of a formula that the subclass redefines."""
        super().__init_subclass__(**kwargs)
        for name, (owner, dependencies) in {
            "compute_pairwise_log_containment": (RegionGeometry, ["compute_log_containment"]),
            "compute_indexed_log_containment": (
                RegionGeometry,
                ["compute_log_containment", "compute_pairwise_log_containment"],
            ),
            "rank_hypernyms": (RegionGeometry, ["compute_log_containment", "compute_log_volume"]),
            "compute_pairwise_scores": (Geometry, ["compute_scores"]),
        }.items():
            for base in cls.__mro__:
                if name in vars(base):
                    break
                if vars(base).keys() & set(dependencies):
                    setattr(cls, name, getattr(owner, name))
                    break

    @abstractmethod
    def get_embedding_width(self) -> int:
        """Return the width of an embedding with `settings.box_dim` dimensions."""

    @abstractmethod
    def compute_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return log P(y | x), the containment of x in y, and log P(x | y). x and y broadcast."""

    @abstractmethod
    def compute_log_volume(self, embeddings: Tensor) -> Tensor:
        """Return [embedding]. The thesis's hypernym rule ranks by differences in volume."""

    @abstractmethod
    def compute_bounds(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """Return the region's lower and upper bound in each dimension, for plots."""

    def compute_outline(self, embedding: Tensor) -> tuple[list[float], list[float]]:
        """Return the x and y coordinates of a closed curve around a two-dimensional region."""
        (x0, y0), (x1, y1) = (bounds.tolist() for bounds in self.compute_bounds(embedding))
        return [x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0]

    def compute_pairwise_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return `compute_log_containment` of all pairs, as [x, y]."""
        return self.compute_log_containment(x[:, None], y)

    def compute_indexed_log_containment(
        self, x: Tensor, y: Tensor, indices: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `compute_log_containment` of each x[i] with y[indices[i]], as [x, index]."""
        forward, backward = self.compute_pairwise_log_containment(x, y)
        return forward.gather(1, indices), backward.gather(1, indices)

    def create_head(self, encoder_width: int) -> Head:
        settings = self.settings
        return Head(encoder_width, self.get_embedding_width(), settings.hidden, settings.dropout)

    def compute_loss(self, queries: Tensor, prototypes: Tensor, labels: EpisodeLabels) -> Tensor:
        return compute_region_loss(
            EmbeddedEpisode(self, queries, prototypes, labels), self.settings
        )

    def compute_similarity(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        """The harmonic mean of the two containments (equation 3.7)."""
        log_containments = self.compute_log_containment(queries, prototypes)
        log_similarity = compute_log_harmonic_mean(*log_containments).double()
        # Where exp() would underflow, use tiny positive values that preserve the order.
        return torch.where(log_similarity > -600, log_similarity.exp(), -1e-270 / log_similarity)

    def compute_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        log_containments = self.compute_log_containment(queries, prototypes)
        return dict(zip(SCORE_NAMES, log_containments, strict=True))

    def compute_pairwise_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        log_containments = self.compute_pairwise_log_containment(queries, prototypes)
        return dict(zip(SCORE_NAMES, log_containments, strict=True))

    def rank_hypernyms(self, queries: Tensor, prototypes: Tensor, count: int) -> Rankings:
        """Rank the prototypes with containment above `beta` by difference in volume (3.9)."""
        log_betas = queries.new_tensor(self.settings.beta).log()[:, None, None]
        log_volumes, batches = self.compute_log_volume(prototypes), []
        for batch in queries.split(max(1, MAX_BATCH_ELEMENTS // prototypes.numel())):
            log_containment, _ = self.compute_pairwise_log_containment(batch, prototypes)
            distances = compute_log_difference(self.compute_log_volume(batch)[:, None], log_volumes)
            distances = torch.where(log_containment > log_betas, distances, torch.inf)
            best, indices = F.pad(distances, (0, count), value=torch.inf).topk(count, largest=False)
            batches.append(indices.masked_fill(best == torch.inf, -1))
        return dict(zip(self.settings.beta, torch.cat(batches, 1), strict=True))
