"""What an environment shows and accepts, in the one form that agents and replay see."""

import math
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import getitem
from typing import Any

import numpy as np

MIN_PICTURE_SIDE = {2: 16, 3: 5}  # by the number of axes. Smaller arrays are tables of numbers
NUMBERS = (
    "numbers"  # the name of all that is no picture, in an observation that has pictures among its pieces
)


@dataclass(frozen=True)
class Piece:
    """One array or category in a `Dict` or `Tuple` observation. Most fields are as in `Spaces`."""

    path: tuple[str | int, ...]  # its keys in the dictionaries and tuples around it
    shape: tuple[int, ...]
    dtype: str = "float32"
    levels: tuple[int, ...] = ()  # for categories: how many values each number takes
    start: tuple[int, ...] = ()  # and its first value
    stacked: bool = False
    is_picture: bool = False
    channels_last: bool = False
    brightest: int = 255
    labels: tuple[str, ...] = ()  # for a table's column of categories: the word for each

    @classmethod
    def of_column(cls, name: str, dtype: str, labels: tuple[str, ...]) -> "Piece":
        return cls((name,), (), dtype, (len(labels),) if labels else (), labels=labels)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def spaces(self) -> "Spaces":
        """The spaces of an environment that showed this piece alone."""
        reading = {key: getattr(self, key) for key in ("is_picture", "channels_last", "brightest")}
        return Spaces(self.shape, self.dtype, 0, self.stacked, **reading)

    def read(self, observation: Any) -> Any:
        value = reduce(getitem, self.path, observation)
        return np.vectorize(self._number_of, [int])(np.asarray(value, object)) if self.labels else value

    def _number_of(self, label: Any) -> int:
        if (number := self._numbers.get(folded(label))) is None:
            raise ValueError(
                f"{self.name} is {label!r}, but its logs have only {', '.join(self.labels[:20])}"
            )
        return number

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {folded(label): number for number, label in enumerate(self.labels)}


def folded(label: Any) -> str:
    """What two spellings of a category have in common. A single letter keeps its case, as in chess."""
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    text = unicodedata.normalize("NFKC", text).strip()
    text = text.rstrip(".\0") or text
    return text.casefold() if len(text) > 1 else text


