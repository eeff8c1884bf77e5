"""Check input paths, split off ``#`` selectors, and find the sidecar files of a GIS."""

import os
from pathlib import Path

from geostat_assess.errors import InputError, suggestion

PathLike = str | os.PathLike[str]

# Statistics, overviews, masks and attribute tables of a raster, and a GeoPackage's journals.
_SIDECARS = {
    ".tif": (
        ".aux.xml",
        ".aux",
        ".ovr",
        ".ovr.aux.xml",
        ".msk",
        ".msk.ovr",
        ".vat.dbf",
        ".vat.cpg",
    ),
    ".gpkg": ("-wal", "-shm", "-journal"),
}


def existing_path(path: PathLike) -> Path:
    """Return the path with ``~`` expanded. Refuse a file that is missing or empty."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if not os.path.exists(file):
        siblings = list(file.parent.glob(f"*{file.suffix}")) if os.path.isdir(file.parent) else []
        names = sorted(sibling.name for sibling in siblings)
        hint = suggestion(file.name, names) if names and file.suffix else "Check the path."
        raise InputError(f"{file} does not exist. {hint}")
    if file.is_file() and file.stat().st_size == 0:
        raise InputError(f"{file} is empty. Export or copy it again.")
    return file


def sidecars(file: Path) -> list[Path]:
    """List the files that a GIS has derived from this one, which go stale if it is replaced."""
    endings = _SIDECARS.get(file.suffix.lower().replace(".tiff", ".tif"), ())
    return [path for path in (Path(f"{file}{ending}") for ending in endings) if path.is_file()]


def split_source(source: PathLike, most: int) -> tuple[Path, list[str]]:
    """Split ``path#selector`` into the file and at most `most` selectors.

    A file name may itself contain ``#``, so the longest leading part that exists is the file.
    """
    if not isinstance(source, str | os.PathLike):
        return existing_path(source), []
    parts = os.fspath(source).split("#")
    heads = {count: "#".join(parts[:count]) for count in range(len(parts), 0, -1)}
    found = (count for count, head in heads.items() if os.path.exists(os.path.expanduser(head)))
    count = next(found, 1 if Path(parts[0]).suffix else len(parts))
    file, selectors = existing_path(heads[count]), parts[count:]
    if len(selectors) > most:
        raise InputError(f"{source} has too many parts after '#'. Give at most {most}.")
    return file, selectors
