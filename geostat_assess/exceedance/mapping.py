"""Exceedance probabilities, and areas with their intervals."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.regions import area_true_region
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import cell_area_km2, metres_per_unit
from geostat_assess.grid.prediction import require_fitted
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.predictive import require_threshold
from geostat_assess.simulation.conditional import Simulator, require_simulation

_FEW_REALIZATIONS = 100


def map_exceedance(
    model: Kriging,
    grid: xr.Dataset,
    threshold: float,
    realizations: int = 500,
    seed: int | None = 0,
    *,
    level: float = 0.9,
    n_jobs: int | None = None,
) -> Exceedance:
    """Map the probability of exceeding a threshold, and estimate the area that does.

    Parameters
    ----------
    model : fitted OrdinaryKriging or ExternalDriftKriging
    grid : Dataset
        If it has a ``zone`` variable (see `read_grid`), areas are also given by zone.
    threshold : float
        In data units. Exceedance is strict.
    realizations, seed, n_jobs
        As in `simulate`. Realisations give the interval only, and are not kept.
    level : float
        Probability of the interval.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(drift=["sqrt_dist", "ffreq"]).fit(meuse.X, meuse.y)
    >>> result = ga.map_exceedance(model, ga.datasets.load_meuse_grid(), threshold=500)
    >>> round(float(result.areas.share[0]), 1)
    0.2
    """
    require_threshold(threshold)
    results = map_exceedances(
        model, grid, [threshold], realizations, seed, level=level, n_jobs=n_jobs
    )
    return results[threshold]


def map_exceedances(
    model: Kriging,
    grid: xr.Dataset,
    thresholds: Sequence[float],
    realizations: int = 500,
    seed: int | None = 0,
    *,
    level: float = 0.9,
    n_jobs: int | None = None,
) -> dict[float, Exceedance]:
    """`map_exceedance` for several thresholds, from one set of realisations."""
    require_simulation(model, realizations, seed)
    thresholds = checked_thresholds(thresholds, level)
    require_fitted(model)
    cells = Cells.of(grid, model)
    zones = Zones.of(grid, cells)
    simulator = Simulator(
        model, cells.table, cells.step, model.n_jobs if n_jobs is None else n_jobs
    )
    margins = [simulator.predictive.margin(threshold) for threshold in thresholds]

    def count(errors: np.ndarray) -> np.ndarray:
        return np.array([zones.count_above(errors, margin) for margin in margins])

    counts = np.concatenate(list(simulator.reduce(count, realizations, seed)), axis=1)
    cell_km2, area_notes = cell_area_km2(cells.frame, *cells.points.T)
    samples, distances = zones.nearest_sample(cells, model.locations_)
    sampling = {"samples": samples, "nearest_sample_m": distances * metres_per_unit(grid)}
    results = {}
    for threshold, exceeding in zip(thresholds, counts, strict=True):
        probability = simulator.predictive.exceedance(threshold)
        region, region_notes = area_true_region(probability)
        areas = _areas(zones, probability, region, exceeding, cell_km2, level).assign(**sampling)
        areas.insert(0, "threshold", float(threshold))
        results[threshold] = Exceedance(
            threshold,
            cells.raster(probability, "probability"),
            cells.raster(region.astype(np.uint8), "region", 255),
            areas,
            exceeding[:, 0] / len(probability),
            level,
            model,
            cells.notes + area_notes + region_notes + _cautions(model, threshold, realizations),
        )
    return results


def checked_thresholds(thresholds: Sequence[float], level: float) -> list[float]:
    """The distinct thresholds, after checking them and the level of the interval."""
    if np.ndim(thresholds) != 1 or not len(thresholds):
        raise InputError(f"thresholds must be a list of one or more numbers, not {thresholds!r}.")
    for threshold in thresholds:
        require_threshold(threshold)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    return list(dict.fromkeys(thresholds))


def _areas(
    zones: Zones,
    probability: np.ndarray,
    region: np.ndarray,
    exceeding: np.ndarray,
    cell_km2: float,
    level: float,
) -> pd.DataFrame:
    """The table for one threshold. A zone without cells has no area, and no share."""
    cells, expected = zones.total(), zones.total(probability)
    lower, upper = np.quantile(exceeding, [(1 - level) / 2, (1 + level) / 2], axis=0)
    whole = np.where(cells > 0, cells, np.nan)
    return pd.DataFrame(
        {
            "zone": zones.names,
            "total_km2": cells * cell_km2,
            "area_km2": expected * cell_km2,
            "area_lower_km2": lower * cell_km2,
            "area_upper_km2": upper * cell_km2,
            "share": expected / whole,
            "share_lower": lower / whole,
            "share_upper": upper / whole,
            "region_km2": zones.total(region) * cell_km2,
        }
    )


def _cautions(model: Kriging, threshold: float, realizations: int) -> list[str]:
    notes, (lowest, highest) = [], model.value_range_
    if not lowest <= threshold <= highest:
        notes.append(
            f"The threshold {threshold:g} lies beyond every sample ({lowest:g} to {highest:g}), so "
            "its probabilities are extrapolated from the model's tail."
        )
    if realizations < _FEW_REALIZATIONS:
        notes.append(
            f"An interval from {realizations} realisation(s) is unsteady and too narrow. Use "
            f"{_FEW_REALIZATIONS} or more."
        )
    return notes
