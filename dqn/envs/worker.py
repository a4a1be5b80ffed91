"""A process that holds a few environments and answers calls on them. It imports no PyTorch of its own."""

import os
import pickle
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from dqn.envs.gymnasium_batch import GymnasiumBatch
from dqn.errors import UserError

# It is run by `python -P -c`, which unlike `multiprocessing` never runs the user's script again. Calls and
# answers move off the standard streams, so that an environment may print.
PROGRAM = """
import os, pickle, sys
calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0), os.dup2(2, 1)
sys.path[:] = pickle.load(calls)
from dqn.envs.worker import serve
serve(calls, answers)
"""
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2")


class Failure(NamedTuple):
    """An exception as text, since it may not survive pickling."""

    message: str
    traceback: str
    is_user_error: bool


class Host:
    """Opens a batch, and passes all other calls on to it."""

    batch: GymnasiumBatch | None = None

    def load(self, pickled: bytes) -> None:
        # A user's module may register an id that came with the parent's registry.
        warnings.filterwarnings("ignore", ".*Overriding environment")
        specs, self._make_batch = pickle.loads(pickled)
        register_missing(specs)

    def open(self, seeds: Sequence[int]) -> tuple[Any, bool]:
        self.close()
        self.batch = batch = self._make_batch(seeds)
        return batch.spaces, batch.has_time_limit

    def close(self) -> None:
        if self.batch:
            self.batch.close()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return getattr(self.batch, name)


def register_missing(specs: Sequence[EnvSpec]) -> None:
    for spec in specs:
        gym.registry.setdefault(spec.id, spec)


def call_pickled(pickled: bytes, **kwargs: Any) -> Any:
    """Makes an environment from the entry point and the arguments that it was registered with."""
    made_by, registered = pickle.loads(pickled)
    return (made_by if callable(made_by) else load_env_creator(made_by))(**registered | kwargs)


def serve(calls: BinaryIO, answers: BinaryIO) -> None:
    # A scheduler signals every process of a job, and the parent needs its workers in order to save.
    for name in STOP_SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    host = Host()
    with suppress(EOFError, OSError):  # The parent has gone, or no longer listens.
        while call := pickle.load(calls):
            answers.write(_answer(host, *call))
            answers.flush()
    host.close()
    with suppress(OSError):
        answers.close()


def _answer(host: Host, method: str, arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps(getattr(host, method)(*arguments), pickle.HIGHEST_PROTOCOL)
    except UserError as error:
        return pickle.dumps(Failure(str(error), traceback.format_exc(), True))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
        return pickle.dumps(Failure(message, traceback.format_exc(), False))


def _end_with(parent: int) -> None:
    """An idle worker sees its pipe close. This ends one that is stuck in a step."""
    while os.getppid() == parent:
        time.sleep(0.5)
    time.sleep(1)  # It may yet close its environments.
    os._exit(1)
