"""Sends several arrays to a device as one copy. Each copy costs the host as much as a kernel's launch."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from dqn.runtime.device import to_device

ALIGNMENT = 256  # in bytes, as CUDA aligns its own blocks


def send(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    if device.type != "cuda":
        return [to_device(array, device) for array in arrays]
    block, starts = packed(arrays, pinned=True)
    return unpacked(block.to(device, non_blocking=True), starts, arrays)


def packed(arrays: Sequence[np.ndarray], pinned: bool) -> tuple[Tensor, list[int]]:
    """The bytes of all, and where each starts."""
    *starts, size = accumulate((-(-array.nbytes // ALIGNMENT) * ALIGNMENT for array in arrays), initial=0)
    block = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
    for start, array in zip(starts, arrays, strict=True):
        np.ndarray(array.shape, array.dtype, block.numpy(), start)[...] = array
    return block, starts


def unpacked(block: Tensor, starts: Sequence[int], like: Sequence[np.ndarray]) -> list[Tensor]:
    return [
        block[start : start + array.nbytes].view(getattr(torch, array.dtype.name)).view(array.shape)
        for start, array in zip(starts, like, strict=True)
    ]
