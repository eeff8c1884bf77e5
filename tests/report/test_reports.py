from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import geostat_assess as ga
from geostat_assess.report.comparison_report import comparison_report
from geostat_assess.report.comparison_wording import listed
from geostat_assess.report.page import Page
from geostat_assess.study import previews


def test_the_assumptions_name_the_siting_the_model_and_the_support(mapped):
    text = (mapped.folder / "report.html").read_text(encoding="utf-8").partition("Assumptions</h2>")
    for phrase in ("No method survives", "point support"):
        assert phrase in text[2]


def test_names_stay_text_in_the_tables(mapped, zone_names):
    zones = set(pd.read_csv(mapped.folder / "areas.csv")["zone"])
    assert zones ^ {"all", *zone_names} == {"=1+1", "'=1+1"}


def test_a_tie_is_called_a_tie(compared, monkeypatch):
    monkeypatch.setattr("geostat_assess.report.page.rendered", lambda figure: None)
    monkeypatch.setattr(Page, "answer", lambda page, *words: said.append(" ".join(words)))
    said = []
    for ties in (["nn"], []):
        ranking = [row | {"tied_with": ties} for row in compared.summary["ranking"]]
        comparison_report(compared, compared.summary | {"ranking": ranking})
    assert ["a tie" in words for words in said] == [True, False]


def test_a_model_that_cannot_be_mapped_is_named(compared):
    X = compared.X.assign(depth=1.0)
    results = replace(compared, X=X, models=compared.models | {"nn": LinearRegression()})
    missing = previews.preview_models(results, 0).missing
    assert any("no map of nn" in note and "depth" in note for note in missing)


@pytest.mark.parametrize("shape", [(3200, 3200), (1, 40), (20, 20)])
def test_previews_are_small_whatever_the_grid(shape):
    stride = previews.thinning(xr.Dataset({"mask": (("y", "x"), np.ones(shape, dtype=bool))}))
    assert np.prod(shape) / stride**2 <= 25_000
    assert stride == 1 or np.prod(shape) > 25_000


def test_the_winner_is_not_said_to_beat_a_model_without_a_score(compared, monkeypatch):
    monkeypatch.setattr("geostat_assess.report.page.rendered", lambda figure: None)
    monkeypatch.setattr(Page, "answer", lambda page, *words: said.extend(words))
    said, (best, other) = [], compared.summary["ranking"]
    ranking = [best | {"tied_with": []}, other | {"rmse": None}]
    models = [best["model"], other["model"], "gwr"]
    comparison_report(compared, compared.summary | {"ranking": ranking, "models": models})
    assert "clearly better" not in said[-1]
    assert f"not ranked against {listed([other['model'], 'gwr'])}" in said[-1]


def test_test_samples_that_are_not_independent_are_named_beside_their_scores(inputs, tmp_path):
    ga.ComparisonStudy(
        models=["nn"], folds=200, test=inputs["samples"], out=tmp_path, **inputs
    ).run()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "flatters" in page.partition("Independent samples</h2>")[2].partition("<table")[0]
