"""Load the libraries that every job needs, out of the garbage collector's sight."""

import atexit
import gc
import importlib
import sys

_MODULES = (
    "geostat_assess.study.inputs",
    "geostat_assess.kriging.estimators",
    "geostat_assess.report.page",
    "gstools",
)


def load_libraries() -> None:
    """Import them in a way that saves a small job a second.

    Their objects last as long as the process, yet the collector would search them for garbage
    again and again: while they load, during the job, and at exit.
    """
    if _MODULES[0] in sys.modules:  # a longer program has called, and the collector is its own
        return
    gc.disable()
    try:
        for name in _MODULES:
            importlib.import_module(name)
        gc.freeze()
    finally:
        gc.enable()
    atexit.register(gc.freeze)
