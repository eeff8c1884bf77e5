"""The samples that models are validated on, and permuted copies of them for importance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.multiclass import type_of_target

from geostat_assess.errors import InputError, listing, require_count, require_threshold
from geostat_assess.samples.intervals import Intervals, limit_flags
from geostat_assess.samples.table import (
    COORDINATES,
    as_table,
    coordinates,
    error_variances,
    has_named_columns,
    in_row_order,
    per_row,
    require_columns,
)

Features = Sequence[str] | Mapping[str, Sequence[str] | str]


@dataclass(frozen=True)
class Task:
    """The checked samples. In classification, `values` are positions in `classes`."""

    table: pd.DataFrame
    named: bool  # whether models get the table, or a plain array
    values: np.ndarray
    classes: np.ndarray | None
    threshold: float | None
    row_arguments: dict[str, np.ndarray]  # censored, above and error_variance, where given

    @classmethod
    def of(
        cls,
        models: Mapping[str, Any],
        X: Any,
        y: Any,
        threshold: float | None = None,
        censored: Any = None,
        error_variance: Any = None,
        classes: np.ndarray | None = None,
        above: Any = None,
    ) -> "Task":
        """Check the samples. `classes` lists labels to include even if they are not in `y`."""
        table = as_table(X)
        coordinates(table)
        y = in_row_order(table, y, "y")
        if threshold is not None:
            require_threshold(threshold)
        classifiers = [name for name, model in models.items() if _classifies(model)]
        if classifiers and threshold is None:
            if len(classifiers) < len(models):
                raise InputError(
                    f"Classifiers ({listing(classifiers)}) and regressors can only be compared on "
                    "exceeding a threshold. Give threshold=, or compare them separately."
                )
            if type_of_target(y) == "continuous":
                raise InputError(
                    "A classifier needs classes, but y is continuous. Give threshold=."
                )
            labels = np.ravel(y) if classes is None else np.r_[np.ravel(y), classes]
            codes, classes = pd.factorize(labels, sort=True)
            codes = codes[: len(y)]
            y = np.where(codes < 0, np.nan, codes)
        flags = zip(("censored", "above"), limit_flags(table, censored, above), strict=True)
        arguments = {name: rows for name, rows in flags if rows.any()}
        if error_variance is not None:
            arguments["error_variance"] = error_variances(table, error_variance)
        return cls(
            table, has_named_columns(X), per_row(table, y, "y"), classes, threshold, arguments
        )

    @property
    def points(self) -> np.ndarray:
        """The (n, 2) coordinates."""
        return self.table[COORDINATES].to_numpy(dtype=float)

    @property
    def censored(self) -> np.ndarray:
        """Mask of the non-detects."""
        return self.row_arguments.get("censored", np.zeros(len(self.values), dtype=bool))

    @property
    def above(self) -> np.ndarray:
        """Mask of the rows that are only known to lie above their value."""
        return self.row_arguments.get("above", np.zeros(len(self.values), dtype=bool))

    @property
    def measured(self) -> np.ndarray:
        """Mask of the rows whose value is known, and not just a limit."""
        return ~(self.censored | self.above)

    def exceeding(self) -> np.ndarray:
        """1 for the rows above the threshold, 0 for those not, and NaN where a limit hides it."""
        return Intervals.of(self.values, self.censored, self.above).exceeding(self.threshold)

    def as_input(self, table: pd.DataFrame) -> Any:
        """Rows in the form in which the user gave them."""
        return table if self.named else table.to_numpy()


def _classifies(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and is_classifier(model)


@dataclass(frozen=True)
class Variants:
    """The copies of a test row that measure permutation importance.

    The first copy is the row itself. Then, for each feature and repeat, one copy takes that feature
    from a random row, the donor.
    """

    features: dict[str, list[str]] = field(default_factory=dict)
    donors: np.ndarray = field(default_factory=lambda: np.empty((0, 0), dtype=int))  # (repeats, n)
    space: Any = None  # fitted; if given, the features are its columns
    components: pd.DataFrame | None = None  # the samples in that space

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        features: Features | None,
        repeats: int,
        seed: int | None,
        space: Any = None,
    ) -> "Variants":
        """By default every covariate is a feature, and x and y together are "location"."""
        require_count("repeats", repeats)
        if space is not None:
            space = _fitted_space(space, table)
            components = space.transform(table)
            plain = cls.of(components, features, repeats, seed)
            return replace(plain, space=space, components=components)
        if features is None:
            features = [*(name for name in table.columns if name not in COORDINATES), "location"]
        if isinstance(features, str):
            features = [features]
        named = features if isinstance(features, Mapping) else {name: name for name in features}
        groups = {str(name): _columns(table, entry) for name, entry in named.items()}
        if not groups or not all(groups.values()):
            raise InputError(
                f"features must name at least one column in each entry, not {features!r}."
            )
        random = np.random.default_rng(None if seed is None else [seed, 1])
        return cls(groups, np.array([random.permutation(len(table)) for _ in range(repeats)]))

    @property
    def count(self) -> int:
        """The number of copies of each test row."""
        return 1 + len(self.features) * len(self.donors)

    def sources(self, column: str, samples: np.ndarray) -> np.ndarray:
        """The row that each copy takes a column from: (samples, copies)."""
        own = np.broadcast_to(samples, (len(self.donors), len(samples)))
        blocks = [
            self.donors[:, samples] if column in names else own for names in self.features.values()
        ]
        return np.concatenate([samples[None], *blocks]).T

    def rows(self, table: pd.DataFrame, samples: np.ndarray) -> pd.DataFrame:
        """All copies of the samples, one sample after the other."""
        if not self.features:
            return table.iloc[samples]
        source = table if self.components is None else self.components
        columns = {n: source[n].array.take(self.sources(n, samples).ravel()) for n in source}
        copies = pd.DataFrame(columns, table.index[np.repeat(samples, self.count)], copy=False)
        return copies if self.space is None else self.space.inverse_transform(copies)[table.columns]


def _fitted_space(space: Any, table: pd.DataFrame) -> Any:
    """Fit the space. It must leave the coordinates unchanged, since distances need them."""
    if not hasattr(space, "fitted_to"):
        raise InputError(f"space={space!r} is not a space. Pass TransformerSpace(transformer).")
    fitted = space.fitted_to(table)
    if moved := [name for name in COORDINATES if name in fitted.inputs_]:
        raise InputError(f"space transforms {listing(moved)}. Leave the coordinates out of it.")
    return fitted


def _columns(table: pd.DataFrame, entry: Sequence[str] | str) -> list[str]:
    names = []
    for name in [entry] if isinstance(entry, str) else entry:
        names += COORDINATES if name == "location" and name not in table.columns else [name]
    require_columns(table, names)
    return names
