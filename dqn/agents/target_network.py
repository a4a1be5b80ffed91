"""The target network: a copy of the online network that lags behind it."""

from copy import deepcopy

import numpy as np

from dqn.experience import State
from dqn.networks.q_network import QNetwork


class TargetNetwork:
    """Every `every_steps` it moves a share `tau` of the way: 1 is a hard copy, less is Polyak averaging."""

    def __init__(self, online: QNetwork, every_steps: int, tau: float, rng: np.random.Generator) -> None:
        self.network = deepcopy(online).requires_grad_(False)
        self.syncs = 0
        self._rng = self.network.noise.rng = rng
        self._online, self._every_steps, self._tau = online, every_steps, tau

    def is_due(self, step: int) -> bool:
        return step // self._every_steps > self.syncs

    def catch_up(self, step: int) -> None:
        """Make the syncs that are due by this step."""
        if not self.is_due(step):
            return
        due = step // self._every_steps - self.syncs
        self.syncs += due
        self.network.move_towards(self._online, 1 - (1 - self._tau) ** due)

    def state_dict(self) -> State:
        return {
            "network": self.network.state_dict(),
            "syncs": self.syncs,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self.network.load_state_dict(state["network"])
        self.syncs, self._rng.bit_generator.state = state["syncs"], state["rng"]
