"""Choose the reader for a file of samples, and unpack the table first if it is in a zip file."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import find_name
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.tables.ags import read_ags
from geostat_assess.io.tables.delimited import decode, read_bytes, read_delimited
from geostat_assess.io.tables.header import Wanted, choose_part, with_xyz_names
from geostat_assess.io.tables.kml import read_kml
from geostat_assess.io.tables.point_layers import read_parquet, read_point_layer
from geostat_assess.io.tables.table import Table
from geostat_assess.io.tables.workbooks import read_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
LAYERS = {".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gdb", ".gml", ".sqlite"}
PARQUET = {".parquet", ".geoparquet", ".pq"}
ARCHIVES = {".zip", ".kmz"}
# Inside an archive, only files with these extensions count as tables.
PACKED_TABLES = WORKBOOKS | {".csv", ".tsv", ".txt", ".tab", ".dat", ".xyz", ".ags", ".kml"}
MOST_UNPACKED_BYTES = 1_000_000_000
_HEAD_BYTES = 50_000


def read_table(
    path: PathLike,
    wanted: Wanted,
    *,
    sheet: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file in the format that its extension indicates, by default as delimited text."""
    file, selectors = split_source(path, 1)
    suffix = file.suffix.lower()
    raw = None
    if suffix in ARCHIVES:
        member = _one_part(path, [layer, *selectors], allowed=True)
        if _holds_layer(file, member):
            _refuse_option(file, "sheet", sheet)
            return read_point_layer(file, member)
        file, raw = unpack_table(file, member, PACKED_TABLES, wanted)
        suffix = file.suffix.lower()
        layer = None
        selectors = []
    has_sheets = suffix in WORKBOOKS | {".ags"}
    _refuse_option(file, "sheet", None if has_sheets else sheet)
    _refuse_option(file, "layer", None if suffix in LAYERS else layer)
    part = _one_part(path, [sheet, layer, *selectors], allowed=has_sheets or suffix in LAYERS)
    if suffix in LAYERS:
        return read_point_layer(file, part)
    if suffix in PARQUET:
        return read_parquet(file)
    raw = read_bytes(file) if raw is None else raw
    if suffix in WORKBOOKS:
        require_modest_size(file, raw)
        return with_xyz_names(read_workbook(file, raw, part, wanted), wanted)
    text = decode(raw, file, encoding)
    if suffix == ".ags":
        return read_ags(file, text, part, wanted)
    if suffix == ".kml":
        return read_kml(file, text)
    return with_xyz_names(read_delimited(file, text, wanted), wanted)


def member_names(file: Path) -> list[str]:
    """The files in an archive, without the hidden ones that macOS adds."""
    with _opened(file) as archive:
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    return [name for name in names if not Path(name).name.startswith(".")]


def unpack_table(
    file: Path, member: str | None, suffixes: Collection[str], wanted: Wanted
) -> tuple[Path, bytes]:
    """Unpack the named table of an archive, or else the only one with the wanted columns.

    Returns a path of the form ``archive#file``, for use in messages, and the table's bytes.
    """
    names = [name for name in member_names(file) if Path(name).suffix.lower() in suffixes]
    if not names:
        raise InputError(f"{file} holds no table, such as a {listing(sorted(suffixes), 4)}.")
    with _opened(file) as archive:
        if member is None:
            heads = {name: _first_cells(archive, name) for name in names}
            member = choose_part(file, "table", heads, wanted, "layer= (--layer)")[0]
        known = names if "/" in member else [Path(name).name for name in names]
        name = member if member in names else names[find_name(member, known, file, "table")]
        _refuse_size(file, archive.getinfo(name).file_size)
        return Path(f"{file}#{name}"), archive.read(name)


def require_modest_size(file: Path, raw: bytes) -> None:
    """Refuse a workbook that unpacks to more than can be read."""
    if raw.startswith(b"PK"):
        with _opened(file, raw) as archive:
            _refuse_size(file, sum(entry.file_size for entry in archive.infolist()))


def _holds_layer(file: Path, member: str | None) -> bool:
    """Whether to read an archive as a GIS layer, rather than unpack a table from it."""
    if member is not None and Path(member).suffix.lower() in PACKED_TABLES:
        return False
    parts = {part for name in member_names(file) for part in Path(name.lower()).parts}
    suffixes = {Path(part).suffix for part in parts}
    # A .json file beside tables usually describes the download.
    return bool(suffixes & (LAYERS - {".json"})) or not suffixes & PACKED_TABLES


def _refuse_option(file: Path, kind: str, name: str | None) -> None:
    if name is not None:
        raise InputError(f"{file} has no {kind}s. Leave out {kind}= (--{kind}).")


def _one_part(path: PathLike, names: list[str | None], *, allowed: bool) -> str | None:
    """Return the sheet, layer or archived file that was chosen by an option or after '#'."""
    chosen = {str(name) for name in names if name is not None}
    if len(chosen) > allowed:
        raise InputError(f"{path}: nothing is left to choose after '#'. Give the path alone.")
    return next(iter(chosen), None)


def _first_cells(archive: zipfile.ZipFile, name: str) -> list[str]:
    """Split the start of an archived text file into cells, to search them for column names."""
    with archive.open(name) as stream:
        text = stream.read(_HEAD_BYTES).decode(errors="replace").lstrip("\ufeff")
    return re.split(r'[,;|"\t\r\n]', text)


def _refuse_size(file: Path, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{file} unpacks to {size / 1e9:,.1f} GB, and the limit is "
            f"{MOST_UNPACKED_BYTES / 1e9:g} GB. Export fewer rows, such as those of one substance."
        )


@contextmanager
def _opened(file: Path, raw: bytes | None = None) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file if raw is None else io.BytesIO(raw)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(
            f"{file} cannot be unpacked: it is damaged, protected by a password or of another "
            "kind. Save or download it again, or give the table itself."
        ) from error
