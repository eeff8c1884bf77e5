import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

FORMATS = Path(__file__).parent / "formats"
VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150, 30, 0.5)])
FAMILY = {"variogram": "exponential"}
MODELS = {
    "default": lambda: ga.OrdinaryKriging(),
    "given": lambda: ga.OrdinaryKriging(variogram=VARIOGRAM, neighbors=8, trend="local"),
    "scores": lambda: ga.OrdinaryKriging(transform="normal-score", **FAMILY),
    "interactions": lambda: ga.ExternalDriftKriging(["depth*rock", "land", "x"], **FAMILY),
    "slopes": lambda: ga.ExternalDriftKriging(["depth:rock"], transform="boxcox", **FAMILY),
    "censored": lambda: ga.ExternalDriftKriging(**FAMILY),
    "stratified": lambda: ga.StratifiedKriging(ga.ExternalDriftKriging(**FAMILY), by="land"),
}


@pytest.fixture(scope="module")
def samples(gaussian_field):
    X, z = gaussian_field(80, 0)
    rng = np.random.default_rng(0)
    X.iloc[1] = X.iloc[0]
    X["depth"], X["rock"] = rng.normal(size=80), rng.choice(["sand", "Löss"], 80)
    X["land"] = pd.Categorical(np.where(X.x < 750, 10, 2))
    return X.set_axis([f"well {i}" for i in range(80)]), np.exp(z + X.depth.to_numpy() / 2)


@pytest.fixture
def saved(samples, tmp_path):
    MODELS["given"]().fit(*samples).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def answers(model, targets):
    return np.c_[
        np.transpose(model.predict(targets, return_std=True)),
        model.predict_exceedance(targets, 2),
        model.predict_quantiles(targets, [0.1, 0.9]),
        ga.simulate(model, targets, 3, seed=1).values.T,
    ]


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = change(json.loads(str(arrays["header"])))
    np.savez(path, **arrays | {"header": np.array(json.dumps(header))})


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_gives_the_same_answers_without_pickle(samples, tmp_path, name):
    X, y = samples
    data = (y.clip(0.5, 5), y <= 0.5, y > 5, 0.01) if name in ("censored", "stratified") else (y,)
    model, path = MODELS[name]().fit(X, *data), tmp_path / "model.npz"
    model.save(path)
    loaded, targets = ga.load_model(path), pd.concat([X[:4], X[4:30].assign(y=X.y + 20)])
    assert_allclose(answers(loaded, targets), answers(model, targets), rtol=1e-7, atol=1e-9)
    assert (type(loaded), loaded.notes_) == (type(model), model.notes_)
    with np.load(path, allow_pickle=False) as archive:
        assert {archive[key].dtype.kind for key in archive} <= set("biufU")


@pytest.mark.parametrize("index", [pd.RangeIndex(80), pd.date_range("2020", periods=80)])
def test_a_loaded_model_with_an_outlier_focuses_as_before(samples, tmp_path, index):
    X, y = samples[0].set_axis(index), samples[1].copy()
    y[7] *= 1e6
    model, grid = ga.OrdinaryKriging(**FAMILY).fit(X, y), ga.make_grid((0, 0, 1000, 1000), 200)
    model.save(tmp_path / "model.npz")
    before, after = (
        ga.map_exceedance(m, grid, 1.5, 2, focus=True).probability
        for m in (model, ga.load_model(tmp_path / "model.npz"))
    )
    assert_allclose(after, before, atol=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"",
        lambda raw: b"x,y\n1,2\n",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw[:200] + bytes(50) + raw[250:],
    ],
    ids=["empty", "text", "cut short", "overwritten"],
)
def test_a_damaged_file_is_named(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ga.InputError, match=r"model\.npz"):
        ga.load_model(saved)


def test_a_file_that_lacks_a_part_is_called_damaged(saved):
    rewrite(saved, lambda header: {k: v for k, v in header.items() if k != "field"})
    with pytest.raises(ga.InputError, match="damaged"):
        ga.load_model(saved)


def test_a_pickled_array_is_refused(saved):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(saved, **arrays | {"array_0": arrays["array_0"].astype(object)})
    with pytest.raises(ga.InputError, match="damaged"):
        ga.load_model(saved)


def test_a_future_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header: header | {"format": 99})
    with pytest.raises(ga.InputError, match=r"format 99.*Upgrade"):
        ga.load_model(saved)


def test_a_file_of_format_1_still_gives_its_predictions():
    """The file is a censored spline model with the drift depth*rock. Never write it again."""
    model, expected = ga.load_model(FORMATS / "1.npz"), pd.read_csv(FORMATS / "1.csv")
    targets = expected[["x", "y", "depth", "rock"]]
    found = [*model.predict(targets, return_std=True), model.predict_exceedance(targets, 2)]
    assert_allclose(found, expected[["mean", "sd", "above_2"]].T, rtol=1e-6, atol=1e-9)


def test_a_file_of_format_1_keeps_its_caps_and_its_means_of_replicates(tmp_path):
    """The targets lie on and beside a capped outlier, replicates and non-detects."""
    expected = pd.read_csv(FORMATS / "1_caps_and_replicates.csv")
    targets, old = expected[["x", "y"]], ga.load_model(FORMATS / "1_caps_and_replicates.npz")
    old.save(tmp_path / "again.npz")
    for model in (old, ga.load_model(tmp_path / "again.npz")):
        found = answers(model, targets)[:, [0, 1, 2, 4]]
        assert_allclose(found, expected[["mean", "sd", "above_2", "q90"]], rtol=1e-6, atol=1e-9)
