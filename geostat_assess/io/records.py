"""From a table's text cells to the typed columns of its usable rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io import numbers
from geostat_assess.io.coordinates import is_stray
from geostat_assess.io.lines import name_lines
from geostat_assess.io.tables import Table

# Keys of the three columns that every table has. Covariates go by their names.
X, Y, VALUE = 0, 1, 2
Key = int | str


@dataclass
class Records:
    """The wanted columns of a table, as text at first and as numbers after `parse`."""

    table: Table
    columns: dict[Key, pd.Series]
    censored: pd.Series = field(default_factory=lambda: pd.Series(dtype=bool))
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def skip_units_row(self) -> None:
        """Skip a first row that has words, and no number, for its coordinates and value."""
        first = pd.Series([self.columns[key].iloc[0] for key in (X, Y, VALUE)])
        numeric = any(np.isfinite(numbers.readings(cell)).any() for cell in first)
        if numeric or numbers.is_missing(first).all() or numbers.NON_DETECT.fullmatch(first[VALUE]):
            return
        self.notes.append(f"Line {self.table.lines[0]} was taken for a row of units and skipped.")
        self.columns = {key: cells.iloc[1:] for key, cells in self.columns.items()}

    def drop_incomplete(self) -> None:
        """Leave out rows with an empty cell."""
        for key in self._keys():
            self._drop(numbers.is_missing(self.columns[key]), f"no {_role(key)}")

    def parse(self, categorical: list[str], decimal: str | None) -> None:
        """Turn the text into numbers, and leave out rows with a code for a missing one."""
        self.columns[VALUE], self.censored = numbers.split_limits(self.columns[VALUE])
        read = {
            key: numbers.read_both_ways(cells)
            for key, cells in self.columns.items()
            if key not in categorical
        }
        marks = set().union(*map(numbers.decimal_marks, read.values()))
        marks = marks or ({"."} if self.table.delimiter == "," else set())
        for key, both in read.items():
            self.columns[key] = self._numbers(key, both, decimal, marks)
        for key in self._keys():
            self._drop_placeholders(key, key in categorical)
        x, y = self.columns[X], self.columns[Y]
        origin = (x == 0) & (y == 0) & is_stray((x.to_numpy(), y.to_numpy()))
        self._drop(origin, "(0, 0) in place of coordinates")
        self.censored = self.censored.loc[self.columns[VALUE].index]
        self._check_values()

    def _keys(self) -> list[Key]:
        return [VALUE, *(key for key in self.columns if key != VALUE)]

    def _numbers(
        self, key: Key, both: pd.DataFrame, decimal: str | None, marks: set[str]
    ) -> pd.Series:
        name = self.columns[key].name
        where = numbers.place(self.table.path, name)
        numbers.require_numbers(both, where, _remedy(key))
        if len(numbers.decimal_marks(both)) > 1:
            self.notes.append(f"Column {name!r} mixes decimal points and commas; both were read.")
        settled = numbers.settle_numbers(both, where, decimal, marks).rename(name)
        grouped = both.index[(settled.abs() > both["."].abs()) | (settled.abs() > both[","].abs())]
        if len(grouped) and decimal is None:
            self.notes.append(
                f"Column {name!r}: {both.text[grouped[0]]!r} was read as {settled[grouped[0]]:g}, "
                f"going by the decimal mark of the other cells: {name_lines(grouped)}."
            )
        return settled

    def _drop_placeholders(self, key: Key, categorical: bool) -> None:
        column = self.columns[key]
        if categorical:
            column = pd.to_numeric(column, errors="coerce").clip(upper=0).fillna(0)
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

    def _check_values(self) -> None:
        values = self.columns[VALUE]
        unlimited = values.index[self.censored & (values <= 0)]
        if len(unlimited):
            raise InputError(
                f"{numbers.place(self.table.path, values.name)}, {name_lines(unlimited)}: a "
                "detection limit must be above 0. Write the limit, as in <0.5."
            )
        coded, negative = values.isin(numbers.CODES), values < 0
        doubts = {"Values that look like codes for a missing one": coded}
        if negative.mean() < 0.5:
            doubts["Negative values, which some laboratories write for non-detects,"] = negative
        self.notes += [
            f"{kind} were used as measurements: {name_lines(values.index[rows])}."
            for kind, rows in doubts.items()
            if rows.any()
        ]


def _role(key: Key) -> str:
    return repr(key) if isinstance(key, str) else "value" if key == VALUE else "coordinate"


def _remedy(key: Key) -> str:
    if key == VALUE:
        return (
            "A non-detect needs its detection limit, as in <0.5. Otherwise write the number "
            "alone, or empty the cell to leave the row out."
        )
    if key in (X, Y):
        return "Write coordinates as plain numbers (decimal degrees), or empty the cell."
    return "Correct it, or name the column in categorical= (--categorical on the command line)."
