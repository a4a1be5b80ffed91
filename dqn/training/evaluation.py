"""Scoring an agent on whole games. It shares nothing with training, so it cannot change what is learned."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from dqn.agents.exploration import epsilon_greedy
from dqn.envs.environments import Environments, Game
from dqn.experience import Values
from dqn.training.loop import play

MAX_ENVS = 10
EVALUATION_STREAM = 1  # keeps these games apart from those of a training run with the same seed


def play_games(
    values: Values,
    make_envs: Callable[[int, np.random.Generator], Environments],
    episodes: int,
    epsilon: float,
    seed: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[Game] | None:
    """None if told to stop. Each environment plays a fixed share: the first games to end are the shortest."""
    env_rng, rng = np.random.default_rng([seed, EVALUATION_STREAM]).spawn(2)
    shares = [len(part) for part in np.array_split(range(episodes), min(episodes, MAX_ENVS))]
    played: list[list[Game]] = [[] for _ in shares]

    playing = np.ones(len(shares), bool)

    def act(observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
        q = np.zeros(mask.shape)
        q[playing] = values(observation if playing.all() else observation[playing])
        return epsilon_greedy(q, mask, epsilon, rng)[0]

    with closing(make_envs(len(shares), env_rng)) as envs:
        envs.needed = playing
        for _, games in play(envs, act):
            for game in games:
                if playing[index := game.env_index]:
                    played[index].append(game)
                    playing[index] = len(played[index]) < shares[index]
            if not playing.any():
                return [game for games in played for game in games]
            if should_stop():
                break
    return None


def summarise(games: list[Game]) -> dict[str, Any]:
    returns = [game.score for game in games]
    return {
        "episodes": len(games),
        "mean": float(np.mean(returns)),
        "std": float(np.std(returns)),
        "returns": returns,
        "capped": sum(game.capped for game in games),
    }


def describe(result: dict[str, Any]) -> str:
    line = (
        f"Evaluation at step {result['steps']:,}: {result['mean']:.1f} +/- {result['std']:.1f} "
        f"over {result['episodes']} games"
    )
    if result["capped"]:
        line += f", {result['capped']} of them capped by the time limit"
    if result["human_normalized"] is not None:
        line += f" ({result['human_normalized']:.0%} of the human score)"
    return line
