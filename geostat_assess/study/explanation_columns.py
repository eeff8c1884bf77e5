"""Choose the columns of a table that `explain` uses as features."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.grid.cells import RESERVED
from geostat_assess.interpretation.features import matching
from geostat_assess.io.names import fold
from geostat_assess.io.samples.coordinate_columns import is_coordinate
from geostat_assess.io.samples.flag_columns import find_flags
from geostat_assess.io.samples.qualifiers import checked_codes, split_marks
from geostat_assess.io.tables import numbers
from geostat_assess.study.inputs import Inputs

MOST_CLASSES = 20
_MOST_EMPTY = 0.1
_IDENTIFIER = re.compile(r"(.*[\W_])?(id|fid|objectid|index|nr|no\.)|column 1")


@dataclass(frozen=True)
class Columns:
    """The features, those among them that hold categories, and notes on the columns left out."""

    value_is_text: bool
    features: list[str]
    categorical: list[str]
    notes: list[str]


def choose_columns(
    inputs: Inputs, include: Sequence[str], exclude: Sequence[str], taken: Sequence[str | None]
) -> Columns:
    """Choose the columns that match `include`, or else all that look like features.

    Columns that match `exclude` are left out. So are those that have another role: the ones that
    the `inputs` name, such as the value and the well, and the ones in `taken`.
    """
    table = inputs.read_table()
    value = inputs.value
    roles = [value, inputs.limit, inputs.well, inputs.date, *taken]
    roles.append(None if inputs.flag == "none" else inputs.flag)
    used = {table.find(name) for name in roles if name is not None} | set(table.points or ())
    codes = checked_codes(inputs.codes)
    if inputs.flag is None:
        used |= set(find_flags(table, table.find(value), used, codes).certain)
    cells = {name: table.column(at) for at, name in enumerate(table.names) if at not in used}
    named = matching(cells, include, "--column") if include else []
    unwanted = matching(table.names, exclude, "--exclude") if exclude else []
    features = []
    skipped = defaultdict(list)
    for name in named or cells:
        if name in unwanted or name in inputs.covariates or (is_coordinate(name) and not named):
            continue
        if reason := name not in (*named, *inputs.categorical) and _objection(name, cells[name]):
            skipped[reason].append(repr(name))
        else:
            features.append(name)
    notes = [f"Not used as features, for {why}: {listing(own)}." for why, own in skipped.items()]
    categorical = [name for name in features if _text_share(cells[name]) > 0.5]
    target = table.column(table.find(value))
    is_text = _text_share(split_marks(target, codes)[0]) > 0.5
    return Columns(is_text, features, categorical, notes)


def require_classes(labels: pd.Series, source: str) -> None:
    """Refuse labels with fewer than two classes, or more than `MOST_CLASSES`."""
    if not 2 <= labels.nunique() <= MOST_CLASSES:
        raise InputError(
            f"{source}, column {labels.name!r} holds {labels.nunique():,} classes "
            f"({listing(labels.unique(), 3)}). Use numbers, or 2 to {MOST_CLASSES} classes."
        )


def _text_share(cells: pd.Series) -> float:
    """The share of the non-empty cells that cannot be read as numbers."""
    filled = cells[~numbers.is_missing(cells)]
    return numbers.unreadable(numbers.read_both_ways(filled)).mean() if len(filled) else 0.0


def _objection(name: str, cells: pd.Series) -> str | None:
    """The reason why a column makes a poor feature, or None if there is none."""
    empty = numbers.is_missing(cells)
    text = _text_share(cells)
    distinct = cells[~empty].nunique()
    objections = {
        "a reserved name": name in RESERVED,
        "a name like that of an identifier": _IDENTIFIER.fullmatch(fold(name)),
        f"more than {_MOST_EMPTY:.0%} empty cells": empty.mean() > _MOST_EMPTY,
        "having one value": distinct < 2,
        "mixing numbers and text": 0 < text <= 0.5,
        "too many categories": text and distinct > min(MOST_CLASSES, len(cells) / 5),
    }
    return next((reason for reason, applies in objections.items() if applies), None)
