"""The variogram model: a nugget and nested structures."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, require_choice, require_positive
from geostat_assess.plotting.display import notebook_html
from geostat_assess.plotting.models import plot_variogram
from geostat_assess.solvers.covariance import TABLE_SHAPE, Covariance
from geostat_assess.variogram import exchange
from geostat_assess.variogram.families import FAMILIES, correlation_table, distance_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GSTAT_NAMES = {"sph": "spherical", "exp": "exponential", "gau": "gaussian", "mat": "matern"}


def family_name(name: Any) -> str:
    """The name of a family as `FAMILIES` spells it, for 'Matérn' or gstat's 'Mat'."""
    if isinstance(name, str) and name in FAMILIES:
        return name
    plain = unicodedata.normalize("NFKD", str(name)).encode("ascii", "ignore").decode().lower()
    plain = _GSTAT_NAMES.get(plain, plain)
    require_choice("family", plain, FAMILIES)
    return plain


@dataclass(frozen=True)
class Structure:
    """One continuous part of a variogram.

    Parameters
    ----------
    family : str
        exponential, spherical, gaussian, matern, stable, cubic or circular.
    partial_sill : float
        Variance of this part. It never includes the nugget.
    scale : float
        gstat's range parameter along the long axis, in the units of the coordinates.
    azimuth : float
        Direction of the long axis, in degrees clockwise from north.
    ratio : float
        Short axis over long axis, at most 1.
    shape : float, optional
        The Matérn smoothness ν (0.2 to 20, default 1) or the stable exponent (0.3 to 2,
        default 1.5).

    Examples
    --------
    >>> structure = Structure("exponential", partial_sill=0.8, scale=300)
    >>> round(structure.practical_range)
    899
    """

    family: str
    partial_sill: float
    scale: float
    azimuth: float = 0.0
    ratio: float = 1.0
    shape: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", family_name(self.family))
        require_positive("partial_sill", self.partial_sill, or_zero=True)
        require_positive("scale", self.scale)
        require_positive("ratio", self.ratio)
        if self.ratio > 1:
            raise InputError(
                f"ratio is the short axis over the long one, so at most 1, not {self.ratio!r}. "
                "Let azimuth and scale describe the long axis."
            )
        if not (isinstance(self.azimuth, (float, Real)) and math.isfinite(self.azimuth)):
            raise InputError(f"azimuth must be a number of degrees, not {self.azimuth!r}.")
        object.__setattr__(self, "shape", self._checked_shape())
        for name in ("partial_sill", "scale", "azimuth", "ratio"):
            object.__setattr__(self, name, float(getattr(self, name)))

    def _checked_shape(self) -> float | None:
        limits = FAMILIES[self.family].shape
        if self.shape is None:
            return limits.default if limits else None
        if limits is None:
            raise InputError(f"The {self.family} family has no shape, but got {self.shape!r}.")
        if not (isinstance(self.shape, Real) and limits.lowest <= self.shape <= limits.highest):
            raise InputError(
                f"shape of the {self.family} family must lie between {limits.lowest:g} and "
                f"{limits.highest:g}, not {self.shape!r}."
            )
        return float(self.shape)

    @property
    def practical_range(self) -> float:
        """Distance along the long axis to the sill, or to 95% of it if it is never reached."""
        return self.scale * distance_at(self.family, self.shape, 0.05)

    def axes(self) -> np.ndarray:
        """The matrix that removes the anisotropy and the scale from a lag.

        Returns
        -------
        array of shape (2, 2)
            Multiplied by a lag (dx, dy), it gives the lag's components along and across the long
            axis, each as a multiple of the scale in that direction.
        """
        east, north = math.sin(math.radians(self.azimuth)), math.cos(math.radians(self.azimuth))
        return np.array([[east, north], [north / self.ratio, -east / self.ratio]]) / self.scale

    def __str__(self) -> str:
        shape = "" if self.shape is None else f" (shape {self.shape:.3g})"
        scale, reach = (f"{float(f'{h:.5g}'):.9g}" for h in (self.scale, self.practical_range))
        text = (
            f"{self.family}{shape}, partial sill {self.partial_sill:.4g}, scale {scale}, "
            f"practical range {reach}"
        )
        if self.ratio < 1:
            text += f", azimuth {self.azimuth:.0f}°, ratio {self.ratio:.2g}"
        return text


