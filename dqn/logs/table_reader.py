"""Reads a table of logged play: a row for each step, in order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from dqn.envs.actions import Actions
from dqn.envs.wrappers import MASK
from dqn.errors import UserError, suggest
from dqn.experience import LoggedGames
from dqn.logs import columns
from dqn.logs.cells import MAX_CATEGORIES, Cells
from dqn.logs.columns import REQUIRED
from dqn.logs.log import Log
from dqn.logs.sheet import Sheet, open_sheet
from dqn.spaces import Piece, Spaces, folded

COUNTERS = (
    "step",
    "timestep",
    "time_step",
    "t",
)  # Where these columns mostly rise, they show the rows' order.
FLOAT32_RANGE = 1e4  # A number further than this many deviations from zero needs float64.


def read_table(
    path: Path, wanted: Spaces | None, stack: int | None, categories: Sequence[str], ignore: Sequence[str]
) -> Log:
    sheet = open_sheet(path)
    cells, by_folded = Cells(sheet), {name.casefold(): name for name in sheet.columns}
    for key, given in (("categories", categories), ("ignore", ignore)):
        for name in given:
            if name.casefold() not in by_folded:
                raise UserError(f"env.{key}: {path} has no column {name}. {suggest(name, sheet.columns)}")
    categories = [by_folded[name.casefold()] for name in categories]
    # Whether a step hit the time limit is not known when its action is chosen.
    left_out = {name.casefold() for name in (*ignore, "truncated")}
    names = [
        name
        for name, column in sheet.columns.items()
        if name not in REQUIRED and name.casefold() not in left_out and column.null_count < len(column)
    ]
    masks = [name for name in names if name.casefold().startswith(f"{MASK}.")]

    terminal = cells.truths("terminated")
    last = _ends_of_games(sheet, cells, terminal, [name for name in names if name.casefold() in COUNTERS])
    actions, action = _actions(sheet, cells, wanted, "action" in categories, len(masks))
    if wanted:
        spaces, (names, observation) = wanted, _as_the_env_shows(sheet, cells, names, masks, wanted)
    else:
        names = [name for name in names if name not in masks]
        frame, observation = _as_the_table_shows(sheet, cells, names, categories)
        frame = replace(frame, num_actions=actions.count, action_space=actions.to_json(False))
        spaces = columns.stacked(frame, stack)
    mask = _mask(sheet, cells, masks, action, actions.count)

    games = LoggedGames(observation, mask, action, cells.numbers("reward"), terminal, last)
    unused = [name for name in sheet.columns if name not in (*REQUIRED, *names, *masks)]
    notes = [f"These columns are left out: {', '.join(unused)}."] if unused else []
    if wanted:
        notes.append(f"The environment's observation is read from {', '.join(names[:20])}, in that order.")
    return Log(spaces, int(last.sum()), len(last), lambda: iter([games]), notes)


def _ends_of_games(sheet: Sheet, cells: Cells, terminal: np.ndarray, counters: list[str]) -> np.ndarray:
    """Which rows are the last of their game. It refuses rows that are out of order."""
    column, cure = (
        cells.filled("episode"),
        "Sort the rows by episode and then by time, with a new episode for each game.",
    )
    episode = pc.index_in(column, column.unique()).to_numpy()  # These are numbered as they first appear.
    if (back := np.flatnonzero(np.diff(episode) < 0) + 1).size:
        raise sheet.error(back[0], f"episode {column[back[0]]} goes on here, after rows of another. {cure}")
    last = np.append(np.diff(episode) > 0, True)
    if (early := np.flatnonzero(terminal & ~last)).size:
        raise sheet.error(early[0] + 1, f"episode {column[early[0]]} goes on after it terminated. {cure}")
    for name in (name for name in counters if not cells.is_text(name)):
        change = np.diff(cells.numbers(name))
        falls = np.flatnonzero((change < 0) & ~last[:-1]) + 1
        is_counter = (np.abs(change[~last[:-1]]) == 1).sum() >= (~last).sum() / 2
        if falls.size and is_counter:
            raise sheet.error(falls[0], f"{name} falls within a game. {cure} If it is no counter, rename it.")
    return last


def _actions(
    sheet: Sheet, cells: Cells, wanted: Spaces | None, as_text: bool, masked: int
) -> tuple[Actions, np.ndarray]:
    """What the numbered actions stand for, and each row's number."""
    is_text = as_text or cells.is_text("action")
    logged, index = (
        cells.categories("action") if is_text else np.unique(cells.numbers("action"), return_inverse=True)
    )
    values = (
        list(logged) if is_text else [int(x) if x.is_integer() else x for x in np.asarray(logged).tolist()]
    )
    if not wanted and len(values) > MAX_CATEGORIES:
        raise UserError(
            f"{sheet.path}: action takes {len(values):,} different values, and the limit is "
            f"{MAX_CATEGORIES:,}. Q-learning chooses among a few actions, so round them to those."
        )
    if wanted:
        actions = Actions.of(wanted)
    else:  # A mask also tells of the actions that were never taken.
        actions = Actions.of_labels(list(range(masked)) if masked > len(values) and not is_text else values)
    known = [folded(name) for name in actions.names()] if is_text else actions.cells().tolist()
    for place, value in enumerate(values):
        if (folded(value) if is_text else value) not in known:
            raise sheet.error(
                np.argmax(index == place),
                f"the action {value!r} is not one of {', '.join(map(str, known[:20]))}.",
            )
    return actions, np.array([known.index(folded(value) if is_text else value) for value in values])[index]


