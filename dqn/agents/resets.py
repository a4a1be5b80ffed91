"""Resets keep a network able to learn when it makes many updates on few data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from dqn.networks.q_network import QNetwork


@dataclass
class ShrinkAndPerturb:
    """Now and then, the layers after the torso start anew, and the torso keeps a share of its weights.

    θ ← keep θ + (1 - keep) θ₀, with θ₀ newly drawn (Ash and Adams 2020; D'Oro et al. 2023). Replay stays, so
    the network soon learns its policy again.
    """

    make_network: Callable[[int], QNetwork]  # a new one for each number of a reset
    every_steps: int
    until_step: int
    keep: float
    made: int = 0

    def latest(self, step: int) -> int:
        """The step of the last reset up to this one, or 0."""
        return min(step, self.until_step) // self.every_steps * self.every_steps

    def is_due(self, step: int) -> bool:
        return self.latest(step) > self.made * self.every_steps

    @torch.no_grad()
    def reset(self, step: int, networks: Sequence[QNetwork]) -> None:
        self.made = self.latest(step) // self.every_steps
        fresh = self.make_network(self.made).to(networks[0].device)
        for network in networks:
            for (name, weight), drawn in zip(network.named_parameters(), fresh.parameters(), strict=True):
                weight.lerp_(drawn, 1 - self.keep if name.startswith("encoder.") else 1.0)
