"""What a study costs besides its learning: parallel jobs, logging, dry runs, status and video.

Run it on a quiet machine with two cores.
"""

import argparse
import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np

import dqn
from dqn.agents.replay_agent import ReplayAgent
from dqn.runs.folder import find_runs
from dqn.training.dashboard import Dashboard
from dqn.training.diagnostics import Diagnostics
from scripts.benchmarks.reports import make_up_study
from scripts.measuring import in_new_process, memory_of, on_one_core, print_header, print_row, train_quietly

WORK = {"atari": ["env=seaquest", "steps=20k"], "control": ["env=acrobot", "steps=80k"]}
Works = dict[str, list[str]]
ONLY_TRAINING = ["eval.episodes=0", "name=timed"]


def command(*arguments: str, cwd: str) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", "dqn", *arguments], cwd=cwd, text=True)
    return time.perf_counter() - began, output


def parallel_jobs(works: Works) -> None:
    print_header("Work", "One job on one core, steps a second", "Two at once", "Share kept")
    for name, work in works.items():
        with tempfile.TemporaryDirectory() as folder:
            with on_one_core():  # or its emulator would have the other core to itself
                command("train", *work, *ONLY_TRAINING, "seed=0", cwd=folder)
            command("train", "-m", *work, *ONLY_TRAINING, "launcher=parallel", "seed=1,2", cwd=folder)
            alone, *pair = (run.summary["steps"] / run.summary["seconds"] for run in find_runs(folder))
        print_row(
            name, f"{alone:,.0f}", ", ".join(f"{speed:,.0f}" for speed in pair), f"{min(pair) / alone:.0%}"
        )


def timed_run(work: list[str], folder: str) -> tuple[float, float, int]:
    """The seconds of training, those of logging among them, and the peak memory."""
    spent = [0.0]
    if "env=seaquest" in work:  # Numba loads at the first pass of the network, which logging happens to make
        import_module("dqn.fast.windows").distinct_windows(np.zeros((1, 1, 1, 1, 1)), 1, 1)

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began = time.perf_counter()
            result = function(*arguments)
            spent[0] += time.perf_counter() - began
            return result

        return call

    with contextlib.ExitStack() as stack:
        for owner, names in (
            (Dashboard, "add flush"),
            (Diagnostics, "watch report"),
            (ReplayAgent, "metrics"),
        ):
            for name in names.split():
                stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        run = train_quietly(*work, *ONLY_TRAINING, run_dir=Path(folder, "run"))
    return run.summary["seconds"], spent[0], memory_of(os.getpid(), "VmHWM")


def dry_runs_and_logging(works: Works) -> None:
    print_header("Work", "Seconds: estimate, truth", "Memory, MB", "Disk, MB", "Logging's share of the time")
    for name, work in works.items():
        with tempfile.TemporaryDirectory() as folder:
            _, output = command("train", "--dry-run", *work, *ONLY_TRAINING, cwd=folder)
            seconds, logging, memory = in_new_process(timed_run, work, folder)
            disk = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        found = re.search(r"new +(\d+):(\d+):(\d+) +([\d,.]+) MB +([\d,.]+) MB", output)
        assert found
        estimated = int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3])
        sizes = f"{found[4]}; {memory / 1e6:.1f}", f"{found[5]}; {disk / 1e6:.1f}"
        print_row(name, f"{estimated}; {seconds:.0f}", *sizes, f"{logging / seconds:.1%}")


def large_study() -> None:
    print_header("Command, over 1,425 runs", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        make_up_study(Path(folder, "runs"), games=57, agents=5)
        for arguments in ("--help", "status runs"):
            print_row(f"`dqn {arguments}`", f"{command(*arguments.split(), cwd=folder)[0]:.2f}")


def film(frames: int) -> int:
    """The peak memory of recording this many frames."""

    def make_env(render_mode: str | None = None) -> gym.Env:
        return gym.make("dqn/Crawler-v0", render_mode=render_mode, max_episode_steps=frames)

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run = dqn.train("agent=q_iteration", "eval.episodes=0", env=make_env, run_dir=folder)
        assert dqn.video(run, Path(folder, "game.mp4"))["frames"] == frames
    return memory_of(os.getpid(), "VmHWM")


def long_video() -> None:
    print_header("Frames of video", "Peak MB")
    for frames in (1000, 27_000):  # the longest Atari game has 27,000 steps
        print_row(f"{frames:,}", f"{in_new_process(film, frames) / 1e6:.0f}")


if __name__ == "__main__":
    parts = ["parallel_jobs", "dry_runs_and_logging", "large_study", "long_video"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    options = parser.parse_args()
    chosen = {name: WORK[name] for name in options.work}
    tables = (partial(parallel_jobs, chosen), partial(dry_runs_and_logging, chosen), large_study, long_video)
    for part in options.only:
        tables[parts.index(part)]()
        print()
