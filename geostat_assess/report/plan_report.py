"""The report of a sampling plan, and the layers of its maps."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.measurements import sample_table
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.styles import Legend
from geostat_assess.planning.result import MEASURES, SamplingPlan, in_words
from geostat_assess.plotting.axes import with_unit
from geostat_assess.plotting.display import chance, counted, percent, quantity
from geostat_assess.plotting.plans import SITE_COLOUR
from geostat_assess.report import provenance
from geostat_assess.report.cautions import client_cautions
from geostat_assess.report.finding import xy_of
from geostat_assess.report.first_page import area_and_share, coverage_cautions
from geostat_assess.report.layers import Colouring, FeatureLayer, MapLayer, probability_layer
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.measurements import measured_text
from geostat_assess.report.page import Cell, Page, figure_file

FIGURES = [figure_file(name) for name in ("sites", "misclassified", "width")]
_COORDINATE = "{:,.1f}".format
_MOST_ROWS = 100
_MOST_NUMBERED = 30
_EXTREMES = 10  # present samples that are listed at each end of the ranking
_ASSUMPTIONS = (
    "The model is right, and keeps its fitted parameters. The forecast is an average over all "
    "results that the new samples may give, so a single campaign can gain more or less.",
    "New samples are measured like the present ones, with a detection limit that tells on which "
    "side of the limit they lie.",
    "The sites are chosen with the map, and are no random sample. Do not count how many of them "
    "fail the limit to estimate an area: add them to the samples, and map again.",
    provenance.PREFERENTIAL_SAMPLING,
)


@dataclass(frozen=True, eq=False)
class PlanResults:
    """A plan with its inputs, and the tables of sites.csv and existing.csv."""

    samples: Samples
    grid: xr.Dataset
    plan: SamplingPlan
    sites: pd.DataFrame
    existing: pd.DataFrame


def plan_report(results: PlanResults, summary: dict[str, Any]) -> Page:
    """Build the report from the results and the content of summary.json."""
    samples = results.samples
    page = Page(plan_title(summary), provenance.subtitle(samples, summary))
    event = _event(summary)
    _add_first_page(page, results, summary, event)
    _add_forecast(page, results.plan)
    _add_sites(page, results, event)
    _add_existing(page, results.existing, summary["unit"])
    page.appendix()
    page.heading("How the sites were chosen")
    page.text(
        f"The assessed area has {provenance.assessed_cells(summary)}. A sample can be taken at "
        f"{counted(results.plan.candidates, 'place')}. Each site is the one that adds most to the "
        "present samples and to the sites before it, among a thousand or more of those places if "
        "there are so many. The forecast rests on these assumptions:"
    )
    page.bullets(_ASSUMPTIONS)
    provenance.add_data(page, samples, summary)
    provenance.add_repeating(page, summary)
    return page


def plan_title(summary: dict[str, Any]) -> str:
    """The title, unless the user gives one."""
    return f"Where to sample {summary['value']} next"


def plan_layers(results: PlanResults, summary: dict[str, Any]) -> list[MapLayer]:
    """The present probability, the present samples and the sites, for a GIS and for map.html."""
    plan, sites, existing = results.plan, results.sites, results.existing
    title = f"Probability of {summary['value']} {_event(summary)}"
    about_sites = {"Expected gain": in_words(sites["gain"], plan.measure)}
    if "name" in sites:
        about_sites["Candidate"] = list(map(str, sites["name"]))
    about_existing = {
        summary["value"]: measured_text(existing),
        "Loss without it": list(map(percent, existing["loss"])),
    }

    def points(table: pd.DataFrame, kind: str, colour: str) -> tuple[Any, list[Colouring]]:
        geometry = gpd.points_from_xy(table["x"], table["y"], crs=results.samples.crs)
        colouring = Colouring(kind, "kind", Legend.of_classes({kind: colour}))
        return gpd.GeoDataFrame(table.assign(kind=kind), geometry=geometry), [colouring]

    present = points(existing, "present sample", "#ffffff")
    proposed = points(sites, "proposed site", SITE_COLOUR)
    return [
        probability_layer("probability.tif", title, plan.present.probability),
        FeatureLayer("existing.gpkg", "Present samples", *present, "name", about_existing),
        FeatureLayer("sites.gpkg", "Proposed sites", *proposed, "rank", about_sites),
    ]


def _event(summary: dict[str, Any]) -> str:
    side = Limit(summary["threshold"], summary["below"]).side
    return f"{side} {quantity(summary['threshold'], summary['unit'])}"


def _add_first_page(page: Page, results: PlanResults, summary: dict[str, Any], event: str) -> None:
    plan, count = results.plan, len(results.sites)
    page.answer(*filter(None, [plan.reservation, plan.forecast]))
    whole = plan.present.areas.iloc[0]
    area, share = area_and_share(whole)
    step = "Sample the sites in the order of their numbers, as far as the budget allows."
    if plan.reservation:
        step = "Weigh this small gain against the cost. If you do sample, start with site 1."
    page.facts(
        {
            "What is known now": f"About {area.value}, or {share.value} of the land, is {event}. "
            f"With 90% probability, the true area is {area.interval} ({share.interval}).",
            "What the sites are for": _purpose(plan, event),
            "How many are worth it": _worth(plan),
            "What to do next": f"{step} Then add the results to the samples, and map again.",
        }
    )
    own = [*filter(None, [plan.present.caveat]), *coverage_cautions(plan.present)]
    page.cautions(client_cautions(summary, own))
    numbered = "" if count <= _MOST_NUMBERED else f"the first {_MOST_NUMBERED} "
    caption = f"The proposed sites, {numbered}numbered from the best where there is room."
    with map_sheet(page, "sites", caption, results.grid) as sheet:
        breaks = [0.05, 0.2, 0.5, 0.8, 0.95]
        title = f"Chance of a value {event}"
        sheet.values(plan.present.probability, title, cmap="OrRd", breaks=breaks, spell=chance)
        hatch_unsupported(sheet, plan.present.applicable)
        threshold = plan.present.threshold
        table = sample_table(
            results.samples, {threshold: plan.present.designated}, summary["below"]
        )
        exceeds = table[f"exceeds_{threshold:g}"].fillna(False)
        size = min(max(45 / len(table) ** 0.5, 0.7), 4)
        sheet.points(xy_of(table[exceeds]), f"Measured {event}", 1.6 * size, marker="^")
        sheet.points(xy_of(table[~exceeds]), "Other sampled location", size, color="#5A6772")
        sites = xy_of(plan.sites)
        size = min(max(55 / count**0.5, 2.6), 7)
        sheet.points(sites, "Proposed site", size, color=SITE_COLOUR, markeredgecolor="black")
        ranks = results.sites["rank"][:_MOST_NUMBERED]
        sheet.labels(sites[:_MOST_NUMBERED], map(str, ranks), weight="bold")
        sheet.zone_names()


def _purpose(plan: SamplingPlan, event: str) -> str:
    if plan.aim == "zones":
        where = "each zone" if plan.measure == "zone_width" else "the land"
        return f"To learn more precisely what share of {where} is {event}."
    weighted = ", chiefly where the counts are high" * (plan.measure == "misclassified_weight")
    return (
        f"To settle which land is {event}{weighted}. Misclassified land is what a map would get "
        f"wrong: marked as {event} when it is not, or left unmarked when it is."
    )


def _worth(plan: SamplingPlan) -> str:
    gains = plan.sites["gain"]
    first, last = in_words(gains.iloc[[0, -1]], plan.measure)
    best = f"The first sample lowers the {MEASURES[plan.measure]} by {first}"
    if len(gains) == 1 or not gains.any():
        return f"{best}."
    half = int((gains.cumsum() < gains.sum() / 2).sum()) + 1
    return (
        f"{best}, and the last by {last}. Half of the gain comes from the best {half:,} of "
        f"{len(gains):,}."
    )


def _add_forecast(page: Page, plan: SamplingPlan) -> None:
    page.heading("What the new samples are expected to gain")
    measures = [name for name in MEASURES if name in plan.curve]
    captions = {
        "misclassified": "The expected misclassification, against the number of new samples.",
        "width": "The expected width of the 90% interval for the affected share.",
    }
    for name, caption in captions.items():
        with page.figure(name, caption) as figure:
            plan.plot_curve(figure.subplots(), [own for own in measures if name in own][-1])
    count = counted(len(plan.sites), "site")
    rows = [
        [MEASURES[name].capitalize(), *in_words(plan.outcomes(name), name)] for name in measures
    ]
    headings = ["Expected", "Now", f"With the planned {count}", f"With {count} at random"]
    page.table(pd.DataFrame(rows, columns=headings), dict(zip(headings, headings, strict=True)))

    def points(width: float) -> str:
        return f"{100 * width:.1f}"

    zones = plan.zones.iloc[1:].dropna().sort_values("width", ascending=False, kind="stable")
    columns = {
        "zone": "Zone",
        "share": ("Affected share", percent),
        "width": ("Width now", points),
        "width_planned": ("With planned sites", points),
        "width_random": ("With random sites", points),
    }
    caption = "The width of each zone's 90% interval, in percentage points, widest first."
    page.table(zones[:_MOST_ROWS], columns, caption)


def _add_sites(page: Page, results: PlanResults, event: str) -> None:
    page.heading("The sites")
    degrees = "{:.5f}".format
    gain = results.sites["gain"]
    gains = dict(zip(gain, in_words(gain, results.plan.measure), strict=True))
    columns = {
        "rank": "Rank",
        "name": ("Candidate", str),
        "x": ("x", _COORDINATE),
        "y": ("y", _COORDINATE),
        "longitude": ("Longitude", degrees),
        "latitude": ("Latitude", degrees),
        "probability": (f"Chance {event}", chance),
        "gain": ("Expected gain", gains.get),
    }
    caption = (
        f"The gain is the fall in the {MEASURES[results.plan.measure]}, given the earlier sites. "
        "sites.csv and sites.gpkg hold all sites."
    )
    page.table(results.sites[:_MOST_ROWS], columns, caption)


def _add_existing(page: Page, existing: pd.DataFrame, unit: str | None) -> None:
    page.heading("What the present samples are worth")
    page.text(
        "The loss is the share by which the error of this map (its Brier score) would rise without "
        "one location. It holds for one at a time: of two close neighbours either may be spared, "
        "but not both. It says nothing about other limits, other substances or trends in time. "
        "existing.csv ranks all locations."
    )
    table = existing.assign(result=list(map(Cell, measured_text(existing), existing["value"])))
    columns = {
        "rank": "Rank",
        "name": "Location",
        "x": ("x", _COORDINATE),
        "y": ("y", _COORDINATE),
        "result": with_unit("Result", unit),
        "loss": ("Loss", percent),
    }
    page.table(table[:_EXTREMES], columns, "The locations that the map depends on most.")
    page.table(table[_EXTREMES:][-_EXTREMES:], columns, "The locations that it depends on least.")
