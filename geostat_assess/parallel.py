"""The one way in which work is spread over cores and its progress is reported."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS libraries before threadpoolctl looks for them)
from threadpoolctl import ThreadpoolController

from geostat_assess.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


@contextmanager
def report_progress(listener: Listener) -> Iterator[None]:
    """Call ``listener(label, done, total)`` as the long steps inside the block advance."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def worker_count(n_jobs: int | None) -> int:
    """Number of workers. None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return 1 if _in_task.get() else joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread, which is faster for small systems and beside other workers."""
    return _thread_pools().limit(limits=1)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    n_jobs: int | None = None,
    label: str | None = None,
    processes: bool = False,
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item, in order, computed on threads or `processes`.

    Calls from inside a task run serially, so that nested steps do not fight over the cores.
    """
    if _in_task.get():
        yield from map(function, items)
        return
    workers, listener = min(worker_count(n_jobs), len(items)), _listener.get()
    with single_threaded_blas():
        if workers > 1:
            kind = "processes" if processes else "threads"
            pool = joblib.Parallel(workers, prefer=kind, return_as="generator")
            results = pool(joblib.delayed(_run_task)(function, item) for item in items)
        else:
            results = (_run_task(function, item) for item in items)
        if listener and label:
            listener(label, 0, len(items))
        for done, result in enumerate(results, start=1):
            if listener and label:
                listener(label, done, len(items))
            yield result


def slices(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into consecutive pieces of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _run_task(function: Callable[[Item], Result], item: Item) -> Result:
    token = _in_task.set(True)
    try:
        return function(item)
    finally:
        _in_task.reset(token)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
