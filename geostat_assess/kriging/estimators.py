"""Ordinary kriging and kriging with external drift, as scikit-learn regressors.

Let an estimator have a parameter called `transform`.
"""

import copy
import inspect
import math
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import TooLittleData, require_count
from geostat_assess.io.paths import PathLike
from geostat_assess.kriging.field import Field, Mixture
from geostat_assess.kriging.fit.refusals import require_stable
from geostat_assess.kriging.focus import focus_level, is_sharper
from geostat_assess.kriging.notes import fit_notes, target_cautions
from geostat_assess.kriging.options import Parameters, Recipe
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.saving import kriging_content, write_archive
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.model.distribution import Distribution
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.model.spatial_model import Needs
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table, coordinates
from geostat_assess.variogram.empirical import EmpiricalVariogram, bin_residuals, drift_residuals
from geostat_assess.variogram.parameters import Fixed


class TransformParameter:
    """Keeps the parameter out of attribute look-up.

    scikit-learn takes anything with a `transform` attribute for a transformer, and calls it.
    Read the parameter with ``get_params()["transform"]``.
    """

    @property
    def transform(self) -> Any:
        raise AttributeError(
            f"{type(self).__name__} is not a transformer. The parameter is "
            "get_params()['transform'], and the fitted transform is transform_."
        )

    @transform.setter
    def transform(self, value: Any) -> None:
        self._transform = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, none of which is itself an estimator."""
        names = sorted(inspect.signature(type(self)).parameters)
        return {
            name: getattr(self, "_transform" if name == "transform" else name) for name in names
        }


class Kriging(TransformParameter, RandomField):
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
        censor_below: float | None = None,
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
        self.censor_below = censor_below
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, censored: Any = None, above: Any = None, error_variance: Any = None
    ) -> Self:
        """Fit the transform, the variogram and the trend.

        Parameters
        ----------
        X : DataFrame with columns x and y, or array whose first two columns are the coordinates
        y : array of shape (n,)
            Rows that share a location enter the model as their arithmetic mean.
        censored : boolean array of shape (n,), optional
            True where the value is only known to be at most `y`, the detection limit.
        above : boolean array of shape (n,), optional
            True where the value is only known to exceed `y`, as for a result ">100".
        error_variance : float or array of shape (n,), optional
            Variance of the measurement error, in data units squared. It is filtered out.
        """
        table = as_table(X)
        self._fit(Training.of(table, y, self.drift, error_variance, censored, above))
        self._remember_columns(X)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        check_is_fitted(self)
        if isinstance(self.transform_, Identity) and not return_std and self.censor_below is None:
            return self.field_.system.predict(*self._located(X), self.n_jobs, variance=False)[0]
        return super().predict(X, return_std)

    def distribution(
        self, X: Any, at_fitted_parameters: bool = False, n_jobs: int | None = None
    ) -> Distribution:
        located = self._located(X)
        fields = [self.field_] if at_fitted_parameters else self.members()
        if len(fields) == 1:
            return fields[0].predictive(*located, n_jobs)
        return Mixture([field.predictive for field in fields], *located, n_jobs)

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        field = self.members()[parameter_set % self.count_parameter_sets()]
        if targets.blocks is not None or not targets.nugget:
            field = self._without_nugget(field)
        return KrigingSampler(field, targets, *self._located(targets.table), n_jobs)

    def count_parameter_sets(self) -> int:
        return len(self.members())

    def shortest_range(self) -> float:
        ranges = (part.practical_range * part.ratio for part in self.variogram_.structures)
        return min(ranges, default=math.inf)

    def focused(self, thresholds: list[float], always: bool, n_jobs: int | None) -> Self:
        level, testable = focus_level(self._recipe, self.field_, min(thresholds))
        if level is None:
            return self
        try:
            candidate = self.refitted(censor_below=level)
        except TooLittleData:
            if always:
                raise
            return self
        if always or not testable:
            return candidate
        plain, other = ((model._recipe, model.parameters_) for model in (self, candidate))
        return candidate if is_sharper(self.training_, plain, other, thresholds, n_jobs) else self

    def focus_levels(self) -> list[float]:
        return [] if self.censor_below is None else [self.censor_below]

    def members(self) -> list[Field]:
        """The fields whose mixture includes parameter uncertainty. They are made on first use."""
        check_is_fitted(self)
        if not self._members:
            self._members += self._recipe.members(self.training_, self.parameters_)
        return self._members

    def _without_nugget(self, field: Field) -> Field:
        """A member without the nugget at the targets. At the samples it remains, as noise."""
        covariance, observations = field.system.covariance, field.system.observations
        noisy = observations._replace(noise=observations.noise + covariance.nugget)
        system = self._recipe.system(covariance.without_nugget(), noisy, field.training)
        return replace(field, system=system)

    def refitted(self, rows: np.ndarray | None = None, **options: Any) -> Self:
        """A copy fitted to some of its own samples, or with other options."""
        training, model = self.training_, copy.copy(self).set_params(**options)
        model._fit(training if rows is None else training.subset(rows))
        return model

    def needs(self) -> Needs:
        cautions = partial(target_cautions, self._recipe, self.training_)
        return replace(Needs.of_drift(self.drift_, self.locations_), cautions=cautions)

    def empirical_variogram(self, every: int = 1, **options: Any) -> EmpiricalVariogram:
        """The empirical variogram of the transformed drift residuals, to set beside `variogram_`.

        Takes the options of `geostat_assess.empirical_variogram` other than `drift`. The time
        grows with the square of the samples; `every` pairs only each so-many-th from west to east.
        """
        check_is_fitted(self)
        require_count("every", every)
        observations = self.field_.system.observations
        residuals = drift_residuals(observations.drift, self.field_.plausible_scores())
        return bin_residuals(observations.points[::every], residuals[::every].copy(), **options)

    def _located(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates and the drift matrix of new rows."""
        table = self.named(X)
        return coordinates(table), self.drift_.matrix(table)

    def recipe(self) -> Recipe:
        """The checked options, from which the model can be fitted in two steps."""
        options = self.get_params()
        return Recipe(**{field.name: options[field.name] for field in fields(Recipe)})

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its samples, to a file that `load_model` reads."""
        check_is_fitted(self)
        write_archive(path, kriging_content(self))

    def adopt(
        self, parameters: Parameters, field: Field, members: list[Field], notes: list[str]
    ) -> None:
        """Take on a fitted state. Without `members`, they are drawn when first needed."""
        self._recipe, self._members = self.recipe(), members
        self.parameters_, self.field_, self.notes_ = parameters, field, notes
        self.survey_ = self.training_ = field.training
        self.transform_, self.variogram_ = field.transform, field.variogram
        self.drift_, self.locations_ = field.training.drift, field.training.locations.points
        trend = field.system.trend
        estimates = trend.coefficients(field.system.observations.values)
        self.coefficients_ = self.drift_.coefficient_table(estimates, trend.root @ trend.root.T)

    def _fit(self, training: Training) -> None:
        recipe = self.recipe()
        parameters = recipe.estimate(training)
        sites = parameters.fit.sites if parameters.fit else None
        field = recipe.condition(training, parameters, sites)
        if recipe.given or "nugget" in (self.fixed or {}):
            require_stable(field.system, training, parameters.variogram)
        members = [] if recipe.has_free_parameters else [field]
        self.adopt(parameters, field, members, fit_notes(recipe, parameters, field))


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
    transform : {"auto", "none", "log", "log10", "boxcox", "spline", "normal-score"}
        "auto" is the monotone spline, fitted by likelihood, or none beside a variogram with a
        given sill or nugget. Another model's ``transform_`` is taken as it is.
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
    censor_below : float, optional
        Use of the values up to this level only that they are there. `map_exceedance` sets it to
        focus a model on a threshold.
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
        censor_below: float | None = None,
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
            censor_below=censor_below,
            n_jobs=n_jobs,
        )
