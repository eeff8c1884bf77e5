"""Read the placemarks of a KML file as a table.

The XML is parsed directly, because some builds of GDAL read a placemark's name but not its data,
and treat each folder as a separate layer.
"""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from geostat_assess.errors import InputError
from geostat_assess.io.spatial.crs import WGS84
from geostat_assess.io.tables.table import Table, table_of_rows

_COORDINATES = ("geometry x", "geometry y")


def read_kml(file: Path, text: str) -> Table:
    """A row for each placemark, with its point, name, description, folder and data."""
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise InputError(f"{file} cannot be read as KML: {error}. Export it again.") from error
    folders = {
        placemark: folder.findtext("{*}name", "")
        for folder in root.iterfind(".//{*}Folder")
        for placemark in folder.iterfind("{*}Placemark")
    }
    placemarks = [
        _cells(file, number, placemark, folders.get(placemark, ""))
        for number, placemark in enumerate(root.iterfind(".//{*}Placemark"), 1)
    ]
    names = list(dict.fromkeys(name for cells in placemarks for name in cells))
    rows = {i: [cells.get(name, "") for name in names] for i, cells in enumerate(placemarks, 1)}
    table = table_of_rows(file, names, rows)
    stored = [np.full(len(rows), name in _COORDINATES) for name in names]
    return replace(table, stored=stored, has_schema=True, points=(0, 1), crs=WGS84)


def _cells(file: Path, number: int, placemark: ElementTree.Element, folder: str) -> dict[str, str]:
    """Return a placemark's cells. Lines and polygons get no coordinates and are dropped later."""
    points = placemark.findall(".//{*}Point/{*}coordinates")
    if len(points) > 1:
        raise InputError(
            f"{file}, placemark {number}: the geometry is not a single point. Give one point per "
            "sample."
        )
    position = (points[0].text or "").split(",") if points else []
    cells = dict(zip(_COORDINATES, [*position, "", ""], strict=False))
    cells |= {name: placemark.findtext(f"{{*}}{name}", "") for name in ("name", "description")}
    cells["folder"] = folder
    for entry in placemark.iterfind(".//{*}Data"):
        cells[entry.get("name", "")] = entry.findtext("{*}value", "")
    for entry in placemark.iterfind(".//{*}SimpleData"):
        cells[entry.get("name", "")] = entry.text or ""
    return cells
