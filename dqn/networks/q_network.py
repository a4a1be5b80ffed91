"""The Q-network: input scaling, a torso, one or two dense streams, and a head."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from dqn.experience import Values
from dqn.networks import patches
from dqn.networks.heads import Categorical, Head, Histogram, Prediction, Quantile, Scalar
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
from dqn.runtime.acceleration import Mode, accelerated, compiled
from dqn.runtime.device import to_device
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
        self._is_noisy = bool(noisy)
        self._fast_pass: Callable[[Tensor, bool], Prediction] | None = None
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
        return (self._fast_pass or self._predict)(observation, learning)

    def features(self, observation: Tensor) -> Tensor:
        lowered = self.precision != torch.float32 and not observation.is_meta
        device = observation.device.type
        with torch.autocast(device, self.precision, cache_enabled=False) if lowered else nullcontext():
            features = patches.features(self.input, self.torso, observation, self.precision)
            return self.torso(self.input(observation, self.precision)) if features is None else features

    def accelerate(self, mode: Mode, batch_sizes: Collection[int]) -> None:
        """Noise is drawn on the host, so of a network that may use any, only the torso is covered."""
        if mode == "compile":
            self.head.loss = compiled(self.head.loss)  # type: ignore[method-assign]
        if self._is_noisy or type(self.head) not in (Scalar, Categorical, Histogram, Quantile):
            torso = accelerated(self.features, self, mode, batch_sizes)
            self._fast_pass = lambda x, learning: self.head(torso(x), self.stream, learning)
        else:  # a graph returns tensors alone
            whole = accelerated(self._outputs, self, mode, batch_sizes)
            self._fast_pass = lambda x, learning: Prediction(*whole(x, learning))

    @torch.no_grad()
    def q_values(self, observation: Tensor) -> Tensor:
        """For choosing actions: [batch, actions]."""
        return self(observation, learning=False).q

    def q_array(self, observation: np.ndarray) -> np.ndarray:
        return self.q_values(to_device(observation, self.device)).cpu().numpy()

    def values(self) -> Values:
        """Without noise, and in float32 on every machine."""

        def q_array(observation: np.ndarray) -> np.ndarray:
            usual = self.noise.rng, self.precision, self._fast_pass
            self.noise.rng, self.precision, self._fast_pass = None, torch.float32, None
            try:
                return self.q_array(observation)
            finally:
                self.noise.rng, self.precision, self._fast_pass = usual

        return q_array

    def calibrate(self, observations: Callable[[], Tensor], *copies: "QNetwork") -> None:
        """Show the network and its copies some first observations, if their input is centred on them."""
        if isinstance(self.input, CentredInput):
            self.input.calibrate(observations())
            for copy in copies:
                copy.input.load_state_dict(self.input.state_dict())

    @torch.no_grad()
    def move_towards(self, other: "QNetwork", share: float) -> None:
        """Go a share of the way to the other's weights, and take its buffers. A share of 1 copies it."""
        for ours, theirs in zip(self.parameters(), other.parameters(), strict=True):
            ours.lerp_(theirs, share)
        for buffer, source in zip(self.buffers(), other.buffers(), strict=True):
            buffer.copy_(source)

    def blank_observations(self, count: int) -> Tensor:
        return torch.zeros((count, *self.spaces.shape), dtype=getattr(torch, self.spaces.dtype))

    def initialise_he(self) -> None:
        """Normal weights of variance 2 / inputs and zero biases (He et al. 2015)."""
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight)
                nn.init.zeros_(module.bias)

    def _predict(self, observation: Tensor, learning: bool) -> Prediction:
        return self.head(self.features(observation), self.stream, learning)

    def _outputs(self, observation: Tensor, learning: bool) -> tuple[Tensor, ...]:
        return tuple(part for part in self._predict(observation, learning) if part is not None)