@dataclass(frozen=True)
class Spaces:
    """Describes one encoded observation, and counts the actions. A batch has one more axis in front.

    A `Box` stays the array that it is. Any other observation is cut into `pieces`, which are joined into one
    vector. If some pieces are pictures, the observation is instead a dictionary of arrays, its `parts`: each
    picture under its own key, and the vector under "numbers". NumPy holds that as a structured array.
    """

    shape: tuple[int, ...]
    dtype: Any
    num_actions: int
    stacked: bool = False  # the first axis holds the latest frames, with zeros before a game's first
    pieces: tuple[Piece, ...] = ()  # pictures come last
    bounds: tuple[tuple[float, float], ...] = ()  # of each number, where there are few
    action_space: str = ""  # JSON that says what the numbered actions stand for; empty if only themselves
    is_picture: bool = None  # type: ignore[assignment]  # by default, the shape decides these two
    channels_last: bool = None  # type: ignore[assignment]
    brightest: int = 255  # the largest value of bytes
    is_table: bool = False  # The pieces are a table's columns, so a row may also be given in their order.

    def __post_init__(self) -> None:
        frame = self.frame_shape
        settled: dict[str, Any] = {}
        if self.is_picture is None:
            settled["is_picture"] = len(frame) in (2, 3) and sorted(frame)[-2] >= MIN_PICTURE_SIDE[len(frame)]
        if self.channels_last is None:
            settled["channels_last"] = len(frame) == 3 and frame[2] < frame[0]
        if self.parts:
            settled |= {"shape": (), "dtype": [(name, p.dtype, p.shape) for name, p in self.parts.items()]}
        for key, value in settled.items():
            object.__setattr__(self, key, value)

    @classmethod
    def of_pieces(cls, pieces: tuple[Piece, ...], num_actions: int) -> "Spaces":
        dtype = "float64" if any(piece.dtype == "float64" for piece in pieces) else "float32"
        return cls((sum(piece.size for piece in pieces),), dtype, num_actions, pieces=pieces)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Spaces":
        def frozen(value: Any) -> Any:
            if isinstance(value, dict):
                return Piece(**{key: frozen(item) for key, item in value.items()})
            return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

        return cls(**{key: frozen(value) for key, value in fields.items()})

    @cached_property
    def parts(self) -> dict[str, "Spaces"]:
        """The spaces of each array in the dictionary. It is empty where an observation is one array."""
        pictures = {self.key_of(piece): piece.spaces for piece in self.pieces if piece.is_picture}
        others = tuple(piece for piece in self.pieces if not piece.is_picture)
        return {NUMBERS: Spaces.of_pieces(others, 0), **pictures} if pictures and others else pictures

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.shape[1:] if self.stacked else self.shape

    @property
    def is_image(self) -> bool:
        """Whether it has rows and columns, so that convolutions could be asked for."""
        return self.is_picture or len(self.frame_shape) in (2, 3)

    def as_numbers(self) -> "Spaces":
        """The spaces of the same observation with its pictures flattened into the vector."""
        pieces = tuple(replace(piece, is_picture=False) for piece in self.pieces)
        return replace(Spaces.of_pieces(pieces, self.num_actions), bounds=self.bounds) if self.parts else self

    def encode(self, observation: Any) -> Any:
        """Turns an observation as Gymnasium gives it, or a batch of them, into an array."""
        if not self.pieces:
            return observation
        if self.is_table:
            observation = self._by_column(observation)
        if self.parts:
            arrays = {self.key_of(p): np.asarray(p.read(observation)) for p in self.pieces if p.is_picture}
            if NUMBERS in self.parts:
                arrays[NUMBERS] = self.parts[NUMBERS].encode(observation)
            name, array = next(iter(arrays.items()))
            record = np.zeros(array.shape[: array.ndim - len(self.parts[name].shape)], self.dtype)
            for name, array in arrays.items():
                record[name] = array.reshape(record[name].shape)
            return record
        columns = []
        for piece in self.pieces:
            array = np.asarray(piece.read(observation), self.dtype)
            flat = array.reshape(*array.shape[: array.ndim - len(piece.shape)], piece.size)
            columns.append(flat - np.array(piece.start, self.dtype) if any(piece.start) else flat)
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=-1)

    def describe(self) -> str:
        """A sentence that tells the user how observations are read."""
        pieces = [f"{p.name or 'it'} is {_reading(p.spaces, p.levels)}" for p in self.pieces if p.path]
        whole = _reading(self, self.pieces[0].levels if self.pieces else ())
        is_open = any(each.is_image for each in (self, *(p.spaces for p in self.pieces if not p.levels)))
        shown = "; ".join(pieces[:8]) + (f"; and {len(pieces) - 8} more" if pieces[8:] else "")
        return f"Observation: {shown or whole}.{' wrappers.observation overrules that.' if is_open else ''}"

    def _by_column(self, row: Any) -> dict[str, Any]:
        """A row, or rows, by the names of the pieces. Names count in any letter case."""
        if hasattr(row, "keys"):
            keys = {str(key).strip().casefold(): key for key in row.keys()}  # noqa: SIM118
            if missing := [piece.name for piece in self.pieces if piece.name.casefold() not in keys]:
                raise ValueError(f"it lacks {', '.join(missing)}")
            return {piece.name: row[keys[piece.name.casefold()]] for piece in self.pieces}
        cells = np.asarray(row, object)
        if cells.shape[-1:] != self.shape:
            raise ValueError(
                f"it should have the {self.shape[0]} columns {', '.join(p.name for p in self.pieces)}"
            )
        parts = np.split(cells, np.cumsum([piece.size for piece in self.pieces[:-1]], dtype=int), -1)
        return {p.name: part if p.shape else part[..., 0] for p, part in zip(self.pieces, parts, strict=True)}

    @staticmethod
    def key_of(piece: Piece) -> str:
        return f"{piece.name}_picture" if piece.name == NUMBERS else piece.name


def _reading(spaces: Spaces, levels: tuple[int, ...]) -> str:
    if levels:
        return f"one of {levels[0]:,} categories" if len(levels) == 1 else f"{len(levels):,} categories"
    frame = spaces.frame_shape
    size, stack = (
        "x".join(map(str, frame)) or "1",
        f", in a stack of {spaces.shape[0]}" if spaces.stacked else "",
    )
    if spaces.is_picture:
        channels = f" with channels {'last' if spaces.channels_last else 'first'}" if len(frame) > 2 else ""
        return f"a {size} picture{channels}{stack}"
    return (
        f"a {size} table of numbers{stack}"
        if len(frame) > 1
        else f"{size} number{'s' * (size != '1')}{stack}"
    )
