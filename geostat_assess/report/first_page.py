"""Page one of a map's report: the answer, how sure it is, what to do next, and the map.

Its reader knows no geostatistics, so it names no method, no option and no line of a file.
"""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import listing
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.plotting.display import (
    Estimate,
    area_estimate,
    area_text,
    chance,
    count_estimate,
    counted,
    share_estimate,
)
from geostat_assess.plotting.overlays import thinned
from geostat_assess.plotting.sheets import MapSheet
from geostat_assess.report.cautions import client_cautions
from geostat_assess.report.finding import Finding
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.measurements import location_labels, marker_size, measured_text
from geostat_assess.report.page import Page

_SURE, _POSSIBLE = 0.9, 0.1  # probabilities that divide the map's classes
_COLOURS = "#C8500A", "#F59E42", "#FCEBB0", "#E6EBEE"
_MANY_MISSED = 0.1  # share of the exceeding locations
_MUCH_UNSUPPORTED = 0.1  # share of the assessed area
_MOST_NAMED = 6
_MOST_LABELS = 8
_MOST_ANSWERS = 4
_MEANS = {
    "point": "",
    "cell": ", as a mean over each grid cell",
    "polygon": ", as a mean by parcel",
}


def add_first_page(page: Page, findings: Sequence[Finding], summary: dict[str, Any]) -> None:
    """Add page one. It tells the first finding in full, and gives the areas of the others."""
    first, *others = findings
    details = [_further_answer(finding) for finding in others[:_MOST_ANSWERS]]
    if len(others) > _MOST_ANSWERS:
        details.append(f"The sections below cover all {len(findings)} limits.")
    page.answer(headline(first), *details)
    facts = {
        "How sure it is": certainty(first.result),
        "What was measured": measurements_sentence(first),
        **zone_facts(first.result, summary.get("weights")),
        "What to do next": next_steps(first.result, len(first.missed)),
    }
    page.facts(facts)
    page.cautions(client_cautions(summary, own_cautions(first)))
    add_region_map(page, first, "overview")


def headline(finding: Finding) -> str:
    """The answer in one sentence."""
    row = finding.whole
    area, share = area_and_share(row)
    return (
        f"An estimated {area.value} has {finding.name} {finding.limit}"
        f"{_MEANS[finding.result.support]}. That is {share.value} of the "
        f"{area_text(row.total_km2)} assessed."
    )


def area_and_share(row: Any, unit: str | None = None) -> tuple[Estimate, Estimate]:
    """The area and the share in a row of the table of areas, each as an `Estimate`."""
    return (
        area_estimate(row.area_km2, row.area_lower_km2, row.area_upper_km2, unit),
        share_estimate(row.share, row.share_lower, row.share_upper),
    )


def certainty(result: Exceedance) -> str:
    """How well the size of the area is known, and how well its position."""
    area, share = area_and_share(result.areas.iloc[0])
    size = (
        f"With {result.level * 100:g}% probability, the true area is {area.interval} "
        f"({share.interval})."
    )
    region = result.designated
    if not region.area_km2:
        return f"{size} The samples point to no particular place, so no region is marked."
    wrong = chance(region.false_positive_km2 / region.area_km2)
    missed = area_text(region.false_negative_km2, area.unit, 2)
    return (
        f"{size} The orange region on the map ({area_text(region.area_km2, area.unit)}) is the "
        f"best estimate of where it lies. Expect {wrong} of that region to be within the limit "
        f"after all, and {missed} of affected land to lie outside it."
    )


def measurements_sentence(finding: Finding) -> str:
    """How many locations exceed, and the worst result."""
    total = counted(len(finding.locations), "sampled location")
    rows = finding.exceeding
    if rows.empty:
        known = " known to be" if finding.locations["exceeds"].hasnans else ""
        return f"None of the {total} is{known} {finding.limit}."
    worst = rows[:1]
    value = f"{measured_text(worst)[0]} {finding.unit or ''}".strip()
    place = "".join(f", at {name}" for name in location_labels(worst) if name)
    return (
        f"{len(rows):,} of the {total} {'is' if len(rows) == 1 else 'are'} {finding.limit}. The "
        f"{'lowest' if finding.result.below else 'highest'} result is {value}{place}."
    )


def zone_facts(result: Exceedance, weights: str | None = None) -> dict[str, str]:
    """The verdicts or the most affected zones, and the count exposed, if the result has them.

    `weights` is the file of the counts.
    """
    facts = {}
    row, zones = result.areas.iloc[0], _assessed_zones(result)
    if result.max_share is not None:
        facts["Verdict"] = _verdicts(result, result.max_share)
    elif len(zones) > 1:
        shares = [
            f"{zone.zone} ({area_and_share(zone)[1].value})" for zone in zones[:3].itertuples()
        ]
        facts["Most affected"] = f"By their share of affected land: {', '.join(shares)}."
    if "exposed" in row:
        exposed = count_estimate(row.exposed, row.exposed_lower, row.exposed_upper)
        source = f" in {PurePath(weights).name}" if weights else ""
        facts["Exposed"] = (
            f"About {exposed.value} ({exposed.interval}) of the {row.exposed_total:,.0f} people or "
            f"objects counted{source} are on affected land."
        )
    return facts


