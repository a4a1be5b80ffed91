"""Chooses the reader for a path."""

from collections.abc import Sequence
from pathlib import Path

from dqn.errors import UserError
from dqn.logs.log import Log, require
from dqn.spaces import Spaces

TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def read_log(
    name: str, wanted: Spaces | None, stack: int | None, categories: Sequence[str], ignore: Sequence[str]
) -> Log:
    """`wanted` are the spaces of the environment that it must be a log of, if there is one."""
    path = Path(name).expanduser()
    if not path.exists():
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise UserError(f"env.data={name}: there is no such file or folder{where}.")
    if path.is_dir():
        if categories or ignore:
            raise UserError(f"env.categories and env.ignore name a table's columns, but {name} is a folder.")
        require("Minari dataset")
        from dqn.logs.minari_reader import read_minari

        return read_minari(path, wanted, stack)
    if path.suffix.lower() not in TABLES:
        raise UserError(
            f"env.data={name}: it should be a .csv or .parquet table, or a Minari dataset's folder."
        )
    require("table")
    from dqn.logs.table_reader import read_table

    return read_table(path, wanted, stack, categories, ignore)
