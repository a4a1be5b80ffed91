"""Measurements that explain a bad run. They only watch, so they need no place in a checkpoint."""

from collections import deque
from collections.abc import Callable

import numpy as np

from dqn.agents.actor import MEMORY, recall
from dqn.agents.agent import Agent
from dqn.agents.exploration import best_value
from dqn.experience import Transition
from dqn.networks.dormancy import dormant_share
from dqn.networks.q_network import QNetwork

NEGLIGIBLE_DISCOUNT = 0.01
MAX_CHARTED_ACTIONS = 18
DORMANCY_SAMPLES = 128
REPORTS_PER_DORMANCY = 20
MAX_STEPS_KEPT = 1000


class ReturnCheck:
    """Holds the Q-values of one step's actions, and sums the discounted rewards that then really come."""

    def __init__(self, predicted: np.ndarray, gamma: float) -> None:
        self.predicted, self._gamma = predicted, gamma
        self.realised, self._discount = np.zeros(len(predicted)), np.ones(len(predicted))

    def follow(self, reward: np.ndarray, stops: np.ndarray) -> None:
        """Takes later steps, [steps, environments], and where their returns stop."""
        going_on = np.cumprod(self._gamma * ~stops, axis=0)
        discounts = self._discount * np.vstack([np.ones(len(self.realised)), going_on])
        self.realised += (discounts[:-1] * reward).sum(0)
        self._discount = discounts[-1]

    @property
    def is_settled(self) -> bool:
        return bool(self._discount.max() <= NEGLIGIBLE_DISCOUNT)

    def awaits(self, rows: np.ndarray) -> bool:
        return bool(self._discount[rows].any())

    def close(self, value: np.ndarray) -> None:
        """Lets the value of the present state stand in for what little is left of each return."""
        self.realised += self._discount * value


class Diagnostics:
    def __init__(
        self, agent: Agent, gamma: float, num_actions: int, extra: Callable[[], dict[str, float]]
    ) -> None:
        self._model, self._player, self._gamma, self._extra = agent.model, agent.player, gamma, extra
        self._steps: list[tuple[np.ndarray, ...]] = []
        self._counts = np.zeros(num_actions)
        self._check: ReturnCheck | None = None
        self._samples: deque[np.ndarray] = deque(maxlen=DORMANCY_SAMPLES)
        self._reports = 0

    def watch(self, transition: Transition) -> None:
        self._steps.append((transition.action, *self._outcome(transition)))
        if len(self._steps) == MAX_STEPS_KEPT:
            self._digest()

    def report(self, latest: Transition) -> dict[str, float]:
        """`latest` is the transition that was watched last."""
        self._digest()
        shares, self._counts = self._counts / self._counts.sum(), np.zeros_like(self._counts)
        values = self._extra() | {"health/top_action_share": shares.max()}
        if len(shares) <= MAX_CHARTED_ACTIONS:
            values |= {f"policy/action_{action}": share for action, share in enumerate(shares)}
        return values | self._check_returns(latest) | self._dormancy(latest.observation)

    def _digest(self) -> None:
        if self._steps:
            action, *outcomes = map(np.array, zip(*self._steps, strict=True))
            self._counts += np.bincount(action.ravel(), minlength=len(self._counts))
            if self._check:
                self._check.follow(*outcomes)
            self._steps = []

    def _outcome(self, transition: Transition) -> tuple[np.ndarray, np.ndarray]:
        """The reward, and where returns stop. A time limit hides the rest of one, so Q stands in for that."""
        reward, stops = transition.reward, transition.terminal | transition.ended
        if (capped := stops & ~transition.terminal).any() and self._check and self._check.awaits(capped):
            reward = reward + capped * self._gamma * self._next_value(transition)
        return reward, stops

    def _next_value(self, transition: Transition) -> np.ndarray:
        q, _ = recall(self._model.values(), transition.next_observation, self._player.state.get(MEMORY))
        return best_value(q, transition.next_mask)

    def _check_returns(self, latest: Transition) -> dict[str, float]:
        old = self._check
        if old and not old.is_settled:
            return {}
        q, _ = recall(self._model.values(), latest.observation, self._player.choice.memory)
        self._check = ReturnCheck(q[np.arange(len(q)), latest.action], self._gamma)
        self._check.follow(*(column[None] for column in self._outcome(latest)))
        if not old:
            return {}
        old.close(self._next_value(latest))
        return {"health/predicted_q": old.predicted.mean(), "health/realised_return": old.realised.mean()}

    def _dormancy(self, observations: np.ndarray) -> dict[str, float]:
        if not isinstance(self._model, QNetwork):
            return {}
        self._samples.extend(observations[:16].copy())
        self._reports += 1
        if self._reports % REPORTS_PER_DORMANCY != REPORTS_PER_DORMANCY // 4:
            return {}
        share = dormant_share(self._model, np.stack(list(self._samples)))
        return {} if share is None else {"health/dormant_share": share}
