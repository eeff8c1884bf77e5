"""Kriging without some of the samples, in closed form.

Write the inverse of the bordered kriging matrix as ``[[Q, B], [Bᵀ, -Σ]]``, and let a = Qz. If a
target has the weights λ in the full system, then removing the samples S changes its mean by
``-λ_Sᵀ Q_SS⁻¹ a_S`` and its variance by ``+λ_Sᵀ Q_SS⁻¹ λ_S`` (Dubrule 1983, for λ = e_i). With
``Q_SS = LLᵀ``, these are running sums over the rows of ``L⁻¹λ_S`` and ``L⁻¹a_S``, so one factor
gives the answer for the first k samples of S, for every k at once.

Targets lie on a sample j, with a drift that may differ from that sample's by δ. If its error
variance is v, their weights are ``λ = e_j - v Q e_j + Bδ``.
"""

import numpy as np
from scipy import linalg

from geostat_assess.solvers.dense import DenseSystem

# If a sample's pivot is below this share of its precision, removing it makes the drift singular.
_SINGULAR = 1e-7


class Removal:
    """Predictions of one dense system without any chosen samples, from a single inversion."""

    def __init__(self, system: DenseSystem) -> None:
        self._observations = system.observations
        whitener = system.whitener.matrix()
        projected = whitener.T @ system.trend.basis
        self._precision = whitener.T @ whitener
        self._floor = _SINGULAR * self._precision.diagonal()
        self._precision -= projected @ projected.T
        self._border = system.trend.estimator().T
        self._root = system.trend.root
        self._dual, self._coefficients = system.dual(self._observations.values)

    def predict(
        self,
        removed: np.ndarray,
        counts: np.ndarray,
        at: np.ndarray,
        drift: np.ndarray,
        which: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances of targets, without the first `counts` of the samples `removed`.

        Target t lies on the sample ``at[t]`` and has ``drift[t]``. `which` lists the targets wanted
        at each of the counts, as (counts, m). Where the rest cannot estimate the drift, the
        answer is NaN.
        """
        lower = self._factor(removed)
        removed = removed[: len(lower)]
        change, noise = drift - self._observations.drift[at], self._observations.noise[at]
        weights = (removed[:, None] == at) + self._border[removed] @ change.T
        weights -= self._precision[removed[:, None], at] * noise
        solved = np.c_[weights, self._dual[removed]]
        if len(lower):
            solved = linalg.lapack.dtrtrs(lower, solved, lower=True)[0]
        mean = self._observations.values[at] - noise * self._dual[at] + change @ self._coefficients
        variance = noise * (
            1 - noise * self._precision[at, at] + 2 * np.sum(self._border[at] * change, axis=1)
        )
        variance += np.sum((change @ self._root) ** 2, axis=1)
        beyond = np.full((1, len(at)), np.nan)
        means = np.concatenate([mean - np.cumsum(solved[:, :-1] * solved[:, -1:], axis=0), beyond])
        variances = np.concatenate([variance + np.cumsum(solved[:, :-1] ** 2, axis=0), beyond])
        rows = np.minimum(counts - 1, len(lower))[:, None]
        return means[rows, which], variances[rows, which]

    def _factor(self, removed: np.ndarray) -> np.ndarray:
        """L, for the samples up to the first whose removal would make the drift singular."""
        block = self._precision[removed[:, None], removed]
        lower, failed = linalg.lapack.dpotrf(block, lower=True)
        regular = lower.diagonal() ** 2 > self._floor[removed]
        regular[failed - 1 if failed else len(regular) :] = False
        size = len(regular) if regular.all() else int(regular.argmin())
        if failed and size:  # a failed factorisation need not have finished its earlier rows
            return linalg.lapack.dpotrf(block[:size, :size], lower=True)[0]
        return lower[:size, :size]
