"""A table in four formats. In each, text stays text, whatever a run is called."""

import csv
import html
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Cell = str | int | float | None

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
}
LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass
class Table:
    name: str
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def csv(self) -> str:
        """Numbers in full. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

        def cell(value: Cell) -> Cell:
            if isinstance(value, str):
                return f"'{value}" if re.match(r"\s*[-+=@]|[\t\r]", value) else value
            return None if _is_blank(value) else value

        with io.StringIO() as file:
            csv.writer(file).writerows([map(cell, row) for row in (self.header, *self.rows)])
            return file.getvalue()

    def markdown(self) -> str:
        header, *rows = self._cells(lambda text: re.sub(r"[\\`*_\[\]<>|&~$!:@]", r"\\\g<0>", text))
        rule = ["---:" if is_number else "---" for is_number in self._numeric()]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """It needs the booktabs package."""
        header, *rows = (
            " & ".join(row) + r" \\" for row in self._cells(lambda text: text.translate(str.maketrans(LATEX)))
        )
        columns = "".join("r" if is_number else "l" for is_number in self._numeric())
        lines = [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        classes = [' class="number"' if is_number else "" for is_number in self._numeric()]

        def line(row: list[str], tag: str) -> str:
            cells = (f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(classes, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>\n"

        header, *rows = self._cells(html.escape)
        return f"<table>\n{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"

    def _numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[column], str) for row in self.rows) for column in range(len(self.header))
        ]

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [
            [escape(one_line(value)) if isinstance(value, str) else _number(value) for value in row]
            for row in (self.header, *self.rows)
        ]


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _is_blank(value: float | None) -> bool:
    return value is None or math.isnan(value)


def _number(value: float | None) -> str:
    if value is None or _is_blank(value):
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
