"""Every model of ours keeps the contracts, and they are all that a new one needs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import geostat_assess as ga
from geostat_assess.model.checks import check_spatial_model
from geostat_assess.model.distribution import Normal
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Realizations
from geostat_assess.models.catalog import MODEL_NAMES

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])


class WhiteNoise(RandomField):
    """Independent normal values around an uncertain mean."""

    def fit(self, X, y):
        values = self.remember_samples(X, y).intervals.values
        self.mean_, self.sd_ = values.mean(), values.std(ddof=1)
        self.standard_error_ = self.sd_ / len(values) ** 0.5
        return self

    def distribution(self, X, at_fitted_parameters=False, n_jobs=None):
        ones = np.ones(len(self.named(X)))
        return Normal(self.mean_ * ones, np.hypot(self.sd_, self.standard_error_) * ones)

    def sampler(self, targets, parameter_set, n_jobs):
        def draw(streams):
            means = [stream.normal(self.mean_, self.standard_error_) for stream in streams]
            pairs = zip(streams, means, strict=True)
            values = [stream.normal(mean, self.sd_, len(targets.table)) for stream, mean in pairs]
            return Realizations(targets, np.array(values))

        return draw


@pytest.fixture(scope="module")
def samples(gaussian_field):
    X, z = gaussian_field(80, 0)
    X["depth"] = np.random.default_rng(0).normal(size=80)
    X["rock"] = pd.Categorical(np.where(X.x > 500, "sand", "clay"))
    return X, np.exp(z + X.depth.to_numpy() / 2)


MODELS = {
    "strata": lambda: ga.StratifiedKriging(by="rock"),
    "normal scores": lambda: ga.OrdinaryKriging(transform="normal-score"),
    "window": lambda: ga.ExternalDriftKriging(variogram=VARIOGRAM, transform="log", neighbors=8),
    "PyKrige": lambda: ga.PyKrigeModel(VARIOGRAM),
    "GSTools": lambda: ga.GSToolsModel(VARIOGRAM),
    "encoded": lambda: ga.EncodedRegressor(BayesianRidge()),
    "our own": WhiteNoise,
}


@pytest.mark.parametrize("name", [*MODEL_NAMES, *MODELS])
def test_every_model_keeps_the_contracts(samples, name):
    model = MODELS[name]() if name in MODELS else ga.named_model(name, samples[0])
    check_spatial_model(model, *samples)


def test_other_peoples_estimators_keep_them_through_the_adapter(samples):
    X, y = samples[0].drop(columns="rock"), samples[1]
    for model in (LinearRegression(), ga.without_coordinates(BayesianRidge())):
        check_spatial_model(model, X, y)


class OneStratum(ga.StratifiedKriging):
    """scikit-learn's checks pass plain arrays, so this adds the column of strata to them."""

    def fit(self, X, y):
        super().fit(self._remember_columns(X).assign(stratum=1), y)
        self._remember_columns(X)
        return self

    def named(self, X):
        return RandomField.named(self, X).assign(stratum=1)


@pytest.mark.parametrize(
    "model",
    [
        OneStratum(ga.OrdinaryKriging(variogram=VARIOGRAM.rescaled(distance=1 / 150))),
        ga.InverseDistance(neighbors="all"),
        ga.EncodedRegressor(LinearRegression()),
        ga.PyKrigeModel(ga.Variogram(0.1, [ga.Structure("exponential", 1, 1)])),
        ga.GSToolsModel(ga.Variogram(0.1, [ga.Structure("exponential", 1, 1)])),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_own_checks(model):
    check_estimator(model, on_skip=None)


def test_the_check_notices_draws_from_another_distribution(samples):
    class TooCalm(WhiteNoise):
        def __reduce__(self):
            return WhiteNoise, (), vars(self)

        def sampler(self, targets, parameter_set, n_jobs):
            calm = WhiteNoise().fit(self.survey_.table, (self.survey_.values + self.mean_) / 2)
            return calm.sampler(targets, parameter_set, n_jobs)

    with pytest.raises(AssertionError, match="quantiles of the distribution"):
        check_spatial_model(TooCalm(), *samples)


def test_a_new_random_field_gets_areas_and_validation(samples):
    X, y = samples[0][["x", "y"]], np.log(samples[1])
    model, grid = WhiteNoise().fit(X, y), ga.make_grid((0, 0, 1000, 1000), 10)
    row = ga.map_exceedance(model, grid, 0.5, realizations=1000).areas.iloc[0]
    means = model.mean_ + model.standard_error_ * stats.norm.ppf([0.05, 0.5, 0.95])
    expected = stats.norm.sf(0.5, means, model.sd_)
    assert_allclose([row.share_lower, row.share, row.share_upper], expected, atol=0.01)
    blocks = ga.map_exceedance(model, ga.make_grid((0, 0, 1000, 1000), 250), 0.5, support="cell")
    assert blocks.blocks["mean"].mean() == pytest.approx(model.mean_, abs=0.05)
    assert ga.check_probabilities(model, [0.5]).scores.n[0] == 80
    rows = ga.error_profile(WhiteNoise(), X, y, buffers=[0], threshold=0.5).predictions
    assert_allclose(rows.predicted, (y.sum() - y[rows["sample"]]) / 79)
    assert rows[["crps", "probability"]].notna().all(axis=None)


@pytest.mark.parametrize("wrapper", ["one stratum", "pipeline"])
def test_wrapped_kriging_is_validated_as_the_plain_model(samples, wrapper):
    X, y = samples[0][:40].assign(all="one"), samples[1][:40]
    plain = ga.OrdinaryKriging(variogram="exponential", transform="log")
    wrapped = make_pipeline(FunctionTransformer(), plain)
    if wrapper == "one stratum":
        wrapped = ga.StratifiedKriging(plain, by="all", min_samples=5)
    models = {"plain": plain, "wrapped": wrapped}
    rows = ga.error_profile(models, X, y, buffers=[0], refit="always", threshold=1).predictions
    columns = ["predicted", "sd", "lower", "upper", "crps", "probability"]
    assert_allclose(*(rows.loc[rows.model == name, columns] for name in models), rtol=1e-5)


def test_one_stratum_gives_the_area_of_the_plain_model(samples):
    X, y, grid = samples[0].assign(all=1), samples[1], ga.make_grid((0, 0, 1000, 1000), 50)
    plain = ga.OrdinaryKriging()
    results = [
        ga.map_exceedance(model.fit(X, y), grid.assign(all=(grid.x + grid.y) * 0 + 1), 2, 64)
        for model in (plain, ga.StratifiedKriging(plain, by="all"))
    ]
    assert_allclose(*(result.probability for result in results), atol=1e-6)
    assert_allclose(*(result.share_draws for result in results), atol=0.003)
