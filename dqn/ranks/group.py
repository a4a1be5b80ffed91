"""Ranks that talk through `torch.distributed`: over gloo, and for gradients on GPUs over NCCL.

The groups are our own, so a caller's default group is left alone. Nothing that arrives is unpickled.
"""

import json
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from dqn.ranks.heartbeat import Heartbeat
from dqn.ranks.ranks import Place, Ranks

LOOPBACK = "127.0.0.1"
PATIENCE = timedelta(days=7)  # An evaluation may take hours. It is the heartbeat that notices a loss.
SLOT_BYTES = 256  # Most messages fit, and then take one round.


class Group(Ranks):
    def __init__(self, place: Place, store: Any, heartbeat: Heartbeat) -> None:
        super().__init__(place)
        self._store, self._heartbeat = store, heartbeat
        self._gloo: Any = _gloo(place, distributed.PrefixStore("gloo", store))
        self._gradients: tuple[Any, Tensor, list[Tensor]] | None = None

    def joined(self, array: Any, axis: int = 0) -> Any:
        if isinstance(array, dict):
            return {name: self.joined(part, axis) for name, part in array.items()}
        parts = self._gather(array.tobytes())
        return np.concatenate([np.frombuffer(part, array.dtype).reshape(array.shape) for part in parts], axis)

    def exchange(self, message: Any) -> list[Any]:
        text = json.dumps(message).encode()
        slots = self._gather((len(text).to_bytes(8) + text)[:SLOT_BYTES].ljust(SLOT_BYTES))
        if (longest := max(int.from_bytes(slot[:8]) for slot in slots)) > SLOT_BYTES - 8:
            return [json.loads(whole) for whole in self._gather(text.ljust(longest))]
        return [json.loads(slot[8:]) for slot in slots]

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        learned = [parameter for parameter in parameters if parameter.requires_grad]
        if self._gradients is None or len(self._gradients[2]) != len(learned):
            self._gradients = self._group_for(learned[0].device), *_in_one_block(learned)
        group, block, gradients = self._gradients
        for parameter, gradient in zip(learned, gradients, strict=True):
            own = gradient.zero_() if parameter.grad is None else parameter.grad
            parameter.grad = torch.div(own, self.place.count, out=gradient)
        self._wait_for(lambda: group.allreduce([block]))

    def check(self) -> None:
        if self._heartbeat.is_lost:
            raise self._heartbeat.error()

    def close(self) -> None:
        """The others see the connections close."""
        self._gloo = self._gradients = None

    def _gather(self, data: bytes) -> list[bytes]:
        own = torch.frombuffer(bytearray(data), dtype=torch.uint8)
        parts = [torch.empty_like(own) for _ in range(self.place.count)]
        self._wait_for(lambda: self._gloo.allgather([parts], [own]))
        return [part.numpy().tobytes() for part in parts]

    def _wait_for(self, start: Callable[[], Any]) -> None:
        try:
            start().wait()
        except RuntimeError:
            raise self._heartbeat.error() from None

    def _group_for(self, device: torch.device) -> Any:
        if device.type != "cuda":
            return self._gloo
        if self.place.local_count == self.place.count:
            os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        store = distributed.PrefixStore("nccl", self._store)
        options = distributed.ProcessGroupNCCL.Options()
        options._timeout = PATIENCE
        return distributed.ProcessGroupNCCL(store, self.place.index, self.place.count, options)


def _gloo(place: Place, store: Any) -> Any:
    gloo: Any = distributed.ProcessGroupGloo
    if place.local_count < place.count:  # It listens at the host's name, or on GLOO_SOCKET_IFNAME.
        return gloo(store, place.index, place.count, PATIENCE)
    options = gloo._Options()
    options._devices, options._timeout = [gloo.create_device(hostname=LOOPBACK)], PATIENCE
    return gloo(store, place.index, place.count, options)


def _in_one_block(parameters: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """A block, so that one call sends all, and for each parameter a part that lies in memory as it does."""
    sizes = [parameter.numel() for parameter in parameters]
    block = parameters[0].new_zeros(sum(sizes))
    parts = zip(block.split(sizes), parameters, strict=True)
    return block, [part.as_strided(parameter.shape, parameter.stride()) for part, parameter in parts]
