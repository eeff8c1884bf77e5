"""Columns that flag non-detects."""

import re

import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.lines import name_lines
from geostat_assess.io.names import fold
from geostat_assess.io.numbers import MISSING, NON_DETECT
from geostat_assess.io.tables import HEAD_LINES, Table

FLAG_OPTION = "flag= (--flag on the command line)"
BELOW = {"u", "uj", "lt", "censored"}
# J is the qualifier of a detected, estimated value.
DETECTED = {"=", "d", "j", "detect", "detected", "uncensored"}
ABOVE = {">", ">=", "≥", "gt"}
YES = {"yes", "y", "true", "t", "1", "1.0", "1,0", "ja", "wahr"}
NO = {"no", "n", "false", "f", "0", "0.0", "0,0", "nein", "falsch"}

_SAYS_DETECTED = r"detect|\bdet\b|quantif|nachgewiesen|above|uncensored|>"
_SAYS_BELOW = r"\bno[nt]|undet|unquant|nicht|below|under|unter|less|<|\bcens|\b(nd|bdl|lt)\b"
_FLAG_WORDS = (
    r"flag|qualifiers?|vorzeichen|(non|un)?detect(ed|s)?\b|censor\w*|below|quantified|nachgewiesen|<"
    r"|\b(qual|q|cens?|sign|prefix|operator|lo[dq]|nd|bdl|mdl|lt|less|under|unter|bg|nwg)\b"
)
_GENERAL_WORDS = r"\b(lab|result|value|is|non|not|left|limit|detection|dl|code|column|\d+)\b"


def read_flags(cells: pd.Series, where: str) -> tuple[pd.Series, list[str]]:
    """True for a non-detect, False for a detection and NA for an empty flag, with notes."""
    inverse, spellings = _says_detected(cells.name), {cell: fold(cell) for cell in cells.unique()}
    answers = set(spellings.values()) & (YES | NO)
    meanings = {cell: _meaning(text, inverse) for cell, text in spellings.items()}
    for cell, text in spellings.items():
        # Beside "n", a "j" is more likely the German yes than a qualifier.
        if (meanings[cell] is None and text not in MISSING) or (text == "j" and answers):
            raise InputError(
                f"{where}, {name_lines(cells.index[cells == cell])}: {cell[:40]!r} is not a known "
                "flag. Write < for a non-detect, and = or nothing for a detection."
            )
    flags = cells.map(meanings).astype("boolean")
    if inverse and answers & YES and not answers & NO and flags.isna().any():
        raise InputError(
            f"{where}, {name_lines(cells.index[flags.isna()])}: an empty flag could mean either. "
            "Write yes for a detection and no for a non-detect."
        )
    meaning = "a detection" if inverse else "a non-detect"
    note = f"In column {cells.name!r}, yes, true or 1 was read as {meaning}."
    return flags, [note] if answers else []


def flagged_above(table: Table, used: set[int], value: int, flag: int | None) -> pd.Series:
    """The rows that the `flag` column, or else any flag column of the value, marks with >."""
    unused = (at for at in range(len(table.names)) if at not in used and _may_flag(table, at))
    found = pd.Series(False, table.lines)
    for at in [flag] if flag is not None else [at for at in unused if _belongs(table, at, value)]:
        found |= table.column(at).str.lower().isin(ABOVE).astype(bool)
    return found


def check_unnamed_flags(table: Table, used: set[int], value: int, measured: pd.Index) -> list[str]:
    """Refuse or note an unused column that seems to flag some of the `measured` lines."""
    notes = []
    for position, name in enumerate(table.names):
        if position in used or not _may_flag(table, position):
            continue
        found = set(map(fold, table.column(position).loc[measured].unique())) - MISSING
        if not _flags_some(name, found):
            continue
        doubt = f"{name!r} seems to flag non-detects"
        remedy = f"If it belongs to {table.names[value]!r}, name it with {FLAG_OPTION}"
        if (_has_flag_name(name) or "<" in found) and _belongs(table, position, value):
            raise InputError(f"{table.path}: column {doubt}. {remedy}; if not, give flag='none'.")
        notes.append(f"Column {doubt} but was not used. {remedy}.")
    return notes


def _meaning(text: str, inverse: bool) -> bool | None:
    if text in YES | NO:
        return (text in YES) != inverse
    if text in BELOW or (text not in MISSING and re.fullmatch(NON_DETECT, text)):
        return True
    return False if text in DETECTED | ABOVE else None


def _words(name: object) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", str(name)))


def _says_detected(name: object) -> bool:
    """Whether "yes" under this heading means a detection."""
    words = _words(name)
    return bool(re.search(_SAYS_DETECTED, words)) and not re.search(_SAYS_BELOW, words)


def _flags_some(name: str, found: set[str]) -> bool:
    """Yes and no count only under a telling name, and unknown cells speak against any other."""
    meanings = {text: _meaning(text, _says_detected(name)) for text in found}
    known, named = None not in meanings.values(), _has_flag_name(name)
    if any(meanings[text] for text in found - YES - NO):
        return known or named
    return known and named and any(meanings.values())


def _has_flag_name(name: str) -> bool:
    return bool(re.search(_FLAG_WORDS, _words(name)))


def _may_flag(table: Table, position: int) -> bool:
    """A look at the first rows spares most columns a full reading."""
    head = set(map(fold, table.column(position, HEAD_LINES)[1:].unique())) - MISSING
    known = all(_meaning(text, False) is not None for text in head)
    return known or _has_flag_name(table.names[position])


def _belongs(table: Table, position: int, value: int) -> bool:
    """Whether a flag column names the value's column, or else names no other one."""
    rest = re.sub(f"{_FLAG_WORDS}|{_GENERAL_WORDS}", " ", _words(table.names[position]))
    words = set(re.findall(r"\w+", rest))
    owners = [
        other
        for other, name in enumerate(table.names)
        if other != position and words & set(re.findall(r"\w+", _words(name))[:1])
    ]
    return value in owners or not owners
