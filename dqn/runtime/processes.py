"""Ends child processes."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress


def end_processes(processes: Sequence[subprocess.Popen[bytes]], seconds: float) -> None:
    """Gives them this long, in all, to end by themselves, and then kills the rest."""
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        process.kill()
        process.wait()
