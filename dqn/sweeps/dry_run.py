"""Estimates what the jobs of a sweep will cost, from a few seconds of each kind of job."""

import math
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from dqn.agents.replay_agent import ReplayAgent
from dqn.building.builder import MachineShare, built
from dqn.config.compose import compose, expand
from dqn.config.experiment import Experiment
from dqn.config.naming import run_path
from dqn.errors import UserError
from dqn.ranks.ranks import Place, Ranks
from dqn.runs.archive import write_archive
from dqn.runs.folder import Run
from dqn.sweeps.sweep import jobs_at_once
from dqn.training.loop import learn

WARMUP_STEPS = 7500  # enough for replay to compress a few blocks
LEARNING_SECONDS, SETTLING_SECONDS = 4, 1
MAX_MEASUREMENTS = 12  # after these, an Atari game is taken to cost what another did
SAVE_COPIES = 2  # of the state, that a save holds in memory


@dataclass(frozen=True)
class Measurement:
    warmup_speed: float  # steps a second
    speed: float
    memory_bytes: int  # these three leave replay out
    state_bytes: int
    model_bytes: int
    transition_bytes: float
    waiting_bytes: float  # of frames that are not compressed yet


@dataclass(frozen=True)
class Estimate:
    path: Path
    state: str
    seconds: float  # of training that is left
    memory_bytes: float
    disk_bytes: float


def estimate(
    overrides: Sequence[str], config_dir: Path | None, config_name: str
) -> tuple[int, Iterator[Estimate]]:
    """How many jobs run at once, and an estimate for each. Nothing is written under runs/."""
    sweep = expand(overrides, config_dir, config_name)
    if sweep.is_search:
        raise UserError(
            "--dry-run: a search picks its jobs as it goes. Leave out the sweeper to cost one trial."
        )
    share, measured = MachineShare(jobs=jobs_at_once(sweep)), dict[str, Measurement]()

    def estimates() -> Iterator[Estimate]:
        for job in sweep.jobs:
            request = compose(job, config_dir, config_name)
            experiment = request.experiment
            exact, similar = _work(experiment, "seed"), _work(experiment, "seed", "env.game")
            if exact not in measured and (
                len(set(measured.values())) < MAX_MEASUREMENTS or similar not in measured
            ):
                # A process of its own, so that its memory is the job's alone.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    measured[exact] = measured[similar] = pool.submit(_measure, experiment, share).result()
            yield _project(
                experiment, measured.get(exact) or measured[similar], Run(run_path(request, datetime.now()))
            )

    return share.jobs, estimates()


def _work(experiment: Experiment, *ignored: str) -> str:
    return str(
        {key: value for key, value in experiment.identity().items() if key not in (*ignored, "agent.lr")}
    )


def _measure(experiment: Experiment, share: MachineShare) -> Measurement:
    ranks = Ranks(Place(count=experiment.ranks, local_count=experiment.ranks))
    with built(experiment, share, ranks=ranks) as (envs, agent), TemporaryDirectory() as folder:
        steps = learn(envs, agent)

        def speed_over(seconds: float) -> float:
            """It ends just after an update, so that it covers whole rollouts."""
            began, first = time.perf_counter(), agent.steps
            while True:
                updates = agent.updates
                next(steps)
                if agent.updates > updates and time.perf_counter() - began >= seconds:
                    return (agent.steps - first) / (time.perf_counter() - began)

        # Logs are in memory from the start, and no checkpoint holds them.
        replay = agent.replay if isinstance(agent, ReplayAgent) and not experiment.data else None
        if isinstance(agent, ReplayAgent) and replay is not None:
            agent.sampling = replace(agent.sampling, warmup_max_steps=0)
            agent.set_warmup(
                max(min(WARMUP_STEPS, experiment.steps), replay.steps_until_ready * experiment.ranks)
            )
        warmup_speed = speed_over(0)
        if replay:
            speed_over(SETTLING_SECONDS)
        speed = speed_over(LEARNING_SECONDS)
        memory = psutil.Process().memory_info().rss
        state = {key: value for key, value in agent.state_dict().items() if key != "replay"}
        sizes = [_archived_bytes(Path(folder, "sample"), part) for part in (state, agent.model.state_dict())]
        return Measurement(warmup_speed, speed, memory, *sizes, *(replay.growth() if replay else (0, 0)))


def _archived_bytes(path: Path, state: dict[str, Any]) -> int:
    write_archive(path, state)
    return path.stat().st_size


def _project(experiment: Experiment, measurement: Measurement, run: Run) -> Estimate:
    summary: dict[str, Any] = run.summary if run.exists else {"status": "new", "steps": 0}
    agent: Any = experiment.agent
    done, budget = min(summary["steps"], experiment.steps), experiment.steps
    warmup = 0 if experiment.data else max(min(getattr(agent, "warmup_steps", 0), budget) - done, 0)
    seconds = warmup / measurement.warmup_speed + (budget - done - warmup) / measurement.speed
    limit = max((experiment.minutes or math.inf) * 60 - summary.get("seconds", 0), 0)
    if seconds > limit:
        budget = int(done + warmup + max(limit - warmup / measurement.warmup_speed, 0) * measurement.speed)
        seconds = limit
    replay = (
        measurement.transition_bytes * min(budget, agent.replay.capacity)
        if measurement.transition_bytes
        else 0
    )
    replay += measurement.waiting_bytes * experiment.ranks
    state = measurement.state_bytes * experiment.ranks
    checkpoint = replay + state if experiment.checkpoint.keep_when_finished else 0
    memory = measurement.memory_bytes * experiment.ranks + replay + SAVE_COPIES * state
    return Estimate(run.path, summary["status"], seconds, memory, checkpoint + measurement.model_bytes)
