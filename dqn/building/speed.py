"""Chooses, for each part of a neural agent, between the plain class and one from `dqn.fast`.

Modules that load Numba are imported only where they are used.
"""

from collections.abc import Sequence
from typing import Any

import torch

from dqn.agents.augmentation import IndependentShift
from dqn.agents.learner import Learner
from dqn.agents.neural_agent import NeuralAgent
from dqn.agents.objective import Objective
from dqn.agents.replay_agent import ReplayAgent
from dqn.config import agent as sections
from dqn.config.experiment import Experiment
from dqn.config.section import Custom
from dqn.errors import UserError
from dqn.fast import adam, graphs, layers, pipeline
from dqn.fast.background_frames import BackgroundFrames
from dqn.fast.device_frames import DeviceFrames
from dqn.fast.whole_update import GraphLearner
from dqn.networks.q_network import QNetwork
from dqn.replay.buffer import ReplayBuffer
from dqn.replay.frames import CompressedFrames, is_compressed
from dqn.spaces import Spaces

LARGEST_TAPED_PASS = 30_000_000  # multiplications for a batch. Beyond it, two lanes gain more than a tape


class Speed:
    """Making one gives the network its faster kernels."""

    def __init__(self, experiment: Experiment, network: QNetwork) -> None:
        self._experiment, self._is_fast = experiment, experiment.fast
        settings: Any = experiment.agent
        # Running stages early, side by side or from a recording is safe only for code that we know.
        is_known = layers.is_modeless(network) and not settings.has_own_parts
        self._in_lanes = self._is_fast and is_known
        self._capture = _capture(experiment, network, is_known)
        latent = getattr(settings, "latent_prediction", None)
        has_extras = network.memory or (latent and latent.weight)
        needs_host = has_extras or isinstance(experiment.backup, Custom) or experiment.ranks > 1
        self._is_whole = bool(self._capture) and is_known and not needs_host
        self._is_on_cpu = network.device.type == "cpu"
        if self._is_fast:
            layers.swap_kernels(network)

    @property
    def replay_agent(self) -> type[ReplayAgent]:
        return pipeline.PrefetchingAgent if self._in_lanes else ReplayAgent

    @property
    def compressed_frames(self) -> type[CompressedFrames]:
        return BackgroundFrames if self._is_fast else CompressedFrames

    def objective(self) -> Objective:
        is_shared = self._in_lanes and self._is_on_cpu and not self._is_whole
        return pipeline.LaneObjective() if is_shared else Objective()

    def independent_shift(self, pixels: int, share: float, intensity: float) -> IndependentShift:
        if not self._is_fast:
            return IndependentShift(pixels, share, intensity)
        from dqn.fast.shifts import CompiledShift

        return CompiledShift(pixels, share, intensity)

    def optimizer(self, parameters: Sequence[Any]) -> Any:
        settings: Any = self._experiment.agent
        section: Any = self._experiment.optimizer
        if (
            self._is_fast
            and not settings.has_own_parts
            and isinstance(section, sections.Adam | sections.AdamW)
        ):
            return adam.Adam(parameters, settings.lr, **section.model_dump(exclude={"kind"}))
        return section.build(parameters, lr=settings.lr)

    def learner(self, *fields: Any) -> Learner:
        if not (self._is_whole and self._capture):
            return (pipeline.LaneLearner if self._is_fast else Learner)(*fields)
        learner = GraphLearner(*fields)
        learner.capture = self._capture
        return learner

    def finish(self, agent: NeuralAgent) -> None:
        """Comes after all copies of the network are made."""
        network = agent.acting_network
        is_accelerated = network.device.type == "cuda" and self._experiment.accelerate != "none"
        if is_accelerated and isinstance(agent, pipeline.PrefetchingAgent):
            self._keep_frames_on_device(agent.replay, network.spaces, network.device)
        if self._experiment.accelerate == "compile":
            torch.compiler.reset()  # It compiles a function only so many times, over all runs of a process.
            if not self._is_whole:
                settings: Any = self._experiment.agent
                for own in agent.networks:
                    graphs.compile_encoder(own, {self._experiment.num_envs, settings.batch_size})
                return
        if self._capture and not network.memory:
            graphs.act_by_graph(network, self._experiment.num_envs, self._capture)

    def _keep_frames_on_device(self, replay: ReplayBuffer, spaces: Spaces, device: torch.device) -> None:
        settings: Any = self._experiment.agent
        transitions = len(replay) or min(settings.replay.capacity, self._experiment.steps)  # logs are in
        if is_compressed(spaces) and not spaces.parts and DeviceFrames.fits(spaces, transitions, device):
            replay.read = DeviceFrames(replay.observations, spaces, transitions, device)


def _capture(experiment: Experiment, network: QNetwork, is_known: bool) -> graphs.Capture | None:
    if experiment.accelerate == "compile":
        return graphs.compiled
    if experiment.accelerate == "cuda_graphs":
        _check_capturable(network)
        return graphs.cuda_graph
    settings: Any = experiment.agent
    fractions = getattr(network.head, "samples", 1)
    work = settings.batch_size * fractions * sum(weight.numel() for weight in network.parameters())
    is_dense = not any(isinstance(layer, torch.nn.Conv2d) for layer in network.modules())
    is_plain = network.device.type == "cpu" and network.precision == torch.float32 and not network.memory
    if not (experiment.fast and is_known and is_dense and is_plain and work <= LARGEST_TAPED_PASS):
        return None
    from dqn.fast.tape import taped

    return taped


def _check_capturable(network: QNetwork) -> None:
    if not layers.is_modeless(network):
        raise UserError(
            "accelerate=cuda_graphs cannot capture spectral normalisation or your own layers. "
            "Use accelerate=compile."
        )
    if network.device.type != "cuda":
        raise UserError(
            f"accelerate=cuda_graphs needs a CUDA device, not {network.device}. Use accelerate=none."
        )
