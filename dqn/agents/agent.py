"""What the loop and the trainer need from an agent, and the acting that all agents share."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from dqn.agents.actor import Actor, Player
from dqn.agents.exploration import Exploration
from dqn.agents.parts import load_part, save_part
from dqn.experience import State, Transition, Values
from dqn.ranks.ranks import ALONE, Ranks
from dqn.schedule import Schedule


class Model(Protocol):
    """What an agent learns, and what a model file holds: a network, a table or linear weights."""

    def values(self) -> Values:
        """Returns its Q-function, which is deterministic. Using it changes nothing that is learned."""

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State, /) -> object: ...


class Agent(ABC):
    """At each step the loop calls `act`, then `learn` while the environments work, and then `observe`."""

    model: Model
    ranks: Ranks = ALONE

    def __init__(self, values: Values, exploration: Exploration, epsilon: Schedule) -> None:
        self.exploration, self.epsilon = exploration, epsilon
        self.player = Player(Actor(values, exploration))
        self.steps = 0  # actions taken, summed over the environments of all ranks

    @property
    @abstractmethod
    def updates(self) -> int: ...

    def act(self, observation: np.ndarray, mask: np.ndarray, first: np.ndarray) -> np.ndarray:
        self.exploration.epsilon = self.epsilon(self.steps)
        self.steps += len(observation) * self.ranks.place.count
        return self.player(observation, mask, first)

    def learn(self) -> None:  # noqa: B027
        """Does the learning that needs no outcome of the latest actions."""

    def observe(self, transition: Transition) -> None:
        self.remember(self.exploration.observe(transition))

    @abstractmethod
    def remember(self, transition: Transition) -> None:
        """Stores the outcome of the latest actions, or learns from it at once."""

    @abstractmethod
    def cut(self) -> None:
        """Says that the next transition does not follow from the last one."""

    @abstractmethod
    def check_finite(self) -> None:
        """Raises a `DivergedError` if what was learned is no longer finite."""

    @abstractmethod
    def start_from(self, weights: State) -> list[str] | None:
        """Takes another model's weights. Returns the layers that do not fit, or None if none does."""

    def metrics(self) -> dict[str, float]:
        """Values for the dashboard, by tag: present ones, and means since the last call."""
        return self.exploration.take_logged() | {"train/epsilon": self.epsilon(self.steps)}

    def shortfall(self) -> str | None:
        """Why the model is not yet what the agent set out to compute, if that is known."""
        return None

    def state_dict(self) -> State:
        return {"steps": self.steps, "actor": self.player.state, "exploration": save_part(self.exploration)}

    def load_state_dict(self, state: State) -> None:
        self.steps, self.player.state = state["steps"], state["actor"]
        load_part(self.exploration, state["exploration"])
