"""A value that changes with the step: ε, the learning rate, n, γ and β."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Schedule:
    """Takes a step, and returns a value that is `start` until step `delay` and then moves towards `end`.

    With t the steps since `delay`, and T = `steps`, the shapes are:

        linear       a straight line that arrives at t = T
        exponential  the gap to `end` shrinks by a factor e every T steps
        harmonic     start / (1 + t / T), but never below `end`
        geometric    it changes by the same factor at each step, and arrives at t = T
        horizon      for a discount: 1 - γ is geometric
    """

    start: float
    end: float
    steps: int = 0
    shape: Literal["linear", "exponential", "harmonic", "geometric", "horizon"] = "linear"
    delay: int = 0

    @classmethod
    def constant(cls, value: float) -> "Schedule":
        return cls(value, value)

    def __call__(self, step: int) -> float:
        if step < self.delay:
            return self.start
        progress = (step - self.delay) / self.steps if self.steps else math.inf
        if self.shape == "harmonic":
            return max(self.start / (1 + progress), self.end)
        gap = math.exp(-progress) if self.shape == "exponential" else max(1 - progress, 0)
        if self.shape == "geometric":
            return self.start**gap * self.end ** (1 - gap)
        if self.shape == "horizon":
            return 1 - (1 - self.start) ** gap * (1 - self.end) ** (1 - gap)
        return self.end + (self.start - self.end) * gap
