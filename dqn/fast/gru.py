"""Unrolls a GRU in compiled loops. PyTorch fuses an LSTM's steps on a CPU, but not a GRU's.

Nothing is padded: each row names the row of the state before it. The equations are those of `nn.GRUCell`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dqn.fast import kernels
from dqn.fast.simd import VECTOR, add_product, row_starts
from dqn.networks.memory import History, Memory
from dqn.runtime.jit import jit

ONE, TWO = np.float32(1), np.float32(2)


def run_pieces(memory: Memory, x: Tensor, starts: Tensor, history: History) -> Tensor:
    if not kernels.is_tuned_for(x) or memory.units % VECTOR or starts.requires_grad:
        return Memory.run_pieces(memory, x, starts, history)
    cell, place = memory.cell, history.place.numpy()
    # The table of states holds the outputs, and then the starts.
    row_at = np.empty((history.longest + 1) * history.pieces, np.int64)
    row_at[: history.pieces] = len(x) + np.arange(history.pieces)
    row_at[history.pieces + place] = np.arange(len(x))
    order = place.argsort()
    bounds = place[order].searchsorted(np.arange(history.longest + 1) * history.pieces)
    inputs = kernels.linear(x, cell.weight_ih, cell.bias_ih)
    return _Steps.apply(inputs, cell.weight_hh, cell.bias_hh, starts, (order, bounds, row_at[place]))


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, starts: Tensor, links: Any
    ) -> Tensor:
        states = torch.cat([starts.new_empty(len(inputs), starts.shape[1]), starts])
        recurrent, gates = bias.repeat(len(inputs), 1).numpy(), inputs.detach().numpy().copy()
        _forward(states.numpy(), gates, recurrent, weight.detach().T.contiguous().numpy(), *links)
        context.save_for_backward(weight)
        context.kept = states, gates, recurrent, links
        return states[: len(inputs)].clone()

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (weight,), (states, gates, recurrent, links) = context.saved_tensors, context.kept
        flowing = torch.cat([grad, torch.zeros_like(states[len(grad) :])]).contiguous().numpy()
        found = _backward(flowing, states.numpy(), gates, recurrent, weight.detach().numpy(), *links)
        for_inputs, for_recurrent = map(torch.from_numpy, found)
        return for_inputs, for_recurrent.T @ states[links[2]], for_recurrent.sum(0), None, None


@jit
def _forward(
    states: np.ndarray,
    gates: np.ndarray,
    recurrent: np.ndarray,
    transposed: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    before: np.ndarray,
) -> None:
    """`gates` come in as the inputs' products, and `recurrent` as the bias."""
    units = states.shape[1]
    for time in range(len(bounds) - 1):
        rows = order[bounds[time] : bounds[time + 1]]
        add_product(
            recurrent,
            rows * 3 * units,
            states,
            before[rows] * units,
            1,
            transposed,
            row_starts(transposed),
            3 * units,
        )
        for row in rows:
            gate, own, previous = gates[row], recurrent[row], states[before[row]]
            for i in range(2 * units):
                gate[i] = _sigmoid(gate[i] + own[i])
            for i in range(units):
                new = gate[2 * units + i] = (
                    TWO * _sigmoid(TWO * (gate[2 * units + i] + gate[i] * own[2 * units + i])) - ONE
                )
                states[row, i] = new + gate[units + i] * (previous[i] - new)


@jit
def _backward(
    flowing: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    recurrent: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    before: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Gradients of the inputs' products and of the recurrent ones. `flowing` gathers the states'."""
    units, for_inputs, for_recurrent = states.shape[1], np.empty_like(gates), np.empty_like(gates)
    for time in range(len(bounds) - 2, -1, -1):
        rows = order[bounds[time] : bounds[time + 1]]
        for row in rows:
            gate, ours, theirs = gates[row], for_inputs[row], for_recurrent[row]
            for i in range(units):
                reset, keep, new, grad = gate[i], gate[units + i], gate[2 * units + i], flowing[row, i]
                ours[2 * units + i] = for_new = grad * (ONE - keep) * (ONE - new * new)
                theirs[2 * units + i] = for_new * reset
                ours[i] = theirs[i] = for_new * recurrent[row, 2 * units + i] * reset * (ONE - reset)
                ours[units + i] = theirs[units + i] = (
                    grad * (states[before[row], i] - new) * keep * (ONE - keep)
                )
                flowing[before[row], i] += grad * keep
        add_product(
            flowing,
            before[rows] * units,
            for_recurrent,
            rows * 3 * units,
            1,
            weight,
            row_starts(weight),
            units,
        )
    return for_inputs, for_recurrent


@jit
def _sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + np.exp(-x))
