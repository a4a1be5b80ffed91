"""What each speed trick gains: steps a second with all of them, over steps a second without that one.

One real agent takes short turns with each trick switched off, so that a drift of the machine's speed meets
all alike. Run it on a quiet machine with two cores.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from functools import partial
from statistics import median
from types import MethodType
from typing import Any
from unittest.mock import patch

import torch

from dqn.agents.learner import Learner
from dqn.agents.objective import Objective
from dqn.agents.replay_agent import ReplayAgent
from dqn.building.builder import MachineShare, built
from dqn.config.compose import compose
from dqn.fast import kernels, lanes
from dqn.fast.patches import PatchEncoder
from dqn.fast.whole_update import GraphLearner
from dqn.networks.q_network import QNetwork
from dqn.training.loop import play
from scripts.measuring import print_header, print_row

WORK = {
    "swift": ["env=qbert"],
    "dqn": ["env=qbert", "agent=dqn"],
    "control": ["env=acrobot"],
}
STEADY = ["agent.warmup_steps=6000", "agent.epsilon.start=0.3", "agent.epsilon.end=0.3"]

Switch = Callable[[], AbstractContextManager[Any]]


def switches(agent: Any) -> dict[str, Switch]:
    """For each trick that the agent uses, what puts PyTorch's own or the plain code in its place."""
    learner = agent.learner

    def plain(owner: object, method: Callable[..., Any]) -> Switch:
        return partial(patch.object, owner, method.__name__, MethodType(method, owner))

    if isinstance(learner, GraphLearner):
        return {
            "The update on a tape": plain(learner, Learner.descend),
            "Acting on a tape": plain(agent.acting_network, QNetwork.q_values),
        }
    stock_adam = torch.optim.Adam(learner.parameters, 1e-4, fused=True)
    return {
        "Distinct patches": partial(patch.object, PatchEncoder, "__call__", lambda *_: None),
        "Two lanes": partial(patch.object, lanes, "_second_lane", ContextVar("none", default=None)),
        "Reading the next batch early": plain(agent, ReplayAgent.batch),
        "The target's pass early": partial(patch.object, agent, "_predict_early", lambda: None),
        "The target in the second lane": plain(learner.objective, Objective.target),
        "Late gradients": partial(patch.object, kernels, "_add_gradients_late", lambda *_: False),
        "oneDNN's products": partial(patch.object, kernels, "HAS_ONEDNN", False),
        "Adam without its wrapper": partial(patch.object, learner, "optimizer", stock_adam),
        "Clipping only when needed": plain(learner, Learner.clip_gradients),
    }


def gains(overrides: list[str], rounds: int, seconds: float) -> dict[str, float]:
    with built(compose([*overrides, *STEADY]).experiment, MachineShare()) as (envs, agent):
        steps = play(envs, agent.act, agent.learn)
        while agent.updates < 20:
            agent.observe(next(steps)[0])

        def speed(switch: Switch = ExitStack) -> float:
            with switch():
                agent.observe(next(steps)[0])
                began, first = time.perf_counter(), agent.steps
                while time.perf_counter() - began < seconds:
                    agent.observe(next(steps)[0])
                return (agent.steps - first) / (time.perf_counter() - began)

        tricks = switches(agent)
        turns = [{name: speed() / speed(off) for name, off in tricks.items()} for _ in range(rounds)]
    return {name: median(turn[name] for turn in turns) - 1 for name in tricks}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=0.25, help="of each turn")
    options = parser.parse_args()
    columns = [gains(overrides, options.rounds, options.seconds) for overrides in WORK.values()]
    print_header("Trick", *(f"`{name}`" for name in WORK))
    for trick in dict.fromkeys(trick for column in columns for trick in column):
        print_row(trick, *(f"{column[trick]:+.0%}" if trick in column else "" for column in columns))
