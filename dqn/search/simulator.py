"""Plays on from any position of a game, in copies that draw their own random numbers."""

import random
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from dqn.envs.actions import Actions
from dqn.envs.generators import GlobalGenerators, lending
from dqn.envs.wrappers import MASK, layers
from dqn.spaces import Spaces

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
CONSTANTS = (gym.Space, EnvSpec, Actions)

Memo = dict[int, Any]  # as `deepcopy` keeps it: by an object's id, what stands for it in the copy


class Position(NamedTuple):
    """A moment of a game."""

    state: Any  # from which the simulator plays on
    observation: np.ndarray
    mask: np.ndarray
    key: Hashable  # Positions with equal keys are taken for the same.
    is_last: bool = False  # The time limit ends the game here.


class Simulator:
    """Copies `env`, a real game within its wrappers, and never steps or changes it."""

    def __init__(self, env: gym.Env, spaces: Spaces, clip_reward: bool, rng: np.random.Generator) -> None:
        self._env, self._spaces, self._clip_reward, self._rng = env, spaces, clip_reward, rng
        self._all_legal = np.ones(spaces.num_actions, bool)

    def present(self, observation: np.ndarray, mask: np.ndarray, last_action: int) -> Position:
        """The real game's position."""
        return Position(self._first_copy(left_behind(self._env)), observation, mask, observation.tobytes())

    def step(self, position: Position, action: int) -> tuple[float, Position | None]:
        """The reward, as the agent learned it, and the next position unless the game is over."""
        env, shared = position.state
        env = self._copy(env, shared)
        seen, reward, terminated, truncated, info = env.step(action)
        reward = min(max(float(reward), -1.0), 1.0) if self._clip_reward else float(reward)
        if terminated:
            return reward, None
        observation = np.array(self._spaces.encode(seen), self._spaces.dtype)
        mask = info.get(MASK, self._all_legal)
        return reward, Position((env, shared), observation, mask, observation.tobytes(), truncated)

    def _copy(self, env: gym.Env, shared: Memo) -> gym.Env:
        return deepcopy(env, dict(shared))

    def _first_copy(self, memo: Memo) -> tuple[gym.Env, Memo]:
        """A copy with newly seeded generators, and the parts of it that later copies share."""
        given = {id(item): item for item in memo.values()}
        env = deepcopy(self._env, memo)
        shared = {id(item): item for item in memo.values() if isinstance(item, GENERATORS + CONSTANTS)}
        for item in shared.values():
            if isinstance(item, GENERATORS):
                _reseed(item, int(self._rng.integers(2**32)))
        return env, shared | given


@contextmanager
def own_global_generators(rng: np.random.Generator) -> Iterator[None]:
    """Within it, a copy that draws from `np.random` or `random` gets other numbers than the real game."""
    with lending(), GlobalGenerators(int(rng.integers(2**32))):
        yield


def left_behind(env: gym.Env) -> Memo:
    """What is not copied: all that it draws pictures with, and a published table of transitions."""
    memo: Memo = {}
    for name, value in (item for layer in layers(env) for item in vars(layer).items()):
        items = value if isinstance(value, list | tuple) and len(value) < 100 else [value]
        if any(type(item).__module__.startswith("pygame") for item in items):
            memo[id(value)] = None
        elif name == "P" and type(env.unwrapped).__module__.startswith(("gymnasium.", "dqn.")):
            memo[id(value)] = value
    return memo


def _reseed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)
