"""Reads a sheet's columns as numbers, truth values or categories, however a spreadsheet has spelt them."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqn.logs.sheet import Sheet
from dqn.spaces import folded

TRUTHS = {"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0}
ANSWERS = TRUTHS | {"yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}
MAX_CATEGORIES = 1000

# With this mark for decimals, and perhaps the other between thousands.
NUMBER = {
    point: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?$"
    for point, other in (".,", ",.")
}
LOOKS_NUMERIC = r"^[^\pL\d]{0,3}\d"


class Cells:
    """Each method takes the name of a column, and refuses its first bad cell by its row."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def filled(self, name: str) -> Any:
        column = self._sheet.columns[name]
        if column.null_count:
            row = pc.index(pc.is_null(column), True).as_py()
            raise self._sheet.error(row, f"{name} is empty. Fill it in, or remove that game.")
        return column

    def is_text(self, name: str) -> bool:
        """Whether it holds words. Among numbers, a word such as n/a is a mistake and not a category."""
        if not _is_string(column := self.filled(name)):
            return False
        sample = column.take(np.linspace(0, len(column) - 1, min(len(column), 1000), dtype=int))
        is_numeric = pc.mean(pc.match_substring_regex(sample, LOOKS_NUMERIC)).as_py() >= 0.5
        return not (is_numeric or {word.casefold() for word in column.unique().to_pylist()} <= TRUTHS.keys())

    def numbers(self, name: str) -> np.ndarray:
        column = self.filled(name)
        if _is_string(column):
            is_truth = column[0].as_py().casefold() in TRUTHS
            return self.truths(name).astype(float) if is_truth else self._finite(name, self._parsed(name))
        if not any(
            test(column.type)
            for test in (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        ):
            raise self._bad(name, 0, "a number")
        return self._finite(name, column.cast(pa.float64(), safe=False).to_numpy())

    def truths(self, name: str) -> np.ndarray:
        column = self.filled(name)
        if not _is_string(column):
            values = self.numbers(name)
        else:
            spellings, codes = _distinct(column)
            known = ANSWERS | {"1": 1, "0": 0}
            whole = (
                word.casefold().replace(",", ".").removesuffix(".00").removesuffix(".0") for word in spellings
            )
            values = np.array([known.get(word, -1) for word in whole])[codes]
        if (wrong := np.flatnonzero((values != 0) & (values != 1))).size:
            raise self._bad(name, wrong[0], "true or false")
        return values.astype(bool)

    def categories(self, name: str) -> tuple[tuple[str, ...], np.ndarray]:
        """The labels in order, each in its commonest spelling, and the number of each row's."""
        spellings, codes = _distinct(self.filled(name).cast(pa.large_string()))
        if len(spellings) > MAX_CATEGORIES:
            raise self._sheet.error(
                np.argmax(codes == MAX_CATEGORIES),
                f"{name} now has over {MAX_CATEGORIES:,} different values, which is too many for categories. "
                f"Group them, or leave the column out with env.ignore=[{name}].",
            )
        labels = {
            folded(spellings[code]): spellings[code] for code in np.bincount(codes).argsort(kind="stable")
        }
        order = sorted(labels)
        numbers = np.array([order.index(folded(spelling)) for spelling in spellings])
        return tuple(labels[key] for key in order), numbers[codes]

    def _parsed(self, name: str) -> np.ndarray:
        text = _plain(self._sheet.columns[name])
        readable = {mark: _matches(text, pattern) for mark, pattern in NUMBER.items()}
        marks = [mark for mark in NUMBER if readable[mark].all()]
        if len(marks) == 2:  # Its numbers are whole, or all like 1,234.
            marked = _matches(text, "[.,]")
            marks = self._decimal_marks if marked.any() else ["."]
            if len(marks) != 1:
                cure = "Save the numbers with no mark between thousands, or with more or fewer decimals."
                raise self._bad(
                    name, marked.argmax(), "clear: that mark could set off thousands or decimals", cure
                )
        elif not marks:
            raise self._bad(name, max(readable.values(), key=np.count_nonzero).argmin(), "a number")
        text = pc.replace_substring(text, "," if marks == ["."] else ".", "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()

    @cached_property
    def _decimal_marks(self) -> list[str]:
        """Those that the file's other numbers show. Between commas, it is usually the point."""
        marks = set()
        for text in map(_plain, filter(_is_string, self._sheet.columns.values())):
            point, comma = (_matches(text, pattern) for pattern in NUMBER.values())
            marks |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
        return sorted(marks) or ["."] * (self._sheet.delimiter in ("", ","))

    def _finite(self, name: str, values: np.ndarray) -> np.ndarray:
        if not (finite := np.abs(values) < np.finfo(np.float32).max).all():
            raise self._bad(name, finite.argmin(), "a finite number", "Correct it, or remove that game.")
        return values

    def _bad(self, name: str, index: Any, wanted: str, cure: str = "") -> Exception:
        value = str(self._sheet.columns[name][int(index)].as_py())[:40]
        if not cure and name not in ("reward", "terminated"):
            cure = f"Correct it, or read the column with env.categories=[{name}] or env.ignore=[{name}]."
        return self._sheet.error(
            index, f"{name} is {value!r}, which is not {wanted}. {cure or 'Correct it.'}"
        )


def _is_string(column: Any) -> bool:
    return pa.types.is_large_string(column.type)


def _plain(text: Any) -> Any:
    """Without spaces or apostrophes between thousands, and with an ordinary minus sign."""
    if not pc.any(pc.match_substring_regex(text, r"[^-+.,\deE]")).as_py():
        return text
    return pc.replace_substring(pc.replace_substring_regex(text, r"[\pZ'’](\d{3})", r"\1"), "−", "-")


def _matches(text: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy()


def _distinct(column: Any) -> tuple[list[str], np.ndarray]:
    values = column.unique()
    return values.to_pylist(), pc.index_in(column, values).to_numpy()
