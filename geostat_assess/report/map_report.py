"""The report of a mapping job."""

from typing import Any

import pandas as pd

from geostat_assess.report import provenance
from geostat_assess.report import threshold_section as sections
from geostat_assess.report.finding import Finding
from geostat_assess.report.first_page import (
    add_first_page,
    add_region_map,
    certainty,
    headline,
    own_cautions,
)
from geostat_assess.report.map_figures import add_concentration
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.measurements import add_exceedances, add_measurements
from geostat_assess.report.model_section import add_model, add_self_check
from geostat_assess.report.page import Page, figure_file

_SUPPORTS = {
    "point": "single points, as a sample would measure them",
    "cell": "the mean of each grid cell",
    "polygon": "the mean of each polygon",
}
_FIGURES = "overview", "samples", "histogram", "concentration", "uncertainty", "self_check"
_MODEL_FIGURES = "variogram", "transform", "variogram_focused", "transform_focused"
_THRESHOLD_FIGURES = "probability", "region", "zones"


def figure_files(thresholds: list[float]) -> list[str]:
    """The files of the figures that a report may write, except those of strata."""
    own = [f"{name}_{threshold:g}" for threshold in thresholds for name in _THRESHOLD_FIGURES]
    return [figure_file(name) for name in (*_FIGURES, *_MODEL_FIGURES, *own)]


def map_report(results: MapResults, summary: dict[str, Any]) -> Page:
    """Build the report: page one, the measurements, the results in detail, and the appendix."""
    findings = results.findings(summary["unit"])
    first = findings[0]
    limits = " or ".join(f"{threshold:g}" for threshold in results.exceedances)
    subject = f"Extent of {first.substance}" if first.substance else "Extent of the land"
    page = Page(
        f"{subject} {first.result.side} {limits} {first.unit or ''}".strip(),
        provenance.subtitle(results.samples, summary),
    )
    add_first_page(page, findings, summary)
    page.heading("The measurements")
    add_measurements(page, first)
    for finding in findings:
        add_exceedances(page, finding)
    for finding in findings:
        _add_threshold(page, results, finding, is_on_page_one=finding is first)
    page.heading("Concentration")
    add_concentration(page, results.maps, results.grid, results.label, list(results.exceedances))
    page.appendix()
    provenance.add_data(page, results.samples, summary)
    _add_alternatives(page, results, findings)
    add_model(page, results)
    add_self_check(page, results.check)
    page.heading("Assumptions")
    page.bullets(_assumptions(summary))
    provenance.add_repeating(page, summary)
    return page


def _add_threshold(page: Page, results: MapResults, finding: Finding, is_on_page_one: bool) -> None:
    page.heading(finding.limit[0].upper() + finding.limit[1:])
    if not is_on_page_one:
        caveat = filter(None, [finding.result.caveat])
        page.answer(headline(finding), *caveat, certainty(finding.result), *own_cautions(finding))
        add_region_map(page, finding, f"region_{finding.key}")
    sections.add_probability_map(page, finding)
    sections.add_zones(page, finding.result, finding.grid, finding.limit, finding.unit, finding.key)
    if results.parcels is not None:
        sections.add_parcels(page, _rows_for(results.parcels, finding))


def _add_alternatives(page: Page, results: MapResults, findings: list[Finding]) -> None:
    page.heading("Other regions and methods")
    side = results.first.side
    page.text(
        "Each region takes the most probable places first. The area-true region stops at the "
        f"estimated area. With {results.first.level * 100:g}% probability, all of the inner region "
        f"is {side} the limit; with the same probability, nothing beyond the outer region is. "
        "False positive land is designated but within the limit, and false negative land is the "
        "reverse."
    )
    regions = results.regions()
    for finding in findings:
        sections.add_regions(page, _rows_for(regions, finding), finding)
    page.text(
        "Simpler methods cut a single map of points at the threshold, and have no interval. A "
        "smooth map has too few extremes, so it tends to understate a small area and to overstate "
        "a large one. A Voronoi map lets each sample speak for all the land around it."
    )
    for finding in findings:
        sections.add_contrast(page, _rows_for(results.contrast, finding), finding)


def _rows_for(table: pd.DataFrame, finding: Finding) -> pd.DataFrame:
    return table[table["threshold"] == finding.result.threshold]


def _assumptions(summary: dict[str, Any]) -> list[str]:
    return [
        provenance.PREFERENTIAL_SAMPLING,
        f"The probabilities and areas have {summary['support']} support: the threshold applies to "
        f"{_SUPPORTS[summary['support']]}. Means of larger units vary less than points, so they "
        "give other areas. The maps of the mean and the standard deviation are of points.",
        "After the transform, the values are the drift plus a Gaussian field, as the section on "
        "the model describes.",
        f"The intervals come from {summary['realizations']:,} realisations. They cover the gaps "
        "between the samples and the uncertainty of any parameters that were fitted, but not a "
        "wrong model or biased measurements.",
        "All samples describe the same medium and period. A value equal to the threshold is "
        "within the limit.",
        f"The assessed area is {provenance.assessed_cells(summary)}. A cell belongs to the area, "
        "and to a zone, if its centre does.",
    ]
