"""Files that are downloaded on first use, from fixed commits."""

import os
from pathlib import Path
from types import ModuleType

from geostat_assess.errors import InputError
from geostat_assess.extras import import_extra

_HOST = "https://raw.githubusercontent.com"
_CORRECTIV = "correctiv/agrarnitrat-scroll-map/330d5bffe405017e5fbe289531acf261b36a1138"
# By its place in the data folder: the repository and commit of each file, and its SHA-256.
_FILES = {
    "gabor.rda": (
        "alexanderbrenning/wiml/48bb0b41fff608655b49013e3b3d010a1684630b",
        "b42a9d55cf07a2894a6a3a33ffeae16eec558ca63df549eca6c4829e2b3c837f",
    ),
    "maipo.rda": (
        "giscience-fsu/sperrorest/b4d2a1426bfcbb2f5630c6182ff946b926f96e4a",
        "dcc977283cf8d556d001a99a617ceff419a0f521cff0b88fb55052048f6d95cf",
    ),
    "germany/nitrate.csv": (
        _CORRECTIV,
        "9aa9ae2ac7576a1e8ee6f84ab6c0b7bbb5d371bf73dfeaa92cd80c0ed24cf556",
    ),
    "germany/bundeslaender.topojson": (
        _CORRECTIV,
        "1f1800a24ae7a55b2542592440998fc5b964ad7a633eca53452ccaad715fe236",
    ),
}


def fetch(name: str) -> Path:
    """The file in the data folder, downloaded first unless it `is_stored`."""
    (commit, digest), path = _FILES[name], _place(name)
    url = f"{_HOST}/{commit}/data/{path.name}"
    pooch = from_extra("pooch")
    try:
        pooch.retrieve(url, f"sha256:{digest}", path.name, path.parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path.name} is not in {path.parent}, or differs, and could not be downloaded "
            f"({error}). Save {url} there, or set GEOSTAT_ASSESS_DATA to a folder that has {name}."
        ) from error
    return path


def is_stored(name: str) -> bool:
    """Whether the data folder has the file, unchanged."""
    path = _place(name)
    return path.is_file() and from_extra("pooch").file_hash(str(path)) == _FILES[name][1]


def from_extra(module: str) -> ModuleType:
    """Import a library of the extra ``datasets``, or say how to install it."""
    return import_extra(module, "datasets", f"These data need {module}")


def _place(name: str) -> Path:
    folder = os.environ.get("GEOSTAT_ASSESS_DATA") or from_extra("pooch").os_cache("geostat-assess")
    return Path(folder, name).expanduser()
