"""`AutoKriging`, the model that the `map` command uses by default."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, require_choice
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.mixtures import InPieces
from geostat_assess.kriging.notes import fit_notes
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.outliers import top_of_background
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import Identity, Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.distribution import Distribution
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Sampler, Targets
from geostat_assess.models.auto.learned_drift import LearnedDrift
from geostat_assess.models.auto.parts import (
    ParameterSet,
    Part,
    fit_parts,
    has_free_spline,
    kriged_mixture,
    mixture_sampler,
)
from geostat_assess.models.auto.saving import auto_content
from geostat_assess.models.regressors import REGRESSORS
from geostat_assess.notes import Note
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.samples.table import coordinates
from geostat_assess.variogram.parameters import Fixed

_REACH = 0.5  # of a drift term's range at the samples


class AutoKriging(Kriging):
    """Kriging that adapts to the survey. It is the model that ``geostat-assess map`` uses.

    It adds three things to `ExternalDriftKriging`. A learner finds what the covariates say beyond
    straight lines. The size of the error follows the landscape, as the leave-one-out errors show
    it. And a second field describes the high values: either a few hot spots, or the highest third,
    in which case it is mixed in as far as it predicts held-out samples better.

    The mean, standard deviation, probabilities, quantiles and realisations all belong to one
    distribution, which does not depend on any threshold.

    Parameters
    ----------
    learner : "auto", None, short name or scikit-learn regressor
        What learns the non-linear drift term. "auto" is a forest of extremely randomised trees on
        the covariates, which is taken up only if it clearly improves the likelihood. None leaves
        the drift linear. "rf", "gb", "gam", "boost", "ebm", "lm" and "gwr" are the regressors of
        `named_model`. They, and any regressor of your own, see x, y and the covariates, and are
        used unless they add nothing to the prediction of held-out samples.
    drift : list of str, optional
        The covariates, as in `ExternalDriftKriging`. Default: every column except x and y. If there
        are more than 10 terms and fewer than 30 locations for each, ridge regression shrinks them
        into one.
    variogram : "auto", family name, list of names, Variogram or GSTools model
        As in `ExternalDriftKriging`.
    transform : {"auto", "none", "log", "log10", "boxcox", "spline", "normal-score"} or Transform
        As in `ExternalDriftKriging`. The second field needs "auto" or "spline".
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
        Whether the range depends on direction. "auto" decides by likelihood.
    fit_method : {"reml", "matheron", "cressie"}
        Fit the variogram by restricted maximum likelihood, or by weighted least squares.
    n_jobs : int, optional
        The number of threads. Default: all cores.

    Attributes
    ----------
    variogram_ : Variogram
        The variogram of the transformed values, before the local scale.
    transform_ : Transform
        The fitted map from data units to the Gaussian scale.
    coefficients_ : DataFrame
        The ``estimate`` and ``standard_error`` of each drift term, on the transformed scale. The
        learner's term is called "learned".
    notes_ : list of str
        What the fit decided for you, and what you should check.

    References
    ----------
    Geurts, Ernst and Wehenkel (2006) for the trees. docs/default-model.md has the method.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.AutoKriging(drift=["sqrt_dist", "ffreq"]).fit(meuse.X, meuse.y)
    >>> result = ga.map_exceedance(model, ga.datasets.load_meuse_grid(), threshold=500)
    >>> bool(0.2 < result.areas.share[0] < 0.3)
    True
    """

    censor_below = None
    predicts_at_fitted_parameters = False

    def __init__(
        self,
        learner: Any = "auto",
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
        self.learner = learner
        self.drift = drift
        self.variogram = variogram
        self.transform = transform
        self.neighbors = neighbors
        self.radius = radius
        self.trend = trend
        self.fixed = fixed
        self.anisotropy = anisotropy
        self.fit_method = fit_method
        self.n_jobs = n_jobs

    def predict(self, X: Any, return_std: bool = False) -> Any:
        return RandomField.predict(self, X, return_std)

    def distribution(
        self, X: Any, at_fitted_parameters: bool = False, n_jobs: int | None = None
    ) -> Distribution:
        located = self._located(X)
        sets = None if at_fitted_parameters or self.parts_[0].shared else self._sets_by_part()
        return InPieces.of(partial(kriged_mixture, self.parts_, sets), *located, n_jobs)

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        where = targets, *self._located(targets.table), n_jobs
        return mixture_sampler(self.parts_, self._sets_by_part(), parameter_set, *where)

    def parameter_sets(self) -> list[Field]:
        each = zip(self.parts_, self._sets_by_part(), strict=True)
        return [own.field for part, sets in each if not part.hot_spots for own in sets]

    def focused(self, thresholds: list[float], always: bool, n_jobs: int | None) -> Self:
        return self

    def checked_options(self) -> Options:
        if isinstance(self.learner, str):
            require_choice("learner", self.learner, ["auto", *REGRESSORS])
        elif self.learner is not None and not hasattr(self.learner, "predict"):
            raise InputError(
                f"learner must be 'auto', None, a short name such as 'rf', or a scikit-learn "
                f"regressor, not {self.learner!r}."
            )
        return super().checked_options()

    def stored_content(self) -> dict[str, Any]:
        return auto_content(self, self._sets_by_part())

    def set_fitted_parts(
        self,
        drift: LearnedDrift,
        parts: Sequence[Part],
        sets: Sequence[Sequence[ParameterSet]] | None,
        notes: list[str],
    ) -> None:
        """Store the result of a fit. `fit` and `load_model` call this; you need not.

        Parameters
        ----------
        drift : LearnedDrift
            The samples, and what was learned from their covariates.
        parts : list of Part
            The plain field, and then the focused one if it has any weight.
        sets : list of lists, or None
            The parameter sets of each part. With None they are drawn on first use.
        notes : list of str
            The notes of the fit.
        """
        self.set_fitted_state(parts[0].parameters, parts[0].field, [], notes)
        self.learned_drift_ = drift
        self.parts_ = parts
        self._sets = list(sets or [])
        self.survey_ = self.training_ = drift.training
        self.drift_ = drift.training.drift

    def _sets_by_part(self) -> Sequence[Sequence[ParameterSet]]:
        check_is_fitted(self)
        if not self._sets:
            # Filled in place, since scikit-learn asks that a prediction set no attribute.
            self._sets[:] = [part.draw_sets() for part in self.parts_]
        return self._sets

    def _located(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        table = self.named(X)
        drift = self.learned_drift_.matrix(table, self.n_jobs)
        if not isinstance(self.transform_, Piecewise | Identity):
            # Under a logarithm, a straight line beyond the samples is an exponential growth.
            sampled = self.field_.system.observations.drift
            margin = _REACH * np.ptp(sampled, axis=0)
            drift = drift.clip(sampled.min(axis=0) - margin, sampled.max(axis=0) + margin)
        return coordinates(table), drift

    def refitted(self, rows: np.ndarray | None = None, **options: Any) -> Self:
        if options or rows is None:
            return super().refitted(rows, **options)
        # Choosing the variogram's form takes most of a fit, and hardly depends on a few samples.
        model = copy.copy(self)
        model._fit(self.training_.subset(rows), self.parameters_)
        return model

    def _fit(self, training: Training, like: Parameters | None = None) -> None:
        options = self.checked_options()
        if has_free_spline(options):
            options = replace(options, hot_spots_above=top_of_background(training.intervals))
        with single_threaded_blas():
            linear = LearnedDrift.linear(training)
            parameters, field = options.fitted(linear.applied(), like)
            drift = linear.with_learner(self.learner, field)
            if drift is not linear:
                parameters, field = options.fitted(drift.applied(), parameters)
            parts = fit_parts(options, parameters, field)
            notes = fit_notes(options, parameters, field) + _notes(self.learner, drift, parts)
        self.set_fitted_parts(drift, parts, None, notes)


def _notes(learner: Any, drift: LearnedDrift, parts: Sequence[Part]) -> list[str]:
    notes: list[str] = []
    if drift.shrunk:
        notes.append(
            Note(
                f"The {len(drift.training.drift.terms)} drift terms are many for these samples, so "
                "ridge regression shrinks them into one.",
                "shrunk drift",
            )
        )
    if drift.learner:
        notes.append(Note("The drift has a learned, non-linear term.", "learned drift"))
    elif learner not in ("auto", None):
        text = "The learner adds nothing to the prediction of held-out samples, and is left out."
        notes.append(Note(text, "learned drift"))
    for part in parts[1:]:
        share = part.count / sum(own.count for own in parts)
        text = (
            f"The values above {part.level:g} stand apart, and are modelled as hot spots with a "
            "source of their own."
            if part.hot_spots
            else f"A second field, fitted to the values above {part.level:g}, has a weight of "
            f"{share:.0%} in the model."
        )
        notes.append(Note(text, "second field"))
    return notes
