"""What the agents with a network share: their copies of it, their statistics, and their saved state."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dqn.agents.agent import Agent
from dqn.agents.exploration import Exploration
from dqn.agents.learner import Learner
from dqn.agents.normaliser import Normaliser
from dqn.agents.parts import Part, load_part, plain_attributes, save_part, set_attributes
from dqn.errors import DivergedError
from dqn.experience import State, Transition
from dqn.networks.q_network import QNetwork
from dqn.schedule import Schedule


class NeuralAgent(Agent):
    """An agent that acts with `acting_network`: the online network's weights, or their running average.

    `model` has the average if there is one, but no noise, and computes in float32. It is evaluated and saved.
    """

    model: QNetwork

    def __init__(
        self, learner: Learner, normaliser: Normaliser, exploration: Exploration, epsilon: Schedule
    ) -> None:
        self.learner, self.normaliser, self.ranks = learner, normaliser, learner.ranks
        online = learner.objective.online_network
        best = learner.average.network if learner.average else online
        self.acting_network = best if learner.average_acts else online
        self.model = best.copy(None, share_weights=True)
        self.model.precision = torch.float32
        acting = self.acting_network
        super().__init__(acting.values() if acting.memory else acting.q_array, exploration, epsilon)

    @property
    def updates(self) -> int:
        return self.learner.updates

    @property
    def networks(self) -> list[QNetwork]:
        """The networks that training runs, each with its own noise."""
        learner = self.learner
        return [learner.network, learner.objective.online_network, *learner.lagging]

    def observe(self, transition: Transition) -> None:
        step = self.exploration.observe(transition)
        deadline, cost = self.normaliser.deadline, self.normaliser.deadline.cost
        if not deadline.is_ruled_out:
            deadline.watch(
                *map(self.ranks.joined, (step.observation, step.reward, step.terminal, step.ended))
            )
        if deadline.cost != cost:
            self.shift_rewards(cost - deadline.cost)
            self.normaliser.forget_returns()
        self.remember(step._replace(reward=step.reward - deadline.cost) if deadline.cost else step)

    @abstractmethod
    def shift_rewards(self, change: float) -> None:
        """Adds this to each reward that is still to be learned from."""

    def metrics(self) -> dict[str, float]:
        values = {tag: value for part in self._parts() for tag, value in part.take_logged().items()}
        if not all(math.isfinite(values.get(tag, 0)) for tag in ("train/loss", "train/gradient_norm")):
            raise DivergedError("The loss is not finite.")
        return super().metrics() | values

    def check_finite(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.learner.parameters):
            raise DivergedError("The weights are not finite.")

    def start_from(self, weights: State) -> list[str] | None:
        network = self.learner.network
        ours = network.state_dict()

        def fits(name: str) -> bool:
            return name in weights and getattr(weights[name], "shape", ()) == getattr(ours[name], "shape", ())

        anew = {_layer_of(name) for name in ours if not fits(name)}
        if all(_layer_of(name) in anew for name, _ in network.named_parameters()):
            return None
        has_outputs = not any(layer.startswith("stream") for layer in anew)
        left_out = anew if has_outputs else anew | {"units"}
        for copy in self.networks:
            copy.load_state_dict(
                ours | {name: weights[name] for name in ours if _layer_of(name) not in left_out}
            )
        if has_outputs:
            self.normaliser.keep_predictions()
        return sorted(anew)

    def state_dict(self) -> State:
        learner, device = self.learner, self.model.device
        return super().state_dict() | {
            "updates": learner.updates,
            "resets": learner.resets.made if learner.resets else 0,
            "measured_step": self.normaliser.measured_step,
            "deadline": self.normaliser.deadline.state_dict(),
            "network": learner.network.state_dict(),
            "target": learner.target and learner.target.state_dict(),
            "average": learner.average and learner.average.state_dict(),
            "optimizer": learner.optimizer.state_dict(),
            "noise": [network.noise.state_dict() for network in self.networks],
            "parts": [save_part(part) for part in (learner.objective.backup, *self._parts())],
            "layers": [plain_attributes(layer) for layer in self._own_layers()],
            "cuda_rng": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        learner, device = self.learner, self.model.device
        learner.updates, self.normaliser.measured_step = state["updates"], state["measured_step"]
        self.normaliser.deadline.load_state_dict(state["deadline"])
        learner.network.load_state_dict(state["network"])
        if learner.resets:
            learner.resets.made = state["resets"]
        for copy, saved in ((learner.target, state["target"]), (learner.average, state["average"])):
            if copy:
                copy.load_state_dict(saved)
        _load_optimizer(learner.optimizer, learner.parameters, state["optimizer"])
        for network, saved in zip(self.networks, state["noise"], strict=False):
            network.noise.load_state_dict(saved)
        for part, saved in zip((learner.objective.backup, *self._parts()), state["parts"], strict=False):
            load_part(part, saved)
        for layer, attributes in zip(self._own_layers(), state["layers"], strict=False):
            set_attributes(layer, attributes)
        if device.type == "cuda" and state["cuda_rng"] is not None:
            torch.cuda.set_rng_state(state["cuda_rng"], device)

    def _measure_all(self, step: int, sample: Callable[[], Any], outcomes: Sequence[np.ndarray]) -> None:
        """Every rank measures what all have seen, so that their networks keep the same units."""
        joined = self.ranks.joined
        self.normaliser.measure(step, lambda: joined(sample()), [joined(column, 1) for column in outcomes])

    def _parts(self) -> list[Part]:
        learner = self.learner
        parts = [learner.objective, learner.augmentation, *learner.objective.terms, *learner.after_update]
        return [part for part in dict.fromkeys(parts) if part is not self.exploration]

    def _own_layers(self) -> list[nn.Module]:
        """The layers that a user wrote, in every copy. They may count or remember things."""
        layers = (layer for network in self.networks for layer in network.modules())
        return [layer for layer in layers if not type(layer).__module__.startswith(("dqn.", "torch."))]


def _layer_of(name: str) -> str:
    return name.rpartition(".")[0]


def _load_optimizer(optimizer: torch.optim.Optimizer, parameters: Sequence[Tensor], saved: State) -> None:
    def like(parameter: Tensor, value: Any) -> Any:
        # Files hold tensors in plain order, but fused optimizers assume the parameter's own.
        is_moment = isinstance(value, Tensor) and value.shape == parameter.shape
        return torch.empty_like(parameter.detach()).copy_(value) if is_moment else value

    moments = {
        index: {name: like(parameters[index], value) for name, value in own.items()}
        if type(index) is int
        else own
        for index, own in saved["state"].items()
    }
    optimizer.load_state_dict(optimizer.state_dict() | saved | {"state": moments})
