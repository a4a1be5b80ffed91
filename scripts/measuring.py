"""What the benchmarks share."""

import contextlib
import io
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dqn
from dqn.agents.agent import Agent
from dqn.agents.replay_agent import ReplayAgent
from dqn.config.compose import compose
from dqn.envs.environments import Environments
from dqn.experience import Batch, Transition
from dqn.runs.folder import Run
from dqn.training.loop import play

T = TypeVar("T")
CPU = torch.device("cpu")


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """So that no measurement inherits the threads, caches or memory of another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def training_speed(overrides: Sequence[str], from_step: int) -> float:
    """Steps a second of a real run, logging included, from the time stamps of its TensorBoard points."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        dqn.train(*overrides, "eval.episodes=0", run_dir=folder)
        points = [
            p for p in EventAccumulator(folder).Reload().Scalars("train/epsilon") if p.step >= from_step
        ]
    return (points[-1].step - points[0].step) / (points[-1].wall_time - points[0].wall_time)


def build(*overrides: str) -> tuple[Environments, Any]:
    experiment = compose(overrides).experiment
    envs = experiment.make_envs(experiment.num_envs, np.random.default_rng(0), threads=2)
    return envs, experiment.make_agent(envs.spaces, CPU, np.random.default_rng(0))


def collect(envs: Environments, agent: Agent, steps: int) -> Iterator[Transition]:
    """Play and observe without learning, until the agent has taken `steps` in all."""
    for transition, _ in play(envs, agent.act):
        agent.observe(transition)
        yield transition
        if agent.steps >= steps:
            return


def update(agent: ReplayAgent, batch: Batch) -> torch.Tensor:
    """One update on a given batch. Returns the priorities."""
    priorities = agent.find_gradients(batch, lambda: agent.target.network(batch.next_observation))
    agent.learner.apply_gradients(agent.steps)
    return priorities


def train_quietly(*overrides: str, run_dir: Path) -> Run:
    """Skips a finished run, and continues any other."""
    with contextlib.redirect_stdout(io.StringIO()):
        return dqn.train(*overrides, run_dir=run_dir)


def games(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step, seconds and score of each training game."""
    step, seconds, score, _ = np.loadtxt(run.episodes_file, delimiter=",", skiprows=1, ndmin=2).T
    return step, seconds, score


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
