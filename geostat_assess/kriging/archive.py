"""The file that holds a saved model: JSON and plain arrays in a NumPy archive, without pickle."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike, existing_path

FORMAT = 2
_KIND = "geostat_assess model"


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Write nested content. An earlier file stays as it is unless the new one is complete."""
    arrays: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray):
            raise InputError(f"A model with {item!r} among its options or labels cannot be saved.")
        if item.dtype.kind not in "biuf":
            return item.tolist()
        arrays[f"array_{len(arrays)}"] = item
        return {"$array": f"array_{len(arrays) - 1}"}

    header = json.dumps({"kind": _KIND, "format": FORMAT, **content}, default=encode)
    file = Path(path).expanduser()
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it, or save elsewhere.")
    partial = file.with_name(f".{file.name}.{os.getpid()}.incomplete")
    try:
        with partial.open("wb") as stream:
            np.savez_compressed(stream, header=np.array(header), **arrays)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def read_archive(path: PathLike) -> dict[str, Any]:
    """The content that `write_archive` was given."""
    file = existing_path(path)
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            content = json.loads(
                str(archive["header"]),
                object_hook=lambda d: archive[d["$array"]] if "$array" in d else d,
            )
        kind, version = content["kind"], content["format"]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        kind = None
    if kind != _KIND:
        raise InputError(
            f"{file} is not a saved model, or is damaged. Write it again with model.save."
        )
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{file} has format {version}, and this version reads up to {FORMAT}. Upgrade "
            "geostat-assess."
        )
    return content
