"""A random forest that is quick to fit many times over."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from geostat_assess.errors import require_count
from geostat_assess.solvers.trees import add_tree, grow_tree

_SMALLEST_SPLIT = 6  # rows


class Forest(RegressorMixin, BaseEstimator):
    """A random forest with the defaults of R's randomForest (Breiman 2001).

    Each split tries a third of the features, and nodes of up to five rows are not split. The method
    is that of scikit-learn's ``RandomForestRegressor`` with those settings. ``trees_`` is a list of
    plain arrays, which `solvers.trees` describes. ``oob_score=True`` stores out-of-bag predictions
    in ``oob_prediction_``.
    """

    bootstrap = True

    def __init__(
        self, n_estimators: int = 100, *, oob_score: bool = False, random_state: Any = None
    ) -> None:
        self.n_estimators = n_estimators
        self.oob_score = oob_score
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grow each tree on a bootstrap sample."""
        require_count("n_estimators", self.n_estimators)
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        random = check_random_state(self.random_state)
        features = np.array(X.T, order="C")
        data = features, np.argsort(features, kind="stable"), np.array(y, dtype=float)
        tried = max(1, len(features) // 3)
        seeds = random.randint(1, 2**31 - 1, self.n_estimators).tolist()
        draws = random.randint(len(y), size=(self.n_estimators, len(y)), dtype=np.int32)
        self.trees_ = []
        sums = np.zeros(len(y))
        votes = np.zeros(len(y))
        for seed, rows in zip(seeds, draws, strict=True):
            drawn = np.bincount(rows, minlength=len(y)).astype(float)
            self.trees_.append(grow_tree(*data, drawn, tried, _SMALLEST_SPLIT, seed, False))
            if self.oob_score:
                sums[drawn == 0] += _mean_of(self.trees_[-1:], X[drawn == 0])
                votes += drawn == 0
        if self.oob_score:
            self.oob_prediction_ = sums / votes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the trees."""
        check_is_fitted(self)
        return _mean_of(self.trees_, validate_data(self, X, dtype=np.float32, reset=False))


def _mean_of(trees: list[np.ndarray], X: np.ndarray) -> np.ndarray:
    rows = np.require(X, requirements=["C", "W"])
    sums = np.zeros(len(rows))
    for tree in trees:
        add_tree(sums, tree, rows)
    return sums / len(trees)
