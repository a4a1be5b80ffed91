"""Measurements that explain a bad run. They only watch, so they need no place in a checkpoint."""

from collections import deque
from collections.abc import Callable

import numpy as np

from dqn.agents.agent import Model
from dqn.experience import Transition
from dqn.networks.dormancy import dormant_share
from dqn.networks.q_network import QNetwork

NEGLIGIBLE_DISCOUNT = 0.01
MAX_CHARTED_ACTIONS = 18
DORMANCY_SAMPLES = 128
REPORTS_PER_DORMANCY = 20
MAX_STEPS_KEPT = 1000


class Promise:
    """The Q-values of one step's actions, and the discounted rewards that then really come."""

    def __init__(self, predicted: np.ndarray, gamma: float) -> None:
        self.predicted, self._gamma = predicted, gamma
        self.realised, self._discount = np.zeros(len(predicted)), np.ones(len(predicted))
        self.known = np.ones(len(predicted), bool)

    def follow(self, reward: np.ndarray, terminal: np.ndarray, ended: np.ndarray) -> None:
        """Each is [steps, environments]."""
        going_on = np.cumprod(self._gamma * ~(terminal | ended), axis=0)
        discounts = self._discount * np.vstack([np.ones(len(self.known)), going_on])
        self.realised += (discounts[:-1] * reward).sum(0)
        # A time limit hides the rest of the return.
        self.known &= ~(ended & ~terminal & (discounts[:-1] > NEGLIGIBLE_DISCOUNT)).any(0)
        self._discount = discounts[-1]

    @property
    def is_settled(self) -> bool:
        return bool(self._discount.max() <= NEGLIGIBLE_DISCOUNT)


class Diagnostics:
    def __init__(
        self, model: Model, gamma: float, num_actions: int, extra: Callable[[], dict[str, float]]
    ) -> None:
        self._model, self._gamma, self._extra = model, gamma, extra
        self._steps: list[tuple[np.ndarray, ...]] = []
        self._counts = np.zeros(num_actions)
        self._promise: Promise | None = None
        self._samples: deque[np.ndarray] = deque(maxlen=DORMANCY_SAMPLES)
        self._reports = 0

    def watch(self, transition: Transition) -> None:
        self._steps.append((transition.action, transition.reward, transition.terminal, transition.ended))
        if len(self._steps) == MAX_STEPS_KEPT:
            self._digest()

    def report(self, latest: Transition) -> dict[str, float]:
        """`latest` is the transition that was watched last."""
        self._digest()
        shares, self._counts = self._counts / self._counts.sum(), np.zeros_like(self._counts)
        values = self._extra() | {"health/top_action_share": shares.max()}
        if len(shares) <= MAX_CHARTED_ACTIONS:
            values |= {f"policy/action_{action}": share for action, share in enumerate(shares)}
        return values | self._check_promise(latest) | self._dormancy(latest.observation)

    def _digest(self) -> None:
        if self._steps:
            action, *outcomes = map(np.array, zip(*self._steps, strict=True))
            self._counts += np.bincount(action.ravel(), minlength=len(self._counts))
            if self._promise:
                self._promise.follow(*outcomes)
            self._steps = []

    def _check_promise(self, latest: Transition) -> dict[str, float]:
        old = self._promise
        if old and not old.is_settled:
            return {}
        q = self._model.values()(latest.observation)
        self._promise = Promise(q[np.arange(len(q)), latest.action], self._gamma)
        self._promise.follow(latest.reward[None], latest.terminal[None], latest.ended[None])
        if not (old and old.known.any()):
            return {}
        return {
            "health/predicted_q": old.predicted[old.known].mean(),
            "health/realised_return": old.realised[old.known].mean(),
        }

    def _dormancy(self, observations: np.ndarray) -> dict[str, float]:
        if not isinstance(self._model, QNetwork):
            return {}
        self._samples.extend(observations[:16].copy())
        self._reports += 1
        if self._reports % REPORTS_PER_DORMANCY != REPORTS_PER_DORMANCY // 4:
            return {}
        share = dormant_share(self._model, np.array(self._samples))
        return {} if share is None else {"health/dormant_share": share}
