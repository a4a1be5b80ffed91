"""Under a cap on memory and time, each stated limit either runs or is refused by name."""

import resource
import subprocess
import sys

import pytest
import torch

from tests.support import ROOT, small

CAP_BYTES = (7 if torch.version.cuda else 4) * 10**9  # The libraries of CUDA count, though they go unused.
ONE_UPDATE = [
    "agent.warmup_steps=8192",
    "agent.update_every_steps=8",
    "steps=8200",
    "agent.replay.capacity=10k",
]


def capped(*overrides):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, ROOT / "train.py", *overrides, "device=cpu", "threads=1", "run_dir=run"]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


def test_the_most_environments_and_the_largest_batch_run_on_a_small_task():
    result = capped(
        *small(), *ONE_UPDATE, "num_envs=1024", "agent.batch_size=8192", "agent.update_every_steps=1024"
    )
    assert "Finished 9,216 steps" in result.stdout, result.stderr


@pytest.mark.parametrize("largest", ["agent.replay.capacity=100M", "agent.batch_size=8192", "num_envs=1024"])
def test_what_does_not_fit_on_atari_is_refused(largest, tmp_path):
    result = capped("agent=dqn", "agent.replay.capacity=1M", largest)
    assert f"Lower {largest.partition('=')[0]}" in result.stderr
    assert not (tmp_path / "run").exists()
