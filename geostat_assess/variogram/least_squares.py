"""Fit a variogram to an empirical one by weighted least squares."""

import numpy as np
from scipy import optimize

from geostat_assess.errors import InputError
from geostat_assess.variogram.empirical import EmpiricalVariogram
from geostat_assess.variogram.model import Variogram, lag_vectors
from geostat_assess.variogram.parameters import Families, Fixed, Template

_AUTOMATIC_FAMILIES = ("exponential", "spherical")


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
    family : str or list of str
        A family, or a list for nested structures. "auto" takes the closer of exponential and
        spherical.
    fixed : dict, optional
        Parameters to hold, such as ``{"nugget": 0}``. For nested structures give lists, with None
        for what is to be fitted: ``{"scale": [100, None]}``.
    anisotropy : bool, optional
        Whether to fit azimuth and ratio. Default: if `empirical` has three or more directions.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> empirical = ga.empirical_variogram(meuse.X, np.log(meuse.y))
    >>> round(ga.fit_variogram(empirical, "spherical").structures[0].scale)
    897
    """
    directions = empirical.lags["azimuth"].nunique()
    anisotropic = directions >= 3 if anisotropy is None else anisotropy
    candidates = _AUTOMATIC_FAMILIES if family == "auto" else [family]
    extent = 3 * empirical.cutoff
    templates = [Template.of(name, fixed, anisotropic, extent) for name in candidates]
    fits = [_Problem(empirical, template).solve() for template in templates]
    return min(fits, key=lambda fit: fit[0])[1]


class _Problem:
    """The amplitudes enter linearly, so they are solved for at each trial of the geometry."""

    def __init__(self, empirical: EmpiricalVariogram, template: Template) -> None:
        self.template, self.cutoff = template, empirical.cutoff
        distance, self.target, pairs, azimuth = empirical.lags.to_numpy(dtype=float).T
        _require_enough(template, self.target, azimuth)
        self.nearest = distance.min()
        self.lags = lag_vectors(distance, np.nan_to_num(azimuth))
        weights = np.sqrt(pairs) / distance
        self.weights = weights / np.linalg.norm(weights * self.target)

    def solve(self) -> tuple[float, Variogram]:
        def misfit(geometry: np.ndarray) -> np.ndarray:
            return self._project(geometry)[0]

        guesses = self.template.guesses(list(np.geomspace(self.nearest, 3 * self.cutoff, 14)))
        geometry = min(guesses, key=lambda guess: np.sum(misfit(guess) ** 2))
        if len(geometry):
            bounds = self.template.bounds().T
            geometry = optimize.least_squares(
                misfit, geometry, bounds=bounds, ftol=1e-12, gtol=1e-12
            ).x
        residuals, amplitudes = self._project(geometry)
        return float(residuals @ residuals), self.template.variogram(geometry, amplitudes)

    def _project(self, geometry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted residuals at the best amplitudes, and those amplitudes."""
        parts = self.template.structures(geometry, np.ones(len(self.template.forms)))
        curves = [1 - Variogram(0, [part]).compiled().at(*self.lags) for part in parts]
        basis = np.column_stack([np.ones(len(self.target)), *curves]) * self.weights[:, None]
        free = np.isnan(self.template.amplitudes)
        amplitudes = np.nan_to_num(self.template.amplitudes)
        wanted = self.target * self.weights
        if free.any():
            unit = self.target.max()
            solved = optimize.nnls(basis[:, free] * unit, wanted - basis @ amplitudes)[0]
            amplitudes[free] = solved * unit
        return basis @ amplitudes - wanted, amplitudes


def _require_enough(template: Template, semivariances: np.ndarray, azimuths: np.ndarray) -> None:
    if not semivariances.max() > 0:
        raise InputError("The values are constant, so there is no variogram to fit.")
    unknowns = len(template.bounds()) + np.isnan(template.amplitudes).sum()
    if len(semivariances) < unknowns:
        raise InputError(
            f"Too few lags hold pairs: {len(semivariances)} for {unknowns} parameters. Use more "
            "samples or lags, raise the cutoff, or hold parameters fixed."
        )
    directions = len(np.unique(azimuths[~np.isnan(azimuths)] % 180))
    for form in template.forms:
        needed = 1 + len({"azimuth", "ratio", "cosine", "sine"} & set(form.bounds()))
        if form.anisotropic and form.fixed.get("ratio") != 1 and directions < needed:
            raise InputError(
                f"This anisotropic fit needs semivariances in {needed} or more directions, "
                f"but has {directions}. Pass azimuths=[0, 45, 90, 135] to empirical_variogram."
            )
