"""Shares the cores between two lanes of work.

Splitting each small operation over two cores gains little, and changes the order of its sums. Giving each
core whole operations gains more, and one thread and two then learn the same weights, bit for bit.
"""

import ctypes
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import cv2
import torch

T = TypeVar("T")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h

_second_lane: ContextVar[ThreadPoolExecutor | None] = ContextVar("second_lane", default=None)


def start(job: Callable[[], T], at_once: bool = False) -> Callable[[], T]:
    """Run a job in the second lane, or at once if there is none. Call the result to wait for its value."""
    if not at_once and (lane := _second_lane.get()):
        return lane.submit(job).result
    value = job()
    return lambda: value


@contextmanager
def cpu_threads(threads: int, device: torch.device) -> Iterator[None]:
    lanes = 2 if threads > 1 and device.type == "cpu" else 1

    def prepare_thread() -> None:
        # Denormals build up in Adam's moments and slow matrix products tenfold. The switch is per thread,
        # and the workers that a thread starts inherit it.
        torch.set_flush_denormal(True)
        torch.set_num_threads(threads // lanes)

    _keep_freed_memory()
    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(torch.set_flush_denormal, False)
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        prepare_thread()
        lane = undo.enter_context(ThreadPoolExecutor(1, initializer=prepare_thread)) if lanes == 2 else None
        undo.callback(_second_lane.reset, _second_lane.set(lane))
        yield


def _keep_freed_memory() -> None:
    """glibc otherwise hands an update's temporaries back to the kernel, and faults them in for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(M_ARENA_MAX, 1)  # the arenas of other threads ignore the thresholds
