"""Folds that test a model at the distances over which the map must predict."""

from typing import Any

import numpy as np

from geostat_assess.validation.distances import prediction_distances
from geostat_assess.validation.splitters.blocks import Partition
from geostat_assess.validation.splitters.groups import HeldOutGroups
from geostat_assess.validation.splitters.knndm import matched_folds


class MatchedFolds(Partition):
    """Folds whose test-to-training distances resemble the map's prediction distances (kNNDM).

    The candidates are random folds and clusterings from coarse to fine. The chosen one has the
    smallest Wasserstein distance between the two distributions of distances.

    Parameters
    ----------
    targets : Dataset, polygons, DataFrame or array of shape (m, 2)
        The grid or the area to be mapped, or the points to be predicted, in the samples' CRS.
        Polygons are a Shapely geometry, a GeoSeries or a GeoDataFrame.
    n_splits : int
        Number of folds, at least 2.
    seed : int
        Fixes the assignment to folds.

    References
    ----------
    Linnenbrink et al. (2024), on k-fold nearest-neighbour distance matching.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> cv = MatchedFolds(ga.datasets.load_meuse_grid(), n_splits=5)
    >>> len(list(cv.split(ga.datasets.load_meuse().X)))
    5
    """

    def __init__(self, targets: Any, n_splits: int = 10, seed: int = 0) -> None:
        super().__init__(n_splits, seed)
        self.targets = targets

    def __repr__(self) -> str:
        return f"MatchedFolds(n_splits={self.n_splits}, seed={self.seed})"

    def _assign(self, held_out: HeldOutGroups) -> np.ndarray:
        wanted = prediction_distances(held_out.points, self.targets)
        rng = np.random.default_rng(self.seed)
        return matched_folds(
            held_out.points, held_out.of_row, held_out.centres, wanted, self.n_splits, rng
        )
