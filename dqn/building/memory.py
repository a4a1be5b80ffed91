"""Refuses a run that would outgrow its memory, before it starts."""

import math
from typing import Any

import numpy as np
import torch
import zstandard

from dqn.config.agent import ReplayAgent, RolloutAgent
from dqn.config.classic import LeastSquares, QLearning
from dqn.config.experiment import Experiment
from dqn.errors import UserError
from dqn.networks.q_network import QNetwork
from dqn.replay.buffer import replay_bytes
from dqn.runtime.limits import available_memory
from dqn.spaces import Spaces

COPIES_OF_WEIGHTS = 10  # online, target, two moments, all four again in a save, and gradients twice
ATARI_COMPRESSED_SHARE = 0.155  # above that of the busiest games
BYTES_PER_EMULATOR = 2_000_000


def check_memory(
    experiment: Experiment,
    spaces: Spaces,
    first: np.ndarray,
    device: torch.device,
    most_bytes: float,
    logged_rows: int = 0,
) -> int:
    """Returns the bytes that an update works on in main memory. `first` is one observation, to measure by."""
    agent: Any = experiment.agent
    needs = {"num_envs": experiment.num_envs * BYTES_PER_EMULATOR if experiment.protocol else 0}
    if isinstance(agent, ReplayAgent):
        key, rows = (
            ("env.data", logged_rows) if logged_rows else ("agent.replay.capacity", agent.replay.capacity)
        )
        needs[key] = replay_bytes(spaces, rows, _compressed_share(experiment, spaces, first))
    elif isinstance(agent, RolloutAgent | QLearning):
        needs["agent.horizon"] = 3 * agent.horizon * experiment.num_envs * first.nbytes
    elif isinstance(agent, LeastSquares):
        features = agent.make_model(spaces, experiment.env_name).weights
        needs["agent.horizon"] = 3 * agent.horizon * experiment.num_envs * features.nbytes
    if experiment.is_neural and device.type == "cpu":
        network = experiment.model.make_network(spaces)
        copies = COPIES_OF_WEIGHTS + 2 * bool(agent.average_updates)
        needs["network.hidden"] = copies * sum(weight.nbytes for weight in network.parameters())
        if network.memory:
            stride = agent.replay.sequence.layout(agent.batch_size).stride
            needs["agent.replay.capacity"] += 4 * network.memory.width * agent.replay.capacity // stride
        needs["agent.batch_size"] = agent.batch_size * _bytes_per_sample(network)

    if (total := sum(needs.values())) > (available := min(available_memory(), most_bytes)):
        others = (
            ""
            if most_bytes == math.inf or experiment.ranks > 1
            else ", or run fewer jobs at once with hydra.launcher.n_jobs"
        )
        key = max(needs, key=needs.__getitem__)
        raise UserError(
            f"{key}: this run may need {total / 1e9:.1f} GB of memory, {needs[key] / 1e9:.1f} GB of it for "
            f"that key, but this process can have only {available / 1e9:.1f} GB more. "
            f"{'Shorten' if key == 'env.data' else 'Lower'} {key}{others}."
        )
    return needs.get("network.hidden", 0) + needs.get("agent.batch_size", 0)


def _compressed_share(experiment: Experiment, spaces: Spaces, first: np.ndarray) -> float:
    """Of a frame's raw size. Atari's worst is known; other pictures are judged by the first one."""
    if experiment.protocol and not experiment.wrappers.custom:
        return ATARI_COMPRESSED_SHARE
    pictures = [(first[name], part) for name, part in spaces.parts.items() if part.is_picture] or [
        (first, spaces)
    ]
    data = b"".join((array[:, -1] if part.stacked else array).tobytes() for array, part in pictures)
    return max(len(zstandard.compress(data)) / len(data), ATARI_COMPRESSED_SHARE)


def _bytes_per_sample(network: QNetwork) -> int:
    """What an update keeps for one sample: activations for the backward pass, and the loss's pairs."""

    def kept(samples: int) -> int:
        sizes: list[int] = []
        observations = network.blank_observations(samples)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.nbytes), lambda x: x):
            outputs = network(observations).outputs
        return sum(sizes) + 16 * samples * outputs.shape[-1] ** 2

    return 2 * (kept(2) - kept(1))  # as much again for gradients and the target pass
