"""Each sense's mean direction in the encoder's own space, which needs no training."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from core.data.inventory import TrainingSet
from core.utils.tensors import compute_mean_directions


@dataclass(frozen=True)
class SenseVectors:
    """Both are rounded to float16, the precision that they are stored in."""

    center: Tensor
    """[width]: the mean of the training examples' vectors."""
    directions: Tensor
    """[sense, width], of unit length."""

    @staticmethod
    def from_examples(examples: TrainingSet, vectors: Tensor) -> "SenseVectors":
        center = vectors[~examples.is_gloss].mean(0).half().float()
        directions = compute_mean_directions(
            F.normalize(vectors - center), examples.sense_ids, len(examples.inventory.graph)
        )
        return SenseVectors(center, directions.half().float())

    def to_unit_vectors(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors - self.center)
