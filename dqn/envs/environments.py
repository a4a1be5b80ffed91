"""Several environments as the loop sees them: transitions for the agent, whole games for the log."""

from collections.abc import Mapping
from contextlib import ExitStack
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from dqn.envs.backend import Backend, View
from dqn.envs.journal import Journal
from dqn.experience import Dynamics, State, Transition


class Game(NamedTuple):
    """A finished game. Its score is unclipped and covers all lives."""

    env_index: int
    score: float
    length: int
    capped: bool  # it ended at the time limit
    info: Mapping[str, float] = {}  # the numbers in the `info` of its last step


class Environments:
    """Takes an action for each environment, and returns their transitions and the games that ended.

    Where the backend has no time limit, `max_steps` acts as one, and `journal_steps` bounds what a resume
    plays again.
    """

    view: View  # what the agent acts on next
    needed: np.ndarray | None = None  # The others may be skipped, and then give no meaningful step.
    is_resumable = True  # If not, no environment is seeded again to keep the journal short.

    def __init__(
        self,
        backend: Backend,
        rng: np.random.Generator,
        clip_reward: bool,
        life_loss_is_terminal: bool,
        max_steps: int | None = None,
        journal_steps: int | None = None,
    ) -> None:
        self._journal_steps = None if backend.has_time_limit else journal_steps
        self._max_steps = None if backend.has_time_limit else max_steps
        self.num_envs, self.spaces = backend.num_envs, backend.spaces
        self._backend, self._rng = backend, rng
        self._clip_reward, self._life_loss_is_terminal = clip_reward, life_loss_is_terminal
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start_afresh()
            on_failure.pop_all()

    @property
    def first(self) -> np.ndarray:
        """Which environments are at the first step of a game."""
        return self._lengths == 0

    def describe(self) -> list[str]:
        """Lines that tell the user how the environment was understood."""
        copies = "One copy runs" if self.num_envs == 1 else f"{self.num_envs} copies run"
        return [self.spaces.describe(), *self._backend.describe(), f"{copies} {self._backend.whereabouts}"]

    def dynamics(self) -> Dynamics | None:
        """Where the environment publishes them, and the agent learns from exactly those."""
        table = None if self._clip_reward else self._backend.table()
        return table and Dynamics(*table)

    def draw_values(self, q: np.ndarray) -> np.ndarray | None:
        """The environment's own picture of Q-values, which are [states, actions], if it can draw one."""
        return self._backend.draw_values(q)

    def send(self, actions: np.ndarray) -> None:
        self._actions = actions
        self._backend.send(actions, self.needed)

    def receive(self) -> tuple[Transition, list[Game]]:
        outcome = self._backend.receive()
        self._journal.record_step(self._actions, outcome)
        self._scores += outcome.points
        self._lengths += 1
        ended = outcome.terminated | outcome.truncated
        cut = ~ended & (self._lengths >= self._max_steps) if self._max_steps else np.False_
        ended |= cut
        reward = outcome.reward.astype(np.float64)
        transition = Transition(
            observation=self.view.observation,
            mask=self.view.mask,
            action=self._actions,
            reward=reward.clip(-1, 1) if self._clip_reward else reward,
            next_observation=outcome.final_view.observation,
            next_mask=outcome.final_view.mask,
            terminal=outcome.terminated | (outcome.life_lost & self._life_loss_is_terminal),
            ended=ended,
        )
        self.view = outcome.view
        if not ended.any():
            return transition, []
        infos = dict(enumerate(self._backend.infos())) | outcome.infos if cut.any() else outcome.infos
        games = [
            Game(
                row,
                float(self._scores[row]),
                int(self._lengths[row]),
                not outcome.terminated[row],
                infos.get(row, {}),
            )
            for row in np.flatnonzero(ended).tolist()
        ]
        self._scores[ended], self._lengths[ended] = 0, 0
        if (rows := cut | (ended & self._journal.due_for_seed() & self.is_resumable)).any():
            self.view = self.view.with_rows(rows, self._seed(rows))
            if count := self._backend.seeds_ahead:
                self._backend.expect(_draw_seeds(deepcopy(self._rng), count))
        return transition, games

    def close(self) -> None:
        self._backend.close()

    def state_dict(self) -> State:
        return {
            "rng": self._rng.bit_generator.state,
            "journal": self._journal.state_dict(),
            "copies": self._backend.state_dict(),
            "view": list(self.view),
            "scores": self._scores,
            "lengths": self._lengths,
        }

    def restore(self, state: State) -> bool:
        """Return to the saved moment. If the environments do not repeat it, start new games and say False."""
        self._rng.bit_generator.state = state["rng"]
        self._journal.load_state_dict(state["journal"])
        self._scores, self._lengths = state["scores"], state["lengths"]
        copies = state["copies"]
        if copies and self._backend.load_state_dict(copies):
            self.view = View(*state["view"])
            return True
        view = self._journal.replay(self._backend, self.view)
        if view and all(map(np.array_equal, view, state["view"])):
            self.view = view
            return True
        self._start_afresh()
        return False

    def _start_afresh(self) -> None:
        self._journal = Journal(self.num_envs, self._journal_steps)
        self.view = self._seed(np.ones(self.num_envs, bool))
        self._scores, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)

    def _seed(self, rows: np.ndarray) -> View:
        seeds = _draw_seeds(self._rng, rows.sum())
        self._journal.record_seeds(rows, seeds)
        return self._backend.reset(rows, seeds)


def _draw_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    """Drawn, not counted up: with `seed + row`, runs with neighbouring seeds would share games."""
    return rng.integers(2**31, size=count)
