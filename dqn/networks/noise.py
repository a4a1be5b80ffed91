"""The randomness inside a network."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dqn.runtime.device import to_device

T = TypeVar("T")

_forked: ContextVar[tuple["Noise", Callable[[], np.random.Generator]] | None] = ContextVar(
    "forked", default=None
)


class Noise:
    """Shared by the layers of one network. Without a generator the network is deterministic.

    Numbers are drawn on the host, so that a saved generator continues on any device.
    """

    def __init__(self) -> None:
        self.rng: np.random.Generator | None = None

    def factors(self, count: int, device: torch.device) -> Tensor:
        """sign(x) √|x| for normal x, the factors of a noisy layer's noise."""
        normal = self._source().standard_normal(count, np.float32)
        return to_device(np.copysign(np.sqrt(np.abs(normal)), normal), device)

    def fractions(self, rows: int, count: int, device: torch.device) -> Tensor:
        """Uniform numbers in [0, 1), or evenly spread ones without a generator."""
        if self.rng is None:
            return midpoints(count, device).expand(rows, count)
        return to_device(self._source().random((rows, count), np.float32), device)

    def forked(self, job: Callable[[], T]) -> Callable[[], T]:
        """The job with a generator of its own, so that it draws the same numbers whenever it runs."""
        seed, context = self._source().bit_generator.random_raw(), copy_context()
        context.run(_forked.set, (self, cache(lambda: np.random.default_rng(seed))))  # most never need it
        return lambda: context.run(job)

    def _source(self) -> np.random.Generator:
        assert self.rng is not None
        fork = _forked.get()
        return fork[1]() if fork and fork[0] is self else self.rng


def midpoints(count: int, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) / count
