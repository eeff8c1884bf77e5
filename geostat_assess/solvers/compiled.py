"""Compile inner loops with Numba, and cache them on disk for later runs."""

import hashlib
import logging
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with Numba: cached on disk, free of the GIL, with fused multiply-adds."""
    return _compile(function, {"contract"})


def compiled_inline(function: Function) -> Function:
    """Compile a short step that is copied into each loop that calls it, to save the call."""
    return _compile(function, {"contract"}, inline=True)


def compiled_exactly(function: Function) -> Function:
    """Compile without fused multiply-adds, for loops in which ties must stay ties."""
    return _compile(function, False)


@contextmanager
def on_compiling(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if a loop of this package has to be compiled inside the block."""
    with event.install_listener("numba:compile", _FirstCompilation(announce)):
        yield


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = cache(announce)

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("geostat_assess."):
            self._announce()

    def on_end(self, event: event.Event) -> None:
        pass


def _compile(function: Function, fastmath: set[str] | bool, inline: bool = False) -> Function:
    jit = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, forceinline=inline)
    loop = jit(function)
    if is_jitted(loop) and not (_has_cache_folder(function) and _enable_cache(loop)):
        _warn_of_no_cache()
    return cast(Function, loop)


def _has_cache_folder(function: Callable[..., Any]) -> bool:
    """Whether Numba has a safe folder for its cache.

    For a user without a home, it would load code from a folder "~" in the working directory.
    """
    beside = os.access(Path(function.__code__.co_filename).parent, os.W_OK)
    return beside or "NUMBA_CACHE_DIR" in os.environ or os.path.expanduser("~") != "~"


def _enable_cache(loop: Any) -> bool:
    """Turn on a loop's disk cache, and return whether that worked.

    Numba checks only the loop's own file for changes. So the cache's name includes a fingerprint of
    the other files that the loop depends on.
    """
    function, name = loop.py_func, loop.py_func.__qualname__
    function.__qualname__ = f"{name}-{_fingerprint(function.__module__)}"
    try:
        loop.enable_caching()
    except RuntimeError:  # no folder can be written
        return False
    finally:
        function.__qualname__ = name
    return True


@cache
def _fingerprint(module: str) -> str:
    """A hash of this file, lanes.py, the module, and the loops and numbers that it imports."""
    lanes = Path(__file__).with_name("lanes.py")
    names = vars(sys.modules[module])
    callees = {value.py_func.__module__ for value in names.values() if is_jitted(value)}
    parts = [
        [Path(file).read_bytes() for file in (__file__, lanes, names["__file__"])],
        [_fingerprint(other) for other in sorted(callees - {module})],
        [value for value in names.values() if isinstance(value, Number)],
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@cache
def _warn_of_no_cache() -> None:
    if multiprocessing.current_process().name != "MainProcess":
        return
    logging.getLogger(__name__).warning(
        "Neither the installation nor the home folder can keep the compiled code, so every run "
        "compiles it anew. Set NUMBA_CACHE_DIR to a folder of your own."
    )
