"""Packages that only the extra ``interpret`` installs."""

import importlib
from typing import Any

from geostat_assess.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional package is not installed. The message gives the command."""


def import_extra(module: str, purpose: str) -> Any:
    """Import a module of the extra, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} cannot be computed without {module} ({error}). In the project's folder, "
            'run: pip install ".[interpret]"'
        ) from error
