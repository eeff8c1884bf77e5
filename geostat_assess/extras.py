"""Packages that only an extra installs."""

import importlib
from typing import Any

from geostat_assess.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional package is not installed. The message gives the command."""


def import_extra(module: str, extra: str, problem: str) -> Any:
    """Import a module of an extra, or state the `problem` and how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{problem} ({error}). In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
