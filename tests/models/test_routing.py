"""Non-detects reach a kriging model inside a wrapper, or the wrapper is refused."""

import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import geostat_assess as ga

KRIGING = ga.OrdinaryKriging(
    variogram=ga.Variogram(0.05, [ga.Structure("exponential", 0.5, 300)]), transform="log"
)
PIPELINE = make_pipeline(FunctionTransformer(), KRIGING)


@pytest.fixture(scope="module")
def predictions(meuse):
    X, y = meuse.X[["x", "y"]], meuse.y.clip(lower=300)

    def predict(model, censored=y[::2] == 300):
        scores = ga.score_holdout(model, X[::2], y[::2], X[1::2], y[1::2], censored=censored)
        return scores.predictions.predicted

    return predict


@pytest.mark.parametrize(
    "wrapper",
    [
        PIPELINE,
        GridSearchCV(KRIGING, {"neighbors": [None]}, cv=2),
        GridSearchCV(PIPELINE, {"ordinarykriging__neighbors": [None]}, cv=2),
        ga.DistanceBlend(PIPELINE, KRIGING),
    ],
)
def test_a_wrapper_keeps_the_non_detects(predictions, wrapper):
    assert_allclose(predictions(wrapper), predictions(KRIGING), rtol=1e-6)
    assert predictions(wrapper).min() < 0.8 * predictions(wrapper, None).min()


def test_the_folds_of_a_profile_keep_them_too(meuse):
    X, y = meuse.X[["x", "y"]][::3], meuse.y.clip(lower=300)[::3]

    def predicted(model):
        return ga.error_profile(model, X, y, censored=y == 300, folds=20).predictions.predicted

    class Refitted(ga.OrdinaryKriging):
        """Its own `fit` rules out the shortcuts for kriging, which are approximate here."""

        def fit(self, X, y, censored=None):
            return super().fit(X, y, censored)

    assert_allclose(predicted(PIPELINE), predicted(Refitted(**KRIGING.get_params(deep=False))))


@pytest.mark.parametrize(
    "wrapper",
    [
        BaggingRegressor(KRIGING),
        VotingRegressor([("kriging", PIPELINE), ("linear", LinearRegression())]),
        GridSearchCV(Pipeline([("model", LinearRegression())]), {"model": [KRIGING]}),
    ],
)
def test_a_wrapper_that_would_lose_them_is_refused(predictions, wrapper):
    with pytest.raises(ga.InputError, match="would not pass censored= on to the OrdinaryKriging"):
        predictions(wrapper)


def test_a_model_that_has_no_use_for_them_still_runs(predictions):
    model = make_pipeline(FunctionTransformer(), LinearRegression())
    assert_allclose(predictions(model), predictions(model, None))
