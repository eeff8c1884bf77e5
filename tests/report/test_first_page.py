"""What the client reads, checked against the results. No figure is rendered."""

import re
from concurrent.futures import Future
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import geostat_assess as ga
from geostat_assess.cli.screen import show_map
from geostat_assess.notes import Note, prefixed
from geostat_assess.report.cautions import client_cautions
from geostat_assess.report.first_page import (
    add_first_page,
    headline,
    measurements_sentence,
    zone_facts,
)
from geostat_assess.report.measurements import add_exceedances, add_measurements
from geostat_assess.report.model_section import add_self_check
from geostat_assess.report.page import Image, Page


@pytest.fixture
def page(monkeypatch):
    blank = Future()
    blank.set_result(Image(b"", "", 1, 1))
    monkeypatch.setattr("geostat_assess.report.page.rendered", lambda figure: blank)
    return Page("Title")


@pytest.fixture(scope="module")
def finding(mapped):
    return mapped.findings("mg/kg")[0]


def words(page):
    body = page.html().partition("<main>")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def with_locations(finding, values, qualifiers="", in_region=True):
    values = np.array(values, dtype=float)
    rows = finding.locations[: len(values)].assign(value=values, qualifier=qualifiers)
    inside = pd.array(np.broadcast_to(np.array(in_region, object), len(values)), "boolean")
    rows = rows.assign(exceeds=pd.array(values > 500, "boolean"), in_region=inside)
    return replace(finding, locations=rows)


def test_the_title_and_the_author_stay_text(mapped):
    report = (mapped.folder / "report.html").read_text(encoding="utf-8")
    assert re.search(r"A &amp; B &lt;Ltd&gt; · <time>\d{4}-\d\d-\d\d</time>", report)
    assert "<h1>Report on _Zn &lt;i&gt;" in report


def test_a_study_with_weights_and_a_rule_reports_both(mapped):
    first = (mapped.folder / "report.html").read_text(encoding="utf-8").partition("</section>")[0]
    assert re.search(r"Of the [\d,]+ counted in z.gpkg", first)
    assert "Up to 20% of each zone is allowed" in first


def test_page_one_has_cautions_in_plain_words_and_no_other_notes(page, mapped, finding):
    notes = [
        Note("Extreme outlier in line 21.", "outlier", caution=True),
        Note("Each prediction uses the 64 nearest samples.", "window"),
    ]
    add_first_page(page, [finding], mapped.summary | {"notes": mapped.summary["notes"] + notes})
    assert "Have the laboratory confirm it" in words(page)
    assert not re.search(r"lines? \d|--\w|\w=|nearest|krig|variogram|realisation", words(page))


@pytest.mark.parametrize(("pile", "matters"), [(0.4, False), (400, True)])
def test_a_pile_of_equal_results_matters_only_near_the_limit(page, mapped, finding, pile, matters):
    summary = mapped.summary | {"notes": [Note("", "pile", caution=True)]}
    add_first_page(page, [with_locations(finding, [pile, pile, 600])], summary)
    assert ("exactly the same value" in words(page)) == matters


def test_exceedances_outside_the_region_are_counted_and_listed(page, mapped, finding):
    finding = with_locations(finding, [900, 800, 700, 500], in_region=[True, False, None, False])
    add_first_page(page, [finding], mapped.summary)
    assert "1 of the 3 locations measured above 500 mg/kg lies outside the orange" in words(page)
    add_exceedances(page, finding)
    listed = re.findall(r"(\d00) [\d,]+ [\d,]+ (inside|OUTSIDE|outside the assessed)", words(page))
    assert listed == [("900", "inside"), ("800", "OUTSIDE"), ("700", "outside the assessed")]


def test_the_map_marks_exceedances_outside_the_region_and_its_key_is_text(page, mapped, finding):
    finding = with_locations(finding, [900, 800, 700, 500], in_region=[True, False, None, False])
    add_first_page(page, [finding], mapped.summary)
    assert "the 1 location marked in blue" in words(page)
    assert "▼ Measured above 500 mg/kg, outside the region" in words(page)


