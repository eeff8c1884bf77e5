"""The parts of a report that belong to one threshold: its maps, zones, parcels and regions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.ticker import MaxNLocator

from geostat_assess.exceedance.result import Exceedance
from geostat_assess.plotting.axes import with_unit
from geostat_assess.plotting.display import (
    Estimate,
    area_estimate,
    area_text,
    area_unit,
    chance,
    count_estimate,
    estimate,
    in_unit,
    percent,
    rounded,
    share_estimate,
)
from geostat_assess.plotting.overlays import thinned
from geostat_assess.report.finding import Finding
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.page import Cell, Page

_METHODS = {
    "voronoi": "Voronoi (nearest sample)",
    "idw": "Inverse distance weighting",
    "kriging": "Kriged mean, cut at the threshold",
}
_VERDICTS = {"over": "#E0702A", "undecided": "#FCEBB0", "under": "#9CCBE6"}
_CHANCES = 0.05, 0.1, 0.25, 0.5, 0.75, 0.9
_MOST_PARCELS = 500


def add_probability_map(page: Page, finding: Finding) -> None:
    """Add the map of the probability of exceeding."""
    title = finding.chance_title
    caption = f"The probability of being {finding.limit}."
    with map_sheet(page, f"probability_{finding.key}", caption, finding.grid) as sheet:
        probability = finding.result.probability
        sheet.values(probability, title, cmap="YlOrBr", breaks=_CHANCES, spell="{:.0%}".format)
        hatch_unsupported(sheet, finding.applicable)
        sheet.zone_names()


def add_zones(
    page: Page, result: Exceedance, grid: xr.Dataset, limit: str, unit: str | None, key: str
) -> None:
    """Add the map of the zones' verdicts or shares, and the tables of their results.

    `limit` says what counts as affected, such as "above 50 mg/l". `unit` is that of the values.
    """
    areas = result.areas
    if "zone" in grid and "members" in grid["zone"].attrs and (areas["total_km2"][1:] > 0).any():
        _add_zone_map(page, result, grid, limit, key)
    ranked = areas[1:].sort_values("share", ascending=False, kind="stable")
    table = pd.concat([areas[:1].assign(zone="Whole area"), ranked])
    level = f"with {result.level * 100:g}% intervals"
    _add_area_table(page, table, f"Area {limit}, {level}")
    columns: dict[str, Any] = {"zone": "Zone"}
    if result.max_share is not None:
        over = f"Chance that over {result.max_share * 100:g}% is affected"
        columns |= {"verdict": "Verdict", "probability_over_share": (over, chance)}
    if "exposed" in table:
        table = _with_estimates(table, "exposed", "exposed{}", count_estimate)
        columns |= {"exposed_value": "Exposed", "exposed_interval": "Interval"}
        columns |= {"exposed_total": ("Out of", "{:,.0f}".format)}
    if "mean" in table and table["mean"].notna().any():
        table = _with_estimates(table, "mean", "mean{}", estimate)
        columns |= {"mean_value": with_unit("Mean", unit), "mean_interval": "Interval"}
    topics = {"verdict": "verdicts", "exposed_value": "exposure", "mean_value": "mean values"}
    if named := [topic for name, topic in topics.items() if name in columns]:
        page.table(table, columns, f"{', '.join(named).capitalize()}, {level}")
    if result.max_share is not None:
        page.text(
            f"A verdict needs a chance of {result.level * 100:g}% on one side. An interval leaves "
            f"out only {(1 - result.level) * 50:.3g}% at each end, so it can reach across "
            f"{result.max_share * 100:g}% even where there is a verdict."
        )


def add_parcels(page: Page, parcels: pd.DataFrame) -> None:
    """Add the parcels that are flagged for their share inside the region."""
    flagged = parcels[parcels["flagged"]].sort_values("share_inside", ascending=False)
    page.text(
        f"{len(flagged):,} of {len(parcels):,} parcels are flagged for their share inside the "
        "region. parcels.csv lists all parcels."
    )
    columns = {
        "parcel": "Parcel",
        "area_km2": _area_column("Area", area_unit(parcels["area_km2"].median())),
        "share_inside": ("Inside", percent),
    }
    cut = f": the first {_MOST_PARCELS} of {len(flagged):,}" if len(flagged) > _MOST_PARCELS else ""
    page.table(flagged[:_MOST_PARCELS], columns, f"Flagged parcels{cut}")


def add_regions(page: Page, regions: pd.DataFrame, finding: Finding) -> None:
    """Add the designated region and its alternatives, with their expected errors."""
    unit = area_unit(finding.whole.area_upper_km2)
    columns = {
        "rule": "Rule",
        "area_km2": _area_column("Area", unit),
        "lowest_probability": ("Lowest probability", percent),
        "false_positive_km2": _area_column("False positive", unit, 2),
        "false_negative_km2": _area_column("False negative", unit, 2),
    }
    caption = f"Regions {finding.limit} and their expected errors; the first is designated"
    page.table(regions, columns, caption)


def add_contrast(page: Page, contrast: pd.DataFrame, finding: Finding) -> None:
    """Add the areas that simpler methods give."""
    own = finding.result.areas[:1].assign(method="This report (mean probability)")
    table = pd.concat([own, contrast.replace({"method": _METHODS})])
    area = _area_column("Area", area_unit(finding.whole.area_upper_km2))
    columns = {"method": "Method", "area_km2": area, "share": ("Share", percent)}
    page.table(table, columns, f"The area {finding.limit} by simpler methods")


def _add_zone_map(page: Page, result: Exceedance, grid: xr.Dataset, limit: str, key: str) -> None:
    zones = result.areas[1:]
    shares = zones["share"].to_numpy()
    # Where zones overlap, a cell shows the one with the largest share.
    ranks = np.nan_to_num(shares, nan=-1)
    shown = [max(own, key=ranks.__getitem__) for own in grid["zone"].attrs["members"]]
    codes = thinned(grid["zone"])
    assessed = thinned(result.probability).notnull().values

    def painted(values: np.ndarray) -> xr.DataArray:
        by_code = np.append(values[shown], np.nan)
        return codes.copy(data=np.where(assessed, by_code[codes.values], np.nan))

    caption = f"The share of each zone that is {limit}."
    if result.max_share is not None:
        caption = f"Each zone's verdict, with the share of it that is {limit}."
    with map_sheet(page, f"zones_{key}", caption, grid) as sheet:
        if result.max_share is None:
            # Classes that start at zero do not make small differences look large.
            top = max(np.nanmax(shares), 0.005)
            breaks = list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top)[1:-1])
            title = f"Share of the zone {limit}"
            sheet.values(painted(shares), title, (), "Oranges", breaks, lambda x: f"{100 * x:g}%")
        else:
            verdicts = pd.Index(list(_VERDICTS)).get_indexer(zones["verdict"])
            title = f"Verdict: is more than {result.max_share * 100:g}% of the zone {limit}?"
            names = ["Yes: over", "Undecided", "No: under"]
            sheet.classes(painted(verdicts), names, list(_VERDICTS.values()), title)
        sheet.zone_names(
            {
                row.zone: share_estimate(row.share, row.share_lower, row.share_upper).value
                for row in zones.dropna(subset="share").itertuples()
            }
        )


def _add_area_table(page: Page, table: pd.DataFrame, caption: str) -> None:
    unit = area_unit(table["area_upper_km2"].max() or table["total_km2"].max())
    table = _with_estimates(table, "share", "share{}", share_estimate)
    table = _with_estimates(table, "area", "area{}_km2", partial(area_estimate, unit=unit))
    if (table["samples"] == 0).any():
        table["gap"] = table["nearest_sample_m"].where(table["samples"] == 0)
    columns = {
        "zone": "Zone",
        "share_value": "Share",
        "share_interval": "Interval",
        "area_value": f"Area ({unit})",
        "area_interval": "Interval",
        "total_km2": (f"Assessed ({unit})", lambda km2: rounded(in_unit(km2, unit))),
        "region_km2": _area_column("In region", unit),
        "samples": "Sampled locations",
        "gap": "Nearest sample (m)",
        "share_not_applicable": ("Map not reliable", "{:.0%}".format),
    }
    page.table(table, columns, caption)


def _with_estimates(
    table: pd.DataFrame, name: str, pattern: str, rounding: Callable[..., Estimate]
) -> pd.DataFrame:
    """Add the columns NAME_value and NAME_interval. Intervals are sorted by their width."""
    values: list[Cell | None] = []
    intervals: list[Cell | None] = []
    ends = [pattern.format(end) for end in ("", "_lower", "_upper")]
    for value, lower, upper in table[ends].to_numpy(float):
        found = rounding(value, lower, upper) if np.isfinite([value, lower, upper]).all() else None
        values.append(found and Cell(found.number, value))
        intervals.append(found and Cell(f"{found.lower} to {found.upper}", upper - lower))
    return table.assign(**{f"{name}_value": values, f"{name}_interval": intervals})


def _area_column(name: str, unit: str, digits: int = 3) -> tuple[str, Callable[[float], str]]:
    return f"{name} ({unit})", lambda km2: area_text(km2, unit, digits).removesuffix(f" {unit}")
