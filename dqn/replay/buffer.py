"""The replay buffer. It stores single steps, and sums n of them when it is sampled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dqn.experience import Batch, State, Transition
from dqn.replay.frames import BLANK, CompressedFrames, ObservationStore, refill
from dqn.replay.samplers import Sampler
from dqn.spaces import Spaces

Reader = Callable[..., list[Any]]  # as `ObservationStore.read`


class Steps(NamedTuple):
    """Single steps, a column for each field. Observations are the ids of their frames."""

    frames: np.ndarray  # [steps, stack]
    next_frame: np.ndarray
    mask: np.ndarray  # packed as bits
    next_mask: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    ended: np.ndarray
    cuts: np.ndarray  # no earlier step's sum may take this one in

    @classmethod
    def zeros(cls, rows: int, spaces: Spaces) -> "Steps":
        """Zeroed pages cost nothing until they are written, so memory is taken as the buffer fills."""
        ids, bits = (ObservationStore.depth_of(spaces),), (-(-spaces.num_actions // 8),)
        shapes = (ids, (), bits, bits, (), (), (), (), ())
        dtypes = (np.int32, np.int32, np.uint8, np.uint8, np.int16, np.float64, bool, bool, bool)
        return cls(*(np.zeros((rows, *shape), dtype) for shape, dtype in zip(shapes, dtypes, strict=True)))


def replay_bytes(spaces: Spaces, capacity: int, compressed_share: float) -> int:
    """The memory that a full buffer may need, with a priority for each step."""
    row = sum(column.nbytes for column in Steps.zeros(1, spaces)) + 9
    return int(capacity * (row + ObservationStore.bytes_per_step(spaces, compressed_share)))


class ReplayBuffer:
    """Takes a step of all environments at a time, and returns transitions by their keys.

    Keys rise for ever: the step of environment e at time t has the key t * num_envs + e. A step can be drawn
    once the `longest` steps from it on are in, and until `capacity` newer ones can. Its key stays readable
    for `grace_steps` more, so that a batch may be drawn some time before it is read.
    """

    def __init__(
        self,
        spaces: Spaces,
        num_envs: int,
        capacity: int,
        sampler: Sampler,
        rng: np.random.Generator,
        longest: int = 1,
        grace_steps: int = 0,
        compressed: type[CompressedFrames] = CompressedFrames,
    ) -> None:
        self.sampler, self.steps_until_ready = sampler, longest * num_envs
        self._spaces, self.num_envs, self._capacity, self._rng = spaces, num_envs, capacity, rng
        self._rows = capacity + self.steps_until_ready + grace_steps
        self._table = Steps.zeros(self._rows, spaces)
        self._observations = ObservationStore(spaces, self._rows, num_envs, compressed)
        self.read: Reader = self._observations.read  # for the observations of a batch
        self._stacks = np.full(
            (num_envs, ObservationStore.depth_of(spaces)), BLANK
        )  # the present observations
        self._added = self._ready = 0  # keys below these are stored, and can be drawn

    def __len__(self) -> int:
        return min(self._ready, self._capacity)

    @property
    def keys(self) -> np.ndarray:
        """The keys that can be drawn, oldest first."""
        return np.arange(self._ready - len(self), self._ready)

    @property
    def observations(self) -> ObservationStore:
        return self._observations

    @property
    def nbytes(self) -> int:
        return self._observations.nbytes + sum(column[: self._added].nbytes for column in self._table)

    def growth(self) -> tuple[float, float]:
        """The bytes that each step adds, and those that are there however many are stored."""
        per_frame, fixed = self._observations.growth()
        row = sum(column[:1].nbytes for column in self._table)
        return row + per_frame * max(self._stacks.max() / self._added, 1), fixed

    def add(
        self, transition: Transition, cuts: np.ndarray | bool = False, memory: np.ndarray | None = None
    ) -> None:
        """Stores a step of every environment. Where `cuts` is true, earlier sums end before it.

        `memory` is the actor's before the step. Only a buffer of sequences keeps it.
        """
        stacks, store = self._stacks, self._observations
        if (starting := stacks[:, -1] == BLANK).any():
            stacks[starting, -1] = store.append(transition.observation[starting])
        next_frame = store.append(transition.next_observation)
        masks = (np.packbits(mask, axis=1) for mask in (transition.mask, transition.next_mask))
        outcome = transition.action, transition.reward, transition.terminal, transition.ended
        rows = np.arange(self._added, self._added + self.num_envs) % self._rows
        for column, values in zip(self._table, (stacks, next_frame, *masks, *outcome, cuts), strict=True):
            column[rows] = values
        self._stacks = np.where(
            transition.ended[:, None], BLANK, np.column_stack([stacks[:, 1:], next_frame])
        )
        self._added += self.num_envs
        if self._added - self._ready >= self.steps_until_ready:
            self.sampler.add(np.arange(self._ready, self._ready + self.num_envs) % self._capacity)
            self._ready += self.num_envs
        if self._added > self._rows:
            store.forget_before(int(self._table.frames[self._added % self._rows, -1]))

    def cut(self) -> None:
        """Ends the present games as a time limit would, since the next steps will not follow from them."""
        self._table.ended[np.arange(self._added - self.num_envs, self._added) % self._rows] = True
        self._stacks[:] = BLANK

    def shift_rewards(self, change: float) -> None:
        self._table.reward[: self._added] += change

    def draw(self, count: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Has the sampler choose keys, and returns them with their importance weights."""
        slots, weights = self.sampler.sample(self._rng, len(self), count, step)
        newest = self._ready - 1
        return newest - (newest - slots) % self._capacity, weights

    def update_priorities(self, keys: np.ndarray, errors: Tensor) -> None:
        """Tells the sampler the errors of drawn steps, except for those that newer ones have replaced."""
        if not (kept := keys >= self._ready - self._capacity).all():
            keys, errors = keys[kept], errors[np.flatnonzero(kept).tolist()]
        if len(keys):
            self.sampler.update(keys % self._capacity, errors)

    def transitions(
        self, keys: np.ndarray, n: int = 1, gamma: float = 1.0, most: np.ndarray | None = None
    ) -> Batch:
        """The n-step transitions that start at these keys, as NumPy arrays.

        The reward is r₀ + γ r₁ + ... over up to n steps, and the discount is γ to the count of those steps.
        A sum stops early where its game ends or is cut, or after `most` steps. A terminal step makes the
        discount zero. `extras["steps"]` has the counts.
        """
        table, discounts = self._table, gamma ** np.arange(n + 1)
        rows = (keys + np.arange(n)[:, None] * self.num_envs) % self._rows  # [n, batch]
        stops = table.terminal[rows[:-1]] | table.ended[rows[:-1]] | table.cuts[rows[1:]]
        if most is not None:
            stops |= np.arange(1, n)[:, None] >= most
        summed = np.ones(rows.shape, bool)
        for step in range(1, n):
            summed[step] = summed[step - 1] & ~stops[step - 1]
        counts = summed.sum(0)
        first, last = rows[0], rows[counts - 1, np.arange(len(keys))]
        observation, next_observation = self.read(table.frames.take(first, 0), self._next_frames(last))
        arrays: list[Any] = [
            observation,
            self._unpacked(table.mask.take(first, 0)),
            table.action[first].astype(np.int64),
            (table.reward[rows] * discounts[:-1, None] * summed).sum(0),
            discounts[counts] * ~table.terminal[last],
            next_observation,
            self._unpacked(table.next_mask.take(last, 0)),
            np.ones(len(keys), np.float32),
            {"steps": counts},
        ]
        return Batch(*arrays)

    def futures(self, keys: np.ndarray, steps: int) -> tuple[np.ndarray, Any, np.ndarray]:
        """The fields of the `Future` of these keys, as NumPy arrays."""
        table, rows = self._table, self._rows_from(keys, steps)
        ended = table.ended[rows]
        (observation,) = self._observations.read(self._next_frames(rows.ravel()))
        return table.action[rows].astype(np.int64), observation, ended.cumsum(1) == ended

    def sample_observations(self, count: int) -> Any:
        """Observations drawn evenly from all that can be drawn, whatever their priorities."""
        keys = self._ready - 1 - self._rng.integers(len(self), size=count)
        return self._observations.read(self._table.frames[keys % self._rows])[0]

    def latest_outcomes(self, steps: int) -> list[np.ndarray]:
        """The reward, terminal and ended of about the latest `steps`, each as [time, environments]."""
        times = max(min(steps, self._added, self._capacity) // self.num_envs, 1)
        rows = np.arange(self._added - times * self.num_envs, self._added).reshape(times, -1) % self._rows
        return [column[rows] for column in (self._table.reward, self._table.terminal, self._table.ended)]

    def state_dict(self) -> State:
        return {
            "added": self._added,
            "ready": self._ready,
            "table": {name: column[: self._added] for name, column in self._table._asdict().items()},
            "stacks": self._stacks,
            "frames": self._observations.state_dict(),
            "sampler": self.sampler.state_dict(),
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._added, self._ready, self._stacks = state["added"], state["ready"], state["stacks"]
        for name, column in self._table._asdict().items():
            refill(column, state["table"][name], self._added)
        self._observations.load_state_dict(state["frames"])
        self.sampler.load_state_dict(state["sampler"])
        self._rng.bit_generator.state = state["rng"]

    def _rows_from(self, keys: np.ndarray, steps: int) -> np.ndarray:
        """The table's rows for some steps from each key on: [keys, steps]."""
        return (keys[:, None] + np.arange(steps) * self.num_envs) % self._rows

    def _next_frames(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self._table.frames.take(rows, 0)[:, 1:], self._table.next_frame[rows]])

    def _unpacked(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, axis=1, count=self._spaces.num_actions).view(bool)
