"""Find the column that names the sampled locations, for labels on maps and in tables."""

import pandas as pd

from geostat_assess.io.samples import headings
from geostat_assess.io.tables.numbers import is_missing
from geostat_assess.io.tables.table import Table

_NAMING = rf"{headings.WELL}|\bsample\b"
# A column of well names has about one distinct name per location. With fewer, it holds sites or
# classes. With more, it names single samples, and is used only if no column names the wells.
_FEWEST_NAMES, _MOST_NAMES = 0.8, 1.5


def location_names(table: Table, well: int | None, lines: pd.Index, count: int) -> pd.Series | None:
    """Return the names in the used `lines` of a table that holds `count` different locations.

    `well` is the position of the column that the user chose. Without it, a column is taken if its
    heading says that it holds names, or if it is the first and holds text. A missing name is empty.
    The result is None if no column has about one name for each location.
    """
    names = None
    for position in _candidates(table) if well is None else [well]:
        cells = table.column(position).loc[lines]
        cells = cells.mask(is_missing(cells), "")
        per_location = cells.nunique() / count
        if well is not None or _FEWEST_NAMES <= per_location <= _MOST_NAMES:
            return cells
        if names is None and per_location > _MOST_NAMES:
            names = cells
    return names


def _candidates(table: Table) -> list[int]:
    headed = [
        position
        for position, name in enumerate(table.names)
        if headings.mentions(name, _NAMING) and not headings.other_words(name, _NAMING)
    ]
    first_is_text = 0 not in table.numeric and not headings.mentions(table.names[0], headings.DATE)
    positions = dict.fromkeys([*headed, *[0] * first_is_text])
    return [position for position in positions if position not in (table.points or ())]
