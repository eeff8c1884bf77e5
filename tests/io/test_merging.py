from itertools import permutations

import numpy as np
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples


@pytest.fixture
def read(table):
    def read(rows, **options):
        body = "".join(f"5600000;{500_000 + x};{rest}\n" for x, rest in rows)
        return read_samples(table("y;x;zinc;id;day\n" + body), "zinc", crs=25832, **options)

    return read


@pytest.mark.parametrize(
    ("rule", "cells", "expected"),
    [
        ("maximum", ["<0,5", "2", "1"], (2, False)),
        ("maximum", ["<1000", "120"], (120, False)),
        ("maximum", ["<2", "2"], (2, False)),
        ("median", ["<1", "3", "9"], (3, False)),
        ("median", ["<1", "<2", "9"], (2, True)),
        ("median", ["<5", "1", "9"], (5, True)),
        ("median", ["<5", "2", "2"], (2, False)),
        ("median", ["<1", "<2"], (1, True)),
        ("median", ["<1", "100"], (50.25, False)),
        ("median", ["-3", "-1"], (-2, False)),
    ],
)
def test_rules_keep_what_is_known_of_non_detects(read, rule, cells, expected):
    for order in permutations(cells):
        samples = read([(0, f"{cell};;") for cell in order], merge=rule)
        assert (samples.y.item(), samples.censored.item()) == expected
        assert samples.n_used == len(cells)


def test_the_mean_keeps_rows_and_gives_a_well_one_location(read):
    samples = read([(0, "1;a;"), (9, "2;a;"), (2, "3;a;"), (50, "4;;"), (60, "5;;")], well="id")
    assert (samples.X.x - 500_000).tolist() == [2, 2, 2, 50, 60]
    assert samples.y.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(InputError, match="lines 2, 3: the rows of well 'a' lie up to 2,500 m"):
        read([(0, "1;a;"), (5000, "2;a;")], well="id")


def test_leaving_out_a_merged_row_lists_all_its_lines(read):
    rows = [(0, "1;a;"), (50, "2;b;"), (2, "3;a;"), (50, "4;b;"), (70, ";c;")]
    samples = read(rows, merge="maximum", well="id", extra=["id"])
    assert samples.y.to_dict() == {4: 3, 5: 4}
    samples = samples.leave_out(np.array([True, False]), "no soil")
    assert samples.left_out == {"no value": [6], "no soil": [2, 4]}
    assert (samples.n_read, samples.n_used, samples.extra.id.to_dict()) == (5, 2, {5: "b"})


@pytest.mark.parametrize(
    ("earlier", "later", "order"),
    [
        ("2024-01-02", "2024-02-01", None),
        ("2024-02-01 08:00", "2024-02-01T09:00:00", None),
        ("2023", "20240102", None),
        ("02.01.2024", "1.2.2024", None),
        ("31.12.99", "01.01.00", None),
        ("13/01/2024", "01/02/2024", None),
        ("01/13/2024", "02/01/2024 1:00 PM", None),
        ("2 Jan 2024", "February 1, 2024", None),
        ("02/01/2024", "01/02/2024", "dmy"),
        ("01/02/24", "02/01/24", "mdy"),
    ],
)
def test_the_latest_row_wins(read, earlier, later, order):
    rows = [(0, f"9;;{earlier}"), (0, f"<1;;{later}"), (0, f"8;;{earlier}"), (0, "7;;")]
    samples = read(rows, merge="latest", date="day", date_order=order)
    assert (samples.y.to_dict(), samples.censored.tolist()) == ({3: 1}, [True])
    assert samples.left_out == {"no date": [5]}


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["01/02/2024", "2024-03-01"], "'01/02/2024' is ambiguous.*--date-order"),
        (["13/02/2024", "02/13/2024"], "ambiguous"),
        (["24/02/01", "23/03/01"], "ambiguous"),
        (["2024-13-01", "2024-01-01"], "not a date"),
        (["31.02.2024", "01.01.2024"], "not a date"),
        (["45000", "spring"], "not a date"),
    ],
)
def test_unclear_dates_are_refused(read, days, message):
    with pytest.raises(InputError, match=f"'day', lines? 2.*{message}"):
        read([(0, f"1;;{day}") for day in days], merge="latest", date="day")


def test_the_latest_needs_dates(read):
    with pytest.raises(InputError, match="--date"):
        read([(0, "1;;")], merge="latest")


def test_extra_columns_are_numbers_or_text_and_cost_no_row(read):
    extra = read([(0, "1;07;0,5"), (1, "2;7;"), (2, "3;;2")], extra=["id", "day"]).extra
    assert extra.id.dropna().to_dict() == {2: "07", 3: "7"}
    np.testing.assert_array_equal(extra.day, [0.5, np.nan, 2])


@pytest.mark.parametrize("rule", ["mean", "median", "maximum", "latest"])
def test_row_order_does_not_matter(read, rule):
    draws = np.random.default_rng(1).integers(1, [9, 3, 4, 9, 3], (60, 5))
    rows = [(x, f"{'<' * (nd - 1)}{z};{well};202{year}") for x, nd, z, well, year in draws]
    options = {"merge": rule, "well": "id", "date": "day" if rule == "latest" else None}
    results = [read(order, extra=["day"], **options) for order in (rows, rows[::-1], sorted(rows))]
    tables = [sorted(zip(s.X.x, s.y, s.censored, s.extra.day, strict=True)) for s in results]
    assert tables[0] == tables[1] == tables[2]


def test_a_well_is_one_despite_odd_spaces_split_accents_or_a_merged_cell(read):
    rows = [(0, "1;Süd 1;"), (4, "2;Su\u0308d\u00a0 1;"), (0, "3;;")]
    assert read(rows, merge="median", well="id").y.tolist() == [2]


@pytest.mark.parametrize(
    ("rule", "cells", "expected"),
    [
        ("maximum", [">100", "2"], ">100"),
        ("maximum", [">100", "150"], ">150"),
        ("maximum", [">100", "<200"], ">100"),
        ("median", [">100", "2", "3"], "3"),
        ("median", [">100", ">200", "3"], ">100"),
        ("median", [">100", "150", "200"], ">150"),
        ("median", [">100", "20"], ">60"),
        ("median", [">100", "<2"], ">50"),
        ("median", [">2", "5", "<10"], ">3.5"),
    ],
)
def test_rules_treat_values_above_a_limit_as_bounds(read, rule, cells, expected):
    for order in permutations(cells):
        samples = read([(0, f"{cell};;") for cell in order], merge=rule)
        sign = "<" * samples.censored.item() + ">" * samples.above.item()
        assert f"{sign}{samples.y.item():g}" == expected
