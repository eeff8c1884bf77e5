"""The report of a map of several substances, depth layers or periods."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.ticker import MaxNLocator

from geostat_assess.plotting.axes import with_unit
from geostat_assess.plotting.display import (
    area_estimate,
    area_unit,
    chance,
    counted,
    percent,
    rounded,
)
from geostat_assess.report import provenance
from geostat_assess.report import threshold_section as sections
from geostat_assess.report.finding import Finding
from geostat_assess.report.first_page import add_region_map, area_and_share, certainty, headline
from geostat_assess.report.joint_first_page import add_first_page, title, volume_estimate
from geostat_assess.report.joint_results import (
    ANY,
    LAYERS,
    PERIODS,
    SUBSTANCES,
    JointResults,
    spoken,
)
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.measurements import add_exceedances, add_measurements
from geostat_assess.report.page import Cell, Page, figure_file

_FIGURES = "overview", "deciding", "thickness", f"zones_{ANY}"
_FIELD_FIGURES = "region", "concentration", "samples", "histogram", "zones"
_MOST_TRENDS = 100
_HEADINGS = {SUBSTANCES: "Substance", LAYERS: "Layer", PERIODS: "Period"}
_ASSUMED = {
    SUBSTANCES: "All samples describe the same medium, depth and period.",
    LAYERS: (
        "The limit applies to a borehole's value for a whole layer, which counts with its full "
        "thickness. Layers follow the ground's surface. Volumes are of ground in place, before any "
        "bulking, and are not the volume of an excavation."
    ),
    PERIODS: (
        "A location's results stand for the whole of their period, even if they cover only some of "
        "its years or seasons. Locations were not opened or closed because of values that were not "
        "measured, and the laboratories' methods agree between the periods."
    ),
}


def figure_files(tags: Iterable[str]) -> list[str]:
    """The files of the figures that a report may write."""
    own = [f"{name}_{tag}" for tag in tags for name in _FIELD_FIGURES]
    return [figure_file(name) for name in (*_FIGURES, *own)]


def joint_report(results: JointResults, summary: dict[str, Any]) -> Page:
    """Build the report: page one, the fields together, each field, and the appendix."""
    rows = results.samples.rows
    page = Page(title(results), provenance.subtitle(rows, summary))
    add_first_page(page, results, summary)
    add_together = {SUBSTANCES: _add_substances, LAYERS: _add_layers, PERIODS: _add_periods}
    add_together[results.kind](page, results)
    if results.kind != PERIODS:
        limit = (
            f"{results.result.side} any limit"
            if results.kind == SUBSTANCES
            else f"with {results.event}"
        )
        sections.add_zones(page, results.result, results.grid, limit, None, ANY)
    if results.parcels is not None:
        sections.add_parcels(page, results.parcels)
    for name, finding in results.findings.items():
        _add_field(page, finding, results.maps[name]["prediction"])
    page.appendix()
    provenance.add_data(page, rows, summary)
    _add_model(page, results)
    _add_self_check(page, results)
    page.heading("Assumptions")
    page.bullets(_assumptions(results, summary))
    provenance.add_repeating(page, summary)
    return page


def _add_substances(page: Page, results: JointResults) -> None:
    page.heading("The substances together")
    shares = results.deciding_shares()
    _add_field_table(page, results, decides=list(shares.values()))
    if not results.result.designated.area_km2:
        return
    caption = (
        "In the designated region, the substance that is most likely to fail its limit. Others may "
        "fail there too."
    )
    with map_sheet(page, "deciding", caption, results.grid) as sheet:
        sheet.classes(results.grid["mask"], ["", ""], ["none", "#F3F5F6"])
        names = [name if share else "" for name, share in shares.items()]
        sheet.classes(results.deciding, names, list(results.colours.values()), "Deciding substance")
        sheet.zone_names()


def _add_layers(page: Page, results: JointResults) -> None:
    page.heading("The layers together")
    volumes = results.volumes()
    estimates = [volume_estimate(row) for row in volumes.itertuples()]
    table = volumes.assign(
        layer=volumes["field"].replace({"all": "All layers"}),
        volume=[Cell(e.number, m3) for e, m3 in zip(estimates, volumes["volume_m3"], strict=True)],
        interval=[f"{e.lower} to {e.upper}" for e in estimates],
    )
    columns = {"volume": "Volume (m³)", "interval": "Interval", "total_m3": "Assessed (m³)"}
    caption = f"Volume {results.last.limit}, with {_level(results)}"
    page.table(table.groupby("field", sort=False).head(1), {"layer": "Layer", **columns}, caption)
    page.text("Before rounding, the layers' volumes add up to the whole. Their intervals do not.")
    zones = table[table["field"] == "all"][1:]
    page.table(zones, {"zone": "Zone", **columns}, f"{caption}, by zone")
    caption = (
        f"The expected thickness of ground with {results.value} {results.last.limit}. Summed over "
        "the map, it gives the volume."
    )
    with map_sheet(page, "thickness", caption, results.grid) as sheet:
        ticks = MaxNLocator(7).tick_values(0, float(results.thickness.max()) or 1)
        breaks = [round(float(tick), 9) for tick in ticks[:-1] if tick > 0]
        sheet.values(results.thickness, "Expected thickness (m)", cmap="YlOrBr", breaks=breaks)
        hatch_unsupported(sheet, results.result.applicable)
        sheet.zone_names()
    _add_field_table(page, results)


def _add_periods(page: Page, results: JointResults) -> None:
    page.heading("The change")
    _add_field_table(page, results)
    sampled = [
        set(map(tuple, f.locations[["x", "y"]].to_numpy())) for f in results.findings.values()
    ]
    first, last = sampled[0], sampled[-1]
    page.text(
        f"The first and the last period share {counted(len(first & last), 'location')}, while "
        f"{len(first - last):,} have only the first and {len(last - first):,} only the last. The "
        "change allows for that: a location that lacks a period is estimated from its other "
        "results and from its neighbours."
    )
    changes = results.changes()
    unit = area_unit(changes[["before_km2", "after_km2"]].max(axis=None))
    for (before, after), rows in changes.groupby(["before", "after"], sort=False):
        caption = f"Change from {spoken(before)} to {spoken(after)}, with {_level(results)}"
        _add_change_table(page, rows, unit, caption)
    page.text(
        "An area is called smaller or larger only if the interval of its change leaves out zero. "
        f"That takes a chance of {(1 + results.result.level) * 50:g}%."
    )
    _add_trends(page, results)


def _add_change_table(page: Page, rows: pd.DataFrame, unit: str, caption: str) -> None:
    rows = rows.assign(zone=["Whole area", *rows["zone"][1:]]).dropna(subset="change_share")
    ends = rows[["change_km2", "change_lower_km2", "change_upper_km2"]].to_numpy()
    estimates = [area_estimate(km2, lower, upper, unit) for km2, lower, upper in ends]
    table = rows.assign(
        change=[Cell(e.number, km2) for e, km2 in zip(estimates, ends[:, 0], strict=True)],
        interval=[f"{e.lower} to {e.upper}" for e in estimates],
    )
    columns = {
        "zone": "Zone",
        "change": f"Change ({unit})",
        "interval": "Interval",
        "change_share": ("Of the zone", "{:+.1%}".format),
        "probability_decrease": ("Chance that it shrank", chance),
        "verdict": "The affected area is",
    }
    page.table(table, columns, caption)


def _add_trends(page: Page, results: JointResults) -> None:
    assert results.trends is not None
    trends = results.trends[results.trends["trend"].isin(["rising", "falling"])]
    page.text(
        "Each location's yearly values were tested for a trend (Mann-Kendall, with Sen's slope). "
        "The test takes the years as independent. trends.csv lists every location."
    )
    columns = {
        "name": "Location",
        "trend": "Trend",
        "slope_per_year": (with_unit("Slope per year", results.last.unit), rounded),
        "p_value": ("p-value", lambda p: f"{p:.3f}" if p >= 0.001 else "<0.001"),
        "years": "Years",
        "years_at_a_limit": "Years known only by a limit",
    }
    cut = f": the clearest {_MOST_TRENDS} of {len(trends):,}" if len(trends) > _MOST_TRENDS else ""
    page.table(trends.nsmallest(_MOST_TRENDS, "p_value"), columns, f"Locations with a trend{cut}")


def _add_field_table(page: Page, results: JointResults, **further: Any) -> None:
    """Add a row for each field, with its area and its measurements."""
    findings = list(results.findings.values())
    unit = area_unit(max(finding.whole.area_upper_km2 for finding in findings))
    areas, shares = zip(*(area_and_share(finding.whole, unit) for finding in findings), strict=True)
    table = {
        "field": [spoken(n) if results.kind == PERIODS else n for n in results.findings],
        "limit": [finding.limit for finding in findings],
        "area": [f"{area.number} ({area.lower} to {area.upper})" for area in areas],
        "share": list(map(str, shares)),
        "failing": [f"{len(own.exceeding):,} of {len(own.locations):,}" for own in findings],
    }
    columns = {
        "field": _HEADINGS[results.kind],
        "limit": "Affected if",
        "area": f"Area ({unit})",
        "share": "Share",
        "failing": "Failing locations",
        "decides": ("Decides in", percent),
    }
    page.table(pd.DataFrame(table | further), columns, f"Affected area, with {_level(results)}")


def _add_field(page: Page, finding: Finding, prediction: xr.DataArray) -> None:
    page.heading(finding.name)
    page.answer(
        headline(finding), certainty(finding.result), *filter(None, [finding.result.caveat])
    )
    add_region_map(page, finding, f"region_{finding.key}")
    sections.add_zones(page, finding.result, finding.grid, finding.limit, finding.unit, finding.key)
    caption = f"The predicted mean of {finding.name}. True values vary more than this smooth map."
    with map_sheet(page, f"concentration_{finding.key}", caption, finding.grid) as sheet:
        label = with_unit(finding.name, finding.unit)
        sheet.values(prediction, f"Predicted mean of {label}", [finding.result.threshold])
        hatch_unsupported(sheet, finding.applicable)
    add_measurements(page, finding, f"_{finding.key}")
    add_exceedances(page, finding)


def _add_model(page: Page, results: JointResults) -> None:
    heading = _HEADINGS[results.kind]
    page.heading("The model")
    page.text(
        f"The {results.kind} were kriged together. Each has its own transform, and is explained in "
        "part by those that are better sampled. The variogram describes the rest, on the "
        "transformed scale and with distances in metres."
    )
    columns = {"locations": "Locations", "transform": "Transform", "variogram": "Variogram"}
    page.table(results.models, {"field": heading, **columns})
    names = list(results.correlations)
    table = pd.DataFrame(results.correlations.to_numpy()).rename(columns=str).assign(field=names)
    others = {str(number): (name, "{:.2f}".format) for number, name in enumerate(names)}
    page.table(table, {"field": heading, **others}, "Correlations of the transformed values")


def _add_self_check(page: Page, results: JointResults) -> None:
    page.heading("Self-check")
    page.text(
        "The whole fit was repeated without a fifth of the locations at a time, to predict whether "
        "those fail their limits. A skill of 0 is no better than one probability everywhere, and 1 "
        "is perfect."
    )
    columns = {
        "field": _HEADINGS[results.kind],
        "n": "Locations",
        "predicted_share": ("Predicted to fail", percent),
        "observed_share": ("Failed", percent),
        "brier": "Brier score",
        "skill": "Skill",
    }
    page.table(results.scores(), columns)


def _assumptions(results: JointResults, summary: dict[str, Any]) -> list[str]:
    return [
        provenance.PREFERENTIAL_SAMPLING,
        _ASSUMED[results.kind],
        f"After their transforms, the {results.kind} are Gaussian fields that depend on each other "
        "linearly, and in the same way throughout the area.",
        f"The intervals come from {summary['realizations']:,} realisations of all {results.kind} "
        "at once. They cover the gaps between the samples and the uncertainty of the fitted "
        "parameters, but not a wrong model or biased measurements.",
        "A limit applies to single points, as a sample would measure them. A value equal to the "
        "limit meets it.",
        f"The assessed area is {provenance.assessed_cells(summary)}.",
    ]


def _level(results: JointResults) -> str:
    return f"{results.result.level * 100:g}% intervals"
