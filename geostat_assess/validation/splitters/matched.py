"""The splitter whose folds resemble a map."""

from typing import Any

import numpy as np

from geostat_assess.validation.distances import prediction_distances
from geostat_assess.validation.splitters.blocks import Partition
from geostat_assess.validation.splitters.groups import Units
from geostat_assess.validation.splitters.knndm import matched_folds


class MatchedFolds(Partition):
    """Folds whose test-to-training distances resemble those of the map (kNNDM).

    Of random folds and clusterings from coarse to fine, it takes the one nearest to the map's
    prediction distances in Wasserstein distance, after Linnenbrink et al. (2024).

    Parameters
    ----------
    targets : Dataset, polygons, DataFrame or array of shape (m, 2)
        The grid or the area to be mapped, or the points to be predicted, in the samples' CRS.
        Polygons are a Shapely geometry, a GeoSeries or a GeoDataFrame.
    n_splits, seed : int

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

    def _assign(self, units: Units) -> np.ndarray:
        wanted = prediction_distances(units.points, self.targets)
        rng = np.random.default_rng(self.seed)
        return matched_folds(units.points, units.of_row, units.centres, wanted, self.n_splits, rng)
