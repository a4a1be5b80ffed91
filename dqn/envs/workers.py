"""Steps Gymnasium environments in other processes, each of which holds a `GymnasiumBatch`.

Gymnasium's `AsyncVectorEnv` does not serve here. It starts a process for every copy, by forking one that
has threads or by running the user's script again, and it cannot leave some copies out of a step.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
import psutil
from gymnasium.envs.registration import EnvSpec

from dqn.envs.backend import Backend, Outcome, View
from dqn.envs.dynamics import Table
from dqn.envs.gymnasium_batch import BatchMaker
from dqn.envs.making import NAMESPACE
from dqn.envs.worker import PROGRAM, Failure, call_pickled
from dqn.errors import UserError
from dqn.runtime.limits import available_memory
from dqn.runtime.processes import end_processes

CLOSING_SECONDS = 5
MEMORY_SHARE = 0.5  # of what is available
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerError(UserError):
    """A worker could not be given its environment, raised an exception, or died."""


class Worker:
    def __init__(self, title: str, pickled: bytes) -> None:
        self._title = title
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ONE_THREAD | dict(os.environ),
            # Ctrl-C then reaches the parent alone, which finishes its step and saves.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self.process.stdin and self.process.stdout
        self._calls, self._answers = self.process.stdin, self.process.stdout
        self._write(sys.path)
        self.ask("load", pickled)

    def ask(self, method: str, *arguments: Any) -> None:
        self._write((method, arguments))

    def answer(self) -> Any:
        try:
            answer = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            code = self.process.wait()
            cause = f"signal {-code}: {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
            raise WorkerError(f"env: {self._title} died ({cause}).") from None
        if not isinstance(answer, Failure):
            return answer
        if answer.is_user_error:
            raise UserError(answer.message) from RuntimeError(answer.traceback)
        raise WorkerError(f"env: {self._title} raised {answer.message}.") from RuntimeError(answer.traceback)

    def dismiss(self) -> None:
        self._write(None)
        for pipe in (self._calls, self._answers):
            with suppress(OSError):
                pipe.close()

    def _write(self, message: Any) -> None:
        with suppress(OSError):  # If it has died, `answer` says how.
            self._calls.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._calls.flush()


class WorkerBatch(Backend):
    """Shares the copies out among `count` processes, or among fewer, down to `fewest`, if memory is short."""

    def __init__(
        self, name: str, make_batch: BatchMaker, seeds: Sequence[int], count: int, fewest: int
    ) -> None:
        self.num_envs = len(seeds)
        self.workers: list[Worker] = []
        pickled = _pickled(make_batch)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.workers.append(Worker(f"worker 0 of {name}", pickled))
            self.workers[0].answer()
            self.spaces, self.has_time_limit = self._ask_first("open", seeds[:1])
            count = self._affordable(count, fewest)
            self.workers.extend(Worker(f"worker {index} of {name}", pickled) for index in range(1, count))
            self._rows = [slice(part[0], part[-1] + 1) for part in np.array_split(range(len(seeds)), count)]
            opening = list(zip(self.workers, self._rows, strict=True))
            if self._rows[0].stop == 1:  # The first worker already holds its one copy.
                del opening[0]
            for worker, rows in opening:
                worker.ask("open", seeds[rows])
            for worker in [*self.workers[1:], *(worker for worker, _ in opening)]:
                worker.answer()
            on_failure.pop_all()

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> View:
        by_row = np.zeros(self.num_envs, np.int64)
        by_row[rows] = seeds
        return _joined(self._ask_all("reset", lambda own: (rows[own], by_row[own][rows[own]])))

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        for worker, own in zip(self.workers, self._rows, strict=True):
            worker.ask("step", actions[own], None if needed is None else needed[own])

    def receive(self) -> Outcome:
        views, final_views, *arrays, infos = zip(*(worker.answer() for worker in self.workers), strict=True)
        by_row = {
            own.start + row: info
            for own, part in zip(self._rows, infos, strict=True)
            for row, info in part.items()
        }
        return Outcome._make([_joined(views), _joined(final_views), *map(np.concatenate, arrays), by_row])

    def infos(self) -> list[dict[str, float]]:
        return [info for part in self._ask_all("infos") for info in part]

    def describe(self) -> list[str]:
        return self._ask_first("describe")

    def table(self) -> Table | None:
        return self._ask_first("table")

    def draw_values(self, q: np.ndarray) -> np.ndarray | None:
        return self._ask_first("draw_values", q)

    def state_dict(self) -> list[Any]:
        return [state for part in self._ask_all("state_dict") for state in part]

    def load_state_dict(self, states: list[Any]) -> bool:
        return all(self._ask_all("load_state_dict", lambda own: (states[own],)))

    def close(self) -> None:
        workers, self.workers = self.workers, []
        for worker in workers:
            worker.dismiss()
        end_processes([worker.process for worker in workers], CLOSING_SECONDS)

    def _affordable(self, count: int, fewest: int) -> int:
        memory = psutil.Process(self.workers[0].process.pid).memory_info()
        each = memory.rss - getattr(memory, "shared", 0)  # Only Linux tells what libraries take.
        most = int(MEMORY_SHARE * available_memory() / each) + 1
        if most < fewest:
            raise UserError(
                f"num_envs: {fewest} workers of {each / 1e6:.0f} MB each would not fit in memory. "
                f"Lower num_envs or workers to {most}."
            )
        return min(count, most)

    def _ask_first(self, method: str, *arguments: Any) -> Any:
        self.workers[0].ask(method, *arguments)
        return self.workers[0].answer()

    def _ask_all(self, method: str, arguments: Callable[[slice], tuple] = lambda own: ()) -> list[Any]:
        for worker, own in zip(self.workers, self._rows, strict=True):
            worker.ask(method, *arguments(own))
        return [worker.answer() for worker in self.workers]


def _joined(views: Sequence[View]) -> View:
    return View._make(map(np.concatenate, zip(*views, strict=True)))


def portable_registry(function_id: str = "") -> list[EnvSpec]:
    """Gymnasium's entries, to which a script or a notebook may have added. Of functions, only that one."""
    specs = []
    for spec in list(gym.registry.values()):
        if spec.id == function_id and spec.id.startswith(NAMESPACE):
            specs.append(spec)
        elif not spec.id.startswith(NAMESPACE):
            with suppress(Exception):  # An id that is not in use must not stand in the way.
                # Unpickling a class imports its module, so that is put off until the id is used.
                made_by = spec.entry_point
                if callable(made_by) or spec.kwargs:
                    made_by = partial(call_pickled, cloudpickle.dumps((made_by, spec.kwargs)))
                specs.append(replace(spec, entry_point=made_by, kwargs={}, vector_entry_point=None))
    return specs


def _pickled(make_batch: BatchMaker) -> bytes:
    try:
        return cloudpickle.dumps((portable_registry(), make_batch))
    except Exception as error:
        raise WorkerError(
            f"env: it cannot be sent to a worker ({error}). Open files, locks and connections inside the "
            "environment's __init__, or define it in a module of its own."
        ) from None
