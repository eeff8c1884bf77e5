"""Let distant test samples share one training set, so that large surveys need few fits.

A shared set lacks all their buffers. It may lose only a few per cent more than the largest of them
alone, and no buffer comes near another's test sample, so every fold keeps its distance.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geostat_assess.validation.folds import Chain

SHARE_FROM = 400  # samples
_EXTRA_LOSS = 0.05
_CLEARANCE = 1.5  # between two tests, in sums of their distances


class Single(NamedTuple):
    """A fold and its own held-out rows."""

    rows: np.ndarray
    fold: int


def sharing_cost(removed: np.ndarray, count: int) -> float:
    """The expected share of a fit that each fold needs, given how many rows folds remove."""
    return float(np.mean(removed / (removed + _EXTRA_LOSS * count)))


def shared_chains(
    singles: list[Single],
    table: pd.DataFrame,
    points: np.ndarray,
    parts: np.ndarray,
    seed: int | None,
) -> list[Chain]:
    """Pack the folds, largest first, into the first set of their part that has room."""
    samples, distance = table["sample"].to_numpy(), table["distance"].to_numpy()

    def fits(single: Single, members: list[Single]) -> bool:
        own, folds = [single.fold], [member.fold for member in members]
        if not _clear(
            points, samples[own], samples[folds], _CLEARANCE * (distance[folds] + distance[own])
        ):
            return False
        others = np.concatenate([member.rows for member in members])
        return _clear(points, single.rows, samples[folds], distance[folds]) and _clear(
            points, others, samples[own], distance[own]
        )

    shuffled = [singles[i] for i in np.random.default_rng(seed).permutation(len(singles))]
    sets: list[list[Single]] = []
    room, part = np.zeros(len(singles)), np.full(len(singles), -1)
    for single in sorted(shuffled, key=lambda single: -len(single.rows)):
        own_part = parts[samples[single.fold]]
        for index in np.flatnonzero((room >= len(single.rows)) & (part == own_part)):
            if fits(single, sets[index]):
                sets[index].append(single)
                room[index] -= len(single.rows)
                break
        else:
            room[len(sets)], part[len(sets)] = _EXTRA_LOSS * len(points), own_part
            sets.append([single])
    return [_chain(members) for members in sets]


def _clear(points: np.ndarray, rows: np.ndarray, tests: np.ndarray, distances: np.ndarray) -> bool:
    """Whether all rows are farther from each test than its distance."""
    offsets = points[rows][:, None] - points[tests]
    return bool((np.hypot(offsets[..., 0], offsets[..., 1]) > distances).all())


def _chain(members: list[Single]) -> Chain:
    rows = np.unique(np.concatenate([single.rows for single in members]))
    folds = np.array([single.fold for single in members])
    return Chain(rows, folds, np.full(len(folds), len(rows)))
