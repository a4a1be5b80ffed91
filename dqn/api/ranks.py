"""Starts or joins the processes of a run with `ranks` above 1. Rank 0 leads, and the others follow it."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle

from dqn.api.fine_tuning import start_from
from dqn.building.builder import MachineShare, built
from dqn.config.experiment import Experiment
from dqn.config.validation import validate
from dqn.envs.worker import register_missing
from dqn.envs.workers import portable_registry
from dqn.errors import Interrupted, UserError
from dqn.ranks.meeting import file_store, launched_place, launched_store, meeting
from dqn.ranks.ranks import ALONE, Place, Ranks
from dqn.runs.checkpoint import load_share
from dqn.runs.folder import Run
from dqn.runtime.processes import end_processes
from dqn.spaces import Spaces
from dqn.training.following import STOP, follow
from dqn.training.restoring import restore_play
from dqn.training.signals import StopRequest

# Unlike `multiprocessing`, this never runs the user's script again.
PROGRAM = """
import pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = pickle.load(sys.stdin.buffer)
from dqn.api.ranks import serve
serve()
"""
CLOSING_SECONDS = 10


def is_follower(experiment: Experiment) -> bool:
    """Whether a launcher has started this process as a rank other than the first."""
    place = launched_place(experiment.ranks) if experiment.ranks > 1 else None
    return bool(place and place.index)


@contextmanager
def leading(experiment: Experiment, share: MachineShare) -> Iterator[Ranks]:
    if experiment.ranks == 1:
        yield ALONE
        return
    with ExitStack() as stack:
        if place := launched_place(experiment.ranks):
            ranks = stack.enter_context(meeting(place, launched_store(place)))
        else:
            path = str(Path(stack.enter_context(TemporaryDirectory()), "store"))
            others = _start_others(experiment, share, path, stack)
            place = Place(0, experiment.ranks, 0, experiment.ranks)
            ranks = stack.enter_context(
                meeting(place, file_store(path), lambda: any(other.poll() is not None for other in others))
            )
        try:
            yield ranks
        except Interrupted:
            ranks.exchange(STOP)
            raise
        ranks.exchange(STOP)


def brief(ranks: Ranks, experiment: Experiment, run: Run, saved: dict[str, Any] | None) -> None:
    """Tells the others what to build, and which save to go on from."""
    resume = saved and {"steps": saved["agent"]["steps"], "spaces": saved["spaces"]}
    ranks.exchange({"config": experiment.as_dict(), "path": str(run.path.absolute()), "resume": resume})


def follow_launched(experiment: Experiment, share: MachineShare, run: Run) -> Run:
    """Returns rank 0's run, once that has ended."""
    place = launched_place(experiment.ranks)
    assert place
    with StopRequest().listening() as stop, meeting(place, launched_store(place)) as ranks:
        return _follow(ranks, experiment, share, stop) or run


def serve() -> None:
    """The whole life of a rank that rank 0 has started. Rank 0 tells the user of any error."""
    with StopRequest().listening() as stop, suppress(UserError):
        pickled, share, place, path, parent = pickle.load(sys.stdin.buffer)
        specs, experiment = pickle.loads(pickled)
        register_missing(specs)
        with meeting(place, file_store(path), lambda: os.getppid() != parent) as ranks:
            _follow(ranks, experiment, share, stop)


def _follow(ranks: Ranks, experiment: Experiment, share: MachineShare, stop: StopRequest) -> Run | None:
    if (briefing := ranks.exchange(None)[0]) == STOP:  # The run had finished already.
        return None
    if briefing["config"] != experiment.as_dict():  # It keeps the defaults that it began with.
        experiment = validate(Experiment, briefing["config"])
    run, resume = Run(briefing["path"]), briefing["resume"]
    spaces = Spaces.from_json(resume["spaces"]) if resume else None
    with built(experiment, share, spaces, ranks) as (envs, agent):
        if not resume and experiment.init_from:
            start_from(experiment.init_from, agent)
        ranks.exchange(None)  # All are built.
        if resume:
            restore_play(load_share(run, ranks.place.index, resume["steps"]), envs, agent)
        follow(ranks, run, envs, agent, stop)
    return run


def _start_others(
    experiment: Experiment, share: MachineShare, path: str, stack: ExitStack
) -> list[subprocess.Popen[bytes]]:
    try:
        pickled = cloudpickle.dumps((portable_registry(experiment.env_name), experiment))
    except Exception as error:
        raise UserError(f"ranks: the environment cannot be sent to another process ({error}).") from None
    others = [
        subprocess.Popen([sys.executable, "-P", "-c", PROGRAM], stdin=subprocess.PIPE)
        for _ in range(1, experiment.ranks)
    ]
    stack.callback(end_processes, others, CLOSING_SECONDS)
    for index, other in enumerate(others, 1):
        place = Place(index, experiment.ranks, index, experiment.ranks)
        with suppress(OSError), other.stdin as pipe:  # type: ignore[union-attr]
            pipe.write(pickle.dumps(sys.path) + pickle.dumps((pickled, share, place, path, os.getpid())))
    return others
