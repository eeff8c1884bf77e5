"""Numbers that a workbook shows as something else, such as 0.5 in the format "<"0.0."""

import html
import io
import re
import zipfile
from pathlib import Path

import pyarrow as pa

from geostat_assess.errors import InputError
from geostat_assess.io.marks import Mark, mark_of
from geostat_assess.io.tables import Table
from geostat_assess.io.units import is_unit

_LITERAL = r'"[^"]*"|\\.'
_DIGITS = r"(?i:General)|[0#?][0#?.,]*(?:[eE][+-]0+)?"
_REMEDY = "Save the sheet as CSV, which holds the cells as they are shown."


def with_displayed_limits(table: Table, raw: bytes, sheet: str, value: str) -> Table:
    """Write the numbers of the column `value` with the marks that their format shows."""
    parts = _style_parts(raw)
    _refuse_untraceable_marks(table.path, parts)
    is_xls = not raw.startswith(b"PK")
    # Reading every cell's format takes ten times as long as its value, so look for a reason first.
    if not is_xls and not any(map(_adds_text, _format_codes(parts.get("xl/styles.xml", b"")))):
        return table
    if table.names == ["column 1", "column 2", "column 3"] and value not in table.names:
        value = "column 3"
    position = table.find(value)
    formats = (_xls_formats if is_xls else _xlsx_formats)(table.path, raw, sheet, position)
    telling = set(filter(_adds_text, set(formats.values())))
    texts = table.cells[position].to_pylist()
    for row in table.stored[position].nonzero()[0]:
        line = table.lines[row]
        if formats.get(line) not in telling:
            continue
        before, *after = _text_around_digits(formats[line])
        if len(after) != 1 or re.search(r"[;\d]", before + after[0]):
            raise InputError(
                f"{table.place(table.names[position])}, line {line}: the number format "
                f"{formats[line]} may show {texts[row]} as a non-detect. {_REMEDY}"
            )
        texts[row] = f"{before}{texts[row]}{after[0]}"
    return table.with_cells(position, pa.array(texts, pa.large_string()))


def _text_around_digits(code: str) -> list[str]:
    """The text that a number format shows, cut at each place where it shows the number.

    >>> _text_around_digits('[Red]"ND <"0.00'), _text_around_digits('0.0" U";"ND"')
    (['ND <', ''], ['', ' U;ND'])
    """
    pieces = [""]
    code = code.removesuffix(";@")
    for token in re.findall(rf"{_LITERAL}|\[[^]]*\]|[_*].|{_DIGITS}|.", code):
        if re.fullmatch(_DIGITS, token):
            pieces.append("")
        elif token[0] in '"\\':
            pieces[-1] += token.strip('"') if token[0] == '"' else token[1:]
        elif token[0] not in "[_*" and token not in "ymdhsYMDHS":
            pieces[-1] += token
    return pieces


def _adds_text(code: str) -> bool:
    """Whether a format shows words or signs that say more than the number and its unit."""
    pieces = (part for piece in _text_around_digits(code) for part in piece.split(";"))
    return any(re.search(r"[^\W\d_]|[<>≤≥]", piece) and not is_unit(piece) for piece in pieces)


def _style_parts(raw: bytes) -> dict[str, bytes]:
    """The parts of a zipped workbook that tell how numbers are shown."""
    if not raw.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        names = {"xl/styles.xml", "xl/styles.bin", "content.xml"} & set(archive.namelist())
        return {name: archive.read(name) for name in names}


def _format_codes(styles: bytes) -> list[str]:
    codes = re.findall(r"""formatCode=(["'])(.*?)\1""", styles.decode(errors="replace"))
    return [html.unescape(code) for _, code in codes]


def _refuse_untraceable_marks(file: Path, parts: dict[str, bytes]) -> None:
    """Refuse marks in conditional formats, .xlsb and .ods, which are not traced to their cells."""
    conditional = re.findall(rb"(?s)<dxfs.*</dxfs>", parts.get("xl/styles.xml", b""))
    # In .xlsb, a format is a record of type 44: its size, number and length, then UTF-16 text.
    records = re.finditer(rb"(?s),..?..(.)\0\0\0", binary := parts.get("xl/styles.bin", b""))
    codes = _format_codes(b"".join(conditional)) + [
        binary[record.end() :][: 2 * ord(record[1])].decode("utf-16-le", "replace")
        for record in records
    ]
    texts = {
        part for code in codes for piece in _text_around_digits(code) for part in piece.split(";")
    }
    content = re.sub(r"</?text:s[^>]*>", "", parts.get("content.xml", b"").decode(errors="replace"))
    texts |= set(map(html.unescape, re.findall(r'office:value="[^>]*>\s*<text:p>([^<]*)', content)))
    for text in sorted({re.sub(r"[.,]?\d[\d.,]*", "", text).strip() for text in texts}):
        if mark_of(text) in (Mark.BELOW, Mark.ABOVE):
            raise InputError(f"{file} has numbers that a format shows with a {text!r}. {_REMEDY}")


def _xlsx_formats(file: Path, raw: bytes, sheet: str, position: int) -> dict[int, str]:
    """The number formats of a column, by line."""
    import openpyxl

    try:
        cells = openpyxl.load_workbook(io.BytesIO(raw), read_only=True)[sheet]
        cells.reset_dimensions()  # some programs state them wrongly
        rows = cells.iter_rows(min_row=1, min_col=position + 1, max_col=position + 1)
        return {line: cell.number_format or "" for line, (cell,) in enumerate(rows, 1)}
    except (KeyError, TypeError, ValueError) as error:  # openpyxl is the stricter reader
        raise InputError(f"{file} has number formats that cannot be read. {_REMEDY}") from error


def _xls_formats(file: Path, raw: bytes, sheet: str, position: int) -> dict[int, str]:
    """The same for the workbooks of Excel 97 to 2003."""
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=raw, formatting_info=True, logfile=io.StringIO())
        styles = (book.xf_list[cell.xf_index] for cell in book.sheet_by_name(sheet).col(position))
        codes = (book.format_map[style.format_key].format_str or "" for style in styles)
        return dict(enumerate(codes, 1))
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, LookupError, AssertionError) as error:
        raise InputError(f"{file} has number formats that cannot be read. {_REMEDY}") from error
