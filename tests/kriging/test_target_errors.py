"""The correlations of errors and the effect of each sample, against kriging done again."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.kriging import target_errors
from geostat_assess.model.random_field import RandomField

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", partial_sill=1, scale=200)])
ROWS, SITES = np.arange(30), np.arange(30, 34)


def places(count, seed):
    x, y, slope = np.random.default_rng(seed).uniform(0, 1000, (3, count))
    return pd.DataFrame({"x": x, "y": y, "slope": slope, "aquifer": np.where(x < 500, "a", "b")})


def survey(count):
    X = places(count, 0)
    return X, np.sin(X.x / 150).to_numpy() + np.random.default_rng(1).normal(0, 0.5, count)


def kriging():
    return ga.ExternalDriftKriging(["slope"], variogram=VARIOGRAM)


@pytest.mark.parametrize("model", [kriging(), ga.StratifiedKriging(kriging(), "aquifer")])
def test_errors_foretell_kriging_with_one_sample_more_or_less(model):
    (X, y), targets = survey(40), places(34, 2)
    errors = model.fit(X, y).target_errors(targets)
    correlation = errors.correlation(ROWS, SITES)
    omission = errors.omission(ROWS, np.arange(40))
    mean, sd = model.predict(targets[:30], return_std=True)
    for row in (3, 17):
        location = model.survey_.locations.of_row[row]
        other = model.refitted(np.delete(np.arange(40), row)).predict(targets[:30], True)
        assert_allclose(omission.shift[:, location], (other[0] - mean) / sd, atol=1e-7)
        assert_allclose(omission.added_variance[:, location], (other[1] / sd) ** 2 - 1, atol=1e-7)
    for column, site in enumerate(SITES):
        model.fit(pd.concat([X, targets[site : site + 1]]), np.append(y, 0))
        left = model.predict(targets[:30], return_std=True)[1] / sd
        assert_allclose(correlation[:, column] ** 2, 1 - left**2, atol=1e-7)


def test_a_non_detect_does_less_than_a_measured_value():
    (X, y), targets = survey(40), places(30, 2)
    added = []
    for censored in (None, np.arange(40) == 0):
        model = kriging().fit(X, np.r_[5, y[1:]], censored)
        location = model.survey_.locations.of_row[:1]
        added.append(model.target_errors(targets).omission(ROWS, location).added_variance.sum())
    assert added[1] < 0.05 * added[0]


def test_the_samples_around_the_targets_stand_for_a_large_survey(monkeypatch):
    X, y = survey(400)
    targets = places(34, 2).assign(x=lambda t: t.x / 8, y=lambda t: t.y / 8)
    near = np.flatnonzero((kriging().fit(X, y).locations_ < 150).all(axis=1))
    exact = kriging().fit(X, y).target_errors(targets)
    expected = exact.correlation(ROWS, SITES), exact.omission(ROWS, near)
    monkeypatch.setattr(target_errors, "ALL_UP_TO", 100)
    local = kriging().set_params(neighbors=64).fit(X, y).target_errors(targets)
    assert_allclose(local.correlation(ROWS, SITES), expected[0], atol=0.002)
    assert_allclose(local.omission(ROWS, near), expected[1], atol=0.01)


def test_realisations_give_the_errors_of_any_field():
    (X, y), targets = survey(20), places(34, 2)
    model = kriging().fit(X, y)
    exact, simulated = model.target_errors(targets), RandomField.target_errors(model, targets)
    assert_allclose(simulated.correlation(ROWS, SITES), exact.correlation(ROWS, SITES), atol=0.15)
    found, expected = (own.omission(ROWS, np.arange(20)) for own in (simulated, exact))
    for one, other in zip(found, expected, strict=True):
        assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.9
        assert np.linalg.norm(one) == pytest.approx(np.linalg.norm(other), rel=0.2)
