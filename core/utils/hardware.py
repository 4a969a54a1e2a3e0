"""The device to compute on, and its precision."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from core.utils.errors import summarize_error


def get_default_device() -> torch.device:
    is_cuda_disabled = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    return torch.device("cpu" if is_cuda_disabled or find_gpu_problem() else "cuda")


@cache
def find_gpu_problem() -> str | None:
    """Return None if a kernel runs. `is_available` ignores an unsupported compute capability."""
    try:
        with warnings.catch_warnings(action="ignore"):
            matrix = torch.ones(2, 2, device="cuda")
            (matrix @ matrix).sum().item()
    except (RuntimeError, AssertionError) as error:  # The latter is from a build without CUDA.
        if "out of memory" not in str(error):  # That is temporary.
            return summarize_error(error).rstrip(".")
    return None


@cache
def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 only if the hardware supports it: emulation is slower than float32."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        has_bfloat16 = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.bfloat16 if has_bfloat16 else torch.float32


def enable_autocast(device: torch.device) -> AbstractContextManager[object]:
    if get_compute_dtype(device) != torch.bfloat16:
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16)
