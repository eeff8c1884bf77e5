"""Decode delimited text and Geo-EAS files, and split them into a header and columns of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, compress, islice, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit

from geostat_assess.errors import InputError
from geostat_assess.io.names import name_lines
from geostat_assess.io.paths import PathLike, existing_path
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.header import HEAD_LINES, Record, Wanted, find_header, is_number
from geostat_assess.io.tables.table import Table, column_names, line_index, require_rows

# If several delimiters fit equally well, the first is used. The space stands for any white space.
DELIMITERS = "\t;|, "
# Rows are converted to Arrow in small batches, because many live Python lists make garbage
# collection slow.
BATCH_ROWS = 200

# The line number on which each row starts, and the rows.
Batch = tuple[Sequence[int], list[list[str]]]
_ENCODING_OPTION = "encoding= (--encoding on the command line), such as cp1250 or utf-16-le"


def read_delimited(file: Path, text: str, wanted: Wanted) -> Table:
    """Read delimited text or Geo-EAS. The header is the row with most of the `wanted` names."""
    # DOS programs end a file with Ctrl-Z.
    stream = io.StringIO(text.rstrip("\x1a\r\n"), newline=None)
    skipped, header = _preamble(stream)
    stream.seek(0)
    top = list(islice(stream, skipped, skipped + HEAD_LINES))
    delimiter = _delimiter(file, top, wanted)
    text_lines: Iterable[str] = chain(top, stream)
    if delimiter == " ":
        text_lines = (line.replace("\t", " ").strip() + "\n" for line in text_lines)
    batches = read_batches(file, text_lines, delimiter, _quote(top, delimiter), skipped + 1)
    notes: list[str] = []
    if not header:
        head: list[Record] = []
        while len(head) < HEAD_LINES and (batch := next(batches, None)):
            head += zip(*batch, strict=True)
        start, header, notes = find_header(head, wanted)
        below = [line for line, _ in head[start:]], [row for _, row in head[start:]]
        batches = chain([below], batches)
    lines, rows = _gather(file, batches, header)
    names = column_names(_without_comment_sign(header, delimiter))
    cells = [_cells_at(rows, position) for position in range(len(names))]
    table = Table(file, names, cells, line_index(lines), notes, delimiter)
    _refuse_long_rows(table, rows)
    _refuse_shifted_rows(table, rows.value_lengths().to_numpy(), wanted)
    return table


def read_batches(
    file: Path, stream: Iterable[str], delimiter: str, quote: str = '"', first_line: int = 1
) -> Iterator[Batch]:
    """Yield the rows that are not blank, in batches, with their line numbers."""
    reader = csv.reader(stream, skipinitialspace=True, delimiter=delimiter, quotechar=quote)
    while True:
        start = first_line + reader.line_num
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, BATCH_ROWS))
        except csv.Error as error:  # a cell has grown beyond the module's limit
            raise _unclosed_quote(file, _starts(rows, start)[-1]) from error
        if not rows:
            return
        lines: Sequence[int] = range(start, first_line + reader.line_num)
        if len(lines) > len(rows):
            lines = _starts(rows, start)[:-1]
            for line, row in zip(lines, rows, strict=True):
                if _swallows_rows(row, delimiter):
                    raise _unclosed_quote(file, line)
        filled = list(map(str.strip, map("".join, rows)))
        yield (lines, rows) if all(filled) else _kept((lines, rows), filled)


def read_bytes(path: PathLike) -> bytes:
    """The content of a file."""
    file = existing_path(path)
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: PathLike) -> str:
    """The content of a text file."""
    return decode(read_bytes(path), Path(path), None)


def decode(raw: bytes, file: Path, encoding: str | None) -> str:
    """Decode bytes with the given encoding, or else as UTF-8, UTF-16 or Windows-1252."""
    if encoding is not None:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{file} cannot be read as {encoding!r}: {error}. Correct {_ENCODING_OPTION}."
            ) from error
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    expected = str(decoded.original_encoding).startswith(("utf", "windows-1252"))
    if not expected or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 or, for a "
            f"table of samples, give its {_ENCODING_OPTION}."
        )
    return text


def _preamble(stream: io.StringIO) -> tuple[int, list[str]]:
    """Return the number of lines to skip, and the column names if those lines list them.

    A Geo-EAS or GSLIB file starts with a title, the number of columns, and one line per name. In
    other files the last of the opening comments are kept, because one may be the header.
    """
    stream.readline()
    counted = re.fullmatch(r"(\d{1,4})(?:\s+\d+){0,3}", stream.readline().strip())
    count = int(counted[1]) if counted else 0
    names = [re.split(r"\s\s|\t", line.strip())[0] for line in islice(stream, count)]
    first_row = stream.readline().replace(",", " ").split()
    if count > 1 and len(first_row) >= count and not any(name[:1] in "+-." for name in names):
        starts = [name.replace(",", " ").split()[:2] for name in names]
        if not any(len(start) == 2 and is_number(start[1]) for start in starts[:2]):
            return count + 2, names
    stream.seek(0)
    comments = sum(1 for _ in takewhile(lambda line: line.startswith("#"), stream))
    return max(comments - HEAD_LINES // 2, 0), []


def _without_comment_sign(header: list[str], delimiter: str) -> list[str]:
    """Programs that write columns of numbers often put their header in a comment, as "# x y z"."""
    if header[:1] == ["#"]:
        return header[1:] if delimiter == " " else header
    return [cell.removeprefix("#") for cell in header[:1]] + header[1:]


def _gather(
    file: Path, batches: Iterable[Batch], header: list[str]
) -> tuple[np.ndarray, pa.LargeListArray]:
    """Collect the line numbers and cells of all rows, except those that repeat the header."""
    lines, rows = [], []
    for batch in batches:
        starts, cells = (
            _kept(batch, [row != header for row in batch[1]]) if header in batch[1] else batch
        )
        lines.append(np.array(starts, dtype="int64"))
        rows.append(pa.array(cells, pa.large_list(pa.large_string())))
    require_rows(file, sum(map(len, lines)))
    return np.concatenate(lines), pa.concat_arrays(rows)


def _kept(batch: Batch, keep: Sequence[object]) -> Batch:
    return list(compress(batch[0], keep)), list(compress(batch[1], keep))


def _cells_at(rows: pa.LargeListArray, position: int) -> pa.Array:
    """A column, with empty cells where rows end before it."""
    offsets = rows.offsets.to_numpy()
    places = offsets[:-1] + position
    return rows.values.take(pa.array(places, mask=places >= offsets[1:])).fill_null("")


def _delimiter(file: Path, top: list[str], wanted: Wanted) -> str:
    """Choose the delimiter that yields the most wanted names or, in a tie, the most numbers."""
    scores = {}
    for mark in DELIMITERS:
        bare = (line.replace('"', "").replace("'", "") for line in top)
        rows = [line.split(None if mark == " " else mark) for line in bare]
        rows = [row for row in rows if len(row) > 1]
        if not rows:
            continue
        width = Counter(map(len, rows)).most_common(1)[0][0]
        # The words of a title are separated by spaces too.
        headers = [row for row in rows if mark != " " or len(row) - width in (0, 1)]
        names = max(map(wanted.count, headers))
        filled = [[cell for cell in row if cell.strip()] or [""] for row in rows]
        share = sum(sum(map(is_number, row)) / len(row) for row in filled)
        scores[mark] = names, mark != " " or not names, share
    if not scores:
        raise InputError(
            f"{file} has no columns separated by commas, semicolons, tabs or spaces. "
            "Save it as CSV."
        )
    return max(scores, key=scores.__getitem__)


def _quote(top: list[str], delimiter: str) -> str:
    """Choose the quote character: double, unless the cells use only single quotes."""
    sample = "".join(top)
    edge = re.escape(delimiter)
    single = re.search(rf"(?m)(^|{edge})'[^'\n]*'({edge}|$)", sample)
    return "'" if single and not re.search(rf'(?m)(^|{edge}) *"', sample) else '"'


def _starts(rows: list[list[str]], start: int) -> list[int]:
    """Return the line on which each row, and the next, starts. Cells may hold line breaks."""
    return list(accumulate((1 + "".join(row).count("\n") for row in rows), initial=start))


def _unclosed_quote(file: Path, line: int) -> InputError:
    return InputError(
        f"{file}, line {line}: a quotation mark is not closed, so that the following rows run "
        "into one cell. Close or remove it."
    )


def _swallows_rows(row: Iterable[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds what looks like a row of numbers."""
    lines = (line for cell in row for line in cell.split("\n")[1:])
    return any(
        sum(part.strip()[-1:].isdigit() for part in line.split(delimiter)) >= 3 for line in lines
    )


