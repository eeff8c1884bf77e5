"""Map where any, or all, of several correlated fields are beyond their limits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, listing, require_choice, require_threshold
from geostat_assess.exceedance.areas import area_table, with_what_samples_missed
from geostat_assess.exceedance.assessment import Assessment, assess
from geostat_assess.exceedance.coarse import MOST_IN_FULL, require_coarsening
from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.layout import Layout
from geostat_assess.exceedance.mapping import require_options
from geostat_assess.exceedance.region_rules import Ranking
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.exceedance.tally import Draws
from geostat_assess.grid.cells import masked
from geostat_assess.grid.geometry import grid_frame
from geostat_assess.joint.events import JointChances, JointLimits
from geostat_assess.joint.result import JointExceedance
from geostat_assess.models.cokriging.model import JointKriging, Marginal
from geostat_assess.notes import prefixed
from geostat_assess.simulation import require_cells

_COARSE_VALUES = 2_000_000  # points times fields that are simulated for a large grid


def map_joint_exceedance(
    model: JointKriging,
    grid: xr.Dataset,
    thresholds: Mapping[str, float] | float,
    realizations: int = 500,
    seed: int | None = 0,
    *,
    rule: str = "any",
    below: bool | Sequence[str] = False,
    weights: Any = None,
    max_share: float | None = None,
    region: str = "area-true",
    level: float = 0.9,
    coarsen: int | str = "auto",
    n_jobs: int | None = None,
) -> JointExceedance:
    """Map where any, or all, of several substances, layers or periods exceed their thresholds.

    The same realisations give each field's own result, the volume of layers and the change between
    periods. The thresholds apply to point values.

    Parameters
    ----------
    model : fitted JointKriging
    grid : xarray.Dataset
        The cells to assess, with the model's covariates. If it has a ``zone`` variable (see
        `read_grid`), areas are also given by zone.
    thresholds : dict of str to float, or float
        A threshold for some fields by name, or one for all, in data units. A field without one
        only helps to predict the others.
    realizations : int
        Number of conditional simulations. They are not kept in memory.
    seed : int or None
        Fixes the realisations, whatever the number of workers. None gives new ones on every call.
    rule : "any" or "all"
        Whether ground is affected if one field exceeds there, or only if all do.
    below : bool or list of str
        Whether the thresholds are minima, as for oxygen; or the fields for which they are.
    weights : path, name of a variable of the grid, or (y, x) array, optional
        Counts of people or buildings, as in `map_exceedance`.
    max_share : float, optional
        The share of a zone that may be affected. Each zone then gets a verdict.
    region : str
        The rule for the designated regions, as in `map_exceedance`.
    level : float
        Probability of the intervals and of the inner and outer regions, between 0 and 1.
    coarsen : "auto" or int
        Simulate one point in each square of this many cells a side, as in `map_exceedance`. "auto"
        does so if cells times fields exceed 2.5 million.
    n_jobs : int, optional
        Number of workers. Default: the model's.

    Returns
    -------
    JointExceedance
        The probability map, areas in km² and region of the joint event, with each field's own
        result in ``fields``, and the methods ``volumes`` and ``change``.

    References
    ----------
    Genz (1992), Numerical computation of multivariate normal probabilities.

    Examples
    --------
    >>> import numpy as np, pandas as pd, geostat_assess as ga
    >>> random = np.random.default_rng(0)
    >>> X = pd.DataFrame(random.uniform(0, 100, (40, 2)), columns=["x", "y"])
    >>> top = np.exp(X.x / 30 + random.normal(0, 0.5, 40))
    >>> Y = pd.DataFrame({"0-1 m": top, "1-3 m": top * random.lognormal(-1, 0.3, 40)})
    >>> joint = ga.JointKriging(variogram="exponential", transform="log").fit(X, Y)
    >>> result = ga.map_joint_exceedance(joint, ga.make_grid((0, 0, 100, 100), 5), 5, 100)
    >>> float(result.volumes([1, 2]).volume_m3[0].round(-3))
    9000.0
    """
    if not isinstance(model, JointKriging):
        raise InputError(
            f"model must be a fitted JointKriging, not {type(model).__name__}. For a single "
            "field, use map_exceedance."
        )
    check_is_fitted(model)
    limits = checked_joint_limits(model, thresholds, below)
    require_choice("rule", rule, ("any", "all"))
    require_options(realizations, seed, False, region, level, max_share)
    require_coarsening(coarsen, True)
    draws = Draws(realizations, seed, model.n_jobs if n_jobs is None else n_jobs)
    coarsen = _coarsening(grid, coarsen, len(model.fields_))
    layout = _joint_layout(model, list(limits), grid, coarsen, weights)
    found = _assess(model, layout, limits, rule, draws, level)
    fields = {}
    for position, (name, limit) in enumerate(limits.items()):
        marginal = model.marginal(name)
        means = found.means[:, model.fields_.index(name)]
        own = replace(found, layout=_own_layout(layout, marginal, grid, coarsen), means=means)
        fields[name] = own.result(position, marginal, limit, region, max_share)
    return _joint_result(model, found, fields, rule, region, max_share, draws.n_jobs)


def _joint_result(
    model: Any,
    found: Assessment,
    fields: dict[str, Exceedance],
    rule: str,
    region: str,
    max_share: float | None,
    n_jobs: int | None,
) -> JointExceedance:
    """The result for the joint event, which is the last that was assessed."""
    layout = found.layout
    support = layout.support
    probability = found.probabilities[-1]
    ranking = Ranking(support, probability, found.tallies[-1].extremes, found.level)
    designated = ranking.region(region)
    drawn = _widened_like_fields(found, list(fields.values()))
    areas = area_table(layout, probability, designated.inside, drawn, found.level, max_share)
    areas.insert(0, "threshold", math.nan)
    shared = layout.notes + found.notes
    caveats = [f"{name}: {own.caveat}" for name, own in fields.items() if own.caveat]
    return JointExceedance(
        threshold=math.nan,
        probability=support.raster(probability, "probability"),
        designated=designated,
        areas=areas,
        share_draws=drawn[0, :, 0] / support.sizes.sum(),
        level=found.level,
        model=model,
        notes=shared + designated.notes + _field_notes(fields, shared),
        support=support.name,
        blocks=None,
        ranking=ranking,
        caveat=" ".join(caveats) or None,
        below=all(own.below for own in fields.values()),
        max_share=max_share,
        applicable=layout.applicable,
        area_draws=drawn[0] * support.cell_km2,
        thresholds={name: own.threshold for name, own in fields.items()},
        rule=rule,
        fields=fields,
        n_jobs=n_jobs,
    )


def checked_joint_limits(model: JointKriging, thresholds: Any, below: Any) -> dict[str, Limit]:
    """Check the arguments `thresholds` and `below`, and return each field's limit."""
    if isinstance(thresholds, pd.Series):
        thresholds = thresholds.to_dict()
    if np.isscalar(thresholds):
        thresholds = dict.fromkeys(model.fields_, thresholds)
    if not isinstance(thresholds, Mapping) or not thresholds:
        raise InputError(
            f"thresholds must be one number, or a dict with a number for some of "
            f"{listing(map(repr, model.fields_))}, not {thresholds!r}."
        )
    model.positions(list(thresholds))
    for name, threshold in thresholds.items():
        require_threshold(threshold, f"The threshold of {name!r}")
    if isinstance(below, bool | np.bool_):
        below = list(thresholds) if below else []
    if not isinstance(below, list | tuple | set) or not all(name in thresholds for name in below):
        raise InputError(
            f"below must be True, False, or a list of some of {listing(map(repr, thresholds))}, "
            f"not {below!r}."
        )
    return {name: Limit(threshold, name in below) for name, threshold in thresholds.items()}


