"""The check that comes before any file is opened."""

import os
from pathlib import Path

from geostat_assess.errors import InputError, suggestion

PathLike = str | os.PathLike[str]


def existing_path(path: PathLike) -> Path:
    """Refuse a path that leads to nothing, or to an empty file."""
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
