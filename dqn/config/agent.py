"""The `agent` section of a neural agent, and its `backup` and `optimizer`."""

from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field, model_validator

from dqn.agents import backups, optimizers, replay_agent, rollout_agent
from dqn.config.exploring import Incremental
from dqn.config.section import (
    Count,
    Custom,
    NonNegative,
    Number,
    Part,
    Period,
    Positive,
    Section,
    Share,
    Steps,
    one_of,
)
from dqn.replay import samplers, sequences
from dqn.schedule import Schedule

DEFAULT_SEQUENCES = 8


class Adam(Part):
    builds = partial(torch.optim.Adam, fused=True)
    kind: Literal["adam"]
    eps: Positive


class AdamW(Part):
    builds = partial(torch.optim.AdamW, fused=True)
    kind: Literal["adamw"]
    eps: Positive
    weight_decay: NonNegative


class RAdam(Part):
    builds = torch.optim.RAdam
    kind: Literal["radam"]
    eps: Positive


class RMSprop(Part):
    builds = optimizers.CentredRMSprop
    kind: Literal["rmsprop"]
    decay: Annotated[Share, Field(lt=1)]
    eps: Positive


class Max(Part):
    builds = backups.Max
    kind: Literal["max"]


class Double(Part):
    builds = backups.Double
    kind: Literal["double"]


class Munchausen(Part):
    builds = backups.Munchausen
    kind: Literal["munchausen"]
    temperature: Annotated[Number, Field(ge=1e-6)]
    scale: Share
    floor: Annotated[Number, Field(le=0)]
    bonus_from: Literal["target", "online"] = "target"  # the network whose policy gives the bonus


class Uniform(Part):
    builds = samplers.Uniform
    kind: Literal["uniform"]


class Prioritized(Part):
    builds = samplers.Prioritized
    kind: Literal["prioritized"]
    alpha: Share
    beta: Share
    beta_end: Share
    beta_steps: Period


OptimizerChoice = one_of(Adam, AdamW, RAdam, RMSprop, Custom)
BackupChoice = one_of(Max, Double, Munchausen, Custom)
SamplerChoice = one_of(Uniform, Prioritized, Custom)


class TargetSync(Section):
    every_steps: Period
    tau: Annotated[Share, Field(gt=0)] = 1.0  # 1 copies the online network; less is Polyak averaging


class Resets(Section):
    every_steps: Period | None = None  # null makes none
    until_step: Period | None = None  # none comes after this
    keep: Share = 0.5  # of the torso's weights

    @model_validator(mode="after")
    def _they_end(self) -> "Resets":
        if self.every_steps and not self.until_step:
            raise ValueError(
                "agent.resets.until_step: it needs a value, since a run that ends just after a reset has "
                "forgotten its policy. Set it at least one period below steps."
            )
        return self


class LatentPrediction(Section):
    weight: NonNegative = 0.0  # 0 leaves the loss out
    steps: Annotated[Count, Field(ge=1, le=32)] = 5


