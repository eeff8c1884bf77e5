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
from geostat_assess.notes import as_note
from geostat_assess.plotting.display import (
    Estimate,
    area_estimate,
    area_text,
    chance,
    count_estimate,
    counted,
    quantity,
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
_MUCH_OF_ALL, _MUCH_OF_A_ZONE = 0.1, 0.25  # shares where the map does not apply
_LARGE_ERRORS = 0.6  # the land on the wrong side of a region's outline, over the region's area
_SITING = "This assumes that the samples were not aimed at suspected problem spots."
_MOST_DOTS = 1_000
_MOST_NAMED = 6
_MOST_LABELS = 8
_MOST_ANSWERS = 4
_MEANS = {
    "point": "",
    "cell": ", as a mean of each grid cell,",
    "polygon": ", as a mean of each plot,",
}


def add_first_page(page: Page, findings: Sequence[Finding], summary: dict[str, Any]) -> None:
    """Add page one. It tells the first finding in full, and gives the areas of the others."""
    first, *others = findings
    details = [_further_answer(finding) for finding in others[:_MOST_ANSWERS]]
    if len(others) > _MOST_ANSWERS:
        details.append(f"The sections below cover all {len(findings)} limits.")
    page.answer(headline(first), *filter(None, [first.result.caveat]), *details)
    facts = {
        "How sure it is": f"{certainty(first.result)} {_SITING}",
        "Measured": measurements_sentence(first),
        **zone_facts(first.result, summary.get("weights")),
        "What to do next": next_steps(first.result, len(first.missed)),
    }
    page.facts(facts)
    notes = summary["notes"]
    if _pile_is_harmless(findings):
        notes = [note for note in notes if as_note(note).kind != "pile"]
    page.cautions(client_cautions(summary | {"notes": notes}, own_cautions(first)))
    add_region_map(page, first, "overview")


def headline(finding: Finding) -> str:
    """The answer in one sentence."""
    row = finding.whole
    area, share = area_and_share(row)
    extent = f"an estimated {area.value}, which is {share.value}"
    extent = "next to none" if area.number == "0" else extent
    return f"{_failed_limit(finding)} on {extent} of the {area_text(row.total_km2)} assessed."


def area_and_share(row: Any, unit: str | None = None) -> tuple[Estimate, Estimate]:
    """The area and the share in a row of the table of areas, each as an `Estimate`."""
    return (
        area_estimate(row.area_km2, row.area_lower_km2, row.area_upper_km2, unit),
        share_estimate(row.share, row.share_lower, row.share_upper),
    )


def certainty(result: Exceedance) -> str:
    """How well the size of the area is known, and how well its position."""
    row = result.areas.iloc[0]
    area, share = area_and_share(row)
    size = (
        f"With {result.level * 100:g}% probability, the true area is {area.interval} "
        f"({share.interval})."
    )
    region = result.designated
    if not region.area_km2:
        return f"{size} The samples point to no particular place, so no region is marked."
    same = abs(region.area_km2 - row.area_km2) <= 0.05 * row.area_km2
    extent = "" if same else f" ({area_text(region.area_km2, area.unit)})"
    wrong = chance(region.false_positive_km2 / region.area_km2)
    missed = area_text(region.false_negative_km2, area.unit, 2)
    return (
        f"{size} The orange region on the map{extent} is the best estimate of where it lies. "
        f"Expect {wrong} of that region to meet the limit after all, and {missed} of affected land "
        "to lie outside it."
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
    place = "".join(f", at location {name}" for name in location_labels(worst) if name)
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
        total = count_estimate(*[row.exposed_total] * 3).value
        source = f" in {PurePath(weights).name}" if weights else ""
        facts["Exposed"] = (
            f"About {exposed.value} ({exposed.interval}) are on affected land, out of the {total} "
            f"people or objects counted{source}."
        )
    return facts


def next_steps(result: Exceedance, missed: int = 0) -> str:
    """What the reader can act on, and where more samples would help.

    `missed` is the number of locations that exceed outside the region.
    """
    region = result.designated
    if not region.area_km2:
        steps = ["Follow up the locations that fail the limit."] if missed else []
        steps.append("If an area in this range would matter, sample between the present locations.")
    else:
        also = f", and to the {counted(missed, 'failing location')} outside it" if missed else ""
        steps = [f"Give priority to the orange region{also}."]
        errors = region.false_positive_km2 + region.false_negative_km2
        if errors > _LARGE_ERRORS * region.area_km2:
            steps.append("Do not use it as a boundary yet: take more samples in and around it.")
        else:
            steps.append("Before fixing a boundary, confirm its edge with more samples.")
    zones = _assessed_zones(result)
    if "verdict" in zones and (zones["verdict"] == "undecided").any():
        steps.append("The undecided zones need more samples for a verdict.")
    return " ".join(steps)


def own_cautions(finding: Finding) -> list[str]:
    """The cautions that follow from setting the map beside the samples and the zones."""
    cautions = []
    missed, exceeding = len(finding.missed), len(finding.exceeding)
    if missed and missed >= _MANY_MISSED * exceeding and finding.result.designated.area_km2:
        cautions.append(
            f"{missed:,} of the {counted(exceeding, 'location')} measured {finding.limit} "
            f"{'lies' if missed == 1 else 'lie'} outside the orange region, so do not assume "
            "that land outside it meets the limit."
        )
    return cautions + coverage_cautions(finding.result)


def coverage_cautions(result: Exceedance) -> list[str]:
    """A caution about land that the samples do not cover, if there is much of it."""
    sentences = []
    zones = _assessed_zones(result)
    share = result.areas.iloc[0].share_not_applicable
    worst = zones.sort_values("share_not_applicable", ascending=False, kind="stable")
    names = listing(worst["zone"][worst["share_not_applicable"] >= _MUCH_OF_A_ZONE], _MOST_NAMED)
    if share >= _MUCH_OF_ALL or names:
        where = f" That weakens the results for {names}." if names else ""
        sentences.append(
            f"The hatched land ({chance(share)} of the area) counts in the figures, but is far "
            f"from the samples or unlike the places sampled.{where}"
        )
    if len(unsampled := zones["zone"][zones["samples"] == 0]):
        sentences.append(f"There is no sample in {listing(unsampled, _MOST_NAMED)}.")
    return [" ".join(sentences)] if sentences else []


def add_region_map(page: Page, finding: Finding, name: str) -> None:
    """Add the map of the designated region, with the locations that exceed."""
    caption = f"The land most likely to be {finding.limit}, in orange."
    if not finding.result.designated.area_km2:
        caption = "The assessed area, in which no region is marked."
    with map_sheet(page, name, caption, finding.grid) as sheet:
        draw_region(sheet, finding.result, finding.chance_title)
        hatch_unsupported(sheet, finding.applicable)
        rows, size = finding.exceeding, marker_size(len(finding.locations))
        others = finding.locations.drop(rows.index)
        xy = rows[["x", "y"]].to_numpy()
        sheet.points(xy, f"Measured {finding.limit}", 1.25 * size, marker="^", zorder=3.5)
        if len(others) <= _MOST_DOTS:
            dots = others[["x", "y"]].to_numpy()
            sheet.points(dots, "Other sample", 0.6 * size, color="#5A6772")
        sheet.zone_names()
        if len(rows) <= _MOST_LABELS:
            sheet.labels(xy, location_labels(rows, with_values=True), weight="bold")


def draw_region(sheet: MapSheet, result: Exceedance, title: str) -> None:
    """Fill a sheet with the region in two oranges, and with yellow where doubt remains outside."""
    probability = thinned(result.probability)
    inside = thinned(result.region).values == 1
    chances = probability.values
    classes = [inside & (chances >= _SURE), inside, chances > _POSSIBLE, np.isfinite(chances)]
    codes = np.select(classes, [0, 1, 2, 3], -1)
    names = []
    for code, place in enumerate(["Region: "] * 2 + ["Outside it: " * bool(inside.any())] * 2):
        own = chances[codes == code]
        ends = dict.fromkeys(chance(end(own)) for end in (np.min, np.max) if own.size)
        names.append(place + " to ".join(ends) if ends else "")
    sheet.classes(probability.copy(data=codes), names, _COLOURS, title)


def _failed_limit(finding: Finding) -> str:
    """The first half of an answer, such as "The limit of 50 mg/l for nitrate is exceeded"."""
    result = finding.result
    kind, failed = ("minimum", "not reached") if result.below else ("limit", "exceeded")
    substance = f" for {finding.substance}" if finding.substance else ""
    return (
        f"The {kind} of {quantity(result.threshold, finding.unit)}{substance}"
        f"{_MEANS[result.support]} is {failed}"
    )


def _further_answer(finding: Finding) -> str:
    area, share = area_and_share(finding.whole)
    answer = f"{_failed_limit(finding)} on {area}, or {share.value}."
    return f"{answer} {finding.result.caveat or ''}".strip()


def _pile_is_harmless(findings: Sequence[Finding]) -> bool:
    """Whether the commonest result, which may be a detection limit, is far below every limit."""
    rows = findings[0].locations
    commonest = rows["value"][(rows["qualifier"] == "") & (rows["value"] > 0)].mode().max()
    return all(commonest < finding.result.threshold / 10 for finding in findings)


def _assessed_zones(result: Exceedance) -> pd.DataFrame:
    zones = result.areas[1:].query("total_km2 > 0")
    return zones.sort_values("share", ascending=False, kind="stable")


def _verdicts(result: Exceedance, max_share: float) -> str:
    allowed = f"The rule allows up to {max_share * 100:g}% of"
    zones = _assessed_zones(result)
    if zones.empty:
        row = result.areas.iloc[0]
        verdict = {"over": "It is over that", "under": "It is under that"}.get(
            row.verdict, "The samples cannot decide whether it is over that"
        )
        return (
            f"{allowed} the area to be affected. {verdict}: the chance of being over is "
            f"{chance(row.probability_over_share)}."
        )
    lists = []
    for verdict in ("over", "undecided", "under"):
        names = zones["zone"][zones["verdict"] == verdict]
        many = verdict == "under" and len(names) > 3
        shown = counted(len(names), "zone") if many else listing(names, _MOST_NAMED)
        lists.append(f"{verdict.capitalize()}: {shown or 'none'}.")
    return (
        f"{allowed} a zone to be affected. {' '.join(lists)} Over and under are at least "
        f"{result.level * 100:g}% sure."
    )
