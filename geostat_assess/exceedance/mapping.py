"""The functions that map exceedance and estimate its area, and the checks of their arguments."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError, require_threshold
from geostat_assess.exceedance.areas import require_max_share
from geostat_assess.exceedance.assessment import assess, zone_means
from geostat_assess.exceedance.coarse import require_coarsening
from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.layout import Layout
from geostat_assess.exceedance.region_rules import cutoff_of
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.support import is_point, require_support
from geostat_assess.exceedance.tally import Draws
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.notes import Note
from geostat_assess.simulation import require_draws


def map_exceedance(
    model: RandomField,
    grid: xr.Dataset,
    threshold: float,
    realizations: int = 500,
    seed: int | None = 0,
    *,
    below: bool = False,
    weights: Any = None,
    max_share: float | None = None,
    focus: bool | str | None = "auto",
    support: Any = "point",
    region: str = "area-true",
    level: float = 0.9,
    coarsen: int | str = "auto",
    n_jobs: int | None = None,
) -> Exceedance:
    """Map the probability of exceeding a threshold, and estimate the area that exceeds it.

    The area is the sum of the cells' areas times their probabilities. Its interval comes from
    conditional simulation.

    Parameters
    ----------
    model : fitted kriging model
    grid : xarray.Dataset
        The cells to assess, with the model's covariates. If it has a ``zone`` variable (see
        `read_grid`), areas are also given by zone.
    threshold : float
        In data units. A value equal to the threshold does not exceed it.
    realizations : int
        Number of conditional simulations. They are not kept in memory.
    seed : int or None
        Fixes the realisations, whatever the number of workers. None gives new ones on every call.
    below : bool
        The threshold is a minimum, as for oxygen or pH. Probabilities, areas and regions are then
        those of values below it.
    weights : path, DataArray or array (y, x), or the name of a variable of the grid, optional
        Counts per cell, such as people or buildings. A raster or ``"polygons.gpkg#FIELD"`` in any
        CRS is summed into the cells by `read_counts`. The areas gain ``exposed``, the count on
        affected ground, with ``exposed_lower``, ``exposed_upper`` and ``exposed_total``.
    max_share : float, optional
        The share of a zone's area that may be affected, such as 0.2. The areas gain
        ``probability_over_share``, and a ``verdict``: "over" or "under" if that has at least the
        probability `level`. It is "undecided" otherwise, or if most of the zone lies beyond the
        samples.
    focus : "auto", True (or "on") or False (or "off")
        Refit the model with the values up to half the lowest threshold treated as non-detects, so
        that variation among low values does not shape the fit. "auto" does so if cross-validation
        shows that it improves the probabilities. If there are only a few hot spots, the background
        values are censored. It needs point support and a fitted variogram. `AutoKriging` is never
        refitted, since it has a focused part of its own.
    support : "point", "cell", or polygons as a path or GeoDataFrame
        Compare the threshold with point values, with cell means, or with polygon means.
    region : str
        The rule for the designated region. "area-true" takes the most probable cells until it has
        the expected area. "cutoff=0.5" takes the cells with at least that probability. "cost=3"
        minimises the expected cost if a missed area costs 3 times as much as a wrongly designated
        one. With probability `level`, all of the "inner" region exceeds, and the "outer" region
        contains all ground that exceeds.
    level : float
        Probability of the intervals, verdicts, and inner and outer regions, between 0 and 1.
    coarsen : "auto" or int
        Simulate one point in each square of this many cells a side. "auto" does so above about 2.5
        million cells. This affects only the intervals and the inner and outer regions; see
        docs/large-jobs.md. "auto" also assesses several points in each cell if the cell centres are
        too few, or too near the samples, to represent the area, and simulates the means of very
        many cells by tile.
    n_jobs : int, optional
        Number of workers. Default: the model's.

    Returns
    -------
    Exceedance
        The (y, x) probability map, each zone's affected area in km² and its mean in data units,
        with their intervals, and the designated region.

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
        below=below,
        weights=weights,
        max_share=max_share,
        focus=focus,
        support=support,
        region=region,
        level=level,
        coarsen=coarsen,
        n_jobs=n_jobs,
    )
    return results[threshold]


