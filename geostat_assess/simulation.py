"""Conditional simulation: draw realisations in batches, and summarise or keep each batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, require_count
from geostat_assess.grid.cells import Cells
from geostat_assess.model.joint_fields import JointFields
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.model.realizations import Realizations, Sampler, Streams, Targets
from geostat_assess.parallel import (
    cluster_size,
    parallel_map,
    single_threaded_blas,
    slices,
    worker_count,
)

Result = TypeVar("Result")

MAX_REALIZATIONS = 1_000_000
MAX_TARGETS = 40_000_000
_BATCH_VALUES = 16_000_000
_MAX_BATCH = 32
# Each worker holds the kriging weights of its own parameter set, so memory limits the workers.
_BYTES_PER_TARGET, _WORKING_BYTES = 800, 1.5e9
MAX_KEPT_VALUES = 1_000_000_000


def simulate(
    model: RandomField | JointFields,
    targets: Any,
    realizations: int = 100,
    seed: int | None = 0,
    *,
    n_jobs: int | None = None,
) -> Any:
    """Draw equally likely maps that honour the samples (conditional simulation).

    The maps include the nugget, and the uncertainty of the fitted transform, variogram and drift.

    Parameters
    ----------
    model : RandomField or JointKriging
        A fitted model, such as `OrdinaryKriging`, `ExternalDriftKriging` or `StratifiedKriging`.
    targets : Dataset, DataFrame or array
        A grid, or points with the columns that the model was fitted on.
    realizations : int
        The number of maps to draw.
    seed : int or None
        Fixes each realisation, whatever the number of workers or of other realisations. None
        gives new ones on every call.
    n_jobs : int, optional
        Number of threads. Default: the model's.

    Returns
    -------
    DataArray or Dataset
        In data units: (realization, y, x) for a grid, with NaN in cells that are not assessed, or
        (realization, point). A `JointKriging` gives a Dataset with such a variable for each field,
        correlated as the samples are. To get exceedance areas without keeping the maps, use
        `map_exceedance`.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.OrdinaryKriging().fit(meuse.X, meuse.y)
    >>> ga.simulate(model, ga.datasets.load_meuse_grid(), realizations=3).shape
    (3, 104, 78)
    """
    require_draws(realizations, seed)
    if isinstance(model, JointFields):
        check_is_fitted(model)
        _require_free_names(model.fields_)
    else:
        require_random_field(model)
    cells = Cells.of(targets, model) if isinstance(targets, xr.Dataset) else None
    table = cells.table if cells else model.named(targets)
    columns = np.flatnonzero(cells.assessed) if cells else np.arange(len(table))
    size = cells.assessed.size if cells else len(table)
    count = _count_fields(model)
    _require_room(realizations, size * count)
    kept = np.full((count, realizations, size), np.nan)
    where = Targets(table, cells.step if cells else None)
    n_jobs = model.n_jobs if n_jobs is None else n_jobs
    for numbers, values in reduce_realizations(model, where, _keep, realizations, seed, n_jobs):
        kept[:, numbers[:, None], columns] = values.reshape(len(numbers), count, -1).swapaxes(0, 1)
    maps = [_labelled(own, table, cells) for own in kept]
    if isinstance(model, JointFields):
        return xr.Dataset(dict(zip(model.fields_, maps, strict=True)), attrs=maps[0].attrs)
    return maps[0]


def _labelled(kept: np.ndarray, table: pd.DataFrame, cells: Cells | None) -> xr.DataArray:
    """Give (realisations, points or cells of the whole grid) values their coordinates."""
    coords: dict[Any, Any] = {"realization": np.arange(len(kept))}
    if cells is None:
        coords |= {"x": ("point", table["x"].to_numpy()), "y": ("point", table["y"].to_numpy())}
        return xr.DataArray(kept, coords, ("realization", "point"), name="simulation")
    shaped = kept.reshape(len(kept), *cells.assessed.shape)
    coords |= dict(cells.frame.coords)
    return xr.DataArray(
        shaped, coords, ("realization", "y", "x"), "simulation", {"notes": cells.notes}
    )


def _count_fields(model: RandomField | JointFields) -> int:
    return len(model.fields_) if isinstance(model, JointFields) else 1


def _require_free_names(fields: list[str]) -> None:
    for name in {"x", "y", "point", "realization", "spatial_ref"}.intersection(fields):
        raise InputError(f"The field {name!r} has the name of a coordinate. Rename it in Y.")


def require_draws(realizations: int, seed: int | None) -> None:
    """Check the number of realisations and the seed."""
    require_count("realizations", realizations)
    if realizations > MAX_REALIZATIONS:
        raise InputError(
            f"realizations={realizations:,} is above the limit of {MAX_REALIZATIONS:,}."
        )
    if seed is not None:
        require_count("seed", seed, minimum=0)


def require_cells(count: int) -> None:
    """Refuse a grid whose kriging weights would not fit in one worker's memory."""
    if count > MAX_TARGETS:
        raise InputError(
            f"Simulating {count:,} cells needs about {count * _BYTES_PER_TARGET / 1e9:.0f} GB; "
            f"the limit is {MAX_TARGETS:,} cells. Choose a coarser resolution or a smaller area."
        )


