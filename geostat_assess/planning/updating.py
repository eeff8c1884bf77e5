"""What new samples would tell about the land, whatever their values turn out to be.

The errors are in units of their present standard deviations, so their covariances C start as
correlations. A sample at site j explains the share u² of each error's variance, with
``u = C[:, j] / √C[j, j]``, and leaves the covariances ``C - uuᵀ``.
"""

import copy
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import sger

from geostat_assess.model.target_errors import TargetErrors
from geostat_assess.planning.land import LandPoints

# A share of the variance that no sample explains. It keeps rounding errors from being magnified
# at a site that earlier ones have all but determined.
_UNEXPLAINED = 1e-3


class Block(NamedTuple):
    """The covariances of the sites of one patch with the points, and then the sites, around it."""

    sites: np.ndarray
    points: np.ndarray
    targets: np.ndarray  # `points`, and then the sites around, which are numbered after all points
    covariances: np.ndarray  # (sites, targets)

    @property
    def with_points(self) -> np.ndarray:
        """The (sites, points) covariances."""
        return self.covariances[:, : len(self.points)]


class Knowledge:
    """The errors at the land's points and at possible sites, as samples are added at those sites.

    The targets of `errors` are the points, followed by the (n, 2) `sites`.
    """

    def __init__(self, points: LandPoints, sites: np.ndarray, errors: TargetErrors) -> None:
        self._first_site = len(points)
        self._explained = np.zeros(len(points) + len(sites))
        self._block_of = np.empty(len(sites), dtype=int)
        self.blocks: list[Block] = []
        nearest = points.nearest(sites)
        for patch, own in zip(points.patches, points.by_patch(sites), strict=True):
            if len(own):
                around = np.flatnonzero(np.isin(nearest, patch.informed, kind="table"))
                targets = np.r_[patch.informed, len(points) + around]
                covariances = errors.correlation(targets, len(points) + own).T
                self._block_of[own] = len(self.blocks)
                self.blocks.append(
                    Block(own, patch.informed, targets, np.array(covariances, "f4", order="C"))
                )

    @property
    def explained(self) -> np.ndarray:
        """The share of the variance at each point that the added samples explain."""
        return self._explained[: self._first_site]

    def variances(self, sites: np.ndarray | int) -> np.ndarray:
        """The share of the variance that is left at some sites."""
        return 1 + _UNEXPLAINED - self._explained[self._first_site + sites]

    def add(self, site: int) -> tuple[np.ndarray, list[Block]]:
        """Add a sample. Return u at each point, and the blocks that have changed."""
        block = self.blocks[self._block_of[site]]
        column = block.covariances[block.sites.searchsorted(site)] / np.sqrt(self.variances(site))
        # Covariances that are simulated, or cut off at a distance, can claim more than is left.
        most = np.sqrt((1 - _UNEXPLAINED - self._explained[block.targets]).clip(0))
        update = np.zeros(len(self._explained), np.float32)
        update[block.targets] = column.clip(-most, most)
        self._explained += update**2
        around = block.targets[len(block.points) :] - self._first_site
        changed = [self.blocks[number] for number in np.unique(self._block_of[around])]
        for other in changed:
            at_sites = update[self._first_site + other.sites]
            sger(-1.0, update[other.targets], at_sites, a=other.covariances.T, overwrite_a=True)
        return update[: self._first_site], changed

    def copy(self) -> "Knowledge":
        """The same knowledge, to which other samples can be added."""
        return copy.deepcopy(self)
