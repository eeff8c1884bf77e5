"""The signs, codes and phrases with which laboratories qualify a result."""

import re
from collections.abc import Mapping
from enum import IntEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geostat_assess.errors import InputError
from geostat_assess.io.names import as_number, fold
from geostat_assess.io.tables import numbers


class Mark(IntEnum):
    """The meaning of a qualifier. NONE adds no information, and MISSING means no result."""

    NONE = 0
    MEASURED = 1
    BELOW = 2
    ABOVE = 3
    MISSING = 4
    UNKNOWN = 5


# The user's meaning for each code: one of MEANINGS, or a limit such as <0.5.
Codes = Mapping[str, str]
MEANINGS = {mark.name.lower(): mark for mark in list(Mark)[1:-1]}
EMPTY = "empty"

_LIMIT = (
    r"\D*(?:d[eé]tec[tc]|[qc]uanti|reporting|bestimmung|nachweis|rapportage"
    r"|rileva|oznacz|wykryw|\b(?:lo[dqr]|[empr]*[dqr]l|l[dq]|bg|nwg)\b)\D*"
)
# These mean a non-detect, whatever the name of their column.
_PLAINLY_BELOW = (
    r"[<≤]=?|&lt;|(?:not|non|no|un)[ -]?(?:d[eé]tect|[qc]uantif|rileva)\D*"
    r"|detected,? not quantified"
    r"|nicht (?:nachweisbar|nachgewiesen|bestimmbar|quantifizierbar)|niet aangetoond"
    r"|konzentration zu gering\D*|(?:present |detected |result |value |r[eé]sultat |traces )?"
    rf"(?:[<≤]|below|under|less than|lower than|kleiner|unter|inf[eé]ri|menor|poni[zż]ej){_LIMIT}"
)
_BELOW = (
    rf"{_PLAINLY_BELOW}|[<≤][^\d>]*"
    r"|(?:n[./]? ?[dn]|b\.?d\.?l?|b?lo[dqr]|b[mpr]?[dqr]l|dnq|lt)\.? ?<?"
    r"|[jb]?u[jbhd*+-]{0,2}|(?:left.)?censored|below|less(?: than)?|kleiner(?: als| dan)?"
    r"|not present|traces?"
)
_PLAINLY_ABOVE = (
    r"[>≥]=?|present above quantification limit"
    r"|(?:r[eé]sultat )?(?:>|above|over|exceeds)\D*(?:range|upper|saturation|\bul?o?ql?\b)\D*"
)
_ABOVE = rf"{_PLAINLY_ABOVE}|gt|above|(?:greater|more)(?: than)?|right.censored|grösser(?: als)?"
_MEASURED = (
    r"=|eq(?:ual)?|detect(?:ed)?|uncensored|measured|quantified|domaine de validit[eé]"
    rf"|(?:r[eé]sultat )?(?:>|above){_LIMIT}"
)
_VOCABULARY = {
    Mark.BELOW: _BELOW,
    # The French phrase for an ordinary result names both ends of the range.
    Mark.MEASURED: r"r[eé]sultat >\D* et <\D*(?:0\D*)?",
    Mark.ABOVE: _ABOVE,
    Mark.MISSING: r"not (?:reported|analy[sz]ed|sampled|measured|tested)|analyse non faite",
    # J and E qualify an estimated value, and D a detected or diluted one.
    Mark.NONE: r"j[+-]?|e|d|ok|estimated|none|valid|actual|messwert",
}
_PARTS = (
    r"^(?P<before>\D*?)(?P<number>[+−-]?[.,]?\d(?:[\d.,'’\s\pZ]*\d)?(?:[eE][+−-]?\d+)?)"
    r"(?P<after>\D*)$"
)


def checked_codes(codes: Mapping[str, str] | None) -> Codes:
    """Normalise the spelling of the user's codes, and refuse unknown meanings."""
    if not isinstance(codes, Mapping | None):
        raise InputError(f"codes must give each code a meaning, as in {{'K': 'below'}}: {codes!r}.")
    checked = {code_key(code): fold(meaning) for code, meaning in (codes or {}).items()}
    for code, meaning in checked.items():
        if meaning not in MEANINGS and not re.fullmatch(r"[<>] ?[.,]?\d[\d.,]*", meaning):
            raise InputError(
                f"The code {code!r} cannot mean {meaning!r}. In codes= (--code on the command "
                f"line), give {', '.join(MEANINGS)}, or a limit such as <0.5."
            )
    return checked


def code_key(text: object) -> str:
    """One spelling for a code: lower case, and 10 for 10.0."""
    return as_number(fold(text)) or EMPTY


