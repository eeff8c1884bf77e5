"""How new samples would narrow the intervals of the zones' shares.

To first order, an error e at a point with the normal score a changes its probability by φ(a)·e. A
zone's share is thus a weighted sum of errors, and new samples explain a part of its variance.

The present interval comes from simulation. Its variance is larger than that of the sum, because it
includes the higher orders and the uncertainty of the parameters. That extra variance is assumed to
fall like the sum's variance or like 1/n for n samples, whichever is slower.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

from geostat_assess.model.target_errors import TargetErrors
from geostat_assess.parallel import slices
from geostat_assess.planning.land import LandPoints

_WIDTH = 2 * stats.norm.ppf(0.95)  # of a 90% interval, in standard deviations
# The higher orders always add variance, also where the simulated interval is too rough to show it.
_MOST_FIRST_ORDER = 0.9
_POINTS_AT_ONCE = 1_000


@dataclass(frozen=True)
class ShareIntervals:
    """The 90% intervals of the zones, of which the first is the whole area."""

    present: np.ndarray  # (zones,) widths
    first_order: np.ndarray  # (zones,): the share of the present variance that is the sum's
    # (zones, points): the weights of the errors, scaled so that each sum now has the variance 1.
    slopes: sparse.csc_array
    left: np.ndarray  # (zones,): the variance of the sum that the new samples leave
    sampled: int
    added: int = 0

    @classmethod
    def of(
        cls, widths: np.ndarray, sampled: int, points: LandPoints, errors: TargetErrors
    ) -> "ShareIntervals":
        """Start from the present `widths`, which rest on `sampled` locations.

        The targets of `errors` must begin with the `points`.
        """
        density = points.sizes * stats.norm.pdf(points.scores)
        sizes = (points.membership @ points.sizes).clip(1e-9)
        slopes = sparse.csc_array(points.membership * density / sizes[:, None])
        variances = np.zeros(len(widths))
        for patch in points.patches:
            for part in slices(len(patch.own), _POINTS_AT_ONCE):
                own = patch.own[part]
                zones = np.unique(slopes[:, own].indices)
                covariances = _averaged(errors, points, patch.informed, own)
                sums = slopes[:, patch.informed][zones] @ covariances
                variances[zones] += np.sum(sums * slopes[:, own][zones].toarray(), axis=1)
        first_order = (variances * (_WIDTH / widths.clip(1e-9)) ** 2).clip(0, _MOST_FIRST_ORDER)
        scales = np.where(variances > 0, variances, np.inf) ** -0.5
        scaled = sparse.csc_array(slopes * scales[:, None])
        return cls(widths, first_order, scaled, np.ones(len(widths)), sampled)

    @property
    def widths(self) -> np.ndarray:
        """The expected widths."""
        return self._widths(np.arange(len(self.left)), self.left)

    def after(self, update: np.ndarray) -> "ShareIntervals":
        """The intervals after one more sample. `update` is its u, as updating.py defines it."""
        return replace(self, left=self.left - (self.slopes @ update) ** 2, added=self.added + 1)

    def narrowing(
        self, points: np.ndarray, covariances: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """For each site, how much a sample there would take off the sum of the intervals' widths.

        `covariances` has the shape (points, sites), and `variances` holds the error variance that
        is left at each site. The whole area's interval counts only if there are no zones.
        """
        slopes = self.slopes[:, points]
        zones = np.unique(slopes.indices)
        zones = zones[zones > 0] if len(self.present) > 1 else zones
        explained = (slopes[zones].astype(np.float32) @ covariances).T ** 2 / variances[:, None]
        left = self.left[zones]
        return np.sum(self._widths(zones, left) - self._widths(zones, left - explained), axis=1)

    def _widths(self, zones: np.ndarray, left: np.ndarray) -> np.ndarray:
        """The widths of some zones, if their sums have the variances `left`."""
        first_order = self.first_order[zones]
        rest = np.maximum(left, self.sampled / (self.sampled + self.added))
        return self.present[zones] * np.sqrt(first_order * left.clip(0) + (1 - first_order) * rest)


def _averaged(
    errors: TargetErrors, points: LandPoints, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The covariances of the mean errors of the cells that two sets of points stand for.

    The nugget averages out among those cells. So a point's variance is replaced by its highest
    covariance with another point, plus the rest of that variance divided by the number of cells.
    """
    covariances = errors.correlation(rows, columns)
    diagonal = rows.searchsorted(columns), np.arange(len(columns))
    covariances[diagonal] = 0
    shared = covariances.max(axis=0)
    covariances[diagonal] = shared + (1 - shared) / points.sizes[columns].clip(1)
    return covariances
