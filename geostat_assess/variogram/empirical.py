"""Empirical variograms, summed over all pairs of samples without storing the pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_choice, require_count, require_positive
from geostat_assess.parallel import parallel_map
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.models import plot_variogram
from geostat_assess.samples.drift import Drift, DriftTerms
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import as_table, coordinates, per_row
from geostat_assess.solvers.compiled import compiled_exactly
from geostat_assess.solvers.covariance import by_axis
from geostat_assess.variogram.model import Variogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ESTIMATORS = ("matheron", "cressie")
MAX_LAGS = 10_000
_PAIRS_PER_TASK = 4_000_000


class Lags(NamedTuple):
    """The columns of an empirical variogram."""

    distance: np.ndarray
    semivariance: np.ndarray
    pairs: np.ndarray
    azimuth: np.ndarray


@dataclass(frozen=True)
class EmpiricalVariogram:
    """Semivariances by lag.

    Attributes
    ----------
    lags : DataFrame
        A row for each lag that holds pairs: ``distance`` (their mean), ``semivariance``,
        ``pairs``, and ``azimuth`` (NaN if all directions are pooled).
    estimator : str
        "matheron" or "cressie".
    cutoff : float
        The largest distance between the samples of a pair, in the units of the coordinates.
    notes : list of str
        Which replicates were merged and which drift terms were dropped.
    """

    lags: pd.DataFrame
    estimator: str
    cutoff: float
    notes: list[str]

    def plot(self, ax: "Axes | None" = None, variogram: Variogram | None = None) -> "Axes":
        """Plot the semivariances against distance.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        variogram : Variogram, optional
            A model to draw through the points.

        Returns
        -------
        matplotlib Axes
        """
        points, directions = {}, {}
        for azimuth, lags in self.lags.groupby("azimuth", dropna=False):
            name = "samples" if pd.isna(azimuth) else f"{azimuth:.0f}°"
            points[name] = lags[["distance", "semivariance", "pairs"]].to_numpy().T
            directions[name] = azimuth
        if variogram is None:
            return plot_variogram(points, {}, ax)
        if "samples" in directions:
            directions = variogram.main_directions()
        curves = {name: variogram.curve(a, self.cutoff) for name, a in directions.items()}
        return plot_variogram(points, curves, ax)

    def _repr_html_(self) -> str:
        table = self.lags.dropna(axis="columns", how="all")
        return notebook_html(f"Empirical variogram ({self.estimator})", table, self.notes)


def empirical_variogram(
    X: Any,
    y: Any,
    *,
    drift: DriftTerms | None = None,
    cutoff: float | None = None,
    n_lags: int = 15,
    estimator: str = "matheron",
    azimuths: Sequence[float] | None = None,
    tolerance: float | None = None,
    n_jobs: int | None = None,
) -> EmpiricalVariogram:
    """Estimate the semivariance of `y`, or of its least-squares residuals from a drift.

    Parameters
    ----------
    X : DataFrame with columns x and y, or array of shape (n, 2 or more)
        The projected coordinates of the samples, and any covariates.
    y : array of shape (n,)
        The measured values.
    drift : list of str, optional
        Terms to regress out first, as in `ExternalDriftKriging`. Default: none.
    cutoff : float, optional
        Largest distance. Default: a third of the diagonal of the samples' bounding box.
    n_lags : int
        Number of equal lags, each closed on the right.
    estimator : "matheron" or "cressie"
        Half the mean squared difference, or Cressie and Hawkins' estimator, which resists outliers.
    azimuths : list of float, optional
        Directions, in degrees clockwise from north. Default: all directions pooled.
    tolerance : float, optional
        Degrees to either side of each azimuth. Default: 90 over the number of azimuths.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Returns
    -------
    EmpiricalVariogram
        Distances are in the units of the coordinates, and semivariances in those of `y` squared.
        Samples that share a location count once, with their mean.

    References
    ----------
    Cressie and Hawkins (1980), for the robust estimator.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [2, 0], [3, 0]]
    >>> empirical_variogram(X, [1, 2, 4, 7], cutoff=2, n_lags=2).lags.iloc[:, :3]
       distance  semivariance  pairs
    0       1.0      2.333333      3
    1       2.0      8.500000      2
    """
    table = as_table(X)
    values = per_row(table, y, "y")
    locations = Locations.of(coordinates(table))
    terms = Drift.fit(table, [] if drift is None else drift, locations)
    residuals = drift_residuals(locations.average(terms.matrix(table)), locations.average(values))
    options = cutoff, n_lags, estimator, azimuths, tolerance, n_jobs
    result = bin_residuals(locations.points, residuals, *options)
    result.notes.extend(locations.notes(table.index) + terms.notes)
    return result


def drift_residuals(drift: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Residuals from the ordinary least-squares fit of a full-rank drift with an intercept."""
    centred = values - values.mean()
    return centred - drift @ lapack.dgels(drift, centred)[1][: drift.shape[1]]


def diagonal(points: np.ndarray) -> float:
    """Length of the diagonal of the bounding box."""
    return math.hypot(*(axis.max() - axis.min() for axis in points.T))


def bin_residuals(
    points: np.ndarray,
    residuals: np.ndarray,
    cutoff: float | None = None,
    n_lags: int = 15,
    estimator: str = "matheron",
    azimuths: Sequence[float] | None = None,
    tolerance: float | None = None,
    n_jobs: int | None = None,
) -> EmpiricalVariogram:
    """`empirical_variogram` of residuals at distinct points that are sorted by x."""
    cutoff = diagonal(points) / 3 if cutoff is None else cutoff
    lags = residual_lags(points, residuals, cutoff, n_lags, estimator, azimuths, tolerance, n_jobs)
    return EmpiricalVariogram(pd.DataFrame(lags._asdict()), estimator, float(cutoff), [])


