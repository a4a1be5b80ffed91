"""What the benchmarks share."""

import contextlib
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

import dqn
from dqn.agents.agent import Agent
from dqn.building.builder import build_agent
from dqn.config.compose import compose
from dqn.envs.environments import Environments
from dqn.experience import Transition
from dqn.runs.folder import Run
from dqn.training.loop import play

CPU = torch.device("cpu")
SLOW, SLOW_MARK_STEPS = ("iqn", "btr", "der", "rainbow"), 128  # the usual logging period would take too long
WARMUP_STEPS = 8000  # enough that most sampled frames have to be decompressed


@dataclass(frozen=True)
class Job:
    """The work that both sides of a benchmark do, and for how long."""

    game: str
    recipe: str
    device: str
    seconds: int


def in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    """So that no measurement inherits the threads, caches or memory of another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """New processes inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def memory_of(pid: int, field: str) -> int:
    """In bytes, on Linux. "VmHWM" is the process's own peak, where `getrusage` may give its parent's."""
    kilobytes = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert kilobytes
    return int(kilobytes[1]) * 1024


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def steady_speed(advance: Callable[[], int], seconds: float) -> float:
    """Steps a second. `advance` trains for a little while, and returns the count of its steps."""
    began, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        steps += advance()
    return steps / spent


def training_speed(overrides: Sequence[str], seconds: float, warmup_steps: int = WARMUP_STEPS) -> float:
    """Steps a second of a real run with its logging, past warm-up and with ε at its end."""
    overrides = ["eval.episodes=0", "log.clip_steps=0", "steps=1000M", "trainer=lean", *overrides]
    experiment = compose(overrides).experiment
    if horizon := getattr(experiment.agent, "horizon", None):
        # Only whole rollouts are timed. The first is played at random, since new games all look alike.
        first = period = horizon * experiment.num_envs
        overrides += [f"agent.epsilon.decay_steps={first}"]
    else:
        period = SLOW_MARK_STEPS if experiment.agent.name in SLOW else experiment.log.every_steps
        first = warmup_steps + 64
        overrides += [f"agent.warmup_steps={warmup_steps}", "agent.epsilon.decay_steps=1"]
    marks: list[tuple[float, int]] = []

    def has_run_long_enough(progress: Any) -> bool:
        if progress.step >= first and not (marks and marks[-1][1] == progress.step):
            marks.append((time.perf_counter(), progress.step))
        return bool(marks) and marks[-1][0] - marks[0][0] > seconds

    with tempfile.TemporaryDirectory() as folder:
        train_quietly(
            *overrides, f"log.every_steps={period}", run_dir=Path(folder), callbacks=[has_run_long_enough]
        )
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def build(*overrides: str) -> tuple[Environments, Any]:
    experiment = compose(overrides).experiment
    envs = experiment.make_envs(experiment.num_envs, np.random.default_rng(0), threads=2)
    return envs, build_agent(experiment, envs, CPU, np.random.default_rng(0))


def collect(envs: Environments, agent: Agent, steps: int) -> Iterator[Transition]:
    """Play and observe without learning, until the agent has taken `steps` in all."""
    for transition, _ in play(envs, agent.act):
        agent.observe(transition)
        yield transition
        if agent.steps >= steps:
            return


def train_quietly(*overrides: str, run_dir: Path, **keys: Any) -> Run:
    """Skips a finished run, and continues any other."""
    return dqn.train(*overrides, run_dir=run_dir, verbose=False, **keys)


def games(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step, seconds and score of each training game."""
    columns = run.episodes()
    return columns["step"], columns["seconds"], columns["return"]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
