"""The replay buffer: a ring of n-step transitions that refer to frames by id, so each frame is kept once."""

import math

import numpy as np
import torch

from dqn.experience import Batch, State, Transition
from dqn.replay import frames
from dqn.replay.n_step import Horizon, NStepWindow, Step
from dqn.replay.samplers import Sampler
from dqn.runtime.device import to_device
from dqn.spaces import Spaces

MAX_ROW_BYTES = 100  # ids, action, reward, discount, masks and priority


def replay_bytes(spaces: Spaces, capacity: int, compressed_share: float) -> int:
    """The memory that a full buffer may need."""
    raw = math.prod(spaces.frame_shape) * np.dtype(spaces.dtype).itemsize
    share = compressed_share if frames.is_compressed(spaces) else 2  # the plain ring allows two frames a step
    return int(capacity * (raw * share + MAX_ROW_BYTES))


class ReplayBuffer:
    def __init__(
        self,
        spaces: Spaces,
        num_envs: int,
        capacity: int,
        horizon: Horizon,
        gamma: float,
        sampler: Sampler,
        rng: np.random.Generator,
    ) -> None:
        self.sampler, self._horizon, n_step = sampler, horizon, horizon.start
        self.steps_until_ready = n_step * num_envs
        self._spaces, self._capacity, self._gamma, self._rng = spaces, capacity, np.float32(gamma), rng
        self._window = NStepWindow(n_step, num_envs)
        self._added = 0

        depth = spaces.shape[0] if spaces.stacked else 1
        # A step adds at most two frames per environment: its next frame, and a new game's first.
        self._frames_in_reach = 2 * num_envs * (depth + 1)
        self._frames: frames.FrameStore = (
            frames.CompressedFrames(spaces)
            if frames.is_compressed(spaces)
            else frames.PlainFrames(spaces, 2 * (capacity + n_step * num_envs) + self._frames_in_reach)
        )
        self._stacks = np.full((num_envs, depth), frames.BLANK)  # the ids of each present observation

        # Zeroed pages cost nothing until written, so memory is taken as the buffer fills.
        ids, bits = ((capacity, depth), np.int32), ((capacity, -(-spaces.num_actions // 8)), np.uint8)
        action, number = (capacity, np.int32), (capacity, np.float32)
        self._table = Step(*(np.zeros(*column) for column in (ids, bits, action, number, number, ids, bits)))

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    @property
    def nbytes(self) -> int:
        return self._frames.nbytes + sum(column[: len(self)].nbytes for column in self._table)

    def growth(self) -> tuple[float, float]:
        """The bytes that each transition adds, and those that are there however many are stored."""
        per_frame, fixed = self._frames.growth()
        row = sum(column[:1].nbytes for column in self._table)
        return row + per_frame * max(self._stacks.max() / self._added, 1), fixed

    def add(self, transition: Transition) -> None:
        stacks = self._stacks
        if (starting := stacks[:, -1] == frames.BLANK).any():
            stacks[starting, -1] = self._store_newest_frame(transition.observation[starting])
        next_stacks = np.column_stack([stacks[:, 1:], self._store_newest_frame(transition.next_observation)])
        self._stacks = np.where(transition.ended[:, None], frames.BLANK, next_stacks)
        step = Step(
            stacks,
            np.packbits(transition.mask, axis=1),
            transition.action,
            transition.reward,
            self._gamma * ~transition.terminal,
            next_stacks,
            np.packbits(transition.next_mask, axis=1),
        )
        if complete := self._window.push(
            step, transition.terminal | transition.ended, self._horizon(self._added)
        ):
            self._write(complete)

    def end_sums(self, envs: np.ndarray) -> None:
        """In the marked environments, no earlier step's n-step sum takes in the next transition."""
        self._window.cut(envs)

    def cut(self) -> None:
        """The next transitions begin new games, though the present ones have not ended."""
        self.end_sums(np.ones(len(self._stacks), bool))
        self._stacks[:] = frames.BLANK

    def sample(self, count: int, step: int, device: torch.device) -> tuple[np.ndarray, Batch]:
        """A batch, and the slots that it came from."""
        slots, weights = self.sampler.sample(self._rng, len(self), count, step)
        rows = Step(*(column[slots] for column in self._table))
        observations = self._frames.stacks(np.concatenate([rows.frames, rows.next_frames]))
        if not self._spaces.stacked:
            observations = observations[:, 0]
        mask, next_mask = (
            np.unpackbits(bits, axis=1, count=self._spaces.num_actions).view(bool)
            for bits in (rows.mask, rows.next_mask)
        )
        before, after, action = observations[:count], observations[count:], rows.action.astype(np.int64)
        arrays = (before, mask, action, rows.reward, rows.discount, after, next_mask, weights)
        return slots, Batch(*(to_device(array, device) for array in arrays))

    def state_dict(self) -> State:
        return {
            "added": self._added,
            "table": {name: column[: len(self)] for name, column in self._table._asdict().items()},
            "stacks": self._stacks,
            "frames": self._frames.state_dict(),
            "window": self._window.state_dict(),
            "sampler": self.sampler.state_dict(),
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._added, self._stacks = state["added"], state["stacks"]
        for name, column in self._table._asdict().items():
            column[: len(self)] = state["table"][name]
        self._frames.load_state_dict(state["frames"])
        self._window.load_state_dict(state["window"])
        self.sampler.load_state_dict(state["sampler"])
        self._rng.bit_generator.state = state["rng"]

    def _store_newest_frame(self, observations: np.ndarray) -> np.ndarray:
        return self._frames.append(observations[:, -1] if self._spaces.stacked else observations)

    def _write(self, step: Step) -> None:
        slots = np.arange(self._added, self._added + len(step.action)) % self._capacity
        for column, values in zip(self._table, step, strict=True):
            column[slots] = values
        self.sampler.add(slots)
        self._added += len(slots)
        if self._added > self._capacity:
            oldest = int(self._table.frames[self._added % self._capacity, -1])
            self._frames.forget_before(oldest - self._frames_in_reach)
