"""The trainable network: the encoder if it is fine-tuned, the head, and the geometry."""

import torch
from torch import Tensor, nn

from core.config.component_loader import create_component
from core.config.settings import Settings
from core.encoding.encoder import Encoder
from core.geometry.protocol import Geometry
from core.geometry.region import RegionGeometry
from core.utils.arrays import Array, get_batch_slices
from core.utils.errors import DivergenceError
from core.utils.tensors import get_batch_size


def create_geometry(settings: Settings) -> Geometry:
    spec, geometry = settings.geometry_spec, create_component(settings, "model")
    if spec.has_containment != isinstance(geometry, RegionGeometry):
        raise TypeError(f"{spec.name}: has_containment must be true exactly for a RegionGeometry.")
    return geometry


class Network(nn.Module):
    def __init__(self, settings: Settings, encoder_width: int, encoder: Encoder | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.geometry = create_geometry(settings)
        self.head = self.geometry.create_head(encoder_width)

    def forward(self, vectors: Tensor) -> Tensor:
        """Map the encoder's vectors to embeddings."""
        return self.geometry.to_embeddings(self.head(vectors))

    @torch.no_grad()
    def embed_vectors(self, vectors: Tensor) -> Tensor:
        """The same for inference: in batches, and without dropout or gradients."""
        self.eval()
        batches = get_batch_slices(len(vectors), get_batch_size(vectors))
        embeddings = torch.cat([self(vectors[batch].float()) for batch in batches])
        if not embeddings.isfinite().all():
            raise DivergenceError("diverged: some embeddings are not finite")
        return embeddings

    def export_weights(self) -> dict[str, Array]:
        tensors = self._get_trained_tensors().items()
        return {name: tensor.detach().to("cpu", copy=True).numpy() for name, tensor in tensors}

    @torch.no_grad()
    def load_weights(self, weights: dict[str, Array]) -> None:
        for name, tensor in self._get_trained_tensors().items():
            tensor.copy_(torch.tensor(weights[name]))

    def _get_trained_tensors(self) -> dict[str, Tensor]:
        """The frozen part of the encoder is never stored."""
        parameters = {name: p for name, p in self.named_parameters() if p.requires_grad}
        return parameters | dict(self.head.named_buffers("head"))
