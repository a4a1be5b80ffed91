"""Random shifts of the pictures that a network learns from (after Kostrikov et al. 2021)."""

import numpy as np
import torch
from torch import Tensor

from dqn.networks.q_network import QNetwork


class RandomShift:
    """Rolls a `share` of batches by up to `pixels` each way, so that a lesson holds in nearby places too.

    A batch moves as one, which keeps its patches alike. A centred input's background stays where it is: the
    scenery then shows how far the picture moved, for games in which the exact place matters.
    """

    def __init__(self, network: QNetwork, pixels: int, share: float, rng: np.random.Generator) -> None:
        self._axes = (-3, -2) if network.input.colour_is_last else (-2, -1)
        self._share = share if network.spaces.is_picture else 0
        self._pixels, self._rng = pixels, rng

    def __call__(self, observation: Tensor) -> Tensor:
        if not self._share or self._rng.random() >= self._share:
            return observation
        offsets = self._rng.integers(-self._pixels, self._pixels + 1, 2).tolist()
        if observation.is_cpu:  # NumPy rolls interleaved bytes several times faster
            return torch.from_numpy(np.roll(observation.numpy(), offsets, self._axes))
        return observation.roll(offsets, self._axes)
