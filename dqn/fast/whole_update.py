"""Runs the plain update as one graph: the target, the loss, the backward pass, clipping and Adam."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dqn.agents.learner import Learner
from dqn.agents.parts import LATEST
from dqn.experience import Batch, parts_of, with_parts
from dqn.fast.adam import Adam
from dqn.fast.graphs import Capture, Graph

ARRAYS = slice(Batch._fields.index("extras"))


class GraphLearner(Learner):
    """Any optimizer but our Adam computes on the host too, so its step follows the graph."""

    capture: Capture
    _graphs: dict[int, Graph]  # by the size of the batch
    _moments: Any = ()  # the optimizer's state that they work on

    def descend(self, batch: Batch) -> Tensor:
        arguments = [part for field in batch[ARRAYS] for part in parts_of(field)]
        if self._moments is not self._first_moments():  # A reset or a checkpoint has replaced them.
            self._graphs = {}
        if not (graph := self._graphs.get(len(batch.action))):
            noises = [
                network.noise for network in (self.network, self.objective.online_network, *self.lagging)
            ]
            function = partial(self._descend, batch)
            graph = Graph(function, arguments, noises, self.capture, self._undoing, [self._learning_rate])
            self._graphs[len(batch.action)], self._moments = graph, self._first_moments()
        priority, gradients, logged, vars(self.objective)[LATEST] = graph(arguments)
        for part, own in zip(self._logging_parts, logged, strict=True):
            for tag, value in own.items():
                part.log(tag, value.clone())
        if self.parameters[-1].grad is not gradients[-1]:
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.grad = gradient
        if not isinstance(self.optimizer, Adam):
            self.optimizer.step()
        return priority

    def step(self) -> None:
        self.objective.log("train/gradient_norm", self.clip_gradients())
        if isinstance(self.optimizer, Adam):
            self.optimizer.step()

    @property
    def _logging_parts(self) -> list[Any]:
        return [self.objective, *self.objective.terms]

    def _descend(self, model: Batch, *inputs: Tensor) -> tuple[Any, ...]:
        """The plain update, with all that it leaves behind among its results."""
        waiting, group = iter(inputs), self.optimizer.param_groups[0]
        batch = Batch(*(with_parts(field, waiting) for field in model[ARRAYS]))
        logged: list[dict[str, Tensor]] = [{} for _ in self._logging_parts]
        for part, own in zip(self._logging_parts, logged, strict=True):
            vars(part)["log"] = lambda tag, value, own=own: own.update({tag: value.detach()})
        rate, group["lr"] = group["lr"], next(waiting)
        try:
            priority = super().descend(batch)
        finally:
            group["lr"] = rate
            for part in self._logging_parts:
                del vars(part)["log"]
        return (
            priority,
            [parameter.grad for parameter in self.parameters],
            logged,
            vars(self.objective)[LATEST],
        )

    def _learning_rate(self) -> np.ndarray:
        return np.array(self.optimizer.param_groups[0]["lr"], np.float32)

    def _first_moments(self) -> Any:
        return next(iter(self.optimizer.state.values()), None) if isinstance(self.optimizer, Adam) else None

    @contextmanager
    def _undoing(self) -> Iterator[None]:
        def state() -> list[Tensor]:
            return [*self.parameters, *(x for own in self.optimizer.state.values() for x in own.values())]

        before = {id(tensor): tensor.detach().clone() for tensor in state()}
        yield
        with torch.no_grad():
            for tensor in state():
                tensor.copy_(before.get(id(tensor), torch.zeros(())))