class Sequence(Section):
    """What a network with memory learns from. By default, a batch is eight sequences."""

    steps: Annotated[Count, Field(ge=1, le=1000)] | None = None
    burn_in_steps: Annotated[Count, Field(ge=0, le=1000)] | None = None  # null is a quarter of `steps`
    every_steps: Annotated[Count, Field(ge=1, le=1000)] | None = None  # null is `steps`: they do not overlap
    max_share: Share = 0.9  # of the largest error in a priority. The rest is the mean error

    def layout(self, batch_size: int) -> sequences.Layout:
        length = self.steps or -(-batch_size // DEFAULT_SEQUENCES)
        burn_in = length // 4 if self.burn_in_steps is None else self.burn_in_steps
        return sequences.Layout(burn_in, length, self.every_steps or length, self.max_share)


class Replay(Section):
    capacity: Annotated[Count, Field(ge=1, le=100_000_000)]
    n_step: Annotated[Count, Field(ge=1, le=1000)]
    n_step_end: Period | None = None  # a smaller n, to which it falls over `n_step_decay_steps`
    n_step_decay_steps: Period = 250_000
    n_step_geometric: bool = False  # true makes it fall by the same factor at each step
    cut_at_random: bool = False  # true ends an n-step sum before a random action
    draw_ahead: bool = True  # each batch is drawn one update early, so that it can be read meanwhile
    sampler: SamplerChoice  # type: ignore[valid-type]
    sequence: Sequence = Sequence()

    @property
    def n_schedule(self) -> Schedule:
        end = min(self.n_step_end or self.n_step, self.n_step)
        return Schedule(
            self.n_step, end, self.n_step_decay_steps, "geometric" if self.n_step_geometric else "linear"
        )


class NeuralAgent(Incremental):
    batch_size: Annotated[Count, Field(ge=1, le=8192)]
    max_grad_norm: Positive | None
    average_updates: Period | None = None  # with a value N, it acts with the weights averaged over N updates
    average_acts: bool = True  # false leaves the average to evaluation, and trains by acting with the latest
    shift_share: Share = 0.0  # of batches, whose pictures are moved at random
    shift_pixels: Annotated[Count, Field(ge=1, le=64)] = 4
    shift_each: bool = False  # true moves each observation, and each next one, by its own offset
    shift_intensity: Annotated[Number, Field(ge=0, le=0.5)] = 0.0  # and varies its brightness by this share
    resets: Resets = Resets()
    cql_alpha: NonNegative = 0.0  # the weight of CQL's term
    return_span: Positive | None = None  # the network learns returns rescaled to a range this wide
    objective: Custom | None = None  # these four are slots for classes of the user's
    augmentation: Custom | None = None
    loss_terms: dict[str, Custom] = Field(default_factory=dict)
    after_update: dict[str, Custom] = Field(default_factory=dict)

    @property
    def has_own_parts(self) -> bool:
        return any((self.exploration, self.objective, self.augmentation, self.loss_terms, self.after_update))


class ReplayAgent(NeuralAgent):
    kind: Literal["replay"]
    warmup_steps: Steps
    warmup_max_steps: Steps = 0  # warm-up goes on up to here, while rewards are too rare to learn from
    update_every_steps: Annotated[Number, Field(ge=1 / 64)]
    target: TargetSync
    replay: Replay
    gamma_start: Share | None = None  # a γ to begin with, which moves to `gamma` over `gamma_steps`
    gamma_steps: Period = 10_000
    latent_prediction: LatentPrediction = LatentPrediction()

    @model_validator(mode="after")
    def _replay_is_large_enough(self) -> "ReplayAgent":
        for key in ("warmup_steps", "batch_size"):
            if getattr(self, key) > self.replay.capacity:
                raise ValueError(
                    f"agent.{key} ({getattr(self, key):,}) exceeds agent.replay.capacity "
                    f"({self.replay.capacity:,}). Lower the first or raise the second."
                )
        return self

    def sampling(self, least_warmup_steps: int, future_steps: int) -> replay_agent.Sampling:
        replay = self.replay
        return replay_agent.Sampling(
            self.batch_size,
            max(self.warmup_steps, least_warmup_steps),
            self.warmup_max_steps,
            self.update_every_steps,
            replay.n_schedule,
            Schedule.constant(self.gamma)
            if self.gamma_start is None
            else Schedule(self.gamma_start, self.gamma, self.gamma_steps, "horizon"),
            replay.cut_at_random,
            replay.draw_ahead,
            future_steps,
        )


class RolloutAgent(NeuralAgent):
    kind: Literal["rollout"]
    trace_decay: Share
    horizon: Annotated[Count, Field(ge=1, le=4096)]
    epochs: Annotated[Count, Field(ge=1, le=100)]
    target: TargetSync | None = None

    @property
    def rollouts(self) -> rollout_agent.Rollouts:
        return rollout_agent.Rollouts(
            self.horizon, self.gamma, self.trace_decay, self.epochs, self.batch_size
        )
