"""The classifiers that have a short name."""

from typing import Any

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from geostat_assess.errors import InputError, suggestion
from geostat_assess.models.additive import METHODS, AdditiveClassifier, require_method
from geostat_assess.models.catalog import MODEL_NAMES

CLASSIFIER_NAMES = {
    "lm": "Logistic regression on the covariates, x and y",
    "lda": "Linear discriminant analysis of the covariates, x and y",
    **{name: MODEL_NAMES[name] for name in ("rf", "gb", *METHODS)},
}


def named_classifier(name: str, *, seed: int = 0) -> Any:
    """The unfitted classifier with a key of `CLASSIFIER_NAMES`, for a DataFrame of samples.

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
