"""Fitted Q evaluation: estimates a policy's return from logged games alone (Le et al. 2019)."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dqn.agents.backups import legal
from dqn.logs.logged_play import HeldOut
from dqn.networks.q_network import QNetwork

ROWS_AT_ONCE = 512
RIDGE = 1e-2  # for each row, on standardised features
NEGLIGIBLE_DISCOUNT, MOST_ITERATIONS = 1e-3, 2000


def estimate(network: QNetwork, held_out: HeldOut, gamma: float, steps: int) -> dict[str, Any]:
    """The discounted return from the first step of each held-out game: the policy's, and the logs' own."""
    keys, starts = held_out.steps.keys, np.array(held_out.starts)
    columns = []
    for some in np.split(keys, range(ROWS_AT_ONCE, len(keys), ROWS_AT_ONCE)):
        batch: Any = held_out.steps.transitions(some)
        now, after = (
            _seen(network, batch.observation, batch.mask),
            _seen(network, batch.next_observation, batch.next_mask),
        )
        columns.append([*now, *after, *map(torch.from_numpy, (batch.action, batch.reward, batch.discount))])
    features, choice, next_features, next_choice, action, reward, goes_on = map(
        torch.cat, zip(*columns, strict=True)
    )

    lengths = np.diff(starts, append=len(keys))
    ages = np.arange(len(keys)) - starts.repeat(lengths)
    logged = np.add.reduceat(reward.numpy() * gamma**ages, starts)
    horizon = min(math.log(NEGLIGIBLE_DISCOUNT, gamma), MOST_ITERATIONS) if 0 < gamma < 1 else MOST_ITERATIONS
    longest = lengths == lengths.max()
    if goes_on[(starts + lengths - 1)[longest]].any():  # The longest game was cut short, as by a time limit.
        horizon = min(horizon, lengths.max())

    fit = _Regression(features, action, network.spaces.num_actions)
    next_value, first_value = (
        fit.predictor(next_features, next_choice),
        fit.predictor(features[starts], choice[starts]),
    )
    value, discount = torch.zeros_like(reward), gamma * goes_on
    low = high = 0.0
    for _ in range(math.ceil(horizon)):
        # After k turns, Q(s, a) is the return over k steps. No fit may leave what the rewards allow.
        low, high = (
            (reward + discount * bound).aminmax()[side].item() for side, bound in enumerate((low, high))
        )
        weights = fit(reward + discount * value)
        value = next_value(weights).clamp(low, high)
    returns = first_value(weights).clamp(low, high).numpy()
    return {
        "estimate": True,
        "gamma": gamma,
        "logged_mean": float(logged.mean()),
        "episodes": len(starts),
        "mean": float(returns.mean()),
        "std": float(returns.std()),
        "mean_length": float(lengths.mean()),
        "capped": 0,
        "info": {},
        "human_normalized": None,
        "protocol": None,
        "steps": steps,
        "frames": steps,
    }


@torch.no_grad()
def _seen(network: QNetwork, observation: Any, mask: np.ndarray) -> tuple[Tensor, Tensor]:
    """Features of observations, and the policy's action for each. The features are its last hidden layer."""
    hidden: list[Tensor] = []
    last_layer = next(network.streams()).layers[-1]
    with last_layer.register_forward_pre_hook(lambda _, x: hidden.append(x[0])):
        q = network.q_values(network.tensors(observation)).cpu()
    features = hidden[0].cpu()
    features = features.mean(1) if features.ndim == 3 else features  # IQN has a row for each quantile.
    return features, legal(q, torch.from_numpy(mask)).argmax(1)


class _Regression:
    """Ridge regression of targets on features: one fit to all rows, and each action's departure from it."""

    def __init__(self, features: Tensor, action: Tensor, num_actions: int) -> None:
        self._deviation, self._mean = torch.std_mean(features.double(), 0, correction=0)
        self._deviation = self._deviation.mean().clamp(min=1e-12)
        self._x = x = self._standardised(features)
        self._rows = [torch.nonzero(action == number)[:, 0] for number in range(num_actions)]
        self._parts = [x[rows] for rows in self._rows]
        penalty = RIDGE * len(x) * torch.eye(x.shape[1], dtype=x.dtype)
        self._grams = torch.stack([part.T @ part for part in self._parts])
        self._inverse = torch.linalg.inv(self._grams.sum(0) + penalty)
        self._inverses = torch.linalg.inv(self._grams + penalty)

    def __call__(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """The weights [actions, features] and the constant."""
        mean = target.mean()
        moments = torch.stack(
            [(target[rows] - mean) @ part for rows, part in zip(self._rows, self._parts, strict=True)]
        )
        shared = self._inverse @ moments.sum(0)
        own = self._inverses @ (moments - self._grams @ shared)[:, :, None]
        return shared + own[:, :, 0], mean

    def predictor(self, features: Tensor, action: Tensor) -> Any:
        """A function from a fit to its values for these rows."""
        x, order = self._standardised(features), action.argsort(stable=True)
        parts = x[order].split(action.bincount(minlength=len(self._rows)).tolist())
        back = order.argsort()
        return lambda fit: torch.cat([part @ w for part, w in zip(parts, fit[0], strict=True)])[back] + fit[1]

    def _standardised(self, features: Tensor) -> Tensor:
        x = (features.double() - self._mean) / self._deviation
        return torch.cat([x, torch.ones_like(x[:, :1])], 1)