def _coarsening(grid: xr.Dataset, coarsen: int | str, fields: int) -> int | str:
    """The argument `coarsen` of one field that keeps the simulation of all within memory."""
    grid_frame(grid)
    values = int(np.count_nonzero(masked(grid))) * fields
    if coarsen != "auto":
        require_cells(values // int(coarsen) ** 2)
    elif values > MOST_IN_FULL:
        return math.ceil((values / _COARSE_VALUES) ** 0.5)
    return coarsen


def _joint_layout(
    model: JointKriging, fields: list[str], grid: xr.Dataset, coarsen: int | str, weights: Any
) -> Layout:
    """The layout of the best sampled of some fields, but with the locations of all fields."""
    sampled = model.marginal(model.sites_.names[min(model.positions(fields))])
    sampled.locations_ = model.locations_
    return Layout.of(sampled, grid, "point", coarsen, weights)


def _own_layout(layout: Layout, marginal: Marginal, grid: xr.Dataset, coarsen: Any) -> Layout:
    """The layout, with what it says about the samples restricted to those of one field."""
    if len(marginal.locations_) == len(marginal.joint.locations_):
        return layout
    own = Layout.of(marginal, grid, "point", coarsen)
    kind = "not applicable"
    notes = [note for note in layout.notes if getattr(note, "kind", "") != kind]
    notes += [note for note in own.notes if getattr(note, "kind", "") == kind]
    return replace(layout, sampling=own.sampling, applicable=own.applicable, notes=notes)


def _assess(
    model: Any, layout: Layout, limits: dict[str, Limit], rule: str, draws: Draws, level: float
) -> Assessment:
    """Assess each field's limit, and last the joint event."""
    columns = [model.fields_.index(name) for name in limits]
    each = list(limits.values())
    events: Any = [JointLimits([n], [limit], rule) for n, limit in zip(columns, each, strict=True)]
    events.append(JointLimits(columns, each, rule))
    return assess(model, layout, events, draws, level, chances=JointChances(events, draws.n_jobs))


def _widened_like_fields(found: Assessment, fields: list[Exceedance]) -> np.ndarray:
    """The joint event's amounts, widened by as much as any field's for what its samples missed."""
    added = []
    for result, probability, own in zip(fields, found.probabilities, found.tallies, strict=False):
        limit = Limit(result.threshold, result.below)
        wide, _ = with_what_samples_missed(
            own.amounts, found.layout, probability, result.model, limit
        )
        added.append(np.sort(wide - own.amounts, axis=1))
    by_rank = np.max(added, axis=0).clip(min=0) + np.min(added, axis=0).clip(max=0)
    amounts = found.tallies[-1].amounts
    ranks = amounts.argsort(axis=1, kind="stable").argsort(axis=1)
    return (amounts + np.take_along_axis(by_rank, ranks, axis=1)).clip(0, found.layout.totals)


def _field_notes(fields: dict[str, Exceedance], shared: list[str]) -> list[str]:
    """The fields' other notes. One that is not about all of them begins with the field's name."""
    notes = []
    for name, result in fields.items():
        for note in result.notes:
            if note not in shared and not note.endswith(tuple(result.designated.notes)):
                everywhere = all(note in other.notes for other in fields.values())
                notes.append(note if everywhere else prefixed(f"{name}: ", note))
    return list(dict.fromkeys(notes))
