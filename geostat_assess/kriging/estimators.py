"""Ordinary kriging and kriging with external drift, as scikit-learn regressors."""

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
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.focus import focus_level, is_sharper
from geostat_assess.kriging.mixtures import equal_mixture
from geostat_assess.kriging.notes import fit_notes, target_cautions
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.sampler import KrigingSampler
from geostat_assess.kriging.saving import kriging_content, write_archive
from geostat_assess.kriging.target_errors import KrigingErrors
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.model.distribution import Distribution
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.model.spatial_model import Needs
from geostat_assess.model.target_errors import TargetErrors
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import as_table, coordinates
from geostat_assess.variogram.empirical import EmpiricalVariogram, bin_residuals, drift_residuals
from geostat_assess.variogram.parameters import Fixed


class TransformParameter:
    """Lets an estimator take an argument called `transform` without having that attribute.

    scikit-learn treats anything with a `transform` attribute as a transformer, and calls it. Read
    the argument with ``get_params()["transform"]``.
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
        """Get the arguments that the estimator was made with.

        Parameters
        ----------
        deep : bool
            Ignored, because no argument is itself an estimator.

        Returns
        -------
        dict
            The value of each argument, by name.
        """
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
        X : DataFrame or array with n rows
            The projected coordinates, in columns x and y or in an array's first two columns, and
            any covariates.
        y : array of shape (n,)
            The values, in data units. Rows that share a location enter the model as their
            arithmetic mean.
        censored : boolean array of shape (n,), optional
            True for a non-detect, whose `y` is the detection limit.
        above : boolean array of shape (n,), optional
            True where the value is only known to exceed `y`, as for a result ">100".
        error_variance : float or array of shape (n,), optional
            The variance of the measurement error, in data units squared. The model predicts the
            value without this error.

        Returns
        -------
        self
            The fitted model.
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
        fields = [self.field_] if at_fitted_parameters else self.parameter_sets()
        if len(fields) == 1:
            return fields[0].predictive(*located, n_jobs)
        return equal_mixture([field.predictive for field in fields], *located, n_jobs)

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        field = self.parameter_sets()[parameter_set % self.count_parameter_sets()]
        if targets.blocks is not None or not targets.nugget:
            field = self._options.without_nugget(field)
        return KrigingSampler(field, targets, *self._located(targets.table), n_jobs)

    def target_errors(self, X: Any) -> TargetErrors:
        located = self._located(X)
        return KrigingErrors(self.field_, *located)

    def count_parameter_sets(self) -> int:
        return len(self.parameter_sets())

    def shortest_range(self) -> float:
        ranges = (part.practical_range * part.ratio for part in self.variogram_.structures)
        return min(ranges, default=math.inf)

    def focused(self, thresholds: list[float], always: bool, n_jobs: int | None) -> Self:
        level, testable = focus_level(self._options, self.field_, min(thresholds))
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
        plain, other = ((model._options, model.parameters_) for model in (self, candidate))
        return candidate if is_sharper(self.training_, plain, other, thresholds, n_jobs) else self

    def focus_levels(self) -> list[float]:
        return [] if self.censor_below is None else [self.censor_below]

    def parameter_sets(self) -> list[Field]:
        """Condition the model on the samples under each plausible transform and variogram.

        Averaging over these sets carries the uncertainty of the fit into probabilities, quantiles
        and realisations. They are drawn on first use.

        Returns
        -------
        list of Field
            Each has a ``transform`` and a ``variogram``. There is only one if nothing was fitted.
        """
        check_is_fitted(self)
        if not self._parameter_sets:
            self._parameter_sets += self._options.parameter_set_fields(
                self.training_, self.parameters_
            )
        return self._parameter_sets

    def refitted(self, rows: np.ndarray | None = None, **options: Any) -> Self:
        """Fit a copy of the model to some of its own samples, or with other options.

        Parameters
        ----------
        rows : integer array, optional
            The positions of the samples to use. Default: all.
        **options
            Arguments of the estimator to change, other than `drift`.

        Returns
        -------
        OrdinaryKriging or ExternalDriftKriging
            The fitted copy. The model itself is unchanged.
        """
        training = self.training_
        model = copy.copy(self).set_params(**options)
        model._fit(training if rows is None else training.subset(rows))
        return model

    def needs(self) -> Needs:
        cautions = partial(target_cautions, self._options, self.training_)
        return replace(Needs.of_drift(self.drift_, self.locations_), cautions=cautions)

    def empirical_variogram(self, every: int = 1, **options: Any) -> EmpiricalVariogram:
        """Compute the empirical variogram to compare `variogram_` with.

        It is that of the transformed values' residuals from the drift. Each non-detect enters with
        a random value that is plausible under the model.

        Parameters
        ----------
        every : int
            Use only every n-th location, counted from west to east. This saves time in a large
            survey, since the number of pairs grows with the square of the number of locations.
        **options
            Keyword arguments of `geostat_assess.empirical_variogram`, other than `drift`.

        Returns
        -------
        EmpiricalVariogram
            Semivariances on the transformed scale, at lags in the unit of the coordinates.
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

    def checked_options(self) -> Options:
        """Check the estimator's arguments. Validation uses them to fit the model step by step.

        Returns
        -------
        Options
            The arguments other than `drift`, with the steps ``estimate`` and ``condition``.
        """
        arguments: Any = self.get_params()
        return Options(**{own.name: arguments.get(own.name) for own in fields(Options)})

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its samples, to a file that `load_model` reads.

        Parameters
        ----------
        path : str or Path
            The file, such as ``"model.npz"``. Its folder must exist. An existing file is replaced.
        """
        check_is_fitted(self)
        write_archive(path, self.stored_content())

    def stored_content(self) -> dict[str, Any]:
        """Collect what `save` writes. You need not call this.

        Returns
        -------
        dict
            Nested dicts, lists and arrays.
        """
        return kriging_content(self)

    def set_fitted_state(
        self, parameters: Parameters, field: Field, parameter_sets: list[Field], notes: list[str]
    ) -> None:
        """Store the result of a fit. `fit` and `load_model` call this; you need not.

        Parameters
        ----------
        parameters : Parameters
            The transform and the variogram.
        field : Field
            The model conditioned on the samples, at those parameters.
        parameter_sets : list of Field
            The same for each parameter set. If it is empty, the sets are drawn on first use.
        notes : list of str
            The notes of the fit.
        """
        self._options = self.checked_options()
        self._parameter_sets = parameter_sets
        self.parameters_ = parameters
        self.field_ = field
        self.notes_ = notes
        self.survey_ = self.training_ = field.training
        self.transform_ = field.transform
        self.variogram_ = field.variogram
        self.drift_ = field.training.drift
        self.locations_ = field.training.locations.points
        trend = field.system.trend
        estimates = trend.coefficients(field.system.observations.values)
        self.coefficients_ = self.drift_.coefficient_table(estimates, trend.root @ trend.root.T)

    def _fit(self, training: Training) -> None:
        options = self.checked_options()
        parameters, field = options.fitted(training)
        parameter_sets = [] if options.has_free_parameters else [field]
        self.set_fitted_state(
            parameters, field, parameter_sets, fit_notes(options, parameters, field)
        )


class OrdinaryKriging(Kriging):
    """Kriging with a constant, unknown mean. Columns other than x and y are ignored.

    Parameters
    ----------
    variogram : "auto", family name, list of names, Variogram or GSTools model
        A family name is fitted, and a list of names is fitted as nested structures. "auto" also
        chooses the family, by likelihood. A Variogram or GSTools model is used as given. It
        describes the transformed values.
    transform : {"auto", "none", "log", "log10", "boxcox", "spline", "normal-score"} or Transform
        "auto" is a monotone spline, fitted by likelihood. It means "none" if you give the
        variogram, or fix its sill or a nugget above zero. Another model's ``transform_`` is used
        as given.
    neighbors : int, "auto", or None (or "all")
        The number of nearest samples for each prediction. None uses all. "auto" uses all up to
        1,000 locations, and the nearest 64 in a larger survey.
    radius : float, optional
        Use only the samples within this distance, in the unit of the coordinates.
    trend : "global" or "local"
        Estimate the mean once from all samples, or in each moving window as gstat does.
    fixed : dict, optional
        Variogram parameters to hold while fitting, as in `fit_variogram`.
    anisotropy : True, False or "auto"
        Whether the range depends on direction. With "auto", ``variogram="auto"`` adds anisotropy
        if the likelihood supports it.
    fit_method : {"reml", "matheron", "cressie"}
        Fit the variogram by restricted maximum likelihood, or by weighted least squares on
        Matheron's or Cressie's empirical variogram.
    censor_below : float, optional
        Treat values at or below this level, in data units, as non-detects. `map_exceedance` sets
        it to focus a model on a threshold.
    n_jobs : int, optional
        The number of threads. Default: all cores.

    Attributes
    ----------
    variogram_ : Variogram
        The variogram of the transformed values.
    transform_ : Transform
        The fitted map from data units to the Gaussian scale.
    coefficients_ : DataFrame
        The ``estimate`` and ``standard_error`` of the mean, on the transformed scale.
    notes_ : list of str
        What the fit decided for you, and what you should check.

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
        The covariates, as columns of `X` (positions, for an array). ``"a:b"`` is an interaction,
        and ``"a*b"`` stands for a, b and a:b. Text and ``category`` columns are categorical.
        Default: every column except x and y. Name x and y to get a trend in the coordinates.
    variogram : "auto", family name, list of names, Variogram or GSTools model
        A family name is fitted, and a list of names is fitted as nested structures. "auto" also
        chooses the family, by likelihood. A Variogram or GSTools model is used as given. It
        describes the transformed values.
    transform : {"auto", "none", "log", "log10", "boxcox", "spline", "normal-score"} or Transform
        "auto" is a monotone spline, fitted by likelihood. It means "none" if you give the
        variogram, or fix its sill or a nugget above zero. Another model's ``transform_`` is used
        as given.
    neighbors : int, "auto", or None (or "all")
        The number of nearest samples for each prediction. None uses all. "auto" uses all up to
        1,000 locations, and the nearest 64 in a larger survey.
    radius : float, optional
        Use only the samples within this distance, in the unit of the coordinates.
    trend : "global" or "local"
        Estimate the drift once from all samples, or in each moving window as gstat does.
    fixed : dict, optional
        Variogram parameters to hold while fitting, as in `fit_variogram`.
    anisotropy : True, False or "auto"
        Whether the range depends on direction. With "auto", ``variogram="auto"`` adds anisotropy
        if the likelihood supports it.
    fit_method : {"reml", "matheron", "cressie"}
        Fit the variogram by restricted maximum likelihood, or by weighted least squares on
        Matheron's or Cressie's empirical variogram.
    censor_below : float, optional
        Treat values at or below this level, in data units, as non-detects. `map_exceedance` sets
        it to focus a model on a threshold.
    n_jobs : int, optional
        The number of threads. Default: all cores.

    Attributes
    ----------
    variogram_ : Variogram
        The variogram of the transformed values.
    transform_ : Transform
        The fitted map from data units to the Gaussian scale.
    coefficients_ : DataFrame
        The ``estimate`` and ``standard_error`` of each drift term, on the transformed scale.
    notes_ : list of str
        What the fit decided for you, and what you should check.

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
