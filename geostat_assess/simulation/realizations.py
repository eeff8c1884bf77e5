"""Realisations that are kept."""

from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.simulation.conditional import Simulator, require_simulation

MAX_KEPT_VALUES = 1_000_000_000


def simulate(
    model: Kriging,
    targets: Any,
    realizations: int = 100,
    seed: int | None = 0,
    *,
    n_jobs: int | None = None,
) -> xr.DataArray:
    """Draw maps that honour the samples and vary as the model says the truth may.

    Parameters
    ----------
    model : fitted OrdinaryKriging or ExternalDriftKriging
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
    require_simulation(model, realizations, seed)
    cells = Cells.of(targets, model) if isinstance(targets, xr.Dataset) else None
    points = model.targets(targets)[0] if cells is None else np.empty((0, 2))
    size = len(points) if cells is None else cells.assessed.size
    _require_room(realizations, size)
    n_jobs = model.n_jobs if n_jobs is None else n_jobs
    if cells is None:
        simulator = Simulator(model, targets, None, n_jobs)
    else:
        simulator = Simulator(model, cells.table, cells.step, n_jobs)
    kept, done = np.full((realizations, size), np.nan), 0
    for batch in simulator.reduce(simulator.predictive.values, realizations, seed):
        kept[done : done + len(batch), slice(None) if cells is None else cells.assessed.ravel()] = (
            batch
        )
        done += len(batch)
    coords: dict[Any, Any] = {"realization": np.arange(realizations)}
    if cells is None:
        coords |= {"x": ("point", points[:, 0]), "y": ("point", points[:, 1])}
        return xr.DataArray(kept, coords, ("realization", "point"), name="simulation")
    shaped = kept.reshape(realizations, *cells.assessed.shape)
    coords |= dict(cells.frame.coords)
    return xr.DataArray(
        shaped, coords, ("realization", "y", "x"), "simulation", {"notes": cells.notes}
    )


def _require_room(realizations: int, size: int) -> None:
    if not size:
        raise InputError("There are no targets to simulate.")
    if realizations * size > MAX_KEPT_VALUES:
        raise InputError(
            f"Keeping {realizations:,} realisations of {size:,} values needs "
            f"{8 * realizations * size / 1e9:.0f} GB; the limit is {8 * MAX_KEPT_VALUES / 1e9:.0f} "
            "GB. Ask for fewer, or use map_exceedance, which does not keep them."
        )
