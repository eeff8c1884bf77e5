"""One table is divided among substances, depth layers or periods."""

import numpy as np
import pytest

import geostat_assess as ga
from geostat_assess.io.samples.depths import checked_layers
from geostat_assess.io.samples.fields import read_layers, read_periods, read_substances


@pytest.fixture
def table(tmp_path):
    """Write rows of the form "position;cells", and return the file and a reader for it."""

    def table(header, rows, **options):
        path = tmp_path / "t.csv"
        lines = [f"{500_000 + 10 * int(row[0])};5700000{row[1:]}" for row in rows.split()]
        path.write_text("\n".join([f"x;y;{header}", *lines]), encoding="utf-8")
        study = ga.MapStudy(samples=path, value="v", thresholds=[1], out=tmp_path, **options)
        return path, study._reader()

    return table


def written(found):
    """Each field's values as a laboratory would write them."""
    return {
        name: " ".join(
            f"{'<' * int(below)}{'>' * int(above)}{value:g}"
            for value, below, above in zip(own.y, own.censored, own.above, strict=True)
        )
        for name, own in found.fields.items()
    }


@pytest.fixture
def layers(table):
    def layers(rows, header="top;base;v", boundaries=(0, 1, 2), **options):
        path, reader = table(header, rows, **options)
        depth = header.partition(";v")[0].split(";")
        return read_layers(path, "v", reader, depth, checked_layers(boundaries))

    return layers


@pytest.mark.parametrize(
    ("rows", "upper", "lower"),
    [
        ("1;0;0.25;40 1;0.25;1.5;8 1;1.5;2;2", "16", "5"),
        ("1;0;1.1;40 2;0;1;7 2;1;2;3", "40 7", "3"),  # A sliver does not stand for a layer.
        ("1;0;0.5;10 1;0;0.5;30 1;0.5;2;2", "11", "2"),  # A duplicate adds no length.
        ("1;0;0.5;<2 1;0.5;1;99 1;1;1.5;<2 1;1.5;2;<4", "50", "<3"),
        ("1;0;0.5;<10 1;0.5;1;1 1;1;1.5;>100 1;1.5;2;20", "<5.5", ">60"),
        ("1;0;1;<1000 1;0;1;<20 1;1;2;<1000 1;1;2;5", "<20", "5"),
        ("1;0;0.5;10 1;0.8;;20 1;1;;7 1;2;2;9", "15", "8"),
    ],
)
def test_a_layer_is_the_mean_weighted_by_length(layers, rows, upper, lower):
    assert written(layers(rows)) == {"0-1 m": upper, "1-2 m": lower}


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("top (cm);base (cm);v", "1;0;70;4 1;70;200;9"),
        ("depth_cm;v", "1;0-70;4 1;70–200;9"),
        ("depth;v", "1;0-70cm;4 1;70-200cm;9"),
        ("depth;v", "1;0-0,7;4 1;0,7-2;9"),
        ("depth_ft;v", "1;2;4 1;6;9"),
        ("depth;v;depth unit", "1;69;4;cm 1;0.7;9;m"),
    ],
)
def test_depths_are_brought_to_metres(layers, header, rows):
    assert written(layers(rows, header, [0, 0.7, 2])) == {"0-0.7 m": "4", "0.7-2 m": "9"}


def test_a_layer_takes_the_maximum_on_request_and_every_row_is_accounted_for(layers):
    found = layers("1;0;0.5;4 1;0.5;1.1;9 1;1.1;2;<1 1;2;3;99 2;;;5 2;-9999;;5", merge="maximum")
    assert written(found) == {"0-1 m": "9", "1-2 m": "<1"}
    assert found.rows.left_out == {"no depth": [6, 7]}
    assert (found.rows.n_used, found.rows.n_read) == (3, 5)
    assert "Rows outside the layers were not read: line 5." in found.rows.notes


