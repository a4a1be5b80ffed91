"""A box that moves by dragging itself with a two-joint arm."""

from typing import Any

import cv2
import numpy as np

from dqn.envs.own.finite import FiniteEnv, Outcomes
from dqn.errors import UserError

TURNS = ((1, 0), (-1, 0), (0, 1), (0, -1))  # the shoulder up or down; the elbow open or shut
SHOULDER_RANGE, ELBOW_RANGE = (-30, 50), (-140, -10)  # degrees, from the horizontal and from the upper arm
UPPER_ARM, FOREARM, BODY_HEIGHT, BODY_LENGTH = 6.0, 5.0, 3.5, 8.0
MAX_POSITIONS = 50
PIXELS_PER_UNIT, SCREEN, GROUND, SHOULDER_X = 12, (160, 400), 130, 200


class Crawler(FiniteEnv):
    """The state is the pair of joint positions, and the reward is the distance moved forward.

    While the hand presses on the ground it stays in place, and the body slides instead.
    """

    def __init__(
        self, shoulder_positions: int = 9, elbow_positions: int = 13, render_mode: str | None = None
    ) -> None:
        self._shape = (shoulder_positions, elbow_positions)
        if not all(isinstance(count, int) and 2 <= count <= MAX_POSITIONS for count in self._shape):
            raise UserError(f"env.kwargs: each joint should have from 2 to {MAX_POSITIONS} positions.")
        shoulder = np.radians(np.linspace(*SHOULDER_RANGE, shoulder_positions))[:, None]
        elbow = np.radians(np.linspace(*ELBOW_RANGE, elbow_positions))
        # Points are complex numbers, relative to the ground under the shoulder.
        self._elbows = np.broadcast_to(
            1j * BODY_HEIGHT + UPPER_ARM * np.exp(1j * shoulder), self._shape
        ).ravel()
        self._hands = self._elbows + FOREARM * np.exp(1j * (shoulder + elbow)).ravel()
        table = [[self._outcomes(state, turn) for turn in TURNS] for state in range(len(self._hands))]
        super().__init__(table, [len(table) // 2], render_mode)
        self.distance = 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict]:
        self.distance = 0.0
        return super().reset(seed=seed)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        outcome = super().step(action)
        self.distance += outcome[1]
        return outcome

    def draw(self) -> np.ndarray:
        hand = self._hands[self.state]
        # A hand below the ground lifts the front instead: everything turns about the rear corner.
        tilt = np.exp(-1j * min(np.angle(hand + BODY_LENGTH), 0))

        def pixels(*points: complex) -> np.ndarray:
            turned = ((np.array(points) + BODY_LENGTH) * tilt - BODY_LENGTH) * PIXELS_PER_UNIT
            return np.column_stack([SHOULDER_X + turned.real, GROUND - turned.imag]).astype(np.int32)

        picture = np.full((*SCREEN, 3), 245, np.uint8)
        stripes = (np.arange(SCREEN[1]) + self.distance * PIXELS_PER_UNIT) // 40 % 2
        picture[GROUND:] = (120 + 40 * stripes)[:, None]
        shoulder = 1j * BODY_HEIGHT
        body = pixels(0, shoulder, shoulder - BODY_LENGTH, -BODY_LENGTH)
        cv2.fillConvexPoly(picture, body, (60, 130, 240), cv2.LINE_AA)
        arm = pixels(shoulder, self._elbows[self.state], hand)
        cv2.polylines(picture, [arm], False, (230, 120, 30), 5, cv2.LINE_AA)
        return picture

    def _outcomes(self, state: int, turn: tuple[int, int]) -> Outcomes:
        joints = np.add(np.unravel_index(state, self._shape), turn)
        following = int(np.ravel_multi_index(tuple(joints), self._shape, mode="clip"))
        before, after = self._hands[state], self._hands[following]
        low, high = sorted((before.imag, after.imag))
        grounded = 1.0 if high <= 0 else 0.0 if low >= 0 else low / (low - high)  # a share of the move
        return [(1.0, following, float(grounded * (before.real - after.real)), False)]
