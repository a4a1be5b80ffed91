"""Choosing the device and the precision to compute in, and getting data there."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from dqn.errors import UserError
from dqn.runtime.gpu_check import gpu_problem, usable_gpus


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if usable_gpus() else "cpu")
    present = ["cpu", *(f"cuda:{index}" for index in usable_gpus())]
    if torch.backends.mps.is_available():
        present.append("mps")
    if name not in present and not (name == "cuda" and usable_gpus()):
        cause = (name.startswith("cuda") and gpu_problem()) or f"Use auto, or {', '.join(present)}."
        raise UserError(f"device={name}: PyTorch finds no such device. {cause}")
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 on a GPU that computes in it. On a CPU, converting costs what it would gain."""
    if name != "auto":
        return getattr(torch, name)
    is_native = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On CUDA, makes this the current GPU, and has cuDNN sum in one order and in full float32, not TF32."""
    if device.type != "cuda":
        yield
        return
    with (
        torch.cuda.device(device),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        yield


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A copy from ordinary memory waits for all that a GPU has queued. One from pinned memory does not."""
    if array.ndim and array.strides[0] % array.itemsize:  # a field of a structured array
        array = array.copy()
    tensor = torch.from_numpy(array)
    if (kind := device.type) == "cpu":
        return tensor
    if kind == "mps" and tensor.dtype == torch.float64:  # it has no such type
        tensor = tensor.float()
    return tensor.pin_memory().to(device, non_blocking=True) if kind == "cuda" else tensor.to(device)
