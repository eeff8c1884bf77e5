"""Read the depths of samples, and combine the samples of each borehole into layers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import name_lines, spaced_words
from geostat_assess.io.samples.records import Records
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.table import Table
from geostat_assess.notes import Note
from geostat_assess.samples.intervals import Intervals, informative_rows, mean_intervals
from geostat_assess.samples.locations import Locations

# Depths without a unit are taken as metres only if the median interval is shorter than this. An
# interval such as 0-30 may be in centimetres, which would make the volume 100 times too large.
LONGEST_PLAIN_INTERVAL = 10
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
_SPELLINGS = {
    "m": r"m(bgl|bgs)?|met(re|er)s?",
    "cm": r"cm|centimet(re|er)s?",
    "mm": "mm",
    "ft": r"ft(bgl|bgs)?|feet|foot",
}
_NUMBER = r"[-−]?[.,]?\d[\d.,]*"
_CELL = (
    rf"(?i)^(?P<top>{_NUMBER})(?: ?(?P<first_unit>[cm]?m|ft)?"
    rf" ?(?:[-–—]|to|bis|\.\.) ?(?P<bottom>{_NUMBER}))? ?(?P<unit>[cm]?m|ft)?$"
)


def checked_layers(boundaries: Sequence[float]) -> dict[str, tuple[float, float]]:
    """The top and bottom of each layer, by its name.

    >>> checked_layers([0, 0.5, 2])
    {'0-0.5 m': (0.0, 0.5), '0.5-2 m': (0.5, 2.0)}
    """
    try:
        depths = [float(f"{depth:g}") for depth in boundaries]
    except (TypeError, ValueError):
        depths = []
    rising = len(depths) > 1 and all(top < bottom for top, bottom in pairwise(depths))
    if not (rising and depths[0] >= 0 and np.isfinite(depths[-1])):
        raise InputError(
            "--layers must give the depths of the layers' boundaries in metres, from the top "
            f"down, as in --layers 0,1,2,3, not {boundaries!r}."
        )
    return {f"{top:g}-{bottom:g} m": (top, bottom) for top, bottom in pairwise(depths)}


def read_depths(records: Records, positions: Sequence[int]) -> pd.DataFrame:
    """Read the ``top`` and ``bottom`` of each sample in metres, and drop rows without a depth.

    One column holds depths, or intervals such as 0-30. Two hold tops and bottoms, and a row
    without a bottom is a sample at its top.
    """
    table = records.table
    first, *second = (_read_column(records, position) for position in positions)
    if second and (first["bottom"].notna().any() or second[0]["bottom"].notna().any()):
        raise InputError(
            f"{table.path}: --depth names two columns, but one holds whole intervals such as "
            "0-30. Name only that one."
        )
    last = second[0] if second else first
    stated = first["metres"].fillna(last["metres"])
    stated_below = last["metres"].fillna(stated)
    top = first["top"] * stated.fillna(1)
    bottom = (last["top" if second else "bottom"] * stated_below.fillna(1)).fillna(top)
    records.drop(top.isna(), "no depth")
    # Rounding keeps a depth of 70 cm on a boundary at 0.7 m.
    depths = pd.DataFrame({"top": top, "bottom": bottom}).dropna().round(9)
    where = table.place(table.names[positions[0]])
    for wrong, fault in (
        (depths.min(axis=1) < 0, "a depth is negative. Give depths below ground, from 0 down."),
        (depths["top"] > depths["bottom"], "the top lies below the bottom. Name the top first."),
    ):
        if wrong.any():
            raise InputError(f"{where}, {name_lines(wrong.index[wrong])}: {fault}")
    records.notes += _unit_notes(depths, stated[depths.index], where)
    return depths


def belong_to_layer(depths: pd.DataFrame, top: float, bottom: float, deepest: bool) -> np.ndarray:
    """Which samples lie at least half in a layer, or cover at least half of it.

    A sample at one depth on a boundary belongs to the layer below, unless there is none.
    """
    length = depths["bottom"] - depths["top"]
    overlap = _overlap(depths, top, bottom)
    at_depth = depths["top"].between(top, bottom, inclusive="both" if deepest else "left")
    enough = (overlap > 0) & (2 * overlap >= length.clip(upper=bottom - top) - 1e-9)
    return np.where(length > 0, enough, at_depth)


def layer_means(
    samples: Samples, details: pd.DataFrame, top: float, bottom: float, belongs: np.ndarray
) -> Samples:
    """One value for each borehole in a layer: the mean of its samples, weighted by length.

    `details` holds each row's borehole (``group``), ``top`` and ``bottom``. A borehole counts only
    if one of its samples `belongs` to the layer, and then every overlapping sample adds its part.
    """
    results = Intervals.of(samples.y.to_numpy(), samples.censored, samples.above)
    cores = _numbered(details.groupby(["group", "top", "bottom"]).ngroup().to_numpy())
    informative = informative_rows(results, cores)
    overlap = _overlap(details, top, bottom).to_numpy()
    sampled = details["group"].isin(details["group"][belongs]).to_numpy()
    used = (belongs | (overlap > 0)) & sampled
    rows = used & informative
    holes = _numbered(details["group"].to_numpy()[rows])
    lengths = overlap[rows]
    # A sample at one depth counts as much as an average interval of its borehole.
    usual = holes.total(lengths) / holes.total(lengths > 0).clip(1)
    lengths = np.where(lengths > 0, lengths, np.where(usual > 0, usual, 1)[holes.of_row])
    weights = lengths / cores.total(informative)[cores.of_row[rows]]
    shares = weights / holes.total(weights)[holes.of_row]
    means = mean_intervals(Intervals(results.low[rows], results.high[rows]), holes, shares)
    # A mean that non-detects leave uncertain by more than a factor of 2 is itself only a limit.
    censored = ~means.above & (means.high - means.low > np.abs(means.high) / 2)
    firsts = np.flatnonzero(rows)[np.unique(holes.of_row, return_index=True)[1]]
    lines = samples.X.index[firsts]
    line_of_hole = pd.Series(lines, details["group"].to_numpy()[firsts])
    return replace(
        samples.take(firsts),
        y=pd.Series(np.where(censored, means.high, means.values), lines, name=samples.y.name),
        censored=censored,
        above=means.above,
        merged_into=details["group"][used].map(line_of_hole),
    )


def _overlap(depths: pd.DataFrame, top: float, bottom: float) -> pd.Series:
    return depths["bottom"].clip(top, bottom) - depths["top"].clip(top, bottom)


def _numbered(labels: np.ndarray) -> Locations:
    """Rows grouped by their labels, as if each label were a location."""
    return Locations.of(np.column_stack([labels, labels]))


def _read_column(records: Records, position: int) -> pd.DataFrame:
    """Read a column's ``top``, any ``bottom``, and any stated unit as a length in ``metres``."""
    table = records.table
    lines = records.marks.index
    cells = table.column(position).loc[lines]
    cells = cells[~numbers.is_missing(cells)]
    parts = cells.str.extract(_CELL).astype(cells.dtype).replace("", None)
    wrong = cells[parts["top"].isna() | (parts["first_unit"] != parts["unit"]).fillna(False)]
    if len(wrong):
        raise InputError(
            f"{table.place(cells.name)}, {name_lines(wrong.index)}: {wrong.iloc[0][:40]!r} is not "
            "a depth. Write a number, or an interval as in 0.5-1."
        )
    # Both ends are read together, because either may show which mark is the decimal one.
    ends = [parts[end].dropna() for end in ("top", "bottom")]
    read = records.numbers_in(position, pd.concat(ends).rename(cells.name))
    read = read.mask(numbers.is_placeholder(read))
    metres = parts["unit"].str.lower().map(_METRES).astype(float).reindex(lines)
    if metres.nunique() == 1:
        metres = metres.fillna(metres.max())
    found = {"top": read.iloc[: len(ends[0])], "bottom": read.iloc[len(ends[0]) :]}
    return pd.DataFrame(found, lines).assign(metres=metres.fillna(_stated_unit(table, position)))


