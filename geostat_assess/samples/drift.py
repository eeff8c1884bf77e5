"""Turn covariate columns into a centred, scaled drift matrix of full rank."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from geostat_assess.errors import InputError, listing
from geostat_assess.notes import Note
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import (
    COORDINATES,
    is_categorical,
    name_rows,
    numbers,
    require_columns,
)

DriftTerms = str | Sequence[str | int]
MAX_TERMS = 500
# Covariates from single-precision rasters are only collinear to about 1e-7.
_COLLINEAR = 1e-6


class Term(NamedTuple):
    """A product of columns. A categorical column enters as the indicator of one of its levels."""

    factors: tuple[tuple[str, str | None], ...]

    def __str__(self) -> str:
        return ":".join(name if lv is None else f"{name}[{lv}]" for name, lv in self.factors)


@dataclass(frozen=True)
class Drift:
    """The drift terms, other than the intercept, that can be estimated from a set of samples."""

    terms: tuple[Term, ...]
    levels: dict[str, list[str]]  # of the categorical columns; the first is the reference
    centres: np.ndarray
    spreads: np.ndarray
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, table: pd.DataFrame, drift: DriftTerms | None, locations: Locations) -> "Drift":
        """Expand `drift`, or every covariate if it is None, and drop what is redundant."""
        products = _products(table, drift)
        names = dict.fromkeys(name for product in products for name in product)
        levels = {name: _levels(table[name]) for name in names if is_categorical(table[name])}
        terms = _expand(products, levels)
        everything = cls(terms, levels, np.zeros(len(terms)), np.ones(len(terms)))
        raw = locations.average(everything.matrix(table))[:, 1:]
        kept = _independent(raw)
        chosen = tuple(itertools.compress(terms, kept))
        notes = _redundancy_notes(terms, chosen, levels)
        return cls(chosen, levels, raw.mean(axis=0)[kept], raw.std(axis=0)[kept], notes)

    @classmethod
    def of_levels(cls, column: pd.Series) -> "Drift":
        """A drift without terms, which only records the levels of one categorical column."""
        return cls((), {str(column.name): _levels(column)}, np.empty(0), np.empty(0))

    @property
    def columns(self) -> list[str]:
        """The covariate columns that the drift reads."""
        return list(dict.fromkeys(name for term in self.terms for name, _ in term.factors))

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """The drift matrix, of shape (rows, 1 + terms). Its first column is the intercept."""
        require_columns(table, self.columns)
        # A column whose terms were all dropped may still bring a level that no sample has.
        names = dict.fromkeys([*self.columns, *(name for name in self.levels if name in table)])
        read = {name: self.read(table[name]) for name in names}
        matrix = np.ones((len(table), 1 + len(self.terms)))
        for position, term in enumerate(self.terms):
            product = 1.0
            for name, level in term.factors:
                factor = read[name]
                product *= factor if level is None else factor == self.levels[name].index(level)
            matrix[:, 1 + position] = (product - self.centres[position]) / self.spreads[position]
        return matrix

    def nearest_terms(self, other: "Drift", matrix: np.ndarray) -> np.ndarray:
        """Convert rows of the drift matrix of `other` to the terms and scaling of this drift.

        A term that `other` lacks is set to its mean.
        """
        restated = np.zeros((len(matrix), 1 + len(self.terms)))
        restated[:, 0] = 1
        for own, term in enumerate(self.terms):
            if term in other.terms:
                its = other.terms.index(term)
                raw = matrix[:, 1 + its] * other.spreads[its] + other.centres[its]
                restated[:, 1 + own] = (raw - self.centres[own]) / self.spreads[own]
        return restated

    def unknown_levels(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each categorical column, the mask of rows with a level that no sample has."""
        present = [name for name in self.levels if name in table.columns]
        return {name: self.codes(table[name]) < 0 for name in present}

    def coefficient_table(self, estimates: np.ndarray, covariance: np.ndarray) -> pd.DataFrame:
        """Estimates and standard errors of the coefficients, in the units of the covariates.

        `estimates` and `covariance` refer to the centred, scaled columns of `matrix`.
        """
        back = np.diag(np.r_[1, 1 / self.spreads])
        back[0, 1:] = -self.centres / self.spreads
        errors = np.sqrt(np.einsum("ij,jk,ik->i", back, covariance, back))
        index = pd.Index(["intercept", *map(str, self.terms)], name="term")
        return pd.DataFrame({"estimate": back @ estimates, "standard_error": errors}, index)

    def codes(self, column: pd.Series) -> np.ndarray:
        """The position of each row's level, or -1 if no sample has it."""
        codes, distinct = pd.factorize(column)
        known = pd.Index(self.levels[str(column.name)]).get_indexer(list(map(_label, distinct)))
        return np.append(known, -1)[codes]

    def read(self, column: pd.Series) -> np.ndarray:
        """A column's numbers, or the codes of its levels, all of which must be known."""
        if column.name not in self.levels:
            return numbers(column, f"Column {column.name!r}")
        _require_filled(column)
        codes = self.codes(column)
        if (codes < 0).any():
            raise InputError(
                f"Column {column.name!r} has categories that no sample has "
                f"({listing(map(_label, column[codes < 0].unique()))}) in "
                f"{name_rows(column.index, codes < 0)}. Merge them with a sampled category, or "
                "leave those rows out."
            )
        return codes


