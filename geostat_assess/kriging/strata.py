"""A separate kriging model for each sub-region."""

import copy
from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, TooLittleData, require_count
from geostat_assess.io.paths import PathLike
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.kriging.notes import target_cautions
from geostat_assess.kriging.saving import strata_content, write_archive
from geostat_assess.kriging.training import Training
from geostat_assess.model.distribution import Distribution, Joined
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import JoinedRealizations, Sampler, Targets
from geostat_assess.model.spatial_model import Needs
from geostat_assess.model.target_errors import JoinedErrors, TargetErrors
from geostat_assess.notes import Note, prefixed
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.locations import find_points
from geostat_assess.samples.survey import Survey
from geostat_assess.samples.table import as_table, require_columns


class StratifiedKriging(RandomField):
    """Fits a model in each stratum, such as an aquifer, with no influence across its border.

    A stratum with fewer than `min_samples` locations is too small for its own parameters. It gets
    ordinary kriging of its own samples, with the transform and variogram of all samples pooled.
    A stratum without samples is not assessed.

    Parameters
    ----------
    model : OrdinaryKriging or ExternalDriftKriging, optional
        The model to fit in each stratum. Default: ``ExternalDriftKriging()``.
    by : str
        The column of `X`, and the variable of the grid, that holds the strata.
    min_samples : int
        The fewest sampled locations for which a stratum gets its own transform and variogram.

    Attributes
    ----------
    models_ : dict
        The fitted model of each stratum, by the stratum's name as text.
    notes_ : list of str
        What the fits decided for you, and what you should check.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.StratifiedKriging(ga.OrdinaryKriging(), by="ffreq").fit(meuse.X, meuse.y)
    >>> list(model.models_)
    ['1', '2', '3']
    """

    def __init__(
        self, model: Kriging | None = None, by: str = "stratum", min_samples: int = 30
    ) -> None:
        self.model = model
        self.by = by
        self.min_samples = min_samples

    @property
    def n_jobs(self) -> int | None:  # type: ignore[override]
        """The number of threads, which is taken from `model`."""
        return None if self.model is None else self.model.n_jobs

    @property
    def predicts_at_fitted_parameters(self) -> bool:  # type: ignore[override]
        """Whether `predict` leaves out the uncertainty of the parameters, as `model` decides."""
        return self.model is None or self.model.predicts_at_fitted_parameters

    def fit(
        self, X: Any, y: Any, censored: Any = None, above: Any = None, error_variance: Any = None
    ) -> Self:
        """Fit a model to the samples of each stratum.

        Parameters
        ----------
        X : DataFrame with n rows
            The projected coordinates x and y, the column named by `by`, and any covariates.
        y : array of shape (n,)
            The values, in data units. Rows that share a location enter the model as their
            arithmetic mean.
        censored : boolean array of shape (n,), optional
            True for a non-detect, whose `y` is the detection limit.
        above : boolean array of shape (n,), optional
            True where the value is only known to exceed `y`, as for a result ">100".
        error_variance : float or array of shape (n,), optional
            The variance of the measurement error, in data units squared. The model predicts the
            value without this error.

        Returns
        -------
        self
            The fitted model.
        """
        require_count("min_samples", self.min_samples)
        if not isinstance(self.model, Kriging | None):
            raise InputError(f"model must be one of the kriging estimators, not {self.model!r}.")
        table = as_table(X)
        require_columns(table, [self.by])
        labels = table[self.by]
        if labels.dtype.kind == "f" and (labels % 1 > 0).any():
            raise InputError(f"by={self.by!r} holds fractions. Give a column of classes.")
        self.feature_names_in_ = table.columns.to_numpy(object)
        self.n_features_in_ = table.shape[1]
        return self._fit(Training.of(table, y, (), error_variance, censored, above))

    def distribution(
        self, X: Any, at_fitted_parameters: bool = False, n_jobs: int | None = None
    ) -> Distribution:
        table = self.named(X)
        pieces = self._pieces(table) or [(next(iter(self.models_.values())), np.arange(0))]
        parts = [
            model.distribution(table.iloc[rows], at_fitted_parameters, n_jobs)
            for model, rows in pieces
        ]
        return Joined(parts, [rows for _, rows in pieces])

    def sampler(self, targets: Targets, parameter_set: int, n_jobs: int | None) -> Sampler:
        pieces = self._pieces(targets.table)
        each = [model.sampler(targets.take(rows), parameter_set, n_jobs) for model, rows in pieces]
        rows = [rows for _, rows in pieces]
        return lambda streams: JoinedRealizations([draw(streams) for draw in each], rows)

    def target_errors(self, X: Any) -> TargetErrors:
        table = self.named(X)
        pieces = self._pieces(table)
        return JoinedErrors(
            [model.target_errors(table.iloc[rows]) for model, rows in pieces],
            [rows for _, rows in pieces],
            [find_points(self.locations_, model.locations_) for model, _ in pieces],
        )

    def surveys(self) -> list[Survey]:
        return [model.survey_ for model in self.models_.values()]

    def part_of(self, table: pd.DataFrame) -> np.ndarray:
        return self._strata.read(table[self.by])

    def count_parameter_sets(self) -> int:
        return max(model.count_parameter_sets() for model in self.models_.values())

    def shortest_range(self) -> float:
        return min(model.shortest_range() for model in self.models_.values())

    def focused(self, thresholds: list[float], always: bool, n_jobs: int | None) -> Self:
        models = {
            name: own.focused(thresholds, always, n_jobs) for name, own in self.models_.items()
        }
        if all(models[name] is own for name, own in self.models_.items()):
            return self
        changed = copy.copy(self)
        changed.models_ = models
        return changed

    def focus_levels(self) -> list[float]:
        return [level for model in self.models_.values() for level in model.focus_levels()]

    def named(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = as_table(X)
        require_columns(table, [self.by])
        return table

    def _pieces(self, table: pd.DataFrame) -> list[tuple[Kriging, Any]]:
        """The model of each stratum that occurs in the table, with the positions of its rows."""
        codes = self.part_of(table)
        groups = [
            (model, np.flatnonzero(codes == i)) for i, model in enumerate(self.models_.values())
        ]
        return [(model, rows) for model, rows in groups if len(rows)]

    def refitted(self, rows: np.ndarray) -> Self:
        return copy.copy(self)._fit(self.training_.subset(rows))

    def needs(self) -> Needs:
        each = [model.needs() for model in self.models_.values()]
        columns = tuple(dict.fromkeys([*(n for own in each for n in own.columns or ()), self.by]))
        drifts = tuple(model.drift_ for model in self.models_.values())
        return Needs(columns, drifts, self._strata, self.locations_, True, cautions=self._cautions)

    def _cautions(self, table: pd.DataFrame) -> Counter[str]:
        counts: Counter[str] = Counter()
        for model, rows in self._pieces(table):
            counts += target_cautions(model.checked_options(), model.training_, table.iloc[rows])
        return counts

    @property
    def notes_(self) -> list[str]:
        """The notes of each stratum."""
        models = self.models_.items()
        each = [
            prefixed(f"Stratum {name}: ", note) for name, model in models for note in model.notes_
        ]
        return self.own_notes_ + each

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its samples, to a file that `load_model` reads.

        Parameters
        ----------
        path : str or Path
            The file, such as ``"model.npz"``. Its folder must exist. An existing file is replaced.
        """
        check_is_fitted(self)
        write_archive(path, strata_content(self))

    def set_fitted_state(
        self, training: Training, models: dict[str, Kriging], notes: list[str]
    ) -> Self:
        """Store the result of a fit. `fit` and `load_model` call this; you need not.

        Parameters
        ----------
        training : Training
            The samples of all strata.
        models : dict
            The fitted model of each stratum, by the stratum's name.
        notes : list of str
            The notes about strata that could not be fitted alone.

        Returns
        -------
        self
            The fitted model.
        """
        self._strata = Drift.of_levels(training.table_of()[self.by])
        self.models_ = models
        self.own_notes_ = notes
        self.survey_ = self.training_ = training
        self.locations_ = training.locations.points
        return self

    def _fit(self, training: Training) -> Self:
        table = training.table_of()
        strata = Drift.of_levels(table[self.by])
        fitter = _StratumFitter(self, training, table)
        codes = strata.read(table[self.by])
        models = {
            name: fitter.fit(name, codes == i) for i, name in enumerate(strata.levels[self.by])
        }
        return self.set_fitted_state(training, models, fitter.notes)


class _StratumFitter:
    """Fits one stratum at a time, and notes those that borrow the parameters of all samples."""

    def __init__(self, owner: StratifiedKriging, training: Training, table: pd.DataFrame) -> None:
        self.model = ExternalDriftKriging() if owner.model is None else owner.model
        named = self.model.drift is not None
        self.training = training
        self.table = table if named else table.drop(columns=owner.by)
        self.fewest = owner.min_samples
        self.notes: list[str] = []
        # Check the drift on all samples, or a mistake in it would look like too small a stratum.
        Drift.fit(self.table, self.model.drift, training.locations)

    def fit(self, name: str, rows: np.ndarray) -> Kriging:
        count = len(np.unique(self.training.locations.of_row[rows]))
        if count >= self.fewest or not self.model.checked_options().has_free_parameters:
            try:
                return self._fitted(clone(self.model), rows)
            except TooLittleData as error:
                reason = f"cannot be fitted alone ({error})"
        else:
            reason = f"has only {count} sampled locations"
        self.notes.append(
            Note(
                f"Stratum {name} {reason}. It is kriged from its own samples, without drift, with "
                "the transform and variogram of all samples.",
                "small stratum",
                caution=True,
            )
        )
        return self._fitted(clone(self._pooled), rows)

    @cached_property
    def _pooled(self) -> Kriging:
        options = {
            k: v for k, v in self.model.get_params().items() if k not in ("drift", "learner")
        }
        pooled = self._fitted(OrdinaryKriging(**options), slice(None))
        return clone(pooled).set_params(
            variogram=pooled.variogram_,
            transform=pooled.transform_,
            fixed=None,
        )

    def _fitted(self, model: Kriging, rows: Any) -> Kriging:
        own = self.training
        arrays = own.values, own.censored, own.above, own.error_variance
        return model.fit(self.table.iloc[rows], *(array[rows] for array in arrays))


KrigingModel = Kriging | StratifiedKriging
