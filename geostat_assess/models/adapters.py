"""Kriging by PyKrige and by GSTools, as scikit-learn regressors."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np

from geostat_assess.errors import InputError, require_count
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.samples.drift import Drift, DriftTerms
from geostat_assess.samples.table import coordinates
from geostat_assess.variogram.empirical import diagonal
from geostat_assess.variogram.families import FAMILIES
from geostat_assess.variogram.model import Variogram, family_name


class _Adapter(SpatialRegressor):
    """Base class that merges replicates, encodes the drift and predicts in chunks."""

    drift: DriftTerms | None

    def fit(self, X: Any, y: Any) -> Self:
        """Merge replicates and build the library's own kriging object, ``kriging_``.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        table, values, locations = self._samples(X, y)
        if len(locations.points) < 2:
            raise InputError(f"{type(self).__name__} needs 2 or more locations, not 1 sample.")
        self.drift_ = Drift.fit(table, self.drift, locations)
        terms = locations.average(self.drift_.matrix(table)).T[1:]
        self.kriging_ = self._build(locations.points, locations.average(values), terms)
        self.notes_ = locations.notes(table.index) + self.drift_.notes
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the kriging mean, and optionally the kriging standard deviation.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        mean : array of shape (n_targets,)
            The predictions, in the units of `y`.
        sd : array of shape (n_targets,)
            In the same units. Returned only with `return_std`.
        """
        table = self.named(X)

        def compute(rows: slice) -> np.ndarray:
            part = table.iloc[rows]
            return np.array(self._krige(coordinates(part), self.drift_.matrix(part).T[1:]))

        mean, variance = in_pieces(compute, len(table), len(self.locations_))
        return (mean, np.sqrt(variance.clip(0))) if return_std else mean

    def _build(self, points: np.ndarray, values: np.ndarray, terms: np.ndarray) -> Any:
        raise NotImplementedError

    def _krige(self, points: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError


class PyKrigeModel(_Adapter):
    """PyKrige's ``OrdinaryKriging``, or with a drift its ``UniversalKriging``.

    Parameters
    ----------
    variogram : str, Variogram or GSTools model
        A string names one of PyKrige's variogram models, which PyKrige then fits.
    drift : list of str or None
        Drift terms as in `ExternalDriftKriging`. None uses every covariate. Default: no drift.
    neighbors : int, or None (or "all")
        Number of nearest samples for each prediction. PyKrige offers this only without a drift.
        Default: all.
    options : dict, optional
        Further arguments for PyKrige's constructor, such as ``{"nlags": 15}``.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> variogram = ga.Variogram(0, [ga.Structure("exponential", partial_sill=1, scale=100)])
    >>> PyKrigeModel(variogram).fit([[0, 0], [100, 0]], [10, 20]).predict([[25, 0]]).round(3)
    array([12.576])
    """

    def __init__(
        self,
        variogram: Any = "spherical",
        *,
        drift: DriftTerms | None = (),
        neighbors: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.variogram = variogram
        self.drift = drift
        self.neighbors = neighbors
        self.options = options

    def _build(self, points: np.ndarray, values: np.ndarray, terms: np.ndarray) -> Any:
        pykrige = _import_pykrige()
        if self.neighbors not in (None, "all"):
            require_count("neighbors", self.neighbors, minimum=2)
            if len(terms):
                raise InputError(
                    f"PyKrige cannot combine neighbors={self.neighbors} with a drift. Drop one."
                )
        ours = isinstance(self.variogram, Variogram)
        options = self.variogram.to_pykrige() if ours else {"variogram_model": self.variogram}
        options.update(self.options or {})
        if not len(terms):
            return pykrige.OrdinaryKriging(*points.T, values, **options)
        options["drift_terms"] = [*options.get("drift_terms", []), "specified"]
        return pykrige.UniversalKriging(*points.T, values, specified_drift=list(terms), **options)

    def _krige(self, points: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        options: dict[str, Any] = {"specified_drift_arrays": list(terms)} if len(terms) else {}
        if self.neighbors not in (None, "all") and self.neighbors < len(self.locations_):
            options.update(n_closest_points=self.neighbors, backend="loop")
        return self.kriging_.execute("points", *points.T, **options)


class GSToolsModel(_Adapter):
    """GSTools' ``Krige``, with an unknown mean and exact at the samples.

    Parameters
    ----------
    variogram : family name, Variogram or GSTools model
        Given a family name, GSTools fits the variogram.
    drift : list of str or None
        Drift terms as in `ExternalDriftKriging`. None uses every covariate. Default: no drift.
    options : dict, optional
        Further arguments for ``gstools.Krige``, such as ``{"fit_variogram": True}``.

    Examples
    --------
    >>> import gstools
    >>> model = GSToolsModel(gstools.Exponential(dim=2, len_scale=100))
    >>> model.fit([[0, 0], [100, 0]], [10, 20]).predict([[25, 0]]).round(3)
    array([12.576])
    """

    def __init__(
        self,
        variogram: Any = "exponential",
        *,
        drift: DriftTerms | None = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.variogram = variogram
        self.drift = drift
        self.options = options

    def _build(self, points: np.ndarray, values: np.ndarray, terms: np.ndarray) -> Any:
        import gstools

        model = deepcopy(self.variogram)
        named = isinstance(self.variogram, str)
        if named:
            family = getattr(gstools, FAMILIES[family_name(model)].gstools_class)
            model = family(dim=2, len_scale=diagonal(points) / 10)
        elif isinstance(model, Variogram):
            model = model.to_gstools()
        options = {"exact": True, "fit_variogram": named, **deepcopy(dict(self.options or {}))}
        return gstools.Krige(model, points.T, values, ext_drift=_or_none(terms), **options)

    def _krige(self, points: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A call stores its targets on the object, so threads must not share one.
        return copy(self.kriging_)(points.T, ext_drift=_or_none(terms), store=False)


def _or_none(terms: np.ndarray) -> np.ndarray | None:
    return terms if len(terms) else None


def _import_pykrige() -> Any:
    try:
        import pykrige
    except ImportError as error:
        raise ImportError("PyKrigeModel needs PyKrige. Run: pip install pykrige") from error
    return pykrige
