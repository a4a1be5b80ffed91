"""Logs the play of a saved agent."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from dqn.agents.actor import Player, fixed_player
from dqn.config.environment import Task
from dqn.envs.environments import Environments
from dqn.envs.wrappers import MASK
from dqn.evaluation.scoring import MAX_ENVS, Scoring
from dqn.experience import Values
from dqn.logs.log import require
from dqn.logs.writing import PlayedGame, write_minari, write_table
from dqn.spaces import Spaces
from dqn.training.loop import play

TABLES = (".csv", ".parquet")
COLLECTING_STREAM = 3  # keeps these games apart from those that score a policy
STEPS_PER_ENV = 10_000  # Each environment's last game is cut short, so a small log is played by few.


def collect(
    task: Task, spaces: Spaces, values: Values, settings: Scoring, steps: int, path: Path, threads: int
) -> dict[str, Any]:
    """Writes exactly `steps` steps. Returns the count of games, and the mean score of those that ended."""
    is_table = path.suffix.lower() in TABLES
    require("table" if is_table else "Minari dataset")
    env_rng, rng = np.random.default_rng([settings.seed, COLLECTING_STREAM]).spawn(2)
    # A log holds rewards before clipping, and a lost life does not end its game.
    task = task.model_copy(update={"wrappers": task.wrappers.model_copy(update={"clip_reward": False})})
    count, scores = min(max(steps // STEPS_PER_ENV, 1), MAX_ENVS), list[float]()
    with closing(task.make_env(None, spaces, numbered=False)) as env:
        has_mask = MASK in env.reset(seed=0)[1]
    with closing(task.make_envs(count, env_rng, threads, spaces, settings.max_steps)) as envs:
        games = _games(envs, fixed_player(values, settings.epsilon, rng), steps, scores)
        if is_table:
            write_table(path, games, spaces, has_mask)
        else:
            write_minari(path, games, spaces, env, has_mask)
    return {"steps": steps, "episodes": len(scores), "mean": float(np.mean(scores)) if scores else None}


def _games(envs: Environments, player: Player, steps: int, scores: list[float]) -> Iterator[PlayedGame]:
    """Yields each game as it ends, and at last those that are cut short. It adds the former's `scores`."""
    newest = np.s_[:, -1] if envs.spaces.stacked else np.s_[:]
    open_games: list[list[tuple[Any, ...]]] = [[] for _ in range(envs.num_envs)]
    for time, (step, ended) in enumerate(play(envs, player)):
        frames, is_over = step.observation[newest].copy(), {game.env_index: game for game in ended}
        left = steps - time * envs.num_envs
        for row, rows in enumerate(open_games[:left]):
            rows.append((frames[row], step.mask[row], step.action[row], step.reward[row]))
            if (game := is_over.get(row)) or left - row <= envs.num_envs:
                seen, masks, action, reward = zip(*rows, strict=True)
                rows.clear()
                scores += [game.score] if game else []
                yield PlayedGame(
                    np.array([*seen, step.next_observation[newest][row]]),
                    np.array([*masks, step.next_mask[row]]),
                    np.array(action),
                    np.array(reward),
                    bool(game and not game.capped),
                )
        if left <= envs.num_envs:
            return
