"""The wrappers that stand between any Gymnasium environment and the agent."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Discrete, Text, Tuple
from gymnasium.vector.utils import batch_space

from dqn.envs.actions import Actions
from dqn.envs.checks import Step, checked_reset, checked_step, observation_check
from dqn.errors import UserError

Wrapper = Callable[[gym.Env], gym.Env]
Start = tuple[Any, dict[str, Any]]

MASK, MASK_METHOD = "action_mask", "action_masks"


def wrap(env: gym.Env, wrappers: Sequence[Wrapper]) -> gym.Env:
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """From the outermost wrapper to the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def is_plumbing(wrapper: gym.Env) -> bool:
    """Whether it is one of ours, or of those that `gym.make` adds. None draws numbers or changes rewards."""
    return type(wrapper).__module__ in (__name__, gym.wrappers.TimeLimit.__module__)


class Scoreboard(gym.Wrapper):
    """Keeps the game's own points, lives and observation, underneath wrappers that may change them."""

    points = 0.0
    lives = 0
    latest: Any = None

    def reset(self, **kwargs: Any) -> Start:
        self.latest, info = checked_reset(self.env, **kwargs)
        self.lives = _lives(info)
        return self.latest, info

    def step(self, action: Any) -> Step:
        step = checked_step(self.env, action)
        self.latest = step[0]
        self.points += step[1]
        if "lives" in step[4]:
            self.lives = _lives(step[4])
        return step


def _lives(info: dict[str, Any]) -> int:
    return lives if isinstance(lives := info.get("lives"), int) else 0


class OwnScore(gym.Wrapper):
    """Gives as its reward what a scoreboard further down has counted."""

    def __init__(self, env: gym.Env, board: Scoreboard) -> None:
        super().__init__(env)
        self._board = board

    def reset(self, **kwargs: Any) -> Start:
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Step:
        self._board.points = 0.0
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, self._board.points, terminated, truncated, info


class Adapter(gym.Wrapper):
    """Checks each observation, leaves out its text, and puts the mask in `info` wherever it was given.

    If `numbered`, actions and masks are by number. Otherwise both stay in the environment's own form.
    """

    def __init__(self, env: gym.Env, bins: int | None = None, numbered: bool = True) -> None:
        super().__init__(env)
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise UserError(f"env: it needs the attribute {name}, a space from gymnasium.spaces.")
        meanings = getattr(env.unwrapped, "get_action_meanings", list)
        self.actions = Actions.of_space(env.action_space, bins, meanings())
        self._numbered, self._translates = numbered, numbered and not self.actions.are_own_numbers
        if self._translates:
            self.action_space = Discrete(self.actions.count)

        self.observation_space, self.left_out = without_text(env.observation_space)
        self._check = observation_check(self.observation_space)
        self.mask_source, self._own_mask = self._find_mask()
        self._is_checked = isinstance(env, Scoreboard)  # which has made the same checks already

    def reset(self, **kwargs: Any) -> Start:
        observation, info = (
            self.env.reset(**kwargs) if self._is_checked else checked_reset(self.env, **kwargs)
        )
        return self._check(observation), self._with_mask(observation, info, False, False)

    def step(self, action: Any) -> Step:
        own = self.actions.own(action) if self._translates else action
        observation, reward, terminated, truncated, info = (
            self.env.step(own) if self._is_checked else checked_step(self.env, own)
        )
        checked = self._check(observation)
        if self._own_mask or MASK in info:
            info = self._with_mask(observation, info, terminated, truncated)
        return checked, float(reward), terminated, truncated, info

    def _find_mask(self) -> tuple[str | None, Callable[[Any], Any] | None]:
        """The source of the mask, if not `info`. One beneath a wrapper that changes the actions is not."""
        for layer in layers(self.env):
            if layer.action_space != self.env.action_space:
                break
            space = layer.observation_space
            if isinstance(space, Dict) and MASK in space.spaces:
                if layer is self.env:
                    return f"observation[{MASK!r}]", lambda observation: observation[MASK]
                if isinstance(layer, Scoreboard):
                    return f"observation[{MASK!r}]", partial(_latest_mask, layer)
            if callable(getattr(layer, MASK_METHOD, None)):
                return f"{MASK_METHOD}()", partial(_asked_mask, layer)
        return None, None

    def _with_mask(self, observation: Any, info: dict, terminated: bool, truncated: bool) -> dict[str, Any]:
        if (mask := info.get(MASK)) is not None:
            self.mask_source = f"info[{MASK!r}]"
        elif self._own_mask and not terminated:  # A finished game may have no state left to ask about.
            mask = self._own_mask(observation)
        try:
            legal = np.ones(self.actions.count, bool) if mask is None else self.actions.joint_mask(mask)
        except ValueError as error:
            raise UserError(f"env: the mask in {self.mask_source} {error}.") from None
        if not legal.any():
            if not (terminated or truncated):
                raise UserError(
                    f"env: the mask in {self.mask_source} allows no action, though the game goes on. End "
                    "the game there with terminated=True, or keep an action that waits legal."
                )
            legal = ~legal
        if mask is None and not (self._own_mask or MASK in info):
            return info
        return {**info, MASK: legal if self._numbered or mask is None else mask}


# Unlike closures, partials of these two follow a copy of the environment.
def _latest_mask(board: Scoreboard, observation: Any) -> Any:
    return board.latest[MASK]


def _asked_mask(env: gym.Env, observation: Any) -> Any:
    return getattr(env, MASK_METHOD)()


def without_text(space: gym.Space) -> tuple[gym.Space, list[str]]:
    """The space less any keys that hold text, and those keys."""
    if not isinstance(space, Dict):
        return space, []
    kept = [(key, part) for key, part in space.items() if not _is_text(part)]
    if not 0 < len(kept) < len(space):
        return space, []
    return Dict(kept), [key for key, part in space.items() if _is_text(part)]


def _is_text(space: gym.Space) -> bool:
    """Minigrid's missions have a space of their own, which like `Text` has the type of strings."""
    return isinstance(space, Text) or (space.dtype is not None and space.dtype.kind == "U")


class Stack(gym.Wrapper):
    """Shows the latest observations on a new first axis, each part of a Dict or a Tuple on its own.

    Before a game's first come zeros, as in replay. A category's zero is its first value.
    """

    def __init__(self, env: gym.Env, depth: int) -> None:
        super().__init__(env)
        self.observation_space = batch_space(env.observation_space, depth)
        self._depth = depth
        self._frames: Any = None

    def reset(self, **kwargs: Any) -> Start:
        observation, info = self.env.reset(**kwargs)
        self._frames = None
        return self._push(observation), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._push(observation), reward, terminated, truncated, info  # type: ignore[return-value]

    def state_dict(self) -> dict[str, Any]:
        return {"frames": self._frames}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._frames = state["frames"]

    def _push(self, observation: Any) -> Any:
        self._frames = self._pushed(self.env.observation_space, self._frames, observation)
        return self._frames

    def _pushed(self, space: gym.Space, frames: Any, frame: Any) -> Any:
        if isinstance(space, Dict | Tuple):
            parts = space.items() if isinstance(space, Dict) else enumerate(space)
            pushed = {key: self._pushed(part, frames and frames[key], frame[key]) for key, part in parts}
            return pushed if isinstance(space, Dict) else tuple(pushed.values())
        if frames is None:
            frames = np.full((self._depth, *np.shape(frame)), getattr(space, "start", 0), space.dtype)
        return np.concatenate([frames[1:], np.asarray(frame)[None]])
