"""Numbers the actions of any of Gymnasium's spaces, and reads the masks that go with them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from dqn.envs.observations import categories
from dqn.errors import UserError
from dqn.spaces import Spaces

MAX_ACTIONS = 10_000
DEFAULT_ACTION_BINS = 3

# A space as JSON. A Tuple is {"parts": [...]}, and a Dict has "keys" too. Any other has a "shape" and a
# "dtype", and for each of its numbers either one of "ranges", as [start, stop], or a list of "values".
# The actions of a table are only a list of "labels": words or numbers.
Layout = dict[str, Any]


class Actions:
    """Every combination of a few values in each dimension of a space. The last dimension counts fastest."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._choices = list(_choices(layout))
        self._counts = [len(values) for values in self._choices]
        self.count = math.prod(self._counts)
        self.are_own_numbers = layout.get("shape") == [] and self._choices == [range(self.count)]

    @classmethod
    def of_space(cls, space: gym.Space, bins: int | None = None, names: Sequence[str] = ()) -> "Actions":
        """A continuous dimension gets `bins` even values, which include both of its bounds."""
        layout = _layout(space, bins or DEFAULT_ACTION_BINS)
        actions = cls(layout)
        binned = sum(isinstance(values, list) for values in actions._choices)
        if bins and not binned:
            raise UserError(f"wrappers.action_bins: the actions are {space}, not continuous. Leave it out.")
        if actions.count > MAX_ACTIONS and not actions.are_own_numbers:
            fewest = math.prod(2 if isinstance(values, list) else len(values) for values in actions._choices)
            raise UserError(
                f"env: its {len(actions._counts)} action dimensions give {actions.count:,} joint actions, "
                f"and the limit is {MAX_ACTIONS:,}.\nQ-learning keeps a value for each action and maximises "
                "over all of them, so it does not suit this task.\n"
                + (
                    "Lower wrappers.action_bins."
                    if fewest <= MAX_ACTIONS
                    else "Use an actor-critic method, such as SAC or PPO."
                )
            )
        if len(names) == actions.count:
            layout["names"] = list(map(str, names))
        return actions

    @classmethod
    def of_labels(cls, labels: Sequence[str | float]) -> "Actions":
        if list(labels) == list(range(len(labels))):
            return cls.of_space(Discrete(len(labels)))
        return cls({"labels": list(labels)})

    @classmethod
    def of(cls, spaces: Spaces) -> "Actions":
        if spaces.action_space:
            return cls(json.loads(spaces.action_space))
        return cls.of_space(Discrete(spaces.num_actions))

    @property
    def stacked_masks(self) -> bool:
        """Whether a mask inside an observation is a stack, of which only the last holds."""
        return self._layout.get("stacked", False)

    @property
    def labels(self) -> list[str | float]:
        return self._layout.get("labels", [])

    @property
    def bins(self) -> int | None:
        """The values in each continuous dimension, if there is one."""
        return max((len(values) for values in self._choices if isinstance(values, list)), default=None)

    def to_json(self, stacked: bool) -> str:
        return json.dumps(self._layout | {"stacked": stacked})

    def cells(self) -> np.ndarray:
        """What a table holds for each action: itself if it is a whole number or a word, else its number."""
        numbers = np.arange(self.count)
        is_one_whole_number = self._layout.get("shape") == [] and "ranges" in self._layout
        return self.own(numbers) if self.labels or is_one_whole_number else numbers

    def names(self) -> list[str]:
        if self.labels:
            return list(map(str, self.labels))
        if self.are_own_numbers:
            return self._layout.get("names") or [f"action {number}" for number in range(self.count)]
        rows = zip(*self._columns(np.arange(self.count)), strict=True)
        return [f"action {', '.join(f'{value:.6g}' for value in row)}" for row in rows]

    def describe(self) -> str:
        if self.labels:
            shown = ", ".join(self.names()[:12]) + " and more" * (self.count > 12)
            return f"There are {self.count:,} actions: {shown}."
        if len(self._counts) > 1:
            return f"There are {self.count:,} actions: every combination of {_product(self._counts)} values."
        first, last = self._choices[0][0], self._choices[0][-1]
        return f"There are {self.count:,} actions, from {first:g} to {last:g}."

    def own(self, number: Any) -> Any:
        """The action that a number stands for, as its environment takes it. An array gives a batch."""
        if self.labels:
            return np.array(self.labels)[number] if np.ndim(number) else self.labels[number]
        return _assemble(self._layout, iter(self._columns(number)))

    def numbers(self, own: Any) -> np.ndarray:
        """The reverse of `own`, for a batch. It raises a `ValueError` at an action that has no number."""
        indices = []
        for values, column in zip(self._choices, _dimensions(self._layout, own), strict=True):
            indices.append(np.searchsorted(values, column).clip(max=len(values) - 1))
            if (unknown := np.take(values, indices[-1]) != column).any():
                raise ValueError(
                    f"an action holds {column[unknown][0]}, which is not one of {list(values[:12])}"
                )
        return np.ravel_multi_index(indices, self._counts)

    def joint_mask(self, mask: Any) -> np.ndarray:
        """Which numbered actions are legal. It raises a `ValueError` that says what is wrong with the mask.

        A mask has a flag for each value of each dimension, in parts or end to end, or else one for each
        combination. Where those are equally many, it is the former.
        """
        flags = _flags(mask, self._layout)
        legal = flags.astype(bool)
        if flags.dtype != bool and (flags != legal).any():
            raise ValueError(f"holds {flags[flags != legal][0]}, but may hold only 0 and 1, or booleans")
        if len(self._counts) > 1 and len(legal) == sum(self._counts):
            return reduce(np.logical_and.outer, np.split(legal, np.cumsum(self._counts[:-1]))).ravel()
        if len(legal) != self.count:
            by_dimension = f"{' + '.join(map(str, self._counts))}, or " if len(self._counts) > 1 else ""
            raise ValueError(
                f"has {len(legal)} entries, but needs {by_dimension}one for each of {self.count}"
            )
        return legal

    def _columns(self, number: Any) -> list[Any]:
        indices = np.unravel_index(number, self._counts)
        return [
            values.start + index if isinstance(values, range) else np.take(values, index)
            for values, index in zip(self._choices, indices, strict=True)
        ]


