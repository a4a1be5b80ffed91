"""An agent that explores with a table or linear weights, and leaves the learning to a rule."""

from typing import Protocol

import numpy as np

from dqn.agents.agent import Agent
from dqn.agents.classic.models import ClassicModel
from dqn.agents.classic.rollout import Rollout
from dqn.agents.deadline import DOMINANT
from dqn.agents.exploration import Exploration
from dqn.experience import State, Transition
from dqn.schedule import Schedule

MEASURED_STEPS = 1024


class Rule(Protocol):
    """Takes each step, and changes the model's weights."""

    updates: int

    def learn(self, transition: Transition, step: int) -> list[float]:
        """Returns the errors that it corrected."""

    def shortfall(self) -> str | None: ...

    @property
    def rollout(self) -> Rollout | None:
        """What it has seen and not yet learned from."""


class ClassicAgent(Agent):
    """Learns from each step at once. If its first steps show awkward units, it starts again in others."""

    model: ClassicModel

    def __init__(self, model: ClassicModel, rule: Rule, exploration: Exploration, epsilon: Schedule) -> None:
        super().__init__(model, exploration, epsilon)
        self.model, self.rule = model, rule
        self._first_steps: list[list[np.ndarray]] | None = [] if rule.rollout else None
        self._error_sum, self._error_count = 0.0, 0

    @property
    def updates(self) -> int:
        return self.rule.updates

    def remember(self, transition: Transition) -> None:
        errors = self.rule.learn(transition, self.steps)
        self._error_sum += sum(map(abs, errors))
        self._error_count += len(errors)
        if self._first_steps is not None:
            observation = transition.observation[: None if self.model.wants_samples else 0]
            self._first_steps.append([observation, transition.reward, transition.terminal])
            if self.steps >= MEASURED_STEPS:
                self._settle_units(*map(np.concatenate, zip(*self._first_steps, strict=True)))

    def cut(self) -> None:
        if self.rule.rollout:
            self.rule.rollout.cut()

    def metrics(self) -> dict[str, float]:
        total, count, self._error_sum, self._error_count = self._error_sum, self._error_count, 0.0, 0
        if not np.isfinite(total):
            self.check_finite()
        return super().metrics() | ({"train/td_error": total / count} if count else {})

    def shortfall(self) -> str | None:
        return self.rule.shortfall()

    def check_finite(self) -> None:
        self.model.check_finite()

    def start_from(self, weights: State) -> list[str] | None:
        if np.shape(weights.get("weights", ())) != self.model.weights.shape:
            return None
        self.model.load_state_dict(weights)
        self._first_steps = None
        return []

    def state_dict(self) -> State:
        return super().state_dict() | {
            "updates": self.updates,
            "model": self.model.state_dict(),
            "rollout": self.rule.rollout and self.rule.rollout.state_dict(),
            "first_steps": self._first_steps,
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.rule.updates, self._first_steps = state["updates"], state["first_steps"]
        self.model.load_state_dict(state["model"])
        if self.rule.rollout:
            self.rule.rollout.load_state_dict(state["rollout"])

    def _settle_units(self, observations: np.ndarray, reward: np.ndarray, terminal: np.ndarray) -> None:
        assert self.rule.rollout
        self._first_steps, gamma = None, self.rule.rollout.gamma
        has_constant = gamma < 1 and not terminal.any() and abs(reward.mean()) > DOMINANT * np.ptp(reward) > 0
        if has_constant or self.model.wants_samples:
            self.model.start_again(observations, float(reward.mean()) / (1 - gamma) if has_constant else 0.0)
            self.cut()
