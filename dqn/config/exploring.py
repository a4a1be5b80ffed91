"""The keys that agents of every kind share."""

from typing import Annotated

from pydantic import Field

from dqn.agents.exploration import Exploration
from dqn.config.section import Count, Custom, NonNegative, Period, Positive, Section, Share, Steps
from dqn.errors import UserError
from dqn.schedule import Schedule


def build_part[T](key: str, section: Custom, base: type[T]) -> T:
    """Builds the user's class for the slot `agent.KEY`, which must be a subclass of `base`."""
    if not isinstance(part := section.build(), base):
        raise UserError(
            f"agent.{key}: {section.target} must be a subclass of {base.__module__}.{base.__name__}."
        )
    return part


class Epsilon(Section):
    start: Share
    end: Share
    decay_steps: Steps
    exponential: bool = False  # true shrinks the gap to `end` by a factor e every `decay_steps`
    hold_steps: Annotated[Count, Field(ge=1, le=10_000)] = 1  # a random action may last up to this many steps
    hold_share: Share = 1.0  # of the games, in which actions are held at all

    def schedule(self, warmup_steps: int) -> Schedule:
        shape = "exponential" if self.exponential else "linear"
        return Schedule(self.start, self.end, self.decay_steps, shape, warmup_steps)  # type: ignore[arg-type]


class Exploring(Section):
    name: str
    gamma: Share
    epsilon: Epsilon
    temperature: NonNegative = 0.0  # above 0, the action that is not random is drawn from softmax(Q / this)
    exploration: Custom | None = None  # a class of the user's, in place of ε-greedy

    def make_exploration(self) -> Exploration:
        part = build_part("exploration", self.exploration, Exploration) if self.exploration else Exploration()
        part.temperature = self.temperature
        part.hold_steps, part.hold_share = self.epsilon.hold_steps, self.epsilon.hold_share
        return part


class Incremental(Exploring):
    """An agent that learns in small steps."""

    lr: Positive
    lr_decay_steps: Period | None = None  # with a value T, the rate at step t is lr / (1 + t / T)
    lr_least_share: Share = 0.0  # the share of `lr` at which that fall stops

    @property
    def learning_rate(self) -> Schedule:
        if not self.lr_decay_steps:
            return Schedule.constant(self.lr)
        return Schedule(self.lr, self.lr * self.lr_least_share, self.lr_decay_steps, "harmonic")
