"""The closed form against refitting, and what the refit modes let a sample see."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.2, 700, azimuth=30, ratio=0.6)])


class Refitted(ga.ExternalDriftKriging):
    """The engine takes no shortcut for a subclass with its own fit."""

    def fit(self, X, y, censored=None, error_variance=None):
        return super().fit(X, y, censored, error_variance=error_variance)


@pytest.fixture(scope="module")
def survey(meuse):
    X = meuse.X[["x", "y", "sqrt_dist", "ffreq"]].iloc[::4].reset_index(drop=True)
    X.loc[[5, 6], ["x", "y"]] = X.loc[4, ["x", "y"]].to_numpy(float)
    return X, meuse.y.iloc[::4].to_numpy()


@pytest.mark.parametrize(
    ("transform", "extra"),
    [("none", {}), ("log", {}), ("none", {"error_variance": np.arange(39) % 3 * 0.02})],
)
def test_the_closed_form_equals_refitting(survey, transform, extra):
    X, y = survey
    y = np.log(y) if transform == "none" else y
    options = {"variogram": VARIOGRAM, "transform": transform}
    models = {"closed": ga.ExternalDriftKriging(**options), "brute": Refitted(**options)}
    found = ga.importance_profile(
        models, X, y, 700, folds="all", repeats=2, threshold=np.median(y), **extra
    )
    for table, columns in (
        (found.errors.predictions, ["predicted", "sd", "crps", "lower", "probability"]),
        (found.losses, ["baseline", "permuted"]),
    ):
        closed, brute = (table.loc[table.model == name, columns] for name in models)
        assert len(closed) > 200
        assert_allclose(closed, brute, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("neighbors", [None, 8])
@pytest.mark.parametrize("refit", ["never", "always"])
def test_refit_modes_equal_a_plain_loop(survey, refit, neighbors):
    X, y = survey
    options = {"variogram": "spherical", "fit_method": "cressie", "transform": "normal-score"}
    model = ga.ExternalDriftKriging(["sqrt_dist"], neighbors=neighbors, **options)
    rows = ga.error_profile(model, X, y, buffers=[0, 400], refit=refit).predictions
    if refit == "never":
        whole = clone(model).fit(X, y)
        model.set_params(variogram=whole.variogram_, transform=whole.transform_)
    for row in rows.iloc[::3].itertuples():
        far = np.hypot(X.x - X.x[row.sample], X.y - X.y[row.sample]) > row.buffer
        expected = clone(model).fit(X[far], y[far]).predict(X.loc[[row.sample]], return_std=True)
        assert_allclose(
            [row.predicted, row.sd], np.ravel(expected), rtol=1e-6 if refit == "always" else 1e-9
        )
        assert row.n_train == far.sum()


@pytest.mark.parametrize("censoring", [False, True])
@pytest.mark.parametrize("neighbors", [None, 10])
def test_by_default_a_value_never_influences_its_own_prediction(meuse, censoring, neighbors):
    X, y = meuse.X.iloc[::2], meuse.y.iloc[::2].to_numpy()
    model = ga.ExternalDriftKriging(["sqrt_dist"], variogram="exponential", neighbors=neighbors)

    def predictions(values, refit="auto"):
        limits = {"censored": values <= 200, "y": values.clip(200)} if censoring else {"y": values}
        return ga.error_profile(model, X, buffers=[0, 300], refit=refit, **limits).predictions

    changed = y.copy()
    changed[7] = 150 if censoring else 5 * y.max()
    before, after = predictions(y), predictions(changed)
    own, columns = before["sample"] == 7, ["predicted", "sd"]
    assert_allclose(after.loc[own, columns], before.loc[own, columns], rtol=1e-9)
    assert not np.allclose(after.loc[~own, "predicted"], before.loc[~own, "predicted"], rtol=1e-3)
    leaky = [predictions(values, "never").loc[own, "predicted"] for values in (y, changed)]
    assert not np.allclose(*leaky, rtol=1e-5)


def test_a_buffer_that_empties_a_category_costs_only_its_own_samples(survey):
    X, y = survey
    X = X.assign(kind=np.where(X.index.isin([0, 1]), "rare", "usual"))
    options = {"drift": ["kind"], "variogram": VARIOGRAM}
    models = {"closed": ga.ExternalDriftKriging(**options), "nn": ga.NearestNeighbor()}
    profile = ga.error_profile(models, X, np.log(y), 900, folds="all")
    brute = ga.error_profile({"closed": Refitted(**options)}, X, np.log(y), 900, folds="all")
    closed, nearest = (
        rows.reset_index(drop=True) for _, rows in profile.predictions.groupby("model")
    )
    assert_allclose(closed.predicted, brute.predictions.predicted, rtol=1e-9)
    assert closed[["sample", "buffer"]].equals(nearest[["sample", "buffer"]])
    assert list(profile.failures.model) == ["closed"]
    assert "categories that no sample has" in profile.notes[0]
    assert closed.loc[closed["sample"] == 0, "buffer"].max() < np.hypot(
        *(X.loc[0, ["x", "y"]] - X.loc[1, ["x", "y"]])
    )
