"""Runs a pass of a network with fewer kernel launches, which are what an update waits for on a GPU."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

Mode = Literal["none", "compile", "cuda_graphs"]
Pass = Callable[..., Any]  # from a batch of observations, and flags, to tensors


def accelerated(function: Pass, owner: nn.Module, mode: Mode, batch_sizes: Collection[int]) -> Pass:
    """Other batch sizes run plainly, since each one would be compiled or captured anew."""
    fast = compiled(function) if mode == "compile" else _Replayed(function, owner)
    return lambda batch, *flags: (fast if len(batch) in batch_sizes else function)(batch, *flags)


def compiled(function: Pass) -> Pass:
    return torch.compile(function, dynamic=False)


class _Replayed:
    """Captures each kind of call, with its backward pass, as CUDA graphs, and from then on replays them."""

    def __init__(self, function: Pass, owner: nn.Module) -> None:
        self._function, self._owner = function, owner
        self._graphs: dict[tuple[Any, ...], Any] = {}

    def __call__(self, batch: Tensor, *flags: Any) -> Any:
        kind = len(batch), torch.is_grad_enabled(), *flags
        if kind not in self._graphs:
            bound = _Bound(lambda x: self._function(x, *flags), self._owner)
            self._graphs[kind] = torch.cuda.make_graphed_callables(
                bound, (batch.clone(),), allow_unused_input=True
            )
        # The next replay overwrites these outputs, and a target's are kept for longer than that.
        return tree_map_only(Tensor, torch.clone, self._graphs[kind](batch))


class _Bound(nn.Module):
    """PyTorch captures gradients only for the parameters of a module."""

    def __init__(self, function: Pass, owner: nn.Module) -> None:
        super().__init__()
        self.function, self.owner = function, owner

    def forward(self, batch: Tensor) -> Any:
        return self.function(batch)
