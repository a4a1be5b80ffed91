"""Torsos turn a scaled observation of a given shape into a vector of features."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dqn.errors import UserError
from dqn.networks.inputs import Input
from dqn.networks.layers import Activation, AdaptiveMaxPool, Flatten, Norm, activation_layer, normalised
from dqn.runtime.kernels import Conv2d, Linear
from dqn.spaces import Spaces

FIRST_GRID, LAST_GRID = 20, 10  # about the sides of the first and last feature maps, as in the Nature CNN


class MLP(nn.Sequential):
    def __init__(
        self,
        shape: Sequence[int],
        widths: Sequence[int],
        norm: Norm = "none",
        activation: Activation = "relu",
    ) -> None:
        super().__init__(nn.Flatten())
        for inputs, outputs in pairwise([math.prod(shape), *widths]):
            self.extend([normalised(Linear(inputs, outputs), norm), activation_layer(activation)])


class CNN(nn.Sequential):
    """Unpadded convolutions, each given as (channels, kernel, stride)."""

    def __init__(self, shape: Sequence[int], layers: Sequence[Sequence[int]], norm: Norm = "none") -> None:
        super().__init__()
        inputs, side = _channels(shape), min(shape[1:])
        for channels, kernel, stride in layers:
            if side < kernel:
                raise UserError(
                    f"network: images of {shape[1]}x{shape[2]} are too small for these convolutions. "
                    "Raise wrappers.resize, or use network=impala or network=mlp."
                )
            self.extend([normalised(Conv2d(inputs, channels, kernel, stride), norm), nn.ReLU(inplace=True)])
            inputs, side = channels, (side - kernel) // stride + 1
        self.append(Flatten())


class Residual(nn.Sequential):
    def __init__(self, channels: int, norm: Norm) -> None:
        super().__init__()
        for _ in range(2):
            self.extend([nn.ReLU(), normalised(Conv2d(channels, channels, 3, padding=1), norm)])

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Impala(nn.Sequential):
    """The residual network of Espeholt et al. 2018, optionally max-pooled to `pool` x `pool` at the end."""

    def __init__(
        self, shape: Sequence[int], widths: Sequence[int], pool: int | None = None, norm: Norm = "none"
    ) -> None:
        super().__init__()
        for inputs, outputs in pairwise([_channels(shape), *widths]):
            self.extend([Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)])
            self.extend([Residual(outputs, norm), Residual(outputs, norm)])
        self.extend([nn.ReLU(), AdaptiveMaxPool(pool) if pool else nn.Identity(), Flatten()])


class Branches(nn.Module):
    """Cuts a vector into arrays of the given shapes, gives each its own torso, and joins their features."""

    def __init__(self, shapes: Sequence[Sequence[int]], torsos: Sequence[nn.Module]) -> None:
        super().__init__()
        self.shapes, self.torsos = shapes, nn.ModuleList(torsos)

    def forward(self, x: Tensor) -> Tensor:
        branches = zip(
            x.split([math.prod(shape) for shape in self.shapes], 1), self.shapes, self.torsos, strict=True
        )
        return torch.cat([torso(flat.unflatten(1, shape)) for flat, shape, torso in branches], 1)


def fitting_torso(
    shape: Sequence[int], widths: Sequence[int], norm: Norm, activation: Activation, spaces: Spaces
) -> nn.Module:
    """Convolutions for each picture, and an MLP for all other numbers."""
    if spaces.is_picture:
        return CNN(shape, fitting_convolutions(min(shape[1:])), norm)
    pictures = [piece.spaces for piece in spaces.pieces if piece.is_picture]
    if not pictures:
        return MLP(shape, widths, norm, activation)
    shapes = [tuple(Input(picture)(torch.zeros(1, *picture.shape)).shape[1:]) for picture in pictures]
    torsos = [
        fitting_torso(own, widths, norm, activation, picture)
        for own, picture in zip(shapes, pictures, strict=True)
    ]
    if others := shape[0] - sum(map(math.prod, shapes)):
        shapes, torsos = [(others,), *shapes], [MLP([others], widths, norm, activation), *torsos]
    return Branches(shapes, torsos)


def fitting_convolutions(side: int) -> list[tuple[int, int, int]]:
    """For 84 pixels these are the Nature CNN's."""
    stride = side // FIRST_GRID
    layers = [(32, 2 * stride, stride) if stride > 1 else (32, 3, 1)]
    side = (side - layers[0][1]) // layers[0][2] + 1
    while side > LAST_GRID:
        layers.append((64, 4, 2))
        side = (side - 4) // 2 + 1
    return [*layers, (64, 3, 1)]


def _channels(shape: Sequence[int]) -> int:
    if len(shape) != 3:
        raise UserError(
            f"network: convolutions need images, but the observations are vectors of {shape[0]}. "
            "Use network=mlp."
        )
    return shape[0]
