"""Brings any of Gymnasium's spaces to arrays of observations and numbered actions."""

import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from dqn.errors import UserError
from dqn.spaces import Piece, Spaces

MAX_ACTIONS = 10_000
MAX_CATEGORIES = 2**24  # they are stored as float32
MAX_BOUNDED_NUMBERS = 1024
DEFAULT_ACTION_BINS = 3


class JointActions(gym.ActionWrapper):
    """Numbers every combination of a few values per dimension. Continuous ones include both bounds."""

    def __init__(self, env: gym.Env, bins: int) -> None:
        super().__init__(env)
        self._choices = _choices(env.action_space, bins)
        self._counts = [len(values) for values in self._choices]
        if (count := math.prod(self._counts)) > MAX_ACTIONS:
            fewer = isinstance(env.action_space, Box) and 2 ** len(self._counts) <= MAX_ACTIONS
            raise UserError(
                f"env: its {len(self._counts)} action dimensions give {count:,} joint actions, and the "
                f"limit is {MAX_ACTIONS:,}.\nQ-learning keeps a value for each action and maximises over all "
                "of them, so it does not suit this task.\n"
                + (
                    "Lower wrappers.action_bins."
                    if fewer
                    else "Use an actor-critic method, such as SAC or PPO."
                )
            )
        self.action_space = Discrete(count)

    def action(self, action: Any) -> Any:
        space, indices = self.env.action_space, np.unravel_index(action, self._counts)
        values = [choices[index] for choices, index in zip(self._choices, indices, strict=True)]
        return np.array(values, space.dtype).reshape(space.shape or ())[()]


def with_numbered_actions(env: gym.Env, bins: int | None) -> gym.Env:
    space = env.action_space
    if bins and not isinstance(space, Box):
        raise UserError(f"wrappers.action_bins: the actions are {space}, not continuous. Leave it out.")
    is_numbered = isinstance(space, Discrete) and space.start == 0
    return env if is_numbered else JointActions(env, bins or DEFAULT_ACTION_BINS)


def spaces_of(env: gym.Env, stacked: bool) -> Spaces:
    """Of an environment with numbered actions."""
    assert isinstance(env.action_space, Discrete)
    space, actions = env.observation_space, int(env.action_space.n)
    if isinstance(space, Box):
        return Spaces(space.shape, _stored_type(space), actions, stacked, bounds=_bounds(space))
    leaves = sorted(_leaves(space, ()), key=lambda leaf: leaf[0].is_picture)
    size = sum(piece.size for piece, _ in leaves)
    bounds = tuple(bound for _, leaf in leaves for bound in _bounds(leaf))
    pieces = tuple(piece for piece, _ in leaves)
    return Spaces((size,), "float32", actions, pieces=pieces, bounds=bounds if len(bounds) == size else ())


def _choices(space: gym.Space, bins: int) -> list[Any]:
    if not isinstance(space, Box):
        if not isinstance(space, Discrete | MultiDiscrete | MultiBinary):
            raise UserError(
                f"env: the actions are {space}, but must be Discrete, MultiDiscrete, MultiBinary or a Box."
            )
        return [range(start, start + count) for count, start in zip(*_categories(space), strict=True)]
    if not space.is_bounded():
        raise UserError(f"env: the actions are {space}, which has no bounds to divide. Give it finite ones.")
    values = np.linspace(space.low.ravel(), space.high.ravel(), bins, axis=1).astype(space.dtype)
    return [np.unique(row) for row in values]


def _categories(space: Discrete | MultiDiscrete | MultiBinary) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """For each number, the count of its values and the first of them."""
    if isinstance(space, MultiBinary):
        return (2,) * math.prod(space.shape), (0,) * math.prod(space.shape)
    counts = space.n if isinstance(space, Discrete) else space.nvec
    return tuple(np.ravel(counts).tolist()), tuple(np.ravel(space.start).tolist())


def _leaves(space: gym.Space, path: tuple[str | int, ...]) -> Iterator[tuple[Piece, gym.Space]]:
    name = f"the observation{''.join(f'[{key!r}]' for key in path)}"
    if isinstance(space, Dict | Tuple):
        for key, inner in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _leaves(inner, (*path, key))
    elif isinstance(space, Box | MultiBinary):
        yield Piece(path, space.shape, _stored_type(space)), space
    elif isinstance(space, Discrete | MultiDiscrete):
        levels, start = _categories(space)
        if max(levels) > MAX_CATEGORIES:
            raise UserError(f"env: {name} has {max(levels):,} states, and the limit is {MAX_CATEGORIES:,}.")
        yield Piece(path, space.shape or (), levels=levels, start=start), space
    else:
        raise UserError(
            f"env: {name} is a {type(space).__name__}, which has no fixed size. Drop or encode it with a "
            "wrapper, such as\nwrappers.custom.keep._target_=gymnasium.wrappers.FilterObservation"
        )


def _stored_type(space: gym.Space) -> str:
    return "uint8" if space.dtype == np.uint8 else "float32"


def _bounds(space: Any) -> tuple[tuple[float, float], ...]:
    if math.prod(space.shape) > MAX_BOUNDED_NUMBERS:
        return ()
    if isinstance(space, Box):
        return tuple(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))
    return tuple((0, count - 1) for count in _categories(space)[0])
