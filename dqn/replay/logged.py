"""Replay that is filled from logs, once."""

from collections.abc import Iterator

import numpy as np

from dqn.experience import LoggedGames, State
from dqn.replay.buffer import ReplayBuffer
from dqn.replay.frames import BLANK
from dqn.replay.samplers import Sampler
from dqn.spaces import Spaces

MEASURED_COLUMNS, MEASURED_TIMES = 64, 4096


class LoggedBuffer(ReplayBuffer):
    """Takes whole games, as if one environment had played them. A checkpoint leaves them in their file."""

    def __init__(self, spaces: Spaces, rows: int, sampler: Sampler, rng: np.random.Generator) -> None:
        super().__init__(spaces, 1, rows, sampler, rng)
        self.steps_until_ready = 0

    def extend(self, games: LoggedGames) -> None:
        if not len(games.last):
            return
        ids = self._observations.append(
            games.observation[:, None] if self._spaces.stacked else games.observation
        )
        rows, back = np.arange(len(ids)), np.arange(self._stacks.shape[1])[::-1]
        age = rows - np.maximum.accumulate(rows * np.roll(games.last, 1))  # in steps of its game
        frames = np.where(back <= age[:, None], ids[:, None] - back, BLANK)
        is_step = games.terminal | ~games.last
        following = rows + ~games.last
        masks = np.packbits(games.mask, axis=1)
        ended = games.terminal | ~is_step[following]
        outcome = games.action, games.reward, games.terminal, ended, np.zeros_like(ended)
        keys = self._added + np.arange(is_step.sum())
        for column, values in zip(
            self._table, (frames, ids[following], masks, masks[following], *outcome), strict=True
        ):
            column[keys] = values[is_step]
        self.sampler.add(keys)
        self._added = self._ready = self._added + len(keys)

    def steps(self) -> Iterator[tuple[np.ndarray, ...]]:
        """The observation, reward, terminal and ended of each step in turn, as batches of one."""
        table, spaces = self._table, self._spaces
        for row in (slice(key, key + 1) for key in range(self._added)):
            (arrays,) = self._observations.read(table.frames[row])
            observation = (
                np.array([tuple(x[0] for x in arrays.values())], spaces.dtype) if spaces.parts else arrays
            )
            yield observation, table.reward[row], table.terminal[row], table.ended[row]

    def latest_outcomes(self, steps: int) -> list[np.ndarray]:
        """Stretches from all over the logs, side by side, since no step is later than another."""
        width = min(MEASURED_COLUMNS, -(-self._added // MEASURED_TIMES))
        length = self._added // width
        rows = np.arange(min(length, MEASURED_TIMES))[:, None] + length * np.arange(width)
        return [column[rows] for column in (self._table.reward, self._table.terminal, self._table.ended)]

    def state_dict(self) -> State:
        return {"sampler": self.sampler.state_dict(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self.sampler.load_state_dict(state["sampler"])
        self._rng.bit_generator.state = state["rng"]
