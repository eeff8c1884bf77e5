"""Page one of the report on several substances, layers or periods, in words for a client."""

from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.exceedance.measurements import in_region
from geostat_assess.plotting.display import (
    Estimate,
    area_estimate,
    area_text,
    chance,
    counted,
    estimate,
)
from geostat_assess.plotting.sheets import MapSheet
from geostat_assess.report.cautions import client_cautions
from geostat_assess.report.finding import outside_region, xy_of
from geostat_assess.report.first_page import (
    SITING,
    add_located_region,
    area_and_share,
    certainty,
    coverage_cautions,
    missed_cautions,
    next_steps,
    without_harmless_piles,
    zone_facts,
)
from geostat_assess.report.joint_results import (
    CHANGE_COLOURS,
    LAYERS,
    PERIODS,
    POSSIBLE,
    SUBSTANCES,
    JointResults,
    spoken,
)
from geostat_assess.report.map_figures import hatch_unsupported, map_sheet
from geostat_assess.report.measurements import location_labels, marker_size
from geostat_assess.report.page import Page
from geostat_assess.samples.trends import FEWEST_YEARS

TREND_COLOURS = {
    "rising": "#b2182b",
    "falling": "#ffffff",
    "none shown": "#5a6772",
    "too few years": "#b8c0c6",
}


def title(results: JointResults) -> str:
    """The report's title, unless the user gives one."""
    if results.kind == SUBSTANCES:
        return f"Extent of {results.value} {results.result.side} their limits"
    subject = "Volume" if results.kind == LAYERS else "Change in the area"
    return f"{subject} with {results.value} {results.last.limit}"


def headline(results: JointResults) -> str:
    """The answer in one sentence, with its interval."""
    interval = f"{results.result.level * 100:g}% interval"
    if results.kind == PERIODS:
        return _change_sentence(results, interval)
    if results.kind == LAYERS:
        volume = volume_estimate(results.volumes().iloc[0])
        return (
            f"An estimated {volume.value} of ground has {results.value} {results.last.limit} "
            f"({interval}: {volume.interval})."
        )
    row = results.result.areas.iloc[0]
    area, share = area_and_share(row)
    return (
        f"An estimated {area.value}, or {share.value} of the {area_text(row.total_km2)} assessed, "
        f"has {results.event} ({interval}: {share.interval})."
    )


def details(results: JointResults) -> dict[str, str]:
    """What lies behind the headline, by topic."""
    if results.kind == PERIODS:
        return {"Where it changed": _where_changed(results), "Trends": _trends(results)}
    if results.kind == LAYERS:
        row = results.result.areas.iloc[0]
        area, share = area_and_share(row)
        layers = [
            f"{volume_estimate(layer).value} at {layer.field}"
            for layer in results.volumes().groupby("field", sort=False).head(1)[1:].itertuples()
        ]
        return {
            "Footprint": (
                f"An area of {area.value} has {results.event}. That is {share} of the "
                f"{area_text(row.total_km2)} assessed."
            ),
            "By layer": f"{'; '.join(layers)}.",
        }
    each = [
        f"{finding.name} {finding.limit}: {area_and_share(finding.whole)[1]}"
        for finding in results.findings.values()
    ]
    facts = {"By substance": f"{'; '.join(each)}."}
    if results.result.designated.area_km2:
        name, share_decided = max(results.deciding_shares().items(), key=lambda entry: entry[1])
        facts["What decides"] = (
            f"In {share_decided:.0%} of the designated region, {name} is the likeliest to be "
            f"{results.result.side} its limit."
        )
    return facts


def volume_estimate(row: Any) -> Estimate:
    """The volume in a row of the table of volumes."""
    return estimate(row.volume_m3, row.volume_lower_m3, row.volume_upper_m3, "m³")


def add_first_page(page: Page, results: JointResults, summary: dict[str, Any]) -> None:
    """Add the answer, what lies behind it, the cautions and one map."""
    main = results.main
    page.answer(headline(results), *filter(None, [results.result.caveat]))
    by_zone = zone_facts(main, summary.get("weights"))
    for finding in results.findings.values():
        summary = without_harmless_piles(summary, [finding])
    if results.kind == PERIODS:
        last = spoken(results.change.after)
        facts = {f"{name}, {last}": by_zone[name] for name in by_zone}
        page.facts(details(results) | facts | {"What to do next": _monitoring_steps(results)})
        page.cautions(client_cautions(summary, coverage_cautions(main)))
        _add_change_map(page, results)
        return
    locations = _locations(results)
    exceeding = locations[locations["exceeds"]]
    limit = f"{main.side} a limit"
    if results.kind == LAYERS:
        limit = f"{results.last.limit} in some layer"
    sampled = counted(len(locations), "sampled location")
    facts = {
        "How sure it is": f"{certainty(main)} {SITING}",
        "Measured": f"Results are {limit} at {len(exceeding):,} of the {sampled}.",
        **by_zone,
        "What to do next": next_steps(main, len(outside_region(exceeding))),
    }
    page.facts(details(results) | facts)
    own = missed_cautions(main, exceeding, limit) + coverage_cautions(main)
    page.cautions(client_cautions(summary, depth_cautions(results) + own))
    add_located_region(
        page,
        "overview",
        main,
        results.grid,
        main.applicable,
        exceeding,
        locations.drop(exceeding.index),
        limit,
        location_labels(exceeding),
    )


