"""The units in which a network predicts returns."""

from typing import NamedTuple

import numpy as np
from torch import Tensor, nn


class Baseline(NamedTuple):
    """What a constant `cost` on each step adds to Q, where the steps left are linear in the observation."""

    cost: float
    gamma: float
    length: int
    mean_left: float
    mean: Tensor
    weights: Tensor

    def value(self, numbers: Tensor) -> Tensor:
        """From raw observations [batch, numbers] to [batch, 1], in float64."""
        left = (self.mean_left + (numbers - self.mean) @ self.weights[:, None]).clamp(1, self.length)
        gamma, cost = left.new_tensor(self.gamma), left.new_tensor(self.cost)
        return cost * (left if self.gamma == 1 else (1 - gamma**left) / (1 - gamma))


class Units(nn.Module):
    """Converts between a network's outputs and the user's units: Q = offset + scale * output.

    It is the identity until a `Normaliser` has seen returns, from `lowest` to `highest`, and set it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.offset, self.scale = 0.0, 1.0
        self.lowest: float | None = None
        self.highest: float | None = None
        self.baseline: Baseline | None = None  # which the network's `values` add

    def for_user(self, q: np.ndarray) -> np.ndarray:
        # Beside a large offset, float32 could no longer tell the actions apart.
        return q if self.lowest is None else self.offset + self.scale * q.astype(np.float64)

    def for_network(self, reward: np.ndarray, discount: np.ndarray | float) -> np.ndarray:
        """The reward for which `reward + discount * output` is the target in the network's units."""
        return ((reward - (1 - discount) * self.offset) / self.scale).astype(np.float32)

    def get_extra_state(self) -> list:
        return [self.offset, self.scale, self.lowest, self.highest, self.baseline and list(self.baseline)]

    def set_extra_state(self, state: list) -> None:
        self.offset, self.scale, self.lowest, self.highest, baseline = state
        self.baseline = baseline and Baseline(*baseline)
