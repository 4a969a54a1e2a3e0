"""Float32 exponentials and logarithms that Numba vectorises, unlike its calls to libm."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import float32, int32, njit

ZERO, ONE, TWO, LOG_TWO = np.float32(0), np.float32(1), np.float32(2), np.float32(np.log(2))
EXP_COEFFICIENTS = tuple(
    map(np.float32, (0.9999997, 0.4999915, 0.16667636, 0.04189793, 0.00829031))
)
LOG_COEFFICIENTS = tuple(map(np.float32, (0.6666677, 0.399775, 0.298717)))
"""Of minimax polynomials, with relative errors under 3e-7."""
SQRT_HALF_BITS, MANTISSA_BITS, EXPONENT_BIAS = 0x3F3504F3, 23, 127


def compile_kernel(function: Callable[..., Any], fastmath: bool | set[str] = True) -> Any:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # Neither the installation nor the user's cache is writable.
        return njit(function, **options)


_compile_without_reassociation = partial(compile_kernel, fastmath={"contract", "nnan", "ninf"})
"""Reassociation would undo the corrections of rounding errors."""


@compile_kernel
def apply_exp(values: np.ndarray) -> None:
    """In place, for values between -87 and 87."""
    c1, c2, c3, c4, c5 = EXP_COEFFICIENTS
    for index in range(len(values)):
        exponent = np.rint(values[index] * (ONE / LOG_TWO))
        x = values[index] - exponent * LOG_TWO
        power = np.int32((int32(exponent) + EXPONENT_BIAS) << MANTISSA_BITS).view(np.float32)
        values[index] = power * (ONE + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5)))))


@_compile_without_reassociation
def split_exponent(value: np.float32) -> tuple[np.float32, np.float32]:
    """Return (m, e) with `value` = m × 2^e, and m between √½ and √2."""
    bits = np.float32(value).view(np.int32)
    exponent = int32(int32(bits - SQRT_HALF_BITS) >> MANTISSA_BITS)
    return np.int32(bits - (exponent << MANTISSA_BITS)).view(np.float32), float32(exponent)


@_compile_without_reassociation
def compute_log1p(values: np.ndarray, output: np.ndarray) -> None:
    c3, c5, c7 = LOG_COEFFICIENTS
    for index in range(len(values)):
        mantissa, exponent = split_exponent(ONE + values[index])
        offset = values[index] if exponent == ZERO else mantissa - ONE
        x = offset / (TWO + offset)
        square = x * x
        output[index] = exponent * LOG_TWO + x * (TWO + square * (c3 + square * (c5 + square * c7)))
