"""Intervals from a coarser grid are those from every cell."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import geostat_assess as ga
from geostat_assess.exceedance.coarse import stride_for


def site(nugget, structures):
    """A ragged area with speckled land use, and zones that cut across the squares."""
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.uniform(0, 9_000, (60, 2)), columns=["x", "y"])
    X["farmed"] = random.integers(2, size=60) * 1.0
    values = np.sin(X.x / 2_000) + 0.5 * X.farmed + random.normal(0, 0.5, 60)
    model = ga.ExternalDriftKriging(variogram=ga.Variogram(nugget, structures)).fit(X, values)
    grid = ga.make_grid((0, 0, 9_100, 8_900), 100)
    grid["farmed"] = ("y", "x"), random.integers(2, size=(89, 91)) * 1.0
    grid["mask"] = grid.y + grid.x > 2_030
    grid["zone"] = grid.y // 3_100 * 3 + grid.x // 3_100
    return model, grid


@pytest.mark.parametrize("nugget", [0.0, 0.4])
def test_areas_are_equal_and_intervals_agree(nugget):
    model, grid = site(nugget, [ga.Structure("exponential", 0.6, 2_500)])
    full, coarse = (ga.map_exceedance(model, grid, 0.8, 2_000, 3, coarsen=n) for n in (1, 4))
    xr.testing.assert_identical(coarse.probability, full.probability)
    assert_array_equal(coarse.region, full.region)
    assert_array_equal(coarse.areas.area_km2, full.areas.area_km2)
    width, found = (r.areas.share_upper - r.areas.share_lower for r in (full, coarse))
    # The whole area has 500 squares, and a zone 50. With no nugget to even out the speckle, the
    # intervals of such small zones are too wide, as docs/large-jobs.md says.
    exact = slice(None) if nugget else slice(1)
    for bound in ("share_lower", "share_upper"):
        assert ((coarse.areas[bound] - full.areas[bound]).abs() < 0.1 * width)[exact].all()
    assert (found / width).between(0.92, 1.35).all()
    assert stats.ks_2samp(coarse.share_draws, full.share_draws).pvalue > 0.01
    assert "4 x 4 cells" in coarse.notes[-1]


def test_under_a_pure_nugget_the_spread_is_that_of_all_cells_and_not_of_the_squares():
    random = np.random.default_rng(2)
    model = ga.OrdinaryKriging(variogram=ga.Variogram(1.0, []), neighbors=4)
    model.fit(random.uniform(0, 40, (4_000, 2)), random.normal(size=4_000))
    grid = ga.make_grid((0, 0, 40, 40), 1)
    full, coarse = (ga.map_exceedance(model, grid, 0.5, 1_000, coarsen=n) for n in (1, 10))
    assert_allclose(coarse.share_draws.std(), full.share_draws.std(), rtol=0.1)


def assert_same_interval(model, grid, threshold, tolerance):
    full, coarse = (ga.map_exceedance(model, grid, threshold, coarsen=n).areas for n in (1, 5))
    bounds, width = ["share_lower", "share_upper"], full.share_upper[0] - full.share_lower[0]
    assert_allclose(coarse[bounds][:1], full[bounds][:1], atol=tolerance * width)


def test_samples_at_the_centres_of_the_squares_do_not_move_the_interval():
    grid, variogram = ga.make_grid((0, 0, 60, 60), 1), ga.Variogram(0.4, [])
    points = np.stack(np.meshgrid(grid.x[2::5], grid.y[2::5]), axis=-1).reshape(-1, 2)
    values = np.random.default_rng(3).normal(0, 0.3, len(points))
    model = ga.OrdinaryKriging(variogram=variogram).fit(points, values)
    assert_same_interval(model, grid, 0.7, 0.1)


def test_a_class_in_strips_between_the_centres_of_the_squares_keeps_its_uncertainty():
    model, grid = site(0.4, [ga.Structure("exponential", 0.6, 2_500)])
    grid["farmed"][:] = 0
    grid["farmed"][::10] = 10
    threshold = float(ga.predict_grid(model, grid).prediction[::10].median())
    assert_same_interval(model, grid, threshold, 0.15)


def test_the_credible_regions_hold_in_realisations_of_every_cell():
    model, grid = site(0.0, [ga.Structure("spherical", 0.3, 20_000)])
    result = ga.map_exceedance(model, grid, 0.3, 10, coarsen=5)
    above = ga.simulate(model, grid, 300, seed=5).values > 0.3
    inner, outer = (result.delineate(rule).raster.values for rule in ("inner", "outer"))
    assert min((inner == 1).sum(), (outer == 0).sum()) > 500
    assert above[:, inner == 1].all(axis=1).mean() >= 0.9
    assert (~above[:, outer == 0]).all(axis=1).mean() >= 0.9


def test_parameter_sets_are_skipped_only_where_they_make_no_difference(monkeypatch):
    samples, grid = ga.datasets.load_meuse(), ga.datasets.load_meuse_grid()
    model = ga.OrdinaryKriging(transform="log", variogram="spherical").fit(samples.X, samples.y)
    full, coarse = (ga.map_exceedance(model, grid, 500, 1, coarsen=n, focus=False) for n in (1, 2))
    xr.testing.assert_identical(coarse.probability, full.probability)
    for name in ("_LARGEST_CHANGE", "_MEAN_CHANGE"):
        monkeypatch.setattr(f"geostat_assess.exceedance.chances.{name}", 1)
    lax = ga.map_exceedance(model, grid, 500, 1, coarsen=2, focus=False)
    assert any("at the fitted parameters" in note for note in lax.notes)
    assert 0.002 < abs(lax.probability - full.probability).max() < 0.1


def test_only_grids_that_need_it_are_coarsened():
    def stride(assessed, at_points=True):
        return stride_for(assessed, "auto", at_points)

    assert stride(np.ones((1_500, 1_500), bool)) == 1
    assert stride(np.ones((5_000, 7_000), bool)) == 6
    assert stride(np.ones((2_000, 2_000), bool), at_points=False) == 1
    assert stride(np.eye(6_000, dtype=bool)) == 1


@pytest.mark.parametrize(
    "options",
    [{"coarsen": 0}, {"coarsen": "no"}, {"coarsen": 10**6}, {"coarsen": 2, "support": "cell"}],
)
def test_a_wrong_coarsening_is_refused(options):
    with pytest.raises(ga.InputError, match="coarsen"):
        ga.map_exceedance(*site(0.4, [ga.Structure("exponential", 0.6, 2_500)]), 1, **options)
