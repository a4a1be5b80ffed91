"""Q-learning from single transitions, and Q-iteration from the known dynamics."""

from dataclasses import dataclass

import numpy as np

from dqn.agents.classic.models import ClassicModel
from dqn.agents.exploration import best_value
from dqn.agents.step_size import StepSize
from dqn.experience import Dynamics, State, Transition

MAX_SWEEPS = 5000
TOLERANCE = 1e-9


class Memoryless:
    updates = 0

    def cut(self) -> None: ...

    def state_dict(self) -> State:
        return {}

    def load_state_dict(self, state: State) -> None: ...


@dataclass
class QLearning(Memoryless):
    """Q(s, a) moves towards r + γ max Q(s', ·) (Watkins 1989)."""

    model: ClassicModel
    gamma: float
    step_size: StepSize

    def learn(self, transition: Transition, step: int) -> list[float]:
        following = best_value(self.model(transition.next_observation), transition.next_mask)
        target = transition.reward + self.gamma * ~transition.terminal * following
        self.updates += len(target)
        return self.model.move(transition.observation, transition.action, target, self.step_size(step))


@dataclass
class QIteration(Memoryless):
    """One sweep over the whole table at each step. The games that are played only show the policy."""

    model: ClassicModel
    gamma: float
    dynamics: Dynamics

    def learn(self, transition: Transition, step: int) -> list[float]:
        before = self.model.weights
        for _ in transition.action:
            self.model.weights = sweep(self.model.weights, self.dynamics, self.gamma)
            self.updates += 1
        return [np.abs(self.model.weights - before).max()]


def sweep(q: np.ndarray, dynamics: Dynamics, gamma: float) -> np.ndarray:
    """The Bellman optimality operator: Q(s, a) = E[r + γ max Q(s', ·)]."""
    targets = dynamics.reward + gamma * ~dynamics.terminal * q.max(1)[dynamics.next_state]
    return np.bincount(dynamics.pair, dynamics.probability * targets, q.size).reshape(q.shape)


def optimal_values(dynamics: Dynamics, gamma: float) -> np.ndarray | None:
    """Q*, or None if the sweeps do not settle, as when γ = 1 and reward never ends."""
    q = np.zeros(dynamics.shape)
    for _ in range(MAX_SWEEPS):
        q, before = sweep(q, dynamics, gamma), q
        if np.abs(q - before).max() < TOLERANCE:
            return q
    return None
