import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import geostat_assess as ga
from geostat_assess import (
    BufferedLeaveOneOut,
    KMeansBlocks,
    MatchedFolds,
    RandomFolds,
    Tiles,
    prediction_distances,
    validation_distances,
)
from geostat_assess.models.inverse_distance import InverseDistance

RNG = np.random.default_rng(0)
TARGETS = RNG.uniform(0, 1000, (500, 2))
POINTS = RNG.uniform(0, 1000, (50, 2))[np.r_[:50, :10]]
GROUPS = RNG.permutation(60) // 2
SPLITTERS = [
    BufferedLeaveOneOut(0),
    BufferedLeaveOneOut(60),
    RandomFolds(4),
    KMeansBlocks(4),
    Tiles(n_splits=4),
    MatchedFolds(TARGETS, 4),
]


@pytest.mark.parametrize("groups", [None, GROUPS, GROUPS.astype(str)], ids=["none", "int", "text"])
@pytest.mark.parametrize("cv", SPLITTERS, ids=repr)
def test_each_row_is_tested_once_apart_from_its_location_and_group(cv, groups):
    splits = list(cv.split(POINTS, groups=groups))
    assert len(splits) == cv.get_n_splits(POINTS, groups=groups)
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), np.arange(60))
    nearest = np.empty(60)
    for train, test in splits:
        nearest[test] = cdist(POINTS[test], POINTS[train]).min(axis=1)
        assert groups is None or not set(groups[train]) & set(groups[test])
    assert nearest.min() > getattr(cv, "buffer", 0)
    assert_allclose(validation_distances(POINTS, cv, groups).distance, nearest)


@pytest.mark.parametrize("cv", SPLITTERS[1:], ids=repr)
def test_splitters_serve_scikit_learn_and_ignore_the_order_of_rows(cv):
    y, options = POINTS[:, 0], {"cv": cv, "scoring": "neg_mean_squared_error"}
    search = GridSearchCV(InverseDistance(), {"power": [2]}, **options).fit(POINTS, y)
    scores = cross_val_score(InverseDistance(), POINTS[::-1], y[::-1], **options)
    assert_allclose(scores.mean(), search.best_score_)


def test_the_buffer_removes_no_more_than_it_must():
    for train, test in BufferedLeaveOneOut(200).split(POINTS, groups=GROUPS):
        assert_array_equal(train, np.flatnonzero(cdist(POINTS, POINTS[test]).min(axis=1) > 200))


def test_a_tile_lies_in_one_fold():
    tiles = (POINTS - POINTS.min(axis=0)) // 250
    with_folds = np.c_[tiles, Tiles(250, 5).folds(POINTS)]
    assert len(np.unique(with_folds, axis=0)) == len(np.unique(tiles, axis=0))


def test_matched_folds_resemble_the_map_under_clustered_sampling():
    rng = np.random.default_rng(1)
    X = np.repeat(rng.uniform(0, 1000, (25, 2)), 12, axis=0) + rng.normal(0, 15, (300, 2))
    schemes = {"matched": MatchedFolds(TARGETS), "random": KFold(10, shuffle=True, random_state=0)}
    distances = validation_distances(X, {**schemes, "blocks": KMeansBlocks()}).groupby("scheme")
    mismatch = distances.distance.agg(wasserstein_distance, prediction_distances(X, TARGETS))
    assert mismatch["matched"] < min(mismatch["random"] / 4, mismatch["blocks"] / 2)


def test_meuse_distances_are_those_of_brenning_2023(meuse):
    means = validation_distances(meuse.X).groupby("scheme", sort=False).distance.mean()
    assert list(means.index) == ["leave-one-out", "random 10-fold", "10 k-means blocks"]
    assert_allclose(means, [111.7, 115.9, 297.8], rtol=0.05)
    to_cells = prediction_distances(meuse.X, ga.datasets.load_meuse_grid())
    assert_allclose(to_cells.mean(), 96.1, atol=0.05)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (BufferedLeaveOneOut(5000), None, "buffer=5000 leaves no training sample for rows 0, 50"),
        (KMeansBlocks(51), None, "more than the 50 separate"),
        (Tiles(900), None, "Use smaller tiles"),
        (RandomFolds(), GROUPS[1:], "one label for each of the 60 rows"),
        (RandomFolds(), [None, *GROUPS[1:]], "groups is missing in row 0"),
        (MatchedFolds([]), None, "targets has no rows"),
    ],
)
def test_impossible_splits_are_explained(cv, groups, message):
    with pytest.raises(ga.InputError, match=message):
        list(cv.split(POINTS, groups=groups))


@pytest.mark.parametrize("groups", [None, np.arange(90) // 3])
def test_distances_beyond_a_buffer_are_those_of_its_splits(groups):
    points, cv = np.random.default_rng(0).integers(0, 30, (90, 2)), BufferedLeaveOneOut(5)
    expected = np.empty(len(points))
    for train, test in cv.split(points, groups=groups):
        expected[test] = cdist(points[test], points[train]).min(axis=1)
    assert validation_distances(points, cv, groups)["distance"].to_numpy() == pytest.approx(
        expected
    )
