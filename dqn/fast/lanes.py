"""Shares the cores between two lanes of work.

Splitting each small operation over two cores gains little, and changes the order of its sums. Giving each
core whole operations gains more, and one thread and two then learn the same weights, bit for bit.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import cv2
import numpy as np
import torch

LARGEST_KEPT_BLOCK = 33_000_000  # just under glibc's limit

_second_lane: ContextVar[ThreadPoolExecutor | None] = ContextVar("second_lane", default=None)


def has_second() -> bool:
    return _second_lane.get() is not None


def start[T](job: Callable[[], T]) -> Callable[[], T]:
    """Runs a job in the second lane, or at once if there is none. Call the result to wait for its value."""
    if lane := _second_lane.get():
        return lane.submit(job).result
    value = job()
    return lambda: value


@contextmanager
def sharing(threads: int) -> Iterator[None]:
    """On a GPU, the second lane only reads batches."""
    lanes = min(threads, 2)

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
    """glibc otherwise hands an update's temporaries back to the kernel, and faults them in for the next.

    It learns from the largest block that was freed how much to keep, as mallopt(3) describes.
    """
    np.empty(LARGEST_KEPT_BLOCK, np.uint8)
