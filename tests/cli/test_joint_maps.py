"""`map` answers for several substances, depth layers or periods with one command."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import geostat_assess as ga
from geostat_assess.study.joint_inputs import JointRequest
from geostat_assess.study.joint_outputs import output_names

EAST, NORTH = 500_000, 5_700_000
QUICK = "--crs 25832 --resolution 100 --realizations 40 --transform log --variogram exponential"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A square kilometre in two zones, whose values rise from 1 in the west to 100 in the east."""
    folder, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    halves = [shapely.box(EAST + x, NORTH, EAST + x + 500, NORTH + 1000) for x in (0, 500)]
    zones = gpd.GeoDataFrame({"name": ["West", "East"], "people": [100, 900]}, geometry=halves)
    zones.set_crs(25832).to_file(folder / "zones.gpkg")
    x, y = ((axis.ravel() + rng.random(36)) / 6 for axis in np.mgrid[:6, :6])
    wells = pd.DataFrame({"x": EAST + 1000 * x, "y": NORTH + 1000 * y, "v": 100**x})

    def write(name, scalings):
        parts = [
            wells.assign(**labels, v=(scaled(wells.v) * rng.lognormal(0, 0.1, 36)).round(2))
            for labels, scaled in scalings
        ]
        pd.concat(parts).to_csv(folder / name, index=False)

    write(
        "long.csv", [({"substance": "Cd"}, lambda v: v), ({"substance": "Pb"}, lambda v: 100 / v)]
    )
    layers = [({"top": 0, "base": 0.5}, lambda v: v), ({"top": 0.5, "base": 3}, lambda v: v / 4)]
    write("cores.csv", layers)
    write("years.csv", [({"year": 2020 + n}, lambda v, n=n: v / 1.5**n) for n in range(4)])
    return folder


def words(site, table, options):
    zones = ["--zones", site / "zones.gpkg", "--zone-field", "name"]
    return ["map", site / table, *zones, *QUICK.split(), *options.split()]


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def test_substances_of_a_long_table_each_decide_their_own_side(site, succeed):
    options = (
        "--value v --where substance=Cd --threshold 40 --value v --where substance=Pb "
        "--threshold 25 --no-report --max-share 0.1"
    )
    weights = "--weights", f"{site / 'zones.gpkg'}#people"
    out, summary, screen = succeed(*words(site, "long.csv", options), *weights)
    areas = pd.read_csv(out / "areas.csv").set_index(["zone", "field"])
    assert areas.share["all"].to_dict() == pytest.approx(
        {"any": 0.5, "Cd": 0.2, "Pb": 0.3}, abs=0.06
    )
    assert areas.verdict["East"].to_dict() == {"any": "over", "Cd": "over", "Pb": "under"}
    assert areas.exposed["all", "any"] == pytest.approx(0.6 * 100 + 0.4 * 900, rel=0.15)
    assert read(out / "deciding.tif")[5, [0, 5, 9]].tolist() == [1, 255, 0]
    assert "has at least one substance above its limit" in summary["headline"]
    assert " ".join(screen.split()).startswith(summary["headline"])


def test_the_volume_adds_up_the_layers_and_its_study_file_repeats_it(site, succeed):
    options = "--value v --threshold 10 --below --depth top,base --layers 0,0.5,3 --no-report"
    out, summary, screen = succeed(*words(site, "cores.csv", options))
    assert "The deepest layer, 0.5-3 m, is still below 10 at" in " ".join(screen.split())
    volumes = pd.read_csv(out / "volumes.csv").set_index(["field", "zone"]).volume_m3
    assert volumes["all", "all"] == pytest.approx(0.5 * 0.5e6 + 2.5 * 0.8e6, rel=0.06)
    assert read(out / "thickness.tif").sum() * 100**2 == pytest.approx(volumes["all", "all"], 1e-3)
    study = ga.read_study(out / "study.toml", out=out / "again")
    again = study.run()
    assert again.summary["volumes"] == summary["volumes"]
    announced = {*output_names(JointRequest.of(study)), "study.toml", "summary.json"}
    assert set(summary["files"]) == announced


def test_a_fall_is_found_in_the_area_on_the_map_and_at_the_wells(site, succeed):
    options = "--value v --threshold 10 --date year --period 2022..2023 --period 2020..2021"
    out, summary, _ = succeed(*words(site, "years.csv", options), "--title", "A <fall>")
    change = summary["change"][0]
    assert (change["before"], change["verdict"]) == ("2020..2021", "smaller")
    assert change["change_share"] == pytest.approx(-np.log(2.25) / np.log(100), abs=0.05)
    assert summary["change_shares"]["probably improved"] > 0.9
    assert summary["trends"]["falling"] >= 34
    report = (out / "report.html").read_text("utf-8")
    assert "A &lt;fall&gt;" in report
    assert "What to do next" in report.partition("</section>")[0]
    assert "The area with v above 10 shrank by an estimated" in report


TWO = {"value": ["Cd", "Pb"], "thresholds": [1, 2]}
LAYERS = {"depth": "top,base", "layers": "0,1,2"}
PERIODS = {"date": "day", "periods": ["2020", "2021"]}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (TWO | LAYERS, "several substances and layers, but one run"),
        (LAYERS | PERIODS, "several layers and periods, but one run"),
        ({"value": ["Cd", "Pb"]}, "one --threshold each"),
        (PERIODS | {"thresholds": [1, 2]}, "takes one --threshold"),
        ({"depth": "top"}, "need each other"),
        (LAYERS | {"layers": range(10)}, "at most 8 layers, not 9"),
        (TWO | {"value": ["v", "v"]}, "its own --where"),
        (TWO | {"flag": "q"}, "would apply to all"),
        (TWO | {"detection_limits": [0.5]}, "does not take --detection-limit"),
        (LAYERS | {"support": "cell", "radius": 5}, "does not take --radius, --support"),
        (PERIODS | {"model": "rf"}, "does not take --model"),
        ({"periods": ["2020", "2021"]}, "needs a column of dates"),
        ({"date": "day"}, "no effect by itself"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(site, tmp_path, options, said):
    plain = {"samples": site / "years.csv", "value": "v", "thresholds": [1], "out": tmp_path}
    with pytest.raises(ga.InputError, match=said):
        ga.MapStudy(**plain | options).run()


@pytest.mark.parametrize(
    ("names", "tags"),
    [(["Co", "CO"], ["1_Co", "2_CO"]), (["../a (mg/l)", "Pb"], ["a_mg_l", "Pb"])],
)
def test_each_substance_gets_a_safe_file_name_of_its_own(names, tags):
    study = ga.MapStudy(samples="s.csv", value=names, thresholds=[1, 2], out="o")
    assert list(JointRequest.of(study).tags.values()) == tags