def residual_lags(
    points: np.ndarray,
    residuals: np.ndarray,
    cutoff: float,
    n_lags: int,
    estimator: str,
    azimuths: Sequence[float] | None,
    tolerance: float | None,
    n_jobs: int | None,
) -> Lags:
    """The lags of `bin_residuals`, as plain arrays instead of a DataFrame."""
    require_choice("estimator", estimator, ESTIMATORS)
    require_count("n_lags", n_lags)
    if n_lags > MAX_LAGS:
        raise InputError(f"n_lags={n_lags:,} is above the limit of {MAX_LAGS:,}.")
    if len(points) < 2:
        raise InputError("A variogram needs samples at two or more locations, but there is one.")
    require_positive("cutoff", cutoff)
    angles, tolerance = _directions(azimuths, tolerance)
    edges = np.arange(n_lags + 1) / n_lags * cutoff
    robust = estimator == "cressie"
    sums = pair_sums(
        points,
        residuals,
        edges,
        np.zeros(1) if azimuths is None else angles,
        tolerance,
        robust,
        n_jobs,
    )
    filled = sums[..., 0] > 0
    if not filled.any():
        nearest = KDTree(points).query(points, 2)[0][:, 1].min()
        raise InputError(
            f"No pair of samples lies within cutoff={cutoff:g} in the directions asked for; the "
            f"nearest two are {nearest:g} apart. Raise the cutoff."
        )
    pairs, distances, increments = sums[filled].T
    mean = increments / pairs
    semivariances = (mean**4 / (0.457 + 0.494 / pairs) if robust else mean) / 2
    return Lags(distances / pairs, semivariances, pairs.astype(int), angles[filled.nonzero()[0]])


def _directions(
    azimuths: Sequence[float] | None, tolerance: float | None
) -> tuple[np.ndarray, float]:
    if azimuths is None:
        if tolerance is not None:
            raise InputError("tolerance applies to directions. Give azimuths too.")
        return np.array([np.nan]), 90.0
    angles = np.atleast_1d(np.asarray(azimuths, dtype=float))
    if not len(angles) or not np.isfinite(angles).all():
        raise InputError(f"azimuths must be a list of degrees, not {azimuths!r}.")
    tolerance = 90 / len(angles) if tolerance is None else tolerance
    require_positive("tolerance", tolerance)
    return angles, tolerance


def pair_sums(
    points: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    azimuths: np.ndarray,
    tolerance: float,
    robust: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Count, total distance and total increment by direction and lag: (directions, lags, 3).

    `points` are distinct and sorted by x. Lags are of equal width and closed on the right. An
    increment is the squared difference of the values, or if `robust` the square root of their
    absolute difference.
    """
    xy, angles = by_axis(points), np.radians(azimuths)
    directions = np.array([np.sin(angles), np.cos(angles)]).T.copy()
    cosine = np.cos(np.radians(tolerance)) * (1 - 1e-12) if tolerance < 90 else 0.0
    stops = np.searchsorted(xy[0], xy[0] + edges[-1] * (1 + 1e-9), side="right")
    tasks = min(max(len(points) ** 2 // (2 * _PAIRS_PER_TASK), 1), 200)

    def add_up(task: int) -> np.ndarray:
        return _sums(xy, values, stops, task, tasks, edges, directions, cosine, robust)

    return reduce(np.add, parallel_map(add_up, range(tasks), n_jobs=n_jobs))


@compiled_exactly
def _sums(
    xy: np.ndarray,
    values: np.ndarray,
    stops: np.ndarray,
    first: int,
    step: int,
    edges: np.ndarray,
    directions: np.ndarray,
    cosine: float,
    robust: bool,
) -> np.ndarray:
    """The part of `pair_sums` for the pairs whose first sample is in ``first::step``.

    Pairs beyond the cutoff or outside the direction go to one extra lag, which is dropped at the
    end. This keeps branches out of the inner loops.
    """
    count, beyond = len(values), len(edges) - 1
    sums = np.zeros((len(directions), beyond + 1, 3))
    distances, increments = np.empty(count), np.empty(count)
    lags = np.empty(count, np.int32)
    # A pair that lies on an edge but for rounding belongs to the lag below.
    lags_per_distance = beyond / edges[-1] * (1 - 1e-12)
    for i in range(first, count, step):
        partners = np.uint64(i + 1), np.uint64(stops[i])
        for d in range(len(directions)):
            east, north = directions[d, 0], directions[d, 1]
            x, y, value = xy[0, i], xy[1, i], values[i]
            for j in range(*partners):
                dx, dy, difference = xy[0, j] - x, xy[1, j] - y, values[j] - value
                distance = np.sqrt(dx * dx + dy * dy)
                inside = abs(dx * east + dy * north) >= cosine * distance
                lags[j] = np.int32(min(distance * lags_per_distance, beyond) if inside else beyond)
                distances[j], increments[j] = distance, difference
            for j in range(*partners):
                increments[j] = np.sqrt(abs(increments[j])) if robust else increments[j] ** 2
            for j in range(*partners):
                lag = np.uint32(lags[j])
                sums[d, lag, 0] += 1
                sums[d, lag, 1] += distances[j]
                sums[d, lag, 2] += increments[j]
    return sums[:, :beyond]
