"""Plan new samples: map the present state, choose the sites, and forecast what they will gain."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.isotonic import isotonic_regression

from geostat_assess.errors import InputError, require_choice, require_count, require_threshold
from geostat_assess.exceedance.exposure import Counts
from geostat_assess.exceedance.mapping import map_exceedance
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.zones import Zones
from geostat_assess.grid.cells import Cells
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.notes import Note, as_note
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.planning.candidates import Candidates
from geostat_assess.planning.forecast import Errors, Forecaster
from geostat_assess.planning.land import Land
from geostat_assess.planning.result import SamplingPlan, aim_column
from geostat_assess.planning.siting import choose_sites
from geostat_assess.simulation import require_draws

AIMS = ("designation", "zones")
MOST_SAMPLES = 1_000
_REALIZATIONS = 500
_MOST_SIMULATED = 40_000  # cells; a larger grid is simulated more coarsely
# The number of points that stand for the land.
_POINTS_PER_SAMPLE, _POINTS_PER_ZONE = 10, 30
_FEWEST_POINTS, _MOST_POINTS = 2_400, 300_000
_ALIKE_UP_TO = 100  # new samples; such plans use the same points, and so begin with the same sites
# The number of candidates that are compared.
_FEWEST_CANDIDATES, _POINTS_PER_CANDIDATE, _CANDIDATES_PER_SITE = 1_200, 3, 5
# Random siting is averaged over several designs, with about this many sites in all.
_RANDOM_SITES, _FEWEST_DESIGNS, _MOST_DESIGNS = 300, 2, 12
_MOST_STEPS = 40
_COARSE = Note(
    "The present intervals come from realisations on a coarser grid, so they may differ a little "
    "from those of a map, most of all in small zones.",
    "coarse intervals",
)


def plan_samples(
    model: RandomField,
    grid: xr.Dataset,
    threshold: float,
    count: int,
    candidates: Any = None,
    *,
    aim: str = "designation",
    below: bool = False,
    weights: Any = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> SamplingPlan:
    """Choose where to take new samples, and forecast by how much they will improve the map.

    Each site is the one that adds most to the present samples and to the sites before it. The first
    k sites therefore serve as a plan for k samples.

    Parameters
    ----------
    model : RandomField
        A fitted model, as for `map_exceedance`.
    grid : xarray.Dataset
        The cells to assess, with the model's covariates and any ``zone`` variable.
    threshold : float
        In data units.
    count : int
        The number of new samples, up to 1,000.
    candidates : path, GeoDataFrame, DataFrame or array of shape (n, 2), optional
        Where samples can be taken: polygons of accessible land, or points such as unmonitored
        wells. A layer may have any CRS. A table's x and y are in the grid's CRS. Candidates
        outside the assessed cells, or at a sampled location, are left out with a note. Default:
        the centres of the assessed cells that hold no sample.
    aim : {"designation", "zones"}
        "designation" seeks the least misclassified land. "zones" seeks the narrowest intervals for
        the zones' shares, on average, or for the whole area's share if the grid has no zones.
    below : bool
        The threshold is a minimum, as for oxygen. Probabilities and shares are then those of
        values below it.
    weights : path, DataArray or array (y, x), or the name of a variable of the grid, optional
        Counts per cell, such as people, as for `map_exceedance`. Misclassified land then counts by
        its weight, and not by its area.
    seed : int or None
        Fixes the random draws. None gives new ones on every call.
    n_jobs : int, optional
        Number of workers for the present map. Default: the model's.

    Returns
    -------
    SamplingPlan
        ``sites`` has x, y and the expected gain, best first. ``curve`` has the expected errors
        against the number of new samples, and ``existing`` ranks the sampled locations.

    References
    ----------
    Bect, Ginsbourger, Li, Picheny and Vazquez (2012). Sequential design of computer experiments
    for the estimation of a probability of failure. Statistics and Computing 22, 773-793.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(["sqrt_dist"], transform="log").fit(meuse.X, meuse.y)
    >>> plan = ga.plan_samples(model, ga.datasets.load_meuse_grid(), threshold=500, count=5)
    >>> list(plan.sites.columns)
    ['x', 'y', 'gain', 'probability']
    """
    require_plan_options(threshold, count, aim, seed)
    require_random_field(model)
    cells = Cells.of(grid, model)
    places = Candidates.of(candidates, grid, cells, model.locations_, count)
    counts = None if weights is None else Counts.of(weights, grid, cells)
    stride = math.ceil((cells.count / _MOST_SIMULATED) ** 0.5)
    options: dict[str, Any] = {
        "below": below,
        "coarsen": "auto" if stride == 1 else stride,
        "n_jobs": n_jobs,
    }
    present = map_exceedance(model, grid, threshold, _REALIZATIONS, seed, **options)
    probability = present.probability.values[cells.assessed].astype(float)
    land = Land(cells, probability, counts.of_cells if counts else None, Zones.of(grid, cells))
    with single_threaded_blas():
        plan = _plan(present, land, places, count, aim, np.random.default_rng(seed))
    notes = counts.notes(counts.on(present.designated.support)) if counts else []
    # The map's note on coarse simulation offers an option that a plan does not have.
    notes += [_COARSE if as_note(note).kind == _COARSE.kind else note for note in present.notes]
    return replace(plan, notes=plan.notes + notes)


def require_plan_options(threshold: float, count: int, aim: str, seed: int | None) -> None:
    """Check the options that need no data."""
    require_threshold(threshold)
    require_count("The number of new samples", count)
    if count > MOST_SAMPLES:
        raise InputError(
            f"{count:,} new samples were asked for, and the limit is {MOST_SAMPLES:,}. Plan in "
            "stages, which also lets each stage use the results of the one before."
        )
    require_choice("aim", aim, AIMS)
    require_draws(_REALIZATIONS, seed)


def _plan(
    present: Exceedance,
    land: Land,
    places: Candidates,
    count: int,
    aim: str,
    random: np.random.Generator,
) -> SamplingPlan:
    model = present.model
    widths = (present.areas["share_upper"] - present.areas["share_lower"]).fillna(0).to_numpy()
    size = _POINTS_PER_SAMPLE * (len(model.locations_) + max(count, _ALIKE_UP_TO))
    size = min(max(size + _POINTS_PER_ZONE * len(widths), _FEWEST_POINTS), _MOST_POINTS)
    compared = max(_FEWEST_CANDIDATES, size // _POINTS_PER_CANDIDATE, _CANDIDATES_PER_SITE * count)
    shortlist = places.shortlist(land, compared, random)
    table = places.table_of(shortlist, land)
    aimed = widths if aim == "zones" else None
    chosen = shortlist[choose_sites(model, land.points(size, random), table, count, aimed)]

    designs = min(max(_RANDOM_SITES // count, _FEWEST_DESIGNS), _MOST_DESIGNS)
    others = [random.choice(len(places.points), count, replace=False) for _ in range(designs)]
    rows, positions = np.unique(np.concatenate([chosen, *others]), return_inverse=True)
    forecaster = Forecaster(model, land.points(size, random), places.table_of(rows, land), widths)
    curve, zones = _forecasts(forecaster, positions.reshape(-1, count), present, land)

    sites = pd.DataFrame(places.points[chosen], columns=["x", "y"])
    sites["gain"] = _gains(curve[curve["siting"] == "planned"], aim)
    sites["probability"] = land.probability[places.cells[chosen]]
    if (names := places.names_of(chosen)) is not None:
        sites["name"] = names
    existing = _ranking(model, forecaster.losses_without(model.locations_))
    return SamplingPlan(
        sites, curve, zones, existing, present, aim, len(places.points), places.notes
    )


def _forecasts(
    forecaster: Forecaster, designs: np.ndarray, present: Exceedance, land: Land
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curve and the table of zones. Of the (designs, count) sites, the first are planned."""
    steps = _steps(designs.shape[1])
    planned, *others = (forecaster.follow(sites, steps) for sites in designs)
    errors, widths = (np.mean(own, axis=0) for own in zip(*others, strict=True))
    curves = [
        _curve(present, land, steps, *planned).assign(siting="planned"),
        _curve(present, land, steps, errors, widths).assign(siting="random"),
    ]
    zones = present.areas[["zone", "share"]].assign(
        width=widths[0], width_planned=planned[1][-1], width_random=widths[-1]
    )
    return pd.concat(curves, ignore_index=True), zones


