"""The downloaded data sets, with files of our own in their place."""

import hashlib
import json
import sys

import pandas as pd
import pytest
import rdata

import geostat_assess as ga
from geostat_assess.datasets import remote


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("offline")

    monkeypatch.setenv("GEOSTAT_ASSESS_DATA", str(tmp_path))
    monkeypatch.setattr("pooch.core.stream_download", refuse)
    (tmp_path / "germany").mkdir()


@pytest.fixture
def pin(tmp_path, monkeypatch):
    """Make a file in the data folder the expected one."""

    def pin(name):
        digest = hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
        monkeypatch.setitem(remote._FILES, name, ("", digest))

    return pin


def test_only_an_unchanged_file_needs_no_download(tmp_path, pin):
    assert not remote.is_stored("maipo.rda")
    table = pd.DataFrame({"utmx": [1.0], "utmy": [2.0]})
    rdata.write_rda(tmp_path / "maipo.rda", {"maipo": table})
    assert not remote.is_stored("maipo.rda")
    with pytest.raises(ga.InputError, match="or differs"):
        ga.datasets.load_maipo()
    pin("maipo.rda")
    assert remote.is_stored("maipo.rda")
    assert ga.datasets.load_maipo().to_dict("list") == {"x": [1], "y": [2]}


def test_a_failed_download_says_where_the_file_belongs():
    with pytest.raises(ga.InputError, match=r"/data/nitrate\.csv there.*has germany/nitrate\.csv"):
        ga.datasets.load_german_nitrate()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ImportError, match=r"need pooch.*\[datasets\]"):
        ga.datasets.load_german_states()


def test_the_wells_are_projected_and_their_limit_is_censored(tmp_path, pin):
    rows = "median,state,lat,lng\n0.4427,Hessen,50,9\n,Hessen,50.1,9\n61.5,,54,10\n"
    (tmp_path / "germany/nitrate.csv").write_text(rows)
    pin("germany/nitrate.csv")
    wells = ga.datasets.load_german_nitrate()
    assert (wells.y.tolist(), wells.censored.tolist()) == ([0.4427, 61.5], [True, False])
    assert wells.extra["state"].tolist() == ["Hessen", "Schleswig-Holstein"]
    # 9° east is the central meridian of UTM zone 32.
    assert (wells.crs.to_epsg(), wells.X["x"].iloc[0]) == (25832, pytest.approx(500_000))


def test_the_states_are_named_projected_and_valid(tmp_path, pin):
    bow_tie = [[9, 50], [10, 51], [10, 50], [9, 51], [9, 50]]
    state = {"type": "Polygon", "arcs": [[0]], "properties": {"GEN": "Hessen"}}
    objects = {"states": {"type": "GeometryCollection", "geometries": [state]}}
    content = {"type": "Topology", "objects": objects, "arcs": [bow_tie]}
    (tmp_path / "germany/bundeslaender.topojson").write_text(json.dumps(content))
    pin("germany/bundeslaender.topojson")
    states = ga.datasets.load_german_states()
    assert (states["state"].tolist(), states.crs.to_epsg()) == (["Hessen"], 25832)
    assert states.is_valid.all()
    assert states.total_bounds[0] == pytest.approx(500_000)
