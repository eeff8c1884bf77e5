"""Find and read the columns that flag non-detects and values above a limit."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import name_lines, spaced_words, typed
from geostat_assess.io.samples import headings
from geostat_assess.io.samples.qualifiers import Codes, Mark, code_key, is_plain_bound, mark_of
from geostat_assess.io.tables.table import Table
from geostat_assess.notes import Note

YES = {"yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "tak"}
NO = {"no", "n", "false", "f", "0", "nein", "falsch", "nee", "non", "faux", "nie"}
BOUNDS = (Mark.BELOW, Mark.ABOVE)
# The "code remarque" of the French Sandre standard, which Hub'Eau, ADES and Naïades use.
_SANDRE = {"0": "missing", "1": "measured", "2": "below", "3": "above", "7": "below"}
_SANDRE |= {"8": "above", "9": "below", "10": "below"}

_DETECTION = (
    r"\b((non|un)?detect(ed|s|ion)?|censor\w*|cens?|(un)?quantifi\w+|nachgewiesen|detf|lo[dqr]|nd"
    r"|bdl|[mr]?dl|bg|nwg)\b"
)
_QUALIFIER = (
    r"\b(qualifiers?|qual|[il]qlf|vorzeichen|limietsymbool|prefix|operator|condition|remarque"
    r"|remark (code|cd)|q|sign|flags?)\b"
)
_UNDER = r"\b(onder|sotto|sous|menor|(de)?bajo|inferi\w+|ponizej|unter(schritten)?)\b"
_UNDER_A_LIMIT = rf"^(?=.*{_UNDER}).*({headings.DETECTION_LIMIT})"
_FLAG_NAME = (
    r"flag|qualifier|detect(ed|s)?\b|detection condition|censor|below|quantified|nachgewiesen|<"
    r"|vorzeichen|limietsymbool|remarque|remark (code|cd)"
    r"|\b(qual|[il]qlf|detf|q|cens?|sign|prefix|operator|lo[dq]|nd|bdl|mdl|lt|less|under|unter"
    rf"|bg|nwg|bl[dq]|rmk|relation)\b|^(det|hit)$|{_UNDER_A_LIMIT}"
)
_GENERAL = (
    r"\b(below|above|less|than|under|unter|lt|non|not|nicht|left|right|limit|quality|interpreted"
    r"|validator|reporting)\b|[<>]"
)
_NUMBERED_QUALIFIERS = r"qualifier|qlf|remar|^cens\w*( code| flag)?$|(result|value) flag"
_LETTERED_QUALIFIERS = rf"{_NUMBERED_QUALIFIERS}|censor|detect|vorzeichen|limietsymbool"
_LETTERED_QUALIFIERS += rf"|\brmk\b|{_UNDER_A_LIMIT}"
_NO_QUALIFIERS = r"\b(quality|qa|qc)\b"
_ABBREVIATIONS = r"n[./]? ?[dn]\.?|b\.?d\.?l\.?|b?lo[dq]"
_SIGNS = {"<", ">", "≤", "≥", "<=", ">="}
_REMARK = r"\w*(remark|comment|\bnotes?\b|status|hinweis|bemerkung|opmerking)\w*"
_SAYS_DETECTED = r"detect|\bdetf?\b|quantif|nachgewiesen|above|uncensored|>"
_SAYS_DETECTED += r"|\b(hit|uber|boven|sopra|mayor|superi\w+)\b"
_SAYS_BELOW = r"\bno[nt]|undet|unquant|nicht|below|under|unter|less|<|\bcens|\b(nd|bdl|lt)\b"
_SAYS_BELOW += f"|{_UNDER}"
_SAYS_ABOVE = r"\b(right|upper) cens|greater|\bgt\b|(above|over) (range|upper)"


@dataclass
class Flags:
    """The positions of the columns that may flag the value.

    `certain` columns are read. `doubtful` ones need the user's decision. `foreign` ones seem to
    belong to another substance, and are not used.
    """

    certain: list[int] = field(default_factory=list)
    doubtful: list[int] = field(default_factory=list)
    foreign: list[int] = field(default_factory=list)


def read_flags(table: Table, position: int, codes: Codes) -> tuple[pd.Series, list[str]]:
    """Read a column of flags as one Mark per row, and return notes on how it was read."""
    labels = table.labels(position)
    name = table.names[position]
    marks = _meanings(table, position, codes)
    if unknown := [label for label, mark in marks.items() if mark == Mark.UNKNOWN]:
        others = f", nor {listing(map(repr, unknown[1:]), 5)}" if unknown[1:] else ""
        raise InputError(
            f"{table.place(name)}, {name_lines(table.lines[labels == unknown[0]])}: "
            f"{unknown[0][:60]!r} is not a known flag{others}. Say what each means with codes=, "
            f"or {typed('--code', f'{unknown[0]}=below')} on the command line: below or above a "
            "limit, measured, or missing. If the column flags nothing, give --flag none."
        )
    answers = _answers(table, position, codes)
    yes = _meaning_of_yes(name)
    if yes == Mark.MEASURED and answers & YES and not answers & NO and labels.isna().any():
        unflagged = labels.isna() & (table.column(position) == "")
        if unflagged.any():
            raise InputError(
                f"{table.place(name)}, {name_lines(table.lines[unflagged])}: an empty flag could "
                "mean either. Write yes for a detection and no for a non-detect."
            )
    said = {Mark.MEASURED: "a detection", Mark.BELOW: "a non-detect", Mark.ABOVE: "a lower bound"}
    note = f"In column {name!r}, yes, true or 1 was read as {said[yes]}."
    by_code = np.array([*marks.values(), Mark.NONE], dtype="int8")
    return pd.Series(by_code[labels.cat.codes], table.lines), [note] if answers else []


def find_flags(table: Table, value: int, used: set[int], codes: Codes) -> Flags:
    """Find the unused columns that may flag censored values, and classify them as in Flags."""
    flags = Flags()
    unused = [at for at in range(len(table.names)) if at not in used]
    suspects = [at for at in unused if _may_flag(table, at, codes)]
    is_general = headings.is_general_result(table.names[value])
    only_result = is_general or not set(headings.other_results(table, value)) - set(suspects)
    for at in suspects:
        owners = headings.named_results(table, at, value)
        is_clear = _is_clearly_flags(table, at, codes)
        if owners and value not in owners:
            flags.foreign.append(at)
        elif (
            is_clear
            and (owners == [value] or only_result)
            and not _has_other_subject(table, at, value)
        ):
            flags.certain.append(at)
        elif is_clear or is_general or not _may_be_substance(table, at, value, codes):
            flags.doubtful.append(at)
        else:
            flags.foreign.append(at)
    return flags


def refuse_doubtful_flags(
    table: Table, value: int, flags: Flags, unmarked: pd.Index, codes: Codes
) -> list[str]:
    """Refuse a doubtful column that would flag some of the `unmarked` lines.

    If such a column seems to belong to another substance, return a note instead.
    """

    def flags_more(position: int) -> bool:
        marks = _meanings(table, position, codes)
        found = {marks[label] for label in table.labels(position).loc[unmarked].dropna().unique()}
        return bool(found & {*BOUNDS}) or (Mark.UNKNOWN in found and _has_codes(table, position))

    nearest_first = sorted(flags.doubtful, key=lambda at: (abs(at - value), -at))
    for at in filter(flags_more, nearest_first):
        option = typed("--flag", table.unique_name(at))
        own = typed("--flag", table.unique_name(flags.certain[0]) if flags.certain else "none")
        raise InputError(
            f"{table.path}: column {table.names[at]!r} seems to flag non-detects. If it belongs to "
            f"{table.names[value]!r}, name it with flag= ({option}); if not, give {own}."
        )
    foreign = [repr(table.names[at]) for at in flags.foreign if flags_more(at)]
    note = f"Column {listing(foreign, 3)} seems to flag another substance, and was not used."
    return [Note(note, "unused flags", caution=True)] if foreign else []


def _is_clearly_flags(table: Table, position: int, codes: Codes) -> bool:
    """Whether a column's name and labels show that it holds flags, and what they mean."""
    name, marks = table.names[position], _meanings(table, position, codes)
    if _answers(table, position, codes):
        return _says_what_yes_means(name)
    if headings.mentions(name, _FLAG_NAME):
        return True
    bounds = [label for label, mark in marks.items() if mark in BOUNDS]
    told = _SIGNS & set(bounds) or (_is_remark(name) and all(map(_is_spelled_out, bounds)))
    return bool(told) and Mark.UNKNOWN not in marks.values()


