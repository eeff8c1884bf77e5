"""Send the work inside a block to a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from geostat_assess.errors import InputError
from geostat_assess.extras import import_extra
from geostat_assess.parallel import sending_to

_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


@contextmanager
def use_cluster(scheduler: Any) -> Iterator[None]:
    """Run the tiles, realisations and folds inside the block on a Dask cluster.

    The results are the same as on one machine. The workers need the same version of this package.
    They receive your samples and return Python objects, so use only a cluster that you trust.

    Parameters
    ----------
    scheduler : str or distributed.Client
        An address such as ``tcp://head:8786``, or a client, which stays open.

    Yields
    ------
    None

    Examples
    --------
    >>> with ga.use_cluster("tcp://head:8786"):  # doctest: +SKIP
    ...     result = ga.map_exceedance(model, grid, threshold=50)
    """
    import_extra("distributed", "distributed", "A cluster needs Dask")
    import dask
    from distributed import Client

    from geostat_assess.cluster.workers import Workers

    with ExitStack() as stack:
        # Each task carries its own tile, so Dask's warning of a large graph is a false alarm.
        stack.enter_context(dask.config.set({_LARGE_GRAPH: "1 GB"}))
        client = scheduler
        if not isinstance(client, Client):
            log = logging.getLogger("distributed.client")
            log.addFilter(_has_no_traceback)
            stack.callback(log.removeFilter, _has_no_traceback)
            client = stack.enter_context(_connected(Client, scheduler))
        workers = Workers(client)
        stack.callback(workers.release)
        workers.require_ready()
        with sending_to(workers):
            yield


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """Drop the tracebacks that Dask logs on losing a scheduler, which would bury the error."""
    return not record.exc_info


def _connected(client: type, address: Any) -> Any:
    remedy = "Give the address that `dask scheduler` prints, such as tcp://head:8786."
    # Without an address Dask would start a cluster of its own.
    if not (isinstance(address, str) and address.strip()):
        raise InputError(f"{address!r} is not the address of a scheduler. {remedy}")
    try:
        return client(address.strip(), set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. {remedy}") from error
