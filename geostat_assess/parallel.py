"""Spread work over cores and machines, and report its progress."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from numbers import Integral
from typing import Any, Protocol, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS libraries before threadpoolctl looks for them)
from threadpoolctl import ThreadpoolController

from geostat_assess.errors import InputError

Result = TypeVar("Result")
Listener = Callable[[str, int, int], None]


class Cluster(Protocol):
    """Workers on other machines."""

    def size(self) -> int:
        """The number of tasks that run at once."""

    def map(self, function: Callable[..., Any], shared: tuple, items: Iterable) -> Iterator:
        """Yield ``function(*shared, item)`` for each item, in order."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


@contextmanager
def report_progress(listener: Listener) -> Iterator[None]:
    """Follow the progress of the long steps inside a ``with`` block.

    Parameters
    ----------
    listener : callable
        It is called as ``listener(label, done, total)`` when a step starts and after each of its
        tasks. `label` names the step, such as "Kriging", and `done` and `total` count tasks.

    Yields
    ------
    None

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.OrdinaryKriging().fit(meuse.X, meuse.y)
    >>> with ga.report_progress(print):
    ...     predicted = model.predict(meuse.X)
    Kriging 0 1
    Kriging 1 1
    """
    with _setting(_listener, listener):
        yield


@contextmanager
def sending_to(cluster: Cluster) -> Iterator[None]:
    """Run the remote tasks inside the block on a cluster."""
    with _setting(_cluster, cluster):
        yield


def cluster_size() -> int:
    """The number of remote tasks that run at once, or 0 if they stay on this machine."""
    cluster = _cluster.get()
    return 0 if cluster is None or _in_task.get() else cluster.size()


def worker_count(n_jobs: int | None) -> int:
    """Number of workers. None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return 1 if _in_task.get() else joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)


def parallel_map(
    function: Callable[..., Result],
    items: Sequence,
    *,
    n_jobs: int | None = None,
    label: str | None = None,
    processes: bool = False,
    remote: bool = False,
    shared: tuple = (),
) -> Iterator[Result]:
    """Yield ``function(*shared, item)`` for each item, in order, from threads or `processes`.

    A `remote` function changes nothing outside itself, and so runs on the cluster if there is one.
    Each worker there gets each of the `shared` objects once. Calls from inside a task run serially,
    so that nested steps do not fight over the cores.
    """
    bound = partial(function, *shared)
    cluster = _cluster.get()
    if _in_task.get():
        yield from map(bound, items)
        return
    workers = min(worker_count(n_jobs), len(items))
    with single_threaded_blas():
        if remote and cluster is not None:
            results = cluster.map(function, shared, items)
        elif workers > 1:
            # Tasks on threads fill shared arrays, so the user's joblib backend must not move them.
            backend = "loky" if processes else "threading"
            pool = joblib.Parallel(workers, backend=backend, return_as="generator")
            results = pool(joblib.delayed(as_task)(bound, item) for item in items)
        else:
            results = (as_task(bound, item) for item in items)
        yield from _reported(results, label, len(items))


def map_large_tasks(
    function: Callable[..., Result], items: Sequence, *, label: str, shared: tuple = ()
) -> Iterator[Result]:
    """`parallel_map` for remote tasks that each use all the cores of a machine.

    They run side by side on a cluster, and one after another without one.
    """
    if len(items) > 1 and cluster_size():
        return parallel_map(function, items, label=label, remote=True, shared=shared)
    results = (function(*shared, item) for item in items)
    return _reported(results, label if len(items) > 1 else None, len(items))


def as_task(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function as a task of a parallel step, so that any nested step runs serially."""
    with _setting(_in_task, True):
        return function(*arguments)


def slices(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into consecutive pieces of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class _BlasLimit:
    """A limit of one BLAS thread that several threads can hold at once.

    The limit applies to the whole process, so the first thread to enter sets it and the last one to
    leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_thread_pools().limit(limits=1))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


@cache
def single_threaded_blas() -> _BlasLimit:
    """Hold BLAS to one thread, which is faster for small systems and beside other workers."""
    return _BlasLimit()


def _reported(results: Iterable[Result], label: str | None, total: int) -> Iterator[Result]:
    listener = None if _in_task.get() else _listener.get()
    if listener and label:
        listener(label, 0, total)
    for done, result in enumerate(results, start=1):
        if listener and label:
            listener(label, done, total)
        yield result


@contextmanager
def _setting(variable: ContextVar, value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
