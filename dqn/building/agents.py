"""Puts a neural agent together from its config: networks, parts, learner, and replay or rollouts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from dqn.agents.augmentation import Augmentation, RandomShift
from dqn.agents.conservative import Conservative, Imitation
from dqn.agents.deadline import Deadline
from dqn.agents.exploration import Exploration
from dqn.agents.lagging_copy import LaggingCopy
from dqn.agents.latent_prediction import LatentPrediction
from dqn.agents.learner import AfterUpdate, Learner
from dqn.agents.neural_agent import NeuralAgent
from dqn.agents.normaliser import Normaliser
from dqn.agents.objective import LossTerm, Objective
from dqn.agents.parts import Part
from dqn.agents.recurrent import SequenceAgent, SequenceObjective
from dqn.agents.resets import ShrinkAndPerturb
from dqn.agents.rollout_agent import RolloutAgent
from dqn.building.speed import Speed
from dqn.config import agent as sections
from dqn.config.experiment import Experiment
from dqn.config.exploring import build_part
from dqn.config.network import Categorical as CategoricalSection
from dqn.logs.logged_play import LoggedPlay
from dqn.networks.heads import Categorical
from dqn.networks.q_network import QNetwork
from dqn.ranks.ranks import ALONE, Ranks
from dqn.replay.buffer import ReplayBuffer
from dqn.replay.logged import LoggedBuffer
from dqn.replay.sequences import SequenceBuffer
from dqn.runtime.device import choose_precision
from dqn.schedule import Schedule
from dqn.spaces import Spaces


def build_neural_agent(
    experiment: Experiment,
    spaces: Spaces,
    device: torch.device,
    rng: np.random.Generator,
    logs: LoggedPlay | None = None,
    ranks: Ranks = ALONE,
) -> NeuralAgent:
    """Seeds PyTorch's own generator, from which the weights are drawn. `logs` are read into its replay."""
    settings: sections.ReplayAgent | sections.RolloutAgent = experiment.agent
    torch.manual_seed(rng.integers(2**63))
    network = experiment.model.make_network(spaces).to(device)
    network.precision = choose_precision(experiment.precision, device)
    speed = Speed(experiment, network)

    exploration = settings.make_exploration()
    learner = _build_learner(experiment, network, exploration, speed, rng)
    # The ranks begin with the same weights and draw the same noise, but explore and sample apart.
    learner.ranks, exploration.rng = ranks, ranks.own(exploration.rng)
    normaliser = Normaliser([network, *learner.lagging], settings.gamma, _return_bounds(experiment, network))
    agent: NeuralAgent
    if isinstance(settings, sections.RolloutAgent):
        agent = RolloutAgent(
            learner, normaliser, exploration, settings.epsilon.schedule(0), settings.rollouts
        )
    else:
        future_steps = max((term.future_steps for term in learner.objective.terms), default=0)
        replay = _build_replay(experiment, network, future_steps, logs, speed, ranks.own(rng.spawn(1)[0]))
        sampling = settings.sampling(replay.steps_until_ready * ranks.place.count, future_steps)
        epsilon = settings.epsilon.schedule(sampling.warmup_steps)
        if isinstance(replay, LoggedBuffer):
            _take_out_constant_cost(replay, normaliser.deadline)
            sampling, epsilon = replace(sampling, warmup_steps=0, warmup_max_steps=0), Schedule.constant(0)
        kind = SequenceAgent if network.memory else speed.replay_agent
        agent = kind(learner, normaliser, exploration, epsilon, replay, sampling)
    speed.finish(agent)
    return agent


def _take_out_constant_cost(replay: LoggedBuffer, deadline: Deadline) -> None:
    _, terminal, _ = replay.latest_outcomes(len(replay))
    for step in replay.steps() if terminal.any() else ():
        deadline.watch(*step)
        if deadline.is_ruled_out:
            return
    replay.shift_rewards(-deadline.cost)


def _build_replay(
    experiment: Experiment,
    network: QNetwork,
    future_steps: int,
    logs: LoggedPlay | None,
    speed: Speed,
    rng: np.random.Generator,
) -> ReplayBuffer:
    settings: Any = experiment.agent
    replay, sizes = settings.replay, (network.spaces, experiment.num_envs, settings.replay.capacity)
    grace_steps = math.ceil(settings.update_every_steps) + experiment.num_envs
    if logs:
        filled = LoggedBuffer(network.spaces, logs.rows, replay.sampler.build(logs.rows), rng)
        logs.read_into(filled)
        return filled
    if network.memory:
        layout = replay.sequence.layout(settings.batch_size)
        return SequenceBuffer(*sizes, replay.sampler.build, rng, grace_steps, layout, network.memory.width)
    longest = max(replay.n_step, future_steps)
    sampler = replay.sampler.build(replay.capacity)
    return ReplayBuffer(*sizes, sampler, rng, longest, grace_steps, speed.compressed_frames)


