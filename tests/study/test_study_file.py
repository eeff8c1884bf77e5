"""A study file takes every option, and the one that a run writes repeats it."""

import shutil
import tomllib
from dataclasses import fields

import numpy as np
import pyproj
import pytest
import typer

import geostat_assess as ga
from geostat_assess.cli.app import app
from geostat_assess.study.recording import write_study
from geostat_assess.study.study_file import changes_since

FILES = ga.datasets.meuse_files()
HEAD = 'command = "map"\nsamples = "wells.csv"\nvalue = "zinc"\nout = "results"\n'


@pytest.mark.parametrize(
    ("study", "command"), [(ga.MapStudy, "map"), (ga.ComparisonStudy, "compare")]
)
def test_the_keys_are_the_options_of_the_command(study, command):
    options = typer.main.get_command(app).commands[command].params
    names = {option.name for option in options} - {"scheduler"}
    assert {field.name for field in fields(study)} == names


def test_paths_are_relative_to_the_file_and_keys_may_be_spelled_like_options(tmp_path):
    text = 'threshold = 50\nzones = "z.gpkg#states"\nzone-field = "GEN"\nsupport = "cell"\n'
    (tmp_path / "s.toml").write_text(HEAD + text + 'covariates = {dem = "in/dem.tif"}')
    study = ga.read_study(tmp_path / "s.toml", seed=3)
    assert (study.thresholds, study.zone_field, study.seed) == ([50], "GEN", 3)
    assert (study.support, study.variogram) == ("cell", "auto")
    found = study.samples, study.out, study.zones, study.covariates["dem"]
    names = "wells.csv", "results", "z.gpkg#states", "in/dem.tif"
    assert found == tuple(str(tmp_path / name) for name in names)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "treshold = 5", "'treshold' is not a key of map. Did you mean 'thresholds'"),
        (HEAD + "folds = 5", "belongs to compare"),
        (HEAD + 'thresholds = ["5"]', "thresholds must be a list, each item a number"),
        (HEAD + "seed = true", "seed must be a whole number"),
        (HEAD + "mask = 5", "mask must be text"),
        (HEAD + '[covariates]\na = "a.tif"\nseed = 1', "belong to it"),
        (HEAD + "threshold = 5\nthresholds = [6]", "twice"),
        (HEAD + "mask = C:\\area.shp", "not valid TOML.*line 5"),
        (HEAD + '[record.sha256]\nmask = "area.gpkg"', "mask stands below"),
        (HEAD + '[record.versions]\nzone-field = "GEN"', "zone-field stands below"),
        ('command = "MAP"', "not 'MAP'"),
        ('command =\u00a0"map"', r"in 'command =\\xa0"),
        (HEAD, "lacks thresholds"),
        ('value = "zinc"', 'command = "map"'),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ga.InputError, match=f"s.toml.*{said}"):
        ga.read_study(tmp_path / "s.toml")


@pytest.mark.parametrize(
    "text",
    [
        'group = "farm"\ncomponents = {bands = "b*"}',
        'hold_out = "farm"\ngroups = {bands = "b*"}',
        'hold-out = "farm"\ngroup = {bands = "b*"}',
    ],
)
def test_explain_takes_its_groups_under_their_present_and_earlier_names(tmp_path, text):
    (tmp_path / "s.toml").write_text(HEAD.replace("map", "explain") + 'model = "lm"\n' + text)
    study = ga.read_study(tmp_path / "s.toml")
    assert (study.group, study.components) == ("farm", {"bands": "b*"})


@pytest.mark.parametrize(
    ("name", "usual", "others"),
    [
        ("focus", "on", [True, np.True_, "true"]),
        ("focus", "off", [False, "False"]),
        ("neighbors", "all", [None, "none"]),
        ("neighbors", 32, ["32"]),
    ],
)
def test_every_spelling_of_a_value_is_recorded_as_the_usual_one(tmp_path, name, usual, others):
    common = {"samples": FILES["samples"], "value": "zinc", "thresholds": [5], "out": tmp_path}
    for value in others:
        write_study(tmp_path, ga.MapStudy(**common, **{name: value}), "map")
        assert tomllib.loads((tmp_path / "study.toml").read_text())[name] == usual


def test_text_and_numbers_survive_the_study_file(tmp_path):
    name, crs = 'Zn "µg"\\\n[record]', pyproj.CRS(28992)
    given = {"value": name, "covariates": {name: FILES["dist"]}, "drift": [], "crs": crs}
    study = ga.MapStudy(
        samples=FILES["samples"], thresholds=np.r_[0.1 + 0.2], out=tmp_path, **given
    )
    write_study(tmp_path, study, "map")
    read = ga.read_study(tmp_path / "study.toml")
    assert (read.value, list(read.covariates), read.drift) == (name, [name], [])
    assert (read.thresholds, pyproj.CRS(read.crs)) == ([0.1 + 0.2], crs)


def test_a_moved_study_repeats_exactly_and_notices_changes(tmp_path):
    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    table = shutil.copy(FILES["samples"], first)
    model = {"transform": "log", "variogram": "exponential", "focus": "off", "report": False}
    common = {"value": "zinc", "crs": 28992, "resolution": 200, "realizations": 9, "seed": 7}
    before = ga.MapStudy(samples=table, thresholds=[500], out=first / "a", **model, **common).run()
    first.rename(moved)
    path = moved / "a/study.toml"
    assert ga.read_study(path, out=moved / "b").run().summary == before.summary
    assert changes_since(path) == []
    record = tomllib.loads(path.read_text())["record"]
    assert list(record["sha256"]) == ["../samples.csv"]
    (moved / "samples.csv").write_text("changed")
    path.write_text(path.read_text().replace(f'"{np.__version__}"', '"1.0"'))
    changed, upgraded = changes_since(path)
    assert "samples.csv has changed" in changed
    assert "numpy 1.0" in upgraded


def test_a_results_folder_in_place_of_its_study_file_gets_the_remedy(tmp_path):
    with pytest.raises(ga.InputError, match=r"is a folder.*study\.toml"):
        ga.read_study(tmp_path)