def next_steps(result: Exceedance, missed: int = 0) -> str:
    """What the reader can act on, and where more samples would help.

    `missed` is the number of locations that exceed outside the region.
    """
    if not result.designated.area_km2:
        act = "Follow up the locations that fail the limit. " if missed else ""
        return f"{act}If an area within this range would matter, sample between the locations."
    also = f", and to the {counted(missed, 'failing location')} outside it" if missed else ""
    zones = _assessed_zones(result)
    undecided = "verdict" in zones and (zones["verdict"] == "undecided").any()
    where = "the undecided zones" if undecided else "the light orange and yellow areas"
    return (
        f"Give priority to the orange region{also}. Before a boundary is fixed, take more samples "
        f"in {where}."
    )


def own_cautions(finding: Finding) -> list[str]:
    """The cautions that follow from setting the map beside the samples and the zones."""
    cautions = [finding.result.caveat] if finding.result.caveat else []
    missed, exceeding = len(finding.missed), len(finding.exceeding)
    if missed and missed >= _MANY_MISSED * exceeding and finding.result.designated.area_km2:
        cautions.append(
            f"{missed:,} of the {counted(exceeding, 'location')} measured {finding.limit} "
            f"{'lies' if missed == 1 else 'lie'} outside the orange region. Land outside it is "
            "not shown to meet the limit."
        )
    return cautions + coverage_cautions(finding.result)


def coverage_cautions(result: Exceedance) -> list[str]:
    """The cautions about land that the samples do not cover."""
    cautions = []
    unsupported = result.areas.iloc[0].get("share_not_applicable", 0)
    if unsupported >= _MUCH_UNSUPPORTED:
        cautions.append(
            f"{chance(unsupported)} of the area (hatched) is far from the samples or unlike the "
            "places sampled. It counts in the figures, but the map is not reliable there."
        )
    unsampled = _assessed_zones(result).query("samples == 0")["zone"]
    if len(unsampled):
        cautions.append(
            f"There is no sample in {listing(unsampled, _MOST_NAMED)}. The figures there are "
            "inferred from other places."
        )
    return cautions


def add_region_map(page: Page, finding: Finding, name: str) -> None:
    """Add the map of the designated region, with the locations that exceed."""
    caption = f"Where {finding.name} is likely to be {finding.limit}."
    with map_sheet(page, name, caption, finding.grid) as sheet:
        draw_region(sheet, finding.result, f"Chance of being {finding.limit}")
        hatch_unsupported(sheet, finding.applicable)
        rows, size = finding.exceeding, marker_size(len(finding.locations))
        others = finding.locations.drop(rows.index)
        xy = rows[["x", "y"]].to_numpy()
        sheet.points(xy, f"Measured {finding.limit}", 1.25 * size, marker="^", zorder=3.5)
        sheet.points(others[["x", "y"]].to_numpy(), "Other sample", 0.6 * size, color="#5A6772")
        sheet.zone_names()
        if len(rows) <= _MOST_LABELS:
            sheet.labels(xy, location_labels(rows, with_values=True), weight="bold")


def draw_region(sheet: MapSheet, result: Exceedance, title: str) -> None:
    """Fill a sheet with the region in two oranges, and with yellow where doubt remains outside."""
    probability = thinned(result.probability)
    inside = thinned(result.region).values == 1
    lowest = result.designated.lowest_probability
    classes = [inside & (probability.values >= _SURE), inside, probability.values > _POSSIBLE]
    codes = np.select([*classes, probability.notnull().values], [0, 1, 2, 3], -1)
    edge = f"{lowest:.0%}" if 0.01 <= lowest <= 0.99 else chance(lowest)
    names = [
        f"Region: {max(lowest, _SURE):.0%} or more" if lowest < 0.99 else "Region: 99% or more",
        f"Region: {edge} to {_SURE:.0%}",
        f"Outside it: {_POSSIBLE:.0%} to {edge}" if inside.any() else f"Over {_POSSIBLE:.0%}",
        f"Outside it: under {_POSSIBLE:.0%}" if inside.any() else f"Under {_POSSIBLE:.0%}",
    ]
    shown = [name if (codes == code).any() else "" for code, name in enumerate(names)]
    sheet.classes(probability.copy(data=codes), shown, _COLOURS, title)


def _further_answer(finding: Finding) -> str:
    area, share = area_and_share(finding.whole)
    return (
        f"{area.value} ({area.interval}), or {share.value}, has {finding.name} {finding.limit}. "
        f"{finding.result.caveat or ''}"
    ).strip()


def _assessed_zones(result: Exceedance) -> pd.DataFrame:
    zones = result.areas[1:].query("total_km2 > 0")
    return zones.sort_values("share", ascending=False, kind="stable")


def _verdicts(result: Exceedance, max_share: float) -> str:
    allowed = f"At most {max_share * 100:g}% of"
    sure = f"at least {result.level * 100:g}% sure"
    zones = _assessed_zones(result)
    if zones.empty:
        row = result.areas.iloc[0]
        verdict = {"over": "It is over that", "under": "It is under that"}.get(
            row.verdict, "The samples cannot decide whether it is over that"
        )
        return (
            f"{allowed} the area may be affected. {verdict}: the chance of being over is "
            f"{chance(row.probability_over_share)}."
        )
    names = {word: zones["zone"][zones["verdict"] == word] for word in ("over", "undecided")}
    under = counted(int((zones["verdict"] == "under").sum()), "zone")
    return (
        f"{allowed} a zone may be affected. Over that ({sure}): "
        f"{listing(names['over'], _MOST_NAMED) or 'none'}. Undecided: "
        f"{listing(names['undecided'], _MOST_NAMED) or 'none'}. Under: {under}."
    )
