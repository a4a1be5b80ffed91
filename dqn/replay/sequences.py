"""Replay for a network with memory: sequences of steps, each with the state that the actor began it in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dqn.experience import Batch, State, Transition
from dqn.replay.buffer import ReplayBuffer
from dqn.replay.frames import refill
from dqn.replay.samplers import Sampler
from dqn.spaces import Spaces


@dataclass(frozen=True)
class Layout:
    """A sequence is `burn_in` steps and then `length` that are learned from. One begins at each `stride`."""

    burn_in: int
    length: int
    stride: int
    max_share: float  # η: its priority is η x the largest error + (1 - η) x their mean


class Sequences(NamedTuple):
    """They run on into the next game, where one ends."""

    steps: Batch  # [sequences x length]. No sum of rewards goes past the end of its sequence
    memory: np.ndarray  # [sequences, width]: before the burn-in
    burn_in: Any  # [sequences x burn-in] observations, or None
    action: np.ndarray  # [sequences, burn-in + length]
    ended: np.ndarray  # [sequences, burn-in + length]


class SequenceBuffer(ReplayBuffer):
    """Steps and frames are stored once, however much the sequences overlap. A key is a sequence's first."""

    def __init__(
        self,
        spaces: Spaces,
        num_envs: int,
        capacity: int,
        make_sampler: Callable[[int], Sampler],
        rng: np.random.Generator,
        grace_steps: int,
        layout: Layout,
        width: int,
    ) -> None:
        period = layout.stride * num_envs
        periods = -(-capacity // period)
        starts = _Starts(make_sampler(periods * num_envs), layout.stride, num_envs)
        super().__init__(
            spaces, num_envs, periods * period, starts, rng, layout.burn_in + layout.length, grace_steps
        )
        self.layout, self._period = layout, period
        self._memories = np.zeros((self._rows // period + 1, num_envs, width), np.float32)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._memories[: self._stored_memories].nbytes

    def growth(self) -> tuple[float, float]:
        per_step, fixed = super().growth()
        return per_step + self._memories[0].nbytes / self._period, fixed

    def add(
        self, transition: Transition, cuts: np.ndarray | bool = False, memory: np.ndarray | None = None
    ) -> None:
        if not self._added % self._period:
            self._memories[self._stored_memories % len(self._memories)] = 0 if memory is None else memory
        super().add(transition, cuts)

    def draw(self, count: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """As many sequences as hold `count` steps to learn from."""
        return super().draw(count // self.layout.length, step)

    def update_priorities(self, keys: np.ndarray, errors: Tensor) -> None:
        """Takes an error for each step of each sequence."""
        errors = errors.view(len(keys), -1)
        super().update_priorities(keys, errors.mean(1).lerp(errors.amax(1), self.layout.max_share))

    def sequences(self, keys: np.ndarray, n: int, gamma: float) -> Sequences:
        table, burn_in, length = self._table, self.layout.burn_in, self.layout.length
        rows = self._rows_from(keys, burn_in + length)
        most = np.tile(np.arange(length, 0, -1), len(keys))
        return Sequences(
            self.transitions(rows[:, burn_in:].ravel(), n, gamma, most),
            self._memories[keys // self._period % len(self._memories), keys % self.num_envs],
            self._observations.read(table.frames[rows[:, :burn_in].ravel()])[0] if burn_in else None,
            table.action[rows],
            table.ended[rows],
        )

    def state_dict(self) -> State:
        return super().state_dict() | {"memories": self._memories[: self._stored_memories]}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        refill(self._memories, state["memories"], self._stored_memories)

    @property
    def _stored_memories(self) -> int:
        return -(-self._added // self._period)


class _Starts:
    """Shows a sampler only the slots at which a sequence begins, as slots of its own from 0 on."""

    def __init__(self, sampler: Sampler, stride: int, num_envs: int) -> None:
        self._sampler, self._period, self._num_envs = sampler, stride * num_envs, num_envs

    def add(self, slots: np.ndarray) -> None:
        if not slots[0] % self._period:
            self._sampler.add(self._own(slots))

    def sample(
        self, rng: np.random.Generator, stored: int, count: int, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        own, weights = self._sampler.sample(rng, -(-stored // self._period) * self._num_envs, count, step)
        return own // self._num_envs * self._period + own % self._num_envs, weights

    def update(self, slots: np.ndarray, errors: Tensor) -> None:
        self._sampler.update(self._own(slots), errors)

    def state_dict(self) -> State:
        return self._sampler.state_dict()

    def load_state_dict(self, state: State) -> None:
        self._sampler.load_state_dict(state)

    def _own(self, slots: np.ndarray) -> np.ndarray:
        return slots // self._period * self._num_envs + slots % self._num_envs
