"""Page one of a map's report: the answer, how sure it is, what to do next, and the map.

Its reader knows no geostatistics, so it names no method, no option and no line of a file.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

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
from geostat_assess.report.finding import Finding, outside_region, xy_of
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.measurements import location_labels, marker_size, measured_text
from geostat_assess.report.page import Page

_SURE, _POSSIBLE = 0.9, 0.1  # probabilities that divide the map's classes
_COLOURS = "#C8500A", "#F59E42", "#FCEBB0", "#E6EBEE"
_MISSED_COLOUR = "#1F4FD8"
_MANY_MISSED = 0.1  # share of the exceeding locations
_MUCH_OF_ALL, _MUCH_OF_A_ZONE = 0.1, 0.25  # shares where the map does not apply
_LARGE_ERRORS = 0.6  # the land on the wrong side of a region's outline, over the region's area
SITING = "This assumes that the samples were not aimed at suspected problem spots."
_MOST_DOTS = 1_000
_MOST_NAMED = 6
_MOST_LABELS = 8
_LONGEST_IN_KEY = 18  # characters of a limit that leave its entry on one line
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
        "How sure it is": f"{certainty(first.result)} {SITING}",
        "Measured": measurements_sentence(first),
        **zone_facts(first.result, summary.get("weights")),
        "What to do next": next_steps(first.result, len(first.missed)),
    }
    page.facts(facts)
    page.cautions(client_cautions(without_harmless_piles(summary, findings), own_cautions(first)))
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
    right = chance(1 - region.false_positive_km2 / region.area_km2)
    missed = area_text(region.false_negative_km2, area.unit, 2)
    position = f"Where it lies is {'poorly' if _is_rough(result) else 'fairly well'} known."
    return (
        f"{size} {position} The orange region on the map{extent} has the highest chances: expect "
        f"{right} of it to be {result.side} the limit, and another {missed} elsewhere."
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
    merged = (finding.locations["rows"] > 1).any()
    return (
        f"{len(rows):,} of the {total} {'is' if len(rows) == 1 else 'are'} {finding.limit}. "
        f"{'With one value for each location, the' if merged else 'The'} "
        f"{'lowest' if finding.result.below else 'highest'} is {value}{place}."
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
        facts["Most affected"] = f"By their share {result.side} the limit: {', '.join(shares)}."
    if "exposed" in row:
        exposed = count_estimate(row.exposed, row.exposed_lower, row.exposed_upper)
        total = count_estimate(*[row.exposed_total] * 3).value
        source = f" in {PurePath(weights).name}" if weights else ""
        facts["Exposed"] = (
            f"Of the {total} counted{source} for this area, about {exposed.value} "
            f"({exposed.interval}) are where values are {result.side} the limit."
        )
    return facts


def next_steps(result: Exceedance, missed: int = 0) -> str:
    """What the reader can act on, and where more samples would help.

    `missed` is the number of locations that exceed outside the region.
    """
    region = result.designated
    if not region.area_km2:
        steps = [f"Follow up the locations measured {result.side} the limit."] if missed else []
        steps.append("If an area in this range would matter, sample between the present locations.")
    else:
        also = f", and to the {counted(missed, 'location')} marked in blue" if missed else ""
        steps = [f"Give priority to the orange region{also}."]
        if _is_rough(result):
            steps.append("Do not use the region as a boundary yet: sample more in and around it.")
        else:
            steps.append("Before fixing a boundary, take more samples along the region's edge.")
    zones = _assessed_zones(result)
    if "verdict" in zones and (zones["verdict"] == "undecided").any():
        steps.append("The undecided zones need more samples for a verdict.")
    return " ".join(steps)


def own_cautions(finding: Finding) -> list[str]:
    """The cautions that follow from setting the map beside the samples and the zones."""
    missed = missed_cautions(finding.result, finding.exceeding, finding.limit)
    return missed + coverage_cautions(finding.result)


def missed_cautions(result: Exceedance, exceeding: pd.DataFrame, limit: str) -> list[str]:
    """A caution if many of the `exceeding` locations lie outside the region."""
    missed = len(outside_region(exceeding))
    if not (missed and missed >= _MANY_MISSED * len(exceeding) and result.designated.area_km2):
        return []
    return [
        f"{missed:,} of the {counted(len(exceeding), 'location')} measured {limit} "
        f"{'lies' if missed == 1 else 'lie'} outside the orange region, so do not assume "
        "that the other land is within the limit."
    ]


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
    add_located_region(
        page,
        name,
        finding.result,
        finding.grid,
        finding.applicable,
        finding.exceeding,
        finding.locations.drop(finding.exceeding.index),
        finding.limit,
        location_labels(finding.exceeding[:_MOST_LABELS], with_values=True),
    )


def add_located_region(
    page: Page,
    name: str,
    result: Exceedance,
    grid: xr.Dataset,
    applicable: xr.DataArray | None,
    exceeding: pd.DataFrame,
    others: pd.DataFrame,
    limit: str,
    labels: Sequence[str],
) -> None:
    """Add the map of a region with the `exceeding` locations, their `labels`, and the `others`.

    `limit` says what counts as affected, such as "above 50 mg/l".
    """
    caption = f"Orange marks the designated region, where the chance of being {limit} is highest."
    missed = outside_region(exceeding)
    if not result.designated.area_km2:
        caption, missed = "The assessed area, in which no region is marked.", missed[:0]
    if len(others) > _MOST_DOTS:
        caption += f" The other {len(others):,} sampled locations are not shown."
    with map_sheet(page, name, caption, grid) as sheet:
        unbroken = re.sub(r"(?<=\d) | (?=\d)", "\N{NO-BREAK SPACE}", limit)
        _draw_region(sheet, result, f"Chance of being {unbroken}")
        hatch_unsupported(sheet, applicable)
        size = marker_size(len(exceeding) + len(others))
        short = limit if len(limit) <= _LONGEST_IN_KEY else f"{result.side} the limit"
        for rows, text, colour, marker in (
            (exceeding.drop(missed.index), f"Measured {short}", "black", "^"),
            (missed, f"Measured {short}, outside the region", _MISSED_COLOUR, "v"),
        ):
            sheet.points(xy_of(rows), text, 1.25 * size, color=colour, marker=marker, zorder=3.5)
        if len(others) <= _MOST_DOTS:
            sheet.points(xy_of(others), "Other sampled location", 0.6 * size, color="#5A6772")
        sheet.zone_names()
        if len(exceeding) <= _MOST_LABELS:
            sheet.labels(xy_of(exceeding), labels, weight="bold")


def _draw_region(sheet: MapSheet, result: Exceedance, title: str) -> None:
    """Fill a sheet with the region in two oranges, and with yellow where doubt remains outside."""
    probability = thinned(result.probability)
    inside = thinned(result.region).values == 1
    chances = probability.values
    classes = [inside & (chances >= _SURE), inside, chances > _POSSIBLE, np.isfinite(chances)]
    codes = np.select(classes, [0, 1, 2, 3], -1)
    names = []
    places = ["Orange region: "] * 2 + ["Elsewhere: " * bool(inside.any())] * 2
    for code, place in enumerate(places):
        own = chances[codes == code]
        names.append(place + _chance_range(own.min(), own.max()) if own.size else "")
    sheet.classes(probability.copy(data=codes), names, _COLOURS, title)


def _chance_range(lowest: float, highest: float) -> str:
    low, high = chance(lowest), chance(highest)
    if low == high:
        return low
    if high == chance(1):
        return "any" if low == chance(0) else f"{low} or more"
    return f"up to {high}" if low == chance(0) else f"{low} to {high}"


def _is_rough(result: Exceedance) -> bool:
    """Whether much of the land lies on the wrong side of the region's outline."""
    region = result.designated
    return region.false_positive_km2 + region.false_negative_km2 > _LARGE_ERRORS * region.area_km2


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


