"""Stores observations, each frame once. Frames get consecutive ids, and the oldest are forgotten."""

import math
from itertools import groupby
from typing import Any, Protocol

import numpy as np

from dqn.experience import State
from dqn.replay.compression import Block, Dictionary
from dqn.spaces import Spaces

BLANK = -1  # the id of the all-zero frame that pads a stack at the start of a game

BLOCK_BYTES = 16_000_000  # of raw frames
BLOCKS_PER_DICTIONARY = 8


class FrameStore(Protocol):
    """Keeps the frames of one array of the observation, and returns stacks of them by id."""

    count: int  # the id of the next frame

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
        self._capacity, self.count = capacity, 0
        self._ring = np.zeros((capacity + 1, *spaces.frame_shape), spaces.dtype)  # the last row is BLANK

    @property
    def nbytes(self) -> int:
        return self._used().nbytes

    def growth(self) -> tuple[float, float]:
        return self._ring[:1].nbytes, 0

    def append(self, frames: np.ndarray) -> np.ndarray:
        ids = np.arange(self.count, self.count + len(frames))
        self._ring[ids % self._capacity] = frames
        self.count += len(frames)
        return ids

    def stacks(self, ids: np.ndarray) -> np.ndarray:
        return self._ring.take(np.fmod(ids, self._capacity), 0)  # fmod keeps BLANK at -1

    def forget_before(self, frame_id: int) -> None:
        """The ring overwrites old frames by itself."""

    def state_dict(self) -> State:
        return {"count": self.count, "ring": self._used()}

    def load_state_dict(self, state: State) -> None:
        self.count = state["count"]
        refill(self._ring[:-1], state["ring"], self.count)

    def _used(self) -> np.ndarray:
        return self._ring[: min(self.count, self._capacity)]


