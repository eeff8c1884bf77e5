"""Check rasters that are written as text: Esri ASCII grids, and tables of x, y and z.

GDAL reads a word such as NA as 0, and lets the cells of a grid slide when a row is too short.
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import rasterio

from geostat_assess.errors import InputError

_HEADERS = {
    "AAIGrid": re.compile(rb"(\s*(ncols|nrows|[xy]ll\w+|cellsize|d[xy]|nodata_value)[ \t]+\S+)*"),
    "XYZ": re.compile(rb"([#/].*\n)*(.*[a-df-z].*)?"),
}
_NUMERIC = b"0123456789.e+-,; \t\r\n\x1a"
_LONE_DASH, _THOUSANDS = re.compile(rb"-(?![\d.])"), re.compile(rb",\d+[.,]")
_CHUNK = 1 << 24  # bytes


def require_numbers(file: Path, source: rasterio.DatasetReader) -> None:
    """Refuse a text raster unless each cell is one plain number. Other formats pass."""
    if source.driver not in _HEADERS:
        return
    is_grid, cells = source.driver == "AAIGrid", 0
    # These words are read rightly, but only in a band of floating-point numbers.
    words = [b"nan", b"null"] if is_grid else [b"nan"]
    for first_line, text in _body(file, _HEADERS[source.driver]):
        for word in words if "float" in source.dtypes[0] else []:
            text = text.replace(word, b"0")
        wrong = [text.index(letter) for letter in text.translate(None, _NUMERIC)[:1]]
        patterns = [_LONE_DASH, _THOUSANDS] if is_grid else [_LONE_DASH]
        wrong += [found.start() for pattern in patterns if (found := pattern.search(text))]
        if wrong:
            line = first_line + text.count(b"\n", 0, min(wrong))
            raise InputError(
                f"{file}, line {line}: a cell is not a plain number. Write missing cells as a "
                "number that is declared as nodata, or save the raster as a GeoTIFF."
            )
        cells += len(text.replace(b"\x1a", b"").split()) if is_grid else 0
    if is_grid and cells != source.width * source.height:
        raise InputError(
            f"{file} holds {cells:,} values for its {source.height:,} rows of {source.width:,} "
            "cells. Export it again."
        )


def _body(file: Path, header: re.Pattern[bytes]) -> Iterator[tuple[int, bytes]]:
    """Pieces of the text below the header, in lower case, with the number of their first line."""
    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        line = 1
        while text := (stream.read(_CHUNK) + stream.readline()).lower():
            text = text.removeprefix(b"\xef\xbb\xbf")
            start = found.end() if line == 1 and (found := header.match(text)) else 0
            yield line + text.count(b"\n", 0, start), text[start:]
            line += text.count(b"\n")
