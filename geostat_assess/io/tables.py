"""A table of text cells, which every kind of sample file becomes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from geostat_assess.errors import InputError
from geostat_assess.io.names import find_name, fold, tidy

HEAD_LINES = 100

NameTest = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    """The cells of a file's columns as text, with the line on which each row starts."""

    path: Path
    names: list[str]
    cells: list[pa.Array]
    lines: pd.Index
    notes: list[str]
    delimiter: str | None = None
    # Per column, the cells that the file stores as numbers, whose decimal mark is beyond doubt.
    stored: list[np.ndarray] = field(default_factory=list)
    # Layers and Parquet files have named columns and so no row of units.
    has_schema: bool = False
    # The columns made from a layer's points, and their CRS.
    points: tuple[int, int] | None = None
    crs: pyproj.CRS | None = None

    def find(self, name: str) -> int:
        """Position of a column."""
        return find_name(name, self.names, self.path, "column")

    def column(self, position: int, rows: int | None = None) -> pd.Series:
        """The cells of a column, or its first `rows`, without stray spaces and indexed by line."""
        cells = pd.arrays.ArrowStringArray(pc.utf8_trim_whitespace(self.cells[position][:rows]))
        return pd.Series(cells, self.lines[:rows], name=self.names[position])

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
    """Cells that name wells or classes, spelled alike where they look alike."""
    codes, spellings = pd.factorize(cells)
    labels = pd.array([tidy(label) for label in spellings.tolist()], cells.dtype)
    return pd.Series(labels.take(codes), cells.index, name=cells.name)


def header_score(row: Sequence[str], is_expected: NameTest) -> tuple[int, int]:
    """How many of a row's cells are expected names, and how many different ones it has."""
    names = {fold(cell) for cell in row} - {""}
    return sum(map(is_expected, names)), len(names)


def find_header(
    head: Sequence[tuple[int, list[str]]], is_expected: NameTest
) -> tuple[int, list[str], list[str]]:
    """Among (line, cells) rows, the one with most expected names: position, cells and notes."""
    scores = [header_score(row, is_expected) for _, row in head[:HEAD_LINES]]
    if not scores:
        return 0, [], []
    start = scores.index(max(scores))
    line, header = head[start]
    note = f"The header is on line {line}; the text above was skipped."
    return start, header, [note] if start else []


def column_names(header: Sequence[object]) -> list[str]:
    """Names without stray spaces. A column without one goes by its number."""
    return [tidy(name) or f"column {i}" for i, name in enumerate(header, 1)]


def require_rows(file: Path, count: int) -> None:
    """Refuse a table without data."""
    if not count:
        raise InputError(f"{file} has no rows below a header. Export the table with its data.")
