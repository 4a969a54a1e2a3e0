"""The optimisation loop: one gradient step per episode."""

from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from core.config.component_loader import create_component
from core.evaluation.metric import Metrics
from core.evaluation.registry import STEPS_PER_EPOCH, STRATEGY_SHARE
from core.geometry.losses import EmbeddedEpisode, LossTerm
from core.training.episodes import Episode, create_episode_sampler
from core.training.model_builder import ModelBuilder
from core.utils.arrays import Array
from core.utils.errors import DivergenceError

WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0


class OptimizationLoop:
    def __init__(self, builder: ModelBuilder) -> None:
        self.builder, self.settings, self.network = builder, builder.settings, builder.network
        self.sampler = create_episode_sampler(
            builder.encoded_set, self.settings, builder.compute_sense_vectors
        )
        self.extra_loss: LossTerm | None = None
        if self.settings.extra_loss and self.settings.is_applicable("extra_loss"):
            self.extra_loss = create_component(self.settings, "extra_loss", builder.inventory.graph)
        encoder = self.network.encoder
        encoder_parameters = [p for p in encoder.parameters() if p.requires_grad] if encoder else []
        groups = [{"params": [*self.network.head.parameters()]}, {"params": encoder_parameters}]
        self.parameters = [parameter for group in groups for parameter in group["params"]]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)

    def train_epoch(self, epoch: int) -> Metrics:
        """The seed and `epoch` determine all randomness."""
        rng = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        episodes = enumerate(self.sampler.sample_epoch(rng), (epoch - 1) * len(self.sampler))
        losses, shares = [], []
        for step, episode in episodes:
            losses.append(self.train_step(episode, self._get_lr_scale(step)))
            shares += episode.strategy_shares.tolist()
        if not np.isfinite(loss := torch.stack(losses).mean().item()):
            raise DivergenceError(f"diverged: the loss is not finite in epoch {epoch}")
        return {
            "train/loss": loss,
            STEPS_PER_EPOCH: len(losses),
            STRATEGY_SHARE: fmean(shares or [0]),
        }

    def train_step(self, episode: Episode, lr_scale: float = 1.0) -> Tensor:
        """Return the loss. With a frozen encoder, the step never synchronises host and device."""
        network = self.network.train()
        rows, prototype_ids, labels = episode.to_tensors(self.builder.device)
        embeddings = network(self.builder.encode_rows(episode.rows, rows))
        queries, prototypes = episode.split_embeddings(network.geometry, embeddings, prototype_ids)
        loss = network.geometry.compute_loss(queries, prototypes, labels)
        if self.extra_loss:
            embedded = EmbeddedEpisode(network.geometry, queries, prototypes, labels)
            loss = loss + self.extra_loss.compute_loss(embedded)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        head_group, encoder_group = self.optimizer.param_groups
        head_group["lr"] = self.settings.lr * lr_scale
        encoder_group["lr"] = self.settings.encoder_lr * lr_scale
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def export_optimizer_state(self) -> dict[str, Array]:
        """Return arrays by `parameter index/name`."""
        return {
            f"{index}/{name}": tensor.cpu().numpy()
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def load_optimizer_state(self, arrays: dict[str, Array]) -> None:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, array in arrays.items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = torch.tensor(array)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _get_lr_scale(self, step: int) -> float:
        """Linear warm-up over the first epoch, times linear decay to zero."""
        if not self.settings.lr_decay:
            return 1.0
        steps_per_epoch = len(self.sampler)
        warm_up = min((step + 1) / steps_per_epoch, 1.0)
        return warm_up * (1 - step / (steps_per_epoch * self.settings.epochs))
