"""The optimizer that PyTorch lacks."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn


class CentredRMSprop(torch.optim.Optimizer):
    """The RMSprop of Mnih et al. 2015: it divides by √(E[g²] - E[g]² + ε).

    PyTorch's adds ε outside the root, which no choice of ε makes equal.
    """

    def __init__(self, params: Iterable[nn.Parameter], lr: float, decay: float, eps: float) -> None:
        super().__init__(params, {"lr": lr, "decay": decay, "eps": eps})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is None:
                    continue
                if not (state := self.state[parameter]):
                    state.update(mean=torch.zeros_like(parameter), square=torch.zeros_like(parameter))
                mean = state["mean"].lerp_(gradient, 1 - group["decay"])
                square = state["square"].lerp_(gradient.square(), 1 - group["decay"])
                variance = square.addcmul(mean, mean, value=-1).clamp_(min=0)  # rounding can dip below zero
                parameter.addcdiv_(gradient, variance.add_(group["eps"]).sqrt_(), value=-group["lr"])
