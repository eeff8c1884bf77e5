"""The part of a report that shows the measurements themselves, before any model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from geostat_assess.plotting.axes import COLOURS, literal, with_unit
from geostat_assess.plotting.display import counted, percent, rounded
from geostat_assess.plotting.maps import value_scale
from geostat_assess.plotting.sheets import MapSheet, class_breaks, class_names
from geostat_assess.report.finding import Finding
from geostat_assess.report.map_figures import map_sheet
from geostat_assess.report.page import Cell, Page

_MOST_LABELLED = 60
_MOST_LISTED = 60
_BARS = 24
_STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "Lowest": np.min,
    "Median": np.median,
    "Mean": np.mean,
    "90th percentile": partial(np.quantile, q=0.9, method="inverted_cdf"),
    "Highest": np.max,
}


def add_measurements(page: Page, finding: Finding, suffix: str = "") -> None:
    """Add the map of the results, their statistics and their histogram.

    `suffix` ends the names of the figures' files.
    """
    locations = finding.locations
    label = with_unit(finding.name, finding.unit)
    caption = f"The results at the sampled locations. Triangles are {finding.limit}."
    if (locations["rows"] > 1).any():
        caption += " Several results at one location count as one value."
    if beyond := int(locations["in_region"].isna().sum()):
        caption += f" Outside the assessed area: {counted(beyond, 'location')}."
    with map_sheet(page, f"samples{suffix}", caption, finding.grid) as sheet:
        sheet.classes(finding.grid["mask"], ["", ""], ["none", "#F3F5F6"], label)
        _draw_locations(sheet, finding)
        if len(locations) <= _MOST_LABELLED:
            rows = pd.concat([finding.exceeding, locations.drop(finding.exceeding.index)])
            sheet.labels(rows[["x", "y"]].to_numpy(), location_labels(rows, with_values=True))
        sheet.zone_names()
    statistics = _statistics(finding)
    page.table(pd.DataFrame([statistics]), {name: name for name in statistics}, label)
    caption = "How often each value was measured."
    if (locations["qualifier"] == "<").any():
        caption += " Non-detects stand at their detection limits."
    if (locations["value"] == 0).any():
        caption += " On a logarithmic scale, zeros join the first bar."
    with page.figure(f"histogram{suffix}", caption, (7.2, 2.2)) as figure:
        _draw_histogram(figure.add_axes((0.1, 0.22, 0.88, 0.64)), finding, label)


def add_exceedances(page: Page, finding: Finding) -> None:
    """Add the table of the locations that exceed, and say which lie outside the region."""
    rows = finding.exceeding
    if undecided := int(finding.locations["exceeds"].isna().sum()):
        page.text(
            f"At {counted(undecided, 'location')}, the laboratory's reporting limit leaves open "
            f"whether the value is {finding.limit}."
        )
    if rows.empty:
        page.text(f"No location is known to be {finding.limit}.")
        return
    beyond = int(rows["in_region"].isna().sum())
    missed = len(finding.missed)
    page.text(
        f"Measured {finding.limit}: {counted(len(rows), 'location')}, with "
        f"{len(rows) - missed - beyond:,} inside the designated region and {missed:,} outside it"
        + (f", and {beyond:,} outside the assessed area." if beyond else ".")
        + " samples.csv lists every location."
    )
    cut = f": the worst {_MOST_LISTED} of {len(rows):,}" if len(rows) > _MOST_LISTED else ""
    rows = rows[:_MOST_LISTED]
    places = rows["in_region"].astype(object).map({True: "inside", False: "OUTSIDE"})
    table = rows.assign(
        result=list(map(Cell, measured_text(rows), rows["value"])),
        place=places.fillna("outside the assessed area"),
    )
    columns = {
        "name": "Location",
        "result": with_unit("Result", finding.unit),
        "x": ("Easting", "{:,.0f}".format),
        "y": ("Northing", "{:,.0f}".format),
        "place": "Designated region",
    }
    page.table(table, columns, f"Locations {finding.limit}{cut}")


def measured_text(rows: pd.DataFrame) -> list[str]:
    """The results of some locations as a laboratory writes them, such as "<0.5"."""
    pairs = zip(rows["qualifier"], rows["value"], strict=True)
    return [f"{sign}{float(f'{value:.5g}'):,.12g}" for sign, value in pairs]


def location_labels(rows: pd.DataFrame, with_values: bool = False) -> list[str]:
    """The names of some locations, or empty texts where they have only a line of the file."""
    pairs = zip(rows["name"], rows["line"], strict=True)
    names = ["" if name == f"line {line}" else str(name) for name, line in pairs]
    if not with_values:
        return names
    labels = zip(names, measured_text(rows), strict=True)
    return [f"{name[:20]}\n{value}".strip() for name, value in labels]


def marker_size(count: int) -> float:
    """A size in points at which so many markers leave the map visible."""
    return float(np.clip(30 / count**0.3, 1.2, 7))


def _draw_locations(sheet: MapSheet, finding: Finding) -> None:
    """Mark the locations by class of value, the worst on top and first in the key."""
    rows = finding.locations
    xy, size = rows[["x", "y"]].to_numpy(), 1.15 * marker_size(len(rows))
    exceeds = rows["exceeds"].fillna(False).to_numpy(bool)
    unknown = rows["exceeds"].isna().to_numpy()
    undetected = (rows["qualifier"] == "<").to_numpy() & ~unknown & ~exceeds
    hollow = {"color": "white", "markeredgecolor": "#444444", "markeredgewidth": size / 9}
    sheet.points(xy[undetected], "Not detected", 0.8 * size, **hollow)
    sheet.points(xy[unknown], "Reporting limit leaves it open", 0.8 * size, marker="s", **hollow)
    threshold, below = finding.result.threshold, finding.result.below
    values = rows["value"].to_numpy()
    breaks = sorted({*class_breaks(values, [threshold]), threshold})
    # A result such as ">50" belongs to the class above 50, and "<50" to the one below.
    towards = np.select(
        [rows["qualifier"] == ">", rows["qualifier"] == "<"], [np.inf, -np.inf], values
    )
    codes = np.searchsorted(breaks, np.nextafter(values, towards), "right" if below else "left")
    names = class_names(breaks)
    if below:
        names[0], names[-1] = f"under {breaks[0]:,g}", f"{breaks[-1]:,g} or more"
    for chosen, palette, marker in (
        (~(exceeds | unknown | undetected), "Blues", "o"),
        (exceeds, "OrRd", "^"),
    ):
        present = np.unique(codes[chosen])[:: -1 if below else 1]
        colours = colormaps[palette](np.linspace(0.9, 0.45, len(present))[::-1])
        for code, colour in zip(present, colours, strict=True):
            scale = 1.3 if marker == "^" else 0.9
            own = xy[chosen & (codes == code)]
            sheet.points(own, names[code], scale * size, marker=marker, color=tuple(colour))
    sheet.key.reverse()


def _statistics(finding: Finding) -> dict[str, str]:
    """Counts and statistics of the locations. Those that non-detects leave open are ranges."""
    rows = finding.locations
    values, signs = rows["value"].to_numpy(), rows["qualifier"].to_numpy()
    floor = 0 if values.min() >= 0 else -np.inf
    lows, highs = np.where(signs == "<", floor, values), np.where(signs == ">", np.inf, values)
    exceeding = len(finding.exceeding)
    found = {
        "Locations": f"{len(rows):,}",
        "Non-detects": f"{(signs == '<').sum():,}",
        finding.limit[0].upper() + finding.limit[1:]: (
            f"{exceeding:,} ({percent(exceeding / len(rows))})"
        ),
    }
    for name, statistic in _STATISTICS.items():
        with np.errstate(invalid="ignore"):
            low, high = statistic(lows), statistic(highs)
        if not (np.isfinite(low) or np.isfinite(high)):
            found[name] = "unknown"
        elif high == np.inf:
            found[name] = f">{rounded(low)}"
        elif low == floor and low < high:
            found[name] = f"<{rounded(high)}"
        else:
            found[name] = " to ".join(dict.fromkeys([rounded(low), rounded(high)]))
    return found


def _draw_histogram(ax: Axes, finding: Finding, label: str) -> None:
    """Draw bars that part at the threshold, on a log scale if the values are skewed."""
    rows, threshold = finding.locations, finding.result.threshold
    values = rows["value"].to_numpy()
    scale = value_scale(values)
    logarithmic = isinstance(scale, LogNorm) and threshold > 0
    if logarithmic:
        values = np.log10(values.clip(max(values[values > 0].min(), values.max() / 1e6)))
        threshold = np.log10(threshold)
    width = np.ptp(values) / _BARS or 1
    exceeds = rows["exceeds"].fillna(False).to_numpy(bool)
    # A value at the threshold joins the bar on the side where it counts.
    upper = exceeds != finding.result.below
    steps = (values - threshold) / width
    bars = np.where(upper, np.floor(steps), np.ceil(steps) - 1)
    edges = np.arange(bars.min(), bars.max() + 2)
    undetected = (rows["qualifier"] == "<").to_numpy() & ~exceeds
    off_scale = (rows["qualifier"] == ">").to_numpy() & ~exceeds
    base = np.zeros(len(edges) - 1)
    for chosen, name, colour in (
        (~(exceeds | undetected | off_scale), "other results", COLOURS[0]),
        (off_scale, "at least this high", COLOURS[5]),
        (undetected, "non-detects", COLOURS[-1]),
        (exceeds, literal(finding.limit), COLOURS[1]),
    ):
        if chosen.any():
            top = base + np.histogram(bars[chosen], edges)[0]
            x = threshold + edges * width
            ax.stairs(top, x, baseline=base, fill=True, color=colour, label=name)
            base = top
    if edges[0] - _BARS <= 0 <= edges[-1] + _BARS:
        ax.axvline(threshold, color="black", linestyle=":", linewidth=1, label="limit")
    if logarithmic:
        low, high = ax.get_xlim()
        steps = np.array([1, 2, 5] if high - low < 3.5 else [1])
        ticks = np.outer(10 ** np.arange(np.floor(low), high), steps).ravel()
        ticks = ticks[(ticks >= 10**low) & (ticks <= 10**high)]
        ax.set_xticks(np.log10(ticks), [f"{tick:,g}" for tick in ticks])
    ax.locator_params(axis="y", nbins=4, integer=True)
    ax.tick_params(labelsize=8.5)
    ax.set_xlabel(literal(label + ", on a logarithmic scale" * logarithmic, 90), fontsize=8.5)
    ax.set_ylabel("Locations", fontsize=8.5)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize=8.5)