def _stated_unit(table: Table, position: int) -> pd.Series:
    """Each row's unit of depth in metres, from the heading or else from a column of depth units."""
    heading = f"{table.names[position]} {table.units.get(position, '')}"
    units = pd.Series(_metres(heading), table.lines)
    for at, name in enumerate(table.names):
        if re.search(r"(depth|tiefe|diepte).*(unit|uom|einheit|eenheid)", spaced_words(name)):
            units = units.fillna(table.labels(at).map(_metres, na_action="ignore").astype(float))
    return units


def _metres(text: str) -> float:
    words = spaced_words(text)
    named = (unit for unit, pattern in _SPELLINGS.items() if re.search(rf"\b({pattern})\b", words))
    return next(map(_METRES.__getitem__, named), np.nan)


def _unit_notes(depths: pd.DataFrame, metres: pd.Series, where: str) -> list[str]:
    """Say in which unit the depths were read, and refuse those that may well be centimetres."""
    others = [unit for unit, length in _METRES.items() if length != 1 and (metres == length).any()]
    notes: list[str] = [f"Depths in {listing(others)} were converted to metres."] * bool(others)
    plain = depths[metres.isna()]
    if plain.empty:
        return notes
    remedy = "Put the unit in the column's name, as in 'depth (cm)' or 'depth (m)'."
    usual = (plain["bottom"] - plain["top"]).median()
    if usual >= LONGEST_PLAIN_INTERVAL:
        raise InputError(
            f"{where} states no unit, and intervals of {usual:g} may be centimetres or metres. "
            f"{remedy} --layers is in metres."
        )
    deepest = plain["bottom"].max()
    doubtful = bool(deepest >= 2 * LONGEST_PLAIN_INTERVAL and (plain % 1 == 0).all(axis=None))
    text = f"The depths state no unit and were read as metres, down to {deepest:g} m."
    return [*notes, Note(f"{text} {remedy}" if doubtful else text, "depth unit", doubtful)]
