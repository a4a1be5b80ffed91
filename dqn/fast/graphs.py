"""Runs a pass of a network with fewer kernel launches, which are what an update waits for on a GPU."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from dqn.networks.heads import Categorical, Histogram, Prediction, Quantile, Scalar
from dqn.networks.layers import NoisyLinear
from dqn.networks.q_network import QNetwork

Mode = Literal["compile", "cuda_graphs"]
Pass = Callable[..., Any]  # from a batch of observations, and flags, to tensors


def accelerate(network: QNetwork, mode: Mode, batch_sizes: Collection[int]) -> None:
    """Noise and the layout of sequences come from the host, so with either only the encoder is covered."""
    is_noisy = any(isinstance(layer, NoisyLinear) for layer in network.modules())
    if is_noisy or network.memory or type(network.head) not in (Scalar, Categorical, Histogram, Quantile):
        vars(network.encoder)["forward"] = _accelerated(
            network.encoder.forward, network.encoder, mode, batch_sizes
        )
        return
    plain = network.forward

    def tensors(observation: Any, learning: bool) -> dict[str, Tensor]:  # a graph returns tensors alone
        return {
            name: part for name, part in plain(observation, learning)._asdict().items() if part is not None
        }

    whole = _accelerated(tensors, network, mode, batch_sizes)
    vars(network)["forward"] = lambda observation, learning=True: Prediction(**whole(observation, learning))


def _accelerated(function: Pass, owner: nn.Module, mode: Mode, batch_sizes: Collection[int]) -> Pass:
    """Other batch sizes run plainly, since each one would be compiled or captured anew."""
    fast = compiled(function) if mode == "compile" else _Replayed(function, owner)
    return lambda batch, *flags: (fast if _size(batch) in batch_sizes else function)(batch, *flags)


def _size(batch: Any) -> int:
    return len(tree_leaves(batch)[0])


def compiled(function: Pass) -> Pass:
    return torch.compile(function, dynamic=False)


class _Replayed:
    """Captures each kind of call, with its backward pass, as CUDA graphs, and from then on replays them."""

    def __init__(self, function: Pass, owner: nn.Module) -> None:
        self._function, self._owner = function, owner
        self._graphs: dict[tuple[Any, ...], Any] = {}

    def __call__(self, batch: Any, *flags: Any) -> Any:
        kind = _size(batch), torch.is_grad_enabled(), *flags
        if kind not in self._graphs:
            # PyTorch keeps one stream for capturing, on whichever GPU this process first captured on.
            torch.cuda.graph.default_capture_stream = None
            bound = _Bound(lambda x: self._function(x, *flags), self._owner)
            self._graphs[kind] = torch.cuda.make_graphed_callables(
                bound, (tree_map_only(Tensor, torch.clone, batch),), allow_unused_input=True
            )
        # The next replay overwrites these outputs, and a target's are kept for longer than that.
        return tree_map_only(Tensor, torch.clone, self._graphs[kind](batch))


class _Bound(nn.Module):
    """PyTorch captures gradients only for the parameters of a module."""

    def __init__(self, function: Pass, owner: nn.Module) -> None:
        super().__init__()
        self.function, self.owner = function, owner

    def forward(self, batch: Any) -> Any:
        return self.function(batch)
