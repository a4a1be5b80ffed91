"""The `eval` object: how training and `dqn evaluate` both score an agent."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dqn.analysis.references import human_normalized
from dqn.config.environment import Task
from dqn.experience import Values
from dqn.training.evaluation import play_games, summarise


def score(
    task: Task,
    values: Values,
    steps: int,
    episodes: int,
    epsilon: float,
    seed: int,
    threads: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> dict[str, Any] | None:
    games = play_games(values, partial(task.make_envs, threads=threads), episodes, epsilon, seed, should_stop)
    if games is None:
        return None
    result = summarise(games)
    return result | {
        "human_normalized": human_normalized(task.env_name, result["mean"]) if task.protocol else None,
        "protocol": task.protocol and task.protocol.name,
        "steps": steps,
        "frames": steps * task.wrappers.frame_skip,
    }
