"""Compiled CPU kernels for the log volume of Gumbel boxes' intersections, in float32.

With corners in temperatures, a side has length log(1 + t), where
t = exp(min(high) - max(low) - 2γ) / ((1 + exp(-|low gap|)) (1 + exp(-|high gap|))).
That form cannot overflow. Each step is a short loop over a row of a workspace that stays in cache.
"""

import numpy as np

from core.geometry.boxes import gumbel
from core.utils import simd
from core.utils.arrays import Array
from core.utils.simd import LOG_TWO, ONE, ZERO, compile_kernel

TWO_GAMMA = np.float32(gumbel.TWO_GAMMA)
SATURATION = np.float32(20)
"""Beyond this magnitude, sigmoid and softplus equal their asymptotes in float32."""
BLOCK_SIZE = 512
WORKSPACE_ROW_COUNT = 8
LOW_DECAY, HIGH_DECAY, RATIO, EXCESS, SIDE, PRODUCT, LOW_Y, HIGH_Y = range(WORKSPACE_ROW_COUNT)


@compile_kernel
def _compute_sides(
    low_x: Array, high_x: Array, low_y: Array, high_y: Array, workspace: Array
) -> None:
    """The x arrays are one-element or as long as the y arrays. It fills the rows up to SIDE.

    A side's logarithm is log(SIDE) + min(EXCESS, 0), and RATIO is its t.
    """
    count = len(low_y)
    low_decay, high_decay = workspace[LOW_DECAY, :count], workspace[HIGH_DECAY, :count]
    ratio, excess, side = (
        workspace[RATIO, :count],
        workspace[EXCESS, :count],
        workspace[SIDE, :count],
    )
    if len(low_x) == count:
        for j in range(count):
            low_decay[j], high_decay[j] = low_x[j], high_x[j]
    else:
        low_decay[:], high_decay[:] = low_x[0], high_x[0]
    for j in range(count):
        length = min(high_decay[j], high_y[j]) - max(low_decay[j], low_y[j]) - TWO_GAMMA
        clamped = min(max(length, -SATURATION), SATURATION)
        ratio[j], excess[j] = clamped, length - clamped
    for decay, corner in ((low_decay, low_y), (high_decay, high_y)):
        for j in range(count):
            decay[j] = max(-abs(decay[j] - corner[j]), -SATURATION)
        simd.apply_exp(decay)
    simd.apply_exp(ratio)
    for j in range(count):
        ratio[j] /= (ONE + low_decay[j]) * (ONE + high_decay[j])
    simd.compute_log1p(ratio, side)
    for j in range(count):
        side[j] += max(excess[j], ZERO)


@compile_kernel
def _gather_corners(
    low_y: Array, high_y: Array, indices: Array, workspace: Array
) -> tuple[Array, Array]:
    low, high = workspace[LOW_Y, : len(indices)], workspace[HIGH_Y, : len(indices)]
    for j in range(len(indices)):
        index = np.uint64(indices[j])  # Unsigned, so that it is not checked for wrapping.
        low[j], high[j] = low_y[index], high_y[index]
    return low, high


@compile_kernel
def compute_intersections(
    low_x: Array, high_x: Array, low_y: Array, high_y: Array, indices: Array | None
) -> Array:
    """Return [x, y] from y's [dimension, y], and x's [x, dimension, 1 or y].

    With `indices`, x[i] is paired only with y[indices[i]], and the result has their shape.
    Sides are multiplied, with the exponent accumulated separately, so a pair needs one logarithm.
    """
    column_count = low_y.shape[1] if indices is None else indices.shape[1]
    output = np.zeros((len(low_x), column_count), np.float32)
    workspace = np.empty((WORKSPACE_ROW_COUNT, BLOCK_SIZE), np.float32)
    side, excess = workspace[SIDE], workspace[EXCESS]
    for start in range(0, column_count, BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        x_block = block if low_x.shape[2] > 1 else slice(0, 1)
        for i in range(len(low_x)):
            logs = output[i, block]
            product = workspace[PRODUCT, : len(logs)]
            product[:] = ONE
            for d in range(len(low_y)):
                x = low_x[i, d, x_block], high_x[i, d, x_block]
                if indices is None:
                    low, high = low_y[d, block], high_y[d, block]
                else:
                    low, high = _gather_corners(low_y[d], high_y[d], indices[i, block], workspace)
                _compute_sides(*x, low, high, workspace)
                for j in range(len(logs)):
                    product[j], exponent = simd.split_exponent(product[j] * side[j])
                    logs[j] += exponent * LOG_TWO + min(excess[j], ZERO)
            for j in range(len(logs)):
                product[j] -= ONE
            simd.compute_log1p(product, side)
            for j in range(len(logs)):
                logs[j] += side[j]
    return output


@compile_kernel
def compute_gradients(
    low_x: Array, high_x: Array, low_y: Array, high_y: Array, indices: Array, output_grad: Array
) -> tuple[Array, Array, Array, Array]:
    """Return those of the arguments of `compute_intersections`, with x as [x, dimension, 1]."""
    low_x_grad, high_x_grad = np.zeros_like(low_x), np.zeros_like(high_x)
    low_y_grad, high_y_grad = np.zeros_like(low_y), np.zeros_like(high_y)
    workspace = np.empty((WORKSPACE_ROW_COUNT, indices.shape[1]), np.float32)
    low_decay, high_decay, ratio, side = (
        workspace[LOW_DECAY],
        workspace[HIGH_DECAY],
        workspace[RATIO],
        workspace[SIDE],
    )
    for d in range(len(low_y)):
        low_grad, high_grad = low_y_grad[d], high_y_grad[d]
        for i in range(len(low_x)):
            low, high = _gather_corners(low_y[d], high_y[d], indices[i], workspace)
            _compute_sides(low_x[i, d], high_x[i, d], low, high, workspace)
            x_low, x_high, grad = low_x[i, d, 0], high_x[i, d, 0], output_grad[i]
            low_sum, high_sum = ZERO, ZERO
            for j in range(len(grad)):
                slope = grad[j] * (ratio[j] / ((ONE + ratio[j]) * side[j]))
                # Each corner's gradient is divided between x and y by a sigmoid of their gap.
                a, b = low_decay[j], high_decay[j]
                x_low_term = slope * (ONE if x_low > low[j] else a) / (ONE + a)
                x_high_term = slope * (ONE if x_high < high[j] else b) / (ONE + b)
                low_sum, high_sum = low_sum - x_low_term, high_sum + x_high_term
                low_decay[j], high_decay[j] = x_low_term - slope, slope - x_high_term
            for j in range(len(grad)):  # A scatter would stop the loop above from vectorising.
                index = np.uint64(indices[i, j])
                low_grad[index] += low_decay[j]
                high_grad[index] += high_decay[j]
            low_x_grad[i, d, 0], high_x_grad[i, d, 0] = low_sum, high_sum
    return low_x_grad, high_x_grad, low_y_grad, high_y_grad
