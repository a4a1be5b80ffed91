"""A grid with walls, exits and slippery moves (Russell and Norvig, chapter 17)."""

import math
import re

import cv2
import numpy as np

from dqn.envs.own.finite import FiniteEnv, Outcomes
from dqn.errors import UserError

CLASSIC = ". . . +1 / . # . -1 / S . . ."
FLOOR, WALL, START = ".", "#", "S"
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left
MAX_CELLS = 2500
PICTURE_SIDE = 480
WHITE, GREY, GREEN, RED, BLUE = (255, 255, 255), (110, 110, 110), (30, 150, 70), (200, 50, 50), (60, 130, 240)


class Gridworld(FiniteEnv):
    """A move slips to either side with probability `noise / 2`, and pays `living_reward`.

    A number is an exit: any action there pays that number and ends the game.
    """

    def __init__(
        self,
        layout: str | list[str] = CLASSIC,
        noise: float = 0.2,
        living_reward: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        if not (_is_number(noise) and 0 <= float(noise) <= 1):
            raise UserError(f"env.kwargs.noise={noise}: should be a number from 0 to 1.")
        if not _is_number(living_reward):
            raise UserError(f"env.kwargs.living_reward={living_reward}: should be a number.")
        self._grid, self._noise, self._living_reward = _parse(layout), float(noise), float(living_reward)
        self._cells = [cell for cell in np.ndindex(self._grid.shape) if self._grid[cell] != WALL]
        self._states = {cell: state for state, cell in enumerate(self._cells)}
        self._side = min(max(PICTURE_SIDE // max(self._grid.shape), 20), 96)
        super().__init__(
            [[self._outcomes(cell, action) for action in range(len(MOVES))] for cell in self._cells],
            [state for cell, state in self._states.items() if self._grid[cell] == START],
            render_mode,
        )

    def draw(self) -> np.ndarray:
        exits = [float(self._grid[cell]) if self._is_exit(cell) else 0.0 for cell in self._cells]
        picture = self._draw_cells(np.array(exits), [self._is_exit(cell) for cell in self._cells])
        cv2.circle(picture, self._centre(self._cells[self.state]), self._side // 4, BLUE, -1, cv2.LINE_AA)
        return picture

    def draw_values(self, q: np.ndarray) -> np.ndarray:
        """Each state's value, and an arrow for its greedy action. `q` is [states, actions]."""
        picture = self._draw_cells(q.max(1), [self._side >= 40] * len(q))
        for cell, action in zip(self._cells, q.argmax(1), strict=True):
            if not self._is_exit(cell):
                ahead = np.array(MOVES[action][::-1]) * self._side
                corners = [0.45 * ahead, *(0.32 * ahead + side * ahead[::-1] for side in (-0.1, 0.1))]
                cv2.fillConvexPoly(picture, (np.array(corners) + self._centre(cell)).astype(np.int32), WHITE)
        return picture

    def _outcomes(self, cell: tuple[int, ...], action: int) -> Outcomes:
        state = self._states[cell]
        if self._is_exit(cell):
            return [(1.0, state, float(self._grid[cell]), True)]
        outcomes = []
        for turn, chance in ((0, 1 - self._noise), (1, self._noise / 2), (-1, self._noise / 2)):
            down, right = MOVES[(action + turn) % len(MOVES)]
            following = self._states.get((cell[0] + down, cell[1] + right), state)
            outcomes.append((chance, following, self._living_reward, False))
        return [outcome for outcome in outcomes if outcome[0]]

    def _is_exit(self, cell: tuple[int, ...]) -> bool:
        return self._grid[cell] not in (FLOOR, WALL, START)

    def _centre(self, cell: tuple[int, ...]) -> tuple[int, int]:
        return int((cell[1] + 0.5) * self._side), int((cell[0] + 0.5) * self._side)

    def _draw_cells(self, values: np.ndarray, labelled: list[bool]) -> np.ndarray:
        side, largest = self._side, np.abs(values).max() or 1
        picture = np.full((*np.multiply(self._grid.shape, side), 3), GREY, np.uint8)
        for cell, value, has_label in zip(self._cells, values, labelled, strict=True):
            top, left = cell[0] * side, cell[1] * side
            colour = np.multiply(GREEN if value > 0 else RED, abs(value) / largest)
            picture[top + 1 : top + side - 1, left + 1 : left + side - 1] = colour
            if has_label:
                text, font = f"{value:.2f}", (cv2.FONT_HERSHEY_SIMPLEX, side / 170)
                (width, height), _ = cv2.getTextSize(text, *font, 1)
                x, y = self._centre(cell)
                cv2.putText(picture, text, (x - width // 2, y + height // 2), *font, WHITE, 1, cv2.LINE_AA)
        return picture


def _parse(layout: str | list[str]) -> np.ndarray:
    """Rows end at a line break or a slash, and white space separates their cells."""
    text = "/".join(map(str, layout)) if isinstance(layout, list) else str(layout)
    rows = [line.split() for line in re.split(r"[/\n]", text.replace("−", "-").upper()) if line.strip()]

    def refuse(cause: str) -> UserError:
        return UserError(f"env.kwargs.layout: {cause}. A layout looks like '{CLASSIC}'.")

    if sum(map(len, rows)) > MAX_CELLS:
        raise refuse(f"it has more than {MAX_CELLS:,} cells")
    for number, row in enumerate(rows, 1):
        for cell in row:
            if cell not in (FLOOR, WALL, START) and not _is_number(cell):
                raise refuse(
                    f"row {number} has {cell!r}, but cells are ., #, S or numbers, set apart by spaces"
                )
        if len(row) != len(rows[0]):
            raise refuse(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    if not any(START in row for row in rows):
        raise refuse("it has no start, S")
    return np.array(rows)


def _is_number(value: str | float) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError):
        return False
