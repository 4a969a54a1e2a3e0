"""ProtoBox (Oda, 2024): each example is an axis-aligned box, stored as [centre, half-width]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.geometry.boxes import gumbel, hypernym_search, pairwise
from core.geometry.protocol import Rankings
from core.geometry.region import RegionGeometry

MIN_HALF_WIDTH = 1e-6


class BoxGeometry(RegionGeometry):
    def get_embedding_width(self) -> int:
        return 2 * self.settings.box_dim

    def to_embeddings(self, head_output: Tensor) -> Tensor:
        centers, raw_half_widths = head_output.chunk(2, -1)
        return torch.cat([centers, F.softplus(raw_half_widths) + MIN_HALF_WIDTH], -1)

    def compute_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return pairwise.compute_row_log_containment(x, y, self.settings.gumbel_beta)

    def compute_log_volume(self, embeddings: Tensor) -> Tensor:
        return gumbel.compute_log_hard_volume(embeddings)

    def compute_bounds(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        return gumbel.compute_corners(embedding)

    # These override the defaults with faster algorithms that give the same results.

    def compute_pairwise_log_containment(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return pairwise.compute_pairwise_log_containment(x, y, self.settings.gumbel_beta)

    def compute_indexed_log_containment(
        self, x: Tensor, y: Tensor, indices: Tensor
    ) -> tuple[Tensor, Tensor]:
        if not pairwise.can_use_kernels(x):
            return super().compute_indexed_log_containment(x, y, indices)
        return pairwise.compute_indexed_log_containment(x, y, indices, self.settings.gumbel_beta)

    def rank_hypernyms(self, queries: Tensor, prototypes: Tensor, count: int) -> Rankings:
        temperature, betas = self.settings.gumbel_beta, self.settings.beta
        ranked = hypernym_search.rank_containing_boxes(
            queries, prototypes, temperature, betas, count
        )
        return dict(zip(betas, ranked, strict=True))
