"""Takes a large constant out of the rewards, where every game terminates after the same number of steps."""

import numpy as np
import torch

from dqn.experience import State
from dqn.networks.q_network import QNetwork
from dqn.networks.units import Baseline

DOMINANT = 5  # a reward this many times the rewards' range is a constant cost, which hides the rest
GAMES_NEEDED = 16
SAMPLES, SAMPLE_BYTES = 2048, 8_000_000  # of observations, from which the steps left are learned


class Deadline:
    """Watches the steps, and finds the `cost`. It cannot change the best policy while no game ends earlier.

    Left in, it would make the values depend on the time left so strongly that nothing else shows. The network
    gets a `Baseline` that puts it back, so Q stays in the user's units.
    """

    def __init__(self, network: QNetwork, gamma: float) -> None:
        self._network, self._gamma = network, gamma
        self.cost, self.is_ruled_out = 0.0, False
        self._ages, self._length, self._games = np.zeros(1, int), 0, 0
        self._low, self._high = np.inf, -np.inf
        self._samples: list[list[np.ndarray]] = []

    def watch(
        self, observation: np.ndarray, reward: np.ndarray, terminal: np.ndarray, ended: np.ndarray
    ) -> None:
        if self.is_ruled_out:
            return
        ages = self._ages = self._ages + np.ones(len(reward), int)
        self._length = self._length or int(ages[terminal].max(initial=0))
        self._low, self._high = min(self._low, float(reward.min())), max(self._high, float(reward.max()))
        self._games += int(ended.sum())
        is_on_time = self._length > 1 and np.array_equal(terminal, ages >= self._length)
        is_regular = is_on_time if self._length else self._games < GAMES_NEEDED
        if not (is_regular and (self.cost or abs(self._low) >= DOMINANT * (self._high - self._low))):
            self.cost, self.is_ruled_out, self._samples = 0.0, True, []
            self._network.units.baseline = None
            return
        if not self.cost and len(self._samples) < min(SAMPLES / len(ages), SAMPLE_BYTES / observation.nbytes):
            self._samples.append([observation.copy(), ages])
        self._ages = ages * ~ended
        if not self.cost and self._games >= GAMES_NEEDED and self._high > self._low:
            self.cost = self._low
            self._network.units.baseline, self._samples = self._fit(), []

    def cut(self) -> None:
        """Says that new games begin."""
        self._ages = np.zeros(1, int)

    def state_dict(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    def load_state_dict(self, state: State) -> None:
        vars(self).update(state)

    def _fit(self) -> Baseline:
        """By least squares, which is exact where the observation counts the steps in any units."""
        observations, ages = map(np.concatenate, zip(*self._samples, strict=True))
        x = self._network.raw_numbers(self._network.tensors(observations)).numpy()
        left, mean, deviation = self._length + 1.0 - ages, x.mean(0), x.std(0)
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=np.ptp(x, axis=0) > 0)
        weights = scale * np.linalg.lstsq((x - mean) * scale, left - left.mean(), rcond=1e-9)[0]
        return Baseline(
            self.cost, self._gamma, self._length, left.mean(), *map(torch.from_numpy, (mean, weights))
        )
