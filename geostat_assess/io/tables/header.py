"""Finding the header of a table, the row of units below it, and the sheet that holds it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import fold
from geostat_assess.io.samples.coordinate_columns import may_be_coordinate
from geostat_assess.io.samples.qualifiers import Mark, split_marks
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.table import Table

HEAD_LINES = 100

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Wanted:
    """The column names that the user asked for. `value` is None for a table of stations."""

    value: str | None
    others: Sequence[str] = ()

    def knows(self, cell: str) -> bool:
        """Whether a cell is one of these names, or the name of a coordinate."""
        named = (fold(name) for name in [self.value, *self.others] if name is not None)
        return fold(cell) in named or may_be_coordinate(cell)

    def count(self, row: Iterable[str]) -> int:
        """Count the distinct known names in a row. Numbers do not count, as they may be data."""
        return sum(self.knows(cell) for cell in set(row) if not is_number(cell))

    def is_in(self, cells: Iterable[str]) -> bool:
        """Whether these cells name the value or, for a table of stations, two coordinates."""
        if self.value is None:
            return sum(map(may_be_coordinate, set(cells))) >= 2
        return fold(self.value) in map(fold, cells)


def is_number(cell: str) -> bool:
    """Whether a cell looks like a measurement, whatever its decimal mark."""
    return bool(re.fullmatch(numbers.ROUGH_NUMBER, cell.strip()))


def find_header(head: Sequence[Record], wanted: Wanted) -> tuple[int, list[str], list[str]]:
    """Find the header, which is the row with the most known names.

    `head` holds the first rows as (line number, cells). Returns the position of the first data row,
    the header's cells, and notes. The cells are empty if the table has no header.
    """
    rows = [row for _, row in head[:HEAD_LINES]]
    if not rows:
        return 0, [], []
    scores = [(wanted.count(row), len({cell.strip() for cell in row} - {""})) for row in rows]
    if not max(scores)[0] and (first := _start_without_header(rows)) is not None:
        note = f"The table has no header. Its rows begin on line {head[first][0]}."
        return first, [""] * max(map(len, rows[first:])), [note]
    start = scores.index(max(scores))
    line, header = head[start]
    note = f"The header is on line {line}; the text above was skipped."
    return start + 1, header, [note] if start else []


def _start_without_header(rows: list[list[str]]) -> int | None:
    """Return the first row of numbers, or None if it or a row above it could be a header."""
    kinds = [[is_number(cell) for cell in row if cell.strip()] for row in rows]
    first = next((i for i, row in enumerate(kinds) if sum(row) >= 2), None)
    if first is None or any(len(row) >= len(kinds[first]) for row in kinds[:first]):
        return None
    return first if kinds[first] in (kinds[first + 1 :] or kinds) else None


def with_xyz_names(table: Table, wanted: Wanted) -> Table:
    """Interpret a table of three columns without a header as x, y and the value.

    Degrees are often written latitude first. If the coordinates could be degrees, the user must
    therefore name their columns, unless the file ends in .xyz.
    """
    if table.names != ["column 1", "column 2", "column 3"] or wanted.value in table.names[:2]:
        return table
    first = numbers.read_both_ways(table.preview.column(0))[[".", ","]].abs().min(axis=1)
    ordered = table.path.suffix.lower() == ".xyz" or first.max() > 360
    names = [*table.names[:2], wanted.value or table.names[2]]
    return replace(table, names=names, points=(0, 1) if ordered else None)


def without_units_row(table: Table, positions: Sequence[int]) -> Table:
    """Move a row of units from the top of the data into the table's `units`.

    The first row counts as one if it has words but no number in the columns at `positions`. The
    last of these columns must be the value column.
    """
    top = table.take(np.array([0]))
    first = pd.concat([top.column(at) for at in positions], ignore_index=True)
    worded = numbers.unreadable(numbers.read_both_ways(first)).all()
    marked = split_marks(first, {})[1].iloc[-1] != Mark.NONE
    if table.has_schema or not worded or marked or numbers.is_missing(first).all():
        return table
    cells = {at: top.column(at).iloc[0] for at in range(len(table.names))}
    # The tab-separated files of the USGS state each column's width here, as in "12s".
    units = {
        at: re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", cell)
        for at, cell in cells.items()
        if cell.lower() not in numbers.MISSING and not re.fullmatch(r"\d+[sdn]", cell)
    }
    note = f"Line {table.lines[0]} was taken for a row of units and skipped."
    rest = table.take(np.arange(1, len(table.lines)))
    return replace(rest, units=table.units | units, notes=[*table.notes, note])


def choose_part(
    file: Path, kind: str, heads: Mapping[str, Iterable[str]], wanted: Wanted, option: str
) -> tuple[str, list[str]]:
    """Choose the sheet, AGS group or archived file whose first cells have the wanted names."""
    fitting = [name for name, cells in heads.items() if wanted.is_in(cells)]
    choices = fitting or [*heads]
    sought = "coordinates" if wanted.value is None else f"a column {wanted.value!r}"
    if len(choices) > 1:
        remedy = f"'#', as in {file.name}#{choices[0]}" if wanted.value is None else option
        raise InputError(
            f"{file} has several {kind}s {'with' if fitting else 'but none with'} {sought}: "
            f"{listing(map(repr, choices), limit=30)}. Choose one with {remedy}."
        )
    note = f"{kind.capitalize()} {choices[0]!r} was read, the only one with {sought}."
    return choices[0], [note] if len(heads) > 1 else []
