"""A random forest of scikit-learn's trees that is quick to fit a thousand times over."""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from geostat_assess.errors import require_count


class Forest(RegressorMixin, BaseEstimator):
    """``RandomForestRegressor`` with the defaults of R's randomForest, and the same trees.

    That class copies and checks its settings for every tree, which for a few hundred samples takes
    longer than growing it. ``oob_score=True`` sets ``oob_prediction_``.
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
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        random = np.random.RandomState()  # seeding one is far quicker than making one
        grower = DecisionTreeRegressor(max_features=1 / 3, min_samples_split=6, random_state=random)
        self.trees_, sums, votes = [], np.zeros(len(y)), np.zeros(len(y))
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for seed in seeds:
                random.seed(seed)
                drawn = np.bincount(random.randint(0, len(y), len(y)), minlength=len(y))
                random.seed(seed)
                self.trees_.append(grower.fit(X, y, drawn.astype(float), check_input=False).tree_)
                if self.oob_score:
                    sums[drawn == 0] += self.trees_[-1].predict(X[drawn == 0]).ravel()
                    votes += drawn == 0
        if self.oob_score:
            self.oob_prediction_ = sums / votes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the trees."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        return np.ravel(sum(tree.predict(X) for tree in self.trees_)) / len(self.trees_)
