"""Builds the environments and the agent of a run, within its share of the machine."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from dqn.agents.agent import Agent
from dqn.agents.agent import Model as AgentModel
from dqn.agents.classic.agent import ClassicAgent
from dqn.building.agents import build_neural_agent
from dqn.building.memory import check_memory
from dqn.config.classic import ClassicModel
from dqn.config.environment import Task
from dqn.config.experiment import Experiment
from dqn.config.network import Model
from dqn.envs.environments import Environments
from dqn.errors import UserError
from dqn.fast import lanes
from dqn.fast.layers import swap_kernels
from dqn.logs.logged_play import LoggedPlay
from dqn.ranks.ranks import ALONE, Place, Ranks
from dqn.runtime.device import choose_device, repeatable
from dqn.runtime.gpu_check import usable_gpus
from dqn.runtime.limits import available_cores, available_memory
from dqn.spaces import Spaces

FEW_EMULATORS = 16
SMALL_UPDATE_BYTES = 8_000_000  # below this, two lanes would only wait for Python's lock


@dataclass(frozen=True)
class MachineShare:
    """A job's part of the machine: it has place `index` among `jobs` that run at once."""

    index: int = 0
    jobs: int = 1
    memory_bytes: float = math.inf

    def for_rank(self, place: Place) -> "MachineShare":
        count = place.local_count
        return MachineShare(
            self.index * count + place.local_index, self.jobs * count, self.memory_bytes / count
        )

    def threads(self, experiment: Experiment) -> int:
        return experiment.threads or max(available_cores() // self.jobs, 1)

    def device(self, experiment: Experiment) -> torch.device:
        device = choose_device(
            experiment.device if experiment.is_neural or experiment.device != "auto" else "cpu"
        )
        if device.type == "cuda" and device.index is None:
            gpus = usable_gpus()
            return torch.device("cuda", gpus[self.index % len(gpus)])
        return device


@contextmanager
def built(
    experiment: Experiment, share: MachineShare, spaces: Spaces | None = None, ranks: Ranks = ALONE
) -> Iterator[tuple[Environments | LoggedPlay, Agent]]:
    """The environments and the agent of a config, with the threads set up for them.

    A run that continues gives the `spaces` that it was started with.
    """
    if (place := ranks.place).local_count > 1:
        share = _shared(experiment, share, place)
    num_envs, experiment = experiment.num_envs, experiment.for_one_rank()
    device, threads = share.device(experiment), share.threads(experiment)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        env_rng, agent_rng = np.random.default_rng(experiment.seed).spawn(2)
        envs: Environments | LoggedPlay
        if experiment.data:
            envs = logged_play(experiment, num_envs)
            update_bytes = check_memory(
                experiment, envs.spaces, envs.sample(), device, share.memory_bytes, envs.rows
            )
        else:
            envs, update_bytes = _environments(experiment, share, spaces, ranks.own(env_rng), stack)
        one_lane = not _wants_two_lanes(experiment, envs.spaces, device, update_bytes)
        stack.enter_context(computing(1 if one_lane else threads, experiment.fast))
        stack.enter_context(repeatable(device))
        yield envs, build_agent(experiment, envs, device, agent_rng, ranks)


def _wants_two_lanes(experiment: Experiment, spaces: Spaces, device: torch.device, update_bytes: int) -> bool:
    if device.type == "cpu":  # PyTorch's compiler wants a single thread.
        return update_bytes >= SMALL_UPDATE_BYTES and experiment.accelerate == "none"
    return device.type == "cuda" and bool(spaces.is_picture or spaces.parts)  # MPS is not safe in threads.


def _shared(experiment: Experiment, share: MachineShare, place: Place) -> MachineShare:
    if share.device(experiment).type == "cuda" and len(usable_gpus()) < place.local_count:
        raise UserError(
            f"ranks: this machine would run {place.local_count} on {len(usable_gpus())} GPUs, and each needs "
            "its own. Lower ranks, or use device=cpu."
        )
    return replace(share, memory_bytes=min(share.memory_bytes, available_memory())).for_rank(place)


def logged_play(task: Task, num_envs: int = 1) -> LoggedPlay:
    """Without an environment to score the policy, some games are held out for that."""
    return LoggedPlay(str(task.data), task.read_log(), num_envs, task.wrappers.clip_reward, not task.has_env)


def _environments(
    experiment: Experiment,
    share: MachineShare,
    spaces: Spaces | None,
    rng: np.random.Generator,
    stack: ExitStack,
) -> tuple[Environments, int]:
    """Also returns the bytes that an update works on, since it checks that the run fits in memory."""

    def checked(envs: Environments) -> int:
        first = envs.view.observation[:1]
        return check_memory(experiment, envs.spaces, first, share.device(experiment), share.memory_bytes)

    # Emulators start slowly, so before many of them a single one shows whether the run fits at all.
    if is_probed := experiment.protocol and experiment.num_envs > FEW_EMULATORS:
        with closing(experiment.make_envs(1, np.random.default_rng(0), 1, spaces)) as probe:
            update_bytes = checked(probe)
    envs = stack.enter_context(
        closing(experiment.make_envs(experiment.num_envs, rng, share.threads(experiment), spaces))
    )
    return envs, update_bytes if is_probed else checked(envs)


def build_agent(
    experiment: Experiment,
    envs: Environments | LoggedPlay,
    device: torch.device,
    rng: np.random.Generator,
    ranks: Ranks = ALONE,
) -> Agent:
    if isinstance(envs, LoggedPlay):
        return build_neural_agent(experiment, envs.spaces, device, rng, envs, ranks)
    if experiment.is_neural:
        return build_neural_agent(experiment, envs.spaces, device, rng, None, ranks)
    settings: Any = experiment.agent
    model, exploration = settings.make_model(envs.spaces, experiment.env_name), settings.make_exploration()
    exploration.join(None, rng)
    return ClassicAgent(
        model, settings.make_rule(model, envs.dynamics), exploration, settings.epsilon.schedule(0)
    )


def load_model(
    settings: Model | ClassicModel, spaces: Spaces, env_name: str, device: torch.device, fast: bool = True
) -> AgentModel:
    """An untrained model, for the weights of a model file to be loaded into."""
    if isinstance(settings, ClassicModel):
        agent: Any = settings.agent
        return agent.make_model(spaces, env_name)
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        network = settings.make_network(spaces).to(device)
    if fast:
        swap_kernels(network)
    return network


@contextmanager
def computing(threads: int, fast: bool = True) -> Iterator[None]:
    """Within it, networks compute on this many threads. Without `fast`, they do so on one."""
    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        if fast:
            undo.enter_context(lanes.sharing(threads))
        yield
