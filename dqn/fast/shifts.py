"""Shifts each picture of a batch in one compiled pass, without a padded copy."""

import numpy as np
import torch
from torch import Tensor

from dqn.agents.augmentation import IndependentShift
from dqn.runtime.jit import jit
from dqn.spaces import Spaces


class CompiledShift(IndependentShift):
    def moved(self, pictures: Tensor, offsets: np.ndarray, spaces: Spaces) -> Tensor:
        if not pictures.is_cpu or spaces.channels_last:
            return super().moved(pictures, offsets, spaces)
        planes = np.ascontiguousarray(pictures.numpy()).reshape(len(pictures), -1, *pictures.shape[-2:])
        return torch.from_numpy(_moved(planes, offsets).reshape(pictures.shape))


@jit
def _moved(pictures: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    batch, planes, height, width = pictures.shape
    out = np.empty_like(pictures)
    for sample in range(batch):
        down, right = offsets[sample]
        first, last = min(max(-down, 0), height - 1), max(min(height - down, height), 1)
        edge, columns = (
            (0, range(min(-right, width))) if right < 0 else (width - 1, range(max(width - right, 0), width))
        )
        for plane in range(planes):
            target, source = out[sample, plane], pictures[sample, plane]
            # The plane moves as one long row. What wraps around its sides is then overwritten.
            distance = down * width + right
            _copy(target.ravel()[max(-distance, 0) :], source.ravel()[max(distance, 0) :])
            for row in range(height):
                line = source[min(max(row + down, 0), height - 1)]
                if not first < row < last - 1:
                    _copy(target[row, max(-right, 0) :], line[max(right, 0) :])
                for column in columns:
                    target[row, column] = line[edge]
    return out


@jit
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(min(len(target), len(source))):
        target[index] = source[index]
