"""Counts the units that have gone quiet (Sokar et al. 2023, definition 3.1)."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dqn.networks.q_network import QNetwork

THRESHOLD = 0.025  # of the mean activity in the unit's layer


def dormant_share(network: QNetwork, observations: np.ndarray) -> float | None:
    """Of all ReLU units, where a convolution's unit is a channel. None if there are none."""
    dormant: list[Tensor] = []

    def count(module: nn.Module, inputs: Any, output: Tensor) -> None:
        activity = (output.movedim(1, -1) if output.ndim == 4 else output).flatten(0, -2).mean(0)
        dormant.append(activity <= THRESHOLD * activity.mean())

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, nn.ReLU):
                hooks.enter_context(module.register_forward_hook(count))
        network.values()(observations)
    return torch.cat(dormant).float().mean().item() if dormant else None
