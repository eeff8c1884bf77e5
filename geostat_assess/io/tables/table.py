"""The table of text cells into which every format of sample file is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from geostat_assess.errors import InputError
from geostat_assess.io.names import find_name, fold, tidy
from geostat_assess.io.tables import numbers

# The kind of a column is judged from this many rows, spread evenly over the table.
PREVIEW_ROWS = 1000
# A column with more distinct cells than this in the preview identifies samples, not categories.
MOST_LABELS = 300


@dataclass(frozen=True)
class Table:
    """The cells of a file's columns as text, with the line on which each row starts."""

    path: Path
    names: list[str]
    cells: list[pa.Array]
    lines: pd.Index
    notes: list[str]
    delimiter: str | None = None
    # For each column, which cells the file stores as numbers. Their decimal mark is not in doubt.
    stored: list[np.ndarray] = field(default_factory=list)
    # True if the format defines its columns, as layers and Parquet do. Then no data row holds
    # units.
    has_schema: bool = False
    # The positions of the x and y columns, once they are known, and the CRS that the file declares.
    points: tuple[int, int] | None = None
    crs: pyproj.CRS | None = None
    # By column, the units that a row below the header states.
    units: dict[int, str] = field(default_factory=dict)
    _labels: dict[int, pd.Series] = field(default_factory=dict, init=False, repr=False)

    def find(self, name: str) -> int:
        """Return a column's position. A column can also be named by number, as in "column 3"."""
        number = re.fullmatch(r"column (\d+)", fold(name))
        if number and 0 < int(number[1]) <= len(self.names) and name not in self.names:
            return int(number[1]) - 1
        return find_name(name, self.names, self.path, "column")

    def unique_name(self, position: int) -> str:
        """The name by which `find` gives this column."""
        name = self.names[position]
        return name if self.names.count(name) == 1 else f"column {position + 1}"

    def column(self, position: int) -> pd.Series:
        """The cells of a column, without stray spaces and indexed by line."""
        cells = pd.arrays.ArrowStringArray(pc.utf8_trim_whitespace(self.cells[position]))
        return pd.Series(cells, self.lines, name=self.names[position])

    def labels(self, position: int) -> pd.Series:
        """Return a column as a categorical, which is fast to search. Missing cells are NaN."""
        if position not in self._labels:
            encoded = self.cells[position].dictionary_encode()
            texts = [tidy(cell) for cell in encoded.dictionary.to_pylist()]
            # "Na" is sodium, and not a missing cell.
            filled = [t if t == "Na" or t.lower() not in numbers.MISSING else None for t in texts]
            codes, names = pd.factorize(np.array(filled, dtype=object))
            labels = pd.Categorical.from_codes(codes[encoded.indices.to_numpy()], names)
            self._labels[position] = pd.Series(labels, self.lines, name=self.names[position])
        return self._labels[position]

    @cached_property
    def preview(self) -> "Table":
        """At most PREVIEW_ROWS rows, spread evenly over the table."""
        count = len(self.lines)
        # Rows are picked by the golden ratio, because in a table with one row per result a fixed
        # step could hit the same substance every time.
        spread = (np.arange(PREVIEW_ROWS) * (5**0.5 - 1) / 2 % 1 * count).astype(int)
        return self if count <= PREVIEW_ROWS else self.take(np.unique(spread))

    @cached_property
    def numeric(self) -> list[int]:
        """The columns in which most filled cells are numbers, perhaps with a sign such as <."""
        columns = (self.preview.column(at) for at in range(len(self.names)))
        filled = (cells[~numbers.is_missing(cells)] for cells in columns)
        shares = (numbers.matches(cells, numbers.ROUGH_NUMBER) for cells in filled)
        return [at for at, found in enumerate(shares) if 2 * found.sum() > len(found)]

    def has_few_labels(self, position: int, most: int = MOST_LABELS) -> bool:
        """Whether the preview shows at most this many different cells in a column."""
        return len(self.preview.cells[position].unique()) <= most

    def take(self, rows: np.ndarray) -> "Table":
        """The table of the rows at these positions."""
        cells = [column.take(rows) for column in self.cells]
        stored = [column[rows] for column in self.stored]
        return replace(self, cells=cells, lines=self.lines[rows], stored=stored)

    def only(self, positions: Sequence[int]) -> "Table":
        """The table of some columns."""
        axes = [positions.index(at) for at in self.points or () if at in positions]
        return replace(
            self,
            names=[self.names[at] for at in positions],
            cells=[self.cells[at] for at in positions],
            stored=[self.stored[at] for at in positions if self.stored],
            units={new: self.units[at] for new, at in enumerate(positions) if at in self.units},
            points=(axes[0], axes[1]) if len(axes) == 2 else None,
        )

    def with_cells(self, position: int, cells: pa.Array) -> "Table":
        """The table with other cells in one column."""
        return replace(self, cells=[*self.cells[:position], cells, *self.cells[position + 1 :]])

    def is_stored(self, position: int, lines: pd.Index) -> np.ndarray:
        """Which of these cells of a column are numbers in the file, not text."""
        if not self.stored:
            return np.zeros(len(lines), dtype=bool)
        return self.stored[position][self.lines.get_indexer(lines)]

    def place(self, column: object) -> str:
        """Name a column in a message."""
        return f"{self.path}, column {column!r}"


def line_index(lines: Sequence[int] | np.ndarray) -> pd.Index:
    """Line numbers as the index of a table."""
    return pd.Index(lines, dtype="int64", name="line")


def as_labels(cells: pd.Series) -> pd.Series:
    """Normalise the white space and accents in cells that name wells or classes."""
    codes, spellings = pd.factorize(cells)
    labels = pd.array([tidy(label) for label in spellings.tolist()], cells.dtype)
    return pd.Series(labels.take(codes), cells.index, name=cells.name)


def column_names(header: Sequence[object]) -> list[str]:
    """Tidy the names in a header. An unnamed column is called by its number, as "column 3"."""
    return [tidy(name) or f"column {i}" for i, name in enumerate(header, 1)]


def require_rows(file: Path, count: int) -> None:
    """Refuse a table without data."""
    if not count:
        raise InputError(f"{file} has no rows below a header. Export the table with its data.")


def table_of_rows(file: Path, header: Sequence[str], rows: dict[int, list[str]]) -> Table:
    """A table from its rows by line, each as long as the header."""
    require_rows(file, len(rows))
    cells = [pa.array(column, pa.large_string()) for column in zip(*rows.values(), strict=True)]
    return Table(file, column_names(header), cells, line_index([*rows]), [])
