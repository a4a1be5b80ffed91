"""Choosing the device and the precision to compute in, and getting data there."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from dqn.errors import UserError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    if name not in present and f"{name}:0" not in present:
        raise UserError(f"device={name}: PyTorch finds no such device. Use auto, or {', '.join(present)}.")
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware computes in it. Elsewhere it is emulated, and slower."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On CUDA, makes this the current GPU, and keeps cuDNN to the algorithms that always sum in one order."""
    if device.type != "cuda":
        yield
        return
    usual, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        with torch.cuda.device(device):
            yield
    finally:
        torch.backends.cudnn.deterministic = usual


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A copy from ordinary memory waits for all that a GPU has queued. One from pinned memory does not."""
    tensor = torch.from_numpy(array)
    if (kind := device.type) == "cpu":
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True) if kind == "cuda" else tensor.to(device)
