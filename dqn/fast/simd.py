"""Matrix products over chosen rows, for compiled loops.

No library multiplies rows that lie scattered in a table without copying them first, and Numba's own loops do
not keep sums in registers. So the two innermost steps are spelled out in vectors, which LLVM maps to the
registers of any processor. Arrays are contiguous float32, and positions in them count elements.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dqn.runtime.jit import intrinsic, jit

VECTOR = 16  # Every width is a multiple of this many floats.
TILE_ROWS = 6  # The sums of a tile just fill the registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
TILE_VECTORS = 4 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 1
DEPTH = 128  # This many rows of the second factor stay in the first cache while all tiles pass over them.

_FLOATS = ir.VectorType(ir.FloatType(), VECTOR)
_FUSED = ["contract"]  # A product and its sum may become one instruction.


@jit
def add_product(
    out: np.ndarray,
    out_rows: np.ndarray,
    a: np.ndarray,
    a_rows: np.ndarray,
    a_step: int,
    b: np.ndarray,
    b_rows: np.ndarray,
    width: int,
) -> None:
    """`out += a @ b`, where each of the three is given by the positions at which its rows start.

    The rows of `out` and `b` are `width` neighbouring floats. In a row of `a`, they lie `a_step` apart.
    """
    for column in range(0, width, TILE_VECTORS * VECTOR):
        vectors = min((width - column) // VECTOR, TILE_VECTORS)
        for first in range(0, len(b_rows), DEPTH):
            part, last = b_rows[first : first + DEPTH], len(a_rows) - 1
            for row in range(0, len(a_rows), TILE_ROWS):
                _add_tile(out, out_rows, a, a_rows, b, part, (row, last, column, vectors, first, a_step))


@jit
def add_rows(out: np.ndarray, out_rows: np.ndarray, source: np.ndarray, source_rows: np.ndarray) -> None:
    """`out[out_rows] += source[source_rows]`, where a row may repeat."""
    width = out.shape[1]
    for row in range(len(out_rows)):
        for column in range(0, width, VECTOR):
            _add_vector(out, out_rows[row] * width + column, source, source_rows[row] * width + column)


@jit
def row_starts(matrix: np.ndarray) -> np.ndarray:
    return np.arange(len(matrix)) * matrix.shape[1]


class _Code:
    """Writes the instructions of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def item(self, array: Any, position: Any) -> Any:
        return self.builder.load(self.builder.gep(array.data, [position]))

    def pointer(self, array: Any, position: Any, vector: int = 0) -> Any:
        start = self.builder.bitcast(self.builder.gep(array.data, [position]), _FLOATS.as_pointer())
        return self.builder.gep(start, [position.type(vector)])

    def load(self, pointer: Any) -> Any:
        return self.builder.load(pointer, align=4)

    def add_to(self, pointer: Any, value: Any) -> None:
        total = self.builder.fadd(self.load(pointer), value, flags=_FUSED)
        self.builder.store(total, pointer, align=4)

    def repeated(self, number: Any) -> Any:
        first = self.builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR)(None))


@intrinsic
def _add_vector(_: Any, out: Any, out_position: Any, source: Any, source_position: Any) -> Any:
    def write(*call: Any) -> None:
        code = _Code(*call)
        out, to, source, start = code.arguments
        code.add_to(code.pointer(out, to), code.load(code.pointer(source, start)))

    return types.void(out, types.intp, source, types.intp), write


@intrinsic
def _add_tile(_: Any, out: Any, out_rows: Any, a: Any, a_rows: Any, b: Any, b_rows: Any, place: Any) -> Any:
    def write(*call: Any) -> None:
        code = _Code(*call)
        *arrays, place = code.arguments
        row, last, column, vectors, first, a_step = cgutils.unpack_tuple(code.builder, place)
        for count in range(1, TILE_VECTORS + 1):
            with code.builder.if_then(code.builder.icmp_signed("==", vectors, vectors.type(count))):
                _write_tile(code, count, arrays, row, last, column, first, a_step)

    return types.void(out, out_rows, a, a_rows, b, b_rows, place), write


def _write_tile(
    code: _Code, vectors: int, arrays: list[Any], row: Any, last: Any, column: Any, first: Any, a_step: Any
) -> None:
    """Sums `TILE_ROWS` rows of the product in registers. Rows past the last repeat it, and are not stored."""
    builder, (out, out_rows, a, a_rows, b, b_rows) = code.builder, arrays
    rows = [builder.add(row, row.type(offset)) for offset in range(TILE_ROWS)]
    exist = [builder.icmp_signed("<=", own, last) for own in rows]
    starts = [code.item(a_rows, builder.select(*pair, last)) for pair in zip(exist, rows, strict=True)]
    sums = [[cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(vectors)] for _ in rows]
    with cgutils.for_range(builder, b_rows.nitems) as loop:
        in_b = builder.add(code.item(b_rows, loop.index), column)
        factors = [code.load(code.pointer(b, in_b, vector)) for vector in range(vectors)]
        along = builder.mul(builder.add(first, loop.index), a_step)
        for start, totals in zip(starts, sums, strict=True):
            number = code.repeated(code.item(a, builder.add(start, along)))
            for total, factor in zip(totals, factors, strict=True):
                code.add_to(total, builder.fmul(number, factor, flags=_FUSED))
    for own, exists, totals in zip(rows, exist, sums, strict=True):
        with builder.if_then(exists):
            in_out = builder.add(code.item(out_rows, own), column)
            for vector, total in enumerate(totals):
                code.add_to(code.pointer(out, in_out, vector), code.load(total))
