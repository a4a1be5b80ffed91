"""Computes a CNN once for each distinct patch of a batch of pictures. It is the same function, sooner.

A batch of game screens is a few patches many times over: in Breakout, 900 of the Nature CNN's 12,800.
So a feature map is kept as a table of its distinct vectors, and a grid of row numbers. A window of that
grid is the next layer's patch. Pictures enter the same way, as a table of small square cells of pixels.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dqn.fast import kernels, lanes, tables
from dqn.fast.cells import Cells
from dqn.fast.simd import VECTOR, add_rows
from dqn.fast.windows import distinct_windows
from dqn.networks.inputs import Input, Standardised
from dqn.networks.layers import ChannelNorm, Flatten

MOST_DISTINCT = 0.75  # above this share of cells, as in photographs, plain convolution is faster


class PatchEncoder:
    """Takes bytes. Returns `torso(scaling(pictures))` in float32, or None if they vary too much."""

    def __init__(self, scaling: Input, torso: nn.Module) -> None:
        self._modules, self._layers = list(torso.modules()), list(_layers(torso))
        first: Any = self._layers[0]
        self._cells = Cells(scaling, math.gcd(first.kernel_size[0], first.stride[0]))

    @staticmethod
    def serves(scaling: Input, torso: nn.Module) -> bool:
        """`torso` is a `CNN`, whose convolutions are square and unpadded."""
        is_picture = scaling.is_bytes and scaling.spaces.is_image and not isinstance(scaling, Standardised)
        known = nn.Conv2d | nn.ReLU | ChannelNorm | Flatten
        return is_picture and all(isinstance(x, known) for x in _layers(torso))

    def __call__(self, observation: Tensor) -> Tensor | None:
        if not kernels.is_tuned_for(observation) or observation.dtype != torch.uint8 or self._has_hooks():
            return None
        cells, ids = self._cells(observation.numpy())
        if len(cells) > MOST_DISTINCT * ids.size:
            return None
        table, cell = torch.from_numpy(cells), self._cells.side
        for layer in self._layers[:-1]:
            if isinstance(layer, nn.Conv2d):
                side, stride = layer.kernel_size[0] // cell, layer.stride[0] // cell
                windows, ids = _windows(ids, side, stride, len(table))
                table, cell = _convolve(table, windows, layer.weight, layer.bias, cell), 1
            else:
                table = layer(table)
        return _Rows.apply(table, ids)

    def _has_hooks(self) -> bool:
        """A hook would expect whole feature maps."""
        return any(x._forward_hooks or x._forward_pre_hooks or x._backward_hooks for x in self._modules)


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    if isinstance(module, nn.Sequential):
        for layer in module:
            yield from _layers(layer)
    else:
        yield module


def _windows(ids: np.ndarray, side: int, stride: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct windows of a grid of `count` row numbers, and the grid of their own numbers."""
    if side == stride == 1:
        return np.arange(count, dtype=np.int32)[:, None], ids
    windows, _, ids = distinct_windows(ids[:, None, :, :, None], side, stride)
    return windows.reshape(len(windows), -1), ids


def _convolve(table: Tensor, windows: np.ndarray, weight: Tensor, bias: Any, cell: int) -> Tensor:
    by_offset = _padded(_by_offset(weight, cell), 0, 2)
    if torch.is_grad_enabled() and (table.requires_grad or weight.requires_grad):
        return _Convolution.apply(table, weight, bias, windows, by_offset, cell)
    return _convolved(table, windows, by_offset, bias)


def _convolved(table: Tensor, windows: np.ndarray, by_offset: np.ndarray, bias: Tensor) -> Tensor:
    out = tables.convolve(_padded(table, 1), windows, by_offset, _padded(bias, 0))
    return torch.from_numpy(out[:, : len(bias)])


def _by_offset(weight: Tensor, cell: int) -> np.ndarray:
    """From [outputs, channels, kernel, kernel] to [outputs, offsets, channels x cell x cell]."""
    outputs, channels, kernel, _ = weight.shape
    split = weight.detach().numpy().reshape(outputs, channels, kernel // cell, cell, kernel // cell, cell)
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(outputs, -1, channels * cell * cell)


def _like_weight(gradient: np.ndarray, weight: Tensor, cell: int) -> Tensor:
    """The inverse of `_by_offset`."""
    outputs, channels, kernel, _ = weight.shape
    split = gradient[:outputs, :, : channels * cell * cell].reshape(
        outputs, kernel // cell, kernel // cell, channels, cell, cell
    )
    return torch.from_numpy(split.transpose(0, 3, 1, 4, 2, 5).reshape(weight.shape))


def _padded(values: Tensor | np.ndarray, *axes: int) -> np.ndarray:
    """Contiguous, and filled up with zeros to whole vectors along these axes."""
    array = values.detach().numpy() if isinstance(values, Tensor) else values
    if any(array.shape[axis] % VECTOR for axis in axes):
        array = np.pad(array, [(0, -size % VECTOR * (axis in axes)) for axis, size in enumerate(array.shape)])
    return np.ascontiguousarray(array)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        table: Tensor,
        weight: Tensor,
        bias: Any,
        windows: np.ndarray,
        by_offset: np.ndarray,
        cell: int,
    ) -> Tensor:
        context.save_for_backward(table, weight)
        context.layout = windows, by_offset, cell
        return _convolved(table, windows, by_offset, bias)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (table, weight), (windows, by_offset, cell) = context.saved_tensors, context.layout
        is_needed, kernel = context.needs_input_grad[0], np.zeros_like(by_offset)
        part = partial(
            tables.gradients, _padded(grad, 1), _padded(table, 1), windows, by_offset, kernel, is_needed
        )
        # Each lane takes half of the kernel's offsets. One lane alone sums in the same order.
        ours, theirs = np.array_split(np.arange(windows.shape[1]), 2)
        other_half = lanes.start(partial(part, theirs))
        rows, for_bias = part(ours), grad.sum(0)
        rows += other_half()
        for_table = torch.from_numpy(rows[:, : table.shape[1]]) if is_needed else None
        return for_table, _like_weight(kernel, weight, cell), for_bias, None, None, None


class _Rows(torch.autograd.Function):
    """`table[ids].flatten(1)`. PyTorch's own gradient for it takes longer than the convolution."""

    @staticmethod
    def forward(context: Any, table: Tensor, ids: np.ndarray) -> Tensor:
        context.ids, context.shape = ids.ravel(), table.shape
        return torch.from_numpy(table.detach().numpy().take(context.ids, 0).reshape(len(ids), -1))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        (count, width), rows = context.shape, _padded(grad.reshape(len(context.ids), -1), 1)
        table = np.zeros((count, rows.shape[1]), np.float32)
        add_rows(table, context.ids.astype(np.int64), rows, np.arange(len(rows)))
        return torch.from_numpy(table[:, :width]), None
