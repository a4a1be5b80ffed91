"""Keeps a copy of replay's frames on the GPU, so that the host need not decompress and send each batch."""

import math
from typing import Any, cast

import numpy as np
import torch

from dqn.replay.frames import BLANK, CompressedFrames, ObservationStore
from dqn.runtime.device import to_device
from dqn.spaces import Spaces

SPARE_FRAMES = 1.1  # for each transition, since a game's first observation is one more
UPLOAD_BYTES = 16_000_000  # at a time
FREE_SHARE = 0.5  # of the GPU's memory, which stays for learning and for other runs


class DeviceFrames:
    """Reads as `store.read` does, but gives tensors. A batch with a frame that it lacks comes from `store`.

    It copies new frames when they are first asked for, so it also follows a resume or logs.
    """

    def __init__(
        self, store: ObservationStore, spaces: Spaces, transitions: int, device: torch.device
    ) -> None:
        self._store, self._source = store, cast(CompressedFrames, store.stores[""])
        self._length, self._is_stacked = math.ceil(transitions * SPARE_FRAMES), spaces.stacked
        dtype = getattr(torch, spaces.dtype)
        self._ring = torch.zeros(self._length + 1, *spaces.frame_shape, dtype=dtype, device=device)
        self._first = self._end = 0  # of the ids that it holds. The last row is BLANK

    @staticmethod
    def fits(spaces: Spaces, transitions: int, device: torch.device) -> bool:
        free, total = torch.cuda.mem_get_info(device)
        needed = transitions * SPARE_FRAMES * ObservationStore.bytes_per_step(spaces, compressed_share=1)
        return free - needed >= FREE_SHARE * total

    def __call__(self, *batches: np.ndarray) -> list[Any]:
        ids = np.concatenate(batches, dtype=np.int64)
        if ids.max() >= self._end:
            self._catch_up()
        if ((ids < self._first) & (ids != BLANK)).any():
            return self._store.read(*batches)
        rows = np.fmod(ids if self._is_stacked else ids[:, -1], self._length)  # fmod keeps BLANK at -1
        return list(self._ring[to_device(rows, self._ring.device)].chunk(len(batches)))

    def _catch_up(self) -> None:
        count, most = self._source.count, max(UPLOAD_BYTES // self._ring[0].nbytes, 1)
        self._first = max(self._first, self._source.oldest, count - self._length)
        self._end = max(self._end, self._first)
        while self._end < count:
            row = self._end % self._length
            size = min(count - self._end, self._length - row, most)
            frames = self._source.stacks(np.arange(self._end, self._end + size))
            self._ring[row : row + size] = to_device(frames, self._ring.device)
            self._end += size
