"""The objective: from a batch to a target, and from there to a loss for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dqn.agents.backups import Backup
from dqn.agents.parts import LATEST, Part
from dqn.experience import Batch
from dqn.networks.heads import Loss, Prediction, Target
from dqn.networks.q_network import QNetwork


class Latest(NamedTuple):
    prediction: Prediction
    action: Tensor
    target: Target


class LossTerm(Part):
    """A loss that is added to the objective's, such as an auxiliary task or a penalty."""

    target_network: QNetwork  # An agent without one leaves it unset.
    future_steps = 0  # With K above 0, `batch.extras["future"]` holds the `Future` of K steps.

    def loss(self, batch: Batch, prediction: Prediction) -> Tensor:
        """Returns a loss for each sample, [batch]. `prediction` is the network's for `batch.observation`."""
        raise NotImplementedError


class Objective(Part):
    """The TD loss. The backup says what a next state is worth, and the head how to compare."""

    backup: Backup
    online_network: QNetwork  # `network` in evaluation mode, for choosing next actions
    target_network: QNetwork
    terms: Sequence[LossTerm] = ()

    @torch.no_grad()
    def target(self, batch: Batch) -> Target:
        """r + γ Σₐ w(a) Q⁻(s′, a). With the backup `Max`, that is r + γ max Q⁻(s′, ·)."""
        if batch.next_observation is None:  # an agent without replay gives whole returns
            return Target.of_returns(batch.reward)
        next_prediction = self.predict_next(batch)
        reward, weights = self.backup(
            batch, next_prediction.q, self.online_network.q_values, self.target_network.q_values
        )
        return Target(reward, batch.discount, weights, next_prediction)

    def loss(self, batch: Batch, target: Target) -> Loss:
        """How far Q(s, a) is from its target, plus each term; and each sample's new priority."""
        prediction = self.predict(batch)
        loss, priority = self.network.head.loss(prediction, batch.action, target)
        for term in self.terms:
            loss = loss + term.loss(batch, prediction._replace(features=prediction.features.float()))
        shown = Prediction(prediction.q.detach(), prediction.outputs.detach())
        vars(self)[LATEST] = Latest(shown, batch.action, target)
        return Loss(loss, priority)

    def predict(self, batch: Batch) -> Prediction:
        return self.network(batch.observation)

    def predict_next(self, batch: Batch) -> Prediction:
        return self.target_network(batch.next_observation)

    def take_logged(self) -> dict[str, float]:
        latest = vars(self).pop(LATEST, None)
        return super().take_logged() | (self._statistics(*latest) if latest else {})

    def _statistics(self, prediction: Prediction, action: Tensor, target: Target) -> dict[str, float]:
        """The latest batch's values in the user's units. They are computed only when they are shown."""
        units, q = self.network.units, prediction.q
        error = (target.mean() - prediction.value_of(action)).abs()
        return {
            "train/q_mean": units.offset + units.scale * q.mean().item(),
            "train/q_max": units.offset + units.scale * q.amax(1).mean().item(),
            "train/td_error": units.scale * error.mean().item(),
        }
