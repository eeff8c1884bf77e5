"""Maps as a report shows them: in classes, with a key, coordinates, a north arrow and a scale.

A sheet's layout is computed here, because Matplotlib's automatic layout draws everything twice.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyproj
import xarray as xr
from matplotlib import colormaps, patheffects
from matplotlib.colors import LogNorm, to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.maps import finite_sample, value_scale
from geostat_assess.plotting.overlays import draw_zones, extent, round_length, thinned

# All lengths on the sheet are in inches.
_WIDTH = 7.2
_TALLEST = 5.0
_LEFT, _BOTTOM, _TOP = 0.3, 0.3, 0.06
_KEY_WIDTH, _KEY_HEIGHT = 2.25, 1.45  # beside the map, or below a wide one
_MARGIN = 0.03  # around the grid, as a share of its longer side
_LABEL_POINTS = 7.5
_MOST_ZONE_NAMES = 40
_HALO = [patheffects.withStroke(linewidth=2, foreground="white")]
_SYMBOLS = {"o": "●", "^": "▲", "v": "▼", "s": "■"}


class KeyEntry(NamedTuple):
    """An entry of a map's key, as a page can write it: a character in a colour, and its meaning."""

    symbol: str
    colour: str
    meaning: str


def sheet_size(grid: xr.Dataset) -> tuple[float, float]:
    """The width and height in inches of the figure for a `MapSheet` of this grid."""
    _, height, wide = _frame_size(grid)
    return _WIDTH, _BOTTOM + _TOP + (height + _KEY_HEIGHT if wide else max(height, 3.8))