def depth_cautions(results: JointResults) -> list[str]:
    """A caution if the deepest layer still exceeds, so that the volume may be only a part."""
    count = len(results.last.exceeding)
    if results.kind != LAYERS or not count:
        return []
    return [
        f"The deepest layer, {[*results.findings][-1]}, is still {results.last.limit} at "
        f"{counted(count, 'location')}. The volume leaves out any deeper ground."
    ]


def _monitoring_steps(results: JointResults) -> str:
    steps = ["Keep sampling the same locations, which shows a change best."]
    if results.change_shares()["probably worsened"]:
        steps.insert(0, "Look first at the land that probably worsened.")
    if results.main.designated.area_km2:
        steps.append(f"The section on {results.last.name} maps the affected land.")
    return " ".join(steps)


def _change_sentence(results: JointResults, interval: str) -> str:
    change = results.change
    row = change.areas.iloc[0]
    before, after = (
        f"{area_and_share(results.findings[name].whole)[1].value} {words} {spoken(name)}"
        for name, words in ((change.before, "of the land in"), (change.after, "in"))
    )
    subject = f"area with {results.value} {results.last.limit}"
    ends = np.array([row.change_km2, row.change_lower_km2, row.change_upper_km2])
    if row.verdict == "undecided":
        return (
            f"The samples show no clear change in the {subject}: {before} and {after} "
            f"({interval} of the change: {area_estimate(*ends).interval})."
        )
    size = area_estimate(*(ends if row.verdict == "larger" else -ends[[0, 2, 1]]))
    return (
        f"The {subject} {'grew' if row.verdict == 'larger' else 'shrank'} by an estimated "
        f"{size.value} ({interval}: {size.interval}), from {before} to {after}."
    )


def _where_changed(results: JointResults) -> str:
    shares = results.change_shares()
    improved, worsened = (
        chance(share) if (share := shares[f"probably {name}"]) else "none"
        for name in ("improved", "worsened")
    )
    return (
        f"The values probably improved on {improved} of the land, and probably worsened on "
        f"{worsened}. Probably means a chance of at least {results.probable * 100:g}%, and "
        f"possibly one of at least {POSSIBLE:.0%}."
    )


def _trends(results: JointResults) -> str:
    assert results.trends is not None
    trends = results.trends["trend"]
    tested = int((trends != "too few years").sum())
    if not tested:
        return f"No location has the {FEWEST_YEARS} years of results that a trend needs."
    return (
        f"Of {counted(tested, 'location')} with at least {FEWEST_YEARS} years of results, "
        f"{(trends == 'rising').sum():,} show a rise and {(trends == 'falling').sum():,} a fall. "
        f"Chance alone gives up to {(1 - results.result.level) * 100:.3g}% of them a trend."
    )


def _add_change_map(page: Page, results: JointResults) -> None:
    change = results.change
    caption = f"How {results.value} changed from {spoken(change.before)} to {spoken(change.after)}."
    with map_sheet(page, "overview", caption, results.grid) as sheet:
        names = [
            name.capitalize() if share else "" for name, share in results.change_shares().items()
        ]
        sheet.classes(results.change_classes, names, list(CHANGE_COLOURS.values()), "Change")
        hatch_unsupported(sheet, results.main.applicable)
        if results.trends is not None:
            _draw_trends(sheet, results.trends)
        sheet.zone_names()


def _draw_trends(sheet: MapSheet, trends: pd.DataFrame) -> None:
    size = marker_size(len(trends))
    marks = {
        "rising": ("Rising trend", "^", 1.25, "white"),
        "falling": ("Falling trend", "v", 1.25, "black"),
        "none shown": ("No trend shown", "o", 0.6, "white"),
        "too few years": ("Too few years for a trend", "o", 0.6, "#5a6772"),
    }
    for trend, (name, marker, scale, rim) in marks.items():
        style = {"marker": marker, "color": TREND_COLOURS[trend], "markeredgecolor": rim}
        sheet.points(xy_of(trends[trends["trend"] == trend]), name, scale * size, **style)


def _locations(results: JointResults) -> pd.DataFrame:
    """The locations of all fields: whether any field exceeds there, and lies in the region."""
    rows = pd.concat([finding.locations for finding in results.findings.values()])
    rows["exceeds"] = rows["exceeds"].fillna(False).astype(bool)
    rules = {"exceeds": "any", "name": "first", "line": "first"}
    table = rows.groupby(["x", "y"], as_index=False).agg(rules)
    return table.assign(in_region=in_region(results.result.designated, xy_of(table)) != 0)
