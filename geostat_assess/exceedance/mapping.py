"""Exceedance probabilities, and areas with their intervals."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.focus import focused, require_focus
from geostat_assess.exceedance.regions import Ranking, cutoff_of
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.support import Support
from geostat_assess.exceedance.tally import Draws, block_statistics, tally
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.predictive import require_threshold
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.simulation.conditional import require_cells, require_draws, require_kriging

_FEW_REALIZATIONS, _TAIL_REALIZATIONS = 100, 10


def map_exceedance(
    model: KrigingModel,
    grid: xr.Dataset,
    threshold: float,
    realizations: int = 500,
    seed: int | None = 0,
    *,
    focus: bool | str | None = "auto",
    support: Any = "point",
    region: str = "area-true",
    level: float = 0.9,
    n_jobs: int | None = None,
) -> Exceedance:
    """Map the probability of exceeding a threshold, and estimate the area that does.

    Parameters
    ----------
    model : fitted kriging model
    grid : Dataset
        If it has a ``zone`` variable (see `read_grid`), areas are also given by zone.
    threshold : float
        In data units. Exceedance is strict.
    realizations, seed, n_jobs
        As in `simulate`. Realisations are not kept.
    focus : "auto", True or False
        Censor the values up to half the lowest threshold; "auto" does so where cross-validation
        shows it to be sharper. It applies to point support and fitted variograms only.
    support : "point", "cell", or polygons as a path or GeoDataFrame
        Apply the threshold at cell centres, to the means of cells, or to those of polygons.
    region : str
        "area-true" has the expected area. "cutoff=0.5" takes that probability and above. "cost=3"
        has the least expected cost if a missed area costs 3 times a wrongly designated one.
        "inner" exceeds everywhere, and "outer" holds all that exceeds, with probability `level`.
    level : float
        Probability of the interval and of the credible regions.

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
        model,
        grid,
        [threshold],
        realizations,
        seed,
        focus=focus,
        support=support,
        region=region,
        level=level,
        n_jobs=n_jobs,
    )
    return results[threshold]


def map_exceedances(
    model: KrigingModel,
    grid: xr.Dataset,
    thresholds: Sequence[float],
    realizations: int = 500,
    seed: int | None = 0,
    *,
    focus: bool | str | None = "auto",
    support: Any = "point",
    region: str = "area-true",
    level: float = 0.9,
    n_jobs: int | None = None,
) -> dict[float, Exceedance]:
    """`map_exceedance` for several thresholds, from one model and one set of realisations."""
    thresholds = checked_thresholds(thresholds)
    require_options(realizations, seed, focus, region, level)
    require_kriging(model)
    draws = Draws(realizations, seed, model.n_jobs if n_jobs is None else n_jobs)
    cells = Cells.of(grid, model)
    require_cells(len(cells.table))
    units, zones = Support.of(support, cells, model), Zones.of(grid, cells)
    samples, distances = zones.nearest_sample(cells, model.locations_)
    sampling = {"samples": samples, "nearest_sample_m": distances * metres_per_unit(grid)}
    notes, original = cells.notes + units.notes, model
    if units.name == "point":
        model = focused(model, thresholds, focus, draws.n_jobs)
    notes += _focus_notes(original, model, cells, focus)
    probabilities, blocks = _probabilities(model, units, thresholds, draws)
    orders = {
        t: np.argsort(-p, kind="stable") for t, p in zip(thresholds, probabilities, strict=True)
    }
    results = {}
    for threshold, probability, own in zip(
        thresholds, probabilities, tally(model, units, zones, orders, draws), strict=True
    ):
        ranking = Ranking(
            units, probability, orders[threshold], own.first_below, own.last_above, level
        )
        designated = ranking.region(region)
        areas = _areas(zones, units, probability, designated.inside, own.areas, level).assign(
            **sampling
        )
        areas.insert(0, "threshold", float(threshold))
        results[threshold] = Exceedance(
            threshold=threshold,
            probability=units.raster(probability, "probability"),
            designated=designated,
            areas=areas,
            share_draws=own.areas[:, 0] / units.sizes.sum(),
            level=level,
            model=model,
            notes=notes
            + [f"Above {threshold:g}: {note}" for note in designated.notes]
            + _cautions(model, cells, threshold, realizations, level),
            support=units.name,
            blocks=None if blocks is None else blocks.assign(probability=probability),
            ranking=ranking,
        )
    return results


