"""The 90% interval of the area holds the truth in about 90% of surveys, under default settings.

benchmarks/coverage.py and benchmarks/landscapes.py measure this closely. Here a few quick surveys
catch an interval that has become much too narrow, too wide or biased.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import geostat_assess as ga

GRID = ga.make_grid((0, 0, 1000, 1000), 40)
CELLS = np.stack(np.meshgrid(GRID.x, GRID.y), axis=-1).reshape(-1, 2)
SAMPLES, SURVEYS = 70, 30


def field(random, points, scale):
    return np.linalg.cholesky(np.exp(-cdist(points, points) / scale)) @ random.normal(
        size=len(points)
    )


def skewed(random, points):
    return np.exp(field(random, points, 150)), 0, 1.5


def mostly_non_detects(random, points):
    values = np.exp(2 * field(random, points, 60))
    return values, *np.quantile(values, [0.85, 0.95])


def hot_spots(random, points):
    plumes = np.exp(-((cdist(points, random.uniform(0, 1000, (3, 2))) / 30) ** 2) / 2).sum(axis=1)
    return 12 * np.exp(0.3 * field(random, points, 100)) + 1000 * plumes, 0, 50


def survey(kind, seed):
    random = np.random.default_rng(seed)
    points = np.r_[random.uniform(0, 1000, (SAMPLES, 2)), CELLS]
    values, limit, threshold = kind(random, points)
    y = values[:SAMPLES]
    model = ga.AutoKriging().fit(points[:SAMPLES], y.clip(limit), y < limit)
    areas = ga.map_exceedance(model, GRID, threshold, realizations=200).areas
    return areas.assign(truth=np.mean(values[SAMPLES:] > threshold), kind=kind.__name__)


def test_the_interval_holds_the_truth_and_is_no_wider_than_it_must_be():
    kinds = skewed, mostly_non_detects, hot_spots
    rows = pd.concat([survey(kind, seed) for kind in kinds for seed in range(SURVEYS)])
    covered = rows.truth.between(rows.share_lower, rows.share_upper)
    # An honest interval misses these bounds by chance about once in a hundred sets of seeds.
    assert 0.81 < covered.mean() < 0.98
    assert covered.groupby(rows.kind).mean().min() > 0.72
    errors = (rows.share - rows.truth) / (rows.share_upper - rows.share_lower) * 2 * 1.645
    assert abs(errors.median()) < 0.4