class Batch:
    """A few realisations, one in each row, of the values at the targets or of block means."""

    def __init__(self, targets: Targets, drawn: Realizations, streams: Streams) -> None:
        self._targets = targets
        self.drawn = drawn
        self.streams = streams

    @cached_property
    def values(self) -> np.ndarray:
        """The values at the targets, or the means of the blocks, in data units."""
        if self._targets.blocks is None:
            return self.drawn.values()
        return self.drawn.block_sums(len(self._targets.sizes)) / self._targets.sizes

    def above(self, threshold: float) -> np.ndarray:
        """True where `values` exceed the threshold."""
        at_points = self._targets.blocks is None
        return self.drawn.above(threshold) if at_points else self.values > threshold


def reduce_realizations(
    model: RandomField | JointFields,
    targets: Targets,
    function: Callable[[Batch, np.ndarray], Result],
    realizations: int,
    seed: int | None,
    n_jobs: int | None,
    series: int = 0,
) -> Iterator[Result]:
    """Yield ``function(batch, numbers)`` for each batch and the numbers of its realisations.

    The function may run on another machine. Realisation r has its own random stream and uses
    parameter set r modulo the number of sets, so it depends neither on how many are drawn nor on
    the worker. Each `series` gives independent realisations from the same seed.
    """
    job = _Job(targets, function, np.random.SeedSequence(seed).entropy, series, n_jobs)
    values = len(targets.table) * _count_fields(model)
    tasks = _tasks(realizations, model.count_parameter_sets(), values)
    workers = min(worker_count(n_jobs), len(tasks))
    if workers * values * _BYTES_PER_TARGET > _WORKING_BYTES:
        workers = 1  # one task at a time, which then has all cores
    each: Iterable[Iterable[Result]] = (job.run(model, task) for task in tasks)
    if workers > 1 or cluster_size():
        options: dict[str, Any] = {"n_jobs": workers, "label": "Simulating", "remote": True}
        each = parallel_map(_run_whole, tasks, shared=(model, job), **options)
    for results in each:
        yield from results


class _Task(NamedTuple):
    parameter_set: int
    batches: list[np.ndarray]  # the numbers of their realisations


def _tasks(realizations: int, sets: int, targets: int) -> list[_Task]:
    """Divide the realisations into tasks.

    Preparing a parameter set is slow, so each set is one task. It is split further only if some of
    a cluster's workers would otherwise be idle.
    """
    size = int(np.clip(_BATCH_VALUES // targets, 1, _MAX_BATCH))
    tasks = []
    shares = max(1, cluster_size() // sets)
    for parameter_set in range(min(sets, realizations)):
        numbers = np.arange(parameter_set, realizations, sets)
        batches = [numbers[part] for part in slices(len(numbers), size)]
        parts = slices(len(batches), -(-len(batches) // shares))
        tasks += [_Task(parameter_set, batches[part]) for part in parts]
    return tasks


@dataclass(frozen=True)
class _Job:
    targets: Targets
    function: Callable[[Batch, np.ndarray], Any]
    entropy: Any
    series: int
    n_jobs: int | None

    def run(self, model: RandomField | JointFields, task: _Task) -> Iterator[Any]:
        with single_threaded_blas():
            draw = partial(self._draw, model.sampler(self.targets, task.parameter_set, self.n_jobs))
        return parallel_map(draw, task.batches, n_jobs=self.n_jobs, label="Simulating")

    def _draw(self, sampler: Sampler, numbers: np.ndarray) -> Any:
        seeds = [np.random.SeedSequence(self.entropy, spawn_key=[self.series, r]) for r in numbers]
        streams = [np.random.Generator(np.random.SFC64(own)) for own in seeds]
        return self.function(Batch(self.targets, sampler(streams), streams), numbers)


def _run_whole(model: RandomField | JointFields, job: _Job, task: _Task) -> list[Any]:
    return list(job.run(model, task))


def _keep(batch: Batch, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return numbers, batch.values


def _require_room(realizations: int, size: int) -> None:
    if not size:
        raise InputError("There are no targets to simulate.")
    if realizations * size > MAX_KEPT_VALUES:
        raise InputError(
            f"Keeping {realizations:,} realisations of {size:,} values needs "
            f"{8 * realizations * size / 1e9:.0f} GB; the limit is {8 * MAX_KEPT_VALUES / 1e9:.0f} "
            "GB. Ask for fewer, or use map_exceedance, which does not keep them."
        )
