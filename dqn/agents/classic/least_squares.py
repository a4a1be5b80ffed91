"""λ-policy iteration (Bertsekas and Ioffe 1996): play, then fit θ to λ-returns by least squares."""

from dataclasses import dataclass, field

import numpy as np

from dqn.agents.classic.models import LinearQ, taken
from dqn.agents.exploration import best_value
from dqn.agents.returns import lambda_returns
from dqn.errors import DivergedError
from dqn.experience import State, Transition

RIDGE = 1e-6  # holds the weights of features that did not occur


@dataclass
class LeastSquares:
    model: LinearQ
    gamma: float
    trace_decay: float
    horizon: int
    updates: int = 0
    _rollout: list[list[np.ndarray]] = field(default_factory=list)

    def learn(self, transition: Transition, step: int) -> list[float]:
        index, value, offset = taken(self.model.features(transition.observation), transition.action)
        features = np.zeros((len(index), len(self.model.weights)))
        np.put_along_axis(features, index, value, axis=1)
        following = best_value(self.model(transition.next_observation), transition.next_mask)
        discount = self.gamma * ~transition.terminal
        self._rollout.append([features, offset, transition.reward, discount, following, transition.ended])
        return self._fit() if len(self._rollout) == self.horizon else []

    def cut(self) -> None:
        self._rollout = []

    def state_dict(self) -> State:
        return {"rollout": self._columns()}

    def load_state_dict(self, state: State) -> None:
        self._rollout = [list(moment) for moment in zip(*state["rollout"], strict=True)]

    def _columns(self) -> list[np.ndarray]:
        return [np.stack(column) for column in zip(*self._rollout, strict=True)]

    def _fit(self) -> list[float]:
        features, offset, reward, discount, following, ended = self._columns()
        returns = lambda_returns(reward.astype(np.float64), discount, following, ended, self.trace_decay)
        features = features.reshape(returns.size, -1)
        errors = (returns - offset).ravel() - features @ self.model.weights
        if not np.isfinite(errors).all():
            raise DivergedError("The returns are not finite.")
        # einsum adds in a fixed order, whereas a threaded matrix product depends on the count of cores.
        products = np.einsum("nf,ng->fg", features, features) + RIDGE * np.eye(features.shape[1])
        self.model.weights += np.linalg.solve(products, np.einsum("nf,n->f", features, errors))
        self._rollout, self.updates = [], self.updates + 1
        return errors.tolist()
