"""PyTorch's fused Adam kernel, without `torch.optim` around it.

That wrapper imports the compiler, which takes over a second, and is a sixth of a small network's update.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Adam:
    """It learns the same weights as `torch.optim.AdamW(fused=True)`, and keeps the same state."""

    def __init__(
        self, params: Iterable[nn.Parameter], lr: float, eps: float, weight_decay: float = 0
    ) -> None:
        self._parameters, self._eps, self._weight_decay = list(params), eps, weight_decay
        self.param_groups = [{"lr": lr}]
        self.state: dict[int, dict[str, Tensor]] = {}

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def step(self) -> None:
        rows = []
        for index, parameter in enumerate(self._parameters):
            if (gradient := parameter.grad) is not None:
                if not (own := self.state.setdefault(index, {})):
                    own["step"] = parameter.new_zeros(())
                    own["exp_avg"], own["exp_avg_sq"] = (
                        torch.zeros_like(parameter),
                        torch.zeros_like(parameter),
                    )
                rows.append((parameter, gradient, own["exp_avg"], own["exp_avg_sq"], own["step"]))
        parameters, gradients, means, squares, steps = zip(*rows, strict=True)
        with torch.no_grad():
            torch._foreach_add_(steps, 1)
            torch._fused_adamw_(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                lr=self.param_groups[0]["lr"],
                beta1=0.9,
                beta2=0.999,
                weight_decay=self._weight_decay,
                eps=self._eps,
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for index, own in saved["state"].items():
            self.state[index] = {
                name: value.to(self._parameters[index].device) for name, value in own.items()
            }


def spelled_out_step(
    *lists: list[Tensor], lr: Tensor, beta1: float, beta2: float, weight_decay: float, eps: float, **_: Any
) -> None:
    """Stands in for the fused kernel under `torch.compile`, which cannot take its empty list of maxima."""
    parameters, gradients, means, squares, _maxima, steps = lists
    for parameter, gradient, mean, square, step in zip(
        parameters, gradients, means, squares, steps, strict=True
    ):
        mean.lerp_(gradient, 1 - beta1)
        square.lerp_(gradient * gradient, 1 - beta2)
        direction = mean / (1 - beta1**step) / ((square / (1 - beta2**step)).sqrt() + eps)
        parameter.sub_(lr * (direction + weight_decay * parameter))
