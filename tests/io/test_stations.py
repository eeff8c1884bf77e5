import geopandas as gpd
import pandas as pd
import pytest

from geostat_assess.errors import InputError
from geostat_assess.io.samples.reading import read_samples

RESULTS = "well,zinc\n,mg/l\nB,1.5\na,2\n007,<3\nB,4\nlost,5\n"
STATIONS = (
    "Well;Easting;Northing;aquifer\nA;1000,5;2000;chalk\n7;3000;4000;sand\nB;5000;6000;chalk\n"
)
JOINED = [[5000, 6000], [1000.5, 2000], [3000, 4000], [5000, 6000]]


@pytest.fixture
def read(table, tmp_path):
    def read(stations=STATIONS, results=RESULTS, **options):
        (tmp_path / "stations.csv").write_text(stations)
        options = {"stations": tmp_path / "stations.csv", "well": "well"} | options
        return read_samples(table(results), "zinc", **options)

    return read


@pytest.mark.parametrize(
    "stations",
    [STATIONS, STATIONS.replace("Well", "Name"), STATIONS + "B;5000,0;6000;chalk\nC;n/a;?;clay\n"],
)
def test_results_take_the_coordinates_of_their_well(read, stations):
    samples = read(stations)
    assert samples.X.to_numpy().tolist() == JOINED
    assert samples.y.to_dict() == {3: 1.5, 4: 2, 5: 3, 6: 4}
    assert (samples.unit, samples.left_out) == ("mg/l", {"no coordinate": [7]})
    assert "These are not among the stations: 'lost'." in samples.notes


def test_the_stations_columns_select_rows_and_are_covariates(read):
    assert read(where={"aquifer": "sand"}).y.tolist() == [3]
    assert read(categorical=["aquifer"]).X.aquifer.tolist() == ["chalk", "chalk", "sand", "chalk"]


def test_stations_may_be_a_layer_or_another_sheet(tmp_path):
    sites = pd.DataFrame(
        {"well": ["A", "7", "B"], "x": [1000.5, 3000, 5000], "y": [2000, 4000, 6000]}
    )
    points = gpd.points_from_xy(sites.x + 500_000, sites.y + 5_600_000, crs=25832)
    gpd.GeoDataFrame(sites[["well"]], geometry=points).to_file(tmp_path / "wells.gpkg")
    results = tmp_path / "results.csv"
    results.write_text(RESULTS)
    samples = read_samples(results, "zinc", stations=tmp_path / "wells.gpkg", well="well")
    assert (samples.X - [500_000, 5_600_000]).to_numpy().tolist() == JOINED
    assert samples.crs.to_epsg() == 25832
    with pd.ExcelWriter(path := tmp_path / "lab.xlsx") as book:
        pd.read_csv(results).to_excel(book, sheet_name="Results", index=False)
        sites.to_excel(book, sheet_name="Sites", index=False)
    assert read_samples(path, "zinc", stations=path, well="well").X.to_numpy().tolist() == JOINED


@pytest.mark.parametrize(
    ("stations", "well", "message"),
    [
        (STATIONS, None, "--well well"),
        (STATIONS + "B;5100;6000;chalk\n", "well", "lines 4, 5: 'B' is listed with different"),
        ("well,x,y\nQ,1000,1000\n", "well", "has none of the wells"),
        ("name,x,y\nQ,1000,1000\n", "well", "has no column 'well'"),
        ("well,east_ish,north_ish\nB,1000,1000\n", "well", r"stations\.csv: no coordinates"),
        ("well;x;y\nB;1,234;1000\n", "well", r"stations\.csv.*line 2: '1,234' is ambiguous"),
    ],
)
def test_an_unclear_join_is_refused(read, stations, well, message):
    with pytest.raises(InputError, match=message):
        read(stations, well=well)


def test_tables_side_by_side_may_differ_in_length_and_order(table):
    rows = ["A,1,,A,1000,2000", "B,2,,B,3000,4000", "A,3,,C,5000,6000", "B,4,,,,"]
    text = "\n".join(["WellName,zinc,,WellName,XCoord,YCoord", *rows])
    assert read_samples(table(text), "zinc").X.x.tolist() == [1000, 3000, 1000, 3000]
    text = "Name,x,y,,Well,zinc\nA,1000,2000,,B,1\nB,3000,4000,,A,2\nC,5000,6000,,,\n"
    samples = read_samples(table(text), "zinc")
    assert (samples.X.x.tolist(), samples.left_out) == ([3000, 1000], {})
    with pytest.raises(InputError, match=r"side by side.*--stations"):
        read_samples(table("Well,zinc,Name,x,y\nB,1,A,1000,2000\nA,2,B,3000,4000\n"), "zinc")


def test_an_empty_column_alone_does_not_make_two_tables(table):
    text = "well,x,y,,sample,zinc\nA,1000,2000,,S1,1\nB,3000,4000,,S2,2\n"
    assert read_samples(table(text), "zinc").X.x.tolist() == [1000, 3000]
