"""Delimited text as people save it, cut into a header and columns of text cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geostat_assess.errors import InputError
from geostat_assess.io.lines import name_lines
from geostat_assess.io.tables import (
    HEAD_LINES,
    NameTest,
    Table,
    column_names,
    find_header,
    header_score,
    line_index,
    require_rows,
)
from geostat_assess.io.text import read_text

DELIMITERS = ",;\t|"
# Rows leave Python in batches this small so that the garbage collector never has many to visit.
BATCH_ROWS = 200

Record = tuple[int, list[str]]


def read_delimited(file: Path, is_expected: NameTest) -> Table:
    """Read delimited text. The header is the row in which `is_expected` knows most names."""
    stream = io.StringIO(read_text(file), newline=None)
    dialect = _dialect(file, list(islice(stream, HEAD_LINES)), is_expected)
    stream.seek(0)
    records = _records(file, stream, dialect)
    head = list(islice(records, HEAD_LINES))
    start, header, notes = find_header(head, is_expected)
    lines, rows = _gather(file, (r for r in chain(head[start + 1 :], records) if r[1] != header))
    notes += _check_widths(file, len(header), rows, lines, dialect["delimiter"])
    cells = [_cells_at(rows, position) for position in range(len(header))]
    return Table(file, column_names(header), cells, line_index(lines), notes, dialect["delimiter"])


def _gather(file: Path, records: Iterator[Record]) -> tuple[np.ndarray, pa.LargeListArray]:
    lines, rows = [], []
    while batch := list(islice(records, BATCH_ROWS)):
        numbers, cells = zip(*batch, strict=True)
        lines.append(np.array(numbers))
        rows.append(pa.array(cells, pa.large_list(pa.large_string())))
    require_rows(file, len(lines))
    return np.concatenate(lines), pa.concat_arrays(rows)


def _cells_at(rows: pa.LargeListArray, position: int) -> pa.Array:
    """A column, with empty cells where rows end before it."""
    offsets = rows.offsets.to_numpy()
    places = offsets[:-1] + position
    return rows.values.take(pa.array(places, mask=places >= offsets[1:])).fill_null("")


def _dialect(file: Path, head: list[str], is_expected: NameTest) -> dict[str, Any]:
    """Let CleverCSV choose among the delimiters that bring out the expected names.

    Left to itself it can take decimal commas, or the commas of a title, for the delimiter.
    """
    known = {
        mark: max(
            (header_score(line.replace('"', "").split(mark), is_expected)[0] for line in head),
            default=0,
        )
        for mark in DELIMITERS
    }
    sample = "".join(head)
    marks = [mark for mark in known if known[mark] == max(known.values()) and mark in sample]
    if len(marks) == 1 and not set(sample) & set("'~`"):
        return {"delimiter": marks[0], "quotechar": '"'}  # nothing is left to choose
    import clevercsv  # takes longer than reading a small table

    found = clevercsv.Detector().detect(sample, delimiters=marks) if marks else None
    if len(marks) != 1 and not (found and found.delimiter):
        raise InputError(
            f"{file} has no columns separated by commas, semicolons or tabs. Save it as CSV."
        )
    return {
        "delimiter": (found and found.delimiter) or marks[0],
        "quotechar": (found and found.quotechar) or '"',
    }


def _records(file: Path, stream: Iterable[str], dialect: dict[str, Any]) -> Iterator[Record]:
    """The rows that hold anything, each with its first line."""
    reader = csv.reader(stream, skipinitialspace=True, **dialect)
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


def _check_widths(
    file: Path, width: int, rows: pa.LargeListArray, lines: np.ndarray, delimiter: str
) -> list[str]:
    """Refuse rows with surplus cells and note short ones: their cells may have shifted."""
    counts = rows.value_lengths().to_numpy()
    usual = np.bincount(counts).argmax()
    # An unquoted decimal comma can push nothing but an empty last cell over the edge.
    long = (counts > max(width, usual)) & (delimiter == ",")
    surplus = pc.list_slice(rows, width)
    filled = pc.not_equal(pc.utf8_trim_whitespace(surplus.flatten()), "")
    long[pc.list_parent_indices(surplus).filter(filled).to_numpy()] = True
    if long.any():
        raise InputError(
            f"{file}, {name_lines(lines[long])}: more cells than the {width} of the header. Put "
            f"quotation marks around cells that hold {delimiter!r}, or name every column."
        )
    short = lines[counts < min(width, usual)]
    note = f"Fewer cells than the header has, so check that none has shifted: {name_lines(short)}."
    return [note] if len(short) else []
