"""The report of a mapping job."""

from typing import Any

from geostat_assess.errors import listing
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.plotting.display import percent, quantity, rounded
from geostat_assess.report import provenance
from geostat_assess.report.map_figures import add_concentration, add_overview, add_realizations
from geostat_assess.report.map_results import MapResults
from geostat_assess.report.model_section import add_model, add_self_check
from geostat_assess.report.page import Page, figure_file
from geostat_assess.report.threshold_section import add_threshold

_SUPPORTS = {
    "point": "single points, as a sample would measure them",
    "cell": "the mean of each grid cell",
    "polygon": "the mean of each polygon",
}
_FIGURES = "overview", "concentration", "uncertainty", "realizations", "self_check"
_MODEL_FIGURES = "variogram", "transform", "variogram_focused", "transform_focused"
_THRESHOLD_FIGURES = "probability", "region", "area", "trade_off"


def figure_files(thresholds: list[float]) -> list[str]:
    """The files of the figures that a report may write, except those of strata."""
    own = [f"{name}_{threshold:g}" for threshold in thresholds for name in _THRESHOLD_FIGURES]
    return [figure_file(name) for name in (*_FIGURES, *_MODEL_FIGURES, *own)]


def map_report(results: MapResults, summary: dict[str, Any]) -> Page:
    """Build the report: the answer, the maps, the model, its check, the data, the assumptions."""
    unit = summary["unit"]
    limits = " or ".join(f"{threshold:g}" for threshold in results.exceedances)
    page = Page(
        f"Where {summary['value']} exceeds {limits} {unit or ''}".strip(),
        provenance.subtitle(results.samples, summary),
    )
    for result in results.exceedances.values():
        _add_answer(page, result, summary)
    page.text(
        f"The threshold applies to {_SUPPORTS[summary['support']]}. The results hold under the "
        "assumptions near the end of this report, above all that the samples were not sited by "
        "their values. Read them with the notes on what was done to the data."
    )
    page.bullets(provenance.area_cautions(summary) + _cautions(results))
    add_overview(page, results, unit)
    for result in results.exceedances.values():
        add_threshold(page, results, result, unit)
    add_concentration(page, results)
    add_realizations(page, results)
    add_model(page, results)
    add_self_check(page, results.check)
    provenance.add_data(page, results.samples, summary)
    page.heading("Assumptions")
    page.bullets(_assumptions(results, summary))
    provenance.add_repeating(page, summary)
    return page


def _add_answer(page: Page, result: Exceedance, summary: dict[str, Any]) -> None:
    row = result.areas.iloc[0]
    region = result.designated
    page.answer(
        f"An estimated {rounded(row.area_km2)} km² exceed "
        f"{quantity(result.threshold, summary['unit'])}. That is {percent(row.share)} of the "
        f"{rounded(row.total_km2)} km² assessed.",
        f"With {result.level * 100:g}% probability, the area lies between "
        f"{rounded(row.area_lower_km2)} and {rounded(row.area_upper_km2)} km² "
        f"({percent(row.share_lower)} to {percent(row.share_upper)}).",
        *filter(None, [result.caveat]),
        f"Where it lies is less certain. The designated region covers {rounded(region.area_km2)} "
        f"km². Expect {rounded(region.false_positive_km2)} km² of it not to exceed the threshold, "
        f"and {rounded(region.false_negative_km2)} km² outside it to do so.",
    )


def _cautions(results: MapResults) -> list[str]:
    """The notes that bear directly on the areas."""
    notes = [note for result in results.exceedances.values() for note in result.notes]
    zones = results.first.areas[1:].query("samples == 0 and total_km2 > 0")["zone"]
    if len(zones):
        notes.append(f"Zones without a sample, whose areas are inferred: {listing(zones)}.")
    if left_out := results.samples.left_out:
        notes.append(f"Rows that were left out: {provenance.left_out_count(left_out)}.")
    return list(dict.fromkeys(results.check.notes + notes + results.model_notes))


def _assumptions(results: MapResults, summary: dict[str, Any]) -> list[str]:
    models = (
        "The concentration model made the maps of the mean and the standard deviation. The "
        "focused model, which knows of low values only that they are low, made the probabilities, "
        "regions, areas and realisations. The two may disagree in places."
        if results.is_focused
        else "One model made all maps: the mean, the standard deviation, the probabilities, the "
        "regions and the realisations."
    )
    return [
        provenance.PREFERENTIAL_SAMPLING,
        models,
        f"The probabilities and areas have {summary['support']} support: the threshold applies to "
        f"{_SUPPORTS[summary['support']]}. Means of larger units vary less than points, so they "
        "give other areas. The maps of the mean and the standard deviation are of points.",
        "After the transform, the values are a linear trend in the drift terms plus a Gaussian "
        "field with one variogram throughout the area, or throughout each stratum.",
        f"The intervals come from {summary['realizations']:,} realisations. They cover the gaps "
        "between the samples and the uncertainty of any parameters that were fitted, but not a "
        "wrong model or biased measurements.",
        "All samples describe the same medium and period. A value equal to the threshold does not "
        "exceed it.",
        f"The assessed area is {provenance.assessed_cells(summary)}. A cell belongs to the area, "
        "and to a zone, if its centre does.",
    ]
