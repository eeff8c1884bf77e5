"""Drift terms that are learned from the covariates: a shrunk linear one, and a non-linear one.

At the samples, a learned term is predicted without the sample itself and without its close
neighbours. It is then no better there than in the map's cells, so kriging gives it no more weight
than it deserves, and its errors stay in the variogram.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from geostat_assess.kriging.field import Field
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.piecewise import normal_scores
from geostat_assess.model.spatial_model import SpatialModel, needs_of
from geostat_assess.models.encoded import EncodedRegressor
from geostat_assess.models.regressors import regressor
from geostat_assess.parallel import parallel_map, slices
from geostat_assess.samples.drift import Drift, Term, has_full_rank
from geostat_assess.samples.locations import Locations, find_points, mean_spacing
from geostat_assess.samples.survey import split_into_parts
from geostat_assess.samples.table import COORDINATES, coordinates
from geostat_assess.solvers.trees import add_tree, grow_tree
from geostat_assess.solvers.whitening import Trend

# More linear terms than both of these allow are replaced by one shrunk sum of them.
_MOST_TERMS, _SAMPLES_PER_TERM = 10, 30
_PENALTIES = np.logspace(-2, 4, 19)
_FEWEST_SAMPLES = 50  # for the automatic forest
_TRIED_SHARE = 0.7  # of the terms, at each split
_FOLDS = 10
# The forest is taken up if it lowers the deviance by the first number plus the second per sample.
_LEAST_GAIN = 4.0, 0.01
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class ShrunkSum:
    """Ridge regression on the linear terms, which are held within their range at the samples."""

    coefficients: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    at_samples: np.ndarray  # predicted without the sample itself

    name = "shrunk sum"

    @classmethod
    def fit(cls, training: Training) -> "ShrunkSum":
        """Fit the values' normal scores, with the penalty of the least leave-one-out error."""
        terms = training.drift_by_location[:, 1:]
        known = training.intervals
        scores = normal_scores(known, np.ones(len(terms))).forward(known.values)
        scores -= scores.mean()
        left, singular, right = np.linalg.svd(terms - terms.mean(axis=0), full_matrices=False)
        shrinkage = singular**2 / (singular**2 + _PENALTIES[:, None])
        leverage = shrinkage @ (left**2).T + 1 / len(terms)
        errors = (scores - (shrinkage * (scores @ left)) @ left.T) / (1 - leverage)
        best = np.argmin(np.sum(errors**2, axis=1))
        coefficients = (shrinkage[best] * (scores @ left) / singular) @ right
        return cls(coefficients, terms.min(axis=0), terms.max(axis=0), scores - errors[best])

    def predict(self, table: pd.DataFrame, terms: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return terms.clip(self.lowest, self.highest) @ self.coefficients


@dataclass(frozen=True)
class RandomTrees:
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006) on the linear terms."""

    nodes: np.ndarray  # those of all trees; see solvers/trees.py
    starts: np.ndarray  # the first node of each tree, and then the number of nodes
    at_samples: np.ndarray

    name = "learned"

    @classmethod
    def fit(cls, training: Training, scores: np.ndarray) -> "RandomTrees":
        """Grow each tree on a bootstrap sample of the groups of neighbours."""
        rows = np.array(training.drift_by_location[:, 1:], np.float32, order="C")
        features = np.array(rows.T, order="C")
        data = features, np.argsort(features, kind="stable"), scores
        groups = _neighbor_groups(training.locations.points)
        count = groups.max() + 1
        tried = math.ceil(_TRIED_SHARE * len(features))
        smallest = max(5, len(scores) // 400)
        random = np.random.default_rng(0)
        trees = []
        sums, votes = np.zeros((2, len(scores)))
        for _ in range(int(np.clip(150_000 // len(scores), 48, 200))):
            drawn = np.bincount(random.integers(count, size=count), minlength=count)[groups] * 1.0
            seed = int(random.integers(1, 2**31 - 1))
            trees.append(grow_tree(*data, drawn, tried, smallest, seed, True))
            unseen = np.zeros(np.sum(drawn == 0))
            add_tree(unseen, trees[-1], rows[drawn == 0])
            sums[drawn == 0] += unseen
            votes += drawn == 0
        starts = np.cumsum([0, *map(len, trees)])
        return cls(np.concatenate(trees), starts, sums / votes.clip(1))

    def predict(self, table: pd.DataFrame, terms: np.ndarray, n_jobs: int | None) -> np.ndarray:
        trees = np.split(self.nodes, self.starts[1:-1])
        sums = np.zeros(len(terms))

        def add_up(part: slice) -> None:
            rows = np.array(terms[part], np.float32, order="C")
            for tree in trees:
                add_tree(sums[part], tree, rows)

        list(parallel_map(add_up, slices(len(terms), _ROWS_AT_ONCE), n_jobs=n_jobs))
        return sums / len(trees)


@dataclass(frozen=True)
class Regression:
    """Any regressor of the scores on x, y and the covariates."""

    estimator: Any
    columns: list[str]
    scores: np.ndarray  # that it was fitted to
    at_samples: np.ndarray

    name = "learned"

    @classmethod
    def fit(
        cls, learner: Any, training: Training, scores: np.ndarray, at_samples: Any = None
    ) -> "Regression":
        """Fit a regressor or its short name. Without `at_samples`, cross-validate it for those."""
        if isinstance(learner, str):
            learner = regressor(learner, len(scores))
        elif not isinstance(learner, SpatialModel | Pipeline):
            learner = EncodedRegressor(learner)
        columns = list(dict.fromkeys([*COORDINATES, *training.drift.columns]))
        table = training.one_row_each(np.arange(len(training.values)))[1][columns]
        if at_samples is None:
            at_samples = np.full(len(scores), scores.mean())
            parts = split_into_parts(_neighbor_groups(coordinates(table)), 0, _FOLDS)
            for held in (parts == part for part in np.unique(parts)):
                fitted = clone(learner).fit(table[~held], scores[~held])
                if (held := held & needs_of(fitted).can_predict(table)).any():
                    at_samples[held] = np.ravel(fitted.predict(table[held]))
        return cls(clone(learner).fit(table, scores), columns, scores, at_samples)

    def predict(self, table: pd.DataFrame, terms: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return np.ravel(self.estimator.predict(table[self.columns])) if len(table) else np.empty(0)


Learner = RandomTrees | Regression


@dataclass(frozen=True)
class LearnedDrift:
    """The linear terms, or their shrunk sum, and beside them the learner's term if there is one."""

    training: Training  # with the linear terms
    shrunk: ShrunkSum | None = None
    learner: Learner | None = None

    @classmethod
    def linear(cls, training: Training) -> "LearnedDrift":
        """The drift before a learner is added."""
        terms = len(training.drift.terms)
        many = terms > max(_MOST_TERMS, len(training.locations.points) / _SAMPLES_PER_TERM)
        shrink = many and training.intervals.differ
        return cls(training, ShrunkSum.fit(training) if shrink else None)

    def with_learner(self, learner: Any, field: Field) -> "LearnedDrift":
        """Add a learner, fitted to the scores of a field that has the linear drift.

        No learner is added if its term gets a negative coefficient. The learner "auto" must also
        explain clearly more than that field does.
        """
        scores = field.plausible_scores()
        if learner is None or not np.ptp(scores):
            return self
        fitted: Learner
        if learner != "auto":
            fitted = Regression.fit(learner, self.training, scores)
        elif len(scores) < _FEWEST_SAMPLES or not self.training.drift.columns:
            return self
        else:
            fitted = RandomTrees.fit(self.training, scores)
        extended = np.c_[field.system.observations.drift, fitted.at_samples]
        useful = has_full_rank(extended) and _helps(field, extended, learner == "auto")
        return replace(self, learner=fitted) if useful else self

    @property
    def _learned(self) -> list[ShrunkSum | Learner]:
        return [own for own in (self.shrunk, self.learner) if own is not None]

    def applied(self) -> Training:
        """The samples with this drift in place of the linear one."""
        training = self.training
        if not self._learned:
            return training
        linear = training.drift
        kept = 0 if self.shrunk else len(linear.terms)
        added = np.column_stack([own.at_samples for own in self._learned])
        drift = Drift(
            (*linear.terms[:kept], *(Term(((own.name, None),)) for own in self._learned)),
            linear.levels,
            np.r_[linear.centres[:kept], np.zeros(added.shape[1])],
            np.r_[linear.spreads[:kept], np.ones(added.shape[1])],
            linear.notes,
        )
        matrix = np.c_[training.drift_matrix[:, : 1 + kept], added[training.locations.of_row]]
        return replace(training, drift=drift, drift_matrix=matrix)

    def matrix(self, table: pd.DataFrame, n_jobs: int | None) -> np.ndarray:
        """The drift matrix of some targets."""
        linear = self.training.drift.matrix(table)
        if not self._learned:
            return linear
        added = np.column_stack([o.predict(table, linear[:, 1:], n_jobs) for o in self._learned])
        # A target on a sample takes that sample's terms, so that kriging gives back its value.
        location = find_points(coordinates(table), self.training.locations.points)
        on = np.flatnonzero(location >= 0)
        on = on[np.abs(linear[on] - self.training.drift_by_location[location[on]]).max(1) < 1e-6]
        added[on] = np.column_stack([own.at_samples[location[on]] for own in self._learned])
        return np.c_[linear[:, :1] if self.shrunk else linear, added]


def _neighbor_groups(points: np.ndarray) -> np.ndarray:
    """Number the squares, one mean sample spacing wide, in which the points lie."""
    return Locations.of(np.floor((points - points.min(axis=0)) / mean_spacing(points))).of_row


def _helps(field: Field, extended: np.ndarray, clearly: bool) -> bool:
    """Whether the last column of a drift rises with the values and, if asked, clearly fits them.

    Leaving out a high sample lowers the prediction there. A term that has learned nothing else thus
    falls as the values rise, and would seem to explain them, though it says nothing of other land.
    """
    values = field.system.observations.values
    trend = Trend.fit(field.system.trend.whitener, extended)
    before, after = (np.sum(own.residuals(values) ** 2) for own in (field.system.trend, trend))
    gain = len(values) * math.log(before / max(after, 1e-300))
    least = _LEAST_GAIN[0] + _LEAST_GAIN[1] * len(values)
    return bool(trend.coefficients(values)[-1] > 0 and (gain > least or not clearly))
