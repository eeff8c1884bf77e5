"""The layers of a map, each described once for its file, its QGIS style and map.html."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex

from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.storage import read_windows
from geostat_assess.io.spatial.styles import Legend
from geostat_assess.io.spatial.writing import NO_CLASS
from geostat_assess.plotting.display import (
    Estimate,
    chance,
    count_estimate,
    estimate,
    percent,
    quantity,
    share_estimate,
)
from geostat_assess.plotting.maps import finite_sample, value_scale

_STOPS = 9  # colours that define a continuous scale
_RED, _YELLOW, _GREY, _WHITE = "#d55e00", "#f0e442", "#dddddd", "#ffffff"
_NOT_ASSESSED = "not assessed"
_SHARE_EDGES = (0, 5, 10, 20, 50, 100)  # per cent
_INSIDE = Legend.of_classes({"outside": _GREY, "inside": _RED}, first_code=0)
_VERDICTS = {"over": "#e0702a", "undecided": "#fcebb0", "under": "#9ccbe6"}


@dataclass(frozen=True, eq=False)
class RasterLayer:
    """A (y, x) map. Its `legend` is continuous for numbers, or lists the codes of classes."""

    file: str
    title: str
    data: xr.DataArray
    legend: Legend
    unit: str | None = None
    is_probability: bool = False
    description: str | None = None  # of the GeoTIFF's band, if that is not the title


class Colouring(NamedTuple):
    """A way to colour features by the classes in one of their fields."""

    title: str
    field: str
    legend: Legend


@dataclass(frozen=True, eq=False)
class FeatureLayer:
    """Points or polygons, whose `features` are written as a GeoPackage.

    map.html shows the layers that have a `name_field`. Pointing at a feature gives its name and its
    `details`, which hold a text for each feature under each heading. Points and QGIS styles use the
    first of the `colourings`. Polygons that are `filled` offer each as a layer to choose.
    """

    file: str
    title: str
    features: gpd.GeoDataFrame
    colourings: list[Colouring]
    name_field: str | None = None
    details: Mapping[str, Sequence[str]] = field(default_factory=dict)
    filled: bool = True
    shown: bool = True  # whether points are visible when the page opens

    @property
    def has_points(self) -> bool:
        """Whether the features are points, and not polygons."""
        return bool(len(self.features)) and self.features.geometry.iloc[0].geom_type == "Point"


MapLayer = RasterLayer | FeatureLayer


def value_layer(
    file: str,
    title: str,
    data: xr.DataArray,
    unit: str | None = None,
    marks: Iterable[float] = (),
    cmap: str = "viridis",
    centred: bool = False,
) -> RasterLayer:
    """A layer of numbers, on a colour scale that spans any nearby `marks`, such as thresholds.

    A `centred` scale, as for a change, reaches equally far on both sides of zero.
    """
    values = finite_sample(data).astype(float)
    if centred:
        stops = np.linspace(-1, 1, _STOPS) * (np.quantile(np.abs(values), 0.995) or 1.0)
    else:
        stops = np.asarray(value_scale(values, marks).inverse(np.linspace(0, 1, _STOPS)))
    stops = to_digits(stops, digits_for(stops))
    labels = [with_unit(f"{stop:,.12g}", unit) for stop in stops]
    legend = Legend(stops.tolist(), _colours(cmap, _STOPS), labels, continuous=True)
    return RasterLayer(file, title, data, legend, unit)


def probability_layer(file: str, title: str, data: xr.DataArray) -> RasterLayer:
    """A layer of probabilities from 0 to 1."""
    stops = [tenths / 10 for tenths in range(11)]
    labels = [f"{stop:.0%}" for stop in stops]
    legend = Legend(stops, _colours("magma_r", len(stops)), labels, continuous=True)
    return RasterLayer(file, title, data, legend, is_probability=True)


def class_layer(
    file: str, title: str, data: xr.DataArray, colours: Mapping[str, str], first_code: int = 0
) -> RasterLayer:
    """A layer of classes, which are coded from `first_code` in the order of their `colours`.

    Cells without a class hold NaN or 255.
    """
    bands = (np.nan_to_num(band, nan=NO_CLASS).astype(np.uint8) for _, band in read_windows(data))
    codes = data.copy(deep=False, data=np.concatenate(list(bands)))
    return RasterLayer(file, title, codes, Legend.of_classes(colours, first_code))


def applicable_layer(applicable: xr.DataArray, file: str = "applicable.tif") -> RasterLayer:
    """The layer of where the map applies (1), and of land beyond the samples (0)."""
    colours = {"beyond the samples": _RED, "the map applies": _GREY}
    return class_layer(file, "Where the map applies", applicable, colours)


def exceedance_files(tag: str, has_zones: bool) -> list[str]:
    """The files of `exceedance_layers`."""
    rasters = [f"{kind}_{tag}.tif" for kind in ("exceedance", "region", "inner", "outer")]
    return [*rasters, f"regions_{tag}.gpkg", *[f"zones_{tag}.gpkg"] * has_zones]


def exceedance_layers(
    result: Exceedance, tag: str, event: str, zones: gpd.GeoDataFrame | None, unit: str | None
) -> list[MapLayer]:
    """The probability, the designated, inner and outer regions, their outlines, and any zones.

    `tag` ends the names of the files, and `event` reads like "zinc above 500 mg/kg". `zones` comes
    from `zone_polygons`, and `unit` is that of their means.
    """
    probability, *masks, outlines, zone_file = exceedance_files(tag, has_zones=True)
    sure = f"{result.level * 100:g}% sure"
    regions = [result.designated, result.delineate("inner"), result.delineate("outer")]
    titles = [
        f"Designated region of {event}",
        f"Inner region: {sure} that all of it has {event}",
        f"Outer region: {sure} that nothing outside has {event}",
    ]
    distinct = {region.rule: region for region in regions}
    polygons = pd.concat([region.polygons() for region in distinct.values()], ignore_index=True)
    colours = {
        rule: {"inner": "#00c853", "outer": "#555555"}.get(rule, "#00a2e8") for rule in distinct
    }
    by_rule = Colouring("Rule", "rule", Legend.of_classes(colours))
    layers: list[MapLayer] = [
        probability_layer(probability, f"Probability of {event}", result.probability),
        *(
            RasterLayer(file, title, region.raster, _INSIDE)
            for file, title, region in zip(masks, titles, regions, strict=True)
        ),
        FeatureLayer(outlines, f"Regions of {event}", polygons, [by_rule], filled=False),
    ]
    if zones is not None:
        layers.append(zone_layer(zone_file, zones, result, event, unit))
    return layers


def sample_layer(
    table: pd.DataFrame,
    thresholds: Iterable[float],
    crs: Any,
    value: str,
    unit: str | None = None,
    below: bool = False,
    file: str = "samples.gpkg",
) -> FeatureLayer:
    """The layer of a `sample_table`, coloured by the worst threshold that each location passes."""
    worst_first = sorted(thresholds, reverse=not below)
    status, legend = _sample_classes(table, worst_first, unit, below)
    details = {value: _measurements(table, unit)}
    for threshold in worst_first:
        inside = table[f"in_region_{threshold:g}"].map({True: "inside", False: "outside"})
        heading = f"Region for {quantity(threshold, unit)}"
        details[heading] = inside.fillna("beyond the assessed area").tolist()
    points = gpd.points_from_xy(table["x"], table["y"])
    features = gpd.GeoDataFrame(table.assign(status=status), geometry=points, crs=crs)
    title = f"Samples of {value}"
    return FeatureLayer(
        file, title, features, [Colouring(title, "status", legend)], "name", details
    )


def zone_layer(
    file: str, polygons: gpd.GeoDataFrame, result: Exceedance, event: str, unit: str | None
) -> FeatureLayer:
    """The layer of `zone_polygons`, each with its row of the result's areas."""
    table = result.areas.iloc[1:].reset_index(drop=True)
    level = result.level
    classes = [f"{low} to {high}%" for low, high in pairwise(_SHARE_EDGES)]
    binned = pd.cut(
        table["share"].clip(0, 1) * 100, _SHARE_EDGES, labels=classes, include_lowest=True
    )
    table["share_class"] = binned.astype(object).fillna(_NOT_ASSESSED)
    colours = dict(zip(classes, _colours("YlOrBr", len(classes) + 1)[:-1], strict=True))
    legend = Legend.of_classes(_with_unassessed(colours, table["share_class"]))
    colourings = [Colouring(f"Zones' shares with {event}", "share_class", legend)]
    details = {f"Share with {event}": _intervals(table, "share", share_estimate, level)}
    if result.max_share is not None:
        table["verdict"] = table["verdict"].where(table["share"].notna(), _NOT_ASSESSED)
        limit = f"{result.max_share * 100:g}%"
        legend = Legend.of_classes(_with_unassessed(_VERDICTS, table["verdict"]))
        title = f"Zones' verdicts: over {limit} with {event}?"
        colourings.insert(0, Colouring(title, "verdict", legend))
        details[f"Verdict, if {limit} may have {event}"] = [
            f"{verdict} (probability of being over: {chance(over)})" if pd.notna(over) else ""
            for verdict, over in zip(table["verdict"], table["probability_over_share"], strict=True)
        ]
    if "exposed" in table:
        details[f"Exposed to {event}"] = _intervals(table, "exposed", count_estimate, level)
    if "mean" in table:
        details[f"Mean ({unit})" if unit else "Mean"] = _intervals(table, "mean", estimate, level)
    if "share_not_applicable" in table:
        shares = table["share_not_applicable"]
        details["Beyond the samples"] = [percent(share) if share > 0 else "" for share in shares]
    features = gpd.GeoDataFrame(table, geometry=polygons.geometry.to_numpy(), crs=polygons.crs)
    return FeatureLayer(file, "Zones", features, colourings, "zone", details)


