"""A few steps of every environment, and their λ-returns."""

from dataclasses import dataclass, field

import numpy as np

from dqn.agents.classic.models import ClassicModel
from dqn.agents.exploration import best_value
from dqn.agents.returns import lambda_returns
from dqn.experience import State, Transition


@dataclass
class Rollout:
    """With a horizon of 1, a return is plain r + γ max Q(s', ·)."""

    model: ClassicModel
    gamma: float
    trace_decay: float
    horizon: int
    _moments: list[list[np.ndarray]] = field(default_factory=list)

    def push(self, transition: Transition, *kept: np.ndarray) -> list[np.ndarray] | None:
        """When the rollout is complete: its returns and what was kept, each with a row per step taken."""
        following = best_value(self.model(transition.next_observation), transition.next_mask)
        reward, discount = transition.reward.astype(np.float64), self.gamma * ~transition.terminal
        if self.horizon == 1:
            return [reward + discount * following, *kept]
        self._moments.append([reward, discount, following, transition.ended, *kept])
        if len(self._moments) < self.horizon:
            return None
        reward, discount, following, ended, *columns = self._columns()
        self.cut()
        returns = lambda_returns(reward, discount, following, ended, self.trace_decay)
        return [column.reshape(-1, *column.shape[2:]) for column in (returns, *columns)]

    def cut(self) -> None:
        self._moments = []

    def state_dict(self) -> State:
        return {"columns": self._columns()}

    def load_state_dict(self, state: State) -> None:
        self._moments = [list(moment) for moment in zip(*state["columns"], strict=True)]

    def _columns(self) -> list[np.ndarray]:
        return [np.stack(column) for column in zip(*self._moments, strict=True)]
