"""Sets up games in which the agent looks ahead."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from dqn.agents.actor import Player, fixed_exploration
from dqn.config.environment import Task
from dqn.envs.wrappers import OwnScore, layers
from dqn.errors import UserError
from dqn.experience import Values
from dqn.runtime.limits import available_memory
from dqn.search.actor import SearchActor
from dqn.search.atari import AtariSimulator
from dqn.search.copyable import check_copyable
from dqn.search.simulator import Simulator
from dqn.search.tree import MOVES_KEPT
from dqn.spaces import Spaces

NODE_BYTES, ATARI_NODE_BYTES = 4_000, 90_000  # besides three copies of the observation


@dataclass(frozen=True)
class Search:
    """How far an agent looks ahead, and the discount with which it learned."""

    simulations: int
    gamma: float


def searching_player(
    search: Search,
    task: Task,
    spaces: Spaces,
    values: Values,
    games: Sequence[gym.Env],
    needed: np.ndarray,
    epsilon: float,
    rng: np.random.Generator,
) -> Player:
    """`games` are the real ones, as `Task.make_env` makes them. Only those still `needed` are searched."""
    (own,), simulators = rng.spawn(1), []
    for game in games:
        # Beneath this layer, rewards are those that the agent learned from.
        env = next(layer.env for layer in layers(game) if isinstance(layer, OwnScore))
        arguments = env, spaces, task.wrappers.clip_reward, own
        simulators.append(
            AtariSimulator(*arguments, task.atari_settings(spaces))
            if task.protocol
            else Simulator(*arguments)
        )
    exploration = fixed_exploration(epsilon, rng)
    return Player(SearchActor(values, exploration, simulators, search.simulations, search.gamma, own, needed))


def check_searchable(search: Search, task: Task, spaces: Spaces, games: int) -> None:
    """Call it before the games are opened, since some environments do not bear a second copy."""
    if not task.protocol:
        with closing(task.make_env(None, spaces)) as trial:
            check_copyable(trial, task.env_name)
    node = 3 * np.zeros(spaces.shape, spaces.dtype).nbytes + (
        ATARI_NODE_BYTES if task.protocol else NODE_BYTES
    )
    if (need := games * MOVES_KEPT * search.simulations * node) > (available := available_memory()):
        raise UserError(
            f"--search {search.simulations}: the trees of {games} games may need {need / 1e9:.1f} "
            f"GB of memory, but only {available / 1e9:.1f} GB are free. Search less, or play fewer games."
        )
