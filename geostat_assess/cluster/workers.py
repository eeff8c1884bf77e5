"""The workers of a Dask cluster, as a joblib backend that sends large objects once."""

import hashlib
import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import distributions, version
from typing import Any

import cloudpickle
import joblib
from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError
from joblib.parallel import ParallelBackendBase

from geostat_assess.errors import InputError
from geostat_assess.parallel import as_task, single_threaded_blas

_KEPT = 8  # objects that stay on the workers for later steps
_WAIT = 60  # seconds for the first worker
_VERSION = version("geostat-assess")


class Workers:
    """A Dask client behind the `Cluster` interface that `parallel_map` uses."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._prefix = f"geostat-assess-{uuid.uuid4().hex}"
        self._sent: list[str] = []  # least recently used first

    def require_ready(self) -> None:
        """Wait for a worker, and refuse any that has another version of this package."""
        try:
            self._client.wait_for_workers(1, timeout=_WAIT)
        except TimeoutError as error:
            raise InputError(
                f"The cluster has had no worker for {_WAIT} s. Start some with: dask worker ADDRESS"
            ) from error

        # A nested function is pickled by value, so it also runs on workers that lack this package.
        def installed() -> str | None:
            return next((found.version for found in distributions(name="geostat-assess")), None)

        for worker, found in self._client.run(installed).items():
            _require_same(worker, found, _VERSION)

    def size(self) -> int:
        with _losses_explained(self._client):
            return max(1, sum(self._client.nthreads().values()))

    def map(self, function: Callable[..., Any], shared: tuple, items: Iterable) -> Iterator:
        with _losses_explained(self._client):
            names = [self._send(value) for value in (function, *shared)]
        # With one job, joblib would run the tasks here.
        pool = joblib.Parallel(
            max(2, self.size()), _Backend(self._client), return_as="generator", batch_size=1
        )
        return pool(joblib.delayed(_run)(names, item) for item in items)

    def release(self) -> None:
        """Remove the objects that were sent to the workers, unless the cluster is gone."""
        with suppress(OSError), _losses_explained(self._client):
            while self._sent and self._client.status == "running":
                self._client.unregister_worker_plugin(self._sent.pop())

    def _send(self, value: Any) -> str:
        """Put an object on every worker, unless it is already there, and return its name.

        The name is a hash of the content, so a model that has been refitted is sent again.
        """
        try:
            content = cloudpickle.dumps(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The model cannot be sent to the cluster ({error}). Run it without one."
            ) from error
        name = f"{self._prefix}-{hashlib.sha256(content).hexdigest()[:16]}"
        if name in self._sent:
            self._sent.remove(name)
        else:
            self._client.register_plugin(_SharedObject(content), name=name)
        self._sent.append(name)
        while len(self._sent) > _KEPT:
            self._client.unregister_worker_plugin(self._sent.pop(0))
        return name


class _SharedObject(WorkerPlugin):
    """A pickled object that is kept on every worker, as a worker plugin.

    The scheduler hands a plugin to each worker once, and to those that join later. Scattered data
    would be lost with a worker, or dropped and copied again to save memory.
    """

    def __init__(self, content: bytes) -> None:
        self._content: bytes | None = content
        self._version = _VERSION

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def open(self) -> Any:
        _require_same(get_worker().address, _VERSION, self._version)  # for late joiners
        with self._lock:
            if self._content is not None:
                try:
                    self._value, self._content = pickle.loads(self._content), None
                except ImportError as error:
                    raise InputError(
                        f"A worker cannot load the model ({error}). Install that on every worker."
                    ) from error
        return self._value


class _Backend(ParallelBackendBase):
    """A joblib backend for Dask that, unlike joblib's own, does not hang on a lost task."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        self._running: set[Future] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future:
        with _losses_explained(self._client):
            future = self._client.submit(func, key=f"geostat-assess-{uuid.uuid4().hex}")
        self._running.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        try:
            with _losses_explained(self._client):
                return out.result()
        finally:
            self._running.discard(out)
            out.release()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for future in list(self._running):
            future.release()


@contextmanager
def _losses_explained(client: Client) -> Iterator[None]:
    """Turn the loss of a worker or the scheduler into a ConnectionError with a remedy."""
    try:
        yield
    except KilledWorker as error:
        raise ConnectionError(
            "One task has killed several workers. Check that they have enough memory."
        ) from error
    except Exception as error:  # a client without its scheduler fails in many ways
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ConnectionError(
            "The connection to the scheduler was lost. Check that it runs, and start the job again."
        ) from error


def _require_same(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        raise InputError(
            f"The worker {worker} has {found or 'no version'} of geostat-assess, and this "
            f"machine {wanted}. Install the same on both."
        )


def _run(names: list[str], item: Any) -> Any:
    plugins: dict[str, Any] = get_worker().plugins
    function, *shared = (plugins[name].open() for name in names)
    with single_threaded_blas():
        return as_task(function, *shared, item)
