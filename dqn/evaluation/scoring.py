"""Scoring an agent on whole games. It shares nothing with training, so it cannot change what is learned."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from dqn.agents.actor import Player, fixed_player
from dqn.analysis.references import human_normalized
from dqn.config.environment import Task
from dqn.config.experiment import Episodes, Seed
from dqn.config.section import Period, Section, Share
from dqn.envs.environments import Environments, Game
from dqn.envs.gymnasium_batch import GymnasiumBatch
from dqn.evaluation.searching import Search, check_searchable, searching_player
from dqn.experience import RecurrentValues, Values
from dqn.spaces import Spaces
from dqn.training.loop import play
from dqn.training.recorder import info_means

MAX_ENVS = 10
# These keep the games apart from those of a training run with the same seed, and from each other.
EVALUATION_STREAM, FRESH_STREAM = 1, 2


class Scoring(Section):
    """How games are played and measured."""

    episodes: Episodes
    epsilon: Share
    max_steps: Period  # It caps a game where the environment does not.
    seed: Seed
    info: Sequence[str] = ()  # The keys of each game's last `info` to average.
    fresh: bool = False  # Whether to play other games than those by which the best policy is chosen.
    search: Search | None = None


def play_games(
    envs: Environments, player: Player, episodes: int, should_stop: Callable[[], bool] = lambda: False
) -> list[Game] | None:
    """None if told to stop. Each environment plays a fixed share: the first games to end are the shortest."""
    shares = [len(part) for part in np.array_split(range(episodes), envs.num_envs)]
    played: list[list[Game]] = [[] for _ in shares]
    playing = envs.needed
    assert playing is not None
    for _, games in play(envs, player):
        for game in games:
            if playing[index := game.env_index]:
                played[index].append(game)
                playing[index] = len(played[index]) < shares[index]
        if not playing.any():
            return [game for games in played for game in games]
        if should_stop():
            break
    return None


def copies_in_process(
    task: Task,
    spaces: Spaces,
    make_env: Callable[[], gym.Env],
    count: int,
    rng: np.random.Generator,
    max_steps: int,
) -> tuple[Environments, list[gym.Env]]:
    """Games on Gymnasium's wrappers, which can be rendered and copied, and each of their environments."""
    backend = GymnasiumBatch(make_env, [], bool(task.wrappers.stack), count, spaces)
    return Environments(backend, rng, False, False, max_steps), [copy.env for copy in backend.copies]


def _only_for(playing: np.ndarray, values: Values) -> Values:
    """Spares the network the games that are over."""

    def values_of_playing(observation: np.ndarray) -> np.ndarray:
        found = values(observation if playing.all() else observation[playing])
        q = np.zeros((len(playing), found.shape[1]))
        q[playing] = found
        return q

    return values if isinstance(values, RecurrentValues) else values_of_playing


def summarise(games: list[Game]) -> dict[str, Any]:
    returns = [game.score for game in games]
    return {
        "episodes": len(games),
        "mean": float(np.mean(returns)),
        "std": float(np.std(returns)),
        "returns": returns,
        "mean_length": float(np.mean([game.length for game in games])),
        "capped": sum(game.capped for game in games),
    }


def score(
    task: Task,
    spaces: Spaces,
    values: Values,
    steps: int,
    settings: Scoring,
    threads: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> dict[str, Any] | None:
    stream = FRESH_STREAM if settings.fresh else EVALUATION_STREAM
    env_rng, rng = np.random.default_rng([settings.seed, stream]).spawn(2)
    playing = np.ones(min(settings.episodes, MAX_ENVS), bool)
    if settings.search:
        check_searchable(settings.search, task, spaces, len(playing))
        make_env = partial(task.make_env, None, spaces)
        envs, real = copies_in_process(task, spaces, make_env, len(playing), env_rng, settings.max_steps)
    else:
        envs = task.make_envs(len(playing), env_rng, threads, spaces, settings.max_steps)
    with closing(envs):
        envs.needed = playing
        player = (
            searching_player(settings.search, task, spaces, values, real, playing, settings.epsilon, rng)
            if settings.search
            else fixed_player(_only_for(playing, values), settings.epsilon, rng)
        )
        games = play_games(envs, player, settings.episodes, should_stop)
    if games is None:
        return None
    result = summarise(games)
    return result | {
        "info": info_means(games, settings.info),
        "human_normalized": human_normalized(task.env_name, result["mean"]) if task.protocol else None,
        "protocol": task.protocol and task.protocol.name,
        "search": settings.search.simulations if settings.search else 0,
        "steps": steps,
        "frames": steps * task.wrappers.frame_skip,
    }
