"""The interface of a model that can be simulated, and so give an area with an interval."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from geostat_assess.errors import InputError, require_threshold
from geostat_assess.model.distribution import Distribution, Normal
from geostat_assess.model.joint_fields import JointFields
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.model.spatial_model import Needs, SpatialModel, has_sd
from geostat_assess.model.target_errors import SimulatedErrors, TargetErrors
from geostat_assess.samples.survey import Survey


class RandomField(RegressorMixin, SpatialModel):
    """A model that gives a predictive distribution and conditional realisations.

    A subclass defines ``fit``, `distribution` and `sampler`. Its ``fit`` calls `remember_samples`.
    Exceedance areas, simulation, the self-check, validation and planning then work with it.

    Attributes
    ----------
    survey_ : Survey
        The samples that it was fitted to.
    """

    survey_: Survey
    n_jobs: int | None = None
    # If False, `predict` averages over the parameter sets, as the probabilities do.
    predicts_at_fitted_parameters: bool = True

    @abstractmethod
    def distribution(
        self, X: Any, at_fitted_parameters: bool = False, n_jobs: int | None = None
    ) -> Distribution:
        """The predictive distribution of the value at each target.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.
        at_fitted_parameters : bool
            Leave out the uncertainty of the fitted parameters, which is quicker.
        n_jobs : int, optional
            The number of threads. Default: all cores.

        Returns
        -------
        Distribution
            Its moments, exceedance probabilities and quantiles are in data units.
        """

    @abstractmethod
    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        """Prepare to draw realisations that honour the samples.

        Parameters
        ----------
        targets : Targets
            The points or cells at which to simulate.
        parameter_set : int
            Which of the `count_parameter_sets` sets to draw with.
        n_jobs : int or None
            The number of threads.

        Returns
        -------
        callable
            It takes a list of random generators, and returns `Realizations` with a row for each.
            Over all parameter sets, they follow `distribution`.
        """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean at each target.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.
        return_std : bool
            Also return the standard deviation.

        Returns
        -------
        array of shape (targets,), or two of them
            In data units, also under a transform.
        """
        distribution = self.distribution(X, self.predicts_at_fitted_parameters, self.n_jobs)
        mean, sd = distribution.moments(self.n_jobs)
        return (mean, sd) if return_std else mean

    def predict_exceedance(self, X: Any, threshold: float) -> np.ndarray:
        """The probability that the value at each target is above a threshold.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.
        threshold : float
            In data units. A value that equals it does not exceed it.

        Returns
        -------
        array of shape (targets,)
            It includes the uncertainty of all parameters that were fitted.
        """
        require_threshold(threshold)
        return self.distribution(X, n_jobs=self.n_jobs).exceedance(threshold)

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """The values at each target that are not exceeded with given probabilities.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.
        quantiles : list of float
            Probabilities between 0 and 1, such as ``[0.05, 0.95]`` for a 90% interval.

        Returns
        -------
        array of shape (targets, quantiles)
            In data units. They include the uncertainty of all parameters that were fitted.
        """
        return self.distribution(X, n_jobs=self.n_jobs).quantiles(quantiles)

    def target_errors(self, X: Any) -> TargetErrors:
        """Prepare to tell how the errors at some targets are correlated, given the samples.

        Kriging computes this at its fitted parameters. Any other field estimates it from its
        realisations.

        Parameters
        ----------
        X : DataFrame or array
            The targets, with the columns that the model was fitted on.

        Returns
        -------
        TargetErrors
            It gives the correlations on the Gaussian scale, and the change in each target's
            prediction if one sampled location were left out.
        """
        return SimulatedErrors(self, self.named(X))

    def remember_samples(self, X: Any, y: Any, censored: Any = None, above: Any = None) -> Survey:
        """Check the arguments of ``fit``, and store them as `survey_` and `locations_`.

        Parameters
        ----------
        X : DataFrame or array of shape (n, 2 or more)
            The coordinates x and y of the samples, and any covariates.
        y : array of shape (n,)
            The measured values, or the limit where a row is marked `censored` or `above`.
        censored : bool array of shape (n,), optional
            True for non-detects.
        above : bool array of shape (n,), optional
            True for results above a limit, such as ">100".

        Returns
        -------
        Survey
            The checked samples.
        """
        self.survey_ = Survey.checked(self._remember_columns(X), y, censored, above)
        self.locations_ = self.survey_.locations.points
        return self.survey_

    def needs(self) -> Needs:
        return replace(super().needs(), by_name=True)

    def surveys(self) -> list[Survey]:
        """The samples of each part of the study area that is modelled on its own.

        Returns
        -------
        list of Survey
            One for each stratum, or a single one for a model without strata.
        """
        return [self.survey_]

    def part_of(self, table: pd.DataFrame) -> np.ndarray:
        """Find the part of the study area, such as the stratum, in which each target lies.

        Parameters
        ----------
        table : DataFrame
            The targets, with the columns that the model was fitted on.

        Returns
        -------
        int array of shape (targets,)
            Positions in the list that `surveys` returns.
        """
        return np.zeros(len(table), dtype=int)

    def count_parameter_sets(self) -> int:
        """Count the parameter sets that represent the uncertainty of the fit.

        Returns
        -------
        int
            It is 1 if the parameters are taken as known.
        """
        return 1

    def shortest_range(self) -> float:
        """The shortest range of spatial correlation, which sets how finely blocks are divided.

        Returns
        -------
        float
            In the units of the coordinates. It is infinite if the model states no range.
        """
        return math.inf

    def refitted(self, rows: np.ndarray) -> Self:
        """Fit a copy of the model to some of its own samples.

        Parameters
        ----------
        rows : array of int or bool
            The positions of those samples, or a mask of them.

        Returns
        -------
        RandomField
            The fitted copy. The model itself is unchanged.
        """
        survey, model = self.survey_, clone(self)
        flags = {"censored": survey.censored[rows], "above": survey.above[rows]}
        taken = {name: own for name, own in flags.items() if has_fit_parameter(model, name)}
        return model.fit(survey.table_of(rows), survey.values[rows], **taken)

    def focused(self, thresholds: list[float], always: bool, n_jobs: int | None) -> Self:
        """Refit with low values treated as non-detects, to sharpen probabilities at thresholds.

        Parameters
        ----------
        thresholds : list of float
            In data units.
        always : bool
            If False, the refitted copy is used only if it predicts held-out samples better.
        n_jobs : int or None
            The number of threads for that comparison.

        Returns
        -------
        RandomField
            The refitted copy, or the model itself if it is kept or cannot be focused.
        """
        return self

    def focus_levels(self) -> list[float]:
        """The levels at or below which `focused` has treated values as non-detects.

        Returns
        -------
        list of float
            In data units, one for each part of the study area that is focused.
        """
        return []


