"""Combine several measurements of one well or location."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_choice
from geostat_assess.io.names import lookalike_notes, name_lines, remark
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.io.spatial.crs import unit_length
from geostat_assess.io.tables.numbers import is_missing
from geostat_assess.samples.intervals import Intervals, informative_rows
from geostat_assess.samples.locations import Locations

RULES = ("mean", "median", "maximum", "latest", "yearly-maxima")
_RULES_BY_DATE = ("latest", "yearly-maxima")
# In metres. A row farther than this from its well's median location is probably from another well
# of the same name, and is refused.
WELL_RADIUS = 1000


def check_rule(rule: str | None, date: str | None, has_periods: bool) -> None:
    """Refuse an unknown rule, a rule or a period that lacks dates, and dates that nothing uses."""
    if rule is not None:
        require_choice("merge", rule, RULES)
    if date is None and (has_periods or rule in _RULES_BY_DATE):
        user = "period= (--period)" if has_periods else f"merge={rule!r} (--merge {rule})"
        raise InputError(f"{user} needs a column of dates. Name it with date= (--date).")
    if date is not None and not (has_periods or rule in _RULES_BY_DATE):
        raise InputError(
            "date= (--date) has no effect by itself. Add period= (--period 2020..2023) or merge= "
            "(--merge latest or yearly-maxima), or leave it out."
        )


def with_well_locations(samples: Samples, wells: pd.Series | None) -> tuple[Samples, np.ndarray]:
    """Move the rows of each well to their median location.

    Also returns a number for each row that identifies its well or, without one, its location.
    """
    x, y = samples.points
    groups = pd.factorize(pd.factorize(x)[0] * np.int64(len(y)) + pd.factorize(y)[0])[0]
    if wells is None:
        return samples, groups
    groups = pd.factorize(_well_groups(wells, groups))[0]
    return _common_locations(samples, groups, wells), groups


def merge_rows(
    samples: Samples, groups: np.ndarray, rule: str | None, dates: pd.Series | None
) -> Samples:
    """Reduce each group to one row, or to one a year. The models compute means themselves."""
    if rule == "yearly-maxima" and dates is not None:
        groups = dates.groupby([groups, dates.dt.year]).ngroup().to_numpy()
        rule = "yearly maximum"
    if rule in (None, "mean") or groups.max() + 1 == len(groups):
        return samples
    return _reduce(samples, groups, str(rule), dates if rule == "latest" else None)


def _well_groups(wells: pd.Series, locations: np.ndarray) -> np.ndarray:
    """Number the rows by well.

    A row without a name, as below a merged cell, joins the well at its location if there is only
    one.
    """
    codes = pd.Series(pd.factorize(wells)[0], wells.index).mask(is_missing(wells))
    lowest, highest = (codes.groupby(locations).transform(end) for end in ("min", "max"))
    codes = codes.fillna(lowest.where(lowest == highest))
    return np.where(codes.isna(), locations, len(locations) + codes.fillna(0).astype(int))


def _common_locations(samples: Samples, groups: np.ndarray, wells: pd.Series) -> Samples:
    own = samples.X[["x", "y"]]
    common = own.groupby(groups).transform("median")
    shift = np.hypot(common.x - own.x, common.y - own.y) * unit_length(samples.crs)
    if shift.max() > WELL_RADIUS:
        name = wells[shift.idxmax()]
        raise InputError(
            f"{samples.source}, {name_lines(wells.index[wells == name])}: the rows of well "
            f"{name!r} lie up to {shift.max():,.0f} m from their middle. Correct the coordinates, "
            "or give different wells different names."
        )
    notes = lookalike_notes(wells.unique(), f"Column {wells.name!r}")
    notes += remark(f"Rows without {wells.name!r} were grouped by location", is_missing(wells))
    moved = f"Rows were moved by up to {shift.max():.3g} m to the median location of their well"
    notes += remark(moved, shift > 0)
    X = samples.X.assign(x=common.x, y=common.y)
    return replace(samples, X=X, notes=samples.notes + notes)


def _reduce(samples: Samples, groups: np.ndarray, rule: str, dates: pd.Series | None) -> Samples:
    rows = np.arange(len(groups))
    notes = []
    if dates is not None:
        rows = np.flatnonzero(dates == dates.groupby(groups).transform("max"))
        tied = pd.Series(groups[rows], dates.index[rows]).duplicated(keep=False)
        notes = remark("Rows that share their well's latest date gave their median", tied)
    rows = rows[_informative(samples, groups, rows)]
    # Ties are broken by the rows' content, so that their order in the file does not matter.
    content = pd.util.hash_pandas_object(pd.concat([samples.X, samples.extra], axis=1), index=False)
    rows = rows[np.argsort(content.to_numpy()[rows])]
    results = samples.y.to_numpy()[rows], samples.censored[rows], samples.above[rows]
    chosen, values, censored, above = _statistic(groups[rows], *results, "maximum" in rule)
    lines = samples.X.index
    order = np.argsort(rows[chosen])
    kept = rows[chosen][order]
    notes.append(f"{len(groups):,} rows were merged into {len(kept):,} by their {rule} value.")
    return replace(
        samples,
        X=samples.X.iloc[kept],
        y=pd.Series(values[order], lines[kept], name=samples.y.name),
        censored=censored[order],
        above=above[order],
        extra=samples.extra.iloc[kept],
        merged_into=pd.Series(lines[rows[chosen]][groups], lines),
        notes=samples.notes + notes,
    )


def _informative(samples: Samples, groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """False for the non-detects among `rows` that add nothing to the other rows of their well."""
    known = Intervals.of(samples.y.to_numpy()[rows], samples.censored[rows], samples.above[rows])
    wells = Locations(np.empty((groups.max() + 1, 2)), groups[rows], np.bincount(groups[rows]))
    return informative_rows(known, wells) | known.above


def _statistic(
    groups: np.ndarray, values: np.ndarray, censored: np.ndarray, above: np.ndarray, maximum: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute each group's maximum or median, allowing for censored values.

    Returns the row that gives the statistic, its value, and its `censored` and `above` flags.

    The rows are sorted three times: by the values as written, with non-detects lowest, and with
    values such as >100 highest. If the statistic is the same each time it is known exactly, and
    otherwise only a bound is known. If only the lower of a median's two middle values is a
    non-detect, it counts as the midpoint of its possible range.
    """
    counts = np.bincount(groups)
    starts = np.cumsum(counts) - counts
    upper = starts + (counts - 1 if maximum else counts // 2)
    lower = upper if maximum else starts + (counts - 1) // 2
    order = np.lexsort((above, ~censored, values, groups))
    written = values[order]
    floors, ceilings = (
        bounds[np.lexsort((bounds, groups))]
        for bounds in (np.where(censored, -np.inf, values), np.where(above, np.inf, values))
    )
    may_be_lower = floors[upper] < written[upper]
    may_be_higher = (ceilings[upper] > written[upper]) | (ceilings[lower] > written[lower])
    floors[np.isinf(floors)] = 0
    is_below = may_be_lower & np.isfinite(ceilings[upper])
    is_above = may_be_higher & ~is_below
    value = np.select(
        [is_below, is_above],
        [ceilings[upper] + ceilings[lower], floors[upper] + floors[lower]],
        written[upper] + (floors[lower] + written[lower]) / 2,
    )
    return order[upper], value / 2, is_below, is_above
