"""Restores environments that have no snapshots, by playing their recent past again."""

from collections import deque
from typing import Any

import numpy as np

from dqn.envs.backend import Backend, Outcome, View
from dqn.experience import State

# Seeding Atari reloads its ROM, which takes as long as 300 steps, and every journalled step is played
# again on resume. These bounds keep both costs small.
JOURNAL_STEPS = 12_000
MIN_STEPS_PER_SEED = 500

SHIFT, MULTIPLIER = np.uint64(29), np.uint64(0x9E3779B97F4A7C15)  # They spread each bit over the whole word.


class Journal:
    """Each environment's latest seed, its actions since, and a checksum of their rewards and endings.

    It keeps at most `longest` steps. While a game has gone on for longer, it cannot be played again.
    """

    def __init__(self, num_envs: int, longest: int | None = None) -> None:
        self._seeds = np.zeros(num_envs, np.int64)
        self._ages = np.zeros(num_envs, np.int64)
        self._checksums: Any = np.zeros(num_envs, np.uint64)
        self._actions: deque[np.ndarray] = deque(maxlen=longest)
        self._steps_per_seed = max(JOURNAL_STEPS // num_envs, MIN_STEPS_PER_SEED)

    def record_step(self, actions: np.ndarray, outcome: Outcome) -> None:
        self._actions.append(actions)
        self._ages += 1
        self._checksums = _extended(self._checksums, outcome)

    def record_seeds(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[rows], self._ages[rows], self._checksums[rows] = seeds, 0, 0
        for _ in range(len(self._actions) - self._ages.max()):
            self._actions.popleft()

    def due_for_seed(self) -> np.ndarray:
        return self._ages >= self._steps_per_seed

    def replay(self, backend: Backend, view: View) -> View | None:
        """Bring a started backend to the present. Each environment joins in at the step of its seeding.

        None if one has gone another way, with other rewards or endings, or on which a recorded
        action is illegal, or if its first steps are no longer kept.
        """
        if self._ages.max() > len(self._actions):
            return None
        oldest = self._ages == len(self._actions)
        view = view.with_rows(oldest, backend.reset(oldest, self._seeds[oldest]))
        checksums = np.zeros(len(oldest), np.uint64)
        for remaining, actions in zip(range(len(self._actions), 0, -1), self._actions, strict=True):
            needed = self._ages >= remaining
            if not view.mask[needed, actions[needed]].all():
                return None
            backend.send(actions, needed)
            outcome = backend.receive()
            view, checksums = outcome.view, _extended(checksums, outcome) * needed
            if (joining := self._ages == remaining - 1).any():
                view = view.with_rows(joining, backend.reset(joining, self._seeds[joining]))
        expected, self._checksums = self._checksums, checksums
        return view if expected is None or np.array_equal(checksums, expected) else None

    def state_dict(self) -> State:
        actions = np.array(self._actions, np.int64)
        return {"seeds": self._seeds, "ages": self._ages, "actions": actions, "checksums": self._checksums}

    def load_state_dict(self, state: State) -> None:
        """Checksums of None are unknown, and `replay` finds them."""
        longest = self._actions.maxlen
        self._seeds, self._ages, self._actions = (
            state["seeds"],
            state["ages"],
            deque(state["actions"], longest),
        )
        self._checksums = state["checksums"]


def _extended(checksums: np.ndarray, outcome: Outcome) -> np.ndarray:
    rewards = np.asarray(outcome.reward, np.float64).view(np.uint64)
    mixed = (checksums ^ checksums >> SHIFT) + outcome.terminated
    return mixed * MULTIPLIER + rewards + outcome.truncated
