import tracemalloc

import numpy as np
import pytest
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.plotting.axes import literal
from geostat_assess.plotting.maps import (
    plot_probability,
    plot_region,
    plot_side_by_side,
    plot_values,
)
from geostat_assess.plotting.overlays import draw_borders, draw_zones

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900, azimuth=90, ratio=0.5)])


def test_an_anisotropic_model_is_drawn_along_both_axes():
    ax = VARIOGRAM.plot(Figure().subplots())
    along, across = (line.get_xydata().T for line in ax.lines)
    assert_allclose(along[1], VARIOGRAM.semivariance(along[0], 0))
    assert_allclose(across[1], VARIOGRAM.semivariance(0, across[0]))


def test_an_empirical_variogram_is_drawn_at_its_lags(meuse):
    empirical = ga.empirical_variogram(meuse.X, meuse.y)
    (dots,) = empirical.plot(Figure().subplots()).collections
    assert_allclose(dots.get_offsets(), empirical.lags[["distance", "semivariance"]])


def test_a_models_variogram_can_pair_only_some_of_the_samples(meuse):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="none").fit(meuse.X, meuse.y)
    rows = meuse.X.sort_values(["x", "y"]).index[::3]
    expected = ga.empirical_variogram(meuse.X.loc[rows], meuse.y[rows])
    assert_allclose(model.empirical_variogram(every=3).lags, expected.lags)


@pytest.mark.parametrize("threshold", [0, 500, 1e9])
@pytest.mark.parametrize("height", [200, 2000])
def test_probability_is_drawn_north_up_on_the_whole_scale(meuse, threshold, height):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log").fit(meuse.X, meuse.y)
    grid = ga.make_grid((179_000, 330_000, 181_000, 330_000 + height), 200, 28992)
    result = ga.map_exceedance(model, grid, threshold, realizations=1)
    ax = result.plot(Figure().subplots())
    (image,) = ax.images
    assert_allclose(np.asarray(image.get_array()), result.probability)
    assert_allclose(image.get_extent(), [179_000, 181_000, 330_000, 330_000 + height])
    assert (image.origin, image.get_clim()) == ("upper", (0, 1))


@pytest.fixture(scope="module")
def results(meuse):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log").fit(meuse.X, meuse.y)
    grid = ga.make_grid((179_000, 330_000, 181_000, 333_000), 200, 28992)
    exceedance = ga.map_exceedance(model, grid, 500, realizations=3)
    X, models = meuse.X[["x", "y"]], {"<b>_$\\x$": ga.NearestNeighbor()}
    importance = ga.importance_profile(models, X, meuse.y, buffers=[0, 300], repeats=1)
    return {
        "variogram": VARIOGRAM,
        "empirical": ga.empirical_variogram(X, meuse.y),
        "exceedance": exceedance,
        "region": exceedance.designated,
        "check": ga.check_probabilities(model, [500]),
        "importance": importance,
        "profile": importance.errors,
        "map error": importance.errors.map_error(grid),
        "holdout": ga.score_holdout(models, X[:99], meuse.y[:99], X[99:], meuse.y[99:]),
    }


def test_every_result_draws_on_given_axes_and_shows_as_a_table(results):
    for name, result in results.items():
        ax = Figure(dpi=30).subplots()
        assert result.plot(ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.images or ax.get_xlabel(), name
        assert "<table" in result._repr_html_()
        assert "<b>_" not in result._repr_html_()


def test_a_name_with_an_underscore_stays_in_the_legend():
    ax = Figure().subplots()
    ax.plot([0, 1], label=literal("_depth"))
    assert "_depth" in ax.legend().get_texts()[0].get_text()


def raster(values, size=10):
    rows, columns = np.shape(values)
    grid = ga.make_grid((0, 0, columns * size, rows * size), size, 25832)
    return grid.assign(v=(("y", "x"), values)).v


def test_skewed_values_get_a_log_scale_that_shows_zeros():
    values = np.exp(2 * np.random.default_rng(0).normal(size=(30, 30)))
    values[0] = 0
    (image,) = plot_values(raster(values), "v", Figure().subplots()).images
    assert isinstance(image.norm, LogNorm)
    assert (image.to_rgba(image.get_array())[..., 3] == 1).all()


@pytest.mark.parametrize("values", [[[0.0]], [[5.0, 5.0]], [[-3.0], [np.nan]]])
def test_flat_and_tiny_maps_are_drawn(values):
    plot_values(raster(values), "v", Figure().subplots(), [4]).figure.draw_without_rendering()


def test_maps_side_by_side_share_one_scale():
    maps = {"low": raster([[1.0, 2.0]]), "high": raster([[8.0, 9.0]])}
    low, high = (ax.images[0].get_clim() for ax in plot_side_by_side(maps, "v", Figure()))
    assert low == high == pytest.approx((1, 9), abs=0.1)


def test_borders_follow_the_edges_of_cells():
    ax = Figure().subplots()
    draw_borders(raster([[0, 1], [0, 0]]), ax)
    corners = {tuple(point) for point in ax.lines[0].get_xydata() if np.isfinite(point).all()}
    assert corners == {(10, 10), (10, 20), (20, 10), (20, 20)}


def test_ten_million_cells_are_thinned_to_the_pixels_of_a_figure():
    ax = plot_values(raster(np.ones((3200, 3200), "float32")), "v", Figure().subplots())
    assert ax.images[0].get_array().size <= 1e6
    assert_allclose(ax.images[0].get_extent(), [0, 32_000, 0, 32_000])


def test_no_map_copies_a_large_raster():
    shape = (7000, 6000)
    chances, region = (raster(np.broadcast_to(one, shape)) for one in (np.float32(1), np.uint8(1)))
    grid = chances.to_dataset().assign(zone=region, mask=region)
    for draw in (
        lambda ax: plot_values(chances, "v", ax),
        lambda ax: plot_probability(chances, region, "5", ax),
        lambda ax: plot_region(region, "inner", ax),
        lambda ax: draw_zones(grid, ax),
    ):
        ax = Figure().subplots()
        tracemalloc.start()
        draw(ax)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < region.size


def test_a_strip_that_thinning_misses_still_gets_its_scale():
    values = np.full((2000, 3), np.nan)
    values[1] = 7, 8, 9
    (image,) = plot_values(raster(values), "v", Figure().subplots()).images
    assert image.get_clim() == pytest.approx((7, 9), abs=0.1)


@pytest.mark.parametrize(("zone_side", "edges"), [(100, 6 * 200), (2, 4 * 200)])
def test_crowded_zones_give_way_to_the_edge_of_the_area(zone_side, edges):
    rows, columns = np.indices((200, 200)) // zone_side
    zones, ax = raster(rows * 200 + columns), Figure().subplots()
    draw_zones(zones.to_dataset(name="zone").assign(mask=zones >= 0), ax)
    assert np.isnan(ax.lines[0].get_xdata()).sum() == edges


@pytest.mark.parametrize(("side", "outlines"), [(20, 1), (400, 0)])
def test_a_speckled_region_does_not_hide_the_probabilities(side, outlines):
    chances = raster(np.random.default_rng(0).random((side, side)))
    assert len(plot_probability(chances, chances > 0.5, "5", Figure().subplots()).lines) == outlines
