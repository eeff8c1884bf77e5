"""Map exceedance probabilities, estimate areas with intervals, and note the limits of both."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, require_threshold
from geostat_assess.exceedance.areas import Zones, area_table, with_what_samples_missed
from geostat_assess.exceedance.coarse import CoarseGrid, require_coarsening, stride_for
from geostat_assess.exceedance.region_rules import Ranking, cutoff_of
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.support import Support, is_point, points_per_side, require_support
from geostat_assess.exceedance.tally import Draws, PointChances, Tally, block_chances, tally
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.notes import Note, prefixed
from geostat_assess.simulation import require_draws

_FEW_REALIZATIONS = 100
_TAIL_REALIZATIONS = 10
_MANY_UNDECIDED = 0.05  # share of the locations


class _Assessment(NamedTuple):
    probabilities: np.ndarray  # (thresholds, cells or polygons)
    tallies: list[Tally]
    blocks: pd.DataFrame | None
    notes: list[str]


def map_exceedance(
    model: RandomField,
    grid: xr.Dataset,
    threshold: float,
    realizations: int = 500,
    seed: int | None = 0,
    *,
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
    focus : "auto", True (or "on") or False (or "off")
        Refit the model with the values up to half the lowest threshold treated as non-detects, so
        that variation among low values does not shape the fit. "auto" does so if cross-validation
        shows that it improves the probabilities. If there are only a few hot spots, the background
        values are censored. It needs point support and a fitted variogram.
    support : "point", "cell", or polygons as a path or GeoDataFrame
        Compare the threshold with point values, with cell means, or with polygon means.
    region : str
        The rule for the designated region. "area-true" takes the most probable cells until it has
        the expected area. "cutoff=0.5" takes the cells with at least that probability. "cost=3"
        minimises the expected cost if a missed area costs 3 times as much as a wrongly designated
        one. With probability `level`, all of the "inner" region exceeds, and the "outer" region
        contains all ground that exceeds.
    level : float
        Probability of the area intervals and of the inner and outer regions, between 0 and 1.
    coarsen : "auto" or int
        Simulate one point in each square of this many cells a side. "auto" does so above about 2.5
        million cells. This affects only the intervals and the inner and outer regions; see
        docs/large-jobs.md. "auto" also assesses several points in each cell if the cell centres are
        too few, or too near the samples, to represent the area.
    n_jobs : int, optional
        Number of workers. Default: the model's.

    Returns
    -------
    Exceedance
        The (y, x) probability map, the areas in km² with their intervals, and the designated
        region.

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
    focus: bool | str | None = "auto",
    support: Any = "point",
    region: str = "area-true",
    level: float = 0.9,
    coarsen: int | str = "auto",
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
    focus : "auto", True (or "on") or False (or "off")
        Refit the model with the values up to half the lowest threshold treated as non-detects, so
        that variation among low values does not shape the fit. "auto" does so if cross-validation
        shows that it improves the probabilities. If there are only a few hot spots, the background
        values are censored. It needs point support and a fitted variogram.
    support : "point", "cell", or polygons as a path or GeoDataFrame
        Compare the threshold with point values, with cell means, or with polygon means.
    region : str
        The rule for the designated region. "area-true" takes the most probable cells until it has
        the expected area. "cutoff=0.5" takes the cells with at least that probability. "cost=3"
        minimises the expected cost if a missed area costs 3 times as much as a wrongly designated
        one. With probability `level`, all of the "inner" region exceeds, and the "outer" region
        contains all ground that exceeds.
    level : float
        Probability of the area intervals and of the inner and outer regions, between 0 and 1.
    coarsen : "auto" or int
        Simulate one point in each square of this many cells a side. "auto" does so above about 2.5
        million cells. This affects only the intervals and the inner and outer regions; see
        docs/large-jobs.md. "auto" also assesses several points in each cell if the cell centres are
        too few, or too near the samples, to represent the area.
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
    thresholds = checked_thresholds(thresholds)
    require_support(support)
    require_options(realizations, seed, focus, region, level)
    focus = checked_focus(focus)
    require_coarsening(coarsen, is_point(support))
    require_random_field(model)
    draws = Draws(realizations, seed, model.n_jobs if n_jobs is None else n_jobs)
    cells = Cells.of(grid, model)
    stride = stride_for(cells.assessed, coarsen, is_point(support))
    zones = Zones.of(grid, cells)
    coarse = CoarseGrid.of(cells, zones, stride) if stride > 1 else None
    side = points_per_side(cells, model.locations_) if coarsen == "auto" and not coarse else 1
    resolved = Support.of(support, cells, model, coarse.targets if coarse else None, side)
    samples, distances = zones.nearest_sample(cells, model.locations_)
    sampling = {"samples": samples, "nearest_sample_m": distances * metres_per_unit(grid)}
    original = model
    if resolved.name == "point" and focus:
        model = model.focused(thresholds, focus != "auto", draws.n_jobs)
    probabilities, tallies, blocks, remarks = _assess(
        model, resolved, zones, coarse, thresholds, draws
    )
    notes = cells.notes + resolved.notes + focus_notes(original, model, focus) + remarks
    results = {}
    for threshold, probability, own in zip(thresholds, probabilities, tallies, strict=True):
        ranking = Ranking(resolved, probability, own.extremes, level)
        designated = ranking.region(region)
        drawn, missed = with_what_samples_missed(
            own.areas, zones, resolved, probability, model, threshold
        )
        areas = area_table(zones, resolved, probability, designated.inside, drawn, level)
        areas.insert(0, "threshold", float(threshold))
        results[threshold] = Exceedance(
            threshold=threshold,
            probability=resolved.raster(probability, "probability"),
            designated=designated,
            areas=areas.assign(**sampling),
            share_draws=drawn[:, 0] / resolved.sizes.sum(),
            level=level,
            model=model,
            notes=notes
            + [prefixed(f"Above {threshold:g}: ", note) for note in designated.notes]
            + threshold_notes(model, threshold, realizations, level)
            + missed,
            support=resolved.name,
            blocks=None if blocks is None else blocks.assign(probability=probability),
            ranking=ranking,
            caveat=undecided_caveat(model, threshold),
        )
    return results


def require_options(
    realizations: int, seed: int | None, focus: Any, region: str, level: float
) -> None:
    """Check the options that need no data."""
    require_draws(realizations, seed)
    checked_focus(focus)
    cutoff_of(region)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")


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
            f"values up to {shown}. The concentration map comes from the unfocused model.",
            "focus",
        )
    ]


def undecided_caveat(model: RandomField, threshold: float) -> str | None:
    """A warning for the area if, at many locations, a limit hides whether the value exceeds."""
    known = model.survey_.intervals
    undecided = np.isnan(known.exceeding(threshold))
    if undecided.mean() < _MANY_UNDECIDED:
        return None
    below = (undecided & known.above).sum() < undecided.sum() / 2
    where = "below the detection limit" if below else "above the highest measurable value"
    return (
        f"The threshold lies {where} at {undecided.sum():,} of {len(undecided):,} locations, so "
        "the samples cannot settle the area. The interval spans what they allow, and the estimate "
        "is only a guess within it."
    )


def threshold_notes(
    model: RandomField, threshold: float, realizations: int, level: float
) -> list[str]:
    """Warn of a threshold outside the range of the samples, and of too few realisations."""
    notes: list[str] = []
    values = model.survey_.intervals.values
    if not values.min() <= threshold <= values.max():
        notes.append(
            Note(
                f"The threshold {threshold:g} lies beyond every sample ({values.min():g} to "
                f"{values.max():g}), so its probabilities are extrapolated from the model's tail.",
                "extrapolated threshold",
                caution=True,
            )
        )
    enough = max(_FEW_REALIZATIONS, round(_TAIL_REALIZATIONS / (1 - level)))
    if realizations < enough:
        notes.append(
            Note(
                f"An interval from {realizations} realisation(s) is unsteady and too narrow, and "
                f"the credible regions are crude. Use {enough:,} or more.",
                "few realisations",
                caution=True,
            )
        )
    return notes


def _assess(
    model: RandomField,
    support: Support,
    zones: Zones,
    coarse: CoarseGrid | None,
    thresholds: list[float],
    draws: Draws,
) -> _Assessment:
    # Draw the parameter sets now, or else every worker of a cluster would draw them again.
    """Compute the probabilities on the support, and the exceeding areas of each realisation."""
    model.count_parameter_sets()
    chances = PointChances(thresholds, draws.n_jobs)
    blocks = None
    if coarse is not None:
        return _assess_coarsely(model, support, zones, coarse, chances, draws)
    if support.points_per_cell > 1:
        each = chances(model, support.targets.table)
        probabilities = each.reshape(len(thresholds), -1, support.points_per_cell).mean(axis=2)
    elif support.name == "point":
        probabilities = chances.of_cells(model, support.cells)
    else:
        probabilities, blocks = block_chances(model, support, thresholds, draws)
    tallies = tally(model, support, zones, dict(zip(thresholds, probabilities, strict=True)), draws)
    return _Assessment(probabilities, tallies, blocks, [])


def _assess_coarsely(
    model: RandomField,
    support: Support,
    zones: Zones,
    coarse: CoarseGrid,
    chances: PointChances,
    draws: Draws,
) -> _Assessment:
    # This fills the model's caches. If they changed later, a cluster would be sent the model twice.
    """Compute the probabilities in every cell, but simulate on the coarse grid only."""
    chances, notes = chances.cheapest(model, coarse.targets.table)
    # Simulating first frees its working memory before the probabilities are allocated.
    drawn = coarse.draw(model, chances.thresholds, draws)
    probabilities = chances.of_cells(model, support.cells)
    tallies = []
    rough = chances(model, coarse.targets.table)
    total = zones.total(support.parts, support.sizes)
    for areas, exact, approximate in zip(drawn, probabilities, rough, strict=True):
        shift = zones.total(support.parts, exact) - coarse.expected(approximate)
        tallies.append(Tally((areas + shift).clip(0, total), None))
    return _Assessment(probabilities, tallies, None, [coarse.note, *notes])
