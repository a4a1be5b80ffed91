"""Carries out a tape's instructions in one compiled call. An instruction is a row of whole numbers.

Its first three are its kind, and the addresses of its result and of its first operand. All data are float32.
"""

from typing import Any

import numpy as np
from numba import carray, types

from dqn.fast.simd import add_product
from dqn.runtime.jit import intrinsic, jit

LENGTH = 12  # of an instruction
COPY, SUM, PRODUCT, ADD, SUBTRACT, MULTIPLY, DIVIDE, AT_LEAST, AT_MOST, GATE, ABS, SIGN, LOG, ROOT = range(14)
ZERO = np.float32(0)


@jit
def run(instructions: np.ndarray) -> None:
    for instruction in instructions:
        kind, out, a, rest = instruction[0], instruction[1], instruction[2], instruction[3:]
        if kind == COPY:
            _copy(out, a, rest)
        elif kind == SUM:
            _sum(out, a, rest[0], rest[1], rest[2])
        elif kind == PRODUCT:
            b, rows, depth, width, a_row, a_step, b_row = rest[:7]
            out_rows, a_rows, b_rows = (
                np.arange(rows) * width,
                np.arange(rows) * a_row,
                np.arange(depth) * b_row,
            )
            add_product(
                _floats(out, 0), out_rows, _floats(a, 0), a_rows, a_step, _floats(b, 0), b_rows, width
            )
        else:
            _map(kind, _floats(out, rest[1]), _floats(a, rest[1]), _floats(rest[0], rest[1]))


@jit
def _copy(out: int, a: int, layout: np.ndarray) -> None:
    """Over three axes. `layout` has their sizes, then the result's steps in bytes, then the operand's."""
    blocks, rows, count, out_block, out_row, out_step, a_block, a_row, a_step = layout
    for block in range(blocks):
        for row in range(rows):
            to, start = out + block * out_block + row * out_row, a + block * a_block + row * a_row
            target, source = _floats(to, count), _floats(start, count)
            if out_step == 4 and a_step == 4:  # The two usual cases go in vectors.
                for index in range(count):
                    target[index] = source[index]
            elif out_step == 4 and a_step == 0:
                value = source[0]
                for index in range(count):
                    target[index] = value
            else:
                for index in range(count):
                    _floats(to + index * out_step, 1)[0] = _floats(start + index * a_step, 1)[0]


@jit(reorders_sums=True)
def _sum(out: int, a: int, blocks: int, rows: int, count: int) -> None:
    """Over the middle axis of [blocks, rows, count]."""
    for block in range(blocks):
        target = _floats(out + 4 * block * count, count)
        if count == 1:
            source, total = _floats(a + 4 * block * rows, rows), ZERO
            for row in range(rows):
                total += source[row]
            target[0] = total
            continue
        for index in range(count):
            target[index] = 0
        for row in range(rows):
            source = _floats(a + 4 * (block * rows + row) * count, count)
            for index in range(count):
                target[index] += source[index]


@jit
def _map(kind: int, out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Each kind has a loop of its own, so that it goes in vectors. A NaN in `a` stays one."""
    indices = range(len(out))
    if kind == ADD:
        for i in indices:
            out[i] = a[i] + b[i]
    elif kind == SUBTRACT:
        for i in indices:
            out[i] = a[i] - b[i]
    elif kind == MULTIPLY:
        for i in indices:
            out[i] = a[i] * b[i]
    elif kind == DIVIDE:
        for i in indices:
            out[i] = np.divide(a[i], b[i])
    elif kind == AT_LEAST:
        for i in indices:
            out[i] = b[i] if a[i] < b[i] else a[i]
    elif kind == AT_MOST:
        for i in indices:
            out[i] = b[i] if a[i] > b[i] else a[i]
    elif kind == GATE:
        for i in indices:
            value = a[i]
            out[i] = ZERO if b[i] <= ZERO else value
    elif kind == ABS:
        for i in indices:
            out[i] = abs(a[i])
    elif kind == SIGN:
        for i in indices:
            out[i] = np.float32(a[i] > ZERO) - np.float32(a[i] < ZERO)
    elif kind == LOG:
        for i in indices:
            out[i] = np.log(a[i])
    else:
        for i in indices:
            out[i] = np.sqrt(a[i])


@jit
def _floats(address: int, count: int) -> np.ndarray:
    return carray(_pointer(address), count)


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.float32)
    return pointer(types.intp), lambda context, builder, _, arguments: builder.inttoptr(
        arguments[0], context.get_value_type(pointer)
    )
