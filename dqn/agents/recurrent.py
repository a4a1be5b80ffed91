"""Learning with a memory, from sequences with stored state and burn-in (Kapturowski et al. 2019)."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dqn.agents.objective import Objective
from dqn.agents.replay_agent import Draw, ReplayAgent
from dqn.experience import Batch, Observation
from dqn.networks.heads import Prediction, Target
from dqn.networks.memory import History
from dqn.networks.q_network import QNetwork
from dqn.replay.sequences import SequenceBuffer, Sequences
from dqn.runtime.device import to_device


class SequenceAgent(ReplayAgent):
    """Its batches are ordinary transitions, in the order in which they were played.

    Three extras let a network unroll over them. `closing` lists the steps that end a piece of a sequence.
    `history` covers the batch's observations and then the next observations of those steps, and `next_row`
    says which of all these is each step's next observation.
    """

    replay: SequenceBuffer

    def batch(self, draw: Draw) -> Batch:
        sequences = self.replay.sequences(draw.keys, *self._n_and_gamma(draw.step))
        batch = self._on_device(sequences.steps, draw.weights.repeat(self.replay.layout.length))
        return batch._replace(extras=_unrolling(sequences, self.replay.layout.burn_in, self.learner.network))


class SequenceObjective(Objective):
    """The same TD loss. One pass of each network values both a step and its next observation."""

    def target(self, batch: Batch) -> Target:
        observations = _joined(batch.observation, batch.next_observation, batch.extras["closing"])
        history, next_row, steps = batch.extras["history"], batch.extras["next_row"], slice(len(batch.action))
        online = self.network(observations, True, history)
        vars(self)["_prediction"] = online.rows(steps)

        def looked_up(prediction: Prediction, observation: Observation) -> Tensor:
            return self.network.for_choosing(prediction)[
                steps if observation is batch.observation else next_row
            ]

        with torch.no_grad():
            lagging = self.target_network(observations, True, history)
            next_prediction = lagging._replace(features=None).rows(next_row)
            reward, weights = self.backup(
                batch, next_prediction.q, partial(looked_up, online), partial(looked_up, lagging)
            )
        return Target(reward, batch.discount, weights, next_prediction)

    def predict(self, batch: Batch) -> Prediction:
        return vars(self).pop("_prediction")


def _unrolling(sequences: Sequences, burn_in: int, network: QNetwork) -> dict[str, Any]:
    on_device = partial(to_device, device=network.device)
    action, ended = sequences.action.astype(np.float32) + 1, sequences.ended
    last_action = np.column_stack([sequences.memory[:, -1], (action * ~ended)[:, :-1]])

    closes = ended[:, burn_in:].copy()
    closes[:, -1] = True
    closing, rows = np.flatnonzero(closes), np.arange(closes.size)
    piece = closing.searchsorted(rows)
    lengths = np.diff(closing, prepend=-1)
    position = rows - (closing - lengths + 1)[piece]
    reached = rows + sequences.steps.extras["steps"]
    history = History(
        state=on_device(sequences.memory[:, :-1]),
        burn_in=network.tensors(sequences.burn_in) if burn_in else None,
        burn_in_action=on_device(last_action[:, :burn_in]),
        burn_in_ended=on_device(ended[:, :burn_in]),
        opening=on_device(piece[:: closes.shape[1]].copy()),
        place=on_device(np.append(position, lengths) * len(closing) + np.append(piece, piece[closing])),
        last_action=on_device(np.append(last_action[:, burn_in:], action[:, burn_in:].ravel()[closing])),
        longest=int(lengths.max()) + 1,
        pieces=len(closing),
    )
    next_row = np.where(reached > closing[piece], len(rows) + piece, reached)
    return {"history": history, "closing": on_device(closing), "next_row": on_device(next_row)}


def _joined(observation: Any, later: Any, rows: Tensor) -> Observation:
    if isinstance(observation, dict):
        return {name: torch.cat([part, later[name][rows]]) for name, part in observation.items()}
    return torch.cat([observation, later[rows]])
