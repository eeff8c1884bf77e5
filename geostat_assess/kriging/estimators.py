"""Ordinary kriging and kriging with external drift, as scikit-learn regressors."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.kriging.hidden_transform import TransformParameter
from geostat_assess.kriging.predictive import Predictive
from geostat_assess.kriging.recipe import Recipe
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import Identity, Transform
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table, coordinates, has_named_columns, name_rows
from geostat_assess.variogram.empirical import EmpiricalVariogram, bin_residuals, drift_residuals
from geostat_assess.variogram.parameters import Fixed


class Kriging(TransformParameter, RegressorMixin, BaseEstimator):
    """The kriging model behind both estimators, which differ only in their drift."""

    drift: DriftTerms | None

    def __init__(
        self,
        *,
        variogram: Any = "auto",
        transform: str | Transform = "auto",
        neighbors: int | str | None = "auto",
        radius: float | None = None,
        trend: str = "global",
        fixed: Fixed | None = None,
        anisotropy: bool | str = "auto",
        fit_method: str = "reml",
        n_jobs: int | None = None,
    ) -> None:
        self.variogram = variogram
        self.transform = transform
        self.neighbors = neighbors
        self.radius = radius
        self.trend = trend
        self.fixed = fixed
        self.anisotropy = anisotropy
        self.fit_method = fit_method
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, censored: Any = None, error_variance: Any = None) -> Self:
        """Fit the transform, the variogram and the trend.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array whose first two columns are the coordinates
        y : array of shape (n,)
        censored : boolean array of shape (n,), optional
            Non-detects. They are not modelled, so any that is true is refused.
        error_variance : float or array of shape (n,), optional
            Variance of the measurement error, in data units squared. It is filtered out.
        """
        table = as_table(X)
        training = Training.of(table, y, self.drift, error_variance)
        if censored is not None and np.any(censored):
            rows = name_rows(table.index, np.asarray(censored, dtype=bool))
            raise InputError(f"Non-detects ({rows}) cannot be modelled. Replace them by values.")
        self._fit(training)
        self.n_features_in_ = table.shape[1]
        if has_named_columns(X):
            self.feature_names_in_ = np.asarray(table.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean in data units, and with `return_std` its standard deviation."""
        check_is_fitted(self)
        if isinstance(self.transform_, Identity) and not return_std:
            return self.field_.system.predict(*self.targets(X), self.n_jobs, variance=False)[0]
        mean, sd = self.predictive(X).moments(self.n_jobs)
        return (mean, sd) if return_std else mean

    def predict_exceedance(self, X: Any, threshold: float) -> np.ndarray:
        """The probability that the value at each target is above `threshold`."""
        return self.predictive(X).exceedance(threshold)

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Predictive quantiles in data units: (targets, quantiles)."""
        return self.predictive(X).quantiles(quantiles)

    def predictive(self, X: Any) -> Predictive:
        """The whole predictive distribution, from which all of the above follow."""
        targets = self.targets(X)
        return self.field_.predictive(*targets, self.n_jobs)

    def empirical_variogram(self, **options: Any) -> EmpiricalVariogram:
        """The empirical variogram of the transformed drift residuals, to set beside `variogram_`.

        Takes the options of `geostat_assess.empirical_variogram` other than `drift`.
        """
        check_is_fitted(self)
        points, values, drift, _ = self.field_.system.observations
        return bin_residuals(points, drift_residuals(drift, values), **options)

    def targets(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates and the drift matrix of new rows."""
        check_is_fitted(self)
        table = X if has_named_columns(X) else self._name_columns(X)
        return coordinates(as_table(table)), self.drift_.matrix(table)

    def _name_columns(self, X: Any) -> pd.DataFrame:
        table = as_table(X, min_columns=1)
        if table.shape[1] == self.n_features_in_:
            return table.set_axis(getattr(self, "feature_names_in_", table.columns), axis=1)
        if table.shape[1] == 2 and not self.drift_.columns:
            return table
        raise InputError(
            f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
            f"{self.n_features_in_} features as input. Pass the columns that it was fitted on."
        )

    def recipe(self) -> Recipe:
        """The checked options, from which the model can be fitted in two steps."""
        options = self.get_params()
        return Recipe(**{field.name: options[field.name] for field in fields(Recipe)})

    def _fit(self, training: Training) -> None:
        recipe = self.recipe()
        parameters = recipe.estimate(training)
        self.field_ = recipe.condition(training, parameters)
        self.transform_, self.variogram_ = parameters.transform, parameters.variogram
        self.drift_, self.locations_ = training.drift, training.locations.points
        self.value_range_ = float(training.values.min()), float(training.values.max())
        trend = self.field_.system.trend
        estimates = trend.estimator() @ self.field_.system.observations.values
        self.coefficients_ = self.drift_.coefficient_table(estimates, trend.root @ trend.root.T)
        self.notes_ = training.notes + parameters.notes + recipe.notes(training)


