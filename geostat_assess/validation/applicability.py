"""Find the land that lies beyond the samples, in distance or in its covariates.

Held-out samples show how well a model predicts at places that are about as far from the other
samples as they are. They say nothing about places that are much farther, on the ground or in the
space of the covariates (Meyer and Pebesma 2021).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells
from geostat_assess.model.random_field import RandomField
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.table import COORDINATES, coordinates, is_categorical

# In a random survey, 0.2% of the land is farther from a sample than this quantile of the distances
# to this neighbour. The first neighbour would understate the spacing of wells that stand in pairs.
_NEIGHBOR = 3
_SPACING_QUANTILE = 0.95
_FEWEST_NESTS = 20
# A random survey leaves at most about 2% of the land beyond this quantile of the dissimilarities.
_DISSIMILARITY_QUANTILE = 0.98
# A smaller difference, in standard deviations of the most important covariate, is never too large.
_MARGIN = 0.5
_IMPORTANCE_SAMPLES = 100
_MOST_HELD_OUT = 2_000


def applicability(model: RandomField, grid: xr.Dataset) -> xr.DataArray:
    """Map where a model applies, and where the land lies beyond its samples.

    A cell lies beyond the samples if any of these holds:

    - It is farther from the nearest sample than 95% of the samples are from their third nearest.
    - Its covariates differ more from those of the most similar sample than is so for 98% of the
      samples themselves, and by more than half a standard deviation.
    - A covariate is more than half a standard deviation outside its sampled range, or is a
      category that no sample has.

    Each covariate is weighted by its effect on the predictions, relative to the strongest one.

    Parameters
    ----------
    model : RandomField
        A fitted model that can be simulated, such as any kriging model.
    grid : xarray.Dataset
        From `make_grid` or `read_grid`, with a variable for each covariate of the model.

    Returns
    -------
    DataArray of shape (y, x)
        1 where the model applies, 0 where it does not, and NaN in cells that are not assessed.

    References
    ----------
    Meyer and Pebesma (2021), Predicting into unknown space? Estimating the area of applicability of
    spatial prediction models.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(drift=["sqrt_dist"]).fit(meuse.X, meuse.y)
    >>> round(float(ga.applicability(model, ga.datasets.load_meuse_grid()).mean()), 2)
    0.97
    """
    domain = SampledDomain.of(model)
    cells = Cells.of(grid, model)
    tiles = cells.map(SampledDomain.contains, (domain,), "Checking where the map applies")
    layers = ((rows, inside[None]) for rows, inside in tiles)
    return cells.rasters(layers, ["applicability"], np.float32)["applicability"]


@dataclass(frozen=True)
class Vicinity:
    """All points within `reach` of a sample, in a space of any dimension."""

    tree: KDTree
    reach: float

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each of (dimensions, n) points lies in the vicinity.

        The points are sorted into small boxes, and the tree is searched for one point of each. By
        the triangle inequality, that settles all others that are not near the vicinity's edge.
        """
        side = self.reach / 2
        box = np.zeros(points.shape[1], dtype=np.int64)
        for axis in points:  # an overflow only merges boxes, which costs time but no accuracy
            box = box * 1_000_003 + np.floor(axis / side).astype(np.int64)
        box, distinct = pd.factorize(box)
        pilots = np.empty(len(distinct), dtype=int)
        pilots[box] = np.arange(len(box))
        slack = (self.reach - self._distances(points[:, pilots], 2 * self.reach))[box]
        offset = sum((axis - axis[pilots][box]) ** 2 for axis in points)
        inside = slack >= 0
        open_ = np.flatnonzero(offset > slack**2)
        inside[open_] = self._distances(points[:, open_], 1.001 * self.reach) <= self.reach
        return inside

    def _distances(self, points: np.ndarray, largest: float) -> np.ndarray:
        return np.minimum(self.tree.query(points.T, distance_upper_bound=largest)[0], largest)


