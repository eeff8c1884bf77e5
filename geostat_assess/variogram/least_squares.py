"""Fit a variogram model to an empirical variogram by weighted least squares.

The usual model is a nugget and one isotropic structure without a shape parameter. Its fit is
compiled from end to end, because validation repeats it in thousands of folds.
"""

import math

import numpy as np
from scipy import optimize

from geostat_assess.errors import InputError, TooLittleData
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import look_up
from geostat_assess.solvers.lanes import LANES, load, padded, store
from geostat_assess.variogram.empirical import EmpiricalVariogram, Lags
from geostat_assess.variogram.families import correlation_table
from geostat_assess.variogram.model import Structure, Variogram, lag_vectors
from geostat_assess.variogram.parameters import Families, Fixed, Template

# Smoother families need a nugget to stay solvable, and least squares cannot tell them apart.
ROUGH_FAMILIES = ("exponential", "spherical")
_GRID = 40
_GOLDEN = (5**0.5 - 1) / 2


def fit_variogram(
    empirical: EmpiricalVariogram,
    family: Families = "auto",
    *,
    fixed: Fixed | None = None,
    anisotropy: bool | None = None,
) -> Variogram:
    """Fit a model with gstat's weights, the number of pairs over the squared distance.

    No starting values are needed.

    Parameters
    ----------
    empirical : EmpiricalVariogram
        The result of `empirical_variogram`.
    family : str or list of str
        A family, or a list for nested structures. "auto" takes whichever of exponential and
        spherical fits better.
    fixed : dict, optional
        Parameters to hold, such as ``{"nugget": 0}``. For nested structures give lists, with None
        for what is to be fitted: ``{"scale": [100, None]}``.
    anisotropy : bool, optional
        Whether to fit azimuth and ratio. Default: if `empirical` has three or more directions.

    Returns
    -------
    Variogram
        In the units of `empirical`.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> empirical = ga.empirical_variogram(meuse.X, np.log(meuse.y))
    >>> round(ga.fit_variogram(empirical, "spherical").structures[0].scale)
    897
    """
    if not isinstance(empirical, EmpiricalVariogram):
        raise InputError(
            "fit_variogram takes the result of empirical_variogram, not a "
            f"{type(empirical).__name__}. To fit samples directly, use fit_variogram_reml."
        )
    columns = empirical.lags[list(Lags._fields)].to_numpy(dtype=float).T
    return fit_lags(Lags(*columns), empirical.cutoff, family, fixed, anisotropy)


def fit_lags(
    lags: Lags, cutoff: float, family: Families, fixed: Fixed | None, anisotropy: bool | None
) -> Variogram:
    """`fit_variogram` on plain arrays."""
    directions = len({azimuth % 180 for azimuth in lags.azimuth.tolist() if math.isfinite(azimuth)})
    anisotropic = directions >= 3 if anisotropy is None else anisotropy
    candidates = ROUGH_FAMILIES if family == "auto" else [family]
    fits = []
    for name in candidates:
        template = Template.of(name, fixed, anisotropic, 3 * cutoff)
        _require_enough(template, lags.semivariance, directions)
        problem = _Problem(lags, cutoff, template)
        usual = not fixed and [list(form.bounds()) for form in template.forms] == [["scale"]]
        fits.append(problem.solve_scale() if usual else problem.solve())
    return min(fits, key=lambda fit: fit[0])[1]


