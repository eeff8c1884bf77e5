import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga


def kriging():
    return ga.OrdinaryKriging(variogram="exponential", transform="log")


@pytest.fixture(scope="module")
def samples(gaussian_field):
    X, z = gaussian_field(120, 0)
    X["stratum"] = np.select([X.x < 450, X.x < 900], ["west", "middle"], "east")
    return X, np.exp(z)


@pytest.fixture(scope="module")
def model(samples):
    return ga.StratifiedKriging(kriging()).fit(*samples)


@pytest.fixture(scope="module")
def targets(samples):
    return samples[0].assign(y=samples[0].y + 20)


def test_a_stratum_is_the_model_of_its_own_samples(samples, model, targets):
    (X, y), west = samples, (targets.stratum == "west").to_numpy()
    alone = kriging().fit(X[west], y[west])
    for ask in (
        lambda m, rows: np.transpose(m.predict(rows, return_std=True)),
        lambda m, rows: m.predict_exceedance(rows, 1),
        lambda m, rows: m.predict_quantiles(rows, [0.1, 0.9]),
    ):
        assert_allclose(ask(model, targets)[west], ask(alone, targets[west]))


def test_nothing_crosses_the_border(samples, model, targets):
    (X, y), west = samples, (targets.stratum == "west").to_numpy()
    changed = ga.StratifiedKriging(kriging()).fit(X, np.where(west, y, 50 * y[::-1]))
    assert_array_equal(changed.predict(targets)[west], model.predict(targets)[west])
    pair = targets[:2].assign(x=450.0, y=500.0, stratum=["west", "middle"])
    assert abs(np.corrcoef(np.log(ga.simulate(model, pair, 900).values.T))[0, 1]) < 4 / 30


def test_a_small_stratum_has_its_own_samples_and_the_pooled_variogram(samples, model, targets):
    (X, y), east = samples, (targets.stratum == "east").to_numpy()
    expected = kriging().set_params(variogram=kriging().fit(X, y).variogram_).fit(X[east], y[east])
    assert_allclose(model.predict(targets[east]), expected.predict(targets[east]))
    assert f"east has only {east.sum()}" in " ".join(model.notes_)


def test_a_stratum_of_only_non_detects_stays_low(samples, targets):
    (X, y), west = samples, (targets.stratum == "west").to_numpy()
    model = ga.StratifiedKriging(kriging()).fit(X, np.where(west, 0.1, y), west)
    assert model.predict_exceedance(targets[west], 1).mean() < 0.03
    assert "west cannot be fitted alone" in " ".join(model.notes_)


def test_a_stratum_without_samples_is_not_assessed(model, targets):
    grid = ga.make_grid((0, 0, 1000, 1000), 250, crs=None)
    grid["stratum"] = "x", ["west", "lake", "middle", "east"]
    result = ga.map_exceedance(model, grid, 1, 20, focus=False, coarsen=1)
    assert_array_equal(result.probability.isnull(), np.tile([False, True, False, False], (4, 1)))
    assert result.areas.total_km2[0] == pytest.approx(0.75)
    assert "lake" in " ".join(result.notes)
    above = (ga.simulate(model, grid, 20) > 1).sum(["x", "y"])
    assert_allclose(result.share_draws, above / 12)
    with pytest.raises(ga.InputError, match="lake"):
        model.predict(targets.assign(stratum="lake"))


def test_a_misspelt_drift_is_an_error_and_not_a_reason_to_drop_the_drift(samples):
    X, y = samples
    with pytest.raises(ga.InputError, match="dpeth"):
        ga.StratifiedKriging(ga.ExternalDriftKriging(["dpeth"])).fit(X.assign(depth=X.y), y)


def test_the_strata_among_the_drift_terms_do_not_cost_the_other_terms(samples):
    X, y = samples
    X = X.assign(depth=np.random.default_rng(0).normal(size=len(X)))
    inner = ga.ExternalDriftKriging(["depth", "stratum"], variogram="exponential", transform="log")
    model = ga.StratifiedKriging(inner).fit(X, y * np.exp(2 * X.depth))
    assert model.models_["west"].coefficients_.estimate.get("depth") == pytest.approx(2, abs=0.4)
