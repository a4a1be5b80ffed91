"""What the parts that fill an agent's slots have in common: randomness, logging, and state that resumes."""

from collections import defaultdict, deque
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dqn.experience import State
from dqn.networks.q_network import QNetwork

VALUES_KEPT = 256  # of each tag, between two points of its chart
PLAIN_TYPES = (bool, int, float, str, bytes, type(None), np.generic, np.ndarray, np.random.Generator)
LATEST = "_latest"  # the attribute that holds the last batch's outcome until it is shown
NOT_SAVED = frozenset([*vars(nn.Module()), "_logged", LATEST])


class Part(nn.Module):
    """The base of exploration, objectives, loss terms, augmentation and steps after an update.

    The agent's optimizer trains its parameters. Those, its buffers and its plain attributes, such as
    counters, arrays and dictionaries, are all in the checkpoint, so it resumes exactly.
    """

    network: QNetwork  # the online network. A table or a linear agent has none
    rng: np.random.Generator  # its own random numbers

    def __init__(self) -> None:
        super().__init__()
        self._logged: dict[str, deque[Tensor | float]] = defaultdict(partial(deque, maxlen=VALUES_KEPT))

    def join(self, network: QNetwork | None, rng: np.random.Generator) -> None:
        self.rng = rng
        if network is not None:
            vars(self)["network"] = network  # as a submodule, it would be trained and saved twice
            self.attach(network)
            self.to(network.device)

    def attach(self, network: QNetwork) -> None:
        """Is called once, before training, for parts whose layers depend on the network's sizes."""

    def log(self, tag: str, value: Tensor | float) -> None:
        """Charts a value in TensorBoard. Each point is the mean of the values since the last."""
        # A tensor stays on its device for now, since reading it would make a GPU wait.
        self._logged[tag].append(value.detach() if isinstance(value, Tensor) else value)

    def take_logged(self) -> dict[str, float]:
        logged = {
            tag: [torch.as_tensor(value).flatten() for value in values]
            for tag, values in self._logged.items()
        }
        self._logged.clear()
        return {tag: torch.cat(values).float().mean().item() for tag, values in logged.items()}


def save_part(part: Any) -> State:
    """The `state_dict` of any object, if it has one, and its plain attributes."""
    own = part.state_dict() if hasattr(part, "state_dict") else None
    return {"state_dict": own, "attributes": plain_attributes(part)}


def load_part(part: Any, state: State) -> None:
    set_attributes(part, state["attributes"])
    if state["state_dict"] is not None:
        part.load_state_dict(state["state_dict"])


def plain_attributes(part: object) -> State:
    attributes = getattr(part, "__dict__", {}).items()
    return {name: value for name, value in attributes if name not in NOT_SAVED and _is_plain(value)}


def set_attributes(part: object, attributes: State) -> None:
    """Restores them so that a `Counter` stays one, and a tensor stays on its device."""
    for name, value in attributes.items():
        present = getattr(part, name, None)
        if isinstance(present, dict) and isinstance(value, dict) and present is not value:
            present.clear()
            present.update(value)
        elif isinstance(present, Tensor) and isinstance(value, Tensor):
            setattr(part, name, value.to(present.device))
        else:
            setattr(part, name, value)


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if isinstance(value, list | tuple | set | deque):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return not value.requires_grad if isinstance(value, Tensor) else isinstance(value, PLAIN_TYPES)