class MapSheet:
    """One map on a figure of `sheet_size`. Draw layers from the bottom up, then call `finish`.

    Each layer adds its entries to the key. `ax` takes anything else, in the grid's coordinates.
    """

    def __init__(self, figure: Figure, grid: xr.Dataset) -> None:
        self.grid = grid
        self.key: list[Patch | Line2D] = []
        self.title = ""
        width, height, self._wide = _frame_size(grid)
        full_width, full_height = figure.get_size_inches()
        spare = full_width - _LEFT - width - (0 if self._wide else _KEY_WIDTH)
        self._left, self._bottom = _LEFT + spare / 2, full_height - _TOP - height
        self._right, self._top = self._left + width, full_height - _TOP
        box = np.array([self._left, self._bottom, width, height]) / ([full_width, full_height] * 2)
        self.ax = figure.add_axes(tuple(box))
        self._limits = _limits(grid)
        self._per_inch = (self._limits[1] - self._limits[0]) / width
        self._taken: list[tuple[float, float, float, float]] = []

    def classes(
        self, codes: xr.DataArray, names: Sequence[str], colours: Sequence[Any], title: str = ""
    ) -> None:
        """Fill the cells by their class. A code that is no position in `names` stays blank."""
        values = thinned(codes).values
        known = (values >= 0) & (values < len(names))
        palette = np.vstack([to_rgba_array(list(colours)), np.zeros(4)])
        pixels = (palette * 255).round().astype(np.uint8)
        self._show(pixels[np.where(known, values, len(names)).astype(int)], codes, 0)
        self.title = title
        self.key += [
            Patch(facecolor=colour, edgecolor="#888888", linewidth=0.4, label=name)
            for name, colour in zip(names, colours, strict=True)
            if name
        ]

    def values(
        self,
        raster: xr.DataArray,
        title: str,
        marks: Sequence[float] = (),
        cmap: str = "YlGnBu",
        breaks: Sequence[float] | None = None,
        spell: Callable[[float], str] = "{:,g}".format,
    ) -> None:
        """Fill the cells by classes of value. The `breaks` are by default round, with `marks`."""
        if breaks is None:
            breaks = class_breaks(finite_sample(raster), marks)
        raster = thinned(raster)
        codes = raster.copy(data=len(breaks) - np.searchsorted(breaks, raster.values))
        colours = colormaps[cmap](np.linspace(0.9, 0.05, len(breaks) + 1))
        names = class_names(breaks, spell)[::-1]
        self.classes(codes.where(raster.notnull()), names, list(colours), title)

    def hatch(self, where: xr.DataArray, name: str) -> None:
        """Hatch the cells that are true. Stripes of pixels stay quick however ragged those are."""
        cells = thinned(where).values
        if not cells.any():
            return
        left, right, bottom, top = extent(where)
        per_pixel = self._per_inch / self.ax.figure.dpi
        rows, columns = (
            np.arange(max(abs(side) / per_pixel, 1)) for side in (top - bottom, right - left)
        )
        inside = cells[np.ix_(*map(_nearest, cells.shape, (rows, columns)))]
        pixels = np.zeros((*inside.shape, 4), np.uint8)
        pixels[..., 3] = 150 * (inside & (np.add.outer(rows, columns) % 11 < 2))
        self._show(pixels, where, 1)
        self.key.append(Patch(facecolor="none", edgecolor="#666666", hatch="////", label=name))

    def points(self, xy: np.ndarray, name: str, size: float = 5, **style: Any) -> None:
        """Mark (n, 2) points. `size` is in points, and `style` is that of a Matplotlib line."""
        if not len(xy):
            return
        style = {"marker": "o", "color": "black", "markeredgecolor": "white", "zorder": 3, **style}
        rim = style.pop("markeredgewidth", min(size / 9, 0.7) if size > 2.5 else 0)
        self.ax.plot(*xy.T, linestyle="", markersize=size, markeredgewidth=rim, **style)
        style |= {"markersize": max(size, 4), "markeredgewidth": max(rim, 0.4), "label": name}
        self.key += [Line2D([], [], linestyle="", **style)] if name else []

    def labels(self, xy: np.ndarray, texts: Iterable[str], **style: Any) -> None:
        """Write a text beside each point, unless it would cover an earlier one."""
        for point, text in zip(xy, texts, strict=True):
            self._label(point, text, [(0, 1), (0, -1), (1, 0), (-1, 0)], **style)

    def zone_names(self, remarks: dict[str, str] | None = None) -> None:
        """Write each zone's name in its middle, with any remark below it, if the zones are few."""
        names = self.grid["zone"].attrs.get("names", []) if "zone" in self.grid else []
        if not 0 < len(names) <= _MOST_ZONE_NAMES:
            return
        zones = thinned(self.grid["zone"], 250)
        members = self.grid["zone"].attrs.get("members", [[n] for n in range(len(names))])
        for number, name in enumerate(names):
            inside = np.isin(zones.values, [c for c, own in enumerate(members) if number in own])
            if inside.any():
                depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
                deepest = np.argwhere(depth == depth.max())
                row, column = deepest[len(deepest) // 2]
                point = np.array([zones.x.values[column], zones.y.values[row]])
                text = "\n".join([_shortened(name), *filter(None, [(remarks or {}).get(name)])])
                self._label(point, text, [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)], style="italic")

    def key_entries(self) -> list[KeyEntry]:
        """The key as text. Ask before `finish`, which wraps its lines."""
        entries = []
        for entry in self.key:
            if isinstance(entry, Line2D):
                symbol, colour = _SYMBOLS[str(entry.get_marker())], entry.get_color()
            elif entry.get_hatch():
                symbol, colour = "▨", "#666666"
            else:
                symbol, colour = "█", entry.get_facecolor()
            entries.append(KeyEntry(symbol, to_hex(colour), str(entry.get_label())))
        return entries

    def finish(self) -> None:
        """Draw the zones' borders, the coordinates, the key, the north arrow and the scale."""
        draw_zones(self.grid, self.ax)
        self._draw_coordinates()
        inches = self.ax.figure.dpi_scale_trans
        corner = (
            (min(self._left, 0.7), self._bottom - _BOTTOM)
            if self._wide
            else (self._right + 0.08, self._top)
        )
        for entry in self.key:
            entry.set_label(literal(entry.get_label(), 28))
        self.ax.figure.legend(
            handles=self.key,
            title=literal(self.title, 56 if self._wide else 26) or None,
            loc="upper left",
            bbox_to_anchor=corner,
            bbox_transform=inches,
            ncols=2 if self._wide else 1,
            alignment="left",
            frameon=False,
            fontsize=8.5,
            title_fontproperties={"size": 8.5, "weight": "bold"},
            borderaxespad=0,
            handlelength=1.5,
            handleheight=1.1,
            handletextpad=0.6,
        )
        x = _WIDTH - 1.8 if self._wide else self._right + 0.2
        y = self._bottom - 0.95 if self._wide else _BOTTOM
        self._draw_north(np.array([x + 0.1, y + 0.17]))
        self._draw_scale(x + 0.45, y + 0.05)

    def _show(self, pixels: np.ndarray, raster: xr.DataArray, zorder: float) -> None:
        self.ax.imshow(
            pixels, extent=extent(raster), interpolation="nearest", aspect="auto", zorder=zorder
        )

    def _label(
        self, point: np.ndarray, text: str, sides: list[tuple[int, int]], **style: Any
    ) -> None:
        """Write a text on the first of the `sides` of a point where it has room."""
        lines = text.split("\n")
        letter = _LABEL_POINTS / 72 * self._per_inch
        half = np.array([0.29 * max(map(len, lines)), 0.58 * len(lines)]) * letter
        left, right, bottom, top = self._limits
        if not (left <= point[0] <= right and bottom <= point[1] <= top):
            return
        for side in sides:
            middle = point + np.array(side) * (half + 0.45 * letter)
            middle[0] = min(max(middle[0], left + half[0]), right - half[0])
            (west, south), (east, north) = middle - half, middle + half
            covers = any(
                w < east and e > west and s < north and n > south for w, e, s, n in self._taken
            )
            if not covers and bottom <= south and north <= top:
                self._taken.append((west, east, south, north))
                style |= {"ha": "center", "va": "center", "path_effects": _HALO, "zorder": 4}
                x, y = middle
                self.ax.text(x, y, text, fontsize=_LABEL_POINTS, parse_math=False, **style)
                return

    def _draw_coordinates(self) -> None:
        ax = self.ax
        for axis, (low, high) in ((ax.xaxis, self._limits[:2]), (ax.yaxis, self._limits[2:])):
            count = int(np.clip((high - low) / self._per_inch / 0.55, 2, 7))
            ticks = MaxNLocator(count, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
            inset = 0.2 * self._per_inch
            ticks = [tick for tick in ticks if low + inset <= tick <= high - inset]
            axis.set_ticks(ticks, [f"{tick:,.10g}" for tick in ticks])
        ax.set(xlim=self._limits[:2], ylim=self._limits[2:])
        ax.tick_params(labelsize=7.5, length=3, pad=2, labelcolor="#444444")
        for label in ax.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")
        ax.spines[:].set(visible=True, linewidth=0.6)

    def _draw_north(self, middle: np.ndarray) -> None:
        north = _true_north(self.grid)
        if north is None:
            return
        east = np.array([north[1], -north[0]])
        outline = [(0, 0.17), (0.07, -0.15), (0, -0.07), (-0.07, -0.15)]
        corners = middle + np.array(outline) @ [east, north]
        figure = self.ax.figure
        figure.add_artist(Polygon(corners, color="black", lw=0, transform=figure.dpi_scale_trans))
        x, y = middle + 0.27 * north
        self._write(x, y, "N", va="center")

    def _draw_scale(self, x: float, y: float) -> None:
        metres = self._per_inch * metres_per_unit(self.grid)
        length, text = round_length(1.3 * metres)
        end = x + length / metres
        figure = self.ax.figure
        style: dict[str, Any] = {"color": "black", "lw": 1, "transform": figure.dpi_scale_trans}
        figure.add_artist(Line2D([x, x, end, end], [y + 0.06, y, y, y + 0.06], **style))
        self._write((x + end) / 2, y + 0.06, text, va="bottom")

    def _write(self, x: float, y: float, text: str, **style: Any) -> None:
        figure = self.ax.figure
        figure.text(x, y, text, ha="center", size=8.5, transform=figure.dpi_scale_trans, **style)


def class_breaks(values: np.ndarray, marks: Sequence[float] = ()) -> list[float]:
    """About six round breaks for the values. Each of the `marks` replaces the breaks near it."""
    scale = value_scale(values, marks)
    low, high = float(scale.vmin or 0), float(scale.vmax or 0)
    breaks = MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    if isinstance(scale, LogNorm):
        steps = (1, 2, 5) if high < 300 * low else (1, 3) if high < 3000 * low else (1,)
        powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        breaks = list(np.outer(10**powers, steps).ravel())
    shown = [mark for mark in marks if low <= mark <= high]
    kept = [
        float(f"{value:.12g}")
        for value in breaks
        if low < value < high and all(abs(scale(value) - scale(mark)) > 0.05 for mark in shown)
    ]
    return sorted([*kept, *shown]) or [high]


def class_names(
    breaks: Sequence[float], spell: Callable[[float], str] = "{:,g}".format
) -> list[str]:
    """Name the classes that the breaks make, from the lowest. A break belongs to the lower."""
    texts = [spell(value) for value in breaks]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *between, f"over {texts[-1]}"]


