"""The columns that stand for an observation and its mask in a table."""

from dataclasses import replace

from dqn.envs.actions import Actions
from dqn.envs.wrappers import MASK
from dqn.errors import UserError
from dqn.spaces import Piece, Spaces

OBSERVATION = "observation"
REQUIRED = ("episode", "action", "reward", "terminated")
TAKEN = (*REQUIRED, "truncated")
MAX_COLUMNS = 2000


def single_frame(spaces: Spaces) -> Spaces:
    """Logs hold each frame once, and stacks are put together when they are read."""
    if spaces.pieces and Actions.of(spaces).stacked_masks:
        raise UserError(
            "wrappers.stack: logs can be stacked only if the observation is one array. Leave it out."
        )
    return replace(spaces, shape=spaces.frame_shape, stacked=False, bounds=()) if spaces.stacked else spaces


def stacked(frame: Spaces, depth: int | None) -> Spaces:
    if depth and frame.pieces:
        raise UserError(
            "wrappers.stack: logs can be stacked only if the observation is one array, as with columns named "
            "observation.0, observation.1 and so on. Leave it out."
        )
    return replace(frame, shape=(depth, *frame.shape), stacked=True, bounds=()) if depth else frame


def pieces_of(frame: Spaces) -> tuple[Piece, ...]:
    return frame.pieces or (Piece((), frame.shape),)


def observation_columns(frame: Spaces) -> list[str]:
    """A name for each number, in the order of the encoded observation."""
    pieces = pieces_of(frame)
    if frame.parts or sum(piece.size for piece in pieces) > MAX_COLUMNS:
        raise UserError(
            f"This observation has pictures or over {MAX_COLUMNS:,} numbers, which no table holds. "
            "Use a Minari dataset: a folder, whose name does not end in .csv or .parquet."
        )
    names = []
    for piece in pieces:
        # A spreadsheet would take a name that starts with a sign for a formula.
        is_free = piece.name[:1].isalpha() and piece.name.casefold() not in TAKEN
        name = piece.name if is_free else f"{OBSERVATION}.{piece.name}".rstrip(".")
        names += [f"{name}.{index}" for index in range(piece.size)] if piece.shape else [name]
    return names


def mask_columns(num_actions: int) -> list[str]:
    return [f"{MASK}.{number}" for number in range(num_actions)]
