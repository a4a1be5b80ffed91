"""The randomness inside a network."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dqn.experience import State
from dqn.runtime.device import to_device

Draw = Callable[[], np.ndarray]


class Noise:
    """Shared by the layers of one network. Without a generator the network is deterministic.

    Numbers are drawn on the host, so that a saved generator continues on any device.
    """

    def __init__(self) -> None:
        self.rng: np.random.Generator | None = None

    def factors(self, count: int, device: torch.device) -> Tensor:
        """sign(x) √|x| for normal x, the factors of a noisy layer's noise."""

        def draw() -> np.ndarray:
            normal = self._source().standard_normal(count, np.float32)
            return np.copysign(np.sqrt(np.abs(normal)), normal)

        return self.deliver(draw, device)

    def fractions(self, rows: int, count: int, device: torch.device) -> Tensor:
        """Uniform numbers in [0, 1), or evenly spread ones without a generator."""
        if self.rng is None:
            return midpoints(count, device).expand(rows, count)
        return self.deliver(lambda: self._source().random((rows, count), np.float32), device)

    def deliver(self, draw: Draw, device: torch.device) -> Tensor:
        return to_device(draw(), device)

    def state_dict(self) -> State:
        return dict(self._source().bit_generator.state)

    def load_state_dict(self, state: State) -> None:
        self._source().bit_generator.state = state

    def _source(self) -> np.random.Generator:
        assert self.rng is not None
        return self.rng


def midpoints(count: int, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) + 0.5) / count
