"""Finds the distinct windows of a batch of grids. The loops are compiled with Numba."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from dqn.runtime.jit import jit

UNNUMBERED = -1


class Windows(NamedTuple):
    distinct: np.ndarray  # [count, planes, side, side, channels], by first appearance
    kinds: np.ndarray  # [count]: the kind of place where each was found
    ids: np.ndarray  # [batch, rows, columns]: which of them stands at each place


def distinct_windows(grids: np.ndarray, side: int, stride: int, kinds: np.ndarray | None = None) -> Windows:
    """Of grids [batch, planes, height, width, channels], compared bit for bit.

    `kinds` has a number for each place of a window. Equal windows at places of different kinds stay apart.
    """
    batch, planes, height, width, channels = grids.shape
    word, starts, offsets, factors = _layout(planes, height, width, channels * grids.itemsize, side, stride)
    words = np.ascontiguousarray(grids).reshape(batch, planes, -1).view(word)
    kinds = np.zeros(starts.size, np.int32) if kinds is None else kinds.ravel()
    row = words.shape[2] // height
    unusual = _find_unusual(words, starts.ravel(), row, side, len(offsets) // planes // side)
    found, found_kinds, ids = _number(
        words.reshape(batch, -1), unusual, starts.ravel(), offsets, factors, kinds
    )
    distinct = found.view(grids.dtype).reshape(-1, planes, side, side, channels)
    return Windows(distinct, found_kinds, ids.reshape(batch, *starts.shape))


@cache
def _layout(
    planes: int, height: int, width: int, cell_bytes: int, side: int, stride: int
) -> tuple[str, np.ndarray, np.ndarray, np.ndarray]:
    """The widest word that fits, where each window starts, where its words lie, and factors to hash them."""
    size = math.gcd(4, cell_bytes * math.gcd(width, side, stride))
    row, step, span = (cells * cell_bytes // size for cells in (width, stride, side))
    rows, columns = (np.arange((length - side) // stride + 1) for length in (height, width))
    starts = np.add.outer(rows * stride * row, columns * step)
    lines = np.add.outer(np.arange(planes) * height, np.arange(side)) * row
    offsets = np.add.outer(lines, np.arange(span)).ravel()
    factors = np.random.default_rng(0).integers(2**64, size=offsets.size + 1, dtype=np.uint64) | 1
    return f"u{size}", starts.astype(np.uint64), offsets.astype(np.uint64), factors


@jit
def _find_unusual(words: np.ndarray, starts: np.ndarray, row: int, side: int, span: int) -> np.ndarray:
    """Whether each window differs from the scenery at its place: [batch, places].

    The scenery is what two of three grids agree on. Whole planes are compared with it, which is quick.
    """
    batch, planes, size = words.shape
    first, second, third = words[0], words[batch // 2], words[-1]
    scenery = (first & second) | (third & (first | second))
    unusual, reach = np.empty((batch, len(starts)), np.bool_), size - (side - 1) * row
    changed, below, within = (
        np.empty(size, words.dtype),
        np.empty(reach, words.dtype),
        np.empty_like(first[0]),
    )
    for grid in range(batch):
        changed[:], below[:], within[:] = 0, 0, 0
        for plane in range(planes):
            ours, usual = words[grid, plane], scenery[plane]
            for word in range(size):
                changed[word] |= ours[word] ^ usual[word]
        for line in range(side):
            _merge(below, changed[line * row : line * row + reach])
        for word in range(span):
            _merge(within, below[word:])
        for place in range(len(starts)):
            unusual[grid, place] = within[starts[place]] != 0
    return unusual


@jit
def _merge(bits: np.ndarray, more: np.ndarray) -> None:
    for word in range(len(more)):
        bits[word] |= more[word]


@jit
def _number(
    words: np.ndarray,
    unusual: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    kinds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    batch, places, size = len(words), len(starts), len(offsets)
    most = np.count_nonzero(unusual) + places
    found, found_kinds = np.empty((most, size), words.dtype), np.empty(most, np.int32)
    ids, scenery_ids, count = np.empty((batch, places), np.int32), np.full(places, UNNUMBERED, np.int32), 0
    bits = int(math.log2(most)) + 2
    slots = np.zeros(1 << bits, np.int32)  # a hash table of ids plus one, at most half full
    wanted = np.empty(places + 1, np.uint64)

    def differs(known: int, kind: int) -> bool:
        difference = np.uint64(kind ^ found_kinds[known])
        for word in range(size):
            difference |= found[count, word] ^ found[known, word]
        return difference != 0

    for grid in range(batch):
        waiting = 0
        for place in range(places):
            ids[grid, place], wanted[waiting] = scenery_ids[place], place
            waiting += unusual[grid, place] | (scenery_ids[place] == UNNUMBERED)
        for place in wanted[:waiting]:
            code = np.uint64(kinds[place]) * factors[size]
            for word in range(size):
                found[count, word] = value = words[grid, starts[place] + offsets[word]]
                code += value * factors[word]
            slot = np.int64(code >> np.uint64(64 - bits))
            while slots[slot] and differs(slots[slot] - 1, kinds[place]):
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                found_kinds[count] = kinds[place]
                slots[slot] = count = count + 1
            ids[grid, place] = slots[slot] - 1
            if not unusual[grid, place]:
                scenery_ids[place] = ids[grid, place]
    return found[:count], found_kinds[:count], ids
