"""Choose sites one by one, each for what it adds to those before it.

For the designation, a site's merit is the fall in the expected Brier score Σ p(1 - p). Take a point
with the normal score a, of whose variance the earlier sites explain the share r. Explaining a
little more, δ, lowers its expected p(1 - p) in proportion to ``δ exp(-a²/(1 + r)) / √(1 - r²)``.
"""

import numpy as np
import pandas as pd
from scipy.linalg.blas import sger

from geostat_assess.model.random_field import RandomField
from geostat_assess.model.target_errors import TargetErrors
from geostat_assess.planning.intervals import ShareIntervals
from geostat_assess.planning.land import LandPoints, Patch, stacked
from geostat_assess.planning.updating import Knowledge
from geostat_assess.samples.table import coordinates


def choose_sites(
    model: RandomField,
    points: LandPoints,
    candidates: pd.DataFrame,
    count: int,
    widths: np.ndarray | None,
) -> np.ndarray:
    """The positions of the best `count` candidates, in the order in which they were chosen.

    If `widths` holds the present widths of the zones' intervals, the aim is to narrow those.
    Otherwise it is to lower the Brier score.
    """
    errors = model.target_errors(stacked([points.table, candidates]))
    locations = coordinates(candidates)
    each = zip(points.patches, points.by_patch(locations), points.around(locations), strict=True)
    windows = [_Window(points, errors, *own) for own in each]
    intervals = None
    if widths is not None:
        intervals = ShareIntervals.of(widths, len(model.locations_), points, errors)
    merits = np.empty(len(candidates))
    changed = windows
    chosen: list[int] = []
    for _ in range(count):
        for window in changed:
            merits[window.sites] = window.merits(intervals)
        merits[chosen] = -np.inf
        chosen.append(int(merits.argmax()))
        target = len(points) + chosen[-1]
        changed = [window for window in windows if target in window.targets]
        near = np.unique(np.concatenate([window.targets for window in changed]))
        correlations = np.zeros(len(points) + len(candidates))
        correlations[near] = errors.correlation(near, np.array([target]))[:, 0]
        update = np.zeros(len(points))
        for window in changed:
            update[window.patch.own] = window.add(target, correlations)
        intervals = intervals and intervals.after(update)
    return np.array(chosen)


class _Window:
    """A patch of land with its candidates, and the points and candidates around it.

    The targets of `errors` are all points, followed by all candidates.
    """

    def __init__(
        self,
        points: LandPoints,
        errors: TargetErrors,
        patch: Patch,
        sites: np.ndarray,
        around: np.ndarray,
    ) -> None:
        self.patch = patch
        self.sites = sites
        self.targets = np.r_[patch.informed, len(points) + around]
        self._points = points
        self._knowledge = Knowledge(len(self.targets))
        self._at_sites = self.targets.searchsorted(len(points) + sites)
        self._at_points = slice(len(patch.informed))
        self._covariances = np.empty((len(patch.informed), len(sites)), np.float32, order="F")
        if len(sites):
            self._covariances[:] = errors.correlation(patch.informed, len(points) + sites)

    def add(self, target: int, correlations: np.ndarray) -> np.ndarray:
        """Add a sample, given its correlations with all targets. Return u at the patch's points."""
        update = self._knowledge.add(self.targets.searchsorted(target), correlations[self.targets])
        if len(self.sites):
            at_points, at_sites = update[self._at_points], update[self._at_sites]
            sger(-1.0, at_points, at_sites, a=self._covariances, overwrite_a=True)
        return update[self.targets.searchsorted(self.patch.own)]

    def merits(self, intervals: ShareIntervals | None) -> np.ndarray:
        """How far a sample at each site would narrow the intervals, or lower the Brier score."""
        informed = self.patch.informed
        variances = self._knowledge.variances(self._at_sites)
        if intervals is not None:
            return intervals.narrowing(informed, self._covariances, variances)
        explained = self._knowledge.explained[self._at_points]
        slopes = np.exp(-(self._points.scores[informed] ** 2) / (1 + explained))
        slopes *= self._points.stakes[informed] / np.sqrt(1 - explained**2)
        # Single precision is twice as fast, and needs numbers that are not tiny.
        scale = slopes.max() or 1.0
        return (slopes / scale).astype(np.float32) @ self._covariances**2 / variances * scale
