"""The data that passes between environments, agents and replay."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

# What `state_dict` returns: nested dictionaries and lists of arrays, tensors and JSON values.
State = dict[str, Any]

# A batch of observations on a device: one tensor, or a tensor for each of `Spaces.parts`.
Observation = Tensor | dict[str, Tensor]

# From a batch of observations to their Q-values: [batch, actions].
Values = Callable[[np.ndarray], np.ndarray]


def parts_of(field: Any) -> list[Any]:
    """The arrays in a field of a batch: one, those of a dictionary, or none."""
    return [] if field is None else list(field.values()) if isinstance(field, dict) else [field]


def with_parts(field: Any, parts: Iterator[Any]) -> Any:
    """The same field, made of the next few of other arrays."""
    return (
        None
        if field is None
        else {name: next(parts) for name in field}
        if isinstance(field, dict)
        else next(parts)
    )


@dataclass(frozen=True)
class RecurrentValues:
    """The `Values` of a model with memory. Called as those, it judges observations as the first of a game."""

    # From observations and memories, or None for blank ones, to Q-values and the next memories.
    step: Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, np.ndarray]]

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return self.step(observation, None)[0]


class Transition(NamedTuple):
    """One step of every environment. Each field has a row per environment."""

    observation: np.ndarray
    mask: np.ndarray  # the legal actions
    action: np.ndarray
    reward: np.ndarray  # as the agent learns from it: clipped, if the wrappers say so
    next_observation: np.ndarray  # where a game ended, its last observation, never the next game's first
    next_mask: np.ndarray
    terminal: np.ndarray  # nothing to bootstrap from: game over, or a lost life if the protocol says so
    ended: np.ndarray  # a new game follows: game over, or the time limit


class Batch(NamedTuple):
    """Transitions to learn from, a row each. A target is `reward + discount * value(next_observation)`.

    An agent without replay gives whole returns as rewards, and None for the next observation and its mask.
    """

    observation: Observation  # unscaled
    mask: Tensor  # [batch, actions]: the legal ones
    action: Tensor
    reward: Tensor  # summed over n steps, and in the network's units
    discount: Tensor  # γⁿ, or 0 after a terminal step
    next_observation: Observation
    next_mask: Tensor
    weight: Tensor  # corrects the bias of non-uniform sampling
    extras: dict[str, Any] = {}  # noqa: RUF012  # whatever else a kind of batch carries


class LoggedGames(NamedTuple):
    """Whole games from a log, a row for each step. An observation is one frame, even if it will be stacked.

    Nothing is known to follow the last row of a game that was cut short, so it is only a next observation.
    """

    observation: np.ndarray
    mask: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    last: np.ndarray
    extra_rows: int = 0  # of those last rows, how many are an observation alone and no logged step


class Future(NamedTuple):
    """The K steps that follow each observation of a batch."""

    action: Tensor  # [batch, K]
    observation: Observation  # [batch x K, ...]: what each action led to
    same_game: Tensor  # [batch, K]


class Dynamics(NamedTuple):
    """A finite decision process, with a row for each outcome of each action in each state."""

    pair: np.ndarray  # state * actions + action
    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    shape: tuple[int, int]  # states, actions

    def reachable(self) -> np.ndarray:
        """The states in which a game goes on after a move from elsewhere. Others may never be learned."""
        moved = ~self.terminal & (self.next_state != self.pair // self.shape[1])
        return np.unique(self.next_state[moved]) if moved.any() else np.arange(self.shape[0])


@dataclass
class Sealed:
    """Bytes that never change, which checkpoints therefore write once and share."""

    data: bytes
    digest: str = ""  # filled in when first saved
