"""Makes learning independent of the units of observations and rewards."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dqn.agents.deadline import Deadline
from dqn.agents.returns import lambda_returns
from dqn.errors import DivergedError
from dqn.networks.q_network import QNetwork

PERIOD_STEPS = 2048  # between measurements, once a run is that old. Before, the period doubles each time
MAX_GAMMA = 0.999  # without a discount, a game that has not ended would be worth infinity
MARGIN, LEAST_MARGIN = 0.25, 0.1  # beyond the returns seen, as a share of their range: set, and still enough
RESOLUTION = 1e-11  # returns that differ by a smaller share of their size differ by rounding alone


class Normaliser:
    """Measures observations and returns now and then, and keeps the networks' statistics up to date.

    With `bounds`, it sets the networks' units so that all returns seen so far lie within those bounds. When
    the units change, so do the last layers, which leaves Q as it was (as in PopArt, van Hasselt et al. 2016).
    """

    def __init__(
        self, networks: Sequence[QNetwork], gamma: float, bounds: tuple[float, float] | None
    ) -> None:
        self._networks, self._gamma, self._bounds = networks, min(gamma, MAX_GAMMA), bounds
        self._inputs, self._units = list(networks[0].inputs()), networks[0].units
        self.measured_step = 0
        self.deadline = Deadline(networks[0], gamma)
        self.deadline.is_ruled_out = not bounds

    @property
    def is_needed(self) -> bool:
        return self.sets_units or any(layer.wants_samples for layer in self._inputs)

    @property
    def sets_units(self) -> bool:
        return bool(self._bounds)

    @property
    def has_scale(self) -> bool:
        """Whether returns have differed yet. Until they do, the scale is arbitrary."""
        low, high = self._units.lowest, self._units.highest
        return low is not None and high is not None and high - low > RESOLUTION * max(-low, high)

    def keep_predictions(self) -> None:
        """Says that the network is trained already, so that even its first change of units preserves Q."""
        if self.sets_units and self._units.lowest is None:
            self._units.lowest, self._units.highest = -RESOLUTION, RESOLUTION

    def forget_returns(self) -> None:
        """Says that the rewards have changed, so that the units are set anew before the next update."""
        self._units.lowest = self._units.highest = None
        self.measured_step = 0

    def is_due(self, step: int) -> bool:
        return step - self.measured_step >= min(self.measured_step, PERIOD_STEPS) and self.is_needed

    def measure(self, step: int, sample: Callable[[], Any], outcomes: Sequence[np.ndarray]) -> None:
        """`sample` gives observations. `outcomes` are the latest reward, terminal and ended, by time."""
        self.measured_step = step
        if any(layer.wants_samples for layer in self._inputs):
            observations = self._networks[0].tensors(sample())
            arrays = observations.values() if isinstance(observations, dict) else [observations]
            for layer, array in zip(self._inputs, arrays, strict=True):
                layer.measure(array)
        if self._bounds:
            self._cover(self._returns(*outcomes), *self._bounds)

    def _returns(self, reward: np.ndarray, terminal: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """Where the rest of a game is unknown, the one value that best fits all of these steps stands in."""
        discount = self._gamma * ~terminal
        typical = np.full(reward.shape, reward.sum(dtype=float) / (1 - discount).sum())
        return lambda_returns(reward.astype(float), discount, typical, ended, 1.0)

    def _cover(self, returns: np.ndarray, bottom: float, top: float) -> None:
        units = self._units
        if not np.isfinite(returns).all():
            raise DivergedError("The returns are not finite.")
        seen, had_scale = (
            [bound for bound in (units.lowest, units.highest) if bound is not None],
            self.has_scale,
        )
        low, high = float(min([returns.min(), *seen])), float(max([returns.max(), *seen]))
        units.lowest, units.highest, width = low, high, high - low
        covered = units.offset + units.scale * bottom, units.offset + units.scale * top
        if (
            had_scale
            and covered[0] <= low - LEAST_MARGIN * width
            and high + LEAST_MARGIN * width <= covered[1]
        ):
            return
        if not self.has_scale:
            # Nothing tells actions apart yet. What is known goes to the bottom, so that the unknown attracts.
            width = abs(high) or 1.0
            high += width
        scale = (1 + 2 * MARGIN) * width / (top - bottom)
        offset = (low + high) / 2 - scale * (bottom + top) / 2
        if had_scale:
            for network in self._networks:
                network.rescale_outputs(units.scale / scale, (units.offset - offset) / scale)
        units.offset, units.scale = offset, scale
