"""What new samples would tell about some targets, whatever their values turn out to be.

The errors are in units of their present standard deviations, so their covariances C start as
correlations. A sample at target j explains the share u² of each error's variance, with
``u = C[:, j] / √C[j, j]``, and leaves the covariances ``C - uuᵀ``.

Each patch of land is updated on its own, with the new samples around it, as in a moving window.
One update for all land, cut off at a distance, would let its errors grow from sample to sample.
"""

import numpy as np

# A share of the variance that no sample explains. It keeps rounding errors from being magnified
# at a site that earlier ones have all but determined.
_UNEXPLAINED = 1e-3


class Knowledge:
    """Keeps track of how much of the error variance at `count` targets new samples explain."""

    def __init__(self, count: int) -> None:
        self.explained = np.zeros(count)  # the share of each variance
        self._updates = np.empty((0, count), np.float32)

    def variances(self, targets: np.ndarray | int) -> np.ndarray:
        """The share of the variance that is left at some targets."""
        return 1 + _UNEXPLAINED - self.explained[targets]

    def add(self, target: int, correlations: np.ndarray) -> np.ndarray:
        """Add a sample, given its present correlations with all targets, and return u."""
        update = correlations - self._updates[:, target] @ self._updates
        update /= np.sqrt(self.variances(target))
        # Correlations from realisations are noisy, and could explain more variance than is left.
        most = np.sqrt((1 - _UNEXPLAINED - self.explained).clip(0))
        update = update.clip(-most, most).astype(np.float32)
        self.explained += update**2
        self._updates = np.vstack([self._updates, update])
        return update
