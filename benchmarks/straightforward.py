"""ProtoBox as it is usually written: the baseline of the speed ratios.

Sentences are padded to 128 tokens, and the encoder is called once per sense. It uses autocast only
on a GPU.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from core.config.settings import Settings
from core.encoding.pretrained import deserialize_model
from core.geometry.boxes.gumbel import compute_log_containment
from core.geometry.log_space import log1mexp
from core.training.episodes import Episode
from core.training.inputs import Inputs
from core.utils.arrays import Array

PADDED_LENGTH = 128


class StraightforwardTrainer(nn.Module):
    def __init__(self, settings: Settings, inputs: Inputs, device: torch.device) -> None:
        super().__init__()
        assert inputs.encoder_weights and inputs.tokens
        self.tokens, self.device, self.temperature = inputs.tokens, device, settings.gumbel_beta
        self.encoder = deserialize_model(inputs.encoder_weights)
        self.head = nn.Linear(self.encoder.config.hidden_size, 2 * settings.box_dim)
        self.to(device)
        self.optimizer = torch.optim.AdamW(self.parameters(), lr=settings.encoder_lr)

    def forward(self, rows: Array) -> Tensor:
        ids = torch.zeros(len(rows), PADDED_LENGTH, dtype=torch.long)
        mask, pooling_weights = torch.zeros_like(ids), torch.zeros(len(rows), PADDED_LENGTH, 1)
        for index, (window, start, end) in enumerate(self.tokens.targets[rows]):
            sentence = self.tokens.ids[self.tokens.starts[window] : self.tokens.starts[window + 1]]
            ids[index, : len(sentence)], mask[index, : len(sentence)] = torch.tensor(sentence), 1
            pooling_weights[index, start:end] = 1 / (end - start)
        with torch.autocast(self.device.type, torch.bfloat16, self.device.type == "cuda"):
            states = self.encoder(ids.to(self.device), mask.to(self.device)).last_hidden_state
        vectors = (states.float() * pooling_weights.to(self.device)).sum(1)
        centers, raw_half_widths = self.head(vectors).chunk(2, -1)
        return torch.cat([centers, F.softplus(raw_half_widths)], -1)

    def compute_prototypes(self, supports: list[Array]) -> Tensor:
        return torch.stack([self(rows).mean(0) for rows in supports])

    def train_step(self, episode: Episode) -> float:
        self.train()
        ids = episode.prototype_ids
        prototypes = self.compute_prototypes(
            [episode.support_rows[ids == i] for i in sorted({*ids})]
        )
        queries = self(episode.query_rows)[:, None]
        log_p, _ = compute_log_containment(queries, prototypes, self.temperature)
        is_positive = episode.to_tensors(self.device)[2].is_self_or_ancestor
        loss = -torch.where(is_positive, log_p, log1mexp(log_p)).mean()
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()