@dataclass(frozen=True)
class CovariateSpace:
    """The covariates as coordinates, standardised and weighted by their importance."""

    scales: dict[str, float]
    categories: dict[str, Drift]

    @classmethod
    def of(cls, model: RandomField, samples: pd.DataFrame, spacing: float) -> "CovariateSpace":
        """The space of the covariates that a model reads."""
        needs = model.needs()
        names = needs.covariates(samples.columns)
        known = [*needs.drifts, *([needs.strata] if needs.strata else [])]
        categories = {
            name: Drift.of_levels(samples[name])
            for name in names
            if is_categorical(samples[name]) or any(name in drift.levels for drift in known)
        }
        scales = {}
        for name, weight in _importance(model, samples, names, spacing).items():
            # Two categories differ in two indicators, and count as one standard deviation apart.
            spread = np.sqrt(2) if name in categories else samples[name].astype(float).std()
            if weight > 0 and spread > 0:
                scales[name] = weight / spread
        return cls(scales, categories)

    def positions(self, table: pd.DataFrame) -> np.ndarray:
        """The (dimensions, rows) coordinates. Each category has a dimension of its own."""
        axes = []
        for name, scale in self.scales.items():
            if known := self.categories.get(name):
                codes = known.codes(table[name])
                axes += [scale * (codes == code) for code in range(len(known.levels[name]))]
            else:
                axes.append(scale * table[name].to_numpy(dtype=float))
        return np.reshape(axes, (len(axes), len(table)))


@dataclass(frozen=True)
class SampledDomain:
    """The places and the covariates that the samples of a model represent."""

    ground: Vicinity
    space: CovariateSpace
    similar: Vicinity | None  # in that space; None without covariates

    @classmethod
    def of(cls, model: RandomField) -> "SampledDomain":
        """The domain of a fitted model."""
        if not isinstance(model, RandomField):
            raise InputError(
                f"model must be a fitted kriging model or RandomField, not {type(model).__name__}."
            )
        check_is_fitted(model)
        samples = model.survey_.table_of().drop_duplicates(COORDINATES)
        points = coordinates(samples)
        ground = Vicinity(KDTree(points), _spacing(points))
        space = CovariateSpace.of(model, samples, ground.reach)
        if not space.scales:
            return cls(ground, space, None)
        tree = KDTree(space.positions(samples).T)
        held_out = tree.data[:: -(-tree.n // _MOST_HELD_OUT)]
        usual = np.quantile(tree.query(held_out, [2])[0], _DISSIMILARITY_QUANTILE)
        distinct = KDTree(np.unique(tree.data, axis=0))
        return cls(ground, space, Vicinity(distinct, max(float(usual), _MARGIN)))

    def contains(self, table: pd.DataFrame) -> np.ndarray:
        """Whether the model applies at each row of a table with x, y and the covariates."""
        inside = self.ground.contains(np.array([table[name] for name in COORDINATES], dtype=float))
        for name, known in self.space.categories.items():
            inside &= known.codes(table[name]) >= 0
        if self.similar:
            positions = self.space.positions(table)
            tree = self.similar.tree
            for axis, low, high in zip(positions, tree.mins, tree.maxes, strict=True):
                inside &= (axis >= low - _MARGIN) & (axis <= high + _MARGIN)
            inside &= self.similar.contains(positions)
        return inside


def _spacing(points: np.ndarray) -> float:
    """The distance between samples where they are sparse. A tight nest of wells counts as one."""
    if len(points) < 2:
        raise InputError("The model has samples at one location only, which represent no area.")
    side = np.ptp(points, axis=0).max() / np.sqrt(len(points)) / 5
    nests = points[np.unique(np.floor(points / side), axis=0, return_index=True)[1]]
    if len(nests) >= _FEWEST_NESTS:
        points = nests
    distances = KDTree(points).query(points, [min(_NEIGHBOR + 1, len(points))])[0]
    return float(np.quantile(distances, _SPACING_QUANTILE))


def _importance(
    model: RandomField, samples: pd.DataFrame, names: list[str], spacing: float
) -> dict[str, float]:
    """The mean change in the prediction when a covariate is shuffled, relative to the largest."""
    if len(names) < 2:
        return dict.fromkeys(names, 1.0)
    random = np.random.default_rng(0)
    own, donors = random.integers(len(samples), size=(2, _IMPORTANCE_SAMPLES))
    # At a sample itself, an exact interpolator may return the measurement for any covariates.
    probes = samples.iloc[own].assign(x=lambda table: table["x"] + spacing / 10)
    shuffled = [probes.assign(**{name: samples[name].array[donors]}) for name in names]
    table = pd.concat([probes, *shuffled], ignore_index=True)
    usable = model.needs().can_predict(table)
    predicted = np.full(len(table), np.nan)
    predicted[usable] = model.distribution(table[usable], True, model.n_jobs).moments()[0]
    first, *others = predicted.reshape(-1, len(probes))
    change = np.nanmean(np.abs(others - first), axis=1)
    return dict(zip(names, change / change.max() if change.max() else change, strict=True))
