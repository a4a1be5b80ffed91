"""The finished training games, and their table `episodes.csv`."""

from array import array
from pathlib import Path

import numpy as np

from dqn.runs.files import write_atomically

COLUMNS = ("step", "seconds", "return", "length")


class Episodes:
    """The checkpoint holds the games too, so the table is rewritten from it and never doubles back."""

    def __init__(self, path: Path, saved: np.ndarray | None = None) -> None:
        self._path = path
        self._unwritten: list[str] = []
        rows = [] if saved is None else saved.tolist()
        self._values = array("d", (value for row in rows for value in row))
        write_atomically(path, "".join([",".join(COLUMNS) + "\n", *(_line(*row) for row in rows)]).encode())

    def add(self, step: int, seconds: float, score: float, length: int) -> None:
        self._values.extend((step, seconds, score, length))
        self._unwritten.append(_line(step, seconds, score, length))

    def flush(self) -> None:
        with self._path.open("ab") as file:
            file.write("".join(self._unwritten).encode())
        self._unwritten.clear()

    def recent_score(self, games: int) -> float | None:
        scores = self._values[-games * len(COLUMNS) :][COLUMNS.index("return") :: len(COLUMNS)]
        return sum(scores) / len(scores) if scores else None

    def as_array(self) -> np.ndarray:
        return np.array(self._values).reshape(-1, len(COLUMNS))


def _line(step: float, seconds: float, score: float, length: float) -> str:
    return f"{step:.0f},{seconds:.3f},{score!r},{length:.0f}\n"
