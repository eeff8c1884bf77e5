import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.report.comparison_wording import in_words
from geostat_assess.study.comparison_command import map_command

FILES = ga.datasets.meuse_files()
WORDS = ["--value", "zinc", "--crs", 28992, "--resolution", 160, "--folds", 150, "--no-report"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("tables"), pd.read_csv(FILES["samples"])
    table = table.assign(farm=table.index // 5, area=1 + table.index % 3)
    train, test = table[:120].copy(), table[120:].copy()
    train.loc[:11, "zinc"], test.loc[121, "zinc"] = None, None
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    return folder, train.dropna(subset="zinc"), test.dropna(subset="zinc")


@pytest.fixture(scope="module")
def comparison(succeed, tables):
    words = "--models nn,lm --column elev --group farm --weight area --score-scale log10"
    files = tables[0] / "train.csv", "--test", tables[0] / "test.csv"
    return succeed("compare", *files, *WORDS, *words.split(), "--max-distance", 400)


def test_the_ranking_leads_the_screen_and_matches_its_table(comparison):
    out, summary, screen = comparison
    assert {"predictions.csv", "profile.csv", "importance.csv"} <= set(summary["files"])
    assert screen.startswith(f"Best for this map: {in_words(summary['best'])}")
    assert_allclose(pd.read_csv(out / "ranking.csv").rmse, [r["rmse"] for r in summary["ranking"]])


def test_scores_are_of_logarithms_and_a_column_is_a_feature(comparison, tables):
    rows = pd.read_csv(comparison[0] / "predictions.csv")
    assert_allclose(rows.observed, np.log10(tables[1].zinc[rows.line - 2]))
    assert set(pd.read_csv(comparison[0] / "importance.csv").feature) == {"elev", "location"}


def test_a_group_is_held_out_whole(comparison, tables):
    rows, farms = pd.read_csv(comparison[0] / "predictions.csv"), tables[1].farm
    sizes = farms.map(farms.value_counts())[rows.line - 2].to_numpy()
    assert (rows.n_train <= len(farms) - sizes).all()


def test_test_samples_are_scored_with_their_weights(comparison, tables):
    _, train, test = tables
    model = ga.NearestNeighbor().fit(train[["x", "y"]], np.log10(train.zinc))
    errors = model.predict(test[["x", "y"]]) - np.log10(test.zinc)
    scores = {row["model"]: row["rmse"] for row in comparison[1]["test"]}
    assert scores["nn"] == pytest.approx(np.average(errors**2, weights=test.area) ** 0.5)


def test_every_row_left_out_is_counted_on_screen_and_listed(comparison):
    _, summary, screen = comparison
    assert summary["left_out"] == {"no value": list(range(2, 14))}
    assert summary["test_samples"]["left_out"] == {"no value": [3]}
    assert "Left out   12 with no value" in screen
    assert "Left out   1 with no value" in screen


def test_run_repeats_the_comparison(comparison, succeed):
    out, summary, _ = succeed("run", comparison[0] / "study.toml")
    assert summary == comparison[1]
    for name in ("predictions.csv", "importance.csv", "study.toml"):
        assert (out / name).read_bytes() == (comparison[0] / name).read_bytes()


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("--models okk", "'ok'"),
        ("--weight area", "--test"),
        ("--score-scale ln", "score_scale"),
        ("--column depth", "depth"),
        ("--group farm", "farm"),
        ("--test absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_exits_with_status_2(invoke, tmp_path, mistake, said):
    result = invoke("compare", FILES["samples"], *WORDS, *mistake.split(), "--out", tmp_path / "o")
    assert result.exit_code == 2
    assert said in result.stderr
    assert not (tmp_path / "o").exists()


def test_the_screen_ends_with_a_map_command_that_runs(succeed, invoke, tmp_path):
    table = pd.read_csv(FILES["samples"]).rename(columns={"zinc": "-Zn's $total"})
    table.assign(kind="a b").to_csv(path := tmp_path / "my wells.csv", index=False)
    words = [
        "--value=-Zn's $total",
        "--where",
        "kind=a b",
        "--models",
        "idw,ok",
        "--threshold",
        500,
    ]
    _, summary, screen = succeed("compare", path, *WORDS[2:], *words, "--variogram", "spherical")
    assert (summary["ranked_by"], summary["map_model"]) == ("brier", "ok")
    assert all(row["brier"] < 0.2 for row in summary["ranking"])
    _, *command = shlex.split(screen.strip().splitlines()[-1])
    assert invoke(*command, "--no-report", "--realizations", 20).exit_code == 0
    study = ga.read_study(Path(command[-1], "study.toml"))
    assert (study.model, study.value, study.variogram) == ("ok", "-Zn's $total", "spherical")
    assert (study.thresholds, study.where, study.resolution) == ([500], {"kind": ["a b"]}, 160)


def test_the_map_command_takes_the_best_model_with_an_interval_and_no_column():
    options = {"samples": "a.csv", "value": "v", "out": "c", "covariates": {"d": "d.tif"}}
    study = ga.ComparisonStudy(**options, columns=["elev"], drift=["d", "d:elev"])
    assert map_command(study, ["idw", "ok+rf", "gb", "ok"]).line == (
        "geostat-assess map a.csv --value v --covariate d=d.tif --drift d --threshold LIMIT "
        "--model gb --out c-map"
    )
    assert map_command(study, ["nn", "ik"]).model == "auto"


def test_a_survey_of_non_detects_only_is_refused(tmp_path):
    pd.read_csv(FILES["samples"]).assign(zinc="<1").to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(ga.InputError, match="only a limit"):
        ga.ComparisonStudy(samples=path, value="zinc", crs=28992, out=tmp_path / "o").run()
