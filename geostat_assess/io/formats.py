"""Which reader a file of samples needs."""

from pathlib import Path

from geostat_assess.errors import InputError
from geostat_assess.io.ags import read_ags
from geostat_assess.io.archives import member_names, require_modest_size, unpack_table
from geostat_assess.io.delimited import read_delimited
from geostat_assess.io.frames import read_parquet, read_point_layer
from geostat_assess.io.header import Wanted, with_xyz_names
from geostat_assess.io.kml import read_kml
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.tables import Table
from geostat_assess.io.text import decode, read_bytes
from geostat_assess.io.workbooks import read_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
LAYERS = {".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gdb", ".gml", ".sqlite"}
PARQUET = {".parquet", ".geoparquet", ".pq"}
ARCHIVES = {".zip", ".kmz"}
# Inside an archive, only these are taken for tables.
PACKED_TABLES = WORKBOOKS | {".csv", ".tsv", ".txt", ".tab", ".dat", ".xyz", ".ags", ".kml"}


def read_table(
    path: PathLike,
    wanted: Wanted,
    *,
    sheet: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file by its extension, and as delimited text if that says nothing else."""
    file, selectors = split_source(path, 1)
    suffix, raw = file.suffix.lower(), None
    if suffix in ARCHIVES:
        member = _one_part(path, [layer, *selectors], allowed=True)
        if _holds_layer(file, member):
            _refuse_option(file, "sheet", sheet)
            return read_point_layer(file, member)
        file, raw = unpack_table(file, member, PACKED_TABLES, wanted)
        suffix, layer, selectors = file.suffix.lower(), None, []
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


def _holds_layer(file: Path, member: str | None) -> bool:
    """Whether an archive is for GDAL to read: it has GIS data, and no table in it was chosen."""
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
    """The sheet, layer or packed file that was chosen by an option or after '#'."""
    chosen = {str(name) for name in names if name is not None}
    if len(chosen) > allowed:
        raise InputError(f"{path}: nothing is left to choose after '#'. Give the path alone.")
    return next(iter(chosen), None)
