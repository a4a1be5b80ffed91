"""Logged play, whichever file it came from."""

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from dqn.errors import UserError
from dqn.experience import LoggedGames
from dqn.spaces import Spaces

PACKAGES = {"table": ["pyarrow"], "Minari dataset": ["minari", "h5py"]}


@dataclass(frozen=True)
class Log:
    """`chunks` gives whole games, a few at a time, so that pictures need never all be in memory raw."""

    spaces: Spaces
    games: int
    rows: int  # at most
    chunks: Callable[[], Iterator[LoggedGames]]
    notes: list[str] = field(default_factory=list)  # on how it was read


def require(kind: str) -> None:
    if not all(map(importlib.util.find_spec, packages := PACKAGES[kind])):
        raise UserError(f"A {kind} needs more packages. Install them with: pip install {' '.join(packages)}")
