"""Acting. Training, evaluation, video and a loaded policy all choose their actions here."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dqn.agents.exploration import Exploration
from dqn.experience import RecurrentValues, State, Values

MEMORY = "memory"  # its key in an actor's state


class Choice(NamedTuple):
    """What an actor decided, with a row per environment."""

    action: np.ndarray
    q: np.ndarray  # [environments, actions]
    explored: np.ndarray  # whether the action was taken at random
    memory: np.ndarray | None  # with which the observation was met. None is blank


@dataclass
class Actor:
    """Takes observations, legal actions, which games have just begun, and its state from the step before.

    It returns a `Choice` and its next state. That state is arrays with a row per environment, such as a
    memory or a held action, and nothing in it passes from one game to the next.
    """

    values: Values
    exploration: Exploration

    def act(
        self, observation: np.ndarray, mask: np.ndarray, first: np.ndarray, state: State
    ) -> tuple[Choice, State]:
        if state and first.any():
            state = {name: np.where(first, 0, rows.T).T.astype(rows.dtype) for name, rows in state.items()}
        before = state.get(MEMORY)
        q, memory = self.evaluate(observation, mask, before)
        action, explored, state = self.exploration.choose(observation, q, mask, state)
        if memory is not None:
            state = state | {MEMORY: with_action(memory, action)}
        return Choice(action, q, explored, before), state

    def evaluate(
        self, observation: np.ndarray, mask: np.ndarray, memory: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The Q-values to choose by, and the next memory."""
        return recall(self.values, observation, memory)


def recall(
    values: Values, observation: np.ndarray, memory: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Q-values in the light of a memory, and the next memory. A model without one gives None for that."""
    return (
        values.step(observation, memory)
        if isinstance(values, RecurrentValues)
        else (values(observation), None)
    )


def with_action(memory: np.ndarray, action: np.ndarray) -> np.ndarray:
    """The memory after these actions. Its last column holds 1 + the last action."""
    return np.column_stack([memory[:, :-1], action + 1]).astype(memory.dtype)


@dataclass
class Player:
    """An actor together with its state, as the loop calls it: from what the environments show to actions."""

    actor: Actor
    state: State = field(default_factory=dict)
    choice: Choice = field(init=False)  # the latest

    def __call__(self, observation: np.ndarray, mask: np.ndarray, first: np.ndarray) -> np.ndarray:
        self.choice, self.state = self.actor.act(observation, mask, first, self.state)
        return self.choice.action


def fixed_exploration(epsilon: float, rng: np.random.Generator) -> Exploration:
    """It takes the best legal action, or with probability ε a random one."""
    exploration = Exploration()
    exploration.epsilon, exploration.rng = epsilon, rng
    return exploration


def fixed_player(values: Values, epsilon: float, rng: np.random.Generator) -> Player:
    return Player(Actor(values, fixed_exploration(epsilon, rng)))
