"""Read a study from a TOML file."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from geostat_assess.errors import InputError, listing, suggestion
from geostat_assess.io.paths import PathLike
from geostat_assess.io.tables.delimited import read_text
from geostat_assess.study.comparison import ComparisonStudy
from geostat_assess.study.declaration import is_required
from geostat_assess.study.explanation import ExplanationStudy
from geostat_assess.study.mapping import MapStudy
from geostat_assess.study.planning import PlanStudy
from geostat_assess.study.recording import checksum, versions, with_paths

STUDIES: dict[str, Any] = {
    "map": MapStudy,
    "compare": ComparisonStudy,
    "plan": PlanStudy,
    "explain": ExplanationStudy,
}
_WITH_COMMAS = ("models", "depth", "layers")  # The study splits such text into a list.
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def read_study(path: PathLike, **overrides: Any) -> Any:
    """Read a study file, such as the study.toml that every run writes.

    Parameters
    ----------
    path : path
        A TOML file with ``command = "map"``, ``"plan"``, ``"compare"`` or ``"explain"``, and that
        study's arguments as keys. Its paths are relative to the file.
    **overrides
        Arguments that replace those of the file, such as ``out``.

    Returns
    -------
    MapStudy, PlanStudy, ComparisonStudy or ExplanationStudy
        The study, which has not been run yet.

    Raises
    ------
    InputError
        If a key is unknown or missing, or its value has the wrong type.

    Examples
    --------
    >>> study = read_study("results/study.toml", out="repeated")  # doctest: +SKIP
    >>> study.run().summary["areas"]  # doctest: +SKIP
    """
    content = _content(path)
    folder = Path(path).expanduser().parent
    command = content.pop("command", None)
    record = _record(content, path)
    if not isinstance(command, str) or command not in STUDIES:
        choices = " or ".join(f'command = "{name}"' for name in STUDIES)
        seen = "" if command is None else f", not {command!r}"
        raise InputError(f"{path} must begin with {choices}{seen}.")
    _refuse_stray_keys(record, command, path)

    def located(name: str) -> str:
        return str(folder / Path(name).expanduser())

    options = with_paths(STUDIES[command], _options(content, command, path), located)
    if "out" in options:
        options["out"] = located(options["out"])
    options |= overrides
    required = [entry.name for entry in fields(STUDIES[command]) if is_required(entry)]
    if missing := [name for name in required if name not in options]:
        raise InputError(f"{path} lacks {listing(missing)}, which {command} needs. Add them.")
    return STUDIES[command](**options)


def changes_since(path: PathLike) -> list[str]:
    """Notes on the inputs and versions that differ from those that a study file recorded."""
    record = _record(_content(path), path)
    folder = Path(path).expanduser().parent
    notes = [
        f"{name} has changed since the study was recorded, so the results may differ."
        for name, digest in record.get("sha256", {}).items()
        if (folder / name).exists() and checksum(folder / name) != digest
    ]
    recorded = record.get("versions", {})
    return notes + [
        f"The study was recorded with {name} {recorded[name]}, and this is {number}."
        for name, number in versions().items()
        if recorded.get(name, number) != number
    ]


def _content(path: PathLike) -> dict[str, Any]:
    if Path(path).expanduser().is_dir():
        raise InputError(f"{path} is a folder. Name a study file, such as its study.toml.")
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what an editor hides, such as a no-break space.
        line = re.search(r"at line (\d+)", str(error))
        seen = " in " + repr(text.split("\n")[int(line[1]) - 1].strip()[:80]) if line else ""
        raise InputError(
            f"{path} is not valid TOML: {error}{seen}. Write key = value with plain spaces, put "
            "text in quotes, and write paths with / or in single quotes."
        ) from error


def _record(content: dict[str, Any], path: PathLike) -> dict[str, dict[str, Any]]:
    """Remove the [record] tables from the content, and return them."""
    record = content.pop("record", {})
    if not _fits(record, Mapping[str, Mapping[str, Any]]):
        raise InputError(f"{path}: the [record] tables are damaged. Delete them.")
    return record


def _refuse_stray_keys(record: dict[str, dict[str, Any]], command: str, path: PathLike) -> None:
    """Refuse an option that stands in the [record] tables.

    A line that is added at the end of a recorded study file belongs to its last table, where it
    would be ignored.
    """
    known = {field.name.removesuffix("s") for field in fields(STUDIES[command])}
    for table, entries in record.items():
        for key, value in entries.items():
            if (
                not re.fullmatch("[0-9a-f]{64}", str(value))
                if table == "sha256"
                else key.replace("-", "_").removesuffix("s") in known
            ):
                raise InputError(
                    f"{path}: {key} stands below [record.{table}], where it has no effect. Move "
                    "it above the first [heading]."
                )


def _options(content: dict[str, Any], command: str, path: PathLike) -> dict[str, Any]:
    kinds = {field.name: field.type for field in fields(STUDIES[command])}
    options: dict[str, Any] = {}
    for key, value in content.items():
        name = _field_name(key, command, path)
        if command == "explain" and name == "group" and isinstance(value, dict):
            name = "components"  # Version 0.1 took this table under the key group.
        if name in options:
            raise InputError(f"{path} gives {name} twice. Remove {key}.")
        if not _fits(value, kinds[name]):
            if name in _WITH_COMMAS and isinstance(value, str):
                options[name] = value
                continue
            if not _fits([value], kinds[name]):
                raise InputError(f"{path}: {key} must be {_wanted(kinds[name])}, not {value!r}.")
            value = [value]
        options[name] = value
    return options


def _field_name(key: str, command: str, path: PathLike) -> str:
    """The field that a key names. It may be spelled like the option: zone-field, threshold."""
    plain = key.replace("-", "_")
    known = {job: [field.name for field in fields(study)] for job, study in STUDIES.items()}
    for name in (plain, f"{plain}s", *["value"] * (plain == "values")):
        if name in known[command]:
            return name
    owners = [job for job, names in known.items() if plain in names]
    hint = f"It belongs to {listing(owners)}." if owners else suggestion(plain, known[command])
    raise InputError(f"{path}: {key!r} is not a key of {command}. {hint}")


def _fits(value: Any, kind: Any) -> bool:
    """Whether a value from TOML has the type `kind`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Sequence:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    return kind is Any or type(value) is kind or (kind is float and type(value) is int)


def _wanted(kind: Any) -> str:
    """The type `kind` in words, for a message."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(filter(None, map(_wanted, parts)))
    if origin is Sequence:
        return f"a list, each item {_wanted(parts[0])}"
    if origin is Mapping:
        return f"a table, each entry {_wanted(parts[1])} (keys below its [heading] belong to it)"
    return _KINDS.get(kind, "")
