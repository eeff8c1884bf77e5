"""From a table's text cells to the typed columns of its usable rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.io import detection, numbers
from geostat_assess.io.coordinates import is_stray
from geostat_assess.io.flags import read_flags
from geostat_assess.io.lines import name_lines, remark
from geostat_assess.io.names import fold
from geostat_assess.io.tables import Table, as_labels


class Role(Enum):
    """The columns with a fixed meaning. Covariates go by their names."""

    VALUE = "value"
    X = "x"
    Y = "y"
    DATE = "date"
    FLAG = "flag"
    LIMIT = "limit"
    WELL = "well"


SUMMARIES = {"total", "totals", "sum", "mean", "average", "median", "min", "max", "minimum"}
SUMMARIES |= {"maximum", "summe", "gesamt", "mittelwert"}

Key = Role | str
VALUE, X, Y, DATE, FLAG, LIMIT, WELL = Role


@dataclass
class Records:
    """The wanted columns of a table, as text at first and as numbers after `parse`."""

    table: Table
    positions: dict[Key, int]
    decimal: str | None
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.columns = {key: self.table.column(at) for key, at in self.positions.items()}
        self.unit = self._take_units_row()
        self.n_read = len(self.columns[VALUE])
        self.censored = pd.Series(False, self.columns[VALUE].index)
        self.above = self.censored.copy()
        self._marks: set[str] = set()

    def where(self, key: Key) -> str:
        """Name a column in a message."""
        return self.table.place(self.columns[key].name)

    def parse(self, categorical: Sequence[Key]) -> None:
        """Turn the text into numbers, and leave out rows with an empty cell or a code for one."""
        self._drop_summaries()
        cells, measured = self.columns[VALUE], VALUE not in categorical
        if measured:
            bare, self.above = numbers.split_lower_bounds(cells)
            self.columns[VALUE], marked = numbers.split_limits(bare)
            self._find_non_detects(marked)
        measures: list[Key] = [VALUE, X, Y, *(key for key in self.columns if isinstance(key, str))]
        self._drop(numbers.is_missing(cells) & ~self.censored, "no value")
        for key in measures[1:] + [DATE] * (DATE in self.columns):
            self._drop(numbers.is_missing(self.columns[key]), f"no {_role(key)}")
        self._read_numbers([key for key in measures if key not in categorical])
        if measured:
            self._settle_limits(marked.loc[self.censored.index], cells)
        for key in measures:
            self._drop_placeholders(key, key in categorical)
        x, y = self.columns[X], self.columns[Y]
        origin = (x == 0) & (y == 0) & is_stray((x.to_numpy(), y.to_numpy()))
        self._drop(origin, "(0, 0) in place of coordinates")
        if measured:
            self._note_doubtful_values()
            self._note_mixed_units()
        labelled = self.columns.keys() & {WELL, *categorical}
        self.columns |= {key: as_labels(self.columns[key]) for key in labelled}

    def extra(self, position: int) -> pd.Series:
        """A further column of the usable rows: numbers if all filled cells are, else text."""
        cells = self.table.column(position).loc[self.censored.index]
        both = self._both_ways(position, cells)
        # As numbers, the labels 07 and 7, or two very long ones, would become one.
        if numbers.unreadable(both).any() or numbers.matches(both.text, r"0\d+|\d{16,}").any():
            return as_labels(cells).astype(object).where(~numbers.is_missing(cells))
        return self._settle(both).reindex(cells.index)

    def _take_units_row(self) -> str | None:
        """Skip a first row with words but no number as coordinates and value. Gives the unit."""
        first = pd.concat([self.columns[key].iloc[:1] for key in (X, Y, VALUE)], ignore_index=True)
        missing = numbers.is_missing(first)
        worded = numbers.unreadable(numbers.read_both_ways(first)).all() and not missing.all()
        if self.table.has_schema or not worded or numbers.split_limits(first)[1][2]:
            return None
        self.notes.append(f"Line {self.table.lines[0]} was taken for a row of units and skipped.")
        self.columns = {key: cells.iloc[1:] for key, cells in self.columns.items()}
        unit = str(first[2])
        return None if missing[2] else unit[1:-1] if unit[0] + unit[-1] in ("[]", "()") else unit

    def _drop_summaries(self) -> None:
        """Leave out last rows that begin with "Total" or the like, unless others do too."""
        first = self.table.column(0).loc[self.censored.index].str.lower().str.rstrip(":")
        labels = first[first.isin(SUMMARIES)]
        last = first.index[len(first) - len(labels) :]
        if len(labels) < len(first) and labels.is_unique and labels.index.equals(last):
            self._drop(first.isin(SUMMARIES).astype(bool), "a total or other summary")

    def _find_non_detects(self, marked: pd.Series) -> None:
        self.censored = marked
        if FLAG in self.columns:
            flags, notes = read_flags(self.columns[FLAG], self.where(FLAG))
            self.censored = detection.combine_marks(marked, flags, self.where(FLAG))
            self.notes += notes

    def _both_ways(self, position: int, cells: pd.Series) -> pd.DataFrame:
        filled = cells[~numbers.is_missing(cells)]
        return numbers.read_both_ways(filled, self.table.is_stored(position, filled.index))

    def _read_numbers(self, keys: list[Key]) -> None:
        if LIMIT in self.columns:
            self.columns[LIMIT] = numbers.split_limits(self.columns[LIMIT])[0]
            keys = [*keys, LIMIT]
        read = {key: self._both_ways(self.positions[key], self.columns[key]) for key in keys}
        marks = set().union(*map(numbers.decimal_marks, read.values()))
        self._marks = marks or ({"."} if self.table.delimiter == "," else set())
        for key, both in read.items():
            numbers.require_numbers(both, self.where(key), _remedy(key))
            self.columns[key] = self._settle(both).reindex(self.censored.index)

    def _settle(self, both: pd.DataFrame) -> pd.Series:
        name = both.columns.name
        if len(numbers.decimal_marks(both)) > 1:
            self.notes.append(f"Column {name!r} mixes decimal points and commas; both were read.")
        settled = numbers.settle_numbers(both, self.table.place(name), self.decimal, self._marks)
        grouped = both.index[(settled.abs() > both["."].abs()) | (settled.abs() > both[","].abs())]
        if len(grouped) and self.decimal is None:
            # GDAL spells a layer's numbers with a point if their field also holds text.
            if self.table.has_schema:
                raise numbers.ambiguity(both.loc[grouped[0]], self.table.place(name))
            self.notes.append(
                f"Column {name!r}: {both.text[grouped[0]]!r} was read as {settled[grouped[0]]:g}, "
                f"going by the decimal mark of the other cells: {name_lines(grouped)}."
            )
        return settled.rename(name)

    def _settle_limits(self, marked: pd.Series, cells: pd.Series) -> None:
        if LIMIT in self.columns:
            limits = self.columns[LIMIT].mask(numbers.is_placeholder(self.columns[LIMIT]))
            self.columns[VALUE], notes = detection.apply_limits(
                self.columns[VALUE], limits, self.censored, marked
            )
            self.notes += notes
        detection.require_limits(self.columns[VALUE], self.censored, cells, self.where(VALUE))

    def _drop_placeholders(self, key: Key, categorical: bool) -> None:
        column = self.columns[key]
        if categorical:
            signed = column[numbers.matches(column, "-.*")].astype(object)
            column = pd.to_numeric(signed, errors="coerce").reindex(column.index).fillna(0)
        self._drop(numbers.is_placeholder(column), f"a code such as -9999 as {_role(key)}")

    def _drop(self, rows: pd.Series, reason: str) -> None:
        if rows.all():
            raise InputError(
                f"{self.table.path} has no usable row: {len(rows):,} rows have {reason}"
                f"{' and the others were left out before' if self.left_out else ''}. "
                "Check that the right columns are named."
            )
        if rows.any():
            lines = rows.index[rows].tolist()
            self.left_out[reason] = sorted(self.left_out.get(reason, []) + lines)
            self.columns = {key: column[~rows] for key, column in self.columns.items()}
            self.censored = self.censored[~rows]
            self.above = self.above[~rows]

    def _note_doubtful_values(self) -> None:
        values, used = self.columns[VALUE], "were used as measurements"
        coded = values.isin(numbers.CODES)
        self.notes += remark(f"Values that look like codes for a missing one {used}", coded)
        if np.mean(values < 0) < 0.5:
            kind = "Negative values, which some laboratories write for non-detects,"
            self.notes += remark(f"{kind} {used}", values < 0)

    def _note_mixed_units(self) -> None:
        for position, name in enumerate(self.table.names):
            if fold(name) in ("unit", "units", "einheit"):
                cells = self.table.column(position).loc[self.censored.index]
                units = {fold(unit) for unit in cells.unique()} - numbers.MISSING
                if len(units) > 1:
                    self.notes.append(
                        f"Column {name!r} holds several units ({listing(sorted(units))}), but no "
                        "value was converted. Check that all values have one unit."
                    )


def _role(key: Key) -> str:
    return repr(key) if isinstance(key, str) else "coordinate" if key in (X, Y) else key.value


def _remedy(key: Key) -> str:
    if key in (VALUE, LIMIT):
        return (
            "A non-detect needs its detection limit, as in <0.5. Otherwise write the number "
            "alone, or empty the cell to leave the row out."
        )
    if key in (X, Y):
        return "Write coordinates as plain numbers (decimal degrees), or empty the cell."
    return "Correct it, or name the column in categorical= (--categorical on the command line)."
