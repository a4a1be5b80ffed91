"""The Q-network: input scaling, a torso, one or two dense streams, and a head."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from dqn.experience import Values
from dqn.networks import patches
from dqn.networks.heads import Head, Prediction
from dqn.networks.inputs import CentredInput, InputKind, make_input
from dqn.networks.layers import (
    Activation,
    Dense,
    Dueling,
    NoisyLinear,
    SharedDueling,
    Stream,
    activation_layer,
)
from dqn.networks.noise import Noise
from dqn.runtime.kernels import Linear
from dqn.spaces import Spaces


class QNetwork(nn.Module):
    _device_marker: Tensor

    def __init__(
        self,
        spaces: Spaces,
        make_torso: Callable[[tuple[int, ...]], nn.Module],
        head: Head,
        hidden: int,
        dueling: bool | Literal["shared"] = False,
        noisy: float = 0.0,
        layer_norm: bool = False,
        input_kind: InputKind = "scaled",
        activation: Activation = "relu",
    ) -> None:
        super().__init__()
        self.spaces, self.noise = spaces, Noise()
        self.register_buffer("_device_marker", torch.zeros(0), persistent=False)
        self.precision = torch.float32  # of the torso and the hidden layer
        self.input = make_input(input_kind, spaces)
        example = self.input(self.blank_observations(1))
        self.torso = make_torso(tuple(example.shape[1:])).eval()
        features = self.torso(example).shape[1]

        def layer(inputs: int, outputs: int) -> Linear:
            return NoisyLinear(inputs, outputs, noisy, self.noise) if noisy else Linear(inputs, outputs)

        def dense(outputs: int) -> nn.Module:
            norm = nn.LayerNorm(hidden) if layer_norm else nn.Identity()
            return Dense(layer(features, hidden), norm, activation_layer(activation), layer(hidden, outputs))

        stream = {False: Stream, True: Dueling, "shared": SharedDueling}[dueling]
        self.stream = stream(dense, spaces.num_actions, head.outputs_per_action)
        self.head = head
        head.attach(features, self.noise)
        self.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self._device_marker.device

    def forward(self, observation: Tensor, learning: bool = True) -> Prediction:
        lowered = self.precision != torch.float32 and not observation.is_meta
        with torch.autocast(observation.device.type, self.precision) if lowered else nullcontext():
            features = patches.features(self.input, self.torso, observation, self.precision)
            if features is None:
                features = self.torso(self.input(observation, self.precision))
        return self.head(features, self.stream, learning)

    @torch.no_grad()
    def q_values(self, observation: Tensor) -> Tensor:
        """For choosing actions: [batch, actions]."""
        return self(observation, learning=False).q

    def q_array(self, observation: np.ndarray) -> np.ndarray:
        return self.q_values(torch.from_numpy(observation).to(self.device)).cpu().numpy()

    def values(self) -> Values:
        """Without noise, and in float32 on every machine."""

        def q_array(observation: np.ndarray) -> np.ndarray:
            usual = self.noise.rng, self.precision
            self.noise.rng, self.precision = None, torch.float32
            try:
                return self.q_array(observation)
            finally:
                self.noise.rng, self.precision = usual

        return q_array

    def calibrate(self, observations: Callable[[], Tensor]) -> None:
        """Show the network some first observations, if its input is centred on them."""
        if isinstance(self.input, CentredInput):
            self.input.calibrate(observations())

    def blank_observations(self, count: int) -> Tensor:
        return torch.zeros((count, *self.spaces.shape), dtype=getattr(torch, self.spaces.dtype))

    def initialise_he(self) -> None:
        """Normal weights of variance 2 / inputs and zero biases (He et al. 2015)."""
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight)
                nn.init.zeros_(module.bias)
