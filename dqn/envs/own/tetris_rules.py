"""The rules of Tetris, compiled with Numba. A board is 20 rows, bottom first, with a bit per column."""

import numpy as np

from dqn.runtime.jit import jit

WIDTH, HEIGHT, ROTATIONS = 10, 20, 4
ACTIONS = ROTATIONS * WIDTH  # rotation * WIDTH + the piece's leftmost column
FULL_ROW = 2**WIDTH - 1
FEATURES = 22
PIECES = ("XXXX", "XX/XX", "XXX/.X.", ".XX/XX.", "XX./.XX", "X../XXX", "..X/XXX")


def _shapes() -> np.ndarray:
    """The rows of each piece in each of its distinct rotations, bottom first. Other rotations are empty."""
    shapes = np.zeros((len(PIECES), ROTATIONS, 4), np.int64)
    for piece, drawing in enumerate(PIECES):
        cells = np.array([[cell == "X" for cell in row] for row in drawing.split("/")])
        for rotation in range(ROTATIONS):
            turned = np.rot90(cells, -rotation)
            if rotation and np.array_equal(turned, cells):
                break
            shapes[piece, rotation, : len(turned)] = turned[::-1] @ 2 ** np.arange(turned.shape[1])
    return shapes


SHAPES = _shapes()


@jit
def landing_row(board: np.ndarray, piece: int, action: int) -> int:
    """Where the bottom of a dropped piece comes to rest. -1 if it would stick out at the side or the top."""
    shape, column = SHAPES[piece, action // WIDTH], action % WIDTH
    if not shape[0] or (shape[0] | shape[1] | shape[2] | shape[3]) << column > FULL_ROW:
        return -1
    row = HEIGHT
    while row > 0 and not board[row - 1]:
        row -= 1
    while row > 0:
        overlap = 0
        for level in range(min(4, HEIGHT - row + 1)):
            overlap |= board[row - 1 + level] & shape[level] << column
        if overlap:
            break
        row -= 1
    return row if row + np.count_nonzero(shape) <= HEIGHT else -1


@jit
def drop(board: np.ndarray, piece: int, action: int) -> int:
    """Place the piece and clear full lines. Returns their count, or -1 and no change if it is illegal."""
    bottom = landing_row(board, piece, action)
    if bottom < 0:
        return -1
    for level in range(min(4, HEIGHT - bottom)):
        board[bottom + level] |= SHAPES[piece, action // WIDTH, level] << action % WIDTH
    kept = bottom
    for row in range(bottom, HEIGHT):
        if board[row] != FULL_ROW:
            board[kept] = board[row]
            kept += 1
    board[kept:] = 0
    return HEIGHT - kept


@jit
def observe(board: np.ndarray, piece: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells followed by the piece, one-hot; and the legal actions."""
    observation, mask = np.zeros(HEIGHT * WIDTH + len(PIECES), np.int8), np.zeros(ACTIONS, np.int8)
    for cell in range(HEIGHT * WIDTH):
        observation[cell] = board[cell // WIDTH] >> cell % WIDTH & 1
    observation[HEIGHT * WIDTH + piece] = 1
    for action in range(ACTIONS):
        mask[action] = landing_row(board, piece, action) >= 0
    return observation, mask


@jit
def describe(board: np.ndarray, features: np.ndarray) -> None:
    """Write 10 column heights, 9 differences of neighbours, the greatest height, the holes, and 1."""
    covered = holes = 0
    for row in range(HEIGHT - 1, -1, -1):
        if covered or board[row]:
            tops, gaps = board[row] & ~covered, covered & ~board[row]
            covered |= tops
            while gaps:
                gaps, holes = gaps & gaps - 1, holes + 1
            for column in range(WIDTH if tops else 0):
                if tops >> column & 1:
                    features[column] = row + 1
                    features[-3] = max(features[-3], row + 1)
    for column in range(WIDTH - 1):
        features[WIDTH + column] = abs(features[column] - features[column + 1])
    features[-2], features[-1] = holes, 1


@jit
def afterstates(observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each observation and action: the features of the board that it leaves, and the lines it clears."""
    features = np.zeros((len(observations), ACTIONS, FEATURES))
    lines = np.zeros((len(observations), ACTIONS))
    board, after = np.zeros(HEIGHT, np.int64), np.zeros(HEIGHT, np.int64)
    for index in range(len(observations)):
        observation = observations[index]
        board[:] = 0
        for cell in range(HEIGHT * WIDTH):
            board[cell // WIDTH] |= (observation[cell] > 0) << cell % WIDTH
        piece = observation[HEIGHT * WIDTH :].argmax()
        for action in range(ACTIONS):
            for row in range(HEIGHT):
                after[row] = board[row]
            cleared = drop(after, piece, action)
            if cleared >= 0:
                lines[index, action] = cleared
                describe(after, features[index, action])
    return features, lines