def _refuse_long_rows(table: Table, rows: pa.LargeListArray) -> None:
    """Refuse rows longer than the header, in which a split cell has shifted those after it."""
    counts = rows.value_lengths().to_numpy()
    width = len(table.names)
    if counts.max() <= width:
        return
    # An unquoted decimal comma may push only an empty cell beyond the header. With commas as
    # delimiters, an unusually long row is therefore refused even if its surplus cells are empty.
    long = (counts > max(width, np.bincount(counts).argmax())) & (table.delimiter == ",")
    surplus = pc.list_slice(rows, width)
    filled = pc.not_equal(pc.utf8_trim_whitespace(surplus.flatten()), "")
    long[pc.list_parent_indices(surplus).filter(filled).to_numpy()] = True
    if long.any():
        raise InputError(
            f"{table.path}, {name_lines(table.lines[long])}: more cells than the {width} of the "
            f"header. Put quotation marks around cells that hold {table.delimiter!r}, or name "
            "every column."
        )


def _refuse_shifted_rows(table: Table, counts: np.ndarray, wanted: Wanted) -> None:
    """Refuse short rows, unless the cells that they lack can only be the last ones."""
    width = len(table.names)
    if table.delimiter != " ":
        width = min(width, int(np.bincount(counts).argmax()))
    short = counts < width
    if not short.any():
        return
    last = table.column(width - 1).to_numpy()[~short]
    # Some programs end every row at its last filled cell. That is harmless unless the delimiter is
    # a space, where an empty cell in the middle of a row disappears too.
    if table.delimiter != " " and short.sum() >= 3 and (last != "").all():
        return
    needed = max((at for at, name in enumerate(table.names) if wanted.knows(name)), default=2)
    # A row that ends before the wanted columns is dropped later as incomplete.
    short &= counts > (1 if table.delimiter == " " and needed < width - 1 else needed)
    if table.delimiter != " " and table.numeric:
        # Had cells shifted, the last column of numbers would hold the text after it, or nothing.
        last_number = table.column(max(table.numeric))
        short &= ~numbers.matches(last_number, numbers.ROUGH_NUMBER)
    if short.any():
        raise InputError(
            f"{table.path}, {name_lines(table.lines[short])}: fewer cells than the {width} of the "
            "header, so it is unclear which column each belongs to. Write NA in the empty cells."
        )
