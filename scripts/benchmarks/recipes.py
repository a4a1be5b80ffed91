"""Steps a second and memory of every recipe on Pong, and the share of an update that priorities take."""

import argparse
import os
import time
from collections import deque

import numpy as np

from dqn.building.builder import computing
from dqn.config.sources import group_options
from dqn.runtime.limits import available_cores
from scripts.measuring import (
    build,
    collect,
    in_new_process,
    memory_of,
    print_header,
    print_row,
    training_speed,
)

WARMUP_STEPS = 2560
NOT_FOR_PIXELS = {"control", "lambda_pi", "linear", "online", "q_iteration", "tabular"}
MILLION = 10**6


def measure(recipe: str, seconds: float) -> tuple[float, float]:
    speed = training_speed(["env=pong", f"agent={recipe}", "device=cpu"], seconds, WARMUP_STEPS)
    return speed, memory_of(os.getpid(), "VmHWM")


def priority_share(recipe: str, updates: int = 60) -> tuple[float, float]:
    """Seconds per update in a sampler that holds a million priorities, and in the gradient step."""
    envs, agent = build("env=pong", f"agent={recipe}", "agent.replay.capacity=1M")
    deque(collect(envs, agent, 200), maxlen=0)
    envs.close()
    batch, sampler, rng = (
        agent.batch(agent.draw(1)),
        agent.replay.sampler,
        agent.exploration.rng,
    )
    sampler.add(np.arange(MILLION))
    sampling, learning = [], []
    with computing(available_cores()):
        for count in range(updates):
            began = time.perf_counter()
            errors = agent.learner.update(batch)  # in between, so that the sampler meets cold caches
            learned = time.perf_counter()
            sampler.add(np.arange(4 * count, 4 * count + 4))
            sampler.update(sampler.sample(rng, MILLION, len(errors), 0)[0], errors)
            sampling.append(time.perf_counter() - learned)
            learning.append(learned - began)
    return float(np.median(sampling)), float(np.median(learning))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--recipes", nargs="*", default=sorted(set(group_options(None)["agent"]) - NOT_FOR_PIXELS)
    )
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()

    print_header("Recipe", "Steps a second", "Peak MB, replay nearly empty")
    for recipe in options.recipes:
        speed, peak = in_new_process(measure, recipe, options.seconds)
        print_row(f"`{recipe}`", f"{speed:,.0f}", f"{peak / 1e6:,.0f}")
    print()
    print_header("Recipe", "Sampler, ms", "Update, ms", "Share")
    for recipe in ("prioritized", "rainbow", "der"):
        sampling, learning = priority_share(recipe)
        print_row(
            f"`{recipe}`", f"{sampling * 1e3:.2f}", f"{learning * 1e3:.1f}", f"{sampling / learning:.1%}"
        )
