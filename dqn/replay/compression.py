"""Lossless compression of frames, one by one, with Zstandard.

A dictionary trained on recent frames holds the scenery and sprites that they share. Each frame then
stays small, and still decodes alone, in microseconds.
"""

from typing import Any

import numpy as np
import zstandard

from dqn.experience import Sealed

DICTIONARY_BYTES = 400_000
TRAINING_FRAMES = 1000
LEVEL = 6


class Dictionary:
    def __init__(self, sealed: Sealed) -> None:
        self.sealed = sealed
        self._dictionary = zstandard.ZstdCompressionDict(sealed.data)
        self._decompressor = zstandard.ZstdDecompressor(self._dictionary)

    @classmethod
    def train(cls, frames: np.ndarray) -> "Dictionary":
        # An odd stride, so that the samples come from all of the interleaved environments.
        samples = frames[:: len(frames) // TRAINING_FRAMES | 1]
        size = min(DICTIONARY_BYTES, frames.nbytes // 16)
        try:
            trained = zstandard.train_dictionary(size, [frame.tobytes() for frame in samples], k=1000, d=8)
        except zstandard.ZstdError:  # too few frames, or nothing to learn from them
            return cls(Sealed(b""))
        return cls(Sealed(trained.as_bytes()))

    def decompress(self, frames: list[Any]) -> Any:
        """All in one call, during which other threads may run."""
        return self._decompressor.multi_decompress_to_buffer(frames)

    def compress(self, frames: np.ndarray) -> Any:
        compressor = zstandard.ZstdCompressor(LEVEL, self._dictionary, write_dict_id=False)
        return compressor.multi_compress_to_buffer([frame.data for frame in frames])


class Block:
    """Consecutive frames: the int32 offsets of their starts and of the end, then the compressed frames."""

    def __init__(self, sealed: Sealed, dictionary: Dictionary, length: int) -> None:
        self.sealed, self.dictionary = sealed, dictionary
        header = 4 * (length + 1)
        self._offsets = memoryview(sealed.data)[:header].cast("i")
        self._body = memoryview(sealed.data)[header:]

    @classmethod
    def compress(cls, frames: np.ndarray, dictionary: Dictionary | None) -> "Block":
        """Without a dictionary, it trains one on these frames."""
        dictionary = dictionary or Dictionary.train(frames)
        parts = list(dictionary.compress(frames))
        offsets = np.cumsum([0, *map(len, parts)], dtype=np.int32)
        return cls(Sealed(b"".join([offsets.tobytes(), *parts])), dictionary, len(frames))

    def compressed(self, index: int) -> memoryview:
        return self._body[self._offsets[index] : self._offsets[index + 1]]
