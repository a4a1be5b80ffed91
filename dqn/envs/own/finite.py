"""An environment that is given by its table of transitions, in the layout of Gymnasium's toy-text ones."""

from typing import Any

import gymnasium as gym
import numpy as np

Outcomes = list[tuple[float, int, float, bool]]  # probability, next state, reward, terminated


class FiniteEnv(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, table: list[list[Outcomes]], starts: list[int], render_mode: str | None) -> None:
        self.P, self._starts, self.render_mode = table, starts, render_mode
        self.observation_space = gym.spaces.Discrete(len(table))
        self.action_space = gym.spaces.Discrete(len(table[0]))
        self.state = starts[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state = self._starts[self.np_random.integers(len(self._starts))]
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        outcomes, draw = self.P[self.state][action], self.np_random.random()
        drawn = next((outcome for outcome in outcomes if (draw := draw - outcome[0]) < 0), outcomes[-1])
        _, self.state, reward, terminated = drawn
        return self.state, reward, terminated, False, {}

    def render(self) -> Any:
        return self.draw() if self.render_mode == "rgb_array" else None

    def draw(self) -> np.ndarray:
        raise NotImplementedError
