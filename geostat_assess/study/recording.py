"""Write the study file of a run: its options, the software's versions, the inputs' checksums."""

import hashlib
import os
import platform
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.study.declaration import is_path
from geostat_assess.study.options import CommonOptions

STUDY_FILE = "study.toml"
_LIBRARIES = ("geostat-assess", "numpy", "scipy", "numba", "scikit-learn", "gstools", "rasterio")
_EXTRAS = ("shap", "interpret-core")
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".tfw", ".hdr")
_HEADER = """\
# Repeat this study with: geostat-assess run study.toml --out NEW_FOLDER
# Paths are relative to this file.

"""


def with_paths(
    study: type[CommonOptions], options: Mapping[str, Any], change: Callable[[Any], Any]
) -> dict[str, Any]:
    """The `options` of a kind of `study`, with `change` applied to the path of each input file."""
    files = [entry.name for entry in fields(study) if is_path(entry) and entry.name != "out"]
    names = [name for name in files if options.get(name) is not None]
    if str(options.get("variogram")).lower().endswith(".json"):
        names.append("variogram")
    if Path(options.get("support", "")).suffix:
        names.append("support")
    changed = {**options, **{name: change(options[name]) for name in names}}
    if "covariates" in options:
        changed["covariates"] = {name: change(p) for name, p in options["covariates"].items()}
    return changed


def versions() -> dict[str, str]:
    """The versions of the software on which the numbers depend."""
    found = {name: version(name) for name in _LIBRARIES}
    for name in _EXTRAS:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found | {"python": platform.python_version()}


def checksum(path: Path) -> str:
    """SHA-256 of a file, or of a folder's files in the order of their names."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def write_study(staging: Path, study: CommonOptions, command: str) -> dict[str, Any]:
    """Write study.toml into the `staging` folder, and return its versions and checksums.

    Its paths are relative to ``study.out``, where the file will end up.
    """
    folder = Path(study.out).expanduser().resolve()
    checksums = {}

    def recorded(source: PathLike) -> str:
        file, selectors = split_source(source, 2)
        checksums.update({_seen_from(folder, part): checksum(part) for part in _parts(file)})
        return "#".join([_seen_from(folder, file), *selectors])

    given = {field.name: getattr(study, field.name) for field in fields(study)}
    options = with_paths(type(study), given, recorded) | {
        "out": ".",
        "overwrite": None,
        "jobs": None,
    }
    record = {"versions": versions(), "sha256": checksums}
    content = {"command": command, **_plain(options), "record": record}
    (staging / STUDY_FILE).write_text(_HEADER + tomli_w.dumps(content), encoding="utf-8")
    return record


def _parts(file: Path) -> list[Path]:
    """A file and its sidecar files, which hold its CRS, its position or its attributes."""
    if file.suffix.lower() in (".csv", ".tsv", ".txt"):
        return [file]
    endings = [*_SIDECARS, *map(str.upper, _SIDECARS)]
    beside = [*map(file.with_suffix, endings), file.with_name(f"{file.name}.aux.xml")]
    return [file, *filter(Path.exists, beside)]


def _seen_from(folder: Path, file: Path) -> str:
    """The path of `file` relative to `folder`.

    If the two lie under different top-level folders or drives, they are unlikely to be moved
    together, and the path is absolute.
    """
    file = file.parent.resolve() / file.name
    related = file.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(file, folder) if related else file).as_posix()


def _plain(value: Any) -> Any:
    """Convert a value to types that TOML has. Keys whose value is None are left out."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if hasattr(value, "to_wkt"):
        return value.to_wkt()
    return list(map(_plain, value)) if isinstance(value, Iterable) else str(value)