def mark_of(text: str, codes: Codes | None = None) -> Mark:
    """Interpret a flag, or the text beside a number.

    >>> [mark_of(text).name for text in ["Not Detected", "ND<", "UJ", "J", "≥", "K"]]
    ['BELOW', 'BELOW', 'BELOW', 'NONE', 'ABOVE', 'UNKNOWN']
    """
    if codes and text and (meaning := codes.get(code_key(text))):
        return MEANINGS.get(meaning, Mark.BELOW if meaning[0] == "<" else Mark.ABOVE)
    bare = _bare(text)
    if bare in numbers.MISSING:
        return Mark.NONE
    for mark, pattern in [*_VOCABULARY.items(), (Mark.MEASURED, _MEASURED)]:
        if re.fullmatch(pattern, bare):
            return mark
    several = re.split(r"[,;] ?| ", bare)
    if len(several) > 1 and max(map(len, several)) <= 3:
        return max(mark_of(code, codes) for code in several)
    return Mark.UNKNOWN


def is_plain_bound(text: str) -> bool:
    """Whether a text can only mean a censored value, unlike U or ND, which may be labels."""
    bound = mark_of(text) in (Mark.BELOW, Mark.ABOVE)
    return bound and bool(re.fullmatch(f"{_PLAINLY_BELOW}|{_PLAINLY_ABOVE}", _bare(text)))


def _bare(text: str) -> str:
    return fold(re.sub(r"^\*|[()\[\]]", " ", text))


def split_marks(cells: pd.Series, codes: Codes) -> tuple[pd.Series, pd.Series]:
    """Split cells into their numbers and their marks. Cells with unknown text are unchanged.

    >>> cells = pd.Series(["ND<6", "0.5 U", ">9", "n.d.", "7", "7 mg"], dtype="string[pyarrow]")
    >>> bare, marks = split_marks(cells, {})
    >>> bare.tolist(), [Mark(mark).name[0] for mark in marks]
    (['6', '0.5', '9', '', '7', '7 mg'], ['B', 'B', 'A', 'B', 'N', 'N'])
    """
    cells = _with_codes_replaced(cells, codes)
    marks = np.zeros(len(cells), dtype="int8")
    worded = ~numbers.matches(cells, r"[\d.,-]*")
    if not worded.any():
        return cells, pd.Series(marks, cells.index)
    texts = pa.array(cells[worded])
    parts = pc.extract_regex(texts, _PARTS)
    before = _marks_of(pc.coalesce(pc.struct_field(parts, "before"), texts), codes)
    after = pc.struct_field(parts, "after").fill_null("")
    # "5<" could mean either bound.
    after = _marks_of(pc.replace_substring_regex(after, "^ *[<>≤≥]", "unknown"), codes)
    number = pc.struct_field(parts, "number").fill_null("")
    found = np.maximum(before, after)
    alone = np.array(pc.equal(number, ""))
    contrary = (np.minimum(before, after) == Mark.BELOW) & (found == Mark.ABOVE)
    # Left unchanged are a word such as "detected" without a number, letters before a number (a
    # name), and brackets or asterisks, which refer to a footnote of unknown meaning.
    named = np.array(pc.match_substring_regex(texts, r"^\pL"))
    estimated = np.array(pc.match_substring_regex(texts, r"^[\d.,]+ ?[JED][+-]?$"))
    unclear = np.where(found == Mark.NONE, ~estimated, (found == Mark.MEASURED) & (alone | named))
    known = (found != Mark.UNKNOWN) & ~contrary & ~unclear
    marks[worded] = np.where(known, found, Mark.NONE)
    bare = pc.replace_with_mask(
        _flat(pa.array(cells)), worded, _flat(pc.if_else(known, number, texts))
    )
    stripped = pd.Series(pd.arrays.ArrowStringArray(bare), cells.index, name=cells.name)
    return stripped, pd.Series(marks, cells.index)


def _marks_of(texts: pa.Array, codes: Codes) -> np.ndarray:
    encoded = _flat(texts).dictionary_encode()
    marks = [mark_of(text.strip(), codes) for text in encoded.dictionary.to_pylist()]
    return np.array(marks, dtype="int8")[encoded.indices.to_numpy()]


def _flat(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    return whole.cast(pa.large_string())


def _with_codes_replaced(cells: pd.Series, codes: Codes) -> pd.Series:
    """Replace the cells that are one of the user's codes by the code's meaning."""
    if not codes:
        return cells
    signs = {"below": "<", "above": ">", "missing": ""}
    positions, spellings = pd.factorize(cells)
    meanings = [(cell, codes.get(code_key(cell), "measured")) for cell in spellings.tolist()]
    texts = [cell if said == "measured" else signs.get(said, said) for cell, said in meanings]
    return pd.Series(pd.array(texts, cells.dtype).take(positions), cells.index, name=cells.name)