def _may_be_substance(table: Table, position: int, value: int, codes: Codes) -> bool:
    """Whether a column, such as one of only "ND", may be a substance that was never detected."""
    name, marks = table.names[position], _meanings(table, position, codes)
    if headings.mentions(name, _FLAG_NAME) or _is_remark(name) or _SIGNS & set(marks):
        return False
    beside = abs(position - value) == 1 and table.labels(position).isna().any()
    return not beside and not {Mark.NONE, Mark.MEASURED} & set(marks.values())


def _is_spelled_out(label: str) -> bool:
    """Whether a label clearly means a censored value, as "n.d." does.

    "U" does not, since it also stands for upgradient, undisturbed or urban.
    """
    return is_plain_bound(label) or bool(re.fullmatch(_ABBREVIATIONS, code_key(label)))


def _has_other_subject(table: Table, position: int, value: int) -> bool:
    """Whether a name refers to something other than the value, as "odour detected" does."""
    name = table.names[position]
    words = headings.other_words(name, _DETECTION, _QUALIFIER, _GENERAL, _REMARK, headings.RESULT)
    words -= set(spaced_words(table.names[value]).split())
    if headings.mentions(name, f"{_FLAG_NAME}|{_REMARK}"):
        return bool(words)
    others = (spaced_words(other) for at, other in enumerate(table.names) if at != position)
    return any(words & set(other.split()) for other in others)


