"""Turns single steps into n-step transitions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqn.experience import State


class Step(NamedTuple):
    """A transition whose observations are frame ids, with a row per environment."""

    frames: np.ndarray
    mask: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    next_frames: np.ndarray
    next_mask: np.ndarray


@dataclass(frozen=True)
class Horizon:
    """n falls linearly from `start` to `end` over `decay_steps`.

    Long returns carry the first rewards back quickly. Short ones hold less of old, worse play.
    """

    start: int
    end: int
    decay_steps: int = 1

    def __call__(self, step: int) -> int:
        return round(self.end + (self.start - self.end) * max(1 - step / self.decay_steps, 0))


class NStepWindow:
    """Holds the last n steps, each summing the rewards that follow it until its game ends.

    Every step leaves exactly n - 1 steps after it came, so a game's last steps are never dropped.
    """

    def __init__(self, n: int, num_envs: int) -> None:
        self._n, self._num_envs = n, num_envs
        self._waiting: Step | None = None  # rows ordered by time, then environment
        self._growing = np.zeros(0, bool)

    def push(self, step: Step, last: np.ndarray, longest: int) -> Step | None:
        """Add a step, and return the one that is complete.

        No sum passes a step marked `last`, or grows beyond `longest` steps.
        """
        if self._n == 1:
            return step
        waiting = step
        if self._waiting is not None:
            rows = np.flatnonzero(self._growing)
            envs = rows % self._num_envs
            self._waiting.reward[rows] += self._waiting.discount[rows] * step.reward[envs]
            self._waiting.discount[rows] *= step.discount[envs]
            self._waiting.next_frames[rows] = step.next_frames[envs]
            self._waiting.next_mask[rows] = step.next_mask[envs]
            self._growing[rows] = ~last[envs]
            waiting = Step(*map(np.concatenate, zip(self._waiting, step, strict=True)))
        growing = np.concatenate([self._growing, ~last])
        growing[: max(len(growing) - (longest - 1) * self._num_envs, 0)] = False
        complete = self._num_envs if len(growing) == self._n * self._num_envs else 0
        self._waiting = Step(*(column[complete:].copy() for column in waiting))
        self._growing = growing[complete:]
        return Step(*(column[:complete] for column in waiting)) if complete else None

    def cut(self, envs: np.ndarray) -> None:
        self._growing.reshape(-1, self._num_envs)[:, envs] = False

    def state_dict(self) -> State:
        return {"waiting": self._waiting and list(self._waiting), "growing": self._growing}

    def load_state_dict(self, state: State) -> None:
        self._waiting = Step(*state["waiting"]) if state["waiting"] else None
        self._growing = state["growing"]
