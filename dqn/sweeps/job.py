"""One job of a sweep, as any launcher runs it: in this process, in a worker, or on another machine."""

import json
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import SupportsFloat

import gymnasium as gym

from dqn.api.launch import launch
from dqn.api.plan import Call
from dqn.building.builder import MachineShare
from dqn.config.compose import Request
from dqn.config.naming import chosen_values, run_path
from dqn.errors import UserError
from dqn.runs.folder import Run
from dqn.sweeps import pool
from dqn.sweeps.slurm import export_ranks, is_first_task, requeue_if_due

JOB_NUMBER = "DQN_JOB_NUMBER"  # the environment variable in which Hydra tells each job its number


@dataclass
class Outcome:
    """What a job leaves in the sweep's folder, for the process that started it."""

    run: str = ""  # empty until the job's config is read
    score: float | None = None
    failure: str = ""
    stopped: bool = False

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, file: Path) -> "Outcome":
        return cls(**json.loads(file.read_text()))


def outcomes(folder: Path) -> list[Outcome]:
    """Those of the jobs that have started, in the order of their numbers."""
    return [Outcome.read(file) for file in sorted(folder.glob("*.job"), key=lambda file: int(file.stem))]


class NoScoreYet:
    """The result of a stopped job. A search that reads it ends, and leaves the trial to be continued."""

    def __float__(self) -> float:
        raise KeyboardInterrupt


@dataclass(frozen=True)
class Job:
    """What the jobs of a sweep have in common. Hydra calls it once for each, with a reader of its config."""

    folder: Path
    started: datetime  # names the folders, so that a requeued job finds its own again
    at_once: int  # jobs that share this machine
    memory_bytes: float  # for each of them
    swept_keys: list[str]
    env_specs: bytes  # Gymnasium's entries for the sweep's ids, pickled, since a script may have made them
    import_path: list[str] = field(default_factory=lambda: list(sys.path))

    def __call__(self, read_request: Callable[[], Request]) -> SupportsFloat | None:
        """Returns the evaluation score, for a search to maximise."""
        file = self.folder / f"{os.environ[JOB_NUMBER]}.job"
        if not is_first_task():  # It is a further rank of the first task's run.
            file = file.with_suffix(f".rank{os.environ['SLURM_PROCID']}")
        Outcome().write(file)
        if self.at_once == 1:
            self._train(read_request, file, place=0)
        else:
            self._train_in_pool(read_request, file)
        outcome = Outcome.read(file)
        if outcome.stopped:
            return NoScoreYet()
        if outcome.failure:
            raise UserError(outcome.failure)
        return outcome.score

    def _train_in_pool(self, read_request: Callable[[], Request], file: Path) -> None:
        if pool.is_stopping(self.folder):
            Outcome(stopped=True).write(file)
        elif exit_code := pool.run_apart(partial(self._train, read_request, file), self.folder, self.at_once):
            cause = signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"
            hint = (
                ", as when memory runs out. Try a lower hydra.launcher.n_jobs" if cause == "SIGKILL" else ""
            )
            message = f"its process ended with {cause}{hint}."
            _fail(file, message, message)

    def _train(self, read_request: Callable[[], Request], file: Path, place: int) -> None:
        with ExitStack() as stack:
            try:
                sys.path += [folder for folder in self.import_path if folder not in sys.path]
                gym.registry.update(pickle.loads(self.env_specs))
                request = read_request()
                export_ranks(request.experiment.ranks)
                run, chosen = Run(run_path(request, self.started)), chosen_values(request)
                Outcome(str(run.path)).write(file)
                if self.at_once > 1:
                    values = [f"{key}={chosen[key]}" for key in self.swept_keys if key in chosen]
                    stack.enter_context(pool.labelled_output(" ".join([f"#{file.stem}", *values])))
                share = MachineShare(place, self.at_once, self.memory_bytes)
                launch(request.experiment, run, share, chosen, Call(user_keys=request.user_keys))
                Outcome(str(run.path), (run.summary["eval"] or {}).get("mean")).write(file)
            except KeyboardInterrupt as stop:
                if self.at_once == 1:
                    requeue_if_due(stop)
                    raise
                # Raising would make the pool kill the jobs that are still saving.
                path = Outcome.read(file).run
                Outcome(path, failure=f"{path}: a signal stopped it.", stopped=True).write(file)
                print(stop, file=sys.stderr)
            except UserError as error:
                _fail(file, str(error).splitlines()[0], str(error))
            except Exception:
                _fail(file, traceback.format_exc().splitlines()[-1], traceback.format_exc())


def _fail(file: Path, brief: str, details: str) -> None:
    """Says it at once, since Hydra would report a failure only when the whole sweep has ended."""
    run = Outcome.read(file).run
    name = run or f"Job {file.stem}"
    Outcome(run, failure=f"{name}: {brief}").write(file)
    print(f"{name} failed: {details}", file=sys.stderr, flush=True)