class OrdinaryKriging(Kriging):
    """Kriging with a constant, unknown mean. Columns other than x and y are ignored.

    The parameters and attributes are those of `ExternalDriftKriging`, without `drift`.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> variogram = ga.Variogram(0, [ga.Structure("exponential", partial_sill=1, scale=100)])
    >>> model = ga.OrdinaryKriging(variogram=variogram).fit([[0, 0], [100, 0]], [10, 20])
    >>> model.predict([[25, 0], [50, 0]]).round(3)
    array([12.576, 15.   ])
    """

    drift = ()


class ExternalDriftKriging(Kriging):
    """Kriging with a mean that is linear in covariates, on the transformed scale.

    Parameters
    ----------
    drift : list of str, optional
        Columns of `X` (positions, for an array). ``"a:b"`` is an interaction and ``"a*b"`` is
        a, b and a:b. Text and ``category`` columns are categorical. Default: every column but x
        and y, which may be named too.
    variogram : "auto", family name, list of names, Variogram or GSTools model
        Names are fitted, a list as nested structures. "auto" chooses the family by likelihood.
    transform : {"auto", "none", "log", "log10", "boxcox", "normal-score"} or a fitted transform
        "auto" is Box-Cox by likelihood, or none beside a variogram with a given sill or nugget.
    neighbors : int, None or "auto"
        Nearest samples for each prediction. None: all. "auto": all up to 1,000, else 64.
    radius : float, optional
        Use only samples within this distance.
    trend : "global" or "local"
        Estimate the drift once from all samples, or in each window as gstat does.
    fixed : dict, optional
        Variogram parameters to hold while fitting, as in `fit_variogram`.
    anisotropy : True, False or "auto"
        "auto" lets ``variogram="auto"`` take it up where the likelihood supports it.
    fit_method : {"reml", "matheron", "cressie"}
        Restricted maximum likelihood, or weighted least squares on that empirical variogram.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Attributes
    ----------
    variogram_ : Variogram
        On the transformed scale.
    transform_ : Transform
    coefficients_ : DataFrame
        ``estimate`` and ``standard_error`` of each drift term, on the transformed scale.
    notes_ : list of str
        What was decided for you, and what deserves a look.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(drift=["sqrt_dist", "ffreq"]).fit(meuse.X, meuse.y)
    >>> list(model.coefficients_.index)
    ['intercept', 'sqrt_dist', 'ffreq[2]', 'ffreq[3]']
    """

    def __init__(
        self,
        drift: DriftTerms | None = None,
        *,
        variogram: Any = "auto",
        transform: str | Transform = "auto",
        neighbors: int | str | None = "auto",
        radius: float | None = None,
        trend: str = "global",
        fixed: Fixed | None = None,
        anisotropy: bool | str = "auto",
        fit_method: str = "reml",
        n_jobs: int | None = None,
    ) -> None:
        self.drift = drift
        super().__init__(
            variogram=variogram,
            transform=transform,
            neighbors=neighbors,
            radius=radius,
            trend=trend,
            fixed=fixed,
            anisotropy=anisotropy,
            fit_method=fit_method,
            n_jobs=n_jobs,
        )
