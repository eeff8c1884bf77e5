"""Delimited text as people save it, cut into a header and rows of text cells."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import pandas as pd

from geostat_assess.errors import InputError, suggestion
from geostat_assess.io.lines import name_lines
from geostat_assess.io.names import fold
from geostat_assess.io.paths import PathLike, existing_path
from geostat_assess.io.text import read_text

DELIMITERS = ",;\t|"
HEAD_LINES = 100

Record = tuple[int, list[str]]
NameTest = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    """The text cells of a file, with the line on which each row starts."""

    path: Path
    names: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    notes: list[str]

    def find(self, name: str) -> int:
        """Position of a column. The exact name wins, so that Co and CO stay apart."""
        exact = [i for i, known in enumerate(self.names) if known == name]
        found = exact or [i for i, known in enumerate(self.names) if fold(known) == fold(name)]
        if not found:
            hint = suggestion(name, filter(None, self.names))
            raise InputError(f"{self.path} has no column {name!r}. {hint}")
        if len(found) > 1:
            raise InputError(
                f"{self.path} has {len(found)} columns named {name!r}. Rename all but one."
            )
        return found[0]

    def column(self, position: int) -> pd.Series:
        """The cells of a column without stray spaces, indexed by line."""
        cells = [row[position].strip() for row in self.rows]
        index = pd.Index(self.lines, name="line", dtype="int64")
        return pd.Series(cells, index=index, name=self.names[position], dtype=object)


def read_table(path: PathLike, is_expected: NameTest) -> Table:
    """Read delimited text. The header is the row in which `is_expected` knows most names."""
    file = existing_path(path)
    text = read_text(file)
    dialect = _dialect(file, text, is_expected)
    records = list(_records(file, text, dialect))
    start = max(
        range(min(len(records), HEAD_LINES)),
        key=lambda row: _header_score(records[row][1], is_expected),
        default=0,
    )
    header = records[start][1] if records else []
    body = [record for record in records[start + 1 :] if record[1] != header]
    if not body:
        raise InputError(f"{file} has no rows below a header. Export the table with its data.")
    notes = _check_widths(file, len(header), body, dialect["delimiter"])
    if start:
        notes.insert(0, f"The header is on line {records[start][0]}; the text above was skipped.")
    rows = [row + [""] * (len(header) - len(row)) for _, row in body]
    names = [" ".join(name.split()) for name in header]
    return Table(file, names, rows, [line for line, _ in body], dialect["delimiter"], notes)


def _header_score(row: list[str], is_expected: NameTest) -> tuple[int, int]:
    names = {fold(cell) for cell in row} - {""}
    return sum(map(is_expected, names)), len(names)


def _dialect(file: Path, text: str, is_expected: NameTest) -> dict[str, Any]:
    """Let CleverCSV choose among the delimiters that bring out the expected names.

    Left to itself it can take decimal commas, or the commas of a title, for the delimiter.
    """
    head = list(islice(io.StringIO(text, newline=None), HEAD_LINES))
    known = {
        mark: max(
            (_header_score(line.replace('"', "").split(mark), is_expected)[0] for line in head),
            default=0,
        )
        for mark in DELIMITERS
    }
    sample = "".join(head)
    marks = [mark for mark in known if known[mark] == max(known.values()) and mark in sample]
    found = clevercsv.Detector().detect(sample, delimiters=marks) if marks else None
    if len(marks) != 1 and not (found and found.delimiter):
        raise InputError(
            f"{file} has no columns separated by commas, semicolons or tabs. Save it as CSV."
        )
    return {
        "delimiter": (found and found.delimiter) or marks[0],
        "quotechar": (found and found.quotechar) or '"',
    }


def _records(file: Path, text: str, dialect: dict[str, Any]) -> Iterator[Record]:
    """The rows that hold anything, each with its first line."""
    reader = csv.reader(io.StringIO(text, newline=None), skipinitialspace=True, **dialect)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and _swallows_rows(row, dialect["delimiter"]):
                raise csv.Error
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: a quotation mark is not closed, so that the following rows "
            "run into one cell. Close or remove it."
        ) from error


def _swallows_rows(row: Iterable[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds what looks like a row of numbers."""
    lines = (line for cell in row for line in cell.split("\n")[1:])
    return any(
        sum(part.strip()[-1:].isdigit() for part in line.split(delimiter)) >= 3 for line in lines
    )


def _check_widths(file: Path, width: int, body: list[Record], delimiter: str) -> list[str]:
    """Refuse rows with surplus cells and note short ones: their cells may have shifted."""
    usual = Counter(len(row) for _, row in body).most_common(1)[0][0]
    # An unquoted decimal comma can push nothing but an empty last cell over the edge.
    long = [
        line
        for line, row in body
        if len(row) > width
        and ("".join(row[width:]).strip() or (delimiter == "," and len(row) > usual))
    ]
    if long:
        raise InputError(
            f"{file}, {name_lines(long)}: more cells than the {width} of the header. Put "
            f"quotation marks around cells that hold {delimiter!r}, or name every column."
        )
    short = [line for line, row in body if len(row) < min(width, usual)]
    note = f"Fewer cells than the header has, so check that none has shifted: {name_lines(short)}."
    return [note] if short else []
