"""The part of a report that belongs to one threshold."""

import pandas as pd

from geostat_assess.exceedance.result import Exceedance
from geostat_assess.plotting.display import percent, quantity
from geostat_assess.plotting.overlays import mark_samples
from geostat_assess.report.map_figures import draw_zones, map_size
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.page import Page

_METHODS = {
    "voronoi": "Voronoi (nearest sample)",
    "idw": "Inverse distance weighting",
    "kriging": "Kriged mean, cut at the threshold",
}
_MOST_PARCELS = 500


def add_threshold(page: Page, results: MapResults, result: Exceedance, unit: str | None) -> None:
    """Add the maps, the area by zone, the region's errors and the areas from simpler methods."""
    limit = quantity(result.threshold, unit)
    page.heading(f"Above {limit}")
    _add_maps(page, results, result, unit)
    _add_areas(page, result, limit)
    caption = f"The area above {limit} in each of {len(result.share_draws):,} realisations."
    with page.figure(f"area_{result.threshold:g}", caption) as figure:
        result.plot_area(figure.subplots(), unit)
    caption = (
        "The price of a cut-off. False positive is designated but does not exceed; false negative "
        "exceeds but is not designated."
    )
    with page.figure(f"trade_off_{result.threshold:g}", caption) as figure:
        result.plot_trade_off(figure.subplots())
    _add_regions(page, _rows_for(results.regions(), result), result.level)
    if results.parcels is not None:
        _add_parcels(page, _rows_for(results.parcels, result))
    _add_contrast(page, _rows_for(results.contrast, result), result)


def _rows_for(table: pd.DataFrame, result: Exceedance) -> pd.DataFrame:
    return table[table["threshold"] == result.threshold]


def _add_maps(page: Page, results: MapResults, result: Exceedance, unit: str | None) -> None:
    size = map_size(result.probability)
    limit = quantity(result.threshold, unit)
    caption = f"The probability of exceeding {limit}."
    with page.figure(f"probability_{result.threshold:g}", caption, size) as figure:
        draw_zones(results.grid, result.plot(figure.subplots(), unit))
    caption = "The designated region, with the samples as dots."
    with page.figure(f"region_{result.threshold:g}", caption, size) as figure:
        ax = result.designated.plot(figure.subplots())
        draw_zones(results.grid, ax)
        mark_samples(results.model.locations_, ax)


def _add_areas(page: Page, result: Exceedance, limit: str) -> None:
    areas = result.areas.sort_values("area_km2", ascending=False, kind="stable")
    columns = {
        "zone": "Zone",
        "area_km2": "Above (km²)",
        "area_lower_km2": "From (km²)",
        "area_upper_km2": "To (km²)",
        "share": ("Share", percent),
        "share_lower": ("From", percent),
        "share_upper": ("To", percent),
        "total_km2": "Assessed (km²)",
        "region_km2": "In region (km²)",
        "samples": "Sampled sites",
        "gap": "Nearest sample (m)",
    }
    if (areas["samples"] == 0).any():
        areas["gap"] = areas["nearest_sample_m"].where(areas["samples"] == 0)
    page.table(areas, columns, f"Area above {limit}, with {result.level * 100:g}% intervals")


def _add_regions(page: Page, regions: pd.DataFrame, level: float) -> None:
    columns = {
        "rule": "Rule",
        "area_km2": "Area (km²)",
        "lowest_probability": "Lowest probability",
        "false_positive_km2": "False positive (km²)",
        "false_negative_km2": "False negative (km²)",
    }
    page.table(regions, columns, "Regions and their expected errors; the first is designated")
    page.text(
        "Each region takes the most probable places first. The area-true region stops at the "
        f"estimated area. With {level * 100:g}% probability, all of the inner region exceeds; with "
        "the same probability, nothing beyond the outer region does."
    )


def _add_parcels(page: Page, parcels: pd.DataFrame) -> None:
    flagged = parcels[parcels["flagged"]].sort_values("share_inside", ascending=False)
    page.text(
        f"{len(flagged):,} of {len(parcels):,} parcels are flagged for their share inside the "
        "region. parcels.csv lists all parcels."
    )
    columns = {"parcel": "Parcel", "area_km2": "Area (km²)", "share_inside": ("Inside", percent)}
    cut = f", the first {_MOST_PARCELS}" if len(flagged) > _MOST_PARCELS else ""
    page.table(flagged[:_MOST_PARCELS], columns, f"Flagged parcels{cut}")


def _add_contrast(page: Page, contrast: pd.DataFrame, result: Exceedance) -> None:
    own = result.areas[:1].assign(method="This report (mean probability)")
    table = pd.concat([own, contrast.replace({"method": _METHODS})])
    columns = {"method": "Method", "area_km2": "Above (km²)", "share": ("Share", percent)}
    page.table(table, columns, "What simpler methods make of the same samples")
    page.text(
        "The last three cut a single map of points at the threshold, and have no interval. A "
        "smooth map has too few extremes, so it tends to understate the area if the threshold "
        "lies above the mean, and to overstate it if below. A Voronoi map lets each sample speak "
        "for all the land around it."
    )
