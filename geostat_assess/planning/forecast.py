"""Forecast the map's errors as samples are added, and tell what each present sample is worth.

The land is represented by fresh points here. A site may have been chosen because it happened to lie
close to the points that were used for the choice, so those points would overstate its gain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, owens_t

from geostat_assess.model.random_field import RandomField
from geostat_assess.parallel import slices
from geostat_assess.planning.intervals import ShareIntervals
from geostat_assess.planning.land import LandPoints, stacked
from geostat_assess.planning.updating import Knowledge
from geostat_assess.samples.table import coordinates

_LEAST_EXPLAINED = 1e-6
_FARTHEST_CUTOFF = 400.0  # as a normal score; all points are inside at -400, and none at 400
_LOCATIONS_AT_ONCE = 1_000


class Errors(NamedTuple):
    """The expected errors of a map."""

    misclassified: float  # in cells
    misclassified_stakes: float  # the weights on those cells, or the cells if there are none
    brier: float  # the sum of p(1 - p), in the same unit


class Forecaster:
    """Forecasts the errors after sampling at any selection of the `sites`.

    `widths` holds the present width of each zone's interval.
    """

    def __init__(
        self, model: RandomField, points: LandPoints, sites: pd.DataFrame, widths: np.ndarray
    ) -> None:
        self._points = points
        self._errors = model.target_errors(stacked([points.table, sites]))
        self._locations = coordinates(sites)
        self._intervals = ShareIntervals.of(widths, len(model.locations_), points, self._errors)

    def follow(self, sites: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add samples at these sites in order, and forecast whenever their count is in `steps`.

        Returns the `Errors` as shares of the present ones, with shape (steps, 3), and the widths of
        the intervals, with shape (steps, zones).
        """
        intervals = self._intervals
        explained = np.zeros(len(self._points))
        errors = [expected_errors(self._points, explained)]
        widths = [intervals.widths]
        for count, update in enumerate(self._updates(sites), start=1):
            explained += update**2
            intervals = intervals.after(update)
            if count in steps:
                errors.append(expected_errors(self._points, explained))
                widths.append(intervals.widths)
        shares = np.ones((len(errors), 3))
        return np.divide(errors, errors[0], shares, where=np.greater(errors[0], 0)), np.array(
            widths
        )

    def losses_without(self, locations: np.ndarray) -> np.ndarray:
        """The share by which the Brier score rises without each of the model's (n, 2) locations.

        If the probability p is right, another probability q adds (q - p)² to the expected score.
        """
        points = self._points
        probability = ndtr(points.scores)
        losses = np.zeros(len(locations))
        for (_, informed), own in zip(points.patches, points.by_patch(locations), strict=True):
            for part in slices(len(own), _LOCATIONS_AT_ONCE):
                shift, added = self._errors.omission(informed, own[part])
                without = ndtr((points.scores[informed, None] + shift) / np.sqrt(1 + added))
                change = without - probability[informed, None]
                losses[own[part]] = points.stakes[informed] @ change**2
        return losses / (points.stakes @ (probability * (1 - probability)) or 1.0)

    def _updates(self, sites: np.ndarray) -> Iterator[np.ndarray]:
        """For each site in turn, the update u at all points, as updating.py defines it."""
        points = self._points
        parts: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in sites]
        each = zip(points.patches, points.around(self._locations[sites]), strict=True)
        for (own, _), ranks in each:
            if len(ranks):
                around = len(points) + sites[ranks]
                knowledge = Knowledge(len(around) + len(own))
                correlations = self._errors.correlation(np.r_[around, own], around)
                for position, rank in enumerate(ranks):
                    update = knowledge.add(position, correlations[:, position])
                    parts[rank].append((own, update[len(around) :]))
        for by_patch in parts:
            whole = np.zeros(len(points))
            for own, update in by_patch:
                whole[own] = update
            yield whole


def expected_errors(points: LandPoints, explained: np.ndarray) -> Errors:
    """The errors to expect once new samples have explained these shares r of the variances.

    A point with the normal score a will then have the score ``(a + √r e) / √(1 - r)``, where e is
    standard normal. The region will take the points above the cut-off that gives it the expected
    area. Being inside it and exceeding are two normal events with the correlation √r.
    """
    scores = points.scores
    explained = explained.clip(_LEAST_EXPLAINED)
    known, unknown = np.sqrt(explained), np.sqrt(1 - explained)
    area = points.sizes @ ndtr(scores)

    def inside(cutoff: float) -> np.ndarray:
        return (scores - cutoff * unknown) / known

    def surplus(cutoff: float) -> float:
        return points.sizes @ ndtr(inside(cutoff)) - area

    cutoff = brentq(surplus, -_FARTHEST_CUTOFF, _FARTHEST_CUTOFF, xtol=1e-8)
    wrong = _only_one(scores, inside(cutoff), known)
    brier = 2 * owens_t(scores, unknown / np.sqrt(1 + explained))
    return Errors(points.sizes @ wrong, points.stakes @ wrong, points.stakes @ brier)


def _only_one(first: np.ndarray, second: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The probability that just one of two standard normals is below its bound (Owen 1956)."""
    first, second = (np.where(bound == 0, 1e-12, bound) for bound in (first, second))
    spread = np.sqrt(1 - correlation**2)
    terms = owens_t(first, (second / first - correlation) / spread)
    terms += owens_t(second, (first / second - correlation) / spread)
    return 2 * terms + (first * second < 0)
