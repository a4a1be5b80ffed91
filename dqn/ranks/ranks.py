"""The processes that share a run, as agents and the trainer see them. All must make the same calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor


@dataclass(frozen=True)
class Place:
    """Rank `index` of `count`. On its own machine it is `local_index` of `local_count`."""

    index: int = 0
    count: int = 1
    local_index: int = 0
    local_count: int = 1


class Ranks:
    """This base talks to no one. It is a process that runs alone, or the one rank of a dry run."""

    def __init__(self, place: Place) -> None:
        self.place = place

    def joined(self, array: Any, axis: int = 0) -> Any:
        """Every rank's array, or dictionary of arrays, one after another along an axis. Shapes must agree."""
        return array

    def exchange(self, message: Any) -> list[Any]:
        """Every rank's message, which is made of JSON's types."""
        return [message]

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Gives each parameter the mean of the ranks' gradients."""

    def check(self) -> None:
        """Raises a `RankLostError` if another rank is known to be gone."""

    def own(self, rng: np.random.Generator) -> np.random.Generator:
        """From a generator that all ranks have, one that no other has."""
        return rng.spawn(self.place.index)[-1] if self.place.index else rng


ALONE = Ranks(Place())
