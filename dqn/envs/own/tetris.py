"""Tetris as the literature plays it: an action drops the piece in one rotation and column."""

from typing import Any

import gymnasium as gym
import numpy as np

from dqn.envs.own.tetris_rules import ACTIONS, HEIGHT, PIECES, SHAPES, WIDTH, drop, observe

CELL_PIXELS = 14
COLOURS = np.array([(20, 20, 28), (70, 140, 230), (240, 160, 50), (45, 45, 55)], np.uint8)


class Tetris(gym.Env):
    """The observation is the 200 cells, bottom row first, and then the piece, one-hot.

    `info["action_mask"]` allows the drops that rest inside the board. The game ends when a piece has none,
    or on an illegal action. The reward is the count of lines cleared.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (HEIGHT * WIDTH + len(PIECES),), np.int8)
        self.action_space = gym.spaces.Discrete(ACTIONS)
        self.render_mode = render_mode
        self.board, self.piece = np.zeros(HEIGHT, np.int64), 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.board[:] = 0
        return self._next_piece()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        if not 0 <= action < ACTIONS:  # the compiled rules check no index
            raise ValueError(f"Actions must be in [0, {ACTIONS}), but this is {action}.")
        lines = drop(self.board, self.piece, int(action))
        observation, info = self._next_piece()
        over = lines < 0 or not np.count_nonzero(info["action_mask"])
        return observation, float(max(lines, 0)), over, False, info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        board, piece = (
            rows[:, None] >> np.arange(WIDTH) & 1 for rows in (self.board, SHAPES[self.piece, 0] << 3)
        )
        cells = np.concatenate([board, np.where(piece, 2, 3)[[3, 0, 1, 3]]])
        picture = COLOURS[cells[::-1]].repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)
        picture[::CELL_PIXELS] = picture[:, ::CELL_PIXELS] = COLOURS[0]
        return picture

    def _next_piece(self) -> tuple[np.ndarray, dict]:
        self.piece = int(self.np_random.random() * len(PIECES))
        observation, mask = observe(self.board, self.piece)
        return observation, {"action_mask": mask}
