"""Convolution over a table of distinct vectors, and its gradients. The loops are compiled with Numba.

A window is a row of `windows`: the table's row at each offset of the kernel. Most windows have the same few
rows at any one offset, so each of those is multiplied once, and a window only adds up its products.
Weights are [outputs, offsets, inputs].
"""

import numpy as np

from dqn.fast.simd import add_product, add_rows, row_starts
from dqn.runtime.jit import jit


@jit
def convolve(table: np.ndarray, windows: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    outputs, offsets, inputs = weight.shape
    out, transposed = np.empty((len(windows), outputs), np.float32), np.empty((inputs, outputs), np.float32)
    for window in range(len(windows)):
        for column in range(outputs):
            out[window, column] = bias[column]
    for offset in range(offsets):
        for column in range(outputs):
            for channel in range(inputs):
                transposed[channel, column] = weight[column, offset, channel]
        rows, which = _rows_at(windows, offset, len(table))
        products = np.zeros((len(rows), outputs), np.float32)
        add_product(
            products,
            row_starts(products),
            table,
            rows * inputs,
            1,
            transposed,
            row_starts(transposed),
            outputs,
        )
        add_rows(out, np.arange(len(out)), products, which)
    return out


@jit
def gradients(
    grad: np.ndarray,
    table: np.ndarray,
    windows: np.ndarray,
    weight: np.ndarray,
    weight_grad: np.ndarray,
    for_table: bool,
    own_offsets: np.ndarray,
) -> np.ndarray:
    """Adds to the weight's gradient at these offsets. Returns their share of the table's, if wanted."""
    outputs, offsets, inputs = weight.shape
    table_grad = np.zeros((len(table) * for_table, inputs), np.float32)
    for offset in own_offsets:
        rows, which = _rows_at(windows, offset, len(table))
        sums = np.zeros((len(rows), outputs), np.float32)
        add_rows(sums, which, grad, np.arange(len(grad)))
        in_table, in_weight = rows * inputs, (np.arange(outputs) * offsets + offset) * inputs
        if for_table:
            add_product(table_grad, in_table, sums, row_starts(sums), 1, weight, in_weight, inputs)
        add_product(weight_grad, in_weight, sums, np.arange(outputs), outputs, table, in_table, inputs)
    return table_grad


@jit
def _rows_at(windows: np.ndarray, offset: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows that the windows have at this offset, and which of those each window has."""
    number, rows = np.zeros(count, np.int32), np.empty(count + 1, np.int64)
    which, found = np.empty(len(windows), np.int64), 0
    for window in range(len(windows)):  # Whether a row is new is hard to predict, so nothing branches on it.
        rows[found] = row = windows[window, offset]
        is_new = number[row] == 0
        found += is_new
        number[row] += is_new * found
        which[window] = number[row] - 1
    return rows[:found], which
