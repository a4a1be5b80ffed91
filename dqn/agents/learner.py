"""The learner: one gradient step on a batch. Every neural agent learns through it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dqn.agents.augmentation import Augmentation
from dqn.agents.lagging_copy import LaggingCopy
from dqn.agents.objective import Objective
from dqn.agents.parts import Part
from dqn.agents.resets import ShrinkAndPerturb
from dqn.experience import Batch
from dqn.networks.q_network import QNetwork
from dqn.ranks.ranks import ALONE, Ranks
from dqn.schedule import Schedule


class AfterUpdate(Part):
    """A step that follows each update, such as recycling units or resetting layers."""

    def forward(self, learner: "Learner", batch: Batch) -> None:
        """May change the weights of `learner.network` in place, and the state of `learner.optimizer`."""
        raise NotImplementedError


@dataclass
class Learner:
    """Takes batches, and trains `network` on them. It also moves the copies that lag behind that network."""

    network: QNetwork
    objective: Objective
    augmentation: Augmentation
    optimizer: torch.optim.Optimizer
    parameters: Sequence[Tensor]  # the network's, and those of every part
    learning_rate: Schedule
    max_grad_norm: float | None
    target: LaggingCopy | None
    average: LaggingCopy | None
    after_update: Sequence[AfterUpdate]
    resets: ShrinkAndPerturb | None = None
    average_acts: bool = True
    ranks: Ranks = ALONE
    updates: int = 0

    @property
    def lagging(self) -> list[QNetwork]:
        return [copy.network for copy in (self.target, self.average) if copy]

    def update(self, batch: Batch) -> Tensor:
        """Learns from a batch, and returns each sample's new priority."""
        batch = self.augmentation(batch)
        priority = self.descend(batch)
        self.updates += 1
        for part in self.after_update:
            part(self, batch)
        if self.average:
            self.average.catch_up(self.updates)
        return priority

    def descend(self, batch: Batch) -> Tensor:
        """Takes one gradient step on the importance-weighted loss."""
        target = self.objective.target(batch)  # r + γ max Q⁻(s′, ·)
        loss, priority = self.objective.loss(batch, target)
        self.optimizer.zero_grad()
        self.backward((batch.weight * loss).mean())
        self.ranks.average_gradients(self.parameters)
        self.step()
        return priority.detach()

    def backward(self, loss: Tensor) -> None:
        self.objective.log("train/loss", loss)
        loss.backward()

    def step(self) -> None:
        self.objective.log("train/gradient_norm", self.clip_gradients())
        self.optimizer.step()

    def clip_gradients(self) -> Tensor:
        """Returns the norm that the gradients had."""
        return torch.nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm or torch.inf)

    def advance_to(self, step: int) -> None:
        """Sets the learning rate for this step, and makes the reset and the target's sync that are due."""
        if self.learning_rate.steps:
            for group in self.optimizer.param_groups:
                group["lr"] = self.learning_rate(step)
        if self.resets and self.resets.is_due(step):
            self.resets.reset(step, [self.network, *self.lagging])
            self.optimizer.state.clear()
        if self.target:
            self.target.catch_up(step)
