"""The check of the probabilities at held-out samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])


def test_the_check_of_five_locations_is_leave_one_out(gaussian_field):
    X, z = gaussian_field(5, 0, scale=900)
    model, threshold = ga.OrdinaryKriging(variogram=VARIOGRAM), np.median(z)
    chances = np.array(
        [
            model.fit(X.drop(i), np.delete(z, i)).predict_exceedance(X[i : i + 1], threshold)[0]
            for i in range(5)
        ]
    )
    above, check = z > threshold, ga.check_probabilities(model.fit(X, z), [threshold])
    constant = (above.sum() - above) / 4
    expected = [np.mean((p - above) ** 2) for p in (chances, constant)] + [chances.mean(), 0.4]
    columns = ["brier", "brier_constant", "predicted_share", "observed_share"]
    assert_allclose(check.scores[columns].iloc[0], expected)
    assert np.average(check.reliability.predicted, weights=check.reliability.n) == pytest.approx(
        chances.mean()
    )


def test_replicates_do_not_lend_skill_to_noise(gaussian_field):
    X, z = gaussian_field(100, 0, scale=1e-6)
    twice = np.tile(np.arange(100), 2)
    model = ga.OrdinaryKriging(variogram=VARIOGRAM).fit(X.iloc[twice], z[twice])
    check = ga.check_probabilities(model, [0])
    assert check.scores.skill[0] < 0
    assert "no sharper" in " ".join(check.notes)


def test_non_detects_are_checked_only_where_their_limit_tells(gaussian_field):
    X, z = gaussian_field(60, 0)
    model = ga.OrdinaryKriging(variogram=VARIOGRAM).fit(X, z.clip(0), z <= 0)
    scores = ga.check_probabilities(model, [-0.5, 0, 1]).scores
    assert_array_equal(scores.n[1:], 60)
    assert_allclose(scores.observed_share[1:], [np.mean(z > 0), np.mean(z > 1)])


def test_a_threshold_below_the_limit_is_not_checked_on_the_detected_alone(gaussian_field):
    """All of those exceed it, so a right model would be called biased."""
    X, z = gaussian_field(200, 0, scale=50)
    variogram = ga.Variogram(0.1, [ga.Structure("exponential", 1, 50)])
    model = ga.OrdinaryKriging(variogram=variogram).fit(X, z.clip(0), z <= 0)
    assert "biased" not in " ".join(ga.check_probabilities(model, [-0.3]).notes)
