"""Scoring an agent on whole games. It shares nothing with training, so it cannot change what is learned."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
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
from dqn.training.loop import play_in_turns
from dqn.training.recorder import info_means

MAX_ENVS = 10  # in a group
GAMES_FOR_TWO_GROUPS = 40  # With fewer, starting ten more emulators costs what they gain.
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
    groups: Sequence[tuple[Environments, Player]],
    episodes: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[Game] | None:
    """None if told to stop. Each environment plays a fixed share: the first games to end are the shortest."""
    shares = np.array(
        [len(part) for part in np.array_split(range(episodes), sum(x.num_envs for x, _ in groups))]
    )
    shares = shares.reshape(len(groups), -1)
    played: list[list[list[Game]]] = [[[] for _ in own] for own in shares]
    for group, games in play_in_turns(groups):
        playing = groups[group][0].needed
        assert playing is not None
        for game in games:
            if playing[index := game.env_index]:
                played[group][index].append(game)
                playing[index] = len(played[group][index]) < shares[group, index]
        if should_stop():
            return None
    return [game for group in played for games in group for game in games]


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


def _group(
    task: Task,
    spaces: Spaces,
    values: Values,
    settings: Scoring,
    threads: int,
    parent: np.random.Generator,
    stack: ExitStack,
) -> tuple[Environments, Player]:
    """Environments that play side by side, and their player. `stack` closes them."""
    (env_rng, rng), playing = parent.spawn(2), np.ones(min(settings.episodes, MAX_ENVS), bool)
    if settings.search:
        check_searchable(settings.search, task, spaces, len(playing))
        make_env = partial(task.make_env, None, spaces)
        envs, real = copies_in_process(task, spaces, make_env, len(playing), env_rng, settings.max_steps)
    else:
        envs = task.make_envs(len(playing), env_rng, threads, spaces, settings.max_steps)
    stack.callback(envs.close)
    envs.needed = playing
    if settings.search:
        return envs, searching_player(
            settings.search, task, spaces, values, real, playing, settings.epsilon, rng
        )
    return envs, fixed_player(_only_for(playing, values), settings.epsilon, rng)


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
    rng = np.random.default_rng([settings.seed, stream])
    # Emulators run in threads of their own, so one group of them can play while another is being answered.
    is_split = task.protocol and not settings.search and settings.episodes >= GAMES_FOR_TWO_GROUPS
    with ExitStack() as stack:
        groups = [
            _group(task, spaces, values, settings, threads, rng, stack) for _ in range(2 if is_split else 1)
        ]
        for envs, _ in groups if is_split else ():
            envs.is_resumable = False
        games = play_games(groups, settings.episodes, should_stop)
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
