"""Turns a function of tensors into one graph, which is then replayed without Python and without a read.

A graph works on fixed tensors. So all that the host contributes, such as noise, is put there beforehand.
"""

import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dqn.experience import Observation, parts_of, with_parts
from dqn.fast import kernels
from dqn.fast.adam import spelled_out_step
from dqn.fast.transfer import send
from dqn.networks.noise import Draw, Noise
from dqn.networks.q_network import QNetwork

# It takes a function and its inputs, and may run that. Its result replays it on what those inputs then hold.
Capture = Callable[[Callable[..., Any], Sequence[Tensor]], Callable[[], Any]]


class Graph:
    """Call it with tensors like its first `arguments`. The next call may overwrite what it returns.

    `undoing` must undo all that the function changes within it, so that capturing leaves no trace.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Tensor],
        noises: Sequence[Noise],
        capture: Capture,
        undoing: Callable[[], Any] = ExitStack,
        numbers: Sequence[Draw] = (),
    ) -> None:
        """The function gets the results of `numbers` too, after its arguments."""
        self._device, self._draws = arguments[0].device, list(numbers)
        self._arguments = [argument.clone() for argument in arguments]
        given = len(arguments) + len(numbers)

        def note(draw: Draw, device: torch.device) -> Tensor:
            self._draws.append(draw)
            return send([draw()], device)[0]

        def with_noise(*inputs: Tensor) -> Any:
            waiting = iter(inputs[given:])
            with _delivering(noises, lambda *_: next(waiting)):
                return function(*inputs[:given])

        with undoing(), _rewinding(noises), kernels.plainly():
            with _delivering(noises, note):
                function(*self._arguments, *self._drawn())
            self._numbers = [number.clone() for number in self._drawn()]
            self._replay = capture(with_noise, [*self._arguments, *self._numbers])

    def __call__(self, arguments: Sequence[Tensor]) -> Any:
        torch._foreach_copy_([*self._arguments, *self._numbers], [*arguments, *self._drawn()])
        return self._replay()

    def _drawn(self) -> list[Tensor]:
        return send([draw() for draw in self._draws], self._device) if self._draws else []


def act_by_graph(network: QNetwork, batch_size: int, capture: Capture) -> None:
    """Batches of other sizes, and passes inside another graph, run as before."""
    plain, graphs = network.q_values, list[Graph]()

    def q_values(observation: Observation) -> Tensor:
        parts = parts_of(observation)
        if len(parts[0]) != batch_size or kernels.is_plain():
            return plain(observation)
        if not graphs:
            graphs.append(
                Graph(lambda *own: plain(with_parts(observation, iter(own))), parts, [network.noise], capture)
            )
        return graphs[0](parts).clone()

    vars(network)["q_values"] = q_values


def compile_encoder(network: QNetwork, batch_sizes: Collection[int]) -> None:
    """For an update that is no one graph. Other sizes run plainly, since each would be compiled anew."""
    plain = network.encoder.forward
    fast = torch.compile(plain, dynamic=False)
    vars(network.encoder)["forward"] = lambda observation, dtype: (
        fast if len(parts_of(observation)[0]) in batch_sizes else plain
    )(observation, dtype)


def compiled(function: Callable[..., Any], inputs: Sequence[Tensor]) -> Callable[[], Any]:
    """Tracing first puts the backward pass and the optimizer into the same graph as the forward pass."""
    from torch.fx.experimental.proxy_tensor import make_fx

    traced = make_fx(function, {torch.ops.aten._fused_adamw_.tensor_lr: spelled_out_step})(*inputs)
    for node in reversed(traced.graph.nodes):
        if getattr(node.target, "namespace", None) == "profiler":  # `torch.optim`'s marks do not compile.
            traced.graph.erase_node(node)
    traced.recompile()
    return torch.no_grad()(partial(torch.compile(traced, fullgraph=True, dynamic=False), *inputs))


def cuda_graph(function: Callable[..., Any], inputs: Sequence[Tensor]) -> Callable[[], Any]:
    # Libraries set themselves up in their first calls on a stream, which a capture does not allow.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function(*inputs)
    gc.collect()  # An older graph that is freed during a capture would spoil it.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = function(*inputs)
    torch.cuda.current_stream().wait_stream(stream)

    def replay() -> Any:
        graph.replay()
        return outputs

    return replay


@contextmanager
def _delivering(noises: Sequence[Noise], deliver: Callable[[Draw, torch.device], Tensor]) -> Iterator[None]:
    for noise in noises:
        vars(noise)["deliver"] = deliver
    try:
        yield
    finally:
        for noise in noises:
            del vars(noise)["deliver"]


@contextmanager
def _rewinding(noises: Sequence[Noise]) -> Iterator[None]:
    states = [noise.state_dict() for noise in noises]
    yield
    for noise, state in zip(noises, states, strict=True):
        noise.load_state_dict(state)
