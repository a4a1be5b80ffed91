"""Fitted Q evaluation: estimates a policy's return from logged games alone (Le et al. 2019)."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dqn.agents.backups import legal
from dqn.logs.logged_play import HeldOut
from dqn.networks.q_network import QNetwork

ROWS_AT_ONCE, MOST_ROWS = 512, 100_000
WIDTH, BATCH_SIZE, LEARNING_RATE = 64, 256, 3e-3
UPDATES_PER_STEP, FEWEST_UPDATES, MOST_UPDATES = 30, 500, 10_000  # per step that the discount lets count
NEGLIGIBLE_DISCOUNT = 1e-3


class Steps(NamedTuple):
    """Logged steps as the policy sees them. A choice is the action that it would take."""

    features: Tensor
    choice: Tensor
    next_features: Tensor
    next_choice: Tensor
    action: Tensor
    reward: Tensor
    goes_on: Tensor


def estimate(network: QNetwork, held_out: HeldOut, gamma: float, trained_steps: int) -> dict[str, Any]:
    """The discounted return from the first step of each held-out game: the policy's, and the logs' own."""
    keys = held_out.steps.keys[:MOST_ROWS]
    starts = np.array([start for start in held_out.starts if start < len(keys)])
    parts = [
        _read(network, held_out, keys[at : at + ROWS_AT_ONCE]) for at in range(0, len(keys), ROWS_AT_ONCE)
    ]
    steps = Steps(*map(torch.cat, zip(*parts, strict=True)))
    lengths = np.diff(starts, append=len(keys))
    ages = np.arange(len(keys)) - starts.repeat(lengths)
    logged = np.add.reduceat(steps.reward.numpy() * gamma**ages, starts)

    # If the longest game was cut short, that is taken for a time limit, which the policy's games share.
    is_cut = steps.goes_on[(starts + lengths - 1)[lengths == lengths.max()]].any()
    limit = int(lengths.max()) if is_cut and gamma ** lengths.max() > NEGLIGIBLE_DISCOUNT else None
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        q = _FittedQ(steps, network.spaces.num_actions, gamma, limit, int(lengths.max()))
        q.fit(steps)
    returns = q.at_start(steps.features[starts], steps.choice[starts]).numpy()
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
        "steps": trained_steps,
        "frames": trained_steps,
    }


class _FittedQ(nn.Module):
    """The policy's Q, fitted to r + γ Q(s′, its own choice). With a time limit, it takes the steps left."""

    def __init__(self, steps: Steps, num_actions: int, gamma: float, limit: int | None, longest: int) -> None:
        super().__init__()
        self.gamma, self.limit = gamma, limit
        hidden = nn.Linear(steps.features.shape[1] + 1, WIDTH)
        self.layers = nn.Sequential(hidden, nn.LayerNorm(WIDTH), nn.ReLU(), nn.Linear(WIDTH, num_actions))
        self.reach = self._discounted(limit or (math.inf if gamma < 1 else longest))
        # Where no game terminates, the mean reward is earned whatever happens, and need not be fitted.
        reward, never_ends = steps.reward, bool(steps.goes_on.all())
        self.usual = reward.mean().item() * never_ends
        spread, level = reward.std(correction=0).item(), abs(reward.mean().item() - self.usual)
        self.scale = spread * self.reach**0.5 / 2 + level * max(self.reach / 10, 1)
        low, high = (bound.item() for bound in reward.aminmax())
        least = self.reach if never_ends else 1  # A game may be over after one step.
        self.bounds = min(low * least, low * self.reach), max(high * least, high * self.reach)

    def forward(self, features: Tensor, action: Tensor, left: Tensor) -> Tensor:
        share = (self._discounted(left) / self.reach if self.limit else torch.ones_like(left))[:, None]
        return (share * self.layers(torch.cat([features, share], 1))).gather(1, action[:, None])[:, 0]

    def fit(self, steps: Steps) -> None:
        reward = ((steps.reward - self.usual) / (self.scale or 1)).float()
        discount, optimizer = (
            self.gamma * steps.goes_on.float(),
            torch.optim.Adam(self.parameters(), fused=True),
        )
        updates = round(min(max(UPDATES_PER_STEP * self.reach, FEWEST_UPDATES), MOST_UPDATES))
        for update in range(updates):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
            rows, left = (
                torch.randint(len(reward), (BATCH_SIZE,)),
                torch.randint(self.limit or 1, (BATCH_SIZE,)).float(),
            )
            with torch.no_grad():
                target = reward[rows] + discount[rows] * self(
                    steps.next_features[rows], steps.next_choice[rows], left
                )
            optimizer.zero_grad()
            (self(steps.features[rows], steps.action[rows], left + 1) - target).square().mean().backward()
            optimizer.step()

    @torch.no_grad()
    def at_start(self, features: Tensor, choice: Tensor) -> Tensor:
        """In the user's units, and within what the logged rewards allow."""
        fitted = self(features, choice, torch.full((len(choice),), float(self.limit or 1))).double()
        return (self.usual * self.reach + self.scale * fitted).clamp(*self.bounds)

    def _discounted(self, steps: Any) -> Any:
        """What a reward of 1 at each of so many steps is worth."""
        return steps if self.gamma == 1 else (1 - self.gamma**steps) / (1 - self.gamma)


def _read(network: QNetwork, held_out: HeldOut, keys: np.ndarray) -> Steps:
    batch: Any = held_out.steps.transitions(keys)
    return Steps(
        *_seen(network, batch.observation, batch.mask),
        *_seen(network, batch.next_observation, batch.next_mask),
        *map(torch.from_numpy, (batch.action, batch.reward, batch.discount > 0)),
    )


def _seen(network: QNetwork, observation: Any, mask: np.ndarray) -> tuple[Tensor, Tensor]:
    """The policy's last hidden layer for each observation, and its action."""
    hidden: list[Tensor] = []
    last_layer = next(network.streams()).layers[-1]
    with last_layer.register_forward_pre_hook(lambda _, x: hidden.append(x[0])):
        q = network.q_values(network.tensors(observation)).cpu()
    features = hidden[0].cpu()
    features = features.mean(1) if features.ndim == 3 else features  # IQN has a row for each quantile.
    return features, legal(q, torch.from_numpy(mask)).argmax(1)
