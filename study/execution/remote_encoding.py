"""Encoding the corpus on a GPU node, for a launcher that has no GPU."""

from collections.abc import Iterator
from typing import Any

import ray

from core.encoding.vector_cache import BatchEncoder, EncodedBatch, encode_batches
from core.utils.console import stderr
from core.utils.errors import RunError, summarize_error
from study.execution.resources import Resources, format_resources

MAX_PENDING_BATCHES = 16
"""The node waits while the launcher has this many to store, which bounds Ray's object store."""


def create_remote_encoder(request: Resources, label_selector: dict[str, str]) -> BatchEncoder:
    """Ray serialises the encoder and the tokens, so the node needs no files or downloads."""

    def encode_remotely(*arguments: Any) -> Iterator[EncodedBatch]:
        stderr.print(f"Encoding on a node with {format_resources(request)}")
        task = ray.remote(
            num_cpus=request["CPU"],
            num_gpus=request["GPU"],
            label_selector=label_selector,
            _generator_backpressure_num_objects=MAX_PENDING_BATCHES,
        )(encode_batches)
        try:
            yield from map(ray.get, task.remote(*arguments))
        except ray.exceptions.RayError as error:
            reason = summarize_error(getattr(error, "cause", error))
            raise RunError(
                f"Encoding on a GPU node failed: {reason}. The finished part is cached. Run the "
                "same command, or add --gpus 0 to encode on this machine."
            ) from None

    return encode_remotely