def _as_the_table_shows(
    sheet: Sheet, cells: Cells, names: list[str], categories: Sequence[str]
) -> tuple[Spaces, np.ndarray]:
    """Each column is a key of the observation. Those named x.0, x.1 and so on make up the array x."""
    if not names:
        raise UserError(f"{sheet.path} has no column for the observation, besides {', '.join(REQUIRED)}.")
    labels, values = {}, []
    for name in names:
        if name in categories or cells.is_text(name):
            labels[name], column = cells.categories(name)
        else:
            column = cells.numbers(name)
        values.append(column)
    is_wide = any(np.abs(column).max() > FLOAT32_RANGE * column.std() > 0 for column in values)
    dtype, pieces = "float64" if is_wide else "float32", []
    for stem, group in groupby(names, lambda name: name if name in labels else re.sub(r"\.\d+$", "", name)):
        members = list(group)
        if members == [f"{stem}.{index}" for index in range(len(members))]:
            pieces.append(Piece((stem,), (len(members),), dtype))
        else:
            pieces += [Piece.of_column(name, dtype, labels.get(name, ())) for name in members]
    observation = np.stack(values, axis=1, dtype=dtype, casting="unsafe")
    if [piece.name.casefold() for piece in pieces] == [columns.OBSERVATION] and not labels:
        return Spaces(pieces[0].shape, dtype, 0), observation.reshape(-1, *pieces[0].shape)
    return replace(Spaces.of_pieces(tuple(pieces), 0), is_table=True), observation


def _as_the_env_shows(
    sheet: Sheet, cells: Cells, names: list[str], masks: list[str], wanted: Spaces
) -> tuple[list[str], np.ndarray]:
    """The columns that are used, and the observations. Without keys, their order is enough to place them."""
    frame = columns.single_frame(wanted)
    expected, found = columns.observation_columns(frame), {name.casefold(): name for name in names}
    has_keys = any(isinstance(key, str) for piece in frame.pieces for key in piece.path)
    names = [name for name in names if name not in masks]
    if all(name.casefold() in found for name in expected):
        names = [found[name.casefold()] for name in expected]
    elif has_keys or len(names) != len(expected):
        raise UserError(
            f"{sheet.path} has the observation columns {', '.join(names[:12])}, but the environment shows "
            f"{len(expected)} numbers: {', '.join(expected[:12])}.\nName the columns so, or leave some "
            "out with env.ignore=[NAME]."
        )
    values, start = [cells.numbers(name) for name in names], 0
    for piece in columns.pieces_of(frame):
        is_bytes = (piece if frame.pieces else frame).dtype == "uint8"
        for offset, count in enumerate(piece.levels or [256] * piece.size * is_bytes):
            column = values[start + offset] = values[start + offset] - (
                piece.start[offset] if piece.start else 0
            )
            if (wrong := np.flatnonzero((column % 1 != 0) | (column < 0) | (column >= count))).size:
                raise sheet.error(
                    wrong[0], f"{names[start + offset]} is not one of the environment's {count} values."
                )
        start += piece.size
    return names, np.stack(values, axis=1, dtype=frame.dtype, casting="unsafe").reshape(-1, *frame.shape)


def _mask(sheet: Sheet, cells: Cells, names: list[str], action: np.ndarray, count: int) -> np.ndarray:
    if not names:
        return np.broadcast_to(True, (len(action), count))
    found = {name.casefold(): name for name in names}
    if found.keys() != set(expected := columns.mask_columns(count)):
        raise UserError(
            f"{sheet.path}: with {count} actions, the mask's columns are {expected[0]} to {expected[-1]}."
        )
    mask = np.column_stack([cells.truths(found[name]) for name in expected])
    if (illegal := np.flatnonzero(~mask[np.arange(len(action)), action])).size:
        raise sheet.error(illegal[0], "the mask forbids the action that was taken. Correct one of them.")
    return mask