def _steps(count: int) -> np.ndarray:
    """The numbers of new samples to forecast for: all, or ever fewer as the curve flattens."""
    if count <= _MOST_STEPS:
        return np.arange(count + 1)
    rising = np.linspace(0, 1, _MOST_STEPS + 1) ** 2
    return np.arange(_MOST_STEPS + 1) + np.round(rising * (count - _MOST_STEPS)).astype(int)


def _curve(
    present: Exceedance, land: Land, steps: np.ndarray, shares: np.ndarray, widths: np.ndarray
) -> pd.DataFrame:
    """The forecasts in their units. They start from the errors of the present map in all cells."""
    probability, region = land.probability, present.designated
    wrong = np.abs(region.inside - probability)
    left = Errors(*shares.T)
    curve = pd.DataFrame({"siting": "", "added": steps})
    curve["misclassified_km2"] = left.misclassified * wrong.sum() * region.support.cell_km2
    if land.weights is not None:
        curve["misclassified_weight"] = left.misclassified_stakes * (land.weights @ wrong)
    curve["brier"] = left.brier * np.average(probability * (1 - probability), weights=land.weights)
    curve["width"] = widths[:, 0]
    assessed = present.areas["total_km2"].to_numpy()[1:] > 0
    if assessed.any():
        curve["zone_width"] = widths[:, 1:][:, assessed].mean(axis=1)
    return curve


def _gains(curve: pd.DataFrame, aim: str) -> np.ndarray:
    """What each site gains. If one gains more than those before it, they share their gains."""
    added = curve["added"].to_numpy()
    errors = np.interp(np.arange(added[-1] + 1), added, curve[aim_column(curve, aim)])
    return isotonic_regression(-np.diff(errors), y_min=0, increasing=False)


def _ranking(model: RandomField, losses: np.ndarray) -> pd.DataFrame:
    """The sampled locations, most valuable first. Each has the label of its first row."""
    survey = model.survey_
    table = survey.one_row_each(np.arange(len(survey.values)))[1][["x", "y"]]
    return table.assign(loss=losses).sort_values("loss", ascending=False, kind="stable")
