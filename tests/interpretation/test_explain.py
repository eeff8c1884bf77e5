"""The explain command on plain tables."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from typer.testing import CliRunner

import geostat_assess as ga
from geostat_assess.cli.app import app


@pytest.fixture
def explain(X, y, tmp_path):
    table = X.assign(
        level=y,
        kind=np.where(y > 1, "high", "low"),
        code=1 * (y > 1),
        well_id=range(len(X)),
        remark=[f"visit {i}" for i in range(len(X))],
        sparse=X.b1.where(X.b1 > 0),
    )
    gaps = table[:2].assign(b1=[np.nan, 1], kind=["low", None], level=[1, np.nan])
    pd.concat([table, gaps]).to_csv(tmp_path / "table.csv", index=False)

    def run(options):
        arguments = ["explain", tmp_path / "table.csv", "--out", tmp_path / "out", "--jobs", 1]
        result = CliRunner().invoke(app, [*map(str, arguments), *options.split()])
        file = tmp_path / "out/summary.json"
        return result, json.loads(file.read_text()) if file.exists() else None

    return run


def test_the_report_has_the_numbers_of_the_python_calls(explain, X, y, tmp_path):
    result, summary = explain(
        "--value level --model gam --group bands=b1,b[23] --exclude kind --exclude code "
        "--shapley-rows 3"
    )
    assert result.exit_code == 0, result.output
    assert "gam relies most on bands PC1" in result.output
    assert summary["features"] == list(X.columns)
    assert all(name in " ".join(summary["notes"]) for name in ("well_id", "remark", "sparse"))
    space = ga.PrincipalComponents({"bands": "b*"})
    expected = ga.permutation_importance(ga.named_model("gam", X), X, y, space=space, repeats=5)
    written = pd.read_csv(tmp_path / "out/importance.csv")
    assert_allclose(written["importance"], expected.scores["importance"], atol=1e-6)
    assert {"report.html", "terms.csv", "loadings.csv", "shapley.csv"} <= set(summary["files"])
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("table.csv: SHA-256", ", shap "))


@pytest.mark.parametrize("value", ["kind", "code --classes"])
def test_classes_are_read_and_a_missing_extra_is_noted(explain, value, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    result, summary = explain(f"--value {value} --model lda --column b* --no-report")
    assert result.exit_code == 0, result.output
    assert (summary["metric"], len(summary["classes"])) == ("error_rate", 2)
    assert summary["left_out"]["no 'b1'"] == [202]
    assert summary["left_out"].get("no value") == ([203] if value == "kind" else None)
    assert 'pip install ".[interpret]"' in result.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--value level --model lm --group bands=c?", "'c?' matches no column"),
        ("--value level --model lm --components bands", "needs a name and a value"),
        ("--value level --model lda", "Add --classes"),
        ("--value kind --model ked", "does not predict classes"),
        ("--value kind --model rf --merge median", "holds classes. Leave out merge"),
        ("--value remark --model rf", "200 classes"),
        ("--value levl --model rf", "Did you mean 'level'"),
    ],
)
def test_bad_input_exits_with_a_remedy(explain, options, message):
    result, summary = explain(options)
    assert (result.exit_code, summary) == (2, None)
    assert message in result.output


def test_every_result_shows_as_a_table_in_a_notebook(X, y):
    table = X[["x", "y", "b1", "soil"]].rename(columns={"b1": "<b>"})
    found = ga.explain_model(ga.named_model("lm", table), table, y, repeats=1, shapley_rows=1)
    for result in (found, found.importance, found.effects, found.interaction, found.shapley):
        assert all(text in result._repr_html_() for text in ("<table", "&lt;b&gt;"))


def test_a_blend_shows_its_far_model_at_its_mean_weight(explain, X, y, tmp_path):
    table, options = X[["x", "y", "b1"]], {"repeats": 1, "shapley_rows": 0}
    line = ga.named_model("lm", table)
    blend = ga.explain_model(ga.DistanceBlend(ga.NearestNeighbor(), line, 90), table, y, **options)
    spacing = np.sort(squareform(pdist(table[["x", "y"]])))[:, 1]
    alone = ga.accumulated_local_effects(line.fit(table, y), table).curve("b1")
    assert_allclose(blend.effects.curve("b1"), np.minimum(1, spacing / 90).mean() * alone)
    explain("--value level --model nn+lm --column b1 --shapley-rows 0 --repeats 1")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "mean weight" in page.partition("features act</h2>")[2].partition("<figure")[0]


def test_classes_need_no_feature_of_numbers(explain):
    result, summary = explain("--value kind --model gam --column soil --shapley-rows 0 --no-report")
    assert result.exit_code == 0, result.output
    assert (summary["features"], summary["classes"]) == (["x", "y", "soil"], ["high", "low"])


@pytest.mark.parametrize(("value", "interacts"), [("level", False), ("kind", True)])
def test_an_interaction_is_drawn_only_if_there_is_one(explain, tmp_path, value, interacts):
    """A line has none, but the probabilities of a logistic regression do."""
    _, summary = explain(f"--value {value} --model lm --column b* --shapley-rows 0 --repeats 1")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert ("figures/interaction.png" in summary["files"]) == interacts
    assert ("do not interact" in page) != interacts
