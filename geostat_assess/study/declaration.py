"""How an option is declared: as a dataclass field that carries its own flag and help.

The command line reads this module before it shows ``--help``, so it must import nothing heavy.
"""

import inspect
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from geostat_assess.errors import InputError

Study = TypeVar("Study", bound=type)


@dataclass(frozen=True)
class Option:
    """What is known of an option beside its name, type and default.

    Attributes
    ----------
    panel : str
        The heading under which ``--help`` lists it.
    metavar : str
        The placeholder for its value in ``--help``. It is empty for a switch.
    help : str
        Its description. ``{default}`` stands for the default.
    flag : str, optional
        The command-line flag, if that is not the field's name with dashes.
    python : str, optional
        The description for ``help()``, if the value has another form in Python.
    parse : callable, optional
        Turns the flag and what the command line gave for it into the field's value.
    text : bool
        The command line takes one piece of text, whatever the field's type.
    synonyms : dict, optional
        Other spellings of values, in lower case, each with the usual one. They match Python's
        True, False and None as well as those words.
    """

    panel: str
    metavar: str
    help: str
    flag: str | None = None
    python: str | None = None
    parse: Callable[[str, Any], Any] | None = None
    text: bool = False
    synonyms: Mapping[str, str] | None = None


def option(panel: str, metavar: str, help: str, default: Any = None, **details: Any) -> Any:
    """Declare a field of a study. With ``default=MISSING`` the option is required."""
    metadata = {"option": Option(panel, metavar, help.format(default=default), **details)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def declared(entry: Field[Any]) -> Option:
    """The declaration behind a field of a study."""
    return entry.metadata["option"]


def flag_of(entry: Field[Any]) -> str:
    """The command-line flag of a field."""
    return declared(entry).flag or f"--{entry.name.replace('_', '-')}"


def is_required(entry: Field[Any]) -> bool:
    """Whether a field has no default."""
    return entry.default is MISSING and entry.default_factory is MISSING


def alternatives(kind: Any) -> list[Any]:
    """The types that an annotation allows, other than None."""
    parts = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [part for part in parts if part is not NoneType]


def is_path(entry: Field[Any]) -> bool:
    """Whether a field always names a file or a folder, and never a keyword such as "auto"."""
    return os.PathLike[str] in alternatives(entry.type) and not declared(entry).text


def usual_spelling(entry: Field[Any], value: Any) -> Any:
    """The value of a field as the study keeps it, whether it came from Python or from a command."""
    option = declared(entry)
    if option.synonyms:
        value = option.synonyms.get(str(value).lower(), value)
    if option.parse and isinstance(value, str) and option.parse in _OF_ONE_TEXT:
        return option.parse(flag_of(entry), value)
    return value


def with_parameters(study: Study) -> Study:
    """Replace ``{parameters}`` in a study's docstring with a numpydoc entry for each option."""
    entries = sorted(fields(study), key=lambda entry: not is_required(entry))
    listed = "\n".join(map(_numpydoc_entry, entries))
    study.__doc__ = inspect.cleandoc(study.__doc__ or "").replace("{parameters}", listed)
    return study


def _numpydoc_entry(entry: Field[Any]) -> str:
    kind = _type_name(entry.type)
    if not is_required(entry):
        kind += (
            ", optional" if entry.default in (None, (), MISSING) else f", default {entry.default!r}"
        )
    text = declared(entry).python or declared(entry).help.replace(" Repeatable.", "")
    if declared(entry).flag:
        text += f" On the command line: {flag_of(entry)}."
    lines = textwrap.wrap(text, 84, break_on_hyphens=False)
    return "\n    ".join([f"{entry.name} : {kind}", *lines])


def _type_name(kind: Any) -> str:
    parts = alternatives(kind)
    if os.PathLike[str] in parts:
        return "str or path"
    if len(parts) > 1:
        return " or ".join(map(_type_name, parts))
    (kind,) = parts
    if get_origin(kind) is Sequence:
        return f"list of {_type_name(get_args(kind)[0])}"
    if get_origin(kind) is Mapping:
        return "dict"
    return "object" if kind is Any else kind.__name__


def parse_names(flag: str, text: str) -> list[str]:
    """Read a list of names that is written with commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_numbers(flag: str, text: str) -> list[float]:
    """Read a list of numbers that is written with commas."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} {text} needs numbers with commas between them, as in {flag} 0,0.5,2."
        ) from None


def parse_count(flag: str, text: str) -> int | str:
    """Read a whole number, and leave a keyword such as "auto" as it is."""
    return int(text) if text.isdecimal() else text


_OF_ONE_TEXT = (parse_names, parse_numbers, parse_count)


def parse_conditions(flag: str, entries: list[str]) -> dict[str, list[str]]:
    """Collect COLUMN=VALUE entries by column. An empty value stands for the empty cells."""
    conditions: dict[str, list[str]] = {}
    for entry in entries:
        column, sign, value = (part.strip() for part in entry.partition("="))
        if not (column and sign):
            raise InputError(f"{flag} {entry} needs a column and a value, as in {flag} unit=mg/l.")
        conditions.setdefault(column, []).append(value)
    return conditions


def parse_named(
    flag: str, entries: list[str], example: str, split: Callable[..., Any] = str.partition
) -> dict[str, str]:
    """Read NAME=VALUE entries. The message for a malformed one shows the `example`."""
    found: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in split(entry, "="))
        if not (name and value):
            raise InputError(f"{flag} {entry} needs a name and a value, as in {flag} {example}.")
        if name in found:
            raise InputError(f"{flag} names {name!r} twice. Give each its own name.")
        found[name] = value
    return found


def parse_patterns(flag: str, entries: list[str]) -> dict[str, list[str]]:
    """Read NAME=GLOB,GLOB entries."""
    named = parse_named(flag, entries, "'bands=b*'")
    return {name: [part.strip() for part in text.split(",")] for name, text in named.items()}
