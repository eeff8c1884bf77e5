"""Predictive distributions: the probability distribution of the value at each target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.errors import InputError, require_threshold
from geostat_assess.parallel import slices

# The CRPS is an integral over the quantiles, taken at evenly spaced normal scores.
_LEVELS = ndtr(np.linspace(-4.47, 4.47, 150))
_WIDTHS = np.diff(ndtr(np.linspace(-4.5, 4.5, 151)))
_TARGETS_AT_ONCE = 512


class Distribution(ABC):
    """A probability distribution in data units at each of some targets."""

    @abstractmethod
    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each target."""

    @abstractmethod
    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        """The probabilities of a value above each threshold: (thresholds, targets)."""

    @abstractmethod
    def quantiles(self, probabilities: Any) -> np.ndarray:
        """The values that are not exceeded with these probabilities: (targets, probabilities)."""

    @abstractmethod
    def take(self, targets: np.ndarray | slice) -> "Distribution":
        """The distribution at some of the targets."""

    def exceedance(self, threshold: float) -> np.ndarray:
        """The probability of a value above the threshold at each target."""
        require_threshold(threshold)
        return self.exceedances([threshold])[0]

    def summary(self, thresholds: Sequence[float], n_jobs: int | None = None) -> np.ndarray:
        """The mean, the standard deviation and then the `exceedances`, as rows of one array."""
        return np.r_[self.moments(n_jobs), self.exceedances(thresholds)]

    def crps(self, observed: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score of each observed value, in data units."""
        scores = np.empty(len(observed))
        for part in slices(len(observed), _TARGETS_AT_ONCE):
            own = self if len(observed) <= _TARGETS_AT_ONCE else self.take(part)
            excess = own.quantiles(_LEVELS).T - observed[part]
            scores[part] = 2 * (_WIDTHS @ np.maximum(excess, 0) - (_WIDTHS * _LEVELS) @ excess)
        return scores


@dataclass(frozen=True)
class Normal(Distribution):
    """Normal distributions, as of a model that gives only a mean and a standard deviation."""

    mean: np.ndarray
    sd: np.ndarray

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        return self.mean, self.sd

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        return np.array([chance_above(threshold - self.mean, self.sd) for threshold in thresholds])

    def quantiles(self, probabilities: Any) -> np.ndarray:
        return self.mean[:, None] + self.sd[:, None] * ndtri(checked_levels(probabilities))

    def take(self, targets: np.ndarray | slice) -> "Normal":
        return Normal(self.mean[targets], self.sd[targets])


@dataclass(frozen=True)
class Joined(Distribution):
    """Distributions that each cover some of the targets, such as one for each stratum."""

    parts: Sequence[Distribution]
    rows: Sequence[np.ndarray]  # the targets of each part, in rising order

    def moments(self, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = self._in_order(lambda part: np.array(part.moments(n_jobs)))
        return mean, sd

    def exceedances(self, thresholds: Sequence[float]) -> np.ndarray:
        return self._in_order(lambda part: part.exceedances(thresholds))

    def summary(self, thresholds: Sequence[float], n_jobs: int | None = None) -> np.ndarray:
        return self._in_order(lambda part: part.summary(thresholds, n_jobs))

    def quantiles(self, probabilities: Any) -> np.ndarray:
        return self._in_order(lambda part: part.quantiles(probabilities).T).T

    def take(self, targets: np.ndarray | slice) -> "Joined":
        chosen = np.arange(sum(map(len, self.rows)))[targets]
        places = [np.flatnonzero(np.isin(chosen, rows)) for rows in self.rows]
        each = zip(self.parts, self.rows, places, strict=True)
        return Joined([part.take(rows.searchsorted(chosen[at])) for part, rows, at in each], places)

    def _in_order(self, ask: Callable[[Distribution], np.ndarray]) -> np.ndarray:
        return joined([ask(part) for part in self.parts], self.rows)


def joined(arrays: Sequence[np.ndarray], rows: Sequence[np.ndarray]) -> np.ndarray:
    """Merge arrays along their last axis, where ``arrays[i]`` holds the targets ``rows[i]``."""
    whole = np.empty((*arrays[0].shape[:-1], sum(map(len, rows))), arrays[0].dtype)
    for array, own in zip(arrays, rows, strict=True):
        whole[..., own] = array
    return whole


def chance_above(margin: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The probability that a normal error exceeds a margin, also where its sd is 0."""
    certain = np.where(margin < 0, np.inf, -np.inf)
    return ndtr(np.divide(-margin, sd, out=certain, where=sd > 0))


def checked_levels(probabilities: Any) -> np.ndarray:
    """The probabilities of some quantiles as an array. Each must lie between 0 and 1."""
    levels = np.atleast_1d(np.asarray(probabilities, dtype=float))
    if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
        raise InputError(
            f"quantiles must lie between 0 and 1, such as [0.05, 0.95], not {probabilities!r}."
        )
    return levels
