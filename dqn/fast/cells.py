"""Cuts a batch of pictures into small square cells, and scales each distinct one as the input layer would."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dqn.fast.windows import Windows, distinct_windows
from dqn.networks.inputs import CentredPicture, Input
from dqn.runtime.jit import jit


class _Scaling(NamedTuple):
    """On bytes, every input layer mixes a pixel's channels linearly, and adds a constant for its place."""

    versions: list[int]  # of the layer's statistics, from which this was read off
    mixture: np.ndarray  # [input channels, output channels]
    constants: np.ndarray  # [kinds, channels x side x side]
    kinds: np.ndarray | None  # of each place


class Cells:
    """Takes pictures of bytes. Returns their distinct cells as rows of floats, and a grid of row numbers."""

    def __init__(self, layer: Input, side: int) -> None:
        self._layer, self.side = layer, side
        self._scaling: _Scaling | None = None

    def __call__(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # PyTorch counts the changes to each tensor.
        versions = [statistic._version for statistic in self._layer.buffers(recurse=False)]
        if not (scaling := self._scaling) or scaling.versions != versions:
            self._scaling = scaling = self._read_off(versions)
        size = pictures.shape[-3:] if self._layer.spaces.channels_last else (*pictures.shape[-2:], 1)
        grids = pictures.reshape(len(pictures), -1, *size)
        cells = distinct_windows(grids, self.side, self.side, scaling.kinds)
        return _scaled(_by_channel(cells), cells.kinds, scaling.mixture, scaling.constants), cells.ids

    def _read_off(self, versions: list[int]) -> _Scaling:
        layer, channels = self._layer, self._layer.blank().shape[1]
        centres, kinds = torch.zeros(1, channels, self.side, self.side), None
        if isinstance(layer, CentredPicture):
            cells = distinct_windows(layer.centre.numpy()[..., None], self.side, self.side)
            centres, kinds = torch.from_numpy(cells.distinct[..., 0]), cells.ids

        def scaled(x: Tensor, centre: Tensor) -> np.ndarray:
            return layer.scaled(x, centre).flatten(1).contiguous().numpy()

        units = torch.eye(channels)[:, :, None, None]
        mixture = scaled(units, torch.zeros_like(units))
        return _Scaling(versions, mixture, scaled(torch.zeros_like(centres), centres), kinds)


def _by_channel(cells: Windows) -> np.ndarray:
    return np.ascontiguousarray(cells.distinct.transpose(0, 1, 4, 2, 3)).reshape(len(cells.kinds), -1)


@jit
def _scaled(cells: np.ndarray, kinds: np.ndarray, mixture: np.ndarray, constants: np.ndarray) -> np.ndarray:
    (count, width), channels = cells.shape, len(mixture)
    pixels, out = width // channels, np.empty(cells.shape, np.float32)
    for cell in range(count):
        for column in range(width):
            out[cell, column] = constants[kinds[cell], column]
    # Channels that lie equally far apart are mixed in one long pass, which the processor does in vectors.
    rows, raw, group = out.ravel(), cells.ravel(), 16
    for distance in range(1 - channels, channels):
        weights = np.zeros((group, channels, pixels), np.float32)
        for channel in range(max(distance, 0), channels + min(distance, 0)):
            weights[:, channel] = mixture[channel - distance, channel]
        if weights.any():
            start = max(distance, 0) * pixels
            target, source = rows[start:], raw[max(-distance, 0) * pixels :]
            for first in range(0, len(rows), weights.size):
                _add_weighted(target[first:], source[first:], weights.ravel()[start:])
    return out


@jit
def _add_weighted(target: np.ndarray, source: np.ndarray, weights: np.ndarray) -> None:
    for index in range(min(len(target), len(source), len(weights))):
        target[index] += weights[index] * np.float32(source[index])
