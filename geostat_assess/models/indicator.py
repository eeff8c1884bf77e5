"""Indicator kriging (Journel 1983) with one variogram for all cutoffs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_count, require_threshold
from geostat_assess.kriging.estimators import OrdinaryKriging
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.parallel import single_threaded_blas
from geostat_assess.samples.locations import find_points
from geostat_assess.samples.table import coordinates


class IndicatorKriging(SpatialRegressor):
    """Ordinary kriging of the indicators of exceeding a series of cutoffs.

    The probability of exceeding `threshold` is the kriged indicator, clipped to [0, 1]. The other
    cutoffs use the same kriging weights. Their order relations are corrected outwards from
    `threshold`, so that the probability never rises with the cutoff. Between two cutoffs, the
    local distribution follows that of the samples.

    Parameters
    ----------
    threshold : float, optional
        The cutoff to whose indicator the variogram is fitted, in the units of `y`. Default: the
        median, which is also used if all samples lie on one side of the threshold.
    n_cutoffs : int
        Number of sample quantiles that serve as cutoffs.
    variogram : "auto", family name, list of names, Variogram or GSTools model
        The variogram of the indicator, as in `OrdinaryKriging`.
    neighbors : int, "auto", or None (or "all")
        Number of nearest samples for each prediction, as in `OrdinaryKriging`. None uses all.
    radius : float, optional
        Use only samples within this distance, in the units of the coordinates.
    fit_method : {"matheron", "cressie", "reml"}
        Weighted least squares on that empirical variogram, or restricted maximum likelihood.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Attributes
    ----------
    threshold_ : float
        The cutoff that the variogram was fitted for.
    cutoffs_ : array
        The distinct cutoffs, in ascending order.
    kriging_ : OrdinaryKriging
        The fitted model of the indicator at ``threshold_``.
    notes_ : list of str
        What was decided during the fit, and any warnings.

    References
    ----------
    Journel (1983).

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = IndicatorKriging(threshold=500).fit(meuse.X, meuse.y)
    >>> model.predict_exceedance(meuse.X[:4], 500)
    array([1., 1., 1., 0.])
    """

    def __init__(
        self,
        threshold: float | None = None,
        *,
        n_cutoffs: int = 50,
        variogram: Any = "auto",
        neighbors: int | str | None = "auto",
        radius: float | None = None,
        fit_method: str = "matheron",
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.n_cutoffs = n_cutoffs
        self.variogram = variogram
        self.neighbors = neighbors
        self.radius = radius
        self.fit_method = fit_method
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the cutoffs and fit the variogram of the indicator.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        require_count("n_cutoffs", self.n_cutoffs)
        table, values, locations = self._samples(X, y)
        self._values = values
        self._locations = locations
        self.notes_ = []
        self.threshold_ = self._variogram_threshold(values)
        levels = np.linspace(0, 1, self.n_cutoffs + 2)[1:-1]
        # Every cutoff is a sample's value, so that no class between two of them is empty.
        anchor = values[values <= self.threshold_].max()
        cutoffs = np.union1d(np.quantile(values, levels, method="lower"), anchor)
        self.cutoffs_ = cutoffs[cutoffs < values.max()]
        self._indicators = np.array([locations.average(values > cut) for cut in self.cutoffs_])
        self._classes = np.searchsorted(self.cutoffs_, values)
        options = self.get_params(deep=False)
        del options["threshold"], options["n_cutoffs"]
        self.kriging_ = OrdinaryKriging(transform="none", **options)
        self.notes_ += self.kriging_.fit(table, 1.0 * (values > self.threshold_)).notes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean of the local distribution (the E-type estimate).

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        return self._expectation(self.named(X), self._values)

    def predict_exceedance(self, X: Any, threshold: float) -> np.ndarray:
        """Predict the probability that the value at each target is above a threshold.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.
        threshold : float
            In the units of `y`. It need not be the threshold that the model was fitted for.

        Returns
        -------
        array of shape (n_targets,)
            The probabilities, from 0 to 1.
        """
        require_threshold(threshold)
        return self._expectation(self.named(X), self._values > threshold).clip(0, 1)

    def _variogram_threshold(self, values: np.ndarray) -> float:
        """The threshold if it has samples on both sides, and otherwise the median."""
        if self.threshold is not None:
            require_threshold(self.threshold)
            if values.min() <= self.threshold < values.max():
                return float(self.threshold)
            self.notes_.append(
                f"All samples lie on one side of {self.threshold:g}, so the variogram is that of "
                "the indicator at the median."
            )
        below_top = values[values < values.max()]
        if not len(below_top):
            raise InputError(
                f"y is {values[0]:g} in all {len(values):,} samples, so no indicator varies. "
                "Indicator kriging needs more than 1 sample value."
            )
        return float(min(np.median(values), below_top.max()))

    def _expectation(self, table: pd.DataFrame, outcomes: np.ndarray) -> np.ndarray:
        """Return the local expectation, at each target, of a function of the value.

        `outcomes` holds that function at the samples.
        """
        points = coordinates(table)
        means = np.bincount(self._classes, outcomes) / np.bincount(self._classes)
        result = in_pieces(
            lambda rows: means[0] + np.diff(means) @ self._cutoff_probabilities(points[rows]),
            len(points),
            max(len(means), 64),
        )
        location = find_points(points, self.locations_)
        return np.where(location < 0, result, self._locations.average(outcomes)[location])

    def _cutoff_probabilities(self, points: np.ndarray) -> np.ndarray:
        """Return the (cutoffs, targets) exceedance probabilities, corrected for order."""
        negated = np.zeros((len(self.cutoffs_), len(points)))
        system = self.kriging_.field_.system
        weights = system.weights(points, np.ones((len(points), 1)), self.n_jobs)
        with single_threaded_blas():
            weights.subtract(self._indicators, negated)
        probabilities = (-negated).clip(0, 1)
        anchor = np.searchsorted(self.cutoffs_, self.threshold_, side="right") - 1
        # With a moving window the weights above are applied in single precision, so the
        # probability at the threshold itself is kriged again in double precision.
        probabilities[anchor] = self.kriging_.predict(points).clip(0, 1)
        probabilities[anchor:] = np.minimum.accumulate(probabilities[anchor:])
        probabilities[anchor::-1] = np.maximum.accumulate(probabilities[anchor::-1])
        return probabilities
