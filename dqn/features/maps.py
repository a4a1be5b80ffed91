"""The feature maps that suit any environment."""

import math

import numpy as np

from dqn.experience import Phi
from dqn.features.states import States
from dqn.spaces import Spaces


class FeatureMap:
    size: int

    def __call__(self, observation: np.ndarray) -> Phi:
        raise NotImplementedError

    def first_weights(self) -> np.ndarray:
        return np.zeros(self.size)


class OneHot(FeatureMap):
    """A feature for each state and action, which makes a linear agent a table."""

    def __init__(self, spaces: Spaces, bins: int) -> None:
        self._states, self._actions = States(spaces, bins), np.arange(spaces.num_actions)
        self.size = self._states.count * spaces.num_actions

    def __call__(self, observation: np.ndarray) -> Phi:
        index = self._states(observation)[:, None] * len(self._actions) + self._actions
        return Phi(index[:, :, None], np.ones((*index.shape, 1)))


class PerAction(FeatureMap):
    """Features of the state alone, with weights of their own for each action."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        self.size = spaces.num_actions * count
        self._index = np.arange(self.size).reshape(1, spaces.num_actions, count)

    def __call__(self, observation: np.ndarray) -> Phi:
        return Phi(*np.broadcast_arrays(self._index, self.describe(observation)[:, None]))

    def describe(self, observation: np.ndarray) -> np.ndarray:
        """[batch, count]."""
        raise NotImplementedError


class Raw(PerAction):
    """The numbers of the observation, and a constant."""

    def __init__(self, spaces: Spaces) -> None:
        super().__init__(spaces, math.prod(spaces.shape) + 1)
        self._scale = 1 / 255 if spaces.dtype == "uint8" else 1.0

    def describe(self, observation: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [observation.reshape(len(observation), -1) * self._scale, np.ones(len(observation))]
        )
