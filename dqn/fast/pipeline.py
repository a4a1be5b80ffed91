"""Runs the stages of the plain update in two lanes. The stages and their inputs stay the same."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from dqn.agents.learner import Learner
from dqn.agents.objective import Objective
from dqn.agents.replay_agent import Draw, ReplayAgent
from dqn.experience import Batch, State, Transition
from dqn.fast import kernels, lanes
from dqn.fast.transfer import send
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

    def step(self) -> None:
        if self.before_step:
            self.before_step()
        super().step()

    def clip_gradients(self) -> Tensor:
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        # A CPU can look at the norm for free, and then mostly spares itself a pass over the gradients.
        if self.max_grad_norm and not (norm.is_cpu and norm.item() < self.max_grad_norm):
            nn.utils.clip_grads_with_norm_(self.parameters, self.max_grad_norm, norm)
        return norm


class PrefetchingAgent(ReplayAgent):
    """Reads the next batch during an update. On a CPU, the target's pass then runs beside the actor."""

    _prefetched: tuple[Draw, Callable[[], Batch]] | None = None
    _noise_before: State | None = None  # the target network's, while it has made a pass early

    def learn(self) -> None:
        learner = self.learner
        if not (lanes.has_second() and isinstance(learner, LaneLearner)):
            return super().learn()
        learner.before_step = self._predict_early
        try:
            return super().learn()
        finally:
            learner.before_step = None

    def batch(self, draw: Draw) -> Batch:
        ready, self._prefetched, self._noise_before = self._prefetched, None, None
        batch = ready[1]() if ready and ready[0] is draw else super().batch(draw)
        if (later := self.next_draw) and lanes.has_second() and not self.normaliser.is_due(later.step):
            self._prefetched = later, lanes.start(partial(super().batch, later))
        return batch

    def send(self, arrays: Sequence[np.ndarray | Tensor]) -> list[Tensor]:
        """Frames may be on the device already."""
        sent = iter(send([array for array in arrays if not isinstance(array, Tensor)], self.model.device))
        return [array if isinstance(array, Tensor) else next(sent) for array in arrays]

    def observe(self, transition: Transition) -> None:
        if self._prefetched:
            self._prefetched[1]()  # replay must not change while it is being read
        super().observe(transition)

    def shift_rewards(self, change: float) -> None:
        self._prefetched = None  # It holds the old rewards.
        super().shift_rewards(change)

    def state_dict(self) -> State:
        state = super().state_dict()
        # A resumed run makes the early pass again, and must draw the same noise for it.
        if self._noise_before:
            state["noise"][self.networks.index(self.learner.objective.target_network)] = self._noise_before
        return state

    def _predict_early(self) -> None:
        learner, objective = self.learner, self.learner.objective
        if (
            not (self._prefetched and isinstance(objective, LaneObjective))
            or learner.augmentation.changes_next
        ):
            return
        draw, reading = self._prefetched
        if not any(change and change.is_due(draw.step) for change in (learner.target, learner.resets)):
            self._noise_before = objective.target_network.noise.state_dict()
            objective.predict_early(reading)
