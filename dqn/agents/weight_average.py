"""A running average of the online network's weights, to act with."""

from copy import deepcopy

from dqn.networks.q_network import QNetwork


class WeightAverage:
    """Each update jolts Q-values, and can change the best action. In the average, the jolts cancel.

    It is the plain mean of the first `span` updates, and from then on moves 1 / `span` of the way each time.
    """

    def __init__(self, online: QNetwork, span: int) -> None:
        self.network = deepcopy(online).requires_grad_(False)
        self.network.noise.rng = online.noise.rng
        self._online, self._span = online, span

    def take_in(self, update: int) -> None:
        self.network.move_towards(self._online, 1 / min(update, self._span))