class _Problem:
    """The least-squares problem for one template.

    The semivariance is linear in the amplitudes (the nugget and the partial sills). So the
    optimiser searches only the geometry, and the amplitudes are solved for at each of its steps.
    """

    def __init__(self, lags: Lags, cutoff: float, template: Template) -> None:
        self.template = template
        self.cutoff = cutoff
        self.distance = np.array(lags.distance)
        self.target = np.array(lags.semivariance)
        self.nearest = self.distance.min()
        self.azimuth = lags.azimuth
        weights = np.sqrt(lags.pairs) / self.distance
        self.weights = weights / np.linalg.norm(weights * self.target)

    def solve_scale(self) -> tuple[float, Variogram]:
        """The misfit and the model, if one scale is the only unknown of the geometry."""
        (form,) = self.template.forms
        limits = self.nearest / 10, form.extent * math.exp(form.bounds()["scale"][1])
        arrays = correlation_table(form.family, None), self.distance, self.target, self.weights
        misfit, nugget, sill, scale = best_scale(*arrays, *limits)
        return misfit, Variogram(nugget, [Structure(form.family, sill, scale)])

    def solve(self) -> tuple[float, Variogram]:
        """The misfit and the model, for any template."""

        def misfit(geometry: np.ndarray) -> np.ndarray:
            return self._project(geometry)[0]

        guesses = self.template.guesses(list(np.geomspace(self.nearest, 3 * self.cutoff, 14)))
        guesses.sort(key=lambda guess: np.sum(misfit(guess) ** 2))
        geometry = guesses[0]
        if len(geometry):
            # Nested structures can trade places, and each order has its own minimum.
            starts = guesses[: 8 if len(self.template.forms) > 1 else 1]
            options = {"bounds": self.template.bounds().T, "ftol": 1e-12, "gtol": 1e-12}
            searches = [optimize.least_squares(misfit, start, **options) for start in starts]
            geometry = min(searches, key=lambda found: found.cost).x
        residuals, amplitudes = self._project(geometry)
        return float(residuals @ residuals), self.template.variogram(geometry, amplitudes)

    def _project(self, geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted residuals at the best amplitudes, and those amplitudes."""
        parts = self.template.structures(geometry, np.ones(len(self.template.forms)))
        lags = lag_vectors(self.distance, np.nan_to_num(self.azimuth))
        curves = [1 - Variogram(0, [part]).compiled().at(*lags) for part in parts]
        basis = np.column_stack([np.ones(len(self.target)), *curves]) * self.weights[:, None]
        free = np.isnan(self.template.amplitudes)
        amplitudes = np.nan_to_num(self.template.amplitudes)
        wanted = self.target * self.weights
        if free.any():
            largest = self.target.max()
            solved = optimize.nnls(basis[:, free] * largest, wanted - basis @ amplitudes)[0]
            amplitudes[free] = solved * largest
        return basis @ amplitudes - wanted, amplitudes


def _require_enough(template: Template, semivariances: np.ndarray, directions: int) -> None:
    if not semivariances.max() > 0:
        raise TooLittleData("The values are constant, so there is no variogram to fit.")
    unknowns = len(template.bounds()) + np.isnan(template.amplitudes).sum()
    if len(semivariances) < unknowns:
        raise TooLittleData(
            f"Too few lags hold pairs: {len(semivariances)} for {unknowns} parameters. Use more "
            "samples or lags, raise the cutoff, or hold parameters fixed."
        )
    for form in template.forms:
        needed = 1 + len({"azimuth", "ratio", "cosine", "sine"} & set(form.bounds()))
        if form.anisotropic and form.fixed.get("ratio") != 1 and directions < needed:
            raise InputError(
                f"This anisotropic fit needs semivariances in {needed} or more directions, "
                f"but has {directions}. Pass azimuths=[0, 45, 90, 135] to empirical_variogram."
            )


@compiled
def best_scale(
    table: np.ndarray,
    distances: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    low: float,
    high: float,
) -> tuple[float, float, float, float]:
    """The misfit, nugget, partial sill and scale of the best fit of one structure.

    The scale is searched from `low` to `high`, first on a logarithmic grid and then by
    golden-section search around the best grid point.
    """
    count = len(distances)
    lags, curve = np.zeros(padded(count)), np.empty(padded(count))
    for i in range(count):
        lags[i] = distances[i]

    def trial(log_scale: float) -> tuple[float, float, float, float]:
        scale = np.exp(log_scale)
        for i in range(0, count, LANES):
            scaled = load(lags, (i,)) / scale
            store(curve, (i,), 1 - look_up(table, scaled * scaled))
        return (*_amplitudes(curve[:count], target, weights), scale)

    step = np.log(high / low) / _GRID
    best, least = 0, np.inf
    for i in range(_GRID + 1):
        misfit = trial(np.log(low) + i * step)[0]
        if misfit < least * (1 - 1e-12):
            best, least = i, misfit
    left, right = np.log(low) + max(best - 1, 0) * step, np.log(low) + min(best + 1, _GRID) * step
    while right - left > 1e-7:
        inner = _GOLDEN * (right - left)
        if trial(right - inner)[0] <= trial(left + inner)[0]:
            right = left + inner
        else:
            left = right - inner
    return trial(left)


@compiled
def _amplitudes(
    curve: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """Regress `target` on `curve` with weights, and return the misfit, nugget and partial sill.

    The nugget is the intercept and the partial sill is the slope. Neither may be negative.
    """
    total = x = y = 0.0
    for i in range(len(curve)):
        w = weights[i] ** 2
        total, x, y = total + w, x + w * curve[i], y + w * target[i]
    x, y = x / total, y / total
    xx = xy = 0.0
    for i in range(len(curve)):
        w = weights[i] ** 2 * (curve[i] - x) / total
        xx, xy = xx + w * (curve[i] - x), xy + w * (target[i] - y)
    sill = max(xy / xx, 0.0) if xx > 1e-14 * x * x else 0.0
    nugget = y - sill * x
    if nugget < 0:
        nugget, sill = 0.0, (xy + x * y) / (xx + x * x)
    misfit = 0.0
    for i in range(len(curve)):
        misfit += (weights[i] * (nugget + sill * curve[i] - target[i])) ** 2
    return misfit, nugget, sill
