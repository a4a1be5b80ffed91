"""What a simulator of several environments offers. Autoreset quirks end behind this interface."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from dqn.envs.actions import Actions
from dqn.envs.dynamics import Table
from dqn.envs.observations import Reading, spaces_of
from dqn.errors import UserError
from dqn.spaces import Spaces


class View(NamedTuple):
    """What the agent sees: a row per environment."""

    observation: np.ndarray
    mask: np.ndarray

    def with_rows(self, rows: np.ndarray, other: "View") -> "View":
        """A copy in which `other` replaces the chosen rows."""
        observation, mask = self.observation.copy(), self.mask.copy()
        observation[rows], mask[rows] = other
        return View(observation, mask)


class Outcome(NamedTuple):
    view: View  # where a game ended, the start of the next one
    final_view: View  # where a game ended, its end; elsewhere the same as `view`
    reward: np.ndarray
    points: np.ndarray  # the game's own reward, which no wrapper has touched
    terminated: np.ndarray
    truncated: np.ndarray
    life_lost: np.ndarray
    infos: dict[int, dict[str, float]]  # by row, where a game ended: the numbers in its last `info`


class Backend(ABC):
    """The methods that are not abstract answer as a simulator does that has nothing more to offer."""

    num_envs: int
    spaces: Spaces
    has_time_limit = True
    whereabouts = "in this process."
    seeds_ahead = 0  # how many of the coming seeds it would like to `expect`

    @abstractmethod
    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> View:
        """Start seeded games where `rows` is true, and return the view of those rows alone."""

    @abstractmethod
    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        """Begin a step. Environments outside `needed` may be skipped, and their outcome is meaningless."""

    @abstractmethod
    def receive(self) -> Outcome:
        """Finish the step."""

    @abstractmethod
    def close(self) -> None: ...

    def expect(self, seeds: np.ndarray) -> None:  # noqa: B027
        """Says which seeds the next resets will ask for, so that those games can be made ready."""

    def describe(self) -> list[str]:
        """Lines that tell the user what was found out about the environment."""
        return []

    def infos(self) -> list[dict[str, float]]:
        """For each environment, the numbers in the `info` of its latest step."""
        return [{} for _ in range(self.num_envs)]

    def state_dict(self) -> list[Any] | None:
        """For each environment, what its seed and its actions since do not determine."""
        return None

    def load_state_dict(self, states: list[Any]) -> bool:
        """Whether that has restored them all. If not, their actions have to be played again."""
        return False

    def table(self) -> Table | None:
        """The transitions, if the environment publishes them and no wrapper changes them."""
        return None

    def draw_values(self, q: np.ndarray) -> np.ndarray | None:
        return None


def read_spaces(
    env: gym.Env, actions: Actions, stacked: bool, reading: Reading, stored: Spaces | None
) -> Spaces:
    """Those of an environment with numbered actions, unless a model has `stored` its own."""
    if stored is None:
        return replace(spaces_of(env, stacked, reading), action_space=actions.to_json(stacked))
    if stored.num_actions != actions.count:
        raise UserError(f"env: it has {actions.count} actions, but the model has {stored.num_actions}.")
    return stored
