"""The learner: gradient descent on a network, shared by every neural agent."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dqn.agents.shift import RandomShift
from dqn.agents.step_size import StepSize
from dqn.agents.target_network import TargetNetwork
from dqn.agents.weight_average import WeightAverage
from dqn.errors import DivergedError
from dqn.experience import State
from dqn.networks.heads import Loss, Prediction
from dqn.networks.layers import is_modeless
from dqn.networks.q_network import QNetwork
from dqn.runtime import kernels, threads
from dqn.runtime.adam import Adam

T = TypeVar("T")

RECORDS_KEPT = 256


class Learner:
    def __init__(
        self,
        network: QNetwork,
        optimizer: torch.optim.Optimizer | Adam,
        step_size: StepSize,
        max_grad_norm: float | None,
        rng: np.random.Generator,
        shift: RandomShift,
        average_updates: int | None,
    ) -> None:
        self.network, self.updates = network, 0
        self._rng = network.noise.rng = rng
        self.average = WeightAverage(network, average_updates) if average_updates else None
        self._optimizer, self._step_size, self._max_grad_norm = optimizer, step_size, max_grad_norm
        self._shift, self._parameters = shift, list(network.parameters())
        # Users' own layers and spectral normalisation have a training mode. Switching takes a while.
        self._has_modes = not all(map(is_modeless, network.modules()))
        # Kept on the device and read now and then, since a read makes a GPU wait.
        self._losses: deque[Tensor] = deque(maxlen=RECORDS_KEPT)
        self._norms: deque[Tensor] = deque(maxlen=RECORDS_KEPT)
        self._latest: tuple[Prediction, Tensor, Callable[[], Tensor]] | None = None

    def calibrate(self, observations: Callable[[], Tensor], target: TargetNetwork | None) -> None:
        """Before the first update: the network and every copy of it must centre their inputs alike."""
        self.network.calibrate(observations, *(copy.network for copy in (self.average, target) if copy))

    def meanwhile(self, job: Callable[[], T]) -> Callable[[], T]:
        """Start a job that may read the network during `find_gradients`. Call the result for its value."""
        return threads.start(self.network.noise.forked(job), at_once=self._has_modes)

    def find_gradients(
        self, observation: Tensor, judge: Callable[[Prediction], Loss], weight: Tensor
    ) -> Tensor:
        """Of the weighted mean of the losses that `judge` finds. Returns each sample's priority."""
        prediction = self._predict(self._shift(observation))
        losses, priorities = judge(prediction)
        loss = (weight * losses).mean()

        for parameter in self._parameters:
            parameter.grad = None
        kernels.backward(loss)
        self._losses.append(loss.detach())
        return priorities.detach()

    def apply_gradients(self, step: int) -> None:
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        norm = kernels.total_norm(gradients)
        # A CPU can look at the norm for free, and then mostly spares itself a pass over the gradients.
        if self._max_grad_norm and not (norm.is_cpu and norm.item() < self._max_grad_norm):
            torch.nn.utils.clip_grads_with_norm_(self._parameters, self._max_grad_norm, norm)
        if self._step_size.decay_steps:
            for group in self._optimizer.param_groups:
                group["lr"] = self._step_size(step)
        self._optimizer.step()
        self.updates += 1
        if self.average:
            self.average.take_in(self.updates)
        self._norms.append(norm)

    def note(self, prediction: Prediction, action: Tensor, target: Callable[[], Tensor]) -> None:
        """Keep a batch's values for the dashboard. The target is computed only if it is shown."""
        self._latest = Prediction(prediction.q.detach(), prediction.outputs.detach()), action, target

    def take_statistics(self) -> dict[str, float]:
        """The mean loss and gradient norm since the last call, and the latest batch's values."""
        if not self._norms or not self._latest:
            return {}
        self._check_loss()
        prediction, action, target = self._latest
        statistics = {
            "train/loss": torch.stack(list(self._losses)),
            "train/gradient_norm": torch.stack(list(self._norms)),
            "train/q_mean": prediction.q,
            "train/q_max": prediction.q.amax(1),
            "train/td_error": (target() - prediction.value_of(action)).abs(),
        }
        self._losses.clear()
        self._norms.clear()
        return {tag: values.mean().item() for tag, values in statistics.items()}

    def check_finite(self) -> None:
        self._check_loss()
        if not all(parameter.isfinite().all() for parameter in self._parameters):
            raise DivergedError("The weights are not finite.")

    def state_dict(self) -> State:
        moments = self._optimizer.state_dict()["state"]
        return {
            "updates": self.updates,
            "network": self.network.state_dict(),
            "average": self.average and self.average.network.state_dict(),
            "optimizer": [[index, values] for index, values in moments.items()],
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self.updates = state["updates"]
        self.network.load_state_dict(state["network"])
        if self.average:
            self.average.network.load_state_dict(state["average"])
        self._rng.bit_generator.state = state["rng"]
        moments = dict(state["optimizer"])
        for index, values in moments.items():
            parameter = self._parameters[index].detach()
            for name, value in values.items():
                # Files hold tensors in plain order, but fused optimizers assume the parameter's own.
                if isinstance(value, Tensor) and value.shape == parameter.shape:
                    values[name] = torch.empty_like(parameter).copy_(value)
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})

    def _predict(self, observation: Tensor) -> Prediction:
        if not self._has_modes:
            return self.network(observation)
        prediction = self.network.train()(observation)
        self.network.eval()
        return prediction

    def _check_loss(self) -> None:
        if self._losses and not torch.stack([*self._losses, *self._norms]).isfinite().all():
            raise DivergedError("The loss is not finite.")


class NeuralAgent:
    """What every agent with a learner says of itself."""

    learner: Learner

    @property
    def model(self) -> QNetwork:
        """The network that acts, and that is evaluated and saved as the model."""
        return (self.learner.average or self.learner).network

    @property
    def updates(self) -> int:
        return self.learner.updates

    def check_finite(self) -> None:
        self.learner.check_finite()
