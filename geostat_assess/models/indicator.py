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
    """Ordinary kriging of whether the value exceeds each of a ladder of cutoffs.

    The probability at `threshold` is the kriged indicator, clipped to [0, 1]. Those at the other
    cutoffs use the same weights, and are put in order outwards from it. Between two cutoffs,
    values are distributed as the samples are.

    Parameters
    ----------
    threshold : float, optional
        The cutoff whose indicator the variogram describes. Default: the median.
    n_cutoffs : int
        Number of quantiles of the samples in the ladder.
    variogram, neighbors, radius, fit_method, n_jobs
        As in `OrdinaryKriging`, for the indicator.

    Attributes
    ----------
    threshold_ : float
    cutoffs_ : array
    kriging_ : OrdinaryKriging
    notes_ : list of str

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
        """Choose the cutoffs and fit the variogram of the indicator."""
        require_count("n_cutoffs", self.n_cutoffs)
        table, values, locations = self._samples(X, y)
        self._values, self._locations, self.notes_ = values, locations, []
        self.threshold_ = self._anchor(values)
        levels = np.linspace(0, 1, self.n_cutoffs + 2)[1:-1]
        # Every cutoff is a sample's value, so that no class between two of them is empty.
        anchor = values[values <= self.threshold_].max()
        ladder = np.union1d(np.quantile(values, levels, method="lower"), anchor)
        self.cutoffs_ = ladder[ladder < values.max()]
        self._indicators = np.array([locations.average(values > cut) for cut in self.cutoffs_])
        self._classes = np.searchsorted(self.cutoffs_, values)
        options = self.get_params(deep=False)
        del options["threshold"], options["n_cutoffs"]
        self.kriging_ = OrdinaryKriging(transform="none", **options)
        self.notes_ += self.kriging_.fit(table, 1.0 * (values > self.threshold_)).notes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the local distribution (the E-type estimate)."""
        return self._expectation(self.named(X), self._values)

    def predict_exceedance(self, X: Any, threshold: float) -> np.ndarray:
        """The probability that the value at each target is above `threshold`."""
        require_threshold(threshold)
        return self._expectation(self.named(X), self._values > threshold).clip(0, 1)

    def _anchor(self, values: np.ndarray) -> float:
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
        """The mean of a function of the value, given at the samples, at each target."""
        points = coordinates(table)
        means = np.bincount(self._classes, outcomes) / np.bincount(self._classes)
        result = in_pieces(
            lambda rows: means[0] + np.diff(means) @ self._ladder(points[rows]),
            len(points),
            max(len(means), 64),
        )
        location = find_points(points, self.locations_)
        return np.where(location < 0, result, self._locations.average(outcomes)[location])

    def _ladder(self, points: np.ndarray) -> np.ndarray:
        """The (cutoffs, targets) probabilities of exceedance, in order."""
        negated = np.zeros((len(self.cutoffs_), len(points)))
        system = self.kriging_.field_.system
        weights = system.weights(points, np.ones((len(points), 1)), self.n_jobs)
        with single_threaded_blas():
            weights.subtract(self._indicators, negated)
        ladder = (-negated).clip(0, 1)
        anchor = np.searchsorted(self.cutoffs_, self.threshold_, side="right") - 1
        # Moving windows apply their weights to many vectors in single precision only.
        ladder[anchor] = self.kriging_.predict(points).clip(0, 1)
        ladder[anchor:] = np.minimum.accumulate(ladder[anchor:])
        ladder[anchor::-1] = np.maximum.accumulate(ladder[anchor::-1])
        return ladder
