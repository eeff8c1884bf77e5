"""Find and compare the units of the results and of their detection limits."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geostat_assess.io.names import fold
from geostat_assess.io.samples import headings
from geostat_assess.io.tables.table import Table

_CONCENTRATION = (
    r"(?:[munpk]?(?:g|mol|eq|val|bq|ci|s|mhos?)|cfu|mpn|kbe|ufc)[^/]{0,9}/\d*(?:[mdk]?[lg]|[cd]?m).*"
    r"|pp[mbt].{0,12}|(?:wt|vol|gew)?\W?%.{0,12}|percent|[nf][tn]u|(?:deg|°)[cf]|(?:ph|std)units?"
    r"|(?:milli|mi[ck]ro|nano)gram.*|partsper.*|as(?:n|p|s|no[23]|nh[34]|[ps]o4|caco3)"
)
_SAME = {"ppm": "mg/kg", "ug/g": "mg/kg", "g/t": "mg/kg", "ppb": "ug/kg", "ng/g": "ug/kg"}
_SAME |= {"g/m3": "mg/l", "mg/dm3": "mg/l", "umho/cm": "us/cm"}


def unit_key(label: str) -> str:
    """Normalise the spelling of a unit.

    >>> unit_key("µg/L"), unit_key("ug l-1"), unit_key("ppm")
    ('ug/l', 'ug/l', 'mg/kg')
    """
    plain = re.sub(r"[ .·](\w+?)\^?[-−]1\b", r"/\1", fold(label).replace("μ", "u"))
    plain = plain.replace(" ", "").strip("[]")
    return _SAME.get(plain, plain)


def is_unit(label: str) -> bool:
    """Whether a text is a unit of concentration, or of another result of an analysis."""
    return bool(re.fullmatch(_CONCENTRATION, unit_key(label)))


def unit_columns(table: Table, value: int) -> tuple[list[int], list[int]]:
    """The columns with the unit of the value, and those with the unit of its detection limit."""
    own: list[int] = []
    of_limit: list[int] = []
    for at, name in enumerate(table.names):
        if at == value or not _holds_units(table, at):
            continue
        if headings.named_results(table, at, value) not in ([], [value]):
            continue
        is_limit = headings.mentions(name, rf"{headings.DETECTION_LIMIT}|limit|duni")
        (of_limit if is_limit else own).append(at)
    # Of "Result_Unit" and "Report_Result_Unit", the first belongs to "Result_Value".
    words = set(headings.spaced_words(table.names[value]).split())
    named = {
        at: set(re.sub(headings.UNIT, "", headings.spaced_words(table.names[at])).split())
        for at in own
        if headings.mentions(table.names[at], headings.UNIT)
    }
    fit = {
        at: (len(rest & words), -len(rest - words)) for at, rest in named.items() if rest & words
    }
    if fit and not any(named[at] == set() for at in named):
        own = [at for at in own if at not in named or fit.get(at) == max(fit.values())]
    return own, of_limit


def with_units_of_limits(table: Table, value: int) -> Table:
    """Fill in missing units from the detection limit's unit, as non-detects often lack one."""
    own, of_limit = unit_columns(table, value)
    for at in own if of_limit else ():
        if headings.mentions(table.names[at], headings.UNIT):
            empty = pa.array(table.labels(at).isna().to_numpy())
            table = table.with_cells(
                at, pc.if_else(empty, table.cells[of_limit[0]], table.cells[at])
            )
    return table


def stated_unit(table: Table, value: int) -> str | None:
    """The unit of the value, from the row of units or else from a column of them."""
    own, of_limit = unit_columns(table, value)
    named = [at for at in own or of_limit if headings.mentions(table.names[at], headings.UNIT)]
    labels = (label for at in named for label in table.labels(at).cat.categories)
    return table.units.get(value) or next(filter(is_unit, labels), None)


def limit_has_other_unit(table: Table, value: int, limit: int) -> pd.Series:
    """The rows whose detection limit is stated in another unit than their value."""
    in_header = [table.units.get(at) or _bracketed(table.names[at]) for at in (value, limit)]
    if all(map(is_unit, in_header)):
        return pd.Series(unit_key(in_header[0]) != unit_key(in_header[1]), table.lines)
    own, of_limit = unit_columns(table, value)
    named = [at for at in own if headings.mentions(table.names[at], headings.UNIT)]
    if not (named and of_limit):
        return pd.Series(False, table.lines)
    first, second = (
        table.labels(at).map(unit_key, na_action="ignore").astype(object)
        for at in (named[0], of_limit[0])
    )
    return first.notna() & second.notna() & (first != second)


def _bracketed(name: str) -> str:
    return "".join(re.findall(r"[(\[](.*)[)\]]$", name))


def _holds_units(table: Table, position: int) -> bool:
    """Whether a column holds units of measurement. One named "geological unit" does not."""
    name = table.names[position]
    named = headings.mentions(name, headings.UNIT)
    only_named = named and not headings.other_words(name, headings.UNIT, headings.RESULT)
    if only_named and headings.mentions(name, rf"uom|{headings.RESULT}|\bcode unite|^unit code"):
        return True
    if position in table.numeric or not table.has_few_labels(position):
        return False
    counts = (table if named else table.preview).labels(position).value_counts()
    lengths = r"[cmk]?m|ft|feet|mv" if only_named else "$^"
    units = [is_unit(label) or bool(re.fullmatch(lengths, fold(label))) for label in counts.index]
    return any(units) if named else 2 * counts[units].sum() > counts.sum()
