"""A GPU against the CPU, on synthetic data. It needs no Ray and no download."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from benchmarks.fine_tuning import measure_step, measure_step_memory
from benchmarks.synthetic import create_fine_tuning_inputs
from benchmarks.timing import BenchmarkResult, measure_seconds
from core.config.settings import Settings
from core.encoding.encoder import Encoder
from core.encoding.pretrained import deserialize_model
from core.training.inputs import Inputs
from core.training.trainer import Trainer
from core.utils.errors import InputError, RunError

CPU = torch.device("cpu")
SENSE_COUNT, EXAMPLE_COUNT = 1712, 15_842
"""Those of living_thing.n.01."""
MAX_RELATIVE_ERROR = 0.03
"""It allows for bfloat16."""
TIMED_SENTENCE_COUNT, TIMED_EPOCH_COUNT = 1000, 5


def measure_gpu() -> Iterator[BenchmarkResult]:
    if not torch.cuda.is_available():
        raise InputError("--gpu: PyTorch finds no usable CUDA device.")
    inputs, device = create_fine_tuning_inputs(SENSE_COUNT, EXAMPLE_COUNT), torch.device("cuda")
    yield check_agreement(inputs, device)
    yield from measure_step(inputs)
    yield measure_step_memory(inputs)
    yield from measure_frozen_pipeline(inputs, device)


def _create_encoder(inputs: Inputs, device: torch.device) -> Encoder:
    assert inputs.encoder_weights
    return Encoder(deserialize_model(inputs.encoder_weights)).move_to_device(device).eval()


def check_agreement(inputs: Inputs, device: torch.device) -> BenchmarkResult:
    """Compare the encoder's vectors and an epoch's loss, and raise RunError if they differ."""

    def compute_outputs(device: torch.device) -> list[Any]:
        vectors = _create_encoder(inputs, device)(inputs.tokens, np.arange(32)).cpu().numpy()
        trainer = Trainer(Settings(dropout=0, epochs=1), inputs, device=device)
        return [vectors, next(trainer.train_epochs())["train/loss"]]

    pairs = zip(compute_outputs(CPU), compute_outputs(device), strict=True)
    errors = [float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs]
    detail = f"relative errors of {errors[0]:.2g} in the vectors and {errors[1]:.2g} in the loss"
    if not all(error <= MAX_RELATIVE_ERROR for error in errors):
        raise RunError(f"{device} disagrees with the CPU: {detail}.")
    return BenchmarkResult(
        f"{device} agrees with the CPU", 1 - max(errors), 1 - MAX_RELATIVE_ERROR, detail
    )


def measure_frozen_pipeline(inputs: Inputs, device: torch.device) -> Iterator[BenchmarkResult]:
    """Encoding is compared with all cores, and an epoch with one, which is what a trial has."""

    def measure_encoding(device: torch.device) -> float:
        encoder = _create_encoder(inputs, device)
        rows = np.arange(min(TIMED_SENTENCE_COUNT, len(inputs.vectors)))
        return measure_seconds(lambda: encoder(inputs.tokens, rows), repeat_count=2)

    def measure_epoch(device: torch.device, box_dim: int) -> float:
        settings = Settings(box_dim=box_dim, epochs=TIMED_EPOCH_COUNT + 1)
        epochs = Trainer(settings, inputs, device=device).train_epochs()
        next(epochs)
        return measure_seconds(lambda: list(epochs)) / TIMED_EPOCH_COUNT

    times = {"encoding": [measure_encoding(d) for d in (CPU, device)]}
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    for box_dim in (8, 128):
        times[f"a frozen epoch, box_dim {box_dim}"] = [
            measure_epoch(d, box_dim) for d in (CPU, device)
        ]
    torch.set_num_threads(thread_count)
    for name, (on_cpu, on_device) in times.items():
        detail = f"{on_device:.3g} s against {on_cpu:.3g} s on the CPU"
        yield BenchmarkResult(f"{name}, {device}", on_cpu / on_device, 1, detail)
