"""The keys that agents of every kind share."""

from typing import Annotated

import numpy as np
from pydantic import Field

from dqn.agents.exploration import EpsilonSchedule, Explorer
from dqn.agents.step_size import StepSize
from dqn.config.section import Count, NonNegative, Period, Positive, Section, Share, Steps


class Epsilon(Section):
    start: Share
    end: Share
    decay_steps: Steps
    exponential: bool = False
    hold_steps: Annotated[Count, Field(ge=1, le=10_000)] = 1


class Exploring(Section):
    name: str
    gamma: Share
    epsilon: Epsilon
    temperature: NonNegative = 0.0

    def explorer(self, rng: np.random.Generator) -> Explorer:
        schedule = EpsilonSchedule(**self.epsilon.model_dump(exclude={"hold_steps"}))
        return Explorer(schedule, rng, self.temperature, self.epsilon.hold_steps)


class Descending(Exploring):
    """An agent that learns in small steps."""

    lr: Positive
    lr_decay_steps: Period | None = None
    lr_least_share: Share = 0.0

    @property
    def step_size(self) -> StepSize:
        return StepSize(self.lr, self.lr_decay_steps, self.lr_least_share)