def require_random_field(model: Any) -> None:
    """Refuse a model that cannot be simulated."""
    if isinstance(model, JointFields):
        raise InputError(
            f"{type(model).__name__} models several fields, and this needs one. Use "
            "map_joint_exceedance, or choose a field with model.marginal(name)."
        )
    if not isinstance(model, RandomField):
        raise InputError(
            "Simulation needs a fitted kriging model, such as AutoKriging or OrdinaryKriging, "
            f"or a RandomField of your own, not {type(model).__name__}."
        )
    check_is_fitted(model)


def field_within(model: Any, X: Any) -> tuple[RandomField, Any] | None:
    """The random field inside a fitted pipeline or search, and `X` as that field receives it.

    A random field is returned as it is. For a model that holds none, the result is None.
    """
    if isinstance(model, Pipeline):
        if not isinstance(model[-1], RandomField | Pipeline | BaseSearchCV):
            return None
        return field_within(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if isinstance(model, BaseSearchCV):
        return field_within(model.best_estimator_, X)
    return (model, X) if isinstance(model, RandomField) else None


def normal_distribution(model: Any, X: Any) -> Normal | None:
    """Normal distributions from a model's predicted mean and sd, or None if it gives no sd."""
    if not has_sd(model):
        return None
    return Normal(*(np.ravel(own).astype(float) for own in model.predict(X, return_std=True)))
