"""Finds out whether an environment can be searched, by trying copies of it."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence

from dqn.envs.generators import GlobalGenerators, lending
from dqn.envs.wrappers import MASK
from dqn.errors import UserError
from dqn.search.simulator import left_behind

TRIAL_STEPS = 8


def check_copyable(env: gym.Env, name: str) -> None:
    """Refuses an environment unless a copy of a game in progress plays as the game does. It plays `env`."""
    if cause := _why_not(env):
        raise UserError(
            f"--search: it plays in copies of {name}, made with copy.deepcopy, and {cause}.\n"
            "That is so for Box2D, MuJoCo and simulators outside Python. For Atari, use env=GAME. Give a "
            "class of your own a __deepcopy__ that keeps its state, or leave out --search."
        )


def _why_not(env: gym.Env) -> str | None:
    kind = type(env.unwrapped)
    if kind.__getstate__ is EzPickle.__getstate__ and not hasattr(kind, "__deepcopy__"):
        return "a copy of it is a new game"
    with lending(), GlobalGenerators(0):
        _, info = env.reset(seed=0)
    _, info = _play(env, info)
    try:
        # One copy plays before the original and one after, which shows up anything that they share.
        before, after = (deepcopy(env, left_behind(env)) for _ in range(2))
        first, *others = (_play(game, info)[0] for game in (before, env, after))
    except Exception as error:
        return f"copying and playing it fails ({type(error).__name__}: {error})"
    is_faithful = all(data_equivalence(first, other, exact=True) for other in others)
    return None if is_faithful else "a copy does not play as the original does"


def _play(env: gym.Env, info: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """What a few fixed moves show, and the last `info`."""
    assert isinstance(env.action_space, gym.spaces.Discrete)
    shown = []
    with lending(), GlobalGenerators(0):
        for step in range(TRIAL_STEPS):
            legal = np.flatnonzero(info.get(MASK, np.ones(env.action_space.n)))
            observation, reward, terminated, truncated, info = env.step(int(legal[step % len(legal)]))
            shown.append(deepcopy((observation, float(reward), bool(terminated))))
            if terminated or truncated:
                _, info = env.reset()
    return shown, info
