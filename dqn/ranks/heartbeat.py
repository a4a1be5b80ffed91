"""Notices a rank that has died or been cut off, even while this one evaluates or waits for it.

Rank 0 listens for every other, and they listen for rank 0. Silence is counted in beats and not by the clock,
so that a machine may sleep.
"""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

from dqn.errors import RankLostError
from dqn.ranks.ranks import Place

BEAT_SECONDS = 2
LOST_AFTER_BEATS, EXIT_AFTER_BEATS = 18, 24
FAILURE = "failure"  # the key under which a rank says why it ended


class Heartbeat:
    def __init__(self, place: Place, store: Any) -> None:
        self._place, self._store, self._stop = place, store, threading.Event()
        others = [0] if place.index else range(1, place.count)
        self._silence = dict.fromkeys(others, 0)
        # A call to the store may hang, so another thread does the counting.
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._beat, self._count)]
        for thread in self._threads:
            thread.start()

    @property
    def is_lost(self) -> bool:
        return max(self._silence.values()) >= LOST_AFTER_BEATS

    def error(self) -> RankLostError:
        with suppress(RuntimeError):  # The store may have gone with rank 0.
            if not self.is_lost and self._store.check([FAILURE]):
                return RankLostError(self._store.get(FAILURE).decode())
        return RankLostError("Another rank has ended or cannot be reached.")

    def report(self, failure: str) -> None:
        with suppress(RuntimeError):
            self._store.compare_set(FAILURE, "", f"Rank {self._place.index} failed: {failure}")

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(BEAT_SECONDS)

    def _beat(self) -> None:
        heard = dict.fromkeys(self._silence, 0)
        with suppress(RuntimeError):
            while not self._stop.wait(BEAT_SECONDS):
                self._store.add(f"beats/{self._place.index}", 1)
                for rank, before in heard.items():
                    if (beats := self._store.add(f"beats/{rank}", 0)) > before:
                        heard[rank], self._silence[rank] = beats, 0

    def _count(self) -> None:
        while not self._stop.wait(BEAT_SECONDS):
            for rank in self._silence:
                self._silence[rank] += 1
            if max(self._silence.values()) >= EXIT_AFTER_BEATS:
                # The main thread is stuck in a call that nothing can cancel. Every save is atomic.
                advice = "The same command continues the run from its last save."
                print(f"error: {self.error()} {advice}", file=sys.stderr, flush=True)
                os._exit(1)
