"""The regressors on x, y and the covariates that have a short name.

`compare` ranks them, and `AutoKriging` can take any of them as its drift.
"""

from typing import Any

from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from geostat_assess.models.additive import METHODS, AdditiveRegressor, require_method
from geostat_assess.models.encoded import EncodedRegressor
from geostat_assess.models.forest import Forest
from geostat_assess.models.gwr import GeographicallyWeightedRegression

REGRESSORS = ("lm", "gwr", "rf", "gb", *METHODS)
_BINNED_FROM = 2_000


def regressor(name: str, count: int, seed: int = 0) -> Any:
    """The unfitted regressor with one of the names in `REGRESSORS`, for `count` samples."""
    if name in METHODS:
        return AdditiveRegressor(require_method(name), seed=seed)
    if name == "gwr":
        return GeographicallyWeightedRegression()
    if name == "lm":
        return EncodedRegressor(LinearRegression(), full_rank=True)
    return EncodedRegressor(Forest(random_state=seed) if name == "rf" else _boosting(count, seed))


def _boosting(count: int, seed: int) -> Any:
    """Use shallow trees on subsamples for few samples, and histogram-based boosting for many."""
    if count >= _BINNED_FROM:
        return HistGradientBoostingRegressor(max_iter=300, early_stopping=True, random_state=seed)
    return GradientBoostingRegressor(
        n_estimators=150,
        learning_rate=0.05,
        max_depth=4,
        min_samples_leaf=3,
        subsample=0.6,
        random_state=seed,
    )