def digits_for(stops: Sequence[float] | np.ndarray) -> int:
    """Significant digits for the values on a colour scale: 3, or more if it is narrow."""
    largest = max(abs(stops[0]), abs(stops[-1]))
    return max(3, 2 + math.ceil(math.log10(largest / (stops[-1] - stops[0])) - 0.3))


def to_digits(values: np.ndarray, digits: int) -> np.ndarray:
    """Round to a number of significant digits.

    >>> to_digits(np.array([12345.6, -0.012345, 0]), 3).tolist()
    [12300.0, -0.0123, 0.0]
    """
    power = np.floor(np.log10(np.abs(values).clip(1e-30))) + 1 - digits
    scale = 10 ** np.abs(power)
    whole = np.round(np.where(power < 0, values * scale, values / scale))
    return np.where(power < 0, whole / scale, whole * scale)


def with_unit(number: str, unit: str | None) -> str:
    """Follow a formatted number by its unit, if that is known."""
    return f"{number} {unit}" if unit else number


def _colours(cmap: str, count: int) -> list[str]:
    return [to_hex(colour) for colour in colormaps[cmap](np.linspace(0, 1, count))]


def _with_unassessed(colours: Mapping[str, str], classes: pd.Series) -> dict[str, str]:
    return {**colours, **({_NOT_ASSESSED: _WHITE} if (classes == _NOT_ASSESSED).any() else {})}


