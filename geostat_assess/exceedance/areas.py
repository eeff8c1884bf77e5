"""The table of the zones: affected area, people exposed, verdicts and means, with intervals."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import betaincinv

from geostat_assess.errors import InputError
from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.layout import Layout
from geostat_assess.grid.cells import Cells
from geostat_assess.model.random_field import RandomField
from geostat_assess.notes import Note
from geostat_assess.samples.locations import likelihood_weights

_ROUNDING = 1e-9


def area_table(
    layout: Layout,
    probability: np.ndarray,
    inside: np.ndarray,
    drawn: np.ndarray,
    level: float,
    max_share: float | None = None,
) -> pd.DataFrame:
    """Tabulate one event by zone. A zone without cells has area 0 and share NaN.

    `probability` and `inside`, the designated region, have a value for each cell or polygon.
    `drawn` holds the simulated amounts, with the shape (measures, realisations, zones).
    """
    zones = layout.zones
    parts = layout.support.parts
    total = zones.sizes(parts)
    expected = zones.total(parts, probability)
    lower, upper = interval(drawn[0], level)
    whole = np.where(total > 0, total, np.nan)
    km2 = layout.support.cell_km2
    columns = {
        "zone": zones.names,
        "total_km2": total * km2,
        "area_km2": expected * km2,
        "area_lower_km2": lower * km2,
        "area_upper_km2": upper * km2,
        "share": expected / whole,
        "share_lower": lower / whole,
        "share_upper": upper / whole,
        "region_km2": zones.total(parts, inside) * km2,
        **layout.sampling,
    }
    if max_share is not None:
        beyond = layout.sampling["share_not_applicable"]
        columns |= _verdicts(drawn[0] / whole, max_share, level, beyond)
    if layout.counted is not None:
        columns["exposed"] = zones.total(layout.counted, probability)
        columns["exposed_lower"], columns["exposed_upper"] = interval(drawn[1], level)
        columns["exposed_total"] = zones.sizes(layout.counted)
    return pd.DataFrame(columns)


def interval(drawn: np.ndarray, level: float) -> np.ndarray:
    """The lower and upper ends of the central interval of the realisations, which are the rows."""
    return np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0)


def mean_columns(drawn: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """The columns for the means of zones or blocks, from (realisations, zones or blocks) means."""
    lower, upper = interval(drawn, level)
    return {"mean": drawn.mean(axis=0, dtype=float), "mean_lower": lower, "mean_upper": upper}


def require_max_share(max_share: Any, level: float) -> None:
    """Refuse an allowed share that is not a fraction, or a level at which verdicts could clash."""
    if max_share is None:
        return
    if not (isinstance(max_share, Real) and 0 < float(max_share) < 1):
        raise InputError(
            f"max_share must lie between 0 and 1, such as 0.2 for a fifth, not {max_share!r}."
        )
    if level <= 0.5:
        raise InputError(
            f"Verdicts need a level above 0.5, such as 0.9, not {level!r}. Otherwise a zone could "
            "be both over and under."
        )


def _verdicts(
    shares: np.ndarray, max_share: float, level: float, beyond: np.ndarray
) -> dict[str, np.ndarray]:
    """Judge each zone by its affected shares in the realisations: (realisations, zones).

    No verdict is given on a zone of which more than half lies `beyond` the samples.
    """
    over = np.mean(shares > max_share + _ROUNDING, axis=0)
    over[np.isnan(shares[0])] = np.nan
    sure = [over >= level - _ROUNDING, 1 - over >= level - _ROUNDING]
    verdict = np.select([beyond > 0.5, *sure], ["undecided", "over", "under"], "undecided")
    return {"probability_over_share": over, "verdict": verdict}


def with_what_samples_missed(
    drawn: np.ndarray, layout: Layout, probability: np.ndarray, model: RandomField, limit: Limit
) -> tuple[np.ndarray, list[str]]:
    """Widen the simulated amounts, (measures, realisations, zones), for spots that no sample hit.

    If none of n samples is affected, a hot spot may still lie between them, however low their
    values are. Only the number of samples limits its size. The upper half of the simulated amounts
    is therefore raised to about the quantiles of the Jeffreys posterior for 0 hits in n. Likewise
    the lower half is lowered if all samples are affected. Each stratum is treated separately.
    Returns the amounts, and notes if they were widened.
    """
    support = layout.support
    levels = (drawn.argsort(axis=1, kind="stable").argsort(axis=1) + 0.5) / drawn.shape[1]
    notes = {}
    widened = drawn
    for part, survey in enumerate(model.surveys() if support.polygons is None else []):
        affected = limit.observed(survey.intervals)
        sides = np.unique(affected[~np.isnan(affected)])
        if len(sides) != 1 or limit.cut < 0 <= survey.values.min():
            continue
        all_affected = bool(sides[0])
        # An undecided non-detect may well be low, and a result such as ">100" may well be high.
        all_high = all_affected != limit.below
        leaning = survey.intervals.censored if all_high else survey.intervals.above
        inside = _cells_of_part(model, support.cells, part)
        outer = 1 - levels if all_affected else levels
        if (open_ := leaning & np.isnan(affected)).any():
            # Nothing bounds their values, so all land that is nearest to them may be on that side.
            near = inside & _nearest_to(support.cells, survey.locations.points, open_)
            most = np.array([[layout.zones.total(parts, near)] for parts in layout.measures])
            lacking = (most - (layout.totals - widened if all_affected else widened)).clip(0)
            reach = ((outer - 0.5) / 0.4).clip(0, 1)
            widened = widened + (-1 if all_affected else 1) * reach * lacking
            continue
        count = likelihood_weights(survey.locations.points[affected == sides[0]]).sum()
        other_side = 1 - probability[inside] if all_affected else probability[inside]
        # The Jeffreys posterior has a mean share of 0.5 / (count + 1). Add only the part of it
        # that the model's own probabilities do not already cover.
        lacking = 1 - other_side.sum() / max(len(other_side), 1) * 2 * (count + 1)
        shares = betaincinv(0.5, count + 0.5, outer) * (outer > 0.5) * max(lacking, 0)
        sizes = np.array([[layout.zones.total(parts, inside)] for parts in layout.measures])
        widened = widened + (-1 if all_affected else 1) * shares * sizes
        notes[all_affected] = _missed_note(limit, all_affected, len(model.surveys()) > 1)
    return drawn if widened is drawn else widened.clip(0, layout.totals), list(notes.values())


def _missed_note(limit: Limit, all_affected: bool, stratified: bool) -> Note:
    where = " of a stratum" if stratified else ""
    verb = "lie below" if limit.below else "exceed"
    if limit.below:
        what = "higher values" if all_affected else "low spots"
    else:
        what = "clean ground" if all_affected else "hot spots"
    return Note(
        f"{'Every' if all_affected else 'No'} sample{where} is known to {verb} "
        f"{limit.threshold:g}. The interval allows for {what} between the samples, which the map "
        "cannot place.",
        "missed by the samples",
        caution=True,
    )


def _nearest_to(cells: Cells, points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Whether the nearest of the points to each cell is one of the chosen."""
    tree = KDTree(points)
    return np.concatenate([chosen[tree.query(cells.points_of(rows))[1]] for rows in cells.tiles])


def _cells_of_part(model: RandomField, cells: Cells, part: int) -> np.ndarray:
    if len(model.surveys()) == 1:
        return np.ones(cells.count, dtype=bool)
    return np.concatenate([model.part_of(cells.table_of(rows)) == part for rows in cells.tiles])
