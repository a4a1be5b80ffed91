"""Hand-made features for Breakout, read from the same four 84x84 frames that the CNN sees."""

from typing import Any

import numpy as np

from dqn.errors import UserError
from dqn.features.maps import PerAction
from dqn.spaces import Spaces

LEFT, RIGHT = 5, 79  # the columns between the walls
BLOCK_ROWS = (23, 26, 28, 31, 33, 35)
OPEN_TOP, PADDLE_ROW = 38, 76  # only the ball is ever between these rows
LIT = 8  # the grey level above which a pixel holds something
PADDLE_REACH, PADDLE_SPEED = 5, 9  # pixels from its centre, and pixels a step
GAPS = (-24, -14, -8, -4, 0, 4, 8, 14, 24)  # edges of the bins for the way from the paddle to the ball
SITUATIONS = 3 * 3 * (len(GAPS) + 1) + 1
SUMMARIES = 4 + len(BLOCK_ROWS)


class BreakoutFeatures(PerAction):
    """Where the ball will land relative to the paddle; whether the paddle can reach it; and the blocks."""

    def __init__(self, spaces: Spaces) -> None:
        if (spaces.shape, spaces.num_actions) != ((4, 84, 84), 4):
            raise UserError(
                "agent.features: these describe Breakout with the usual wrappers. Use features=auto."
            )
        super().__init__(spaces, SITUATIONS + SUMMARIES)

    def describe(self, observation: np.ndarray) -> np.ndarray:
        field: Any = observation[:, -2:, OPEN_TOP : PADDLE_ROW - 1, LEFT:RIGHT] > LIT
        (_, x), (_, y) = xs, ys = _centre(field.any(2)), _centre(field.any(3))
        visible = field.any((2, 3)).T
        fall = np.where(visible.all(0), ys[1] - ys[0], 0)
        falling = fall > 0
        steps = np.where(falling, (PADDLE_ROW - OPEN_TOP - y) / np.where(falling, fall, 1), 0)
        width = RIGHT - LEFT - 1
        landing = width - np.abs((x + (xs[1] - xs[0]) * steps) % (2 * width) - width)  # folded at the walls

        before, paddle = _centre(observation[:, -2:, PADDLE_ROW + 1, LEFT:RIGHT] > LIT)
        gap, drift = landing - paddle, np.digitize(paddle - before, (-2, 2))
        phase = falling * (1 + (steps < 4))  # rising, falling, about to land
        situation = (phase * 3 + drift) * (len(GAPS) + 1) + np.digitize(gap, GAPS)
        reachable = falling & (np.abs(gap) <= PADDLE_REACH + PADDLE_SPEED * steps)

        blocks = observation[:, -1, BLOCK_ROWS, LEFT:RIGHT] > LIT
        rows, tunnel = blocks.mean(2), 1 - blocks.mean(1).min(1)
        summaries = np.column_stack(
            [reachable, rows.mean(1), tunnel, np.ones(len(gap)), rows / len(BLOCK_ROWS)]
        )
        return np.column_stack([np.eye(SITUATIONS)[np.where(visible[1], situation, -1)], summaries / 2])


def _centre(lit: np.ndarray) -> np.ndarray:
    """The mean position of what is lit, from [batch, frames, positions] to [frames, batch]."""
    return (lit @ np.arange(lit.shape[-1]) / lit.sum(-1).clip(min=1)).T
