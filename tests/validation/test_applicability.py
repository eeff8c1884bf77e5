"""A map applies where the samples represent the land, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import geostat_assess as ga
from geostat_assess.validation.applicability import Vicinity, applicability

FIXED = {"transform": "none", "variogram": ga.Variogram(0.1, [ga.Structure("exponential", 1, 100)])}


@pytest.fixture(scope="module")
def grid():
    grid = ga.make_grid((0, 0, 1000, 1000), 10, crs="local")
    random = np.random.default_rng(0)
    return grid.assign({name: (("y", "x"), random.random((100, 100))) for name in "ab"})


def survey(grid, allowed=None, count=300):
    cells = grid[["a", "b"]].to_dataframe().reset_index()[["x", "y", "a", "b"]]
    X = (cells.query(allowed) if allowed else cells).sample(count, random_state=1)
    return X, 10 * X["a"] + np.random.default_rng(2).normal(size=count)


def mapped(grid, X, y):
    return applicability(ga.ExternalDriftKriging(**FIXED).fit(X, y), grid)


def test_a_random_survey_applies_nearly_everywhere(grid):
    masked = grid.assign(mask=grid.x > 100)
    found = mapped(masked, *survey(grid))
    assert found.mean() > 0.98
    assert (found.isnull() == ~masked["mask"]).all()


def test_a_hole_shows(grid):
    found = mapped(grid, *survey(grid, "(x - 500)**2 + (y - 500)**2 > 250**2"))
    radius = np.hypot(grid.x - 500, grid.y - 500)
    assert found.where(radius < 150).max() == 0
    assert found.where(radius > 250).mean() > 0.98


def test_an_unsampled_range_shows_only_if_its_covariate_matters(grid):
    found = mapped(grid, *survey(grid, "a < 0.5 and b < 0.5"))
    assert found.where(grid["a"] > 0.6).max() == 0
    assert found.where(grid["a"] < 0.5).mean() > 0.98


def test_a_category_applies_only_with_the_values_it_was_sampled_with(grid):
    X, y = survey(grid, "b < 0.5 or a < 0.4")
    X = X.assign(b=pd.Categorical(1 * (X["b"] >= 0.5)))
    classes = grid.assign(b=(1 * (grid["b"] >= 0.5)).assign_attrs(categorical=True))
    found = mapped(classes, X, y + 8 * X["b"].astype(int))
    assert found.where((classes["b"] == 1) & (grid["a"] > 0.7)).max() == 0
    assert found.where(classes["b"] == 0).mean() > 0.98


def test_a_model_with_strata_is_judged_by_all_its_samples(grid):
    X, y = survey(grid, "a < 0.5")
    model = ga.StratifiedKriging(ga.ExternalDriftKriging(["a"], **FIXED), by="b")
    model.fit(X.assign(b=1 * (X["b"] > 0.5)), y)
    found = applicability(model, grid.assign(b=1 * (grid["b"] > 0.5)))
    assert found.where(grid["a"] > 0.6).max() == 0
    assert found.where(grid["a"] < 0.5).mean() > 0.98


def test_nests_of_wells_and_infill_do_not_shrink_the_area(grid):
    random = np.random.default_rng(3)
    spread = random.uniform(0, 1000, (60, 2))
    nests = np.repeat(spread, 5, axis=0) + random.normal(0, 0.5, (300, 2))
    infill = np.r_[spread, random.normal(500, 30, (240, 2))]
    for points in (nests, infill):
        model = ga.OrdinaryKriging(**FIXED).fit(points, random.normal(size=300))
        assert applicability(model, grid).mean() > 0.95


@pytest.mark.parametrize("dimensions", [1, 2, 6])
def test_the_shortcut_agrees_with_a_search_for_every_point(dimensions):
    random = np.random.default_rng(dimensions)
    tree = KDTree(random.normal(size=(20, dimensions)))
    points = random.normal(0, 2, (dimensions, 5000))
    distances = tree.query(points.T)[0]
    reach = np.median(distances)
    assert (Vicinity(tree, reach).contains(points) == (distances <= reach)).all()


def test_a_model_without_samples_of_its_own_is_refused(grid):
    with pytest.raises(ga.InputError, match="not InverseDistance"):
        applicability(ga.InverseDistance().fit(*survey(grid)), grid)
