"""Validation matches classes, groups and targets to the samples as the models do."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import geostat_assess as ga


def test_classes_and_groups_in_another_order_are_refused(meuse):
    X, shuffled = meuse.X[["x", "y"]], (meuse.y > 500).sample(frac=1, random_state=0)
    with pytest.raises(ga.InputError, match="X and y have the same row labels"):
        ga.error_profile(DummyClassifier(), X, shuffled, folds=20)
    with pytest.raises(ga.InputError, match="X and groups have the same row labels"):
        ga.RandomFolds(2).folds(X, shuffled)


def test_a_masked_group_is_missing(meuse):
    with pytest.raises(ga.InputError, match="groups is missing in line 2"):
        ga.RandomFolds(2).folds(meuse.X, np.ma.masked_equal(np.arange(155), 0))


def test_the_error_of_a_map_is_not_estimated_for_targets_in_kilometres(meuse):
    X = meuse.X[["x", "y"]]
    profile = ga.error_profile(ga.InverseDistance(), X, meuse.y, folds=50)
    with pytest.raises(ga.InputError, match="kilometres"):
        profile.map_error(X / 1000)
