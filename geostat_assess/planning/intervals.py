"""How new samples would narrow the intervals of the zones' shares.

To first order, an error e at a point with the normal score a changes its probability by φ(a)·e. A
zone's share is thus a weighted sum of errors, and new samples explain a part of its variance. The
present interval, which comes from simulation, is narrowed as the standard deviation of that sum is.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from geostat_assess.model.target_errors import TargetErrors
from geostat_assess.parallel import slices
from geostat_assess.planning.land import LandPoints

_POINTS_AT_ONCE = 1_000
_LEAST_LEFT = 0.01  # share of the variance; the first order says nothing about less


@dataclass(frozen=True)
class ShareIntervals:
    """The widths of the intervals, of which the first is that of the whole area."""

    present: np.ndarray  # (zones,)
    # (zones, points): the weights of the errors, scaled so that each sum now has the variance 1.
    slopes: sparse.csc_array
    left: np.ndarray  # (zones,): the variance that the new samples leave

    @classmethod
    def of(cls, widths: np.ndarray, points: LandPoints, errors: TargetErrors) -> "ShareIntervals":
        """The present `widths`. The first targets of `errors` are the points."""
        density = points.sizes * np.exp(-(points.scores**2) / 2)
        slopes = sparse.csc_array(points.membership * density)
        variances = np.zeros(len(widths))
        for patch in points.patches:
            for part in slices(len(patch.own), _POINTS_AT_ONCE):
                own = patch.own[part]
                zones = np.unique(slopes[:, own].indices)
                sums = slopes[:, patch.informed][zones] @ _averaged(
                    errors, points, patch.informed, own
                )
                variances[zones] += np.sum(sums * slopes[:, own][zones].toarray(), axis=1)
        scales = np.where(variances > 0, variances, np.inf) ** -0.5
        return cls(widths, sparse.csc_array(slopes * scales[:, None]), np.ones(len(widths)))

    @property
    def widths(self) -> np.ndarray:
        """The expected widths."""
        return self.present * np.sqrt(self.left)

    def after(self, update: np.ndarray) -> "ShareIntervals":
        """The intervals with one more sample, given what `Knowledge.add` returned for it."""
        return replace(self, left=(self.left - (self.slopes @ update) ** 2).clip(_LEAST_LEFT))

    def narrowing(
        self, points: np.ndarray, covariances: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """By how much a sample at each of some sites would narrow the intervals, in sum.

        The sites have these (sites, points) `covariances` with some points, and these `variances`.
        The whole area counts only if there are no zones.
        """
        slopes = self.slopes[:, points]
        zones = np.unique(slopes.indices)
        zones = zones[zones > 0] if len(self.present) > 1 else zones
        explained = (slopes[zones].astype(np.float32) @ covariances.T) ** 2 / variances
        left = (self.left[zones, None] - explained).clip(_LEAST_LEFT)
        return self.present[zones] @ (np.sqrt(self.left[zones, None]) - np.sqrt(left))


def _averaged(
    errors: TargetErrors, points: LandPoints, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The covariances of the mean errors of the cells that two sets of points stand for.

    The nugget averages out among those cells. So a point's covariance with itself is that with its
    closest relative, plus the rest of its variance divided by the number of cells.
    """
    covariances = errors.correlation(rows, columns)
    diagonal = rows.searchsorted(columns), np.arange(len(columns))
    covariances[diagonal] = 0
    shared = covariances.max(axis=0)
    covariances[diagonal] = shared + (1 - shared) / points.sizes[columns].clip(1)
    return covariances
