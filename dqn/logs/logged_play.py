"""What a run without environments has in their place."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from dqn.envs.actions import Actions
from dqn.errors import UserError
from dqn.experience import LoggedGames, State
from dqn.logs.log import Log
from dqn.replay.logged import LoggedBuffer
from dqn.replay.samplers import Uniform

HELD_OUT_SHARE, MOST_HELD_OUT_ROWS = 0.2, 50_000
FEWEST_GAMES = 10  # With fewer, the end of each game is held out in place of whole ones.


@dataclass
class HeldOut:
    """The games that are kept from training, to estimate a policy's return on."""

    steps: LoggedBuffer
    starts: list[int] = field(default_factory=list)  # the key of each game's first step


class LoggedPlay:
    """Reads a log into replay. With `holds_out`, a share of its games goes to `held_out` instead."""

    def __init__(self, name: str, log: Log, num_envs: int, clip_reward: bool, holds_out: bool) -> None:
        self.spaces, self.num_envs, self.rows = log.spaces, num_envs, log.rows
        self._name, self._log, self._clip_reward = name, log, clip_reward
        self._share = min(HELD_OUT_SHARE, MOST_HELD_OUT_ROWS / max(log.rows, 1)) if holds_out else 0
        self.held_out: HeldOut | None = None
        self.facts: dict[str, float] = {}
        self._digest = ""

    def sample(self) -> np.ndarray:
        """A batch of one observation, with only its newest frame if it is a stack."""
        if (games := next(self._log.chunks(), None)) is None:
            raise UserError(f"env.data={self._name}: it holds no games.")
        return games.observation[:1, None] if self.spaces.stacked else games.observation[:1]

    def read_into(self, replay: LoggedBuffer | None) -> None:
        # The same games are held out whatever the run's seed, so that estimates compare.
        rng, digest = np.random.default_rng(0), hashlib.sha256(repr(self.spaces).encode())
        is_held = rng.permutation(self._log.games) < self._share * self._log.games
        held = HeldOut(LoggedBuffer(self.spaces, self.rows, Uniform(self.rows), rng)) if self._share else None
        games = steps = 0
        total = 0.0
        for chunk in self._log.chunks():
            for column in chunk[:-1]:
                digest.update(np.ascontiguousarray(column).view(np.uint8).data)
            ends = np.flatnonzero(chunk.last)
            lengths = np.diff(ends, prepend=-1)
            steps, total = steps + len(chunk.last) - chunk.extra_rows, total + chunk.reward.sum()
            chunk = chunk._replace(reward=chunk.reward.clip(-1, 1)) if self._clip_reward else chunk
            if held:
                rows = is_held[games : games + len(ends)].repeat(lengths)
                if self._log.games < FEWEST_GAMES:
                    rows = ends.repeat(lengths) - np.arange(len(rows)) < (self._share * lengths).repeat(
                        lengths
                    )
                _hold(held, _select(chunk, rows))
                chunk = _select(chunk, ~rows)
            if replay is not None:
                replay.extend(chunk)
            games += len(ends)
        if not all(len(part) for part in (replay, held.steps if held else None) if part is not None):
            raise UserError(f"env.data={self._name}: it has too few steps to learn from. Log more games.")
        self.held_out, self._digest = held, digest.hexdigest()
        self.facts = {"steps": steps, "episodes": games, "mean_return": total / games}

    def describe(self) -> list[str]:
        facts, held = self.facts, self.held_out
        size = f"{facts['steps']:,} steps of {facts['episodes']:,} games"
        size += f", with a mean return of {facts['mean_return']:.6g}"
        scoring = (
            f"{len(held.steps):,} steps are held out, to estimate the score."
            if held
            else "Real games give the score."
        )
        lines = [self.spaces.describe(), Actions.of(self.spaces).describe(), *self._log.notes]
        return [*lines, f"{self._name} holds {size}. {scoring}"]

    def state_dict(self) -> State:
        return {"sha256": self._digest}

    def check_unchanged(self, state: State) -> None:
        if state["sha256"] != self._digest:
            raise UserError(
                f"env.data={self._name} has changed since this run began. Put the earlier data back to "
                "continue it, or learn from the new data in a new run, with init_from."
            )


def _select(games: LoggedGames, rows: np.ndarray) -> LoggedGames:
    """A game that goes on in rows that are left out is cut short."""
    games = games._replace(last=games.last | ~np.roll(rows, -1))
    return games if rows.all() else LoggedGames(*(column[rows] for column in games[:-1]))


def _hold(held: HeldOut, games: LoggedGames) -> None:
    is_step = games.terminal | ~games.last
    held.starts += (len(held.steps) + np.flatnonzero(np.roll(games.last, 1)[is_step])).tolist()
    held.steps.extend(games)
