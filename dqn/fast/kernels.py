"""Dense products and convolutions that compute what PyTorch's own do, sooner on a CPU.

With AVX-512, large matrix products go through oneDNN: the default library uses half of it on AMD processors.
With AVX2, only a few rows times a large weight do, for which the default library would copy that weight.
Nothing in a backward pass waits for a weight's gradient, so the second lane computes those.
Weights are kept in float32, and each layer computes in the type of its input.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dqn.fast import lanes

HAS_ONEDNN, INSTRUCTIONS = torch.backends.mkldnn.is_available(), torch.backends.cpu.get_cpu_capability()
LARGE_WEIGHT, FEW_ROWS = 1_000_000, 32
LARGE_PRODUCT = 3_000_000  # below this many multiplications, the overhead outweighs the gain
LATE_PRODUCT = 30_000_000  # and below this many, that of handing a gradient to the second lane

_Late = list[tuple[Sequence[Tensor], Callable[[], Sequence[Tensor]]]]
_late_gradients: ContextVar[_Late | None] = ContextVar("late_gradients", default=None)
_is_plain = ContextVar("is_plain", default=False)


@contextmanager
def late_gradients() -> Iterator[None]:
    """Within it, a backward pass leaves weights' gradients to the second lane. They are in by its end."""
    late: _Late = []
    token = _late_gradients.set(late)
    try:
        yield
    finally:
        _late_gradients.reset(token)
    for parameters, wait in late:
        for parameter, gradient in zip(parameters, wait(), strict=True):
            if parameter.grad is not None:
                parameter.grad += gradient
            elif gradient.stride() == parameter.stride():
                parameter.grad = gradient
            else:  # fused optimizers assume that the two lie alike in memory
                parameter.grad = torch.empty_like(parameter).copy_(gradient)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The weight may be a convolution's. Each row of `x` is then a patch, with its channels last."""
    if not is_tuned_for(x) or x.numel() * weight.shape[0] < LARGE_PRODUCT:
        if x.dtype != weight.dtype:
            weight, bias = weight.to(x.dtype), bias.to(x.dtype)
        return functional.linear(x, _matrix(weight), bias)
    if x.ndim != 2:
        return linear(x.reshape(-1, x.shape[-1]), weight, bias).reshape(*x.shape[:-1], -1)
    learning = torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad)
    return _Linear.apply(x, weight, bias) if learning else _affine(x, _matrix(weight).to(x.dtype), bias)


def convolution(x: Tensor, weight: Tensor, bias: Tensor, stride: Any, padding: Any) -> Tensor:
    if torch.is_grad_enabled() and weight.requires_grad and is_tuned_for(x):
        return _Conv2d.apply(x, weight, bias, stride, padding)
    return functional.conv2d(x, weight.to(x.dtype), bias.to(x.dtype), stride, padding)


def times_transposed(a: Tensor, b: Tensor) -> Tensor:
    """The same as `a @ b.T`, without a gradient."""
    if not _goes_to_onednn(a, b):
        return a @ b.T
    # oneDNN copies its second operand. Swapping them spares that, but the result must then be transposed.
    if len(a) < min(b.shape) and b.is_contiguous():
        return times_transposed(b, a).T
    return torch.ops.mkldnn._linear_pointwise(a.contiguous(), b, None, "none", [], "")


def is_tuned_for(x: Tensor) -> bool:
    return x.is_cpu and x.dtype != torch.float64 and not torch.compiler.is_compiling() and not is_plain()


def is_plain() -> bool:
    return _is_plain.get()


@contextmanager
def plainly() -> Iterator[None]:
    """Within it, layers use PyTorch's ordinary operations alone, which a graph can capture."""
    token = _is_plain.set(True)
    try:
        yield
    finally:
        _is_plain.reset(token)


def _add_gradients_late(parameters: Sequence[Tensor], compute: Callable[[], Sequence[Tensor]]) -> bool:
    """Hand the work to the second lane, unless autograd itself must carry these gradients further."""
    late = _late_gradients.get()
    if late is None or not all(parameter.is_leaf and parameter.requires_grad for parameter in parameters):
        return False
    late.append((parameters, lanes.start(lambda: [gradient.float() for gradient in compute()])))
    return True


def _goes_to_onednn(a: Tensor, b: Tensor) -> bool:
    """PyTorch sends bfloat16 there by itself."""
    is_thin = max(len(a), len(b)) * a.shape[1] >= LARGE_WEIGHT and min(len(a), len(b)) <= FEW_ROWS
    is_faster = INSTRUCTIONS == "AVX512" or (INSTRUCTIONS == "AVX2" and is_thin and b.is_contiguous())
    return HAS_ONEDNN and is_faster and a.dtype == torch.float32


def _matrix(weight: Tensor) -> Tensor:
    return weight if weight.ndim == 2 else weight.movedim(1, -1).flatten(1)


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not _goes_to_onednn(x, weight):
        return functional.linear(x, weight, bias.to(x.dtype))
    return times_transposed(x, weight).contiguous().add_(bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight, bias, lowered := _matrix(weight).to(x.dtype))
        return _affine(x, lowered, bias)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, lowered = context.saved_tensors

        def for_parameters() -> tuple[Tensor, Tensor]:
            matrix = times_transposed(grad.T, x.detach().contiguous().T).contiguous()
            return matrix.view(weight.movedim(1, -1).shape).movedim(-1, 1), grad.sum(0)

        is_late = x.numel() * len(weight) >= LATE_PRODUCT and _add_gradients_late(
            (weight, bias), for_parameters
        )
        own = (None, None) if is_late else for_parameters()
        return times_transposed(grad, lowered.T) if context.needs_input_grad[0] else None, *own


class _Conv2d(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: Any, padding: Any) -> Tensor:
        context.save_for_backward(x, weight, bias, lowered := weight.to(x.dtype))
        context.geometry = stride, padding
        return functional.conv2d(x, lowered, bias.to(x.dtype), stride, padding)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, lowered = context.saved_tensors
        settings = (lowered.detach(), bias.shape, *context.geometry, (1, 1), False, (0, 0), 1)

        def gradients(rows: slice, for_x: bool = False) -> Sequence[Tensor]:
            wanted = [for_x, not for_x, not for_x]
            return torch.ops.aten.convolution_backward(grad[rows], x.detach()[rows], *settings, wanted)

        # The first layer has no input gradient to compute meanwhile, so the lanes take half a batch each.
        needs_x, everything = context.needs_input_grad[0], slice(None)
        share = len(x) if needs_x else (len(x) + 1) // 2
        if not _add_gradients_late((weight, bias), lambda: gradients(slice(share))[1:]):
            share = 0
        own = gradients(slice(share, None))[1:] if share < len(x) else (None, None)
        return gradients(everything, for_x=True)[0] if needs_x else None, *own, None, None