def without_harmless_piles(summary: dict[str, Any], findings: Iterable[Finding]) -> dict[str, Any]:
    """Drop the note on one substance's equal results, if they are far below all its limits."""
    for finding in findings:
        rows = finding.locations
        commonest = rows["value"][(rows["qualifier"] == "") & (rows["value"] > 0)].mode().max()
        if not commonest < finding.result.threshold / 10:
            return summary
    piles = "pile", f"{finding.name}: pile"
    notes = [note for note in summary["notes"] if as_note(note).kind not in piles]
    return summary | {"notes": notes}


def _assessed_zones(result: Exceedance) -> pd.DataFrame:
    zones = result.areas[1:].query("total_km2 > 0")
    return zones.sort_values("share", ascending=False, kind="stable")


def _verdicts(result: Exceedance, max_share: float) -> str:
    share = f"{max_share * 100:g}%"
    zones = _assessed_zones(result)
    if zones.empty:
        row = result.areas.iloc[0]
        verdict = {"over": "It is over that", "under": "It is under that"}.get(
            row.verdict, "The samples cannot decide whether it is over that"
        )
        return (
            f"Up to {share} of the area is allowed to be {result.side} the limit. {verdict}: the "
            f"chance of being over is {chance(row.probability_over_share)}."
        )
    lists = []
    labels = {"over": f"Over {share}", "undecided": "Undecided", "under": f"Under {share}"}
    for verdict, label in labels.items():
        names = zones["zone"][zones["verdict"] == verdict]
        many = verdict == "under" and len(names) > 3
        shown = counted(len(names), "zone") if many else listing(names, _MOST_NAMED)
        lists.append(f"{label}: {shown or 'no zone'}.")
    return (
        f"Up to {share} of each zone is allowed to be {result.side} the limit. {' '.join(lists)} "
        f"A zone is undecided unless the verdict is {result.level * 100:g}% sure and samples "
        "represent at least half of it."
    )
