"""Q(λ) over parallel environments, with no replay (Gallici et al. 2025). Horizon 1 is online Q-learning."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from dqn.agents.exploration import Exploration, best_value
from dqn.agents.learner import Learner
from dqn.agents.neural_agent import NeuralAgent
from dqn.agents.normaliser import Normaliser
from dqn.agents.returns import lambda_returns
from dqn.experience import Batch, State, Transition
from dqn.runtime.device import to_device
from dqn.schedule import Schedule


@dataclass(frozen=True)
class Rollouts:
    """How long a rollout is, and how it is learned from."""

    horizon: int
    gamma: float
    trace_decay: float
    epochs: int
    batch_size: int


class Step(NamedTuple):
    """One step of every environment."""

    observation: np.ndarray
    mask: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    ended: np.ndarray
    next_value: np.ndarray  # max Q(s′, ·), in the user's units


class RolloutAgent(NeuralAgent):
    """Plays `horizon` steps, fits the network to their λ-returns in a few passes, and forgets them."""

    def __init__(
        self,
        learner: Learner,
        normaliser: Normaliser,
        exploration: Exploration,
        epsilon: Schedule,
        rollouts: Rollouts,
    ) -> None:
        super().__init__(learner, normaliser, exploration, epsilon)
        self.rollouts = rollouts
        self._rollout: list[Step] = []
        self._unmeasured: list[Step] = []

    def act(self, observation: np.ndarray, mask: np.ndarray, first: np.ndarray) -> np.ndarray:
        action = super().act(observation, mask, first)
        if (
            self._rollout and not self.learner.target
        ):  # these are the last step's outcome, if its game went on
            last = self._rollout[-1]
            np.copyto(last.next_value, best_value(self.player.choice.q, mask), where=~last.ended)
        return action

    def remember(self, transition: Transition) -> None:
        target, is_complete = self.learner.target, len(self._rollout) + 1 == self.rollouts.horizon
        next_value = np.zeros(len(transition.reward))
        if (unseen := transition.ended | (is_complete or bool(target))).any():  # `act` values the rest
            q = (target.network if target else self.acting_network).q_array(
                transition.next_observation[unseen]
            )
            next_value[unseen] = best_value(q, transition.next_mask[unseen])
        self._rollout.append(
            Step._make([*(getattr(transition, name) for name in Step._fields[:-1]), next_value])
        )
        self.learner.advance_to(self.steps)
        if is_complete:
            steps, self._rollout = self._rollout, []
            if self._measure(steps):
                self._learn_from(_stacked(steps))

    def cut(self) -> None:
        self._rollout = []
        self.normaliser.deadline.cut()

    def shift_rewards(self, change: float) -> None:
        self._rollout, self._unmeasured = [], []  # Their values of the next states are no longer right.

    def state_dict(self) -> State:
        steps = {"rollout": self._rollout, "unmeasured": self._unmeasured}
        return super().state_dict() | {name: [list(step) for step in kept] for name, kept in steps.items()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._rollout, self._unmeasured = (
            [Step(*step) for step in state[key]] for key in ("rollout", "unmeasured")
        )

    def _measure(self, steps: list[Step]) -> bool:
        """Returns whether these steps can be learned from. Values from before the first units cannot."""
        if not self.normaliser.is_needed:
            return True
        had_scale = self.normaliser.has_scale
        self._unmeasured += steps
        if self.normaliser.is_due(self.steps):
            seen, self._unmeasured = _stacked(self._unmeasured), []
            outcomes = seen.reward, seen.terminal, seen.ended
            self._measure_all(self.steps, lambda: np.concatenate(seen.observation), outcomes)
            return had_scale or not self.normaliser.sets_units
        return True

    def _learn_from(self, rollout: Step) -> None:
        settings, network = self.rollouts, self.learner.network
        discount = settings.gamma * ~rollout.terminal
        returns = lambda_returns(
            rollout.reward, discount, rollout.next_value, rollout.ended, settings.trace_decay
        )
        columns = rollout.observation, rollout.mask, rollout.action, network.units.for_network(returns, 0.0)
        observation, *others = (column.reshape(-1, *column.shape[2:]) for column in columns)
        nothing: Any = None
        for _ in range(settings.epochs):
            order = self.exploration.rng.permutation(returns.size)
            for rows in np.split(order, range(settings.batch_size, len(order), settings.batch_size)):
                mask, action, reward = (to_device(column[rows], network.device) for column in others)
                zeros = torch.zeros_like(reward)
                batch = Batch(
                    network.tensors(observation[rows]),
                    mask,
                    action,
                    reward,
                    zeros,
                    nothing,
                    nothing,
                    zeros + 1,
                )
                self.learner.update(batch)


def _stacked(steps: list[Step]) -> Step:
    return Step(*map(np.stack, zip(*steps, strict=True)))
