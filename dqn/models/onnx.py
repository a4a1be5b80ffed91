"""Writes a Q-network as an ONNX model that needs nothing else to be used."""

import contextlib
import importlib.util
import io
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dqn.agents.actor import MEMORY
from dqn.agents.agent import Model
from dqn.envs.actions import Actions
from dqn.errors import UserError
from dqn.networks.q_network import QNetwork
from dqn.runs.files import write_atomically
from dqn.spaces import NUMBERS, Spaces

MASK = "mask"
FLOAT32_OFFSET = 1e3  # Q-values further than this many units from zero need float64 to differ


class _QValues(nn.Module):
    """Takes an array for each input, any memory, and the mask. Returns Q in the user's units.

    With a memory it returns the next one too, which assumes that the best action is taken.
    """

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        self.network, self.spaces = network, network.spaces

    def forward(self, *arrays: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        *inputs, mask = arrays
        memory = inputs.pop() if self.network.memory else None
        prediction = self.network(observation := self._encoded(inputs), False, memory)
        q, units = self.network.for_choosing(prediction), self.network.units
        if units.baseline or abs(units.offset) > FLOAT32_OFFSET * units.scale:
            q = q.double()
        q = torch.where(mask, q * q.new_tensor(units.scale) + q.new_tensor(units.offset), -torch.inf)
        if units.baseline:
            q = q + units.baseline.value(self.network.raw_numbers(observation))
        if memory is None:
            return q
        return q, torch.cat([prediction.memory[:, :-1], q.argmax(1, keepdim=True).float() + 1], 1)

    def _encoded(self, inputs: list[Tensor]) -> Tensor | dict[str, Tensor]:
        """As `Spaces.encode` does it."""
        spaces = self.spaces
        if not _has_keys(spaces):
            return inputs[0]
        vector = spaces.parts.get(NUMBERS, spaces)
        columns = [
            (array.unsqueeze(1).flatten(1) - array.new_tensor(piece.start or 0)).to(
                getattr(torch, vector.dtype)
            )
            for piece, array in zip(spaces.pieces, inputs, strict=True)
            if not piece.is_picture
        ]
        arrays = [*([torch.cat(columns, 1)] if columns else []), *inputs[len(columns) :]]
        return dict(zip(spaces.parts, arrays, strict=True)) if spaces.parts else arrays[0]


def write_onnx(network: Model, path: Path) -> None:
    """Its inputs are unscaled observations and an optional mask, and its output `q` is [batch, actions]."""
    if not isinstance(network, QNetwork):
        raise UserError(
            "Only a network exports to ONNX, and this agent has a table or linear weights. Use dqn.load."
        )
    if not importlib.util.find_spec("onnxscript"):
        raise UserError("Exporting needs ONNX. Install it with: pip install onnx onnxscript")
    import onnx

    spaces, inputs = network.spaces, _example_inputs(network.spaces)
    if network.memory:
        inputs[f"{MEMORY}_of_policy" if MEMORY in inputs else MEMORY] = torch.zeros(2, network.memory.width)
    mask = f"{MASK}_of_actions" if MASK in inputs else MASK
    inputs[mask] = torch.ones(2, spaces.num_actions, dtype=torch.bool)
    exporter_log = logging.getLogger("torch.onnx")
    with contextlib.ExitStack() as quiet:  # the exporter reports on its own internals
        quiet.enter_context(warnings.catch_warnings(action="ignore"))
        quiet.enter_context(contextlib.redirect_stdout(io.StringIO()))
        quiet.callback(exporter_log.setLevel, exporter_log.level)
        exporter_log.setLevel(logging.ERROR)
        program = torch.onnx.export(
            _QValues(network).eval().requires_grad_(False),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["q", f"next_{MEMORY}"] if network.memory else ["q"],
            dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),),
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "masks" if value.name == mask else "batch"
    del model.graph.value_info[:]
    # An input that also has a stored value is optional. This one row allows every action in every sample.
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((1, spaces.num_actions), bool), mask))
    onnx.helper.set_model_props(model, _metadata(spaces))
    write_atomically(path, model.SerializeToString())


def _has_keys(spaces: Spaces) -> bool:
    return any(piece.path for piece in spaces.pieces)


def _example_inputs(spaces: Spaces) -> dict[str, Tensor]:
    if not _has_keys(spaces):
        return {"observation": torch.zeros(2, *spaces.shape, dtype=getattr(torch, spaces.dtype))}
    return {
        piece.name: torch.zeros(
            2, *piece.shape, dtype=torch.int64 if piece.levels else getattr(torch, piece.dtype)
        )
        for piece in spaces.pieces
    }


def _metadata(spaces: Spaces) -> dict[str, str]:
    """For each column of `q`, as JSON: the action to send to the environment, and its name.

    For a table's text columns, it also lists the words in the order of the numbers that stand for them.
    """
    actions = Actions.of(spaces)
    own = [actions.own(number) for number in range(spaces.num_actions)]
    metadata: dict[str, object] = {"actions": own, "action_names": actions.names()}
    if labels := {piece.name: piece.labels for piece in spaces.pieces if piece.labels}:
        metadata["categories"] = labels
    return {key: json.dumps(value, default=lambda array: array.tolist()) for key, value in metadata.items()}
