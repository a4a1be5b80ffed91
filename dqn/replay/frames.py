"""Frame stores. Frames get consecutive ids as they arrive, and the oldest are forgotten."""

import math
from typing import Protocol

import cv2
import numpy as np

from dqn.experience import State
from dqn.replay.compression import Block, Dictionary
from dqn.spaces import Spaces

BLANK = -1  # the id of the all-zero frame that pads a stack at the start of a game

BLOCK_BYTES = 16_000_000  # of raw frames
BLOCKS_PER_DICTIONARY = 8


class FrameStore(Protocol):
    @property
    def nbytes(self) -> int: ...

    def growth(self) -> tuple[float, float]:
        """The bytes that each frame adds, and those that are there however many are stored."""

    def append(self, frames: np.ndarray) -> np.ndarray:
        """Store the frames and return their ids."""

    def stacks(self, ids: np.ndarray) -> np.ndarray:
        """The frames for ids of shape [batch, stack]."""

    def forget_before(self, frame_id: int) -> None: ...

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State) -> None: ...


class PlainFrames:
    """A ring of uncompressed frames, for vectors."""

    def __init__(self, spaces: Spaces, capacity: int) -> None:
        self._capacity, self._count = capacity, 0
        self._ring = np.zeros((capacity + 1, *spaces.frame_shape), spaces.dtype)  # the last row is BLANK

    @property
    def nbytes(self) -> int:
        return self._used().nbytes

    def growth(self) -> tuple[float, float]:
        return self._ring[:1].nbytes, 0

    def append(self, frames: np.ndarray) -> np.ndarray:
        ids = np.arange(self._count, self._count + len(frames))
        self._ring[ids % self._capacity] = frames
        self._count += len(frames)
        return ids

    def stacks(self, ids: np.ndarray) -> np.ndarray:
        return self._ring[np.fmod(ids, self._capacity)]  # fmod keeps BLANK at -1

    def forget_before(self, frame_id: int) -> None:
        """The ring overwrites old frames by itself."""

    def state_dict(self) -> State:
        return {"count": self._count, "ring": self._used()}

    def load_state_dict(self, state: State) -> None:
        self._count = state["count"]
        self._used()[:] = state["ring"]

    def _used(self) -> np.ndarray:
        return self._ring[: min(self._count, self._capacity)]


class CompressedFrames:
    """Images, losslessly compressed a block at a time. The newest wait, raw, until their block is full."""

    def __init__(self, spaces: Spaces, block_bytes: int = BLOCK_BYTES) -> None:
        self._shape, self._dtype = spaces.frame_shape, np.dtype(spaces.dtype)
        self._blank = bytes(math.prod(self._shape) * self._dtype.itemsize)
        self._block_length = min(max(block_bytes // len(self._blank), 1), 8192)
        self._open = np.zeros((self._block_length, len(self._blank)), np.uint8)
        self._blocks: dict[int, Block] = {}
        self._count = 0

    @property
    def nbytes(self) -> int:
        raw = self._open[: self._count].nbytes
        blocks = self._blocks.values()
        dictionaries = sum(len(shared.sealed.data) for shared in {block.dictionary for block in blocks})
        return raw + dictionaries + sum(len(block.sealed.data) for block in blocks)

    def growth(self) -> tuple[float, float]:
        if not self._blocks:
            return len(self._blank), 0
        sizes = [
            len(block.sealed.data) + len(block.dictionary.sealed.data) / BLOCKS_PER_DICTIONARY
            for block in self._blocks.values()
        ]
        return float(np.mean(sizes)) / self._block_length, self._open.nbytes / 2

    def append(self, frames: np.ndarray) -> np.ndarray:
        for frame in frames:
            number, index = divmod(self._count, self._block_length)
            self._open[index] = frame.reshape(-1).view(np.uint8)
            self._count += 1
            if index == self._block_length - 1:
                previous = self._blocks.get(number - 1) if number % BLOCKS_PER_DICTIONARY else None
                dictionary = previous.dictionary if previous else Dictionary.train(self._open)
                self._blocks[number] = Block.compress(self._open, dictionary)
        return np.arange(self._count - len(frames), self._count)

    def stacks(self, ids: np.ndarray) -> np.ndarray:
        batch, depth = ids.shape
        # Consecutive stacks overlap, so each frame is decoded once.
        decoded = {frame_id: self._frame(frame_id) for frame_id in set(ids.ravel().tolist())}
        joined = bytearray().join([decoded[frame_id] for frame_id in ids.T.ravel().tolist()])
        planes = np.frombuffer(joined, self._dtype).reshape(depth, batch, -1)
        # Convolutions want the stack as the innermost axis in memory, and OpenCV interleaves fastest.
        return np.moveaxis(cv2.merge(list(planes)).reshape(batch, *self._shape, depth), -1, 1)

    def forget_before(self, frame_id: int) -> None:
        while self._blocks and (oldest := next(iter(self._blocks))) < frame_id // self._block_length:
            del self._blocks[oldest]

    def state_dict(self) -> State:
        return {
            "count": self._count,
            "block_length": self._block_length,
            "blocks": [
                [number, block.sealed, block.dictionary.sealed] for number, block in self._blocks.items()
            ],
            "open": self._open[: self._count % self._block_length],
        }

    def load_state_dict(self, state: State) -> None:
        self._count, self._block_length = state["count"], state["block_length"]
        distinct = {sealed.data: sealed for _, _, sealed in state["blocks"]}
        dictionaries = {data: Dictionary(sealed) for data, sealed in distinct.items()}
        self._blocks = {
            number: Block(sealed, dictionaries[dictionary.data], self._block_length)
            for number, sealed, dictionary in state["blocks"]
        }
        self._open = np.zeros((self._block_length, len(self._blank)), np.uint8)
        self._open[: len(state["open"])] = state["open"]

    def _frame(self, frame_id: int) -> bytes | memoryview:
        if frame_id == BLANK:
            return self._blank
        number, index = divmod(frame_id, self._block_length)
        if number == self._count // self._block_length:
            return self._open[index].data
        return self._blocks[number].decode(index)


def is_compressed(spaces: Spaces) -> bool:
    return (spaces.is_image and spaces.dtype == "uint8") or any(piece.is_picture for piece in spaces.pieces)