class CompressedFrames:
    """Images, losslessly compressed a block at a time. The newest wait, raw, until their block is full."""

    def __init__(self, spaces: Spaces, block_bytes: int = BLOCK_BYTES) -> None:
        self._shape, self._dtype = spaces.frame_shape, np.dtype(spaces.dtype)
        self._blank = bytes(math.prod(self._shape) * self._dtype.itemsize)
        self._block_length = min(max(block_bytes // len(self._blank), 1), 8192)
        self._open = np.zeros((self._block_length, len(self._blank)), np.uint8)
        self._blocks: dict[int, Block] = {}
        self.count = 0

    @property
    def nbytes(self) -> int:
        raw = self._open[: self.count].nbytes
        blocks = self._blocks.values()
        dictionaries = sum(len(shared.sealed.data) for shared in {block.dictionary for block in blocks})
        return raw + dictionaries + sum(len(block.sealed.data) for block in blocks)

    @property
    def oldest(self) -> int:
        """The id of the oldest frame that it holds."""
        return next(iter(self._blocks), self.count // self._block_length) * self._block_length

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
            number, index = divmod(self.count, self._block_length)
            self._open[index] = np.ascontiguousarray(frame, self._dtype).reshape(-1).view(np.uint8)
            self.count += 1
            if index == self._block_length - 1:
                self._seal(number)
        return np.arange(self.count - len(frames), self.count)

    def stacks(self, ids: np.ndarray) -> np.ndarray:
        # Consecutive stacks overlap, so each frame is decoded once.
        distinct, places = np.unique(ids, return_inverse=True)
        frames = self._frames(distinct)
        joined = bytearray().join([frames[place] for place in places.ravel().tolist()])
        return np.frombuffer(joined, self._dtype).reshape(*ids.shape, *self._shape)

    def forget_before(self, frame_id: int) -> None:
        while self._blocks and (oldest := next(iter(self._blocks))) < frame_id // self._block_length:
            del self._blocks[oldest]

    def state_dict(self) -> State:
        return {
            "count": self.count,
            "block_length": self._block_length,
            "blocks": [
                [number, block.sealed, block.dictionary.sealed] for number, block in self._blocks.items()
            ],
            "open": self._open[: self.count % self._block_length],
        }

    def load_state_dict(self, state: State) -> None:
        self.count, self._block_length = state["count"], state["block_length"]
        distinct = {sealed.data: sealed for _, _, sealed in state["blocks"]}
        dictionaries = {data: Dictionary(sealed) for data, sealed in distinct.items()}
        self._blocks = {
            number: Block(sealed, dictionaries[dictionary.data], self._block_length)
            for number, sealed, dictionary in state["blocks"]
        }
        self._open = np.zeros((self._block_length, len(self._blank)), np.uint8)
        self._open[: len(state["open"])] = state["open"]

    def _seal(self, number: int) -> None:
        self._blocks[number] = Block.compress(self._open, self._dictionary_for(number))

    def _dictionary_for(self, number: int) -> Dictionary | None:
        previous = self._blocks.get(number - 1) if number % BLOCKS_PER_DICTIONARY else None
        return previous.dictionary if previous else None

    def _frames(self, ids: np.ndarray) -> list[Any]:
        """The bytes of each. Ids must rise, so that those of one dictionary are neighbours."""
        numbers, indices = (part.tolist() for part in np.divmod(ids, self._block_length))
        first, end = ids.searchsorted([0, self.count - self.count % self._block_length])
        frames = [self._blank] * first
        sealed = zip(map(self._blocks.__getitem__, numbers[first:end]), indices[first:end], strict=True)
        for dictionary, places in groupby(sealed, lambda place: place[0].dictionary):
            frames += dictionary.decompress([block.compressed(index) for block, index in places])
        return frames + [self._open[index] for index in indices[end:]]


class ObservationStore:
    """Keeps the newest frame of each observation, with a frame store for each of its arrays."""

    def __init__(
        self, spaces: Spaces, steps: int, num_envs: int, compressed: type[CompressedFrames] = CompressedFrames
    ) -> None:
        self._is_dictionary, self._parts = bool(spaces.parts), spaces.parts or {"": spaces}
        # A step adds at most two frames per environment: its next frame, and a new game's first.
        self._frames_in_reach = 2 * num_envs * (self.depth_of(spaces) + 1)
        self.stores: dict[str, FrameStore] = {
            name: compressed(part)
            if is_compressed(part)
            else PlainFrames(part, 2 * steps + self._frames_in_reach)
            for name, part in self._parts.items()
        }

    @staticmethod
    def depth_of(spaces: Spaces) -> int:
        """The frames that make up an observation."""
        return max(part.shape[0] if part.stacked else 1 for part in spaces.parts.values() or [spaces])

    @staticmethod
    def bytes_per_step(spaces: Spaces, compressed_share: float) -> float:
        return sum(
            math.prod(part.frame_shape)
            * np.dtype(part.dtype).itemsize
            * (compressed_share if is_compressed(part) else 2)
            for part in spaces.parts.values() or [spaces]
        )

    @property
    def nbytes(self) -> int:
        return sum(store.nbytes for store in self.stores.values())

    def growth(self) -> tuple[float, float]:
        per_frame, fixed = np.sum([store.growth() for store in self.stores.values()], axis=0)
        return per_frame, fixed

    def append(self, observations: np.ndarray) -> np.ndarray:
        """Stores the newest frame of each observation, and returns their ids."""
        for name, part in self._parts.items():
            array = observations[name] if self._is_dictionary else observations
            ids = self.stores[name].append(array[:, -1] if part.stacked else array)
        return ids

    def read(self, *batches: np.ndarray) -> list[Any]:
        """The observations for each batch of ids [batch, depth]. Frames that they share are decoded once."""
        ids, size = np.concatenate(batches), len(batches[0])
        arrays = {
            name: self.stores[name].stacks(ids)
            if part.stacked
            else self.stores[name].stacks(ids[:, -1:])[:, 0]
            for name, part in self._parts.items()
        }
        split = [
            {name: array[start : start + size] for name, array in arrays.items()}
            for start in range(0, len(ids), size)
        ]
        return split if self._is_dictionary else [batch[""] for batch in split]

    def forget_before(self, frame_id: int) -> None:
        """Keeps what an observation with this newest frame, or any later one, may need."""
        for store in self.stores.values():
            store.forget_before(frame_id - self._frames_in_reach)

    def state_dict(self) -> list[State]:
        return [store.state_dict() for store in self.stores.values()]

    def load_state_dict(self, states: list[State]) -> None:
        for store, state in zip(self.stores.values(), states, strict=True):
            store.load_state_dict(state)


def is_compressed(spaces: Spaces) -> bool:
    return spaces.is_picture or (spaces.is_image and spaces.dtype == "uint8")


def refill(ring: np.ndarray, saved: np.ndarray, count: int) -> None:
    """Fills a ring from a saved one of any length, into which `count` rows had been written."""
    if len(saved) == min(count, len(ring)):
        ring[: len(saved)] = saved
    else:
        rows = np.arange(count - min(len(saved), len(ring)), count)
        ring[rows % len(ring)] = saved[rows % len(saved)]
