"""Figures as image files, and as text to embed in a page."""

import base64
import io
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image as Pillow

DPI = 180
_LARGEST_EMBEDDED_PNG = 120_000
# For the scripts that matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Nirmala UI", "Arial Unicode MS")


class Image(NamedTuple):
    """A drawn figure."""

    png: bytes
    uri: str
    width: int
    height: int


def report_style() -> AbstractContextManager[Any]:
    """Make figures look the same, whatever the user's matplotlib settings."""
    installed = font_manager.get_font_names()
    own = {
        "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)],
        "axes.titlesize": "medium",
        "axes.titley": 1.0,  # spares the search for a free place
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 8),
    }
    return style.context(["default", own])


def rendered(figure: Figure) -> Future[Image]:
    """Draw now, and compress on another thread while the next figure is drawn."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = Pillow.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
    compressor = ThreadPoolExecutor(1)
    image = compressor.submit(_compressed, pixels)
    compressor.shutdown(wait=False)
    return image


def _compressed(pixels: Pillow.Image) -> Image:
    """Detailed maps are embedded as WebP, which is several times smaller."""
    pixels = pixels.convert("RGB")
    png = _encoded(pixels, "png", dpi=(DPI, DPI))
    kind = "png" if len(png) <= _LARGEST_EMBEDDED_PNG else "webp"
    data = png if kind == "png" else _encoded(pixels, kind, quality=88, method=2)
    return Image(png, f"data:image/{kind};base64,{base64.b64encode(data).decode()}", *pixels.size)


def _encoded(pixels: Pillow.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    pixels.save(buffer, kind, **options)
    return buffer.getvalue()
