"""Compiling loops with Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any, overload

from numba import extending, njit

# It makes a function that compiled code can call, from one that writes that function's instructions.
intrinsic: Callable[[Any], Any] = extending.intrinsic


@overload
def jit[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def jit[F: Callable[..., Any]](*, reorders_sums: bool) -> Callable[[F], F]: ...
def jit(function: Any = None, /, *, reorders_sums: bool = False) -> Any:
    """A sum goes in vectors only if its order may change. It is still the same in every run."""
    if function is None:
        return partial(jit, reorders_sums=reorders_sums)
    options: Any = {
        "nogil": True,
        "fastmath": {"reassoc"} if reorders_sums else False,
        "no_cfunc_wrapper": True,
    }
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache can be written, as in some containers
        return njit(**options)(function)
