"""Translates PyTorch's commonest operations into a tape's instructions.

It works on tensors that keep their place in memory, and writes down what will later fill them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from dqn.fast import tape_kernels as kinds
from dqn.fast.simd import VECTOR

aten = torch.ops.aten

MOST_AXES = 3  # of a copy


class Writer:
    """Each method appends instructions, and returns the tensor in which their result will lie."""

    def __init__(self) -> None:
        self.instructions: list[list[int]] = []
        self.tensors: list[Tensor] = []  # They must outlive the instructions, which hold their addresses.
        self._constants: dict[tuple[float, int], Tensor] = {}

    def copy(self, out: Tensor, source: Tensor | float) -> Tensor:
        source = torch.as_tensor(source, dtype=torch.float32).expand(out.shape)
        axes = sorted(zip(out.shape, out.stride(), source.stride(), strict=True), key=lambda axis: -axis[1])
        merged = [(1, 0, 0)] * MOST_AXES
        for size, out_step, step in (axis for axis in axes if axis[0] != 1):
            is_within = merged[-1][1:] == (size * out_step, size * step)
            merged.append((size * merged.pop()[0] if is_within else size, out_step, step))
        sizes, out_steps, steps = zip(*merged[-MOST_AXES:], strict=True)
        self._write(kinds.COPY, out, source, *sizes, *(4 * step for step in (*out_steps, *steps)))
        return out

    def map(self, kind: int, a: Tensor | float, b: Tensor | float | None = None, *, out: Tensor) -> Tensor:
        """Number by number. Operands are first spread out to lie as the result does."""
        operands = [self._like(out, x) for x in (a, b) if x is not None]
        # In place, the compiled loop would not trust its vectors.
        is_apart = all(x.data_ptr() != out.data_ptr() for x in operands)
        result = out if is_apart and _lies_as(out, torch.empty_like(out)) else torch.empty_like(out)
        self._write(kind, result, operands[0], operands[-1], out.numel())
        return out if result is out else self.copy(out, result)

    def sum(self, x: Tensor, axes: Sequence[int] | None, out: Tensor) -> Tensor:
        summed = sorted(axis % x.ndim for axis in axes) if axes and x.ndim else list(range(x.ndim))
        kept = [axis for axis in range(x.ndim) if axis not in summed]
        before = [axis for axis in kept if axis < min(summed, default=0)]
        groups = before, summed, kept[len(before) :]
        counts = [math.prod(x.shape[axis] for axis in group) for group in groups]
        x = x.permute([axis for group in groups for axis in group])
        ordered = self._like(torch.empty(x.shape), x)
        result = out if out.is_contiguous() else torch.empty(out.shape)
        self._write(kinds.SUM, result, ordered, *counts)
        return out if result is out else self.copy(out, result)

    def product(self, start: Tensor | float, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        """`start + a @ b`"""
        (rows, depth), columns = a.shape, b.shape[1]
        width = -(-columns // VECTOR) * VECTOR
        if width != columns or b.stride(1) != 1:
            b = self.copy(torch.zeros(depth, width)[:, :columns], b)
        result = out if width == columns and out.is_contiguous() else torch.zeros(rows, width)[:, :columns]
        self._write(
            kinds.PRODUCT, self.copy(result, start), a, b, rows, depth, width, *a.stride(), b.stride(0)
        )
        return out if result is out else self.copy(out, result)

    def norm(self, x: Tensor, out: Tensor) -> Tensor:
        x = x.permute(sorted(range(x.ndim), key=x.stride, reverse=True))  # `dim_order` would load SymPy.
        squares = self.map(kinds.MULTIPLY, x, x, out=torch.empty(x.shape))
        return self.map(kinds.ROOT, self.sum(squares, None, torch.empty_like(out)), out=out)

    def _like(self, model: Tensor, x: Tensor | float) -> Tensor:
        spread = torch.empty_like(model)
        if not isinstance(x, Tensor):
            return self._constants.setdefault((x, model.numel()), spread.fill_(x))
        return x if _lies_as(x, spread) else self.copy(spread, x)

    def _write(self, *fields: Tensor | int) -> None:
        self.tensors += [field for field in fields if isinstance(field, Tensor)]
        numbers = [field.data_ptr() if isinstance(field, Tensor) else field for field in fields]
        self.instructions.append(numbers + [0] * (kinds.LENGTH - len(numbers)))


def _lies_as(x: Tensor, other: Tensor) -> bool:
    steps = zip(x.shape, x.stride(), other.stride(), strict=False)
    return x.shape == other.shape and all(size == 1 or ours == theirs for size, ours, theirs in steps)


def _mapping(kind: int, *constant: float) -> Callable[..., Any]:
    return lambda writer, out, *operands: writer.map(kind, *operands, *constant, out=out)


def _clamp(
    writer: Writer, out: Tensor, x: Tensor, low: float | None = None, high: float | None = None
) -> Any:
    if low is not None:
        x = writer.map(kinds.AT_LEAST, x, low, out=out if high is None else torch.empty_like(out))
    return x if high is None else writer.map(kinds.AT_MOST, x, high, out=out)


def _mean(writer: Writer, out: Tensor, x: Tensor, axes: Sequence[int] | None = None, _: bool = False) -> Any:
    total = writer.sum(x, axes, torch.empty(out.shape))
    return writer.map(kinds.DIVIDE, total, x.numel() / out.numel(), out=out)


def _error_and_slope(
    writer: Writer, out: Tensor, x: Tensor, target: Tensor, delta: float
) -> tuple[Tensor, Tensor]:
    error = writer.map(kinds.SUBTRACT, x, target, out=torch.empty_like(out))
    return error, _clamp(writer, torch.empty_like(out), error, -delta, delta)


def _huber(
    writer: Writer, out: Tensor, x: Tensor, target: Tensor, reduction: int = 1, delta: float = 1
) -> Any:
    """slope x (error - slope / 2), for each sample."""
    if reduction:
        return False
    error, slope = _error_and_slope(writer, out, x, target, delta)
    half = writer.map(kinds.DIVIDE, slope, 2, out=torch.empty_like(out))
    return writer.map(
        kinds.MULTIPLY, slope, writer.map(kinds.SUBTRACT, error, half, out=torch.empty_like(out)), out=out
    )


def _huber_backward(
    writer: Writer, out: Tensor, grad: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float
) -> Any:
    return not reduction and writer.map(
        kinds.MULTIPLY, grad, _error_and_slope(writer, out, x, target, delta)[1], out=out
    )


def _join(writer: Writer, out: Tensor, parts: Sequence[Tensor], axis: int = 0) -> Any:
    places = out.split([part.shape[axis] for part in parts], axis)
    return [writer.copy(*pair) for pair in zip(places, parts, strict=True)]


def _for_each(kind: int) -> Callable[..., Any]:
    return lambda writer, _, tensors, other: [writer.map(kind, x, other, out=x) for x in tensors]


# Each takes a writer, the operation's result and its arguments. A false answer leaves it to PyTorch.
TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([aten.add.Tensor, aten.add_.Tensor], _mapping(kinds.ADD)),
    **dict.fromkeys([aten.mul.Tensor, aten.mul_.Tensor, aten.mul.Scalar], _mapping(kinds.MULTIPLY)),
    **dict.fromkeys([aten.div.Tensor, aten.div.Scalar], _mapping(kinds.DIVIDE)),
    aten.sub.Tensor: _mapping(kinds.SUBTRACT),
    aten.neg.default: _mapping(kinds.MULTIPLY, -1),
    aten.relu.default: _mapping(kinds.AT_LEAST, 0),
    aten.abs.default: _mapping(kinds.ABS),
    aten.sign.default: _mapping(kinds.SIGN),
    aten.sqrt.default: _mapping(kinds.ROOT),
    aten.log.default: _mapping(kinds.LOG),
    aten.reciprocal.default: lambda w, out, x: w.map(kinds.DIVIDE, 1, x, out=out),
    aten.threshold_backward.default: lambda w, out, grad, x, at: (
        not at and w.map(kinds.GATE, grad, x, out=out)
    ),
    aten.pow.Tensor_Scalar: lambda w, out, x, n: (
        n in (1, 2) and w.map(kinds.MULTIPLY, x, x if n == 2 else 1, out=out)
    ),
    aten.clamp.default: _clamp,
    aten.huber_loss.default: _huber,
    aten.huber_loss_backward.default: _huber_backward,
    aten.slice_backward.default: lambda w, out, grad, _, *place: w.copy(
        aten.slice(w.copy(out, 0), *place), grad
    ),
    **dict.fromkeys(
        [aten.sum.default, aten.sum.dim_IntList], lambda w, out, x, axes=None, _=False: w.sum(x, axes, out)
    ),
    **dict.fromkeys([aten.mean.default, aten.mean.dim], _mean),
    aten.mm.default: lambda w, out, a, b: w.product(0, a, b, out),
    aten.addmm.default: lambda w, out, start, a, b: w.product(start, a, b, out),
    aten.clone.default: lambda w, out, x: w.copy(out, x),
    aten.copy_.default: lambda w, out, _, x: w.copy(out, x),
    aten.cat.default: _join,
    aten.stack.default: lambda w, out, parts, axis=0: _join(w, out, [x.unsqueeze(axis) for x in parts], axis),
    aten.linalg_vector_norm.default: lambda w, out, x, order=2, *axes: (
        order == 2 and not axes and w.norm(x, out)
    ),
    aten._foreach_norm.Scalar: lambda w, outs, tensors, order=2: (
        order == 2 and list(map(w.norm, tensors, outs))
    ),
    aten._foreach_mul_.Tensor: _for_each(kinds.MULTIPLY),
    aten._foreach_add_.Scalar: _for_each(kinds.ADD),
}
