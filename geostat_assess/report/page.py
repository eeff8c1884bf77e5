"""An HTML page of text, tables and figures, which needs no other file.

All text is escaped, so that names from users' files show as they were typed. Each figure is
embedded in the page and also written as a PNG file.
"""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image as Pillow

from geostat_assess.plotting.display import rounded
from geostat_assess.plotting.sheets import KeyEntry

REPORT = "report.html"
HALF, WIDE = (4.8, 3.7), (8.0, 5.0)  # inches; figures about as narrow as HALF stand side by side
_SORTABLE_FROM = 8  # rows
DPI = 180
_LARGEST_EMBEDDED_PNG = 120_000  # bytes
# For writing systems that matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Nirmala UI", "Arial Unicode MS")

Format = Callable[[Any], str]


class Image(NamedTuple):
    """A rendered figure: its PNG file, the data URI that embeds it, and its size in pixels."""

    png: bytes
    uri: str
    width: int
    height: int


class Cell(NamedTuple):
    """The text of a table's cell, and the number by which it is sorted."""

    text: str
    number: float | None


def figure_file(name: str) -> str:
    """Where a figure is written, relative to the output folder."""
    return f"figures/{name}.png"


class Page:
    """Collects blocks in reading order, and writes report.html and figures/NAME.png.

    Everything before the first heading is page one, which is for the client. In print it has a
    sheet of its own, and its figure shrinks to the room that the text leaves.

    Examples
    --------
    >>> page = Page("Zinc", "An example")
    >>> page.answer("A < B.")
    >>> page.heading("Details")
    >>> with page.figure("line", "A line.") as figure:
    ...     _ = figure.subplots().plot([1, 2])
    >>> "A &lt; B." in page.html()
    True
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.author: str | None = None
        self.date = date.today()
        self.images: dict[str, Future[Image]] = {}
        self._blocks: list[dict[str, Any]] = []

    def answer(self, headline: str, *details: str) -> None:
        """Add a finding in plain words, set off from the rest."""
        self._add("answer", text=headline, details=details)

    def cautions(self, entries: Iterable[str]) -> None:
        """Add what could change the decision, unless there is nothing."""
        if entries := list(entries):
            self._add("cautions", entries=entries)

    def appendix(self) -> None:
        """Begin the appendix, which holds all later sections."""
        self._add("appendix")

    def heading(self, text: str) -> None:
        """Begin a section, which the table of contents lists."""
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._add("text", text=text)

    def bullets(self, entries: Iterable[str]) -> None:
        """Add a list, unless it is empty."""
        if entries := list(entries):
            self._add("bullets", entries=entries)

    def facts(self, entries: Mapping[str, object]) -> None:
        """Add a list of names with their values."""
        self._add("facts", entries=list(entries.items()))

    def table(
        self,
        table: pd.DataFrame,
        columns: Mapping[str, Any],
        caption: str = "",
    ) -> None:
        """Add a table, unless it has no rows.

        `columns` maps the name of each column to show to its heading, or to a pair of a heading
        and a function that formats a value. Names that the table lacks are skipped. A value that
        is a `Cell` is shown as it is.
        """
        heads, cells = [], []
        for name in filter(table.__contains__, columns):
            entry = columns[name]
            heading, spell = (entry, _spelled) if isinstance(entry, str) else entry
            cells.append([_cell(value, spell) for value in table[name]])
            heads.append((heading, any(cell.number is not None for cell in cells[-1])))
        rows = list(zip(*cells, strict=True))
        if rows:
            sortable = len(rows) >= _SORTABLE_FROM
            self._add("table", heads=heads, rows=rows, caption=caption, sortable=sortable)

    @contextmanager
    def figure(
        self, name: str, caption: str | None, size: tuple[float, float] = HALF
    ) -> Iterator[Figure]:
        """Yield a figure to draw on. Without a caption it is only written as a file.

        Subplots are laid out automatically. Axes from ``add_axes`` stay where they are put, which
        halves the time to draw them.
        """
        with report_style():
            figure = Figure(figsize=size, dpi=DPI, layout="compressed")
            yield figure
            if not any(ax.get_subplotspec() for ax in figure.axes):
                figure.set_layout_engine("none")
            self.images[name] = image = rendered(figure)
        if caption is None:
            return
        if not self._blocks or self._blocks[-1]["kind"] != "figures":
            self._add("figures", entries=[])
        entry = {"image": image, "caption": caption, "wide": size[0] > HALF[0] + 1}
        self._blocks[-1]["entries"].append(entry | {"file": figure_file(name)})

    def key(self, title: str, entries: Iterable[KeyEntry]) -> None:
        """Repeat the last figure's key as text, for screens on which the image is small."""
        self._blocks[-1]["entries"][-1] |= {"key_title": title, "key": list(entries)}

    def html(self) -> str:
        """Render the page, with its style, script and figures embedded."""
        folder = files("geostat_assess.report")
        template, style, script = (
            (folder / name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", "sort.js")
        )
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        kinds = [block["kind"] for block in self._blocks]
        end = next(
            (n for n, kind in enumerate(kinds) if kind in ("heading", "appendix")), len(kinds)
        )
        return environment.from_string(template).render(
            page=self, first=self._blocks[:end], rest=self._blocks[end:], style=style, script=script
        )

    def write(self, folder: Path) -> list[str]:
        """Write the page and its figures, and return their names."""
        contents = {figure_file(name): image.result().png for name, image in self.images.items()}
        contents[REPORT] = self.html().encode()
        for name, content in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return list(contents)

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})


def report_style() -> AbstractContextManager[Any]:
    """Make figures look the same, whatever the user's matplotlib settings."""
    installed = font_manager.get_font_names()
    own = {
        "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)],
        "axes.titlesize": "medium",
        "axes.titley": 1.0,  # A fixed position saves matplotlib the search for one.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 8),
    }
    return style.context(["default", own])


def rendered(figure: Figure) -> Future[Image]:
    """Draw a figure now, and compress it on another thread while the next one is drawn."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = Pillow.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
    compressor = ThreadPoolExecutor(1)
    image = compressor.submit(_compressed, pixels)
    compressor.shutdown(wait=False)
    return image


def _cell(value: Any, spell: Format) -> Cell:
    if isinstance(value, Cell):
        return value
    if np.ndim(value) == 0 and pd.isna(value):
        return Cell("–", None)
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return Cell(spell(value), float(value) if is_number else None)


def _spelled(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return rounded(float(value)) if isinstance(value, Real) else str(value)


def _compressed(pixels: Pillow.Image) -> Image:
    """Encode a figure as PNG. If that is large, the page embeds the much smaller WebP."""
    pixels = pixels.convert("RGB")
    png = _encoded(pixels, "png", dpi=(DPI, DPI))
    kind = "png" if len(png) <= _LARGEST_EMBEDDED_PNG else "webp"
    data = png if kind == "png" else _encoded(pixels, kind, quality=88, method=2)
    return Image(png, f"data:image/{kind};base64,{base64.b64encode(data).decode()}", *pixels.size)


def _encoded(pixels: Pillow.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    pixels.save(buffer, kind, **options)
    return buffer.getvalue()