def _build_learner(
    experiment: Experiment,
    network: QNetwork,
    exploration: Exploration,
    speed: Speed,
    rng: np.random.Generator,
) -> Learner:
    settings: Any = experiment.agent
    network.noise.rng, online_rng, target_rng, average_rng = rng.spawn(4)
    online = network.copy(online_rng, share_weights=True)
    target = settings.target and LaggingCopy(
        network, settings.target.every_steps, settings.target.tau, target_rng
    )
    span = settings.average_updates
    average = LaggingCopy(network, 1, 1 / span, average_rng, starts_quickly=True) if span else None

    augmentation = _build_augmentation(settings, speed)
    objective = SequenceObjective() if network.memory else speed.objective()
    if settings.objective:
        objective = build_part(
            "objective", settings.objective, SequenceObjective if network.memory else Objective
        )
    terms = [build_part(f"loss_terms.{name}", own, LossTerm) for name, own in settings.loss_terms.items()]
    terms += _built_in_terms(settings, network)
    steps = [
        build_part(f"after_update.{name}", own, AfterUpdate) for name, own in settings.after_update.items()
    ]
    parts: list[Part] = [exploration, objective, augmentation, *terms, *steps]
    vars(objective).update(  # not as submodules, which would be trained and saved twice
        backup=experiment.backup and experiment.backup.build(),
        online_network=online,
        target_network=target and target.network,
        terms=_of_kind(LossTerm, parts),
    )
    for term in objective.terms if target else ():
        vars(term)["target_network"] = target.network
    for part, part_rng in zip(parts, rng.spawn(1)[0].spawn(len(parts)), strict=True):
        part.join(online if part is exploration else network, part_rng)

    parameters = list(dict.fromkeys(weight for module in (network, *parts) for weight in module.parameters()))
    return speed.learner(
        network.train(),
        objective,
        augmentation,
        speed.optimizer(parameters),
        parameters,
        settings.learning_rate,
        settings.max_grad_norm,
        target,
        average,
        _of_kind(AfterUpdate, parts),
        _build_resets(experiment, network.spaces),
        settings.average_acts,
    )


def _build_augmentation(settings: sections.NeuralAgent, speed: Speed) -> Augmentation:
    if settings.augmentation:
        return build_part("augmentation", settings.augmentation, Augmentation)
    if not settings.shift_share:
        return Augmentation()
    shift = settings.shift_pixels, settings.shift_share
    return (
        speed.independent_shift(*shift, settings.shift_intensity)
        if settings.shift_each
        else RandomShift(*shift)
    )


def _built_in_terms(settings: sections.NeuralAgent, network: QNetwork) -> list[LossTerm]:
    terms: list[LossTerm] = [Conservative(settings.cql_alpha)] if settings.cql_alpha else []
    if network.filter:
        terms.append(Imitation())
    if isinstance(settings, sections.ReplayAgent) and (latent := settings.latent_prediction).weight:
        terms.append(LatentPrediction(latent.steps, latent.weight))
    return terms


def _build_resets(experiment: Experiment, spaces: Spaces) -> ShrinkAndPerturb | None:
    def make_network(number: int) -> QNetwork:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(
                int(np.random.default_rng([experiment.seed, number]).integers(2**63))
            )
            return experiment.model.make_network(spaces)

    agent: Any = experiment.agent
    return ShrinkAndPerturb(make_network, **agent.resets.model_dump()) if agent.resets.every_steps else None


def _of_kind[P: Part](kind: type[P], parts: Sequence[Part]) -> list[P]:
    """One class may fill several slots, such as an exploration that has a loss of its own."""
    return [part for part in parts if isinstance(part, kind)]


def _return_bounds(experiment: Experiment, network: QNetwork) -> tuple[float, float] | None:
    """Where the network's outputs should lie, or None if they stay in the user's units."""
    settings: Any = experiment.agent
    if not (span := settings.return_span):
        return None
    if not isinstance(network.head, Categorical):
        return -span / 2, span / 2
    section = experiment.head
    return section.bounds if isinstance(section, CategoricalSection) and section.follows_returns else None
