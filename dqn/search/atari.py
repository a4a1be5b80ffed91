"""Looks ahead in an Atari game, on an emulator of its own."""

from copy import copy
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py.env import AtariEnv
from gymnasium.wrappers import AtariPreprocessing

from dqn.envs.atari import AtariSettings, NoopStarts
from dqn.envs.wrappers import Scoreboard, is_plumbing, layers
from dqn.search.simulator import Memo, Position, Simulator
from dqn.spaces import Spaces

BUILT_IN = (AtariPreprocessing, NoopStarts)


class AtariSimulator(Simulator):
    """Copies the wrappers, and gives the second emulator the console's state without the real game's dice.

    A lost life ends a path as the end of the game does, since few agents have learned what a life is worth.
    """

    def __init__(
        self,
        env: gym.Env,
        spaces: Spaces,
        clip_reward: bool,
        rng: np.random.Generator,
        settings: AtariSettings,
    ) -> None:
        super().__init__(env, spaces, clip_reward, rng)
        self._settings = settings
        self._real: Any = env.unwrapped
        *wrappers, _ = layers(env)
        self._has_own_wrappers = not all(is_plumbing(x) or type(x) in BUILT_IN for x in wrappers)
        self._emulator = AtariEnv(
            settings.game,
            obs_type="ram" if settings.ram else "grayscale" if settings.grey else "rgb",
            frameskip=1,
            repeat_action_probability=0.0,
            max_num_frames_per_episode=settings.max_frames,
        )

    def present(self, observation: np.ndarray, mask: np.ndarray, last_action: int) -> Position:
        settings, console = self._settings, self._real.ale
        frames = 1 if settings.max_pool else settings.frame_skip
        sticky = _Sticky(self._emulator, frames, settings.sticky_probability, last_action, self._rng)
        env, shared = self._first_copy({id(self._real): sticky})
        del shared[id(sticky)]
        shared |= {id(item): item for item in (self._emulator, self._rng)}
        return Position(((env, shared), console.cloneState()), observation, mask, console.getRAM().tobytes())

    def step(self, position: Position, action: int) -> tuple[float, Position | None]:
        (wrappers, state), console = position.state, self._emulator.ale
        console.restoreState(state)
        lives = next(layer.lives for layer in layers(wrappers[0]) if isinstance(layer, Scoreboard))
        reward, after = super().step(position._replace(state=wrappers), action)
        if after is None or console.lives() < lives:
            return reward, None
        return reward, after._replace(
            state=(after.state, console.cloneState()), key=console.getRAM().tobytes()
        )

    def _copy(self, env: gym.Env, shared: Memo) -> gym.Env:
        return super()._copy(env, shared) if self._has_own_wrappers else _shallow_copy(env)


def _shallow_copy(env: gym.Env) -> gym.Env:
    """The built-in wrappers replace what they remember, and change nothing in place."""
    if not isinstance(env, gym.Wrapper):
        return env
    copied = copy(env)
    copied.env = _shallow_copy(env.env)
    return copied


class _Sticky(gym.Wrapper):
    """ALE's sticky actions, outside the emulator, whose saved state lacks the action that is being held."""

    def __init__(self, env: gym.Env, frames: int, chance: float, held: int, rng: np.random.Generator) -> None:
        super().__init__(env)
        self._frames, self._chance, self._held, self._rng = frames, chance, held, rng

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._frames):
            if self._rng.random() >= self._chance:
                self._held = action
            observation, reward, terminated, truncated, info = self.env.step(self._held)
            total += float(reward)
        return observation, total, terminated, truncated, info