def _own_codes(name: str, codes: Codes) -> Codes:
    """Add to the user's codes those that are conventional in a column of this name."""
    if headings.mentions(name, "remarque|^(cd )?rq ana"):
        return {**_SANDRE, **codes}
    return (
        {"left": "below", "right": "above", **codes} if headings.mentions(name, "cens") else codes
    )


def _is_remark(name: str) -> bool:
    """Whether a name suggests remarks, or is as unspecific as "result type"."""
    worded = not name.startswith("column ") and not headings.other_words(name, headings.RESULT)
    return headings.mentions(name, _REMARK) or (
        worded and not headings.mentions(name, "samp|name|id")
    )


def _answers(table: Table, position: int, codes: Codes) -> set[str]:
    """Return a column's labels that mean yes or no. Among other numbers, 0 and 1 are codes."""
    keys = set(map(code_key, table.labels(position).cat.categories))
    numbered = any(key.isdigit() and key not in ("0", "1") for key in keys)
    explained = set(_own_codes(table.names[position], codes)) | ({"0", "1"} if numbered else set())
    return keys & (YES | NO) - explained


def _meanings(table: Table, position: int, codes: Codes) -> dict[str, Mark]:
    """The Mark of each label of a column, in the order of its categories."""
    name, labels = table.names[position], table.labels(position).cat.categories
    answers = _answers(table, position, codes)
    codes = _own_codes(name, codes)
    keys = {label: code_key(label) for label in labels}
    marks = {label: mark_of(label, codes) for label in labels}
    yes = _meaning_of_yes(name)
    no = {Mark.MEASURED: Mark.BELOW, Mark.BELOW: Mark.MEASURED}.get(yes, Mark.NONE)
    for label, key in keys.items():
        if key in answers:
            marks[label] = yes if key in YES else no
        elif key == "j" and answers and key not in codes:  # it may be the German or Dutch yes
            marks[label] = Mark.UNKNOWN
    return marks


def _meaning_of_yes(name: str) -> Mark:
    if headings.mentions(name, _SAYS_ABOVE):
        return Mark.ABOVE
    detected = headings.mentions(name, _SAYS_DETECTED) and not headings.mentions(name, _SAYS_BELOW)
    return Mark.MEASURED if detected else Mark.BELOW


def _says_what_yes_means(name: str) -> bool:
    """Whether a column's name shows what "yes" means in it.

    "detected" and "below LOQ" do, but "flag", "below limit" and "detection limit" do not.
    """
    directed = headings.mentions(name, rf"{_SAYS_BELOW}|{_SAYS_ABOVE}|above|>")
    limit = headings.mentions(name, f"limit|{headings.DETECTION_LIMIT}")
    return headings.mentions(name, _DETECTION) and (directed or not limit)


def _has_codes(table: Table, position: int) -> bool:
    """Whether a column is named for the qualifiers of results, and holds codes or conditions."""
    name, labels = table.names[position], table.labels(position).cat.categories
    if not headings.mentions(name, _FLAG_NAME) or headings.mentions(name, _NO_QUALIFIERS):
        return False
    if headings.mentions(name, "detection condition"):
        return True
    if not all(re.fullmatch(r"-?\d\d?|\D{1,4}", code_key(label)) for label in labels):
        return False
    # Numbers under a name such as "flag" or "detects" are more often grades or counts.
    if position in table.numeric:
        return headings.mentions(name, _NUMBERED_QUALIFIERS)
    subject = headings.other_words(name, _QUALIFIER)
    measured = (set(spaced_words(table.names[at]).split()) for at in table.numeric)
    of_a_result = headings.mentions(name, r"\b(flags?|q|qual)\b") and any(
        map(subject.issubset, measured)
    )
    return (
        of_a_result or headings.mentions(name, _LETTERED_QUALIFIERS) or _says_what_yes_means(name)
    )


def _may_flag(table: Table, position: int, codes: Codes) -> bool:
    """Whether a column's name or labels suggest that it flags censored values."""
    name = table.names[position]
    named = headings.mentions(name, _FLAG_NAME)
    is_limit = headings.mentions(name, headings.DETECTION_LIMIT) and not _says_what_yes_means(name)
    if not table.has_few_labels(position) or (
        position in table.numeric and (is_limit or not named)
    ):
        return False
    labels = table.labels(position)
    marks = _meanings(table, position, codes)
    answers = {label for label in marks if code_key(label) in YES | NO}
    bounds = {label for label, mark in marks.items() if mark in BOUNDS}
    known = Mark.UNKNOWN not in marks.values()
    if named:
        return bool(bounds if known else bounds - answers or _has_codes(table, position))
    if any(re.fullmatch(r"[<>]? ?[\d.,]+", label) for label in marks):
        return False
    if any(map(_is_spelled_out if _is_remark(name) else is_plain_bound, bounds)):
        return True
    # A column with a letter in every row, such as U and D for undisturbed and disturbed, holds
    # classes rather than flags.
    keys = set(map(code_key, marks))
    like_flags = labels.isna().any() or keys & {"=", "j", "detected"} or keys == {"nd", "d"}
    return bool(known and bounds - answers and like_flags)
