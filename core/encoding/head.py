"""The projection head, from a target's vector to the parameters of its embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from core.utils import hardware


class Head(nn.Module):
    """One linear layer, after standardisation and a hidden layer if `hidden_width` is not 0."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self, input_width: int, output_width: int, hidden_width: int = 0, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.register_buffer("mean", torch.zeros(input_width))
        self.register_buffer("scale", torch.ones(input_width))
        self.hidden = nn.Linear(input_width, hidden_width) if hidden_width else None
        self.output: nn.Module = nn.Linear(hidden_width or input_width, output_width)

    @staticmethod
    def create_identity(width: int, trainable: bool) -> "Head":
        head = Head(width, width)
        if trainable:
            nn.init.eye_(head.output.get_parameter("weight"))
            nn.init.zeros_(head.output.get_parameter("bias"))
        else:
            head.output = nn.Identity()
        return head

    def fit_standardization(self, vectors: Tensor) -> None:
        self.mean.copy_(vectors.mean(0))
        self.scale.copy_(1 / vectors.std(0).clamp(min=1e-6))

    def forward(self, x: Tensor) -> Tensor:
        if self.hidden is not None:
            with hardware.enable_autocast(x.device):
                x = self.hidden(torch.addcmul(-self.mean * self.scale, x, self.scale))
            x = F.gelu(x.float())
            if self.training and self.dropout:
                # Several times faster than F.dropout on a CPU.
                x = x * torch.rand_like(x).ge_(self.dropout).mul_(1 / (1 - self.dropout))
        return self.output(x)
