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
    """The names of the columns that the user asked for. A table of stations has no `value`."""

    value: str | None
    others: Sequence[str] = ()

    def knows(self, cell: str) -> bool:
        """Whether a cell is one of these names, or the name of a coordinate."""
        named = (fold(name) for name in [self.value, *self.others] if name is not None)
        return fold(cell) in named or may_be_coordinate(cell)

    def count(self, row: Iterable[str]) -> int:
        """How many different names in a row are known. Numbers may be data, and do not count."""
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
    """Among (line, cells) rows: the position of the first below the header, the header, notes.

    The header is the row with most known names. It is all empty if the table has none.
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
    """The first row of numbers, unless a row above it or the row itself could name the columns."""
    kinds = [[is_number(cell) for cell in row if cell.strip()] for row in rows]
    first = next((i for i, row in enumerate(kinds) if sum(row) >= 2), None)
    if first is None or any(len(row) >= len(kinds[first]) for row in kinds[:first]):
        return None
    return first if kinds[first] in (kinds[first + 1 :] or kinds) else None


def with_xyz_names(table: Table, wanted: Wanted) -> Table:
    """Take three columns without a header for x, y and the value.

    Degrees are often written latitude first, so they need names unless the file ends in .xyz.
    """
    if table.names != ["column 1", "column 2", "column 3"] or wanted.value in table.names[:2]:
        return table
    first = numbers.read_both_ways(table.preview.column(0))[[".", ","]].abs().min(axis=1)
    ordered = table.path.suffix.lower() == ".xyz" or first.max() > 360
    names = [*table.names[:2], wanted.value or table.names[2]]
    return replace(table, names=names, points=(0, 1) if ordered else None)


def without_units_row(table: Table, positions: Sequence[int]) -> Table:
    """Set aside a first row that has words but no number in the columns at `positions`.

    The last of the positions is that of the value.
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
    """Of a file's sheets or the like, the one whose first cells have the wanted names."""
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