def test_the_mean_of_several_results_is_not_called_the_highest_result(finding):
    finding = with_locations(finding, [900, 20])
    assert "The highest is 900" in measurements_sentence(finding)
    merged = replace(finding, locations=finding.locations.assign(rows=[1, 3]))
    assert "With one value for each location, the highest is 900" in measurements_sentence(merged)


def test_page_one_of_a_minimum_never_says_above(page, mapped, finding):
    add_first_page(
        page, [replace(finding, result=replace(finding.result, below=True))], mapped.summary
    )
    assert "below the limit" in words(page)
    assert not re.search("above|exceed|highest is", words(page), re.IGNORECASE)


def test_the_self_check_of_a_minimum_counts_values_below_it(page, mapped):
    add_self_check(page, replace(mapped.check, below=True))
    assert "Predicted below Observed below" in words(page)


def test_statistics_do_not_take_detection_limits_for_measurements(page, finding):
    add_measurements(page, with_locations(finding, [10, 10, 10, 20, 980], ["<"] * 3 + [""] * 2))
    assert "5 3 1 (20.0%) <10 <10 200 to 206 980 980" in words(page)


def test_the_answer_names_the_substance_and_the_side(finding):
    assert headline(replace(finding, name="Cd")).startswith("The limit of 500 mg/kg for Cd is exc")
    minimum = replace(
        finding, name="ResultMeasureValue", result=replace(finding.result, below=True)
    )
    assert headline(minimum).startswith("The minimum of 500 mg/kg is not reached")


def test_verdicts_and_people_are_told(finding):
    areas = finding.result.areas[:4].assign(
        zone=["all", "A", "B", "C"],
        verdict=["under", "undecided", "over", "under"],
        exposed=1234.0,
        exposed_lower=810.0,
        exposed_upper=1777.0,
        exposed_total=9000.0,
    )
    facts = zone_facts(replace(finding.result, areas=areas, max_share=0.2), "data/people.tif")
    assert "above the limit. Over 20%: B. Undecided: A. Under 20%: C." in facts["Verdict"]
    assert re.match(r"Of the 9,000 .* in people.tif .* 1,200 \(810 to 1,800\)", facts["Exposed"])


def test_cautions_are_merged_ranked_and_cut_short():
    few = Note("Only 9 locations.", "few samples", caution=True)
    notes = [Note(f"Own words {n}.", f"own {n}", caution=True) for n in range(7)]
    notes += [prefixed("Cd: ", few), prefixed("Pb: ", few), "A plain step."]
    first, second, *_, last = client_cautions({"notes": notes})
    assert first.startswith("Cd, Pb: The samples are too few")
    assert (second, last) == ("Own words 0.", "The appendix has 3 further cautions.")


def test_the_screen_shows_cautions_and_counts_the_other_notes(mapped, capsys):
    notes = [Note("It matters.", "a", caution=True), Note("A step.", "b"), "Another step."]
    show_map(replace(mapped, summary=mapped.summary | {"notes": notes}))
    screen = capsys.readouterr().out
    assert "Caution: It matters." in screen
    assert "step." not in screen
    assert "2 notes" in screen


@pytest.mark.parametrize(("gaps", "caution"), [(1, False), (40, True)])
def test_cells_without_a_covariate_are_a_caution_if_they_are_many(meuse, gaps, caution):
    grid = ga.make_grid((179_000, 330_000, 181_000, 332_000), 100, 28992)
    covariate = np.where(np.arange(400) < gaps, np.nan, 0.5).reshape(20, 20)
    variogram = ga.Variogram(0.05, [ga.Structure("spherical", 0.2, 900)])
    model = ga.ExternalDriftKriging(["sqrt_dist"], variogram=variogram, transform="log")
    maps = ga.predict_grid(
        model.fit(meuse.X, meuse.y), grid.assign(sqrt_dist=(("y", "x"), covariate))
    )
    assert [note.caution for note in maps.attrs["notes"]] == [caution]
