"""Choosing actions from Q-values."""

from dataclasses import dataclass

import numpy as np

from dqn.experience import State

HOLD_EXPONENT = 1.5  # the paper's 2 finds MountainCar's goal a third as often


@dataclass(frozen=True)
class EpsilonSchedule:
    """ε is `start` through warm-up, then falls towards `end`.

    A linear fall arrives after `decay_steps`. An exponential one shrinks the gap by a factor e in that time.
    """

    start: float
    end: float
    decay_steps: int
    exponential: bool = False

    def __call__(self, steps_since_warmup: int) -> float:
        if steps_since_warmup < 0:
            return self.start
        progress = steps_since_warmup / self.decay_steps if self.decay_steps else np.inf
        gap = float(np.exp(-progress)) if self.exponential else max(1 - progress, 0)
        return self.end + (self.start - self.end) * gap


class Explorer:
    """With probability ε a uniformly drawn legal action. Otherwise the best, or one from a softmax of Q.

    With `hold_steps` above 1, a share ε of the random actions is repeated n times, where P(n) ∝ n^-1.5 (after
    Dabney et al. 2021). Early on, dithering cancels itself out, and repeating gets somewhere. Later, single
    steps aside show what each action is worth.
    """

    def __init__(
        self,
        epsilon: EpsilonSchedule,
        rng: np.random.Generator,
        temperature: float = 0.0,
        hold_steps: int = 1,
    ) -> None:
        self.epsilon, self.rng, self._temperature = epsilon, rng, temperature
        self._durations = np.cumsum(np.arange(1, hold_steps + 1) ** -HOLD_EXPONENT)
        self.was_random = np.zeros(0, bool)  # of each of the latest actions
        self._held: np.ndarray | None = None  # each environment's action, and the steps that it has left

    def choose(self, q: np.ndarray, mask: np.ndarray, steps_since_warmup: int) -> np.ndarray:
        if self._temperature:  # the largest of Q / T plus Gumbel noise is a draw from the softmax
            q = q + self._temperature * self.rng.gumbel(size=q.shape)
        epsilon = self.epsilon(steps_since_warmup)
        action, self.was_random = epsilon_greedy(q, mask, epsilon, self.rng)
        return self._hold(action, mask, epsilon) if len(self._durations) > 1 else action

    def state_dict(self) -> State:
        return {"rng": self.rng.bit_generator.state, "held": self._held}

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state, self._held = state["rng"], state.get("held")

    def _hold(self, action: np.ndarray, mask: np.ndarray, epsilon: float) -> np.ndarray:
        held, left = np.zeros((2, len(action)), np.int64) if self._held is None else self._held
        holding = (left > 0) & mask[np.arange(len(action)), held]
        drawn = self._durations.searchsorted(self.rng.random(len(action)) * self._durations[-1])
        starting = self.was_random & (self.rng.random(len(action)) < epsilon)
        action, self.was_random = np.where(holding, held, action), self.was_random | holding
        self._held = np.array([action, np.where(holding, left - 1, drawn * starting)])
        return action


def greedy(q: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask, q, -np.inf).argmax(axis=1)


def best_value(q: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The value of the best legal action, or zero in a final state that has none."""
    best = np.where(mask, q, -np.inf).max(axis=1)
    return np.where(best == -np.inf, 0, best)


def epsilon_greedy(
    q: np.ndarray, mask: np.ndarray, epsilon: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The actions, and which of them are random."""
    explore = rng.random((len(mask), 1)) < epsilon
    return greedy(np.where(explore, rng.random(mask.shape), q), mask), explore[:, 0]
