"""Tasks that need a memory. Use them as `env.id=scripts.suite.remembering:Cue-v0`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation


class Cue(gym.Env):
    """One of two lamps shines once. After `delay` steps of noise a bell rings, and naming the lamp pays 1."""

    observation_space = gym.spaces.Box(-1, 1, (4,))  # two lamps, the bell and the noise
    action_space = gym.spaces.Discrete(2)

    def __init__(self, delay: int = 30) -> None:
        self.delay = delay

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.lamp, self.time = int(self.np_random.integers(2)), 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        is_asked = self.time == self.delay
        self.time += 1
        return self._observe(), float(is_asked and action == self.lamp), is_asked, False, {}

    def _observe(self) -> np.ndarray:
        lamps = [self.time == 0 and self.lamp == lamp for lamp in (0, 1)]
        return np.array([*lamps, self.time == self.delay, self.np_random.uniform(-1, 1)], np.float32)


def cartpole_without_velocities(render_mode: str | None = None) -> gym.Env:
    env = gym.make("CartPole-v1", render_mode=render_mode).unwrapped
    bounds = env.observation_space.high[::2]
    return TransformObservation(env, lambda seen: seen[::2], gym.spaces.Box(-bounds, bounds))


class Flicker(gym.ObservationWrapper):
    """Blanks a `share` of the frames, at random (Hausknecht and Stone 2015)."""

    def __init__(self, env: gym.Env, share: float = 0.5) -> None:
        super().__init__(env)
        self.share = share

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return np.zeros_like(observation) if self.np_random.random() < self.share else observation


gym.register("Cue-v0", Cue)
gym.register("BlindCartPole-v0", cartpole_without_velocities, max_episode_steps=500)