def require_options(
    realizations: int, seed: int | None, focus: Any, region: str, level: float
) -> None:
    """Check the options that need no data."""
    require_draws(realizations, seed)
    require_focus(focus)
    cutoff_of(region)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")


def checked_thresholds(thresholds: Sequence[float]) -> list[float]:
    """The distinct thresholds."""
    if np.ndim(thresholds) != 1 or not len(thresholds):
        raise InputError(f"thresholds must be a list of one or more numbers, not {thresholds!r}.")
    for threshold in thresholds:
        require_threshold(threshold)
    return list(dict.fromkeys(thresholds))


def _probabilities(
    model: KrigingModel, units: Support, thresholds: list[float], draws: Draws
) -> tuple[np.ndarray, pd.DataFrame | None]:
    """(thresholds, units) probabilities, which at points need no draws, and a table of blocks."""
    table = units.cells.table
    if units.name == "point":
        found = np.empty((len(thresholds), len(table)))
        for part, rows in model.pieces(table):
            found[:, rows] = part.exceedances(table.iloc[rows], thresholds, draws.n_jobs)
        return found, None
    mean, sd, found = block_statistics(model, units, thresholds, draws)
    names = table[["x", "y"]] if units.polygons is None else units.polygons[["name"]]
    return found, names.reset_index(drop=True).assign(
        area_km2=units.sizes * units.cell_km2, mean=mean, sd=sd
    )


def _areas(
    zones: Zones,
    units: Support,
    probability: np.ndarray,
    inside: np.ndarray,
    drawn: np.ndarray,
    level: float,
) -> pd.DataFrame:
    """The table for one threshold. A zone without cells has no area, and no share."""
    total, expected = (zones.total(units.parts, v) for v in (np.ones(len(inside)), probability))
    lower, upper = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)
    whole, km2 = np.where(total > 0, total, np.nan), units.cell_km2
    return pd.DataFrame(
        {
            "zone": zones.names,
            "total_km2": total * km2,
            "area_km2": expected * km2,
            "area_lower_km2": lower * km2,
            "area_upper_km2": upper * km2,
            "share": expected / whole,
            "share_lower": lower / whole,
            "share_upper": upper / whole,
            "region_km2": zones.total(units.parts, inside) * km2,
        }
    )


def _focus_notes(
    original: KrigingModel, model: KrigingModel, cells: Cells, focus: Any
) -> list[str]:
    pairs = zip(original.pieces(cells.table), model.pieces(cells.table), strict=True)
    levels = [new.censor_below for (old, _), (new, _) in pairs if new is not old]
    if not levels:
        reason = "point support, a fitted variogram, and enough samples on both sides of its level"
        return [f"No focus was applied: it needs {reason}."] if focus and focus != "auto" else []
    where = "" if isinstance(model, Kriging) else f" in {len(levels)} strata"
    return [
        f"The probabilities and areas come from a model that is focused{where}: it censors the "
        f"values up to {levels[0]:g}. The concentration map comes from the unfocused model."
    ]


def _cautions(
    model: KrigingModel, cells: Cells, threshold: float, realizations: int, level: float
) -> list[str]:
    notes, values = [], model.training_.values
    caps = [
        cap
        for part, _ in model.pieces(cells.table)
        for cap in part.parameters_.adjustments.caps.items()
    ]
    if not values.min() <= threshold <= values.max():
        notes.append(
            f"The threshold {threshold:g} lies beyond every sample ({values.min():g} to "
            f"{values.max():g}), so its probabilities are extrapolated from the model's tail."
        )
    if any(bound <= threshold < outlier for (_, outlier), bound in caps):
        notes.append(
            f"An outlier that exceeds {threshold:g} was capped below it. If it is real, the "
            "probabilities around it are too low."
        )
    enough = max(_FEW_REALIZATIONS, round(_TAIL_REALIZATIONS / (1 - level)))
    if realizations < enough:
        notes.append(
            f"An interval from {realizations} realisation(s) is unsteady and too narrow, and the "
            f"credible regions are crude. Use {enough:,} or more."
        )
    return notes
