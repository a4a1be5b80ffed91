"""Deep Q-learning with experience replay and a target network (Mnih et al. 2015, algorithm 1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dqn.agents.exploration import Exploration
from dqn.agents.learner import Learner
from dqn.agents.neural_agent import NeuralAgent
from dqn.agents.normaliser import Normaliser
from dqn.experience import Batch, Future, State, Transition, parts_of, with_parts
from dqn.replay.buffer import ReplayBuffer
from dqn.runtime.device import to_device
from dqn.schedule import Schedule

MEASURED_OBSERVATIONS = 512
SIGNALS_NEEDED = 16  # steps that stand out. From fewer, a policy learns one lucky path and stops looking
RETURN_STEPS = 256  # each environment's steps over which a return is followed for measuring


@dataclass(frozen=True)
class Sampling:
    """When updates are made, and what their batches hold."""

    batch_size: int
    warmup_steps: int
    warmup_max_steps: int  # how long warm-up may go on while there is too little to learn from
    update_every_steps: float
    n_step: Schedule
    gamma: Schedule
    cut_at_random: bool  # as in Watkins's Q(λ): a random action says nothing of the greedy policy
    draw_ahead: bool  # each batch is drawn before the update that precedes its own
    future_steps: int = 0  # that a loss term asks to see
    postponed_steps: int = 0  # how much longer than planned warm-up has lasted

    def step_of(self, update: int) -> int:
        """Each update has its own step, so the number of environments changes no update and no sync."""
        planned = update * self.update_every_steps
        # Updates that a longer warm-up has postponed are made up for, at twice the usual rate.
        return math.ceil(self.warmup_steps + max(planned - self.postponed_steps, planned / 2))


class Draw(NamedTuple):
    """The keys that the sampler chose for the update at `step`, and their importance weights."""

    keys: np.ndarray
    weights: np.ndarray
    step: int


class ReplayAgent(NeuralAgent):
    """Stores every step in replay. After a warm-up, it updates on a batch from there every few steps."""

    def __init__(
        self,
        learner: Learner,
        normaliser: Normaliser,
        exploration: Exploration,
        epsilon: Schedule,
        replay: ReplayBuffer,
        sampling: Sampling,
    ) -> None:
        super().__init__(learner, normaliser, exploration, epsilon)
        self.replay, self.sampling = replay, sampling
        self.next_draw: Draw | None = None
        self._signals = 0
        self._usual_reward: float | None = None
        if not self.model.memory:
            self.player.actor.values = self._values

    def learn(self) -> None:
        is_overdue = self.sampling.warmup_steps < self.steps <= self.sampling.warmup_max_steps
        if is_overdue and self._signals < SIGNALS_NEEDED:
            self.set_warmup(self.steps)
        while (step := self.sampling.step_of(self.updates + 1)) <= self.steps:
            if self.normaliser.is_due(step):
                self._measure(step)
            self.learner.advance_to(step)
            draw = self.next_draw or self.draw(self.updates + 1)
            self.next_draw = self.draw(self.updates + 2) if self.sampling.draw_ahead else None
            priority = self.learner.update(self.batch(draw))
            self.replay.update_priorities(draw.keys, priority)

    def remember(self, transition: Transition) -> None:
        if self._signals < SIGNALS_NEEDED:
            self._count_signals(transition)
        choice = self.player.choice
        self.replay.add(transition, self.sampling.cut_at_random and choice.explored, choice.memory)

    def set_warmup(self, steps: int) -> None:
        """Moves the end of warm-up, and with it the fall of ε and of the learning rate."""
        rate, later = self.learner.learning_rate, steps - self.sampling.warmup_steps
        self.learner.learning_rate = replace(rate, delay=rate.delay + later)
        self.epsilon = replace(self.epsilon, delay=steps)
        postponed = max(self.sampling.postponed_steps + later, 0)
        self.sampling = replace(self.sampling, warmup_steps=steps, postponed_steps=postponed)

    def draw(self, update: int) -> Draw:
        step = self.sampling.step_of(update)
        return Draw(*self.replay.draw(self.sampling.batch_size, step), step)

    def batch(self, draw: Draw) -> Batch:
        """Reads the drawn transitions, and moves them to the device with rewards in the network's units."""
        batch = self._on_device(
            self.replay.transitions(draw.keys, *self._n_and_gamma(draw.step)), draw.weights
        )
        if steps := self.sampling.future_steps:
            action, observation, same_game = self.replay.futures(draw.keys, steps)
            network = self.learner.network
            future = Future(
                to_device(action, network.device),
                network.tensors(observation),
                to_device(same_game, network.device),
            )
            batch = batch._replace(extras={"future": future})
        return batch

    def cut(self) -> None:
        self.replay.cut()
        self.normaliser.deadline.cut()

    def shift_rewards(self, change: float) -> None:
        self.replay.shift_rewards(change)

    def metrics(self) -> dict[str, float]:
        sizes = {"replay/transitions": len(self.replay), "replay/megabytes": self.replay.nbytes / 1e6}
        return super().metrics() | {tag: size * self.ranks.place.count for tag, size in sizes.items()}

    def state_dict(self) -> State:
        return super().state_dict() | {
            "warmup": [self.sampling.warmup_steps, self._signals, self._usual_reward],
            "next_draw": self.next_draw and list(self.next_draw),
            "replay": self.replay.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        warmup_steps, self._signals, self._usual_reward = state["warmup"]
        self.set_warmup(max(warmup_steps, self.sampling.warmup_steps))
        self.next_draw = state["next_draw"] and Draw(*state["next_draw"])
        self.replay.load_state_dict(state["replay"])

    def _n_and_gamma(self, step: int) -> tuple[int, float]:
        """With resets, both schedules start again whenever the network does."""
        if resets := self.learner.resets:
            step -= max(resets.latest(step), self.sampling.warmup_steps)
        return round(self.sampling.n_step(step)), self.sampling.gamma(step)

    def send(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        return [to_device(array, self.model.device) for array in arrays]

    def _on_device(self, batch: Any, weights: np.ndarray) -> Batch:
        rewards = self.model.units.for_network(batch.reward, batch.discount)
        discounts = batch.discount.astype(np.float32)
        columns = batch.mask, batch.action, rewards, discounts, batch.next_mask, weights
        observations = batch.observation, batch.next_observation
        mask, action, reward, discount, next_mask, weight, *parts = self.send(
            [*columns, *(part for own in observations for part in parts_of(own))]
        )
        waiting = iter(parts)
        observation, next_observation = (with_parts(own, waiting) for own in observations)
        return Batch(observation, mask, action, reward, discount, next_observation, next_mask, weight)

    def _values(self, observation: np.ndarray) -> np.ndarray:
        if self.exploration.epsilon == 1 and not self.updates:  # warm-up needs no network
            return np.zeros((len(observation), self.model.spaces.num_actions))
        return self.acting_network.q_array(observation)

    def _count_signals(self, transition: Transition) -> None:
        """Counts the steps that pay otherwise than the usual one."""
        reward, terminal = map(self.ranks.joined, (transition.reward, transition.terminal))
        if self._usual_reward is None:
            self._usual_reward = float(np.median(reward))
        self._signals += int((reward != self._usual_reward).sum())
        # Where every step pays or costs, one ending is enough: each path to it then has its own value.
        if self._usual_reward and terminal.any():
            self._signals = SIGNALS_NEEDED

    def _measure(self, step: int) -> None:
        count = self.ranks.place.count
        unseen = (step - self.normaliser.measured_step) // count
        outcomes = self.replay.latest_outcomes(unseen + RETURN_STEPS * self.replay.num_envs)
        self._measure_all(
            step, lambda: self.replay.sample_observations(-(-MEASURED_OBSERVATIONS // count)), outcomes
        )
