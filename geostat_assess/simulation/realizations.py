"""Realisations that are kept."""

from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.model.realizations import Targets
from geostat_assess.simulation.conditional import (
    Batch,
    reduce_realizations,
    require_draws,
)

MAX_KEPT_VALUES = 1_000_000_000


def simulate(
    model: RandomField,
    targets: Any,
    realizations: int = 100,
    seed: int | None = 0,
    *,
    n_jobs: int | None = None,
) -> xr.DataArray:
    """Draw maps that honour the samples and vary as the model says the truth may.

    Parameters
    ----------
    model : fitted kriging model
    targets : grid Dataset, or points as in `predict`
    realizations : int
    seed : int or None
        Fixes each realisation, whatever the number of workers or of other realisations. None
        gives new ones on every call.
    n_jobs : int, optional
        Number of threads. Default: the model's.

    Returns
    -------
    DataArray
        In data units: (realization, y, x) for a grid, with NaN in cells that are not assessed, or
        (realization, point). To get exceedance areas without keeping the maps, use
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
    require_random_field(model)
    cells = Cells.of(targets, model) if isinstance(targets, xr.Dataset) else None
    table = cells.table if cells else model.named(targets)
    columns = np.flatnonzero(cells.assessed) if cells else np.arange(len(table))
    size = cells.assessed.size if cells else len(table)
    _require_room(realizations, size)
    kept = np.full((realizations, size), np.nan)
    where = Targets(table, cells.step if cells else None)
    n_jobs = model.n_jobs if n_jobs is None else n_jobs
    for numbers, values in reduce_realizations(model, where, _keep, realizations, seed, n_jobs):
        kept[numbers[:, None], columns] = values
    coords: dict[Any, Any] = {"realization": np.arange(realizations)}
    if cells is None:
        coords |= {"x": ("point", table["x"].to_numpy()), "y": ("point", table["y"].to_numpy())}
        return xr.DataArray(kept, coords, ("realization", "point"), name="simulation")
    shaped = kept.reshape(realizations, *cells.assessed.shape)
    coords |= dict(cells.frame.coords)
    return xr.DataArray(
        shaped, coords, ("realization", "y", "x"), "simulation", {"notes": cells.notes}
    )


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
