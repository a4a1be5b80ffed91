"""Runs the stages of the plain update in two lanes. The stages and their inputs stay the same."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from dqn.agents.augmentation import IndependentShift
from dqn.agents.learner import Learner
from dqn.agents.objective import Objective
from dqn.agents.replay_agent import Draw, ReplayAgent
from dqn.experience import Batch, State, Transition
from dqn.fast import kernels, lanes
from dqn.networks.heads import Prediction, Target


class LaneObjective(Objective):
    """Computes the target in the second lane, while the first runs the online network."""

    def __init__(self) -> None:
        super().__init__()
        self._early: list[tuple[Callable[[], Batch], Callable[[], Prediction]]] = []

    def predict_early(self, batch: Callable[[], Batch]) -> None:
        """Starts the target network's pass for a batch that is still being read."""
        self._early[:] = [(batch, lanes.start(lambda: Objective.predict_next(self, batch())))]

    def predict_next(self, batch: Batch) -> Prediction:
        if self._early and self._early[0][0]().next_observation is batch.next_observation:
            return self._early.pop()[1]()
        return super().predict_next(batch)

    def target(self, batch: Batch) -> Target:
        if not lanes.has_second() or batch.next_observation is None:
            return super().target(batch)
        return cast(Target, _Pending(lanes.start(partial(super().target, batch))))


class _Pending:
    """Stands for a value that the second lane is computing, and waits for it when it is first used."""

    def __init__(self, wait: Callable[[], Any]) -> None:
        self._wait = wait

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wait(), name)


class LaneLearner(Learner):
    """Leaves the weights' gradients to the second lane, and calls `before_step` when that lane falls idle."""

    before_step: Callable[[], None] | None = None

    def backward(self, loss: Tensor) -> None:
        with kernels.late_gradients():
            super().backward(loss)

    def step(self, batch: Batch) -> None:
        if self.before_step:
            self.before_step()
        super().step(batch)

    def clip_gradients(self) -> Tensor:
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        # A CPU can look at the norm for free, and then mostly spares itself a pass over the gradients.
        if self.max_grad_norm and not (norm.is_cpu and norm.item() < self.max_grad_norm):
            nn.utils.clip_grads_with_norm_(self.parameters, self.max_grad_norm, norm)
        return norm


class PrefetchingAgent(ReplayAgent):
    """Reads the next batch, and runs the target network on it, while the optimizer and the actor work."""

    _prefetched: tuple[Draw, Callable[[], Batch], State] | None = None

    def learn(self) -> None:
        learner = cast(LaneLearner, self.learner)
        learner.before_step = self._prefetch
        try:
            super().learn()
        finally:
            learner.before_step = None

    def batch(self, draw: Draw) -> Batch:
        if self._prefetched and self._prefetched[0] is draw:
            (_, wait, _), self._prefetched = self._prefetched, None
            return wait()
        return super().batch(draw)

    def observe(self, transition: Transition) -> None:
        if self._prefetched:
            self._prefetched[1]()  # replay must not change while it is being read
        super().observe(transition)

    def shift_rewards(self, change: float) -> None:
        self._prefetched = None  # It holds the old rewards.
        super().shift_rewards(change)

    def state_dict(self) -> State:
        state = super().state_dict()
        if self._prefetched:  # a resumed run makes the early pass again, and must draw the same noise for it
            state["noise"][self.networks.index(self.learner.objective.target_network)] = self._prefetched[2]
        return state

    def _prefetch(self) -> None:
        draw, objective, target = self.next_draw, self.learner.objective, self.learner.target
        assert target and isinstance(objective, LaneObjective)
        changes = [target, self.normaliser, *filter(None, [self.learner.resets])]
        if draw and lanes.has_second() and not any(change.is_due(draw.step) for change in changes):  # type: ignore[attr-defined]
            self._prefetched = (
                draw,
                lanes.start(partial(super().batch, draw)),
                target.network.noise.state_dict(),
            )
            if not isinstance(
                self.learner.augmentation, IndependentShift
            ):  # It changes the next observations.
                objective.predict_early(self._prefetched[1])
