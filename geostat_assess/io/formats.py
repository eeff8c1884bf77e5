"""Which reader a file of samples needs."""

from geostat_assess.errors import InputError
from geostat_assess.io.delimited import read_delimited
from geostat_assess.io.frames import read_parquet, read_point_layer
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.tables import NameTest, Table
from geostat_assess.io.workbooks import read_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
LAYERS = {".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gdb", ".gml", ".sqlite", ".zip"}
PARQUET = {".parquet", ".geoparquet", ".pq"}


def read_table(
    path: PathLike, value: str, is_expected: NameTest, *, sheet: str | None, layer: str | None
) -> Table:
    """Read a file by its extension, and as delimited text if that says nothing else."""
    file, selectors = split_source(path, 1)
    suffix = file.suffix.lower()
    for kind, name, suffixes in [("sheet", sheet, WORKBOOKS), ("layer", layer, LAYERS)]:
        if name is not None and suffix not in suffixes:
            raise InputError(f"{file} has no {kind}s. Leave out {kind}= (--{kind}).")
    chosen = {str(name) for name in [sheet, layer, *selectors] if name is not None}
    if len(chosen) > (suffix in WORKBOOKS | LAYERS):
        raise InputError(f"{path}: nothing is left to choose after '#'. Give the path alone.")
    part = next(iter(chosen), None)
    if suffix in WORKBOOKS:
        return read_workbook(file, part, value, is_expected)
    if suffix in LAYERS:
        return read_point_layer(file, part)
    return read_parquet(file) if suffix in PARQUET else read_delimited(file, is_expected)