def _limits(grid: xr.Dataset) -> tuple[float, float, float, float]:
    """The frame's edges. A narrow strip gets room on both sides."""
    left, right, bottom, top = extent(grid["mask"])
    sides = np.abs([right - left, top - bottom])
    half_x, half_y = np.maximum(sides / 2 + _MARGIN * sides.max(), sides.max() / 8)
    x, y = (left + right) / 2, (bottom + top) / 2
    return x - half_x, x + half_x, y - half_y, y + half_y


def _frame_size(grid: xr.Dataset) -> tuple[float, float, bool]:
    """The frame's width and height, and whether it is so wide that the key goes below it."""
    left, right, bottom, top = _limits(grid)
    aspect = (top - bottom) / (right - left)
    wide = aspect < 0.7
    room = (_WIDTH - _LEFT - 0.1, 4.0) if wide else (_WIDTH - _LEFT - _KEY_WIDTH, _TALLEST)
    width = min(room[0], room[1] / aspect)
    return width, width * aspect, wide


def _true_north(grid: xr.Dataset) -> np.ndarray | None:
    """The direction of north in the middle of the map, or None on a local grid."""
    crs = pyproj.CRS.from_user_input(grid.rio.crs) if grid.rio.crs else None
    if crs is None or not crs.is_projected:
        return None
    project = pyproj.Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform
    middle = np.array([grid.x.values.mean(), grid.y.values.mean()])
    longitude, latitude = project(middle[0], middle[1], direction="INVERSE")
    step = np.array(project(longitude, latitude + 1e-4)) - middle
    return step / np.hypot(*step) if np.isfinite(step).all() and step.any() else None


def _nearest(cells: int, pixels: np.ndarray) -> np.ndarray:
    return ((pixels + 0.5) * cells / len(pixels)).astype(int)


def _shortened(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:23]}…"
