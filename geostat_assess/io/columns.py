"""Which columns of a table hold the coordinates."""

import re

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import fold
from geostat_assess.io.tables import Table

DEGREES = [({"lon", "lng", "long", "longitude"}, {"lat", "latitude"})]
PLANAR = [({"x"}, {"y"}), ({"easting", "east"}, {"northing", "north"})]
PLANAR += [({"rechtswert", "rw"}, {"hochwert", "hw"}), ({"ostwert"}, {"nordwert"})]
_QUALIFIERS = re.compile(
    r"\(.*\)|\[.*\]|[ck]oord(inate)?s?|decimal|\b(deg(rees)?|dd|m|ft|point|gk|(utm|wgs) ?\d*)\b"
)


def _stem(name: str) -> str:
    return re.sub(r"\W", "", _QUALIFIERS.sub("", fold(name).replace("_", " ")))


def is_coordinate(name: str) -> bool:
    """Whether a name is a usual one for a coordinate.

    >>> [is_coordinate(name) for name in ["LONG_DEG", "Easting (m)", "X_COORD", "lead"]]
    [True, True, True, False]
    """
    stem = _stem(name)
    return any(stem in east | north for east, north in DEGREES + PLANAR)


def names_degrees(x: str, y: str) -> bool:
    """Whether two names speak of longitude and latitude, in this order."""
    return any(_stem(x) in east and _stem(y) in north for east, north in DEGREES)


def find_coordinates(
    table: Table, x: str | None, y: str | None, *, value: int, geographic: bool
) -> tuple[int, int]:
    """Positions of the coordinates. Of a pair in degrees and a planar one, the CRS picks."""
    if x is not None and y is not None:
        return table.find(x), table.find(y)
    if table.points and x is None and y is None:
        return table.points
    remedy = "Name both with x= and y= (--x and --y on the command line)."
    if x is not None or y is not None:
        raise InputError(f"Only one coordinate column of {table.path} was named. {remedy}")
    degrees, planar = _pairs(table, DEGREES, value), _pairs(table, PLANAR, value)
    pairs = (degrees or planar) if geographic else (planar or degrees)
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        choices = listing(f"{table.names[east]}/{table.names[north]}" for east, north in pairs)
        raise InputError(f"{table.path} has several pairs of coordinates: {choices}. {remedy}")
    columns = listing(map(repr, table.names), limit=30)
    raise InputError(f"{table.path}: no coordinates were recognised among {columns}. {remedy}")


def _pairs(
    table: Table, usual: list[tuple[set[str], set[str]]], value: int
) -> list[tuple[int, int]]:
    stems = {i: _stem(name) for i, name in enumerate(table.names) if i != value}
    return [
        (i, j)
        for east, north in usual
        for i in stems
        for j in stems
        if stems[i] in east and stems[j] in north
    ]
