"""The learning rate's schedule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepSize:
    """`lr`, or lr / (1 + t / decay_steps): the harmonic fall under which Q-learning converges."""

    lr: float
    decay_steps: int | None

    def __call__(self, step: int) -> float:
        return self.lr / (1 + step / self.decay_steps) if self.decay_steps else self.lr
