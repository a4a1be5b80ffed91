"""CleanRL's `dqn_atari.py`, as published. It gets two wrappers under their names in Gymnasium 0.28."""

import contextlib
import io
import runpy
import sys
import tempfile
import time
from typing import Any

import gymnasium as gym

from scripts.measuring import Job

WARMUP_STEPS = 400


class _Enough(Exception):
    pass


def speed(job: Job) -> float:
    marks: list[float] = []

    class Timed(gym.vector.SyncVectorEnv):
        def step(self, actions: Any) -> Any:
            marks.append(time.perf_counter())
            if len(marks) > 2 * WARMUP_STEPS and marks[-1] - marks[2 * WARMUP_STEPS] > job.seconds:
                raise _Enough
            return super().step(actions)

    gym.vector.SyncVectorEnv = Timed  # type: ignore[misc]
    vars(gym.wrappers).update(
        GrayScaleObservation=gym.wrappers.GrayscaleObservation, FrameStack=gym.wrappers.FrameStackObservation
    )
    sys.argv[1:] = [
        f"--env-id=ale_py:{job.game.title().replace('_', '')}NoFrameskip-v4",
        f"--learning-starts={WARMUP_STEPS}",
        f"--cuda={job.device != 'cpu'}",
        "--buffer-size=100000",
        "--start-e=0.01",
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.suppress(_Enough),
    ):
        runpy.run_module("cleanrl.dqn_atari", run_name="__main__")
    return (len(marks) - 1 - 2 * WARMUP_STEPS) / (marks[-1] - marks[2 * WARMUP_STEPS])
