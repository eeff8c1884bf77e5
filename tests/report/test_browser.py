"""The reports as a reader's browser shows them."""

import shutil

import pytest

from geostat_assess.plotting.display import percent, rounded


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


def rows(page, table="table.sortable"):
    script = "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.innerText))"
    return page.locator(table).first.evaluate(script)


@pytest.mark.parametrize("job", ["mapped", "compared"])
def test_every_figure_loads_and_nothing_is_wider_than_the_screen(show, request, job):
    outcome = request.getfixturevalue(job)
    page = show(outcome)
    assert outcome.summary["value"] in page.inner_text("h1")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    named = page.locator("figure .file").all_inner_texts()
    assert len(named) >= 6
    assert set(named) <= set(outcome.summary["files"])
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_map_report_shows_the_numbers_of_the_summary(show, mapped, zone_names):
    page, areas = show(mapped), mapped.summary["areas"]
    shown = {row[0]: row[1:8] for row in rows(page)}
    assert set(shown) == {"all", *zone_names}
    for row in areas:
        km2 = [rounded(row[f"area{end}_km2"]) for end in ("", "_lower", "_upper")]
        shares = [percent(row[f"share{end}"]) for end in ("", "_lower", "_upper")]
        assert shown[row["zone"]] == [*km2, *shares, rounded(row["total_km2"])]
    answer = page.inner_text(".answer")
    assert all(number in answer for number in shown["all"])
    assert f"{areas[0]['share']:.1%}" in answer


def test_zones_sort_by_number_and_by_name(show, mapped):
    page = show(mapped)
    for descending in (True, False):
        page.get_by_role("button", name="Sampled sites").click()
        counts = [int(row[9]) for row in rows(page)]
        assert counts == sorted(counts, reverse=descending)
    page.get_by_role("button", name="Zone").click()
    assert [row[0] for row in rows(page)][-2:] == ["Zone 194", "Zone 195"]


def test_print_shows_all_of_a_long_table(show, mapped):
    page = show(mapped)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    whole = "box => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth"
    assert page.locator(".long").evaluate(whole)


def test_the_comparison_report_shows_the_ranking_of_the_summary(show, compared):
    page, ranking = show(compared), compared.summary["ranking"]
    expected = [[row["model"], rounded(row["rmse"])] for row in ranking]
    assert [row[1:3] for row in rows(page, "table")] == expected
    assert f"Use {compared.summary['best']} " in page.inner_text(".answer")