@pytest.mark.parametrize(
    ("rows", "boundaries", "said"),
    [
        ("1;0;30;4 1;30;60;9", [0, 30, 60], "may be centimetres"),
        ("1;0;0.3;4 1;0.3;0.6;9", [0, 30], "less than half of the layer 0-30 m"),
        ("1;0;1;4", [0, 1, 2], "no sample lies in the layer 1-2 m"),
        ("1;0;1;4 1;2;1;4", [0, 1], "line 3: the top lies below"),
        ("1;-1;0;4", [0, 1], "negative"),
        ("1;0;deep;4", [0, 1], "'deep' is not a depth"),
        ("1;0;1;4", [1, 0], "from the top down"),
    ],
)
def test_doubtful_depths_are_refused(layers, rows, boundaries, said):
    with pytest.raises(ga.InputError, match=said):
        layers(rows, boundaries=boundaries)


def test_the_refusal_of_several_depths_names_the_options_for_layers(table):
    path, _ = table("depth_from;depth_to;v", "1;0;1;4 1;1;2;9")
    with pytest.raises(ga.InputError, match=r'--depth "depth_from,depth_to" .*--layers 0,1'):
        ga.read_samples(path, "v")


VISITS = (
    "1;2015-12-31;99 1;2016-01-01T00:00+01:00;2 1;2016-06-01;8 1;2017-12-31T23:00;<4 "
    "1;2018-03-01;5 2;2016-05-01;3 3;2019-05-01;>7 3;;1"
)


@pytest.mark.parametrize(
    ("merge", "earlier"),
    [(None, "2 8 <4 3"), ("yearly-maxima", "8 <4 3"), ("maximum", "8 3"), ("latest", "<4 3")],
)
def test_rows_are_merged_within_each_period(table, merge, earlier):
    periods = ["2018..2019-05", "2016..2017"]
    path, reader = table("day;v", VISITS, date="day", periods=periods, merge=merge)
    found = read_periods(path, "v", reader)
    assert list(written(found).items()) == [("2016..2017", earlier), ("2018..2019-05", "5 >7")]
    assert found.rows.left_out == {"no date": [9]}
    alone = ga.read_samples(path, "v", date="day", period="2016..2017", merge=merge)
    assert alone.y.equals(found.fields["2016..2017"].y)


def test_the_models_tables_keep_each_results_line(table):
    options = {"date": "day", "periods": ["2016..2017", "2018..2019"], "merge": "maximum"}
    path, reader = table("day;v", VISITS, **options)
    X, Y, censored, above = read_periods(path, "v", reader).tables()
    assert X["x"].to_dict() == {4: 500_010, 6: 500_010, 7: 500_020, 8: 500_030}
    np.testing.assert_array_equal(Y, [[8, np.nan], [np.nan, 5], [3, np.nan], [np.nan, 7]])
    assert not censored.any(axis=None)
    assert np.argwhere(above).tolist() == [[3, 1]]


@pytest.mark.parametrize(
    ("periods", "said"),
    [
        (["2016-2019"], "cannot be read"),
        (["2016-17"], "cannot be read"),
        (["2019..2016"], "Write 2016..2019"),
        (["2016..2018", "2018..2019"], "overlap"),
        (["2016", "2030"], "no row lies in the period 2030.*2016-01-01 to 2018"),
        (["2016-01..2016-06", "2018"], "years without a month"),
    ],
)
def test_doubtful_periods_are_refused(table, periods, said):
    path, reader = table("year;v", "1;2016;1 1;2018;2", date="year", periods=periods)
    with pytest.raises(ga.InputError, match=said):
        read_periods(path, "v", reader)


def test_substances_keep_their_own_flags_and_gaps_and_share_their_wells_location(table):
    rows = "1;A;1;<;50 3;A;;;70 5;B;2;;>90 7;C;;;"
    path, reader = table("well;Cd;Cd flag;Pb", rows, well="well")
    found = read_substances(path, {name: (name, reader) for name in ("Cd", "Pb")})
    assert written(found) == {"Cd": "<1 2", "Pb": "50 70 >90"}
    assert found.fields["Cd"].X["x"].tolist() == found.fields["Pb"].X["x"].unique().tolist()
    assert (found.rows.n_used, found.rows.left_out) == (3, {"no value": [5]})
    assert not [note for note in found.rows.notes if "not used" in note]
