"""Compresses replay's frames in a thread of its own, so that no step waits for a block to be sealed."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from dqn.experience import State
from dqn.replay.compression import Block
from dqn.replay.frames import CompressedFrames
from dqn.runtime.limits import give_way


class _Sealing(NamedTuple):
    number: int
    raw: np.ndarray
    block: Future[Block]


class BackgroundFrames(CompressedFrames):
    """The latest full block stays raw until the next is full, so nothing depends on the thread's pace."""

    _sealing: _Sealing | None = None

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self._sealing.raw.nbytes if self._sealing else 0)

    @property
    def oldest(self) -> int:
        return min(super().oldest, self._sealing.number * self._block_length if self._sealing else self.count)

    def growth(self) -> tuple[float, float]:
        self._settle()
        per_frame, fixed = super().growth()
        return per_frame, fixed and fixed + self._open.nbytes

    def state_dict(self) -> State:
        self._settle()
        return super().state_dict()

    def load_state_dict(self, state: State) -> None:
        self._sealing = None
        super().load_state_dict(state)

    def _seal(self, number: int) -> None:
        self._settle()
        raw, self._open = self._open, np.empty_like(self._open)
        thread = ThreadPoolExecutor(1, initializer=give_way)
        self._sealing = _Sealing(
            number, raw, thread.submit(Block.compress, raw, self._dictionary_for(number))
        )
        thread.shutdown(wait=False)

    def _settle(self) -> None:
        if sealing := self._sealing:
            self._blocks[sealing.number], self._sealing = sealing.block.result(), None

    def _frames(self, ids: np.ndarray) -> list[Any]:
        if not (sealing := self._sealing):
            return super()._frames(ids)
        start = sealing.number * self._block_length
        first, end = ids.searchsorted([start, start + self._block_length])
        raw = [sealing.raw[index] for index in (ids[first:end] - start).tolist()]
        return super()._frames(ids[:first]) + raw + super()._frames(ids[end:])
