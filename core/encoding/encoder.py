"""A Hugging Face encoder as a function from targets to vectors, frozen or fine-tuned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from core.encoding import layers
from core.encoding.packing import PackedBatch, pack_batches
from core.encoding.tokens import Tokens
from core.utils import hardware
from core.utils.arrays import Array, get_segment_ids
from core.utils.errors import InputError

POOLED_LAYER_COUNTS = {"last": 1, "last4": 4}
BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}
MAX_RETAINED_TOKENS = 16384
"""A step retains activations for this many tokens. The rest use gradient checkpointing."""


class Encoder(nn.Module):
    def __init__(self, model: Any, train_layers: int | str = 0, pooling: str = "last4") -> None:
        super().__init__()
        self.model, self.pooling = model.eval(), pooling
        config = model.config
        self.depth, self.width = config.num_hidden_layers, config.hidden_size
        is_decoder = getattr(config, "is_decoder", False)
        self.get_modules = None if is_decoder else layers.MODULE_GETTERS.get(config.model_type)
        """None for an architecture that cannot run on packed tokens."""
        module_lists = (m for m in model.modules() if isinstance(m, nn.ModuleList))
        self.blocks = list(next((m for m in module_lists if len(m) == self.depth), []))
        self.trains_all = train_layers == "all"
        self.frozen_depth = 0 if self.trains_all else self.depth - int(train_layers)
        if train_layers and not self.trains_all and (self.frozen_depth < 0 or not self.blocks):
            raise InputError(
                f"train_layers: this encoder has {len(self.blocks)} layers that can be fine-tuned "
                f"separately, not {train_layers}. Choose fewer, or `all`."
            )
        model.requires_grad_(self.trains_all)
        if getattr(model, "pooler", None) is not None:
            model.pooler.requires_grad_(False)
        for block in self.blocks[self.frozen_depth :]:
            block.requires_grad_(True)
        self.trunk_depth = 0
        """The trunk is the layers whose output is cached: frozen, and below the pooled layers."""
        if self.get_modules and train_layers:
            first_pooled = self.depth - POOLED_LAYER_COUNTS[pooling] + 1
            self.trunk_depth = max(0, min(self.frozen_depth, first_pooled))

    @property
    def device(self) -> torch.device:
        return self.model.device

    def move_to_device(self, device: torch.device) -> "Encoder":
        """Also cast the frozen matrices once, which autocast would do at every call."""
        self.to(device)
        if self.get_modules:
            for module in self.model.modules():
                if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                    module.to(hardware.get_compute_dtype(device))
        return self

    def check_max_tokens(self, max_tokens: int) -> None:
        config = self.model.config
        limit = getattr(config, "max_position_embeddings", max_tokens)
        limit -= 2 if "roberta" in config.model_type or config.model_type == "mpnet" else 0
        if 0 < limit < max_tokens:  # XLNet has no limit, and gives -1.
            raise InputError(f"max_tokens: this encoder accepts at most {limit}, not {max_tokens}.")

    def pack_batches(self, tokens: Tokens, rows: Array) -> Iterator[PackedBatch]:
        return pack_batches(tokens, rows, BATCH_TOKENS[self.device.type])

    def forward(self, tokens: Tokens, rows: Array, trunk_states: Array | None = None) -> Tensor:
        """Return [row, width] in float32. `trunk_states` is the cached output of the trunk."""
        vectors, target_indices, token_count = [], [], 0
        with hardware.enable_autocast(self.device):
            for batch in self.pack_batches(tokens, rows):
                token_count += len(batch.token_indices)
                if torch.is_grad_enabled() and token_count > MAX_RETAINED_TOKENS:
                    pooled = self._encode_with_checkpoint(tokens, batch, trunk_states)
                else:
                    pooled = self.encode_batch(tokens, batch, trunk_states)
                vectors.append(pooled[self.pooling])
                target_indices.append(batch.target_indices)
        order = self._to_tensor(np.argsort(np.concatenate(target_indices)))
        return torch.cat(vectors).index_select(0, order)

    def encode_batch(
        self, tokens: Tokens, batch: PackedBatch, trunk_states: Array | None = None
    ) -> dict[str, Tensor]:
        """Return, for each pooling, the mean over each target's subwords."""
        if self.get_modules:
            states = self._run_packed(tokens, batch, trunk_states)
        else:
            states = self._run_model_forward(tokens, batch)
        counts = self._to_tensor(batch.subword_counts)
        target_ids = self._to_tensor(get_segment_ids(batch.subword_counts))
        pooled = {}
        for name, layer_count in POOLED_LAYER_COUNTS.items():
            mean = torch.stack(states[-layer_count:]).float().mean(0)
            sums = mean.new_zeros(len(counts), self.width).index_add(0, target_ids, mean)
            pooled[name] = sums / counts[:, None]
        return pooled

    def compute_trunk_states(self, tokens: Tokens, batch: PackedBatch) -> Tensor:
        """Return [token, width] in float16, the precision of the cache."""
        x, attention = self._embed_tokens(tokens, batch), self._create_attention(batch)
        for index in range(self.trunk_depth):
            x = self._apply_layer(index, x, attention, None)
        return x.half()

    def _encode_with_checkpoint(
        self, tokens: Tokens, batch: PackedBatch, trunk_states: Array | None
    ) -> dict[str, Tensor]:
        """`checkpoint` restores a GPU's random state only if a tensor argument is on that GPU.

        Without one, the backward pass would recompute the batch with other dropout masks.
        """
        return checkpoint(
            lambda _: self.encode_batch(tokens, batch, trunk_states),
            torch.empty(0, device=self.device),
            use_reentrant=False,
        )

    def _run_packed(
        self, tokens: Tokens, batch: PackedBatch, trunk_states: Array | None
    ) -> list[Tensor]:
        """Return the top layers' states at the targets' subwords."""
        if not self.trunk_depth:
            x = self._embed_tokens(tokens, batch)
        elif trunk_states is None:
            x = self.compute_trunk_states(tokens, batch).float()
        else:
            x = self._to_tensor(trunk_states[batch.token_indices]).float()
        subwords, attention = self._to_tensor(batch.subword_indices), self._create_attention(batch)
        states = []
        for index in range(self.trunk_depth, self.depth):
            if index > self.depth - max(POOLED_LAYER_COUNTS.values()):
                states.append(x.index_select(0, subwords))
            x = self._apply_layer(
                index, x, attention, subwords if index == self.depth - 1 else None
            )
        return [*states, x]

    def _run_model_forward(self, tokens: Tokens, batch: PackedBatch) -> list[Tensor]:
        """The same for any other architecture, with one call per window length."""
        self.model.train(self.training and self.trains_all)
        for block in self.blocks[self.frozen_depth :]:
            block.train(self.training)
        sizes = [count * length for count, length in batch.group_shapes]
        groups = self._to_tensor(tokens.ids[batch.token_indices]).long().split(sizes)
        outputs = [
            self.model(input_ids=ids.view(shape), output_hidden_states=True).hidden_states[-4:]
            for ids, shape in zip(groups, batch.group_shapes, strict=True)
        ]
        subwords = self._to_tensor(batch.subword_indices)
        return [
            torch.cat([x.flatten(0, 1) for x in layer]).index_select(0, subwords)
            for layer in zip(*outputs, strict=True)
        ]

    def _embed_tokens(self, tokens: Tokens, batch: PackedBatch) -> Tensor:
        token_ids = self._to_tensor(tokens.ids[batch.token_indices])
        position_ids = self._to_tensor(batch.position_ids)
        training = self.training and self.trains_all
        return layers.embed_tokens(self.model, token_ids, position_ids, training)

    def _create_attention(self, batch: PackedBatch) -> layers.Attention:
        head_count = self.model.config.num_attention_heads
        if self.device.type == "cpu":
            return layers.create_grouped_attention(batch, head_count)
        return layers.create_padded_attention(batch, head_count, self.device)

    def _apply_layer(
        self, index: int, x: Tensor, attention: layers.Attention, output_rows: Tensor | None
    ) -> Tensor:
        assert self.get_modules
        training = self.training and index >= self.frozen_depth
        modules = self.get_modules(self.blocks[index])
        return layers.apply_layer(modules, x, attention, training, output_rows)

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)
