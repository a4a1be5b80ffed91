"""The commands that look over many runs."""

import heapq
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from dqn.errors import UserError
from dqn.runs.digits import readable
from dqn.runs.folder import ESTIMATED, Run, find_runs

if TYPE_CHECKING:
    from dqn.sweeps.dry_run import Estimate


def status(folder: Path) -> None:
    rows = [["run", "state", "steps", "score", "left", "error"]]
    for run in find_runs(folder):
        rows.append([_printable(cell) for cell in (run.name_under(folder), *_status_cells(run))])
    _print_table(rows)


def print_estimates(at_once: int, estimates: Iterable["Estimate"]) -> None:
    print("Measuring each kind of job for a few seconds...", flush=True)
    jobs, ends = list(estimates), [0.0] * at_once
    rows = [["run", "state", "training", "memory", "disk"]]
    for job in jobs:
        sizes = (f"{size / 1e6:,.1f} MB" for size in (job.memory_bytes, job.disk_bytes))
        rows.append([_printable(str(job.path)), job.state, _duration(job.seconds), *sizes])
        heapq.heapreplace(ends, ends[0] + job.seconds)
    _print_table(rows)
    memory = sum(heapq.nlargest(at_once, (job.memory_bytes for job in jobs)))
    print(
        f"{len(jobs):,} jobs, {at_once} at once: {_duration(max(ends))} of training, "
        f"{memory / 1e6:,.0f} MB of memory and {sum(job.disk_bytes for job in jobs) / 1e6:,.0f} MB of disk. "
        "Evaluation takes time besides."
    )


def prune(folder: Path) -> None:
    freed = 0
    for run in find_runs(folder):
        try:
            if run.summary["status"] == "finished":
                with run.locked():
                    freed += run.drop_checkpoint() if run.read_summary()["status"] == "finished" else 0
        except (UserError, OSError) as error:
            print(_printable(f"Skipped: {error}"))
    print(f"Freed {freed / 1e6:,.1f} MB. The pruned runs keep their models and logs, but cannot be extended.")


def _status_cells(run: Run) -> list[str]:
    try:
        summary = run.summary
    except (UserError, OSError) as error:
        return ["unreadable", "", "", "", str(error)]
    is_final = summary["status"] == "finished" and summary["eval"]
    score = summary["eval"].get("mean") if is_final else summary.get("recent_return")
    left = summary.get("seconds_left")
    return [
        summary["status"],
        f"{summary['steps']:,}/{summary['budget_steps']:,}",
        "" if score is None else readable(score) + ESTIMATED * summary["env"].endswith(ESTIMATED),
        "" if left is None else _duration(left),
        summary.get("error") or "",
    ]


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(min(max(seconds, 0), 1e12))))


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
