"""Opens a CSV or Parquet file as named columns, each of whose cells knows its row."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from dqn.errors import UserError
from dqn.logs.columns import REQUIRED

DELIMITERS = ",;\t|"
TITLE_ROWS = 50  # that may stand above the header


@dataclass
class Sheet:
    """A CSV file's cells are all text. `rows` holds their numbers, as a spreadsheet shows them."""

    path: Path
    columns: dict[str, Any]  # Arrow arrays. The required ones are named in lower case
    rows: np.ndarray
    delimiter: str = ""

    def error(self, index: Any, message: str) -> UserError:
        return UserError(f"{self.path}, row {self.rows[int(index)]:,}: {message}")


def open_sheet(path: Path) -> Sheet:
    """Empty rows are passed over, and so are columns without a name, such as the index that pandas writes."""
    try:
        names, cells, rows, delimiter = (
            _parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _csv(path)
        )
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (pa.ArrowException, csv.Error) as error:
        advice = " Save it as 'CSV UTF-8'." if "UTF8" in str(error) else ""
        raise UserError(f"{path} cannot be read: {str(error).splitlines()[0][:200]}.{advice}") from None
    names = [name.casefold() if name.casefold() in REQUIRED else name for name in map(str.strip, names)]
    if twice := [name for name, count in Counter(map(str.casefold, names)).items() if name and count > 1]:
        raise UserError(f"{path} has two columns named {twice[0]}. Rename or remove one.")
    if missing := [name for name in REQUIRED if name not in names]:
        where = f", row {rows[0] - 1}: the header" if delimiter and len(rows) else ": it"
        raise UserError(
            f"{path}{where} lacks the column {' and '.join(missing)}. It has {', '.join(names[:12])[:200]}.\n"
            f"A table of logged play needs {', '.join(REQUIRED)}, and columns for the observation."
        )
    is_index = ("Unnamed: ", "__index_level_")
    columns = {
        name: _tidied(column)
        for name, column in zip(names, cells, strict=True)
        if name and not name.startswith(is_index)
    }
    filled = reduce(pc.or_, map(pc.is_valid, columns.values()))
    columns = {name: column.filter(filled) for name, column in columns.items()}
    sheet = Sheet(path, columns, rows[filled.to_numpy(zero_copy_only=False)], delimiter)
    if not len(sheet.rows):
        raise UserError(f"{path} has no rows below its header.")
    return sheet


def _tidied(column: Any) -> Any:
    """Text loses the spaces around it, and an empty cell becomes null."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def _parquet(path: Path) -> tuple[list[str], list[Any], np.ndarray, str]:
    """A column of lists becomes a column for each place in them."""
    table = pyarrow.parquet.ParquetFile(path).read().flatten()
    names, cells = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not hasattr(column.type, "value_field"):
            names.append(name)
            cells.append(column)
            continue
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if (uneven := np.flatnonzero(lengths != lengths[:1])).size:
            raise UserError(f"{path}, row {uneven[0] + 1:,}: {name} is not as long as in the first row.")
        for place in range(lengths.max(initial=0)):
            names.append(f"{name}.{place}")
            cells.append(pc.list_element(column, place))
    return names, cells, np.arange(len(table)) + 1, ""


def _csv(path: Path) -> tuple[list[str], list[Any], np.ndarray, str]:
    above, delimiter, names = _find_header(path)
    blank: list[int] = []
    uneven: list[Any] = []

    def on_uneven_row(row: Any) -> str:
        if row.text.replace(delimiter, "").strip():
            uneven.append(row)
        blank.append(row.number)
        return "error" if uneven else "skip"

    numbered = [str(index) for index in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            path,
            # Only a single thread knows the number of each row.
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=above, column_names=numbered),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.large_string())),
        ).slice(1)
    except pa.ArrowInvalid:
        if not uneven:
            raise
        raise UserError(
            f"{path}, row {uneven[0].number:,}: it has {uneven[0].actual_columns} cells, but the header has "
            f"{len(names)}. Complete or remove the row, and quote any cell that holds a '{delimiter}'."
        ) from None
    rows = np.arange(len(table) + len(blank)) + above + 2
    return names, table.columns, rows[~np.isin(rows, blank)], delimiter


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The count of lines above the header, its delimiter and its names. It has the most required names."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(io.StringIO(file.read(2**20)), TITLE_ROWS)) or [""]
    candidates = [
        (index, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for index, line in enumerate(lines)
        for delimiter in DELIMITERS
    ]
    return max(
        candidates, key=lambda found: len({name.strip().casefold() for name in found[2]} & {*REQUIRED})
    )
