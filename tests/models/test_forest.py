"""The compiled forest is the method of scikit-learn, with other random draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from geostat_assess.models.forest import Forest
from geostat_assess.solvers.trees import add_tree, grow_tree


def sample(count, width, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, width)).round(1).astype(np.float32)
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + random.normal(0, 0.3, count)


@pytest.mark.parametrize("width", [1, 4])
def test_a_tree_that_tries_every_feature_is_scikit_learns(width):
    X, y = sample(400, width, 0)
    weights = np.random.default_rng(1).poisson(1, 400).astype(float)
    features = np.array(X.T, order="C")
    tree = grow_tree(features, np.argsort(features), y, weights, width, 6, 1)
    theirs = DecisionTreeRegressor(min_samples_split=6).fit(X, y, weights)
    # Two features can divide a node's rows alike, and then differ only for other rows.
    targets = X[weights > 0] if width > 1 else X + np.float32(0.03)
    ours = np.zeros(len(targets))
    add_tree(ours, tree, targets)
    assert_allclose(ours, theirs.predict(targets), atol=1e-12)


def test_the_forest_differs_from_scikit_learns_only_as_its_seeds_do():
    X, y = sample(150, 7, 2)
    X[:, 1:3] = 0
    targets = sample(300, 7, 3)[0]
    options = {"n_estimators": 150, "oob_score": True}
    ours = Forest(**options, random_state=0).fit(X, y)
    first, second = (
        RandomForestRegressor(max_features=1 / 3, min_samples_split=6, **options, random_state=seed)
        for seed in (1, 2)
    )
    first.fit(X, y), second.fit(X, y)
    for read in (lambda forest: forest.predict(targets), lambda forest: forest.oob_prediction_):
        assert np.std(read(ours) - read(first)) < 1.3 * np.std(read(second) - read(first))
