"""What a simulator of several environments offers. Autoreset quirks end behind this interface."""

from typing import NamedTuple, Protocol

import numpy as np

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


class Backend(Protocol):
    num_envs: int
    spaces: Spaces

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> View:
        """Start seeded games where `rows` is true, and return the view of those rows alone."""

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        """Begin a step. Environments outside `needed` may be skipped, and their outcome is meaningless."""

    def receive(self) -> Outcome:
        """Finish the step."""

    def close(self) -> None: ...
