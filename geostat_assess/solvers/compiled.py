"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with Numba: cached on disk, free of the GIL, with fused multiply-adds."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return cast(Function, numba.njit(**options)(function))


def compiled_exactly(function: Function) -> Function:
    """Compile without fused multiply-adds, for loops in which ties must stay ties."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": False}
    return cast(Function, numba.njit(**options)(function))
