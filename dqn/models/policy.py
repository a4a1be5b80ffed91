"""A saved agent, ready to act."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from dqn.agents import agent
from dqn.agents.actor import MEMORY, fixed_player, recall
from dqn.building.builder import load_model
from dqn.config.classic import ClassicModel
from dqn.config.environment import Task
from dqn.config.network import Model
from dqn.config.validation import validate
from dqn.envs.actions import Actions
from dqn.envs.wrappers import MASK
from dqn.errors import UserError
from dqn.models import model_file
from dqn.runs.archive import read_archive
from dqn.runs.files import damaged
from dqn.spaces import Spaces


class Policy:
    """A deterministic, greedy policy. It takes one observation, or a batch of them.

    It is read from a model file. `env` is a function that makes its environments, in place of the run's own.
    """

    _first: np.ndarray  # for each row of the next batch, whether it begins a game

    def __init__(
        self, path: Path, device: torch.device, trust_code: bool, env: Callable[..., gym.Env] | None = None
    ) -> None:
        self.description = description = read_archive(path)
        if "spaces" not in description:
            raise damaged(path, "it holds no model")
        spaces = Spaces.from_json(description["spaces"])
        sections, untrusted_file = model_file.sections(path, description, "model", trust_code)
        schema: Any = ClassicModel if "agent" in sections else Model
        env_name = description.get("env_name", "")
        model = load_model(validate(schema, sections, untrusted_file), spaces, env_name, device)
        try:
            model.load_state_dict(description.pop("network"))
        except (RuntimeError, ValueError) as error:
            raise UserError(f"The weights in {path} do not fit the model of its config: {error}") from None

        def read_task() -> Task:
            task = validate(Task, *model_file.sections(path, description, "task", trust_code))
            return task.with_function(env) if env else task

        self.device = device
        self._adopt(model, spaces, read_task)

    @classmethod
    def of(cls, model: agent.Model, spaces: Spaces, task: Task) -> "Policy":
        """The policy of a model in memory, such as one that is being trained. It does not copy the model."""
        policy = cls.__new__(cls)
        policy.description, policy.device = {}, getattr(model, "device", torch.device("cpu"))
        policy._adopt(model, spaces, lambda: task)
        return policy

    @property
    def task(self) -> Task:
        """It is read when needed, since acting needs neither the run's config nor trust in it."""
        return self._read_task()

    def q_values(self, observation: Any) -> np.ndarray:
        """The value of each numbered action, with a row for each observation of a batch.

        A recurrent policy judges by what `act` has been shown so far. Only `act` moves its memory on.
        """
        batch, is_single = self._batch_of(observation)
        memory = self._player.state.get(MEMORY) if len(batch) == len(self._first) else None
        q, _ = recall(self._values, batch, None if memory is None else memory * ~self._first[:, None])
        return q[0] if is_single else q

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best legal action, in the environment's own space. A batch of observations gives a batch.

        `mask` is in any form that an environment may give. By default it is `observation["action_mask"]`.
        """
        batch, is_single = self._batch_of(observation)
        if mask is None and isinstance(observation, Mapping) and self.spaces.action_space:
            mask = observation.get(MASK)
            if mask is not None and self._actions.stacked_masks:
                mask = _index(mask, -1 if is_single else np.s_[:, -1])
        legal = self._legal(mask, None if is_single else len(batch))
        if len(batch) != len(self._first):  # What a player remembers has a row for each game.
            self._player = fixed_player(self._values, 0, np.random.default_rng(0))
            self._first = np.ones(len(batch), bool)
        first, self._first = self._first, np.zeros(len(batch), bool)
        numbers = self._player(batch, np.broadcast_to(legal, (len(batch), self._actions.count)), first)
        return self._actions.own(numbers[0] if is_single else numbers)

    def reset(self, rows: Any = ...) -> None:
        """Say that the next observation begins a game. A recurrent policy then forgets the last one.

        For a batch, `rows` may choose the games that begin, as booleans or as indices.
        """
        self._first[rows] = True

    def make_env(self, render_mode: str | None = None) -> gym.Env:
        """An environment like those it was trained on. It takes `act`'s actions, and gives its own score."""
        return self.task.make_env(render_mode, self.spaces, numbered=not self.spaces.action_space)

    def _adopt(self, model: agent.Model, spaces: Spaces, read_task: Callable[[], Task]) -> None:
        self.model, self.spaces, self._read_task = model, spaces, read_task
        self._values, self._actions = model.values(), Actions.of(spaces)
        self._player = fixed_player(self._values, 0, np.random.default_rng(0))
        self._first = np.ones(1, bool)

    def _batch_of(self, observation: Any) -> tuple[np.ndarray, bool]:
        """The observations as a batch, and whether a single one was given."""
        try:
            array, shape = np.asarray(self.spaces.encode(observation)), self.spaces.shape
            with np.errstate(invalid="ignore", over="ignore"):
                stored = array.astype(self.spaces.dtype)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            cause = error if type(error) is ValueError else repr(error)
            raise UserError(
                f"The observation is not like those that this policy learned from: {cause}"
            ) from None
        if shape not in (array.shape, array.shape[1:]):
            raise UserError(f"The observation has shape {array.shape}, but this policy takes {shape}.")
        if stored.dtype == np.uint8 and not np.array_equal(array, stored):
            raise UserError("This policy takes bytes from 0 to 255, and scales them itself.")
        if not all(
            np.isfinite(stored[name] if name else stored).all() for name in stored.dtype.names or [""]
        ):
            raise UserError("The observation holds a NaN or an infinity, so no action is the best.")
        return stored.reshape(-1, *shape), array.shape == shape

    def _legal(self, mask: Any, rows: int | None) -> np.ndarray:
        """For a batch of `rows`, the mask has a row for each observation, or holds for them all."""
        if mask is None or mask is True:
            return np.ones(self._actions.count, bool)
        legal = None
        if rows:
            with suppress(ValueError, TypeError, IndexError):
                legal = np.array([self._actions.joint_mask(_index(mask, row)) for row in range(rows)])
        try:
            legal = self._actions.joint_mask(mask) if legal is None else legal
        except ValueError as error:
            raise UserError(f"The mask {error}.") from None
        if not legal.any(-1).all():
            raise UserError("The mask allows no action.")
        return legal


def _index(mask: Any, index: Any) -> Any:
    """Indexes each part of a mask, as Gymnasium batches and stacks each part on its own."""
    if isinstance(mask, Mapping):
        return {key: _index(part, index) for key, part in mask.items()}
    if isinstance(mask, tuple):
        return tuple(_index(part, index) for part in mask)
    return mask[index] if isinstance(index, int) else np.asarray(mask)[index]
