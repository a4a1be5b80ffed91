"""Keeps a policy to the actions that its logs show."""

import math

import torch
from torch import Tensor, nn

from dqn.networks.layers import Dense


class ActionFilter(nn.Module):
    """Predicts the logged action, as logits. Unlikely actions rank below all others (Fujimoto et al. 2019).

    An action is unlikely if its chance is under `threshold` times that of the likeliest.
    """

    def __init__(self, layers: Dense, threshold: float) -> None:
        super().__init__()
        self.layers, self.threshold = layers, threshold

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)

    def constrained(self, q: Tensor, logits: Tensor) -> Tensor:
        """Q, with unlikely actions below the worst. They stay finite, since only they may be legal."""
        log_ratio = logits - logits.amax(1, keepdim=True)
        return torch.where(log_ratio >= math.log(self.threshold), q, q.amin(1, keepdim=True) + log_ratio)
