"""Spaces invert, and the wrapped model is the model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, PowerTransformer, StandardScaler

import geostat_assess as ga


def wetness(table):
    return np.log(table.area / np.tan(table.slope))


def area(table):
    return np.exp(table.TWI) * np.tan(table.slope)


SPACES = {
    "pca": ga.PrincipalComponents("b*"),
    "structured": ga.PrincipalComponents({"bands": "b*", "terrain": ["area", "slope"]}),
    "residuals": ga.Residualized("b1"),
    "solved": ga.SyntheticFeature("TWI", wetness, "area"),
    "given inverse": ga.SyntheticFeature("TWI", wetness, "area", inverse=area),
    "chained": make_pipeline(ga.SyntheticFeature("TWI", wetness, "area"), ga.Residualized("TWI")),
    "nonlinear": make_pipeline(StandardScaler(), PowerTransformer(), PCA()),
}


@pytest.fixture(scope="module")
def models(X, y):
    kriging = {"variogram": ga.Variogram(0.1, [ga.Structure("exponential", 1, 20)])}
    return [ga.named_model(name, X, kriging=kriging).fit(X, y) for name in ("ked", "gam", "rf")]


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_g_of_t_of_x_is_f_of_x(X, models, space):
    new = X.assign(b1=X.b1 + 1, area=X.area * 3, x=X.x + 1)
    for f in models:
        g = ga.transformed_model(f, space, X)
        assert g.model is f
        for table in (X, new):
            assert_allclose(g.predict(g.space.transform(table)), f.predict(table), 0, 1e-10)
    g.space.plot()


def test_components_are_those_of_scikit_learn_with_fixed_signs(X):
    space = ga.PrincipalComponents({"bands": "b*"}).fit(X)
    scaled = StandardScaler().fit_transform(X[["b1", "b2", "b3"]])
    theirs, ours = PCA().fit(scaled), space.transform(X)
    assert_allclose(ours[space.components_], theirs.transform(scaled), atol=1e-10)
    assert_allclose(space.variance_["share"], theirs.explained_variance_ratio_)
    assert ours[["x", "area", "soil"]].equals(X[["x", "area", "soil"]])


def test_signs_of_two_features_survive_resampling(X):
    space = ga.PrincipalComponents(["area", "slope"])
    fits = [clone(space).fit(X.sample(150, random_state=seed)) for seed in range(10)]
    assert all((fit.loadings_.loc["area"] > 0).all() for fit in fits)


def test_collinear_constant_and_too_few_rows_still_invert(X):
    table = X.assign(b4=X.b1 * 2, b5=7.0)
    space = ga.PrincipalComponents("b*").fit(table[:3])
    assert_allclose(space.inverse_transform(space.transform(table)).b3, X.b3)


def test_residuals_are_uncorrelated_with_the_feature(X):
    loadings = ga.Residualized("b1").fit(X).loadings_
    assert_allclose(loadings.loc["b1"], [1, 0, 0, 0, 0], atol=1e-12)


def test_bisection_finds_the_inverse_beyond_the_samples(X):
    solved, given = (clone(SPACES[name]).fit(X) for name in ("solved", "given inverse"))
    table = given.transform(X).assign(TWI=np.linspace(-10, 30, len(X)))
    assert_allclose(solved.inverse_transform(table).area, area(table), rtol=1e-12)


@pytest.mark.filterwarnings("ignore:The provided functions are not strictly inverse")
@pytest.mark.parametrize(
    ("space", "message"),
    [
        (PCA(2), "turns 5 features into 2"),
        (Normalizer(), "inverse_transform"),
        (FunctionTransformer(np.square, np.sqrt), "does not invert: column 'b1'"),
        (ga.SyntheticFeature("s", lambda t: t.b1**2, "b1"), "no finite 'b1'"),
        (ga.SyntheticFeature("s", wetness, "b1"), "does not invert"),
        (ga.SyntheticFeature("b2", wetness, "area"), "two columns named 'b2'"),
        (ga.PrincipalComponents({"a": "b*", "c": "b2"}), "in the groups 'a' and 'c'"),
        (ga.PrincipalComponents("s*"), "'soil', with categories"),
        (ga.PrincipalComponents("slop"), "Did you mean 'slope'"),
    ],
)
def test_bad_spaces_are_refused(X, models, space, message):
    with pytest.raises(ga.InputError, match=message):
        ga.transformed_model(models[0], space, X)


def test_a_fitted_transformer_is_used_as_it_is(X, y):
    array = X[["b1", "b2", "b3"]].to_numpy()
    pca, f = PCA().fit(array[:20]), LinearRegression().fit(array, y)
    assert_allclose(
        ga.transformed_model(f, pca, array).predict(pca.transform(array)), f.predict(array)
    )


def test_scikit_learn_inspects_the_wrapped_classifier(X, y):
    table, labels = X[["b1", "b2", "slope"]], np.where(y > 1, "high", "low")
    f = LogisticRegression().fit(table, labels)
    g = ga.transformed_model(f, ga.PrincipalComponents("b*"), table)
    g = pickle.loads(pickle.dumps(clone(g)))
    Z = g.space.transform(table)
    assert is_classifier(g)
    assert g.score(Z, labels) == f.score(table, labels)
    assert inspection.permutation_importance(g, Z, labels).importances_mean.argmax() == 0
    ours = ga.partial_dependence(f, table, "PC1", space=g.space).curve("PC1")
    theirs = inspection.partial_dependence(g, Z, ["PC1"], custom_values={"PC1": ours.index})
    assert_allclose(ours["P(low)"], theirs["average"][0])
