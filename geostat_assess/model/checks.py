"""Check that a model implements the interfaces on which maps, areas and validation rely."""

import pickle
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import clone

from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Targets
from geostat_assess.model.spatial_model import needs_of

_TARGETS = 12
_DRAWS = 1_600
_LEVELS = (np.arange(400) + 0.5) / 400
_ERRORS = 5.0  # a statistic of the draws may be off by this many standard errors


def check_spatial_model(model: Any, X: pd.DataFrame, y: Any) -> None:
    """Fit a copy of a model, and test that it behaves as the rest of the package expects.

    Any model must predict finite values from the columns that it says it needs, whatever the order
    of the targets and also after pickling. A `RandomField` must also have moments, quantiles,
    probabilities and realisations that belong to one distribution.

    Parameters
    ----------
    model : estimator
        It need not be fitted, and is left as it is.
    X : DataFrame
        Samples with the columns x and y, and any covariates.
    y : array of shape (n,)
        The measured values.

    Raises
    ------
    AssertionError
        Its message names the part of the contract that is broken.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> check_spatial_model(ga.InverseDistance(), meuse.X, meuse.y)
    """
    fitted = clone(model).fit(X, y)
    targets = X.iloc[:: max(1, len(X) // _TARGETS)]
    targets = targets.assign(x=targets["x"] + np.ptp(X["x"]) / 97)
    predicted = np.ravel(fitted.predict(targets))
    tolerance = 1e-6 * np.ptp(np.asarray(y))
    assert np.isfinite(predicted).all(), "Predictions must be finite."
    needs = needs_of(fitted)
    others = {
        "in another order": np.ravel(fitted.predict(targets[::-1]))[::-1],
        "after pickling": pickle.loads(pickle.dumps(fitted)).predict(targets),
        "from the columns that it needs": fitted.predict(
            needs.arranged(targets[["x", "y", *needs.covariates(targets.columns)]])
        ),
    }
    for how, found in others.items():
        message = f"The model must predict the same {how}."
        assert_allclose(np.ravel(found), predicted, atol=tolerance, err_msg=message)
    if isinstance(fitted, RandomField):
        _check_distribution(fitted, targets, float(np.median(y)), tolerance)
        _check_draws(fitted, targets, float(np.median(y)))


def _check_distribution(
    field: RandomField, targets: pd.DataFrame, threshold: float, tolerance: float
) -> None:
    both = field.distribution(targets), field.distribution(targets, at_fitted_parameters=True)
    message = "predict must give the moments of the distribution."
    found = field.predict(targets, return_std=True)
    moments = both[field.predicts_at_fitted_parameters].moments()
    assert_allclose(found, moments, atol=tolerance, err_msg=message)
    for predictive in both:
        (mean, sd), quantiles = predictive.moments(), predictive.quantiles(_LEVELS)
        assert (np.diff(quantiles) >= -tolerance).all(), "Quantiles must not fall."
        close = np.abs(quantiles.mean(axis=1) - mean) <= 0.05 * sd + tolerance
        assert close.all(), "The mean must be the average of the quantiles."
        message = "The probability must be the share of the quantiles above the threshold."
        above = np.mean(quantiles > threshold, axis=1)
        assert_allclose(predictive.exceedance(threshold), above, atol=0.005, err_msg=message)
        message = "A part of the targets must keep its distribution."
        part = predictive.take(slice(1, None, 2)).moments()[0]
        assert_allclose(part, mean[1::2], atol=tolerance, err_msg=message)


def _check_draws(field: RandomField, targets: pd.DataFrame, threshold: float) -> None:
    sets = field.count_parameter_sets()
    predictive = field.distribution(targets)
    values, above = [], []
    for number in range(sets):
        streams = np.random.default_rng(number).spawn(_DRAWS // sets)
        drawn = field.sampler(Targets(targets), number, 1)(streams)
        values.append(drawn.values())
        above.append(drawn.above(threshold))
    draws, (mean, sd) = np.concatenate(values), predictive.moments()
    agree = np.mean(np.concatenate(above) == (draws > threshold))
    assert agree > 0.999, "Realisations must be above the threshold where their values are."
    close = np.abs(draws.mean(axis=0) - mean) <= _ERRORS * sd / len(draws) ** 0.5 + 1e-6 * abs(mean)
    assert close.all(), "Realisations must have the mean of the distribution."
    for level in (0.1, 0.5, 0.9):
        quantile = predictive.quantiles([level])[:, 0]
        error = _ERRORS * (level * (1 - level) / len(draws)) ** 0.5
        # If the distribution has a point mass at the quantile, the level lies between two shares.
        margin = 1e-6 * sd
        below, reached = (
            np.mean(draws < quantile - margin, 0),
            np.mean(draws <= quantile + margin, 0),
        )
        within = (below < level + error) & (reached > level - error)
        assert within.all(), "Realisations must have the quantiles of the distribution."
