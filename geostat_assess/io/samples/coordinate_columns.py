"""Recognise the columns of a table that hold the coordinates, by their names."""

import re
from collections.abc import Iterator

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import fold, spaced_words
from geostat_assess.io.tables.table import Table

Axes = tuple[set[str], set[str]]

DEGREES = [({"lon", "lng", "long", "longitude"}, {"lat", "latitude"})]
PLANAR = [({"x"}, {"y"}), ({"easting", "east"}, {"northing", "north"})]
PLANAR += [({"rechtswert", "rw"}, {"hochwert", "hw"}), ({"ostwert"}, {"nordwert"})]
# These count only within a longer name, as in LOCA_NATE, UTM_E or "geogr. Breite".
_MORE_DEGREES = [({"lange", "laenge", "langengrad"}, {"breite", "breitengrad"})]
_MORE_PLANAR = [({"nate", "locx"}, {"natn", "locy"}), ({"e", "ost"}, {"n", "nord"})]
_QUALIFIERS = re.compile(
    r"\(.*\)|\[.*\]|[ck]oord(inate)?s?|decimal|\b(deg(rees)?|dd|k?m|ft|point|gk|(utm|wgs) ?\d*)\b"
)
_UNMISTAKABLE = r"longitude|latitude|easting|northing|rechtswert|hochwert|ostwert|nordwert"
# A short word such as x names a coordinate only in combination with these words, so that "slope_x"
# does not.
_PLACE_WORDS = re.compile(
    r"(?:[ck]oord\w*|(?:utm|wgs|etrs|nad|gda|mga|epsg|lambert|l|lv|gk|osgb)?\d*|bng|rd|gps|geo\w*"
    r"|site|station|well|bore\w*|sampl\w+|monitoring|loc|loca|location|point|punt|pos|position|wert"
    r"|dec|decimal|deg|degrees|dd|va|measure|k?m|ft|feet|target|actual|state|plane|grid)"
)
_AXIS_WORDS = {
    word for east, north in DEGREES + PLANAR + _MORE_DEGREES + _MORE_PLANAR for word in east | north
}


def is_coordinate(name: str) -> bool:
    """Whether a name is a usual one for a coordinate.

    >>> [is_coordinate(name) for name in ["LONG_DEG", "Easting (m)", "X_COORD", "lead"]]
    [True, True, True, False]
    """
    stem = _stem(name)
    return any(stem in east | north for east, north in DEGREES + PLANAR)


def may_be_coordinate(name: str) -> bool:
    """Whether a name is a usual one for a coordinate, or contains one, as in data portals.

    >>> [may_be_coordinate(name) for name in ["dec_lat_va", "samplingPoint.easting", "slope_x"]]
    [True, True, False]
    """
    return is_coordinate(name) or any(_axis_words(name))


def names_degrees(x: str, y: str) -> bool:
    """Whether two column names mean longitude and latitude, in this order."""
    names = {0: x, 1: y}
    return (0, 1) in _usual_pairs(names, DEGREES) + _portal_pairs(names, DEGREES + _MORE_DEGREES)


def find_coordinates(
    table: Table, x: str | None, y: str | None, *, value: int | None, geographic: bool
) -> tuple[int, int]:
    """Return the positions of the x and y columns.

    If the table has both degrees and planar coordinates, `geographic` says which to prefer.
    """
    if x is not None and y is not None:
        return table.find(x), table.find(y)
    if table.points and x is None and y is None:
        return table.points
    remedy = "Name both with x= and y= (--x and --y on the command line)."
    if x is not None or y is not None:
        raise InputError(f"Only one coordinate column of {table.path} was named. {remedy}")
    names = {at: name for at, name in enumerate(table.names) if at != value}
    usual = [_usual_pairs(names, PLANAR), _usual_pairs(names, DEGREES)]
    portal = [
        _portal_pairs(names, PLANAR + _MORE_PLANAR),
        _portal_pairs(names, DEGREES + _MORE_DEGREES),
    ]
    choices = [*usual[::-1], *portal[::-1]] if geographic else [*usual, *portal]
    filled = [[pair for pair in pairs if pair[0] in table.numeric] for pairs in choices]
    pairs = next(filter(None, filled + choices), [])
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        found = listing(f"{table.names[east]}/{table.names[north]}" for east, north in pairs)
        raise InputError(f"{table.path} has several pairs of coordinates: {found}. {remedy}")
    columns = listing(map(repr, table.names), limit=30)
    if value is not None:
        remedy += " If they are in a second table, give it with stations= (--stations) and --well."
    raise InputError(f"{table.path}: no coordinates were recognised among {columns}. {remedy}")


def _stem(name: str) -> str:
    return re.sub(r"\W", "", _QUALIFIERS.sub("", fold(name).replace("_", " ")))


def _axis_words(name: str) -> Iterator[tuple[str, str]]:
    """The words of a name that could name an axis, each with the rest of the name."""
    parted = re.sub(
        rf"({_UNMISTAKABLE}|\b[xy](?=[ck]oord)|\butm|\b[en](?=\d\d\b))", r" \1 ", spaced_words(name)
    )
    words = parted.split()
    for i, word in enumerate(words):
        rest = " ".join(words[:i] + words[i + 1 :])
        placed = rest and all(map(_PLACE_WORDS.fullmatch, rest.split()))
        if word in _AXIS_WORDS and (placed or re.fullmatch(_UNMISTAKABLE, word)):
            yield word, rest


def _usual_pairs(names: dict[int, str], axes: list[Axes]) -> list[tuple[int, int]]:
    """Find pairs of usual coordinate names.

    Names that are spelled alike are preferred, so that Xcoord is not paired with Y for yttrium.
    """
    stems = {at: _stem(name) for at, name in names.items()}
    pairs = [
        (i, j)
        for east, north in axes
        for i in stems
        if stems[i] in east
        for j in stems
        if stems[j] in north
    ]
    alike = [(i, j) for i, j in pairs if names[i].translate(str.maketrans("xX", "yY")) == names[j]]
    only_x_and_y = all(stems[i] == "x" for i, _ in pairs)
    return alike if alike and only_x_and_y else pairs


def _portal_pairs(names: dict[int, str], axes: list[Axes]) -> list[tuple[int, int]]:
    """Pairs of names that differ only in the word for the axis."""
    found = [(at, *split) for at, name in names.items() for split in _axis_words(name)]
    return [
        (i, j)
        for east, north in axes
        for i, first, rest in found
        for j, second, other_rest in found
        if first in east and second in north and rest == other_rest
    ]
