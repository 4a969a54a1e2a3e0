"""BERT's layers over packed tokens, for the architectures that share them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from core.encoding.packing import PackedBatch

Attention = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""Takes the queries, keys and values as [token, width], and the dropout probability."""
MAX_UNFUSED_LENGTH = 128
"""Up to this window length, bfloat16 matrix products on a CPU beat PyTorch's fused attention."""


class LayerModules(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: float
    projection: nn.Linear
    projection_dropout: float
    attention_norm: nn.LayerNorm
    intermediate: nn.Linear
    activation: nn.Module
    output: nn.Linear
    output_dropout: float
    output_norm: nn.LayerNorm


def _get_bert_modules(layer: Any) -> LayerModules:
    attention, projection, output = layer.attention.self, layer.attention.output, layer.output
    return LayerModules(
        attention.query, attention.key, attention.value, attention.dropout.p,
        projection.dense, projection.dropout.p, projection.LayerNorm,
        layer.intermediate.dense, layer.intermediate.intermediate_act_fn,
        output.dense, output.dropout.p, output.LayerNorm,
    )  # fmt: skip


def _get_distilbert_modules(layer: Any) -> LayerModules:
    attention, feed_forward = layer.attention, layer.ffn
    return LayerModules(
        attention.q_lin, attention.k_lin, attention.v_lin, attention.dropout.p,
        attention.out_lin, 0.0, layer.sa_layer_norm,
        feed_forward.lin1, feed_forward.activation,
        feed_forward.lin2, feed_forward.dropout.p, layer.output_layer_norm,
    )  # fmt: skip


MODULE_GETTERS: dict[str, Callable[[Any], LayerModules]] = {
    "bert": _get_bert_modules,
    "roberta": _get_bert_modules,
    "xlm-roberta": _get_bert_modules,
    "distilbert": _get_distilbert_modules,
}
"""By `model_type`."""


def embed_tokens(model: Any, token_ids: Tensor, position_ids: Tensor, training: bool) -> Tensor:
    tables = model.embeddings
    if "roberta" in model.config.model_type:
        position_ids = position_ids + tables.padding_idx + 1
    x = tables.word_embeddings(token_ids) + tables.position_embeddings(position_ids)
    if hasattr(tables, "token_type_embeddings"):
        x = x + tables.token_type_embeddings.weight[0]
    return F.dropout(tables.LayerNorm(x), tables.dropout.p, training)


def create_grouped_attention(batch: PackedBatch, head_count: int) -> Attention:
    """Make one call per window length. Nothing is padded or copied, which suits a CPU."""
    shapes = batch.group_shapes
    sizes = [count * length for count, length in shapes]

    def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, dropout: float) -> Tensor:
        results = []
        groups = zip(shapes, *(x.split(sizes) for x in (queries, keys, values)), strict=True)
        for shape, *inputs in groups:
            q, k, v = (x.view(*shape, head_count, -1).transpose(1, 2) for x in inputs)
            if q.dtype == torch.bfloat16 and shape[1] <= MAX_UNFUSED_LENGTH:
                scores = (q @ k.mT).mul_(q.shape[-1] ** -0.5)
                result = F.dropout(scores.softmax(-1), dropout) @ v
            else:
                result = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout)
            results.append(result.transpose(1, 2).reshape(-1, queries.shape[1]))
        return torch.cat(results)

    return compute_attention


def create_padded_attention(batch: PackedBatch, head_count: int, device: torch.device) -> Attention:
    """Make one call per batch, padded for attention only. Few kernel launches suit a GPU."""
    lengths = torch.as_tensor(batch.window_lengths)
    is_token = torch.arange(int(lengths[-1])) < lengths[:, None]
    indices, mask = (
        is_token.flatten().nonzero()[:, 0].to(device),
        is_token[:, None, None].to(device),
    )

    def pad_windows(x: Tensor) -> Tensor:
        padded = x.new_zeros(is_token.numel(), x.shape[1]).index_copy(0, indices, x)
        return padded.view(*is_token.shape, head_count, -1).transpose(1, 2)

    def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, dropout: float) -> Tensor:
        q, k, v = map(pad_windows, (queries, keys, values))
        result = F.scaled_dot_product_attention(q, k, v, mask, dropout)
        return result.transpose(1, 2).reshape(is_token.numel(), -1).index_select(0, indices)

    return compute_attention


def apply_layer(
    layer: LayerModules, x: Tensor, attention: Attention, training: bool, output_rows: Tensor | None
) -> Tensor:
    """With `output_rows`, everything after attention is computed for those tokens only."""
    cast_x = x.to(_get_matmul_dtype(x))
    q, k, v = layer.query(cast_x), layer.key(cast_x), layer.value(cast_x)
    context = attention(q, k, v, layer.attention_dropout if training else 0.0)
    if output_rows is not None:
        x, context = x.index_select(0, output_rows), context.index_select(0, output_rows)
    projected = layer.projection(context)
    x = layer.attention_norm(x + F.dropout(projected, layer.projection_dropout, training))
    output = layer.output(layer.activation(layer.intermediate(x)))
    return layer.output_norm(x + F.dropout(output, layer.output_dropout, training))


def _get_matmul_dtype(x: Tensor) -> torch.dtype:
    device = x.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
