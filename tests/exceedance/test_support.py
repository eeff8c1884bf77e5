"""Thresholds on the means of cells and polygons."""

import geopandas as gpd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from shapely import box

import geostat_assess as ga

POINTS, DRAWS, CRS = np.array([[0.0, 0], [100, 0]]), 4000, 25832
ORIGIN = np.array([5e5, 55e5])
BLOCK = np.stack(np.meshgrid(np.arange(12.5, 100, 25), np.arange(-37.5, 50, 25)), -1).reshape(-1, 2)


def fitted(values, nugget=0, transform="none", points=POINTS):
    variogram = ga.Variogram(nugget, [ga.Structure("exponential", 1, 100)])
    return ga.OrdinaryKriging(variogram=variogram, transform=transform).fit(points + ORIGIN, values)


def grid_of(bounds, resolution):
    return ga.make_grid(tuple(bounds + np.tile(ORIGIN, 2)), resolution, crs=CRS)


def polygons(*bounds):
    return gpd.GeoDataFrame(geometry=[box(*b + np.tile(ORIGIN, 2)) for b in bounds], crs=CRS)


def continuous_law(values, targets, nugget=0):
    """Conditional mean and covariance of the field without its nugget, under a flat mean."""
    both = np.r_[POINTS, targets]
    matrix = np.exp(-cdist(both, both) / 100) + 1e6
    weights = np.linalg.solve(matrix[:2, :2] + nugget * np.eye(2), matrix[:2, 2:])
    return values @ weights, matrix[2:, 2:] - matrix[2:, :2] @ weights


def test_the_worked_block():
    grid = grid_of((0, -50, 100, 50), 100)
    result = ga.map_exceedance(fitted([10, 20]), grid, 15.4, DRAWS, support="cell")
    (block,) = result.blocks.itertuples()
    assert block.mean == pytest.approx(15, abs=0.025)
    assert block.sd**2 == pytest.approx(0.161972, rel=0.08)
    assert block.probability == pytest.approx(stats.norm.sf(0.4 / 0.161972**0.5), abs=0.02)
    assert result.support == result.probability.attrs["support"] == "cell"


@pytest.mark.parametrize("nugget", [0, 0.5])
def test_values_are_transformed_back_before_they_are_averaged(nugget):
    law = continuous_law(np.log([10, 40]), BLOCK, nugget)
    scores = np.random.default_rng(0).multivariate_normal(*law, 50_000)
    means = np.exp(scores + nugget / 2).mean(axis=1)
    model, grid = fitted([10, 40], nugget, "log"), grid_of((0, -50, 100, 50), 100)
    blocks = ga.map_exceedance(model, grid, 30, DRAWS, support="cell").blocks
    assert blocks["mean"][0] == pytest.approx(means.mean(), rel=0.04)
    assert blocks.probability[0] == pytest.approx(np.mean(means > 30), abs=0.03)


def test_a_sample_with_a_nugget_does_not_settle_the_mean_of_its_small_cell():
    model, grid = fitted([10, 11], nugget=0.5), grid_of((-0.5, -0.5, 0.5, 0.5), 1)
    mean, variance = continuous_law(np.array([10, 11]), POINTS[:1], 0.5)
    blocks = ga.map_exceedance(model, grid, 10, DRAWS, support="cell").blocks
    assert blocks["mean"][0] == pytest.approx(mean[0], abs=0.04)
    assert blocks.sd[0] ** 2 == pytest.approx(variance[0, 0], rel=0.08)


def test_polygons_have_the_law_of_their_means_and_count_by_area():
    bounds = (0, -50, 100, 50), (100, -50, 130, 0)
    model, grid = fitted([10, 20]), grid_of((0, -50, 150, 50), 10)
    result = ga.map_exceedance(model, grid, 15.4, DRAWS, support=polygons(*bounds))
    steps = (np.array(list(np.ndindex(20, 20))) + 0.5) / 20
    for (x0, y0, x1, y1), block in zip(bounds, result.blocks.itertuples(), strict=True):
        mean, matrix = continuous_law(np.array([10, 20]), [x0, y0] + steps * [x1 - x0, y1 - y0])
        assert block.mean == pytest.approx(mean.mean(), abs=0.05)
        assert block.sd**2 == pytest.approx(matrix.mean(), rel=0.12)
    sizes, areas = np.array([0.01, 0.0015]), result.areas.iloc[0]
    assert_allclose(result.blocks.area_km2, sizes, rtol=2e-3)
    assert areas.area_km2 == pytest.approx(sizes @ result.blocks.probability, rel=2e-3)
    assert int(result.probability.count()) == 115


def test_overlapping_polygons_are_not_counted_twice_in_silence():
    twice, grid = polygons((0, -50, 100, 50), (0, -50, 90, 50)), grid_of((0, -50, 100, 50), 10)
    result = ga.map_exceedance(fitted([10, 20]), grid, 12, 20, support=twice)
    assert result.areas.total_km2[0] < 0.0101 or "overlap" in " ".join(result.notes)


def test_a_polygon_across_two_zones_is_shared_between_them_or_noted():
    grid = grid_of((0, -50, 100, 50), 10).assign(zone=("x", ["west"] * 4 + ["east"] * 6))
    result = ga.map_exceedance(fitted([10, 20]), grid, 12, 20, support=polygons((0, -50, 100, 50)))
    west = result.areas.set_index("zone").total_km2["west"]
    assert west == pytest.approx(0.004, rel=0.05) or "zone" in " ".join(result.notes)


def test_polygons_outside_the_grid_are_counted_or_refused():
    model, grid = fitted([10, 20]), grid_of((0, -50, 100, 50), 10)
    some = polygons((50, -50, 150, 50), (300, 0, 400, 50))
    result = ga.map_exceedance(model, grid, 15, 2, support=some)
    assert result.areas.total_km2[0] == pytest.approx(0.005, rel=2e-3)
    assert "1 polygons lie outside" in " ".join(result.notes)
    with pytest.raises(ga.InputError, match="CRS"):
        ga.map_exceedance(model, grid, 15, 2, support=some[1:])


def test_a_misspelt_support_gets_the_choices():
    with pytest.raises(ga.InputError, match=r"support.*'cell'"):
        ga.map_exceedance(fitted([10, 20]), grid_of((0, -50, 100, 50), 10), 15, support="block")


def test_cells_much_larger_than_the_range_have_their_variance_or_a_note():
    """Over a square of side L, the mean has a variance of at most 2π (scale / L)²."""
    far = ORIGIN + np.array([(x, -3000) for x in range(0, 6000, 60)])
    variogram = ga.Variogram(0, [ga.Structure("exponential", 1, 20)])
    model = ga.OrdinaryKriging(variogram=variogram).fit(far, np.resize([-1, 1], 100))
    result = ga.map_exceedance(model, grid_of((0, 0, 1000, 1000), 1000), 0.3, 1000, support="cell")
    variance = 2 * np.pi * (20 / 1000) ** 2 + 1.1 / 100  # and that of the estimated level
    assert result.blocks.sd[0] ** 2 < 1.3 * variance or "points" in " ".join(result.notes)
