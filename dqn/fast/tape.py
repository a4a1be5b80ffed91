"""What a CUDA graph is to a GPU, for small networks on a CPU: a recording that is played in the same memory.

A small update is nearly all the fixed cost of modules, autograd and single calls. On a tape, only the
arithmetic is left. The common operations run as compiled instructions, and PyTorch is called for the rest.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from dqn.fast.instructions import MOST_AXES, TRANSLATIONS, Writer, aten
from dqn.fast.tape_kernels import run

# These read nothing of their arguments but the shape.
FILLS = (aten.zeros_like, aten.ones_like, aten.new_zeros, aten.zeros, aten.scalar_tensor)
EMPTY = (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided)


def taped(function: Callable[..., Any], inputs: Sequence[Tensor]) -> Callable[[], Any]:
    """Runs the function once. Each call of the result repeats that, on what the same tensors then hold."""
    with _Recorder() as recorder:
        outputs = tree_map_only(Tensor, Tensor.detach, function(*inputs))
    recorder.close_stretch()

    def play() -> Any:
        for step in recorder.steps:
            step()
        return outputs

    return play


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Callable[[], Any]] = []
        self._writer = Writer()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it would import the compiler, which takes seconds.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        self._record(operation, *tree_map_only(Tensor, Tensor.detach, (result, args, kwargs or {})))
        return result

    def close_stretch(self) -> None:
        """Makes one step of the instructions so far."""
        if instructions := self._writer.instructions:
            self.steps.append(partial(run, np.array(instructions)))
            instructions.clear()

    def _record(self, operation: Any, result: Any, args: Any, kwargs: Any) -> None:
        outputs, inputs = _tensors(result), _tensors((args, kwargs))
        assert not _is_a_read(operation, inputs), f"{operation} shows Python the numbers in a tensor."
        self._writer.tensors += outputs
        is_in_place = operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags
        known = {x.untyped_storage().data_ptr() for x in inputs}
        is_view = not is_in_place and all(x.untyped_storage().data_ptr() in known for x in outputs)
        if is_view or operation.overloadpacket in EMPTY:
            return
        if operation.overloadpacket in FILLS and _are_plain(outputs):
            self._writer.copy(result, result.flatten()[0].item())
            return
        translate = TRANSLATIONS.get(operation) if not kwargs and _are_plain(outputs + inputs) else None
        if not translate or translate(self._writer, result, *args) is False:
            self.close_stretch()
            call = partial(operation._op, *args, **kwargs)
            self.steps.append(call if is_in_place else _into(result, call))


def _is_a_read(operation: Any, inputs: Sequence[Tensor]) -> bool:
    if operation is aten.index.Tensor:  # Only a mask makes the size of its result depend on numbers.
        return any(index.dtype == torch.bool for index in inputs[1:])
    return bool(
        {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.intersection(operation.tags)
    )


def _into(outputs: Any, call: Callable[[], Any]) -> Callable[[], Any]:
    if isinstance(outputs, Tensor):
        return lambda: outputs.copy_(call())
    return lambda: [out.copy_(x) for out, x in zip(outputs, call(), strict=True) if out is not None]


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _are_plain(tensors: Sequence[Tensor]) -> bool:
    return all(x.dtype == torch.float32 and x.ndim <= MOST_AXES and x.numel() for x in tensors)
