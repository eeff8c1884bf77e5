"""Import optional dependencies, and say how to install those that are missing."""

import importlib
from typing import Any

from geostat_assess.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional package is not installed. The message gives the command."""


def import_extra(module: str, extra: str, problem: str) -> Any:
    """Import a module that the pip extra `extra` installs. `problem` opens the error message."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{problem} ({error}). In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
