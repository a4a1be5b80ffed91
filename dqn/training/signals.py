"""Turns SIGINT, SIGTERM and SIGHUP into a request that the trainer honours between steps."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

PATIENCE_SECONDS = 10  # signals often arrive in pairs, and the second must not cut the save short


class StopRequest:
    def __init__(self) -> None:
        self.signal_number = 0
        self._since = 0.0

    def __call__(self) -> bool:
        return self.signal_number != 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        with ExitStack() as undo:
            if threading.current_thread() is threading.main_thread():  # only it may handle signals
                for number in stop_signals():
                    undo.callback(signal.signal, number, signal.signal(number, self._handle))
            yield

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self():
            self.signal_number, self._since = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._since > PATIENCE_SECONDS:
            raise KeyboardInterrupt  # the step is stuck, and the user insists


def stop_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    if hasattr(signal, "SIGUSR2") and callable(signal.getsignal(signal.SIGUSR2)):  # submitit's time limit
        numbers.append(signal.SIGUSR2)
    return numbers
