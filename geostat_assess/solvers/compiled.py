"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with Numba: cached on disk, free of the GIL, with fused multiply-adds."""
    return _compile(function, {"contract"})


def compiled_exactly(function: Function) -> Function:
    """Compile without fused multiply-adds, for loops in which ties must stay ties."""
    return _compile(function, False)


def _compile(function: Function, fastmath: set[str] | bool) -> Function:
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(Function, jit(function))
