"""What surrounds a running job: loading the libraries, progress bars and the exit code."""

import atexit
import gc
import importlib
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import typer
from rich.console import Console

from geostat_assess.errors import InputError

_COMPILING = "Compiling the fast code for this machine. Later jobs of this kind start sooner."
_MODULES = (
    "geostat_assess.study.inputs",
    "geostat_assess.kriging.estimators",
    "geostat_assess.report.page",
    "gstools",
)


def plain_console(stderr: bool = False) -> Console:
    """A console that prints users' text without treating it as markup.

    Letters that the stream's encoding lacks are escaped. That happens on Windows, which encodes
    redirected output in a code page such as Windows-1252.
    """
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def running(scheduler: str | None = None) -> Iterator[None]:
    """Show progress. Exit with status 2 on bad input, or 1 on a disk or memory error."""
    console = plain_console(stderr=True)
    try:
        with _orderly_termination(), _progress_bars(console), _compiling_notice(console):
            from geostat_assess.cluster.connection import use_cluster

            with nullcontext() if scheduler is None else use_cluster(scheduler):
                yield
    except (InputError, OSError, MemoryError) as error:
        console.print(f"Error: {error}")
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


def load_libraries() -> None:
    """Import the libraries that every job needs, and exempt them from garbage collection.

    Their objects last as long as the process, yet the collector would search them again and again:
    while they load, during the job, and at exit. Sparing that saves a small job a second.
    """
    if _MODULES[0] in sys.modules:
        # The command was called from a larger program, whose garbage collection is left alone.
        return
    gc.disable()
    try:
        for name in _MODULES:
            importlib.import_module(name)
        gc.freeze()
    finally:
        gc.enable()
    atexit.register(gc.freeze)


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Turn SIGTERM into a normal exit, so that a stopped job tidies its output folder."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _compiling_notice(console: Console) -> AbstractContextManager[None]:
    from geostat_assess.solvers.compiled import on_compiling

    return on_compiling(lambda: console.print(_COMPILING))


@contextmanager
def _progress_bars(console: Console) -> Iterator[None]:
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        bars.add_task("Working", total=None)
        load_libraries()
        from geostat_assess.parallel import report_progress

        tasks: dict[str, TaskID] = {}

        def advance(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(label)
            if not done:
                bars.reset(tasks[label])
            bars.update(tasks[label], completed=done, total=total)

        with report_progress(advance):
            yield