@dataclass(frozen=True)
class Variogram:
    """A nugget plus any number of structures.

    Parameters
    ----------
    nugget : float
        The variance at distances below the sample spacing, in the units of the values squared.
        Under a transform, these are the transformed values.
    structures : list of Structure
        The continuous parts, whose semivariances add up. Default: none, a pure nugget.

    Examples
    --------
    >>> variogram = Variogram(0.1, [Structure("spherical", partial_sill=0.8, scale=900)])
    >>> variogram.semivariance([0, 450, 2000])
    array([0.  , 0.65, 0.9 ])
    >>> print(variogram)
    nugget 0.1 + spherical, partial sill 0.8, scale 900, practical range 900
    """

    nugget: float = 0.0
    structures: Sequence[Structure] = ()

    def __post_init__(self) -> None:
        require_positive("nugget", self.nugget, or_zero=True)
        parts = self.structures
        parts = tuple(parts) if isinstance(parts, list | tuple) else (parts,)  # type: ignore[assignment]
        if not all(isinstance(part, Structure) for part in parts):
            raise InputError(f"structures must be a list of Structure, not {self.structures!r}.")
        object.__setattr__(self, "nugget", float(self.nugget))
        object.__setattr__(self, "structures", parts)
        if self.sill == 0:
            raise InputError("The variogram has no variance. Give a nugget or a partial sill.")

    @property
    def sill(self) -> float:
        """The nugget plus the partial sills."""
        return self.nugget + sum(part.partial_sill for part in self.structures)

    def semivariance(self, dx: Any, dy: Any = 0.0) -> np.ndarray:
        """The semivariance at given lags.

        Parameters
        ----------
        dx, dy : float or array
            The lags to the east and to the north, in the units of the coordinates.

        Returns
        -------
        array
            Of the broadcast shape of `dx` and `dy`. It is 0 at a lag of zero.
        """
        return self.sill - self.covariance(dx, dy)

    def covariance(self, dx: Any, dy: Any = 0.0) -> np.ndarray:
        """The covariance at given lags, which is the sill minus the semivariance.

        Parameters
        ----------
        dx, dy : float or array
            The lags to the east and to the north, in the units of the coordinates.

        Returns
        -------
        array
            Of the broadcast shape of `dx` and `dy`. It includes the nugget only at a lag of zero.
        """
        dx, dy = np.asarray(dx, dtype=float), np.asarray(dy, dtype=float)
        return np.where(np.isnan(dx + dy), np.nan, self.compiled().at(dx, dy))

    def compiled(self) -> Covariance:
        """Convert the model to the arrays that the compiled solvers read.

        Returns
        -------
        Covariance
            The nugget, and the partial sill, axes and correlation table of each structure whose
            partial sill is above zero.
        """
        parts = [part for part in self.structures if part.partial_sill > 0]
        tables = [correlation_table(part.family, part.shape) for part in parts]
        return Covariance(
            self.nugget,
            np.array([part.partial_sill for part in parts], dtype=float),
            np.array([part.axes() for part in parts]).reshape(-1, 2, 2),
            tables[0][None] if len(tables) == 1 else np.array(tables).reshape(-1, *TABLE_SHAPE),
        )

    def rescaled(self, distance: float = 1.0, variance: float = 1.0) -> "Variogram":
        """Express the model in other units.

        Parameters
        ----------
        distance : float
            The factor for every scale, such as 0.001 from metres to kilometres.
        variance : float
            The factor for the nugget and the partial sills: the square of that for the values.

        Returns
        -------
        Variogram
        """
        parts = [
            replace(part, scale=part.scale * distance, partial_sill=part.partial_sill * variance)
            for part in self.structures
        ]
        return Variogram(self.nugget * variance, parts)

    def to_dict(self) -> dict[str, Any]:
        """Convert the model to a dictionary, as under ``variogram`` in summary.json.

        Returns
        -------
        dict
            ``nugget``, and ``structures``: a list with the arguments of each `Structure`.
        """
        parts = [{k: v for k, v in asdict(s).items() if v is not None} for s in self.structures]
        return {"nugget": self.nugget, "structures": parts}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Variogram":
        """Make a variogram from a dictionary.

        Parameters
        ----------
        content : dict
            ``nugget`` and ``structures``, as `to_dict` returns them.

        Returns
        -------
        Variogram
        """
        try:
            parts = [Structure(**part) for part in content.get("structures", [])]
            return cls(**{**content, "structures": parts})
        except (TypeError, AttributeError) as error:
            example = {"family": "spherical", "partial_sill": 0.6, "scale": 900}
            form = json.dumps({"nugget": 0.1, "structures": [example]})
            raise InputError(f"A variogram has the form {form}, but: {error}.") from error

    def to_json(self) -> str:
        """Convert the model to JSON.

        Returns
        -------
        str
            The dictionary of `to_dict`, as indented text.
        """
        return json.dumps(self.to_dict(), indent=2)

    @classmethod
    def from_json(cls, text: str) -> "Variogram":
        """Make a variogram from JSON.

        Parameters
        ----------
        text : str
            The result of `to_json`, or the content of a summary.json. It is not a path.

        Returns
        -------
        Variogram
        """
        try:
            content = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"The variogram is not valid JSON: {error.msg} on line {error.lineno}, at "
                f"{text[error.pos : error.pos + 20]!r}. JSON has keys in double quotes, decimal "
                "points, no comments and no comma after a last item."
            ) from error
        nested = isinstance(content, dict) and "variogram" in content
        return cls.from_dict(content["variogram"] if nested else content)

    def to_gstools(self) -> Any:
        """Convert the model for GSTools. Nested structures must share one anisotropy.

        Returns
        -------
        gstools.CovModel
            Two-dimensional. Nested structures give a ``SumModel``.
        """
        return exchange.to_gstools(self.to_dict())

    @classmethod
    def from_gstools(cls, model: Any) -> "Variogram":
        """Make a variogram from a GSTools model.

        Parameters
        ----------
        model : gstools.CovModel
            A planar model with ``dim=2``, or a sum of them, of the families of `Structure`.

        Returns
        -------
        Variogram
        """
        return cls.from_dict(exchange.from_gstools(model))

    def to_pykrige(self) -> dict[str, Any]:
        """Convert the model for PyKrige.

        Returns
        -------
        dict
            Keyword arguments for PyKrige's ``OrdinaryKriging`` and ``UniversalKriging``. Unless
            there is one exponential, Gaussian or spherical structure, they hold a GSTools model.
        """
        return exchange.to_pykrige(self.to_dict())

    @classmethod
    def from_pykrige(cls, kriging: Any) -> "Variogram":
        """Make a variogram from the one that a PyKrige object uses.

        Parameters
        ----------
        kriging : pykrige.OrdinaryKriging or pykrige.UniversalKriging
            In projected coordinates, with an exponential, Gaussian, spherical or GSTools model.

        Returns
        -------
        Variogram
        """
        return cls.from_dict(exchange.from_pykrige(kriging))

    def curve(self, azimuth: float, farthest: float) -> tuple[np.ndarray, np.ndarray]:
        """The semivariance along one direction, for plotting.

        Parameters
        ----------
        azimuth : float
            The direction, in degrees clockwise from north.
        farthest : float
            The largest distance, in the units of the coordinates.

        Returns
        -------
        distances, semivariances : arrays of shape (200,)
            The distances start just above zero, so the curve starts at the nugget.
        """
        distances = np.linspace(farthest * 1e-6, farthest, 200)
        return distances, self.semivariance(*lag_vectors(distances, azimuth))

    def main_directions(self) -> dict[str, float]:
        """The directions in which to plot the model.

        Returns
        -------
        dict
            Azimuths in degrees, by their label in the legend. An isotropic model has one. Any other
            has the long and the short axis of its most anisotropic structure.
        """
        narrowest = min(self.structures, key=lambda part: part.ratio, default=None)
        if narrowest is None or narrowest.ratio == 1:
            return {"model": 0.0}
        return {f"model, {a % 180:.0f}°": a for a in (narrowest.azimuth, narrowest.azimuth + 90)}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the semivariance up to 1.5 times the longest practical range.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        farthest = 1.5 * max((part.practical_range for part in self.structures), default=1.0)
        curves = {name: self.curve(a, farthest) for name, a in self.main_directions().items()}
        return plot_variogram({}, curves, ax)

    def table(self) -> pd.DataFrame:
        """List the parameters of the model.

        Returns
        -------
        DataFrame
            A row for the nugget, then a row for each structure with its parameters and its
            ``practical_range``.
        """
        parts = [asdict(s) | {"practical_range": s.practical_range} for s in self.structures]
        rows = pd.DataFrame([{"family": "nugget", "partial_sill": self.nugget}, *parts])
        return rows.dropna(axis="columns", how="all")

    def _repr_html_(self) -> str:
        return notebook_html("Variogram", self.table())

    def __str__(self) -> str:
        return " + ".join([f"nugget {self.nugget:.4g}", *map(str, self.structures)])


def lag_vectors(distances: np.ndarray, azimuths: Any) -> tuple[np.ndarray, np.ndarray]:
    """East and north components of lags."""
    return distances * np.sin(np.radians(azimuths)), distances * np.cos(np.radians(azimuths))