def map_exceedances(
    model: RandomField,
    grid: xr.Dataset,
    thresholds: Sequence[float],
    realizations: int = 500,
    seed: int | None = 0,
    *,
    below: bool = False,
    weights: Any = None,
    max_share: float | None = None,
    focus: bool | str | None = "auto",
    support: Any = "point",
    region: str = "area-true",
    level: float = 0.9,
    coarsen: int | str = "auto",
    with_maps: bool = False,
    n_jobs: int | None = None,
) -> dict[float, Exceedance]:
    """Run `map_exceedance` for several thresholds, with one model and one set of realisations.

    Parameters
    ----------
    model : fitted kriging model
    grid : xarray.Dataset
        The cells to assess, with the model's covariates. If it has a ``zone`` variable (see
        `read_grid`), areas are also given by zone.
    thresholds : list of float
        In data units. A value equal to a threshold does not exceed it.
    realizations : int
        Number of conditional simulations. They are not kept in memory.
    seed : int or None
        Fixes the realisations, whatever the number of workers. None gives new ones on every call.
    below : bool
        The threshold is a minimum, as for oxygen or pH. Probabilities, areas and regions are then
        those of values below it.
    weights : path, DataArray or array (y, x), or the name of a variable of the grid, optional
        Counts per cell, such as people or buildings. A raster or ``"polygons.gpkg#FIELD"`` in any
        CRS is summed into the cells by `read_counts`. The areas gain ``exposed``, the count on
        affected ground, with ``exposed_lower``, ``exposed_upper`` and ``exposed_total``.
    max_share : float, optional
        The share of a zone's area that may be affected, such as 0.2. The areas gain
        ``probability_over_share``, and a ``verdict``: "over" or "under" if that has at least the
        probability `level`. It is "undecided" otherwise, or if most of the zone lies beyond the
        samples.
    focus : "auto", True (or "on") or False (or "off")
        Refit the model with the values up to half the lowest threshold treated as non-detects, so
        that variation among low values does not shape the fit. "auto" does so if cross-validation
        shows that it improves the probabilities. If there are only a few hot spots, the background
        values are censored. It needs point support and a fitted variogram. `AutoKriging` is never
        refitted, since it has a focused part of its own.
    support : "point", "cell", or polygons as a path or GeoDataFrame
        Compare the threshold with point values, with cell means, or with polygon means.
    region : str
        The rule for the designated region. "area-true" takes the most probable cells until it has
        the expected area. "cutoff=0.5" takes the cells with at least that probability. "cost=3"
        minimises the expected cost if a missed area costs 3 times as much as a wrongly designated
        one. With probability `level`, all of the "inner" region exceeds, and the "outer" region
        contains all ground that exceeds.
    level : float
        Probability of the intervals, verdicts, and inner and outer regions, between 0 and 1.
    coarsen : "auto" or int
        Simulate one point in each square of this many cells a side. "auto" does so above about 2.5
        million cells. This affects only the intervals and the inner and outer regions; see
        docs/large-jobs.md. "auto" also assesses several points in each cell if the cell centres are
        too few, or too near the samples, to represent the area, and simulates the means of very
        many cells by tile.
    with_maps : bool
        Also give each result the ``maps`` of `predict_grid`. With `AutoKriging` that saves kriging
        the grid a second time.
    n_jobs : int, optional
        Number of workers. Default: the model's.

    Returns
    -------
    dict of float to Exceedance
        The result for each distinct threshold, in the order given.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse, grid = ga.datasets.load_meuse(), ga.datasets.load_meuse_grid()
    >>> model = ga.ExternalDriftKriging(["sqrt_dist"], transform="log").fit(meuse.X, meuse.y)
    >>> results = ga.map_exceedances(model, grid, [500, 1000], realizations=100, focus=False)
    >>> bool(results[500].areas.area_km2[0] > results[1000].areas.area_km2[0])
    True
    """
    limits = checked_limits(thresholds, below)
    require_support(support)
    require_options(realizations, seed, focus, region, level, max_share)
    focus = checked_focus(focus)
    require_coarsening(coarsen, is_point(support))
    require_random_field(model)
    draws = Draws(realizations, seed, model.n_jobs if n_jobs is None else n_jobs)
    layout = Layout.of(model, grid, support, coarsen, weights)
    original = model
    if is_point(support) and focus:
        model = model.focused(checked_thresholds(thresholds), focus != "auto", draws.n_jobs)
    # A focused model says nothing about low values, so the means must come from the other one.
    found = assess(model, layout, limits, draws, level, model is original, with_maps=with_maps)
    if with_maps and found.maps is None:
        original.count_parameter_sets()  # drawn now, so that a cluster receives the model once
        found = replace(found, maps=predict_grid(original, grid))
    if model is not original:
        found = replace(found, means=zone_means(original, layout, draws))
    found = replace(found, notes=focus_notes(original, model, focus) + found.notes)
    return {
        limit.threshold: found.result(position, model, limit, region, max_share)
        for position, limit in enumerate(limits)
    }


def require_options(
    realizations: int,
    seed: int | None,
    focus: Any,
    region: str,
    level: float,
    max_share: float | None = None,
) -> None:
    """Check the options that need no data."""
    require_draws(realizations, seed)
    checked_focus(focus)
    cutoff_of(region)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    require_max_share(max_share, level)


def checked_focus(focus: Any) -> bool | str:
    """The argument `focus` as "auto", True or False. The command line spells those on and off."""
    if focus not in ("auto", "on", "off", True, False, None):
        raise InputError(f"focus must be 'auto', 'on', 'off', True or False, not {focus!r}.")
    return "auto" if focus == "auto" else focus in ("on", True)


def checked_thresholds(thresholds: Sequence[float]) -> list[float]:
    """Check the thresholds and drop repeated ones, keeping their order."""
    if np.ndim(thresholds) != 1 or not len(thresholds):
        raise InputError(f"thresholds must be a list of one or more numbers, not {thresholds!r}.")
    for threshold in thresholds:
        require_threshold(threshold)
    return list(dict.fromkeys(thresholds))


def checked_limits(thresholds: Sequence[float], below: bool) -> list[Limit]:
    """Check the thresholds and their side, and return a limit for each distinct one."""
    if not isinstance(below, bool | np.bool_):
        raise InputError(
            f"below must be True or False, not {below!r}. Give the minimum as the threshold."
        )
    return [Limit(threshold, bool(below)) for threshold in checked_thresholds(thresholds)]


def focus_notes(original: RandomField, model: RandomField, focus: Any) -> list[str]:
    """Say that the areas come from a focused model, or why a requested focus was not applied."""
    if model is original:
        reason = "point support, a fitted variogram, and enough samples on both sides of its level"
        return (
            [Note(f"No focus was applied: it needs {reason}.", "no focus")]
            if focus and focus != "auto"
            else []
        )
    levels = model.focus_levels()
    where = f" in {len(levels)} strata" if len(levels) > 1 else ""
    shown = " or ".join(f"{level:g}" for level in sorted(set(levels)))
    return [
        Note(
            f"The probabilities and areas come from a model that is focused{where}: it censors the "
            f"values up to {shown}. The concentration map and the zones' means come from the "
            "unfocused model, and may not agree with them.",
            "focus",
        )
    ]
