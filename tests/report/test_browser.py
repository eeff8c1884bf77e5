"""The reports as a reader's browser shows them."""

import re
import shutil

import pytest

from geostat_assess.plotting.display import area_estimate, rounded, share_estimate
from geostat_assess.report.comparison_wording import capitalized, in_words


@pytest.fixture
def show(browser, tmp_path):
    """Open a report away from its folder, and expect no request and no error until the end."""
    page, events = browser.new_page(), []
    alone = tmp_path / "report.html"

    def requested(request):
        if not request.url.startswith("data:") and request.url != alone.as_uri():
            events.append(request.url)

    page.on("request", requested)
    for event in ("console", "pageerror", "popup"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    def show(outcome):
        shutil.copy(outcome.folder / "report.html", alone)
        page.goto(alone.as_uri())
        return page

    yield show
    page.close()
    assert events == []


ZONES = "table[aria-label^='Area above']"


def rows(page, table=ZONES):
    script = "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.innerText))"
    return page.locator(table).first.evaluate(script)


@pytest.mark.parametrize("job", ["mapped", "compared"])
def test_every_figure_loads_and_nothing_is_wider_than_the_screen(show, request, job):
    outcome = request.getfixturevalue(job)
    page = show(outcome)
    assert outcome.summary["value"] in page.inner_text("h1")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    named = page.locator("figure .file").all_text_contents()
    assert len(named) >= 6
    assert set(named) <= set(outcome.summary["files"])
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_map_report_shows_the_numbers_of_the_summary(show, mapped, zone_names):
    page, areas = show(mapped), mapped.summary["areas"]
    shown = {row[0]: row[1:5] for row in rows(page)}
    assert set(shown) == {"Whole area", *zone_names}
    shown["all"] = shown["Whole area"]
    for row in areas:
        ends = "", "_lower", "_upper"
        share = share_estimate(*(row[f"share{end}"] for end in ends))
        area = area_estimate(*(row[f"area{end}_km2"] for end in ends), "ha")
        interval = area.interval.removesuffix(" ha")
        assert shown[row["zone"]] == [share.value, share.interval, area.number, interval]
    assert all(number in page.inner_text(".first") for number in shown["all"])


def test_a_phone_shows_the_key_of_a_map_as_text(show, mapped):
    page = show(mapped)
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".first .key").is_visible() == (width == 360)


def test_zones_sort_by_number_and_by_name(show, mapped):
    page = show(mapped)
    for descending in (True, False):
        page.locator(ZONES).get_by_role("button", name="Sampled locations").click()
        counts = [int(row[7]) for row in rows(page)]
        assert counts == sorted(counts, reverse=descending)
    page.locator(ZONES).get_by_role("button", name="Zone").click()
    assert [row[0] for row in rows(page)][-2:] == ["Zone 194", "Zone 195"]


def test_a_long_table_says_that_it_goes_on_and_prints_in_full(show, mapped):
    page = show(mapped)
    assert page.get_by_text("all 201 rows").first.is_visible()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    whole = "box => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth"
    assert page.locator(".long").evaluate_all(f"boxes => boxes.every({whole})")


def test_page_one_with_its_map_fills_one_sheet_of_a4(show, mapped):
    page = show(mapped)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.locator(".first img").bounding_box()["height"] > 350
    page.evaluate("document.querySelectorAll('.first ~ *').forEach(later => later.remove())")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_the_comparison_report_shows_the_ranking_of_the_summary(show, compared):
    page, ranking = show(compared), compared.summary["ranking"]
    expected = [[capitalized(row["model"]), rounded(row["rmse"])] for row in ranking]
    assert [row[1:3] for row in rows(page, "table")] == expected
    assert f"Use {in_words(compared.summary['best'])} " in page.inner_text(".answer")
