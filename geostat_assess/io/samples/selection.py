"""Select the rows of one substance, unit or depth from a table with one row per result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from geostat_assess.errors import InputError, suggestion
from geostat_assess.io.names import as_number, fold, name_lines, tidy, typed
from geostat_assess.io.samples import headings
from geostat_assess.io.samples.detection_limits import limit_columns
from geostat_assess.io.samples.flag_columns import find_flags
from geostat_assess.io.samples.qualifiers import Mark, split_marks
from geostat_assess.io.samples.units import is_unit, unit_columns, unit_key
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.table import Table

# For each column, the value that a row must have, or a list of accepted values.
Conditions = Mapping[str, str | float | Sequence[str | float]]


def checked_conditions(where: Conditions | None) -> dict[str, list[str]]:
    """Check `where`, and turn each of its conditions into a list of strings."""
    if not isinstance(where, Mapping | None):
        raise InputError(
            f"where must give each column its value, as in {{'unit': 'mg/l'}}, not {where!r}."
        )
    return {
        name: [tidy(cell) for cell in np.ravel(np.array(cells, dtype=object))]
        for name, cells in (where or {}).items()
    }


def label_key(name: str) -> Callable[[str], str]:
    """Return a function that normalises the spelling of the labels in the column `name`.

    Letter case matters only in labels of up to two characters, such as Co and CO.
    """
    is_depth = headings.mentions(name, headings.DEPTH)

    def key(label: str) -> str:
        if is_unit(label):
            return unit_key(label)
        text = label.rstrip(".")
        text = text if len(text) <= 2 else fold(text)
        return as_number(text) if is_depth else text

    return key


def select_rows(table: Table, value: int, conditions: Mapping[str, list[str]]) -> Table:
    """The rows that meet all conditions, with a note."""
    if not conditions:
        return table
    meets: dict[int, np.ndarray] = {}
    kept = np.ones(len(table.lines), dtype=bool)
    for name, cells in conditions.items():
        position = table.find(name)
        meets[position] = _has_any(table, position, cells)
        if not (kept & meets[position]).any():
            others = table.labels(position)[kept].dropna().unique()
            raise InputError(
                f"{table.place(name)}: no row that meets the other conditions of where= (--where) "
                f"has {' or '.join(map(repr, cells))}. {suggestion(''.join(cells[:1]), others)}"
            )
        kept &= meets[position]
    for position in set(unit_columns(table, value)[0]) & set(meets):
        otherwise = np.all([~kept, *(meets[at] for at in meets if at != position)], axis=0)
        unstated = otherwise & table.labels(position).isna().to_numpy()
        _refuse_lost_non_detects(table.take(np.flatnonzero(unstated)), value, position)
    stated = " and ".join(f"{name} = {' or '.join(cells)}" for name, cells in conditions.items())
    note = f"{kept.sum():,} of the table's {len(kept):,} rows have {stated}, and were read."
    return replace(table.take(np.flatnonzero(kept)), notes=[*table.notes, note])


def _has_any(table: Table, position: int, cells: list[str]) -> np.ndarray:
    labels = table.labels(position)
    key = label_key(table.names[position])
    known = labels.cat.categories
    strict = np.array([key(label) for label in known], dtype=object)
    loose = np.array([as_number(fold(label)) for label in known], dtype=object)
    chosen = np.zeros(len(known) + 1, dtype=bool)  # the last stands for empty cells
    for cell in cells:
        found = strict == key(cell)
        found = found if found.any() else loose == as_number(fold(cell))
        if not found.any() and cell.lower() in numbers.MISSING:
            chosen[-1] = True
        elif not found.any():
            hint = suggestion(cell, known) if len(known) else "The column is empty."
            raise InputError(f"{table.place(labels.name)}: no row has {cell!r}. {hint}")
        chosen[:-1] |= found
    return chosen[labels.cat.codes]


def _refuse_lost_non_detects(unstated: Table, value: int, unit: int) -> None:
    """Refuse a selection by unit that would drop non-detects, which often state no unit."""
    if not len(unstated.lines):
        return
    cells = unstated.column(value)
    lost = split_marks(cells, {})[1] == Mark.BELOW
    for limits in limit_columns(unstated, value, [value]).values():
        lost |= limits.notna() & numbers.is_missing(cells)
    flags = find_flags(unstated, value, {value}, {})
    for at in flags.certain + flags.doubtful:
        lost |= unstated.labels(at).notna()
    if lost.any():
        raise InputError(
            f"{unstated.place(unstated.names[unit])}, {name_lines(lost.index[lost])}: non-detects "
            "without a unit would be left out. If their limits have the chosen unit, add "
            f"{typed('--where', unstated.unique_name(unit) + '=')} to keep them, or fill it in."
        )
