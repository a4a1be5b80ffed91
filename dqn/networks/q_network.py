"""The Q-network: an encoder, perhaps a memory, one or two dense streams, and a head."""

from collections.abc import Iterator
from contextlib import nullcontext
from copy import deepcopy
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from dqn.experience import Observation, RecurrentValues, Values
from dqn.networks.action_filter import ActionFilter
from dqn.networks.encoders import Branches, Encoder
from dqn.networks.heads import Head, Prediction
from dqn.networks.inputs import Input
from dqn.networks.layers import (
    Activation,
    Dense,
    Dueling,
    NoisyLinear,
    SharedDueling,
    Stream,
    activation_layer,
)
from dqn.networks.memory import History, Memory, MemoryKind
from dqn.networks.noise import Noise
from dqn.networks.units import Units
from dqn.runtime.device import repeatable, to_device
from dqn.spaces import Spaces


class QNetwork(nn.Module):
    """Takes a batch of raw observations, and returns a `Prediction` in the network's own `units`."""

    _device_marker: Tensor

    def __init__(
        self,
        spaces: Spaces,
        encoder: Encoder | Branches,
        head: Head,
        hidden: int,
        dueling: bool | Literal["shared"] = False,
        noisy: float = 0.0,
        layer_norm: bool = False,
        activation: Activation = "relu",
        memory: MemoryKind = "none",
        memory_units: int | None = None,
        bcq_threshold: float | None = None,
    ) -> None:
        super().__init__()
        self.spaces, self.noise, self.units = spaces, Noise(), Units()
        self.register_buffer("_device_marker", torch.zeros(0), persistent=False)
        self.precision = torch.float32  # of the torso and the hidden layer
        self.encoder = encoder.eval()
        self.num_features: int = self.features(self.blank_observations(1)).shape[1]

        def layer(inputs: int, outputs: int) -> nn.Linear:
            return NoisyLinear(inputs, outputs, noisy, self.noise) if noisy else nn.Linear(inputs, outputs)

        def after(width: int) -> list[nn.Module]:
            return [nn.LayerNorm(width) if layer_norm else nn.Identity(), activation_layer(activation)]

        self.memory, width = None, self.num_features
        if memory != "none":
            units = memory_units or hidden
            self.memory = Memory(
                memory, Dense(nn.Linear(width, units), *after(units)), units, spaces.num_actions
            )
            width = self.memory.num_outputs

        def dense(outputs: int) -> Dense:
            return Dense(layer(width, hidden), *after(hidden), layer(hidden, outputs))

        stream = {False: Stream, True: Dueling, "shared": SharedDueling}[dueling]
        self.stream = stream(dense, spaces.num_actions, head.outputs_per_action)
        self.head = head
        head.attach(width, self.noise)
        self.filter = ActionFilter(dense(spaces.num_actions), bcq_threshold) if bcq_threshold else None
        self.to(memory_format=torch.channels_last).eval()

    @property
    def device(self) -> torch.device:
        return self._device_marker.device

    def forward(
        self, observation: Observation, learning: bool = True, past: Tensor | History | None = None
    ) -> Prediction:
        """With a memory, `past` is what it holds before each observation, or the history of sequences."""
        lowered = self.precision != torch.float32 and self.device.type != "meta"
        with (
            torch.autocast(self.device.type, self.precision, cache_enabled=False)
            if lowered
            else nullcontext()
        ):
            features = self.encoder(observation, self.precision)
            seen, memory = self._recall(self.memory, features, past) if self.memory else (features, None)
            q, outputs, fractions, *_ = self.head(seen, self.stream, learning)
            return Prediction(q, outputs, fractions, features, memory, self.filter and self.filter(seen))

    def features(self, observation: Observation) -> Tensor:
        """What the torso makes of observations, in float32: [batch, num_features]."""
        return self.encoder(observation, torch.float32)

    def for_choosing(self, prediction: Prediction) -> Tensor:
        """Q for choosing actions, in the network's units: [batch, actions]."""
        return self.filter.constrained(prediction.q, prediction.behaviour) if self.filter else prediction.q

    @torch.no_grad()
    def q_values(self, observation: Observation) -> Tensor:
        return self.for_choosing(self(observation, learning=False))

    def q_array(self, observation: np.ndarray) -> np.ndarray:
        """Q in the user's units but for any baseline, for observations as environments give them."""
        return self.units.for_user(self.q_values(self.tensors(observation)).cpu().numpy())

    def values(self) -> Values:
        def q_array(observation: np.ndarray) -> np.ndarray:
            with repeatable(self.device):
                return self._with_baseline(self.q_array(observation), observation)

        return RecurrentValues(self._step) if self.memory else q_array

    @torch.no_grad()
    def _step(self, observation: np.ndarray, memory: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        past = None if memory is None else to_device(memory, self.device)
        with repeatable(self.device):
            prediction = self(self.tensors(observation), False, past)
        q = self.units.for_user(self.for_choosing(prediction).cpu().numpy())
        return self._with_baseline(q, observation), prediction.memory.cpu().numpy()

    def _with_baseline(self, q: np.ndarray, observation: np.ndarray) -> np.ndarray:
        baseline = self.units.baseline
        return q + baseline.value(self.raw_numbers(self.tensors(observation))).numpy() if baseline else q

    def _recall(
        self, memory: Memory, features: Tensor, past: Tensor | History | None
    ) -> tuple[Tensor, Tensor | None]:
        if not isinstance(past, History):
            return memory(features, past)
        state = past.state
        if past.burn_in is not None:
            with torch.no_grad():
                state = memory.burn_in(self.encoder(past.burn_in, self.precision), past)
        return memory.unroll(features, state, past), None

    def tensors(self, observation: np.ndarray | dict[str, np.ndarray]) -> Observation:
        """Moves a batch of observations to the network's device."""
        if isinstance(observation, np.ndarray) and not self.spaces.parts:
            return to_device(observation, self.device)
        return {name: to_device(observation[name], self.device) for name in self.spaces.parts}

    def raw_numbers(self, observation: Observation) -> Tensor:
        """Unscaled, with categories one-hot: [batch, numbers], in float64 on the CPU."""
        arrays = observation.values() if isinstance(observation, dict) else [observation]
        pairs = zip(self.inputs(), arrays, strict=True)
        return torch.cat([layer.arranged(x, x.dtype).flatten(1).cpu().double() for layer, x in pairs], 1)

    def blank_observations(self, count: int) -> Observation:
        return self.tensors(np.zeros((count, *self.spaces.shape), self.spaces.dtype))

    def inputs(self) -> Iterator[Input]:
        """The input layer of each array of the observation, in the order of `spaces.parts`."""
        return (module.input for module in self.encoder.modules() if isinstance(module, Encoder))

    def streams(self) -> Iterator[Stream]:
        """The dense streams. The `layers` of each are hidden, norm, activation and output."""
        return (module for module in self.stream.modules() if isinstance(module, Stream))

    def copy(self, rng: np.random.Generator | None, share_weights: bool = False) -> "QNetwork":
        """A copy in evaluation mode that draws its noise from `rng`, or has none.

        Every copy shares this network's input statistics and units, so that all speak of the same things.
        """
        shared: list[object] = [*self.inputs(), self.units]
        if share_weights:
            shared += [*self.parameters(), *self.buffers()]
        copy = deepcopy(self, {id(item): item for item in shared}).eval()
        copy.noise.rng = rng
        return copy if share_weights else copy.requires_grad_(False)

    @torch.no_grad()
    def rescale_outputs(self, ratio: float, shift: float) -> None:
        """Changes the last layers, so that what was predicted as x is predicted as ratio * x + shift."""
        matrix, offset = (part.to(self.device) for part in self.head.rescaling(ratio, shift))
        for stream in self.streams():
            for name, parameter in stream.layers[-1].named_parameters():
                rows = matrix @ parameter.view(*stream.shape, -1)
                parameter.copy_((rows + offset[:, None] if name == "bias" else rows).view_as(parameter))

    def initialise_he(self) -> None:
        """Draws normal weights of variance 2 / inputs, and zeroes the biases (He et al. 2015)."""
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight)
                nn.init.zeros_(module.bias)
