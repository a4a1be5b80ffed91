"""Using a trained agent."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from dqn.agents import agent
from dqn.agents.exploration import greedy
from dqn.api import model_file
from dqn.api.exporting import write_onnx
from dqn.api.scoring import score
from dqn.config.classic import ClassicModel
from dqn.config.environment import Task
from dqn.config.experiment import Episodes, Seed
from dqn.config.network import Model
from dqn.config.section import Period, Section, Share
from dqn.config.validation import validate
from dqn.envs.functions import register_function
from dqn.errors import UserError
from dqn.runs.archive import read_archive
from dqn.runs.files import damaged
from dqn.runs.folder import Run
from dqn.runtime.device import choose_device
from dqn.runtime.limits import available_cores
from dqn.runtime.threads import cpu_threads
from dqn.spaces import Spaces

DEFAULT_EPISODES = 10


class Policy:
    """A deterministic, greedy policy. It takes one observation, or a batch of them."""

    def __init__(self, path: Path, device: torch.device, trust_code: bool) -> None:
        self._path, self._trust_code = path, trust_code
        self.description = read_archive(path)
        if "spaces" not in self.description:
            raise damaged(path, "it holds no model")
        self.spaces = Spaces.from_json(self.description["spaces"])
        self.device, self.model = device, self._make_model(device)
        try:
            self.model.load_state_dict(self.description.pop("network"))
        except (RuntimeError, ValueError) as error:
            raise UserError(f"The weights in {path} do not fit the model of its config: {error}") from None
        self._values = self.model.values()

    @property
    def task(self) -> Task:
        return validate(Task, model_file.sections(self._path, self.description, "task", self._trust_code))

    def q_values(self, observation: Any) -> np.ndarray:
        try:
            array, shape = np.asarray(self.spaces.encode(observation)), self.spaces.shape
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise UserError(
                f"The observation is not like those that this policy learned from: {error!r}"
            ) from None
        if shape not in (array.shape, array.shape[1:]):
            raise UserError(f"The observation has shape {array.shape}, but this policy takes {shape}.")
        if self.spaces.dtype == "uint8" and not np.array_equal(array, array.astype(np.uint8)):
            raise UserError("This policy takes bytes from 0 to 255, and scales them itself.")
        q = self._values(array.astype(self.spaces.dtype).reshape(-1, *shape))
        return q[0] if array.shape == shape else q

    def act(self, observation: Any, mask: Any = True) -> Any:
        """The best action among those that `mask` allows: an int, or an array for a batch."""
        q = self.q_values(observation)
        actions = greedy(np.atleast_2d(q), np.asarray(mask, bool))
        return int(actions[0]) if q.ndim == 1 else actions

    def make_env(self, render_mode: str | None = None) -> gym.Env:
        """A Gymnasium environment like the one it was trained on, with unclipped rewards."""
        return self.task.make_env(render_mode)

    def _make_model(self, device: torch.device) -> agent.Model:
        sections = model_file.sections(self._path, self.description, "model", self._trust_code)
        if "agent" in sections:
            settings: Any = validate(ClassicModel, sections).agent
            return settings.make_model(self.spaces, self.description["env_name"])
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
            return validate(Model, sections).make_network(self.spaces).to(device)


def load(
    run: str | os.PathLike[str],
    device: str = "cpu",
    trust_code: bool = False,
    env: Callable[..., gym.Env] | None = None,
) -> Policy:
    """The policy of a run folder or of a `model.safetensors` file. `env` is the function it trained on."""
    path = Path(run).expanduser()
    policy = Policy(Run(path).model_file if path.is_dir() else path, choose_device(device), trust_code)
    if env:
        register_function(env, policy.task.env_name)
    return policy


class _Options(Section):
    episodes: Episodes
    seed: Seed
    epsilon: Share


def evaluate(
    run: str | os.PathLike[str],
    episodes: int | None = None,
    seed: int | None = None,
    epsilon: float | None = None,
    device: str = "auto",
    trust_code: bool = False,
    env: Callable[..., gym.Env] | None = None,
) -> dict[str, Any]:
    """Score a saved agent on whole games. The defaults repeat the evaluation that ended its run."""
    policy = load(run, device, trust_code, env)
    saved = policy.description
    settings = {
        "episodes": saved["eval"]["episodes"] or DEFAULT_EPISODES if episodes is None else episodes,
        "seed": saved["seed"] if seed is None else seed,
        "epsilon": saved["eval"]["epsilon"] if epsilon is None else epsilon,
    }
    options = validate(_Options, settings)
    if not options.episodes:
        raise UserError("episodes=0: should be at least 1.")
    threads = available_cores()
    with cpu_threads(threads, policy.device):
        result = score(
            policy.task, policy.model.values(), saved["steps"], **options.model_dump(), threads=threads
        )
    assert result is not None
    return result


class _VideoOptions(Section):
    seed: Seed
    epsilon: Share
    max_steps: Period | None


def video(
    run: str | os.PathLike[str],
    output: str | os.PathLike[str],
    q_values: bool = False,
    seed: int = 0,
    epsilon: float | None = None,
    max_steps: int | None = None,
    trust_code: bool = False,
    env: Callable[..., gym.Env] | None = None,
) -> dict[str, Any]:
    """Record one game as MP4 or GIF. Returns its `frames`, and its `score` if it was played to the end."""
    from dqn.api.recording import Film, record  # here, since FFmpeg is slow to load

    path, policy = _output(output, ".mp4", ".gif"), load(run, "cpu", trust_code, env)
    epsilon = policy.description["eval"]["epsilon"] if epsilon is None else epsilon
    options = validate(_VideoOptions, {"seed": seed, "epsilon": epsilon, "max_steps": max_steps})
    film = Film(policy.task, policy.model.values(), options.epsilon, options.seed)
    with cpu_threads(1, policy.device):
        frames = record(film, path, q_values, options.max_steps)
    return {"frames": frames, "score": film.game and film.game.score}


def export(run: str | os.PathLike[str], output: str | os.PathLike[str], trust_code: bool = False) -> None:
    """Write the Q-network, with its input scaling inside, as ONNX."""
    write_onnx(load(run, "cpu", trust_code).model, _output(output, ".onnx"))


def _output(name: str | os.PathLike[str], *suffixes: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{path}: the name should end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}.")
    return path
