"""The learning rate's schedule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepSize:
    """`lr`, or lr / (1 + t / decay_steps): the harmonic fall under which Q-learning converges.

    It stops at `least_share` of `lr`: better play reaches new states, so a network must go on learning.
    """

    lr: float
    decay_steps: int | None
    least_share: float = 0.0

    def __call__(self, step: int) -> float:
        if not self.decay_steps:
            return self.lr
        return max(self.lr / (1 + step / self.decay_steps), self.lr * self.least_share)