def _sample_classes(
    table: pd.DataFrame, worst_first: list[float], unit: str | None, below: bool
) -> tuple[np.ndarray, Legend]:
    """The first class that fits each location, and the legend of the classes that occur."""
    limits = [f"{'below' if below else 'above'} {threshold:g}" for threshold in worst_first]
    exceeds = [table[f"exceeds_{threshold:g}"] for threshold in worst_first]
    clean = f"not {limits[-1]}"
    classes = [*limits, "undecided", "non-detect", clean]
    colours = ["#e31a1c", *_colours("Oranges_r", len(limits) + 1)[1:-1], _YELLOW, _WHITE, "#56b4e9"]
    fitting = [*exceeds, exceeds[-1].isna(), table["qualifier"] == "<"]
    status = np.select(
        [rows.to_numpy(bool, na_value=False) for rows in fitting], classes[:-1], clean
    )
    present = {
        name: colour for name, colour in zip(classes, colours, strict=True) if name in status
    }
    labels = [with_unit(name, unit) if name in (*limits, clean) else name for name in present]
    return status, Legend(list(present), list(present.values()), labels)


def _measurements(table: pd.DataFrame, unit: str | None) -> list[str]:
    columns = (table[name].tolist() for name in ("qualifier", "value", "rows"))
    return [
        with_unit(f"{qualifier}{value:,.7g}", unit) + (f" (from {rows} rows)" if rows > 1 else "")
        for qualifier, value, rows in zip(*columns, strict=True)
    ]


def _intervals(
    table: pd.DataFrame, column: str, round_off: Callable[..., Estimate], level: float
) -> list[str]:
    rows = table[[column, f"{column}_lower", f"{column}_upper"]].to_numpy(float)
    estimates = (round_off(*row) if np.isfinite(row).all() else None for row in rows)
    return [
        f"{one.value} ({level * 100:g}% interval {one.interval})" if one else _NOT_ASSESSED
        for one in estimates
    ]