def has_full_rank(matrix: np.ndarray) -> bool:
    """Whether a drift matrix has full column rank, with a margin for rounding."""
    margin = 1e-8 * len(matrix) * np.eye(matrix.shape[1])
    return not lapack.dpotrf(matrix.T @ matrix - margin)[1]


def _products(table: pd.DataFrame, drift: DriftTerms | None) -> list[tuple[str, ...]]:
    """The columns of each term, main effects first."""
    if drift is None:
        return [(name,) for name in table.columns if name not in COORDINATES]
    products: list[tuple[str, ...]] = []
    for item in [drift] if isinstance(drift, str) else drift:
        if isinstance(item, Integral) and 0 <= int(item) < table.shape[1]:
            item = table.columns[item]
        if item in table.columns or not isinstance(item, str):
            products.append((item,))  # type: ignore[arg-type]
            continue
        parts = [tuple(name.strip() for name in part.split(":")) for part in item.split("*")]
        for size in range(1, len(parts) + 1):
            products += [sum(chosen, ()) for chosen in itertools.combinations(parts, size)]
    require_columns(table, itertools.chain(*products))
    return sorted(dict.fromkeys(products), key=len)


def _label(level: object) -> str:
    """A category as text, so that 2 from a table matches 2.0 from a raster."""
    if isinstance(level, Real | np.bool_) and float(level).is_integer():
        return str(int(float(level)))
    return str(level)


def _levels(column: pd.Series) -> list[str]:
    _require_filled(column)
    return list(dict.fromkeys(map(_label, pd.factorize(column, sort=True)[1])))


def _require_filled(column: pd.Series) -> None:
    if column.isna().any():
        rows = name_rows(column.index, column.isna().to_numpy())
        raise InputError(f"Column {column.name!r} is NaN in {rows}. Fill or remove those rows.")


def _expand(products: list[tuple[str, ...]], levels: dict[str, list[str]]) -> tuple[Term, ...]:
    """One term for each combination of levels.

    The reference level comes last, so that it is the one to be dropped if the terms are collinear.
    """
    terms: list[Term] = []
    for product in products:
        choices = [[*levels[n][1:], levels[n][0]] if n in levels else [None] for n in product]
        count = int(np.prod([len(choice) for choice in choices]))
        if len(terms) + count > MAX_TERMS:
            raise InputError(
                f"{':'.join(product)!r} brings the drift to {len(terms) + count:,} terms; the "
                f"limit is {MAX_TERMS}. Merge its categories, or leave it out of the drift."
            )
        terms += [Term(tuple(zip(product, c, strict=True))) for c in itertools.product(*choices)]
    return tuple(terms)


def _independent(raw: np.ndarray) -> np.ndarray:
    """Mask of the columns that are neither constant nor a combination of earlier ones."""
    centred = raw - raw.mean(axis=0)
    kept = centred.std(axis=0) > 1e-12 * np.abs(raw).max(axis=0)
    basis = np.empty((len(raw), 0))
    for position in np.flatnonzero(kept):
        column = centred[:, position] / np.linalg.norm(centred[:, position])
        for _ in range(2):
            column = column - basis @ (basis.T @ column)
        kept[position] = np.linalg.norm(column) > _COLLINEAR
        if kept[position]:
            basis = np.c_[basis, column / np.linalg.norm(column)]
    return kept


def _redundancy_notes(
    terms: tuple[Term, ...], kept: tuple[Term, ...], levels: dict[str, list[str]]
) -> list[str]:
    def is_reference(name: str, level: str | None) -> bool:
        return name in levels and len(levels[name]) > 1 and level == levels[name][0]

    dropped = [t for t in terms if t not in kept and not any(is_reference(*f) for f in t.factors)]
    if not dropped:
        return []
    return [
        Note(
            "Left out of the drift, as constant or collinear with other terms at the samples: "
            f"{listing(dropped)}.",
            "dropped terms",
        )
    ]