def action_names(spaces: Spaces) -> list[str]:
    """For each numbered action, the environment's own name for it, or else its values."""
    return Actions.of(spaces).names()


def _product(counts: list[int]) -> str:
    return " x ".join(map(str, counts))


def _layout(space: gym.Space, bins: int) -> Layout:
    if isinstance(space, Dict):
        return {"keys": list(space.keys()), "parts": [_layout(part, bins) for part in space.values()]}
    if isinstance(space, Tuple):
        return {"parts": [_layout(part, bins) for part in space]}
    array = {"shape": list(space.shape or ()), "dtype": str(space.dtype)}
    if isinstance(space, Discrete | MultiDiscrete | MultiBinary):
        return array | {"ranges": [[low, low + size] for size, low in zip(*categories(space), strict=True)]}
    if not isinstance(space, Box):
        raise UserError(
            f"env: the actions are {space}, but must be Discrete, MultiDiscrete, MultiBinary, a Box, or a "
            "Tuple or Dict of those."
        )
    if not space.is_bounded():
        raise UserError(f"env: the actions are {space}, which has no bounds to divide. Give it finite ones.")
    values = np.linspace(space.low.ravel(), space.high.ravel(), bins, axis=1).astype(space.dtype)
    return array | {"values": [np.unique(row).tolist() for row in values]}


def _choices(layout: Layout) -> Iterator[Sequence[float]]:
    for part in layout.get("parts", ()):
        yield from _choices(part)
    yield from (range(*ends) for ends in layout.get("ranges", ()))
    yield from layout.get("values", ())
    if "labels" in layout:
        yield range(len(layout["labels"]))


def _dimensions(layout: Layout, batch: Any) -> Iterator[np.ndarray]:
    if "parts" not in layout:
        yield from np.reshape(batch, (len(batch), -1)).T
    for key, part in zip(layout.get("keys") or count(), layout.get("parts", ()), strict=False):
        yield from _dimensions(part, batch[key])


def _assemble(layout: Layout, columns: Iterator[Any]) -> Any:
    if "parts" in layout:
        parts = tuple(_assemble(part, columns) for part in layout["parts"])
        return dict(zip(layout["keys"], parts, strict=True)) if "keys" in layout else parts
    array = np.array([next(columns) for _ in range(math.prod(layout["shape"]))], layout["dtype"]).T
    action = array.reshape(*array.shape[:-1], *layout["shape"]) if layout["shape"] else array[..., 0]
    return action.item() if action.ndim == 0 and "ranges" in layout else action


def _flags(mask: Any, layout: Layout) -> np.ndarray:
    """All parts of a mask, end to end."""
    if isinstance(mask, Mapping):
        if set(mask) != set(layout.get("keys", ())):
            raise ValueError(f"has the keys {list(mask)}, which are not those of the actions")
        mask = [mask[key] for key in layout["keys"]]
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        parts = layout.get("parts", ())
        layouts = parts if len(parts) == len(mask) else [{}] * len(mask)
        return np.concatenate([_flags(*pair) for pair in zip(mask, layouts, strict=True)])
    return np.asarray(mask).ravel()
