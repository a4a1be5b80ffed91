"""Writes a study's tables and plots, and one page that holds them all."""

import base64
import html
import os
import re
from pathlib import Path

from dqn.analysis.comparison import compare
from dqn.analysis.plots import Plot, make_plots
from dqn.analysis.study import read_study
from dqn.analysis.table import Table
from dqn.analysis.tables import make_tables
from dqn.errors import UserError
from dqn.runs.files import write_atomically

PAGE = "index.html"
MARK = '<meta name="generator" content="dqn report">'
HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{MARK}
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }}
h2 {{ font-size: 1.1rem; margin: 2rem 0 0.3rem }}
p {{ color: #555; margin: 0.3rem 0 }}
div {{ overflow: auto; max-height: 34rem }}
img {{ max-width: 100% }}
table {{ border-collapse: collapse }}
th, td {{ padding: 0.2rem 0.7rem; text-align: left; border-bottom: 1px solid #ddd }}
th {{ position: sticky; top: 0; background: white }}
.number {{ text-align: right; font-variant-numeric: tabular-nums }}
</style>
"""


def report(folder: str | os.PathLike[str], output: str | os.PathLike[str] = "report") -> Path:
    """Tables and plots for every run under `folder`. Returns the path of the page."""
    folder, output = Path(folder).expanduser(), Path(output).expanduser()
    study = read_study(folder)
    comparisons = compare(study.trials)
    tables, plots = make_tables(study, comparisons), make_plots(study.trials, comparisons)
    files = {f"{plot.name}.png": plot.png for plot in plots}
    for table in tables:
        files[f"{table.name}.csv"] = table.csv().encode(errors="replace")
        files[f"{table.name}.md"] = table.markdown().encode()
        files[f"{table.name}.tex"] = table.latex().encode()
    page = _page(folder.resolve().name, tables, plots).encode(errors="replace")

    earlier = _files_of_earlier_report(output)
    for name in sorted({PAGE, *files} - earlier):
        if (output / name).exists():
            raise UserError(
                f"{output / name} is not from an earlier report, and would be lost. Use another folder."
            )
    output.mkdir(parents=True, exist_ok=True)
    # The page comes first and lists the other files, so that even half a report is known as one.
    write_atomically(output / PAGE, page + f"<!-- files: {' '.join(files)} -->\n".encode())
    for name, data in files.items():
        write_atomically(output / name, data)
    for name in earlier - {PAGE, *files}:  # a plot of runs that are gone must not pass for a present one
        (output / name).unlink(missing_ok=True)
    return output / PAGE


def _files_of_earlier_report(output: Path) -> set[str]:
    page = (output / PAGE).read_text(encoding="utf-8", errors="replace") if (output / PAGE).is_file() else ""
    listed = re.search(r"<!-- files: ([\w. ]*) -->", page)
    return {PAGE, *listed[1].split()} if MARK in page and listed else set()


def _page(name: str, tables: list[Table], plots: list[Plot]) -> str:
    def show(table: Table) -> str:
        return (
            f"<h2>{table.title}</h2>\n<p>{html.escape(table.note)}</p>\n<div>{table.html()}</div>"
            if table.rows
            else ""
        )

    *results, runs = tables
    parts = [f"<title>{html.escape(name)}</title>\n<h1>{html.escape(name)}</h1>", *map(show, results)]
    for plot in plots:
        title, data = html.escape(plot.title), base64.b64encode(plot.png).decode()
        parts.append(f'<h2>{title}</h2>\n<img alt="{title}" src="data:image/png;base64,{data}">')
    return HEAD + "\n".join([*parts, show(runs), "</html>\n"])
