import numpy as np
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga


def test_scores_are_the_weighted_errors_of_the_fitted_model(gaussian_field):
    (X, z), weights = gaussian_field(60, 0), np.arange(1, 21)
    errors = ga.InverseDistance().fit(X[:40], z[:40]).predict(X[40:]) - z[40:]
    found = ga.score_holdout(ga.InverseDistance(), X[:40], z[:40], X[40:], z[40:], weights=weights)
    expected = np.average([errors**2, abs(errors), errors], axis=1, weights=weights)
    assert_allclose(found.scores[["rmse", "mae", "bias"]].iloc[0], expected ** [0.5, 1, 1])


def test_no_test_samples_get_a_message(gaussian_field):
    X, z = gaussian_field(20, 0)
    with pytest.raises(ga.InputError, match="test"):
        ga.score_holdout(ga.OrdinaryKriging(variogram=ga.Variogram(1)), X, z, X[:0], z[:0])


def test_test_samples_with_swapped_axes_are_not_scored_in_silence(meuse):
    X, y = meuse.X[["x", "y"]], meuse.y
    swapped = X[100:].assign(x=X.y, y=X.x)
    try:
        said = ga.score_holdout(ga.NearestNeighbor(), X[:100], y[:100], swapped, y[100:]).notes
    except ga.InputError as error:
        said = [str(error)]
    assert "CRS" in " ".join(said)
