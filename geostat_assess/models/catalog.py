"""The regressors and classifiers that can be chosen by a short name, such as "ok" or "rf"."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from geostat_assess.errors import InputError, require_choice, suggestion
from geostat_assess.kriging.estimators import ExternalDriftKriging, OrdinaryKriging
from geostat_assess.models.additive import (
    METHODS,
    AdditiveClassifier,
    require_method,
)
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.models.blend import DistanceBlend
from geostat_assess.models.gwr import GeographicallyWeightedRegression
from geostat_assess.models.indicator import IndicatorKriging
from geostat_assess.models.inverse_distance import InverseDistance, NearestNeighbor
from geostat_assess.models.regression_kriging import RegressionKriging, residual_kriging
from geostat_assess.models.regressors import REGRESSORS, regressor
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import COORDINATES

MODEL_NAMES = {
    "auto": "Automatic kriging, the default of map",
    "nn": "Nearest neighbour (Voronoi)",
    "idw": "Inverse distance weighting",
    "lm": "Linear regression on the covariates, x and y",
    "ok": "Ordinary kriging",
    "ked": "Kriging with external drift",
    "ik": "Indicator kriging",
    "gwr": "Geographically weighted regression",
    "rf": "Random forest on the covariates, x and y",
    "gb": "Gradient boosting on the covariates, x and y",
    "okrf": "Ordinary kriging near the samples, random forest far from them",
    "rk": "Random forest plus kriging of its residuals",
    "gam": "Generalised additive model of the covariates, x and y",
    "boost": "Component-wise boosting of lines and splines",
    "ebm": "Explainable boosting machine",
}
CLASSIFIER_NAMES = {
    "lm": "Logistic regression on the covariates, x and y",
    "lda": "Linear discriminant analysis of the covariates, x and y",
    **{name: MODEL_NAMES[name] for name in ("rf", "gb", *METHODS)},
}


def named_model(
    name: str,
    X: Any,
    *,
    kriging: Mapping[str, Any] = MappingProxyType({}),
    drift: DriftTerms | None = None,
    threshold: float | None = None,
    seed: int = 0,
) -> Any:
    """Build an unfitted regression model from its short name.

    Parameters
    ----------
    name : str
        One of these, or "A+B" for a `DistanceBlend` of A near the samples and B far from them:

        - "auto": `AutoKriging`
        - "nn", "idw": nearest neighbour, inverse distance weighting
        - "ok", "ked", "ik": ordinary, external drift and indicator kriging
        - "lm", "gwr": linear and geographically weighted regression
        - "rf", "gb": random forest, gradient boosting
        - "okrf", "rk": the blend "ok+rf", and a random forest with kriged residuals
        - "gam", "boost", "ebm": the methods of `AdditiveRegressor`
    X : DataFrame or array of shape (n_samples, n_columns)
        The samples. Only their number is used, to choose the settings of "gb".
    kriging : dict, optional
        Arguments for "auto", "ok" and "ked". "ik" and "rk" krige indicators and residuals, and take
        only `neighbors`, `radius`, `fit_method`, `n_jobs` and a `variogram` given by name.
    drift : list of str, optional
        The terms of "auto", "ked" and, without x and y, of "gwr". Default: every covariate.
    threshold : float, optional
        The threshold of "ik", in the units of the values.
    seed : int
        Seeds the forests and the boosted models.

    Returns
    -------
    estimator
        A scikit-learn regressor.

    Examples
    --------
    >>> named_model("idw+nn", [[0, 0], [1, 1]])
    DistanceBlend(distance='auto', far=NearestNeighbor(), near=InverseDistance())
    """
    builders: dict[str, Callable[[], Any]] = {
        **{own: partial(regressor, own, len(X), seed) for own in REGRESSORS},
        "auto": lambda: AutoKriging("auto", drift, **kriging),
        "nn": NearestNeighbor,
        "idw": InverseDistance,
        "ok": lambda: OrdinaryKriging(**kriging),
        "ked": lambda: ExternalDriftKriging(drift, **kriging),
        "ik": lambda: IndicatorKriging(threshold, **_for_any_quantity(kriging)),
        "gwr": lambda: GeographicallyWeightedRegression(_covariate_terms(drift)),
        "okrf": lambda: build("ok", "rf"),
        "rk": lambda: RegressionKriging(
            builders["rf"](), residual_kriging(**_for_any_quantity(kriging))
        ),
    }

    def build(*parts: str) -> Any:
        models = [builders[part]() for part in parts]
        return models[0] if len(models) == 1 else DistanceBlend(models[0], models[1], "auto")

    return build(*_parts(name))


def named_classifier(name: str, *, seed: int = 0) -> Any:
    """Build an unfitted classifier from its short name.

    Parameters
    ----------
    name : {"lm", "lda", "rf", "gb", "gam", "boost", "ebm"}
        Logistic regression, linear discriminant analysis, random forest, gradient boosting, or
        one of the three methods of `AdditiveClassifier`.
    seed : int
        Seeds the forest and the boosted models.

    Returns
    -------
    estimator
        A scikit-learn classifier. Fit it to a DataFrame; it uses all columns, including x and y.

    Examples
    --------
    >>> named_classifier("boost")
    AdditiveClassifier(method='boost')
    """
    if name not in CLASSIFIER_NAMES:
        raise InputError(
            f"model={name!r} does not predict classes. {suggestion(name, CLASSIFIER_NAMES)}"
        )
    if name in METHODS:
        return AdditiveClassifier(require_method(name), seed=seed)
    estimators = {
        "lm": LogisticRegression(max_iter=1_000),
        "lda": LinearDiscriminantAnalysis(),
        "rf": RandomForestClassifier(random_state=seed),
        "gb": HistGradientBoostingClassifier(random_state=seed),
    }
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoding = make_column_transformer(
        (indicators, make_column_selector(dtype_exclude="number")), remainder=StandardScaler()
    )
    return make_pipeline(encoding, estimators[name])


def _parts(name: str) -> list[str]:
    parts = [part.strip().lower() for part in str(name).split("+")]
    if len(parts) > 2:
        raise InputError(f"model={name!r} blends {len(parts)} models. Name two, as in 'ok+rf'.")
    for part in parts:
        require_choice("model", part, MODEL_NAMES)
    return parts


def _for_any_quantity(kriging: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the kriging options that also apply to indicators and residuals."""
    names = ["neighbors", "radius", "fit_method", "n_jobs"]
    if isinstance(kriging.get("variogram"), str | list | tuple):
        names.append("variogram")
    return {name: kriging[name] for name in names if name in kriging}


def _covariate_terms(drift: DriftTerms | None) -> DriftTerms | None:
    """Drop x and y from the terms, since a local intercept already varies with the location."""
    if drift is None:
        return None
    terms = [drift] if isinstance(drift, str) else drift
    return [term for term in terms if term not in COORDINATES]
