"""Gives the layers of a finished network faster kernels. Their weights and their names stay as they are."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized, type_before_parametrizations

from dqn.fast import kernels
from dqn.networks.encoders import Encoder
from dqn.networks.layers import NoisyLinear
from dqn.networks.memory import History, Memory
from dqn.networks.torsos import CNN

MODELESS = (nn.Linear, nn.Conv2d, nn.ReLU, nn.Tanh, nn.Identity, nn.Flatten, nn.LayerNorm, nn.MaxPool2d)
MODELESS += (nn.Sequential, nn.ModuleList)  # type: ignore[assignment]


def swap_kernels(network: nn.Module) -> None:
    for layer in network.modules():
        kind = type_before_parametrizations(layer)
        if isinstance(layer, NoisyLinear):
            layer.affine = kernels.linear
        elif isinstance(layer, Encoder) and type(layer.torso) is CNN and _is_on_cpu(layer):
            _encode_by_patches(layer)
        elif isinstance(layer, Memory):
            vars(layer)["run"] = partial(_run_cell, layer)
            if not layer.is_lstm and _is_on_cpu(layer):
                vars(layer)["run_pieces"] = partial(_run_gru, layer)
        elif kind is nn.Linear and layer.bias is not None:
            vars(layer)["forward"] = partial(_linear, layer)
        elif kind is nn.Conv2d and _is_ordinary(layer):
            vars(layer)["forward"] = partial(_convolve, layer)


def is_modeless(network: nn.Module) -> bool:
    """Whether a pass in training mode is known to change nothing, unlike batch or spectral normalisation."""
    return not any(
        is_parametrized(layer) or not (type(layer) in MODELESS or type(layer).__module__.startswith("dqn."))
        for layer in network.modules()
    )


def _is_on_cpu(layer: nn.Module) -> bool:
    return all(weight.is_cpu for weight in layer.parameters())


def _encode_by_patches(encoder: Encoder) -> None:
    from dqn.fast.patches import PatchEncoder  # It loads Numba, which is slow.

    if PatchEncoder.serves(encoder.input, encoder.torso):
        vars(encoder)["forward"] = partial(_encode, encoder, PatchEncoder(encoder.input, encoder.torso))


def _encode(encoder: Encoder, by_patches: Any, observation: Tensor, dtype: torch.dtype) -> Tensor:
    features = by_patches(observation)
    return Encoder.forward(encoder, observation, dtype) if features is None else features.to(dtype)


def _run_gru(memory: Memory, x: Tensor, starts: Tensor, history: History) -> Tensor:
    from dqn.fast.gru import run_pieces  # It loads Numba, which a policy that only acts does not need.

    return run_pieces(memory, x, starts, history)


def _run_cell(memory: Memory, steps: Tensor, state: Tensor) -> Tensor:
    """Takes all steps in one call, with the kernels behind `nn.LSTM` and `nn.GRU`."""
    if not steps.is_cpu:  # cuDNN would copy the weights into one block, and warn, at each call
        return Memory.run(memory, steps, state)
    weights: list[Tensor] = list(memory.cell.parameters())
    layout = True, 1, 0.0, torch.is_grad_enabled(), False, False  # biases, one layer, and time first
    if memory.is_lstm:
        return torch.lstm(steps, [part.contiguous() for part in state[None].chunk(2, 2)], weights, *layout)[0]
    return torch.gru(steps, state[None], weights, *layout)[0]


def _linear(layer: Any, x: Tensor) -> Tensor:
    return kernels.linear(x, layer.weight, layer.bias)


def _convolve(layer: Any, x: Tensor) -> Tensor:
    return kernels.convolution(x, layer.weight, layer.bias, layer.stride, layer.padding)


def _is_ordinary(layer: Any) -> bool:
    is_plain = (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
    return is_plain and layer.bias is not None and not isinstance(layer.padding, str)
