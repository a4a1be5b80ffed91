"""What a run prints: a progress bar in a terminal or a notebook, plain lines elsewhere, and its log."""

import html
import shutil
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dqn.runs.digits import readable
from dqn.runs.files import appending

LINE_EVERY_SECONDS = 30
ESTIMATE_TOLERANCE = 0.25  # a share of the time left; busier screens slow a run down


class _Bar(tqdm):
    """Its watchdog thread would outlive the run, and its lock between processes would start a process."""

    monitor_interval, _lock = 0, threading.RLock()


class Console:
    """What it says goes to the log too. Unless it is `verbose`, it goes only there."""

    def __init__(self, log_file: Path, budget_steps: int, verbose: bool = True) -> None:
        self._log_file, self._budget_steps, self._verbose = log_file, budget_steps, verbose
        self._last_line = -float("inf")
        self._announced_end: float | None = None
        self._notebook = NotebookBar() if verbose and _is_in_notebook() else None
        size = shutil.get_terminal_size()  # tqdm hides its bar on a terminal that reports no size
        self._bar = _Bar(
            total=budget_steps,
            file=sys.stdout,
            disable=not (verbose and sys.stdout.isatty()) or bool(self._notebook),
            ncols=size.columns,
            nrows=size.lines,
            leave=False,
            bar_format="{percentage:3.0f}%|{bar}| {desc}",
        )

    def say(self, message: str) -> None:
        if self._verbose:
            with suppress(OSError):  # a closed pipe or terminal is no reason to lose a run
                self._bar.write(message, file=sys.stdout)
                sys.stdout.flush()
        self.log(message)

    def log(self, message: str) -> None:
        with appending(self._log_file) as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {message}\n".encode(errors="backslashreplace"))

    def progress(
        self, steps: int, score: float | None, speed: float, seconds_left: float | None, is_learning: bool
    ) -> None:
        line = f"step {steps:,}/{self._budget_steps:,}  score {readable(score)}  {speed:,.0f} steps/s"
        if seconds_left is not None:
            line += f"  {timedelta(seconds=round(seconds_left))} left"
        elif not is_learning:
            line += "  warming up"
        self._bar.n = min(steps, self._budget_steps)
        self._bar.set_description_str(line)
        if self._notebook:
            self._notebook.show(steps / self._budget_steps, line)
        is_due = time.monotonic() - self._last_line >= LINE_EVERY_SECONDS
        if seconds_left is not None and (is_due or self._announced_end is None):
            self._estimate(speed, seconds_left)
        if is_due:
            self._last_line = time.monotonic()
            (self.say if self._bar.disable and not self._notebook else self.log)(line)

    def end_progress(self, steps: int, status: str) -> None:
        """A notebook keeps its bar, which should then show where the run ended."""
        if self._notebook:
            self._notebook.show(
                steps / self._budget_steps, f"step {steps:,}/{self._budget_steps:,}  {status}"
            )

    def close(self) -> None:
        self._bar.close()

    def _estimate(self, speed: float, seconds_left: float) -> None:
        """Say how long the run will take, unless what was said last still holds."""
        end, tolerance = time.monotonic() + seconds_left, max(ESTIMATE_TOLERANCE * seconds_left, 60)
        if self._announced_end is None or abs(end - self._announced_end) > tolerance:
            self._announced_end = end
            self.say(
                f"At {speed:,.0f} steps a second, training will take about {_roughly(seconds_left)} more."
            )


class NotebookBar:
    """One output of a Jupyter cell that is updated in place. It is plain HTML, and so needs no widgets."""

    def __init__(self) -> None:
        self._output = sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, share: float, line: str) -> None:
        bar = f'<progress value="{share:.4f}"></progress> <code>{html.escape(line)}</code>'
        self._output.update({"text/html": bar, "text/plain": line}, raw=True)


def _is_in_notebook() -> bool:
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _roughly(seconds: float) -> str:
    unit, name = (1, "seconds") if seconds < 100 else (60, "minutes") if seconds < 7200 else (3600, "hours")
    return f"{seconds / unit:,.0f} {name}"


def describe(result: dict[str, Any], title: str = "Evaluation at") -> str:
    """One line for the result of an evaluation."""
    if "estimate" in result:
        gap = abs(result["mean"] - result["logged_mean"])
        ours, theirs = readable(result["mean"], gap), readable(result["logged_mean"], gap)
        return (
            f"{title} step {result['steps']:,}: an estimate of {ours}, where the logs themselves earned "
            f"{theirs} ({result['episodes']:,} held-out games, discounted by {result['gamma']:g})"
        )
    line = (
        f"{title} step {result['steps']:,}: {readable(result['mean'], result['std'])} "
        f"+/- {readable(result['std'])} over {result['episodes']} game{'s' * (result['episodes'] > 1)}"
    )
    if result.get("search"):
        line += f", searching with {result['search']:,} simulations a move"
    if result["capped"]:
        line += f", {result['capped']} of them capped by the time limit"
    if result["human_normalized"] is not None:
        line += f" ({result['human_normalized']:.0%} of the human score)"
    return line + "".join(f"; {key} {readable(value)}" for key, value in result["info"].items())
