"""Turns SIGINT, SIGTERM and SIGHUP into a request that the trainer honours between steps."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

PATIENCE_SECONDS = 10  # signals often arrive in pairs, and the second must not cut the save short
REQUEUE_SIGNAL: signal.Signals | None = getattr(signal, "SIGUSR2", None)  # submitit's; Windows has none


class StopRequest:
    """Is true when called, once a signal has come while it listens. It tells `on_signal` the first one."""

    def __init__(self, on_signal: Callable[[int], object] = lambda number: None) -> None:
        self.signal_number = 0
        self._since = 0.0
        self._on_signal = on_signal

    def __call__(self) -> bool:
        return self.signal_number != 0

    @contextmanager
    def listening(self) -> Iterator["StopRequest"]:
        with ExitStack() as undo:
            if threading.current_thread() is threading.main_thread():  # only it may handle signals
                for number in stop_signals():
                    undo.callback(signal.signal, number, signal.signal(number, self._handle))
                if _listeners and _listeners[-1]():  # The signal came while the run was being built.
                    self._handle(_listeners[-1].signal_number, None)
                _listeners.append(self)
                undo.callback(_listeners.pop)
            yield self

    def receive(self, number: int) -> None:
        """Takes on a signal that another rank has had."""
        if not self():
            self._handle(number, None)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self():
            self.signal_number, self._since = number, time.monotonic()
            self._on_signal(number)
        elif number == REQUEUE_SIGNAL:  # Pre-emption sends SIGTERM first.
            self.signal_number = number
        elif number == signal.SIGINT and time.monotonic() - self._since > PATIENCE_SECONDS:
            raise KeyboardInterrupt  # the step is stuck, and the user insists


_listeners: list[StopRequest] = []  # the innermost last


def stop_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    if REQUEUE_SIGNAL and callable(signal.getsignal(REQUEUE_SIGNAL)):  # submitit is listening for it
        numbers.append(REQUEUE_SIGNAL)
    return numbers
