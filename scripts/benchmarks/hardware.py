"""How much of the machine a run uses: a second core, bfloat16, the host's share of a GPU run, and ranks.

Run it on a quiet machine with two cores. The sides of each row take turns, each in a new process.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv

from dqn.agents.learner import Learner
from dqn.building.speed import Speed
from dqn.fast.device_frames import DeviceFrames
from dqn.networks.q_network import QNetwork
from dqn.runtime.limits import available_cores
from scripts.measuring import (
    in_new_process,
    on_one_core,
    print_header,
    print_row,
    steady_speed,
    training_speed,
)

HOST_WARMUP_STEPS = 30_000  # By then the games have drifted apart, and are being seeded again.

Side = tuple[Callable[[], float], bool]  # and whether it is pinned to one core


def bare_emulator(game: str, seconds: float) -> float:
    envs = AtariVectorEnv(game, 16, num_threads=available_cores(), repeat_action_probability=0.25)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    return steady_speed(lambda: len(envs.step(rng.integers(envs.single_action_space.n, size=16))[0]), seconds)


def host_alone(game: str, seconds: float, keeps_frames: bool = False) -> float:
    """A whole run whose network costs nothing: it still acts, stores, compresses, samples and logs.

    With `keeps_frames`, a device that costs nothing holds the frames, as a GPU does under `accelerate`.
    """

    def finish(_: Speed, agent: Any) -> None:
        if keeps_frames:
            replay, device = agent.replay, torch.device("meta")
            replay.read = DeviceFrames(replay.observations, agent.model.spaces, 200_000, device)

    def update(learner: Any, batch: Any) -> torch.Tensor:
        learner.updates += 1
        return batch.weight

    def q_array(network: QNetwork, observation: np.ndarray) -> np.ndarray:
        return rng.random((len(observation), network.spaces.num_actions))

    rng = np.random.default_rng(0)
    with (
        patch.object(Learner, "update", update),
        patch.object(QNetwork, "q_array", q_array),
        patch.object(Speed, "finish", finish),
    ):
        return training_speed([f"env={game}", "device=cpu"], seconds, HOST_WARMUP_STEPS)


def rows(game: str, seconds: float) -> dict[str, tuple[str, Side, Side]]:
    def run(*overrides: str) -> Callable[[], float]:
        return partial(training_speed, [f"env={game}", "device=cpu", *overrides], seconds)

    doubled = "ranks=2", "num_envs=32", "agent.batch_size=128", "agent.update_every_steps=32"
    return {
        "cores": ("`swift` on two cores, and on one", (run(), False), (run(), True)),
        "bfloat16": (
            "`dqn` in bfloat16, and in float32",
            (run("agent=dqn", "precision=bfloat16"), False),
            (run("agent=dqn"), False),
        ),
        "host": (
            "`swift` with a network that costs nothing, and the bare emulator",
            (partial(host_alone, game, seconds), False),
            (partial(bare_emulator, game, seconds), False),
        ),
        "frames": (
            "The same with the frames on the device, and the bare emulator",
            (partial(host_alone, game, seconds, keeps_frames=True), False),
            (partial(bare_emulator, game, seconds), False),
        ),
        "ranks": (
            "Two ranks of twice the work, and one rank on one core",
            (run(*doubled), False),
            (run(), True),
        ),
    }


def speed_of(side: Side) -> float:
    with on_one_core() if side[1] else nullcontext():
        return in_new_process(side[0])


def averaging_seconds(rounds: int = 300) -> tuple[int, float]:
    """The bytes of `swift`'s gradient, and what averaging it over two ranks takes on loopback."""
    from concurrent.futures import ThreadPoolExecutor

    from dqn.ranks.meeting import meeting
    from dqn.ranks.ranks import Place
    from scripts.measuring import build

    sizes = [weight.shape for weight in build("env=pong", "num_envs=1")[1].learner.parameters]
    store = torch.distributed.HashStore()
    torch.set_num_threads(1)

    def rank(index: int) -> float:
        weights, times = [torch.zeros(size, requires_grad=True) for size in sizes], []
        with meeting(Place(index, 2, index, 2), store) as ranks:
            for _ in range(rounds):
                began = time.perf_counter()
                ranks.average_gradients(weights)
                times.append(time.perf_counter() - began)
        return median(times)

    with ThreadPoolExecutor(2) as pool:
        return 4 * sum(size.numel() for size in sizes), max(pool.map(rank, range(2)))


if __name__ == "__main__":
    names = list(rows("", 0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--games", nargs="+", default=["phoenix"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10, help="timed in each turn")
    options = parser.parse_args()
    print_header("Steps a second, in each round", "Game", "First", "Second", "Ratio")
    for name in options.only:
        for game in options.games:
            work, *sides = rows(game, options.seconds)[name]
            first, second = zip(
                *([speed_of(side) for side in sides] for _ in range(options.rounds)), strict=True
            )
            cells = ("; ".join(f"{speed:,.0f}" for speed in side) for side in (first, second))
            print_row(work, game, *cells, f"{median(first) / median(second):.2f}x")
    if "ranks" in options.only:
        size, seconds = in_new_process(averaging_seconds)
        print(f"\nAveraging a gradient of {size / 1e6:.2f} MB over two ranks takes {seconds * 1e3:.2f} ms.")
