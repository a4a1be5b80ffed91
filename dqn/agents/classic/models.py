"""Q as a table, and Q as a linear function of features."""

from collections import deque

import numpy as np

from dqn.errors import DivergedError
from dqn.experience import Phi, State, Values
from dqn.features.maps import FeatureMap
from dqn.features.states import States


class ClassicModel:
    weights: np.ndarray

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def move(self, observation: np.ndarray, action: np.ndarray, target: np.ndarray, lr: float) -> list[float]:
        """Move each Q(s, a) in turn a share `lr` of the way to its target. Returns the errors."""
        raise NotImplementedError

    def values(self) -> Values:
        return self

    def check_finite(self) -> None:
        if not np.isfinite(self.weights).all():
            raise DivergedError("The weights are not finite.")

    def state_dict(self) -> State:
        return {"weights": self.weights}

    def load_state_dict(self, state: State) -> None:
        self.weights = state["weights"].reshape(self.weights.shape).copy()


class Table(ClassicModel):
    def __init__(self, states: States, num_actions: int) -> None:
        self._states, self.weights = states, np.zeros((states.count, num_actions))

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return self.weights[self._states(observation)]

    def move(self, observation: np.ndarray, action: np.ndarray, target: np.ndarray, lr: float) -> list[float]:
        errors = []
        for state, taken, wanted in zip(self._states(observation), action, target, strict=True):
            errors.append(wanted - self.weights[state, taken])
            self.weights[state, taken] += lr * errors[-1]
        return errors


class LinearQ(ClassicModel):
    """Q(s, a) = θ · φ(s, a)."""

    def __init__(self, features: FeatureMap) -> None:
        self._features, self.weights = features, features.first_weights()
        self._recent: deque[tuple[np.ndarray, Phi]] = deque(maxlen=2)

    def features(self, observation: np.ndarray) -> Phi:
        """The loop shows the same array three times: as an outcome, to act on, and to learn from."""
        for seen, phi in self._recent:
            if seen is observation:
                return phi
        self._recent.append((observation, self._features(observation)))
        return self._recent[-1][1]

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return self.of(self.features(observation))

    def of(self, phi: Phi) -> np.ndarray:
        q = np.einsum("baf,baf->ba", self.weights[phi.indices], phi.values)
        return q if phi.offset is None else q + phi.offset

    def move(self, observation: np.ndarray, action: np.ndarray, target: np.ndarray, lr: float) -> list[float]:
        errors = []
        for index, value, offset, wanted in zip(
            *taken(self.features(observation), action), target, strict=True
        ):
            errors.append(wanted - offset - self.weights[index] @ value)
            # Divided by |φ|², so that one `lr` suits features of any scale.
            self.weights[index] += lr * errors[-1] * value / (value @ value or 1)
        return errors


def taken(phi: Phi, action: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The index, value and offset of one action per row."""
    chosen = np.arange(len(action)), action
    return (
        phi.indices[chosen],
        phi.values[chosen],
        np.zeros(len(action)) if phi.offset is None else phi.offset[chosen],
    )
