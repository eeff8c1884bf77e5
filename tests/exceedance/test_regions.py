import geopandas as gpd
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.01, [ga.Structure("spherical", 1, 900)])
CELL_KM2, FRESH = 0.0025, 2000


@pytest.fixture(scope="module")
def samples(gaussian_field):
    X, z = gaussian_field(100, 0, scale=500, nugget=0.01)
    return X, np.exp(z - np.median(z))


@pytest.fixture(scope="module")
def grid():
    grid = ga.make_grid((0, 0, 1000, 1000), 50, crs=None)
    return grid.assign(mask=grid.y + grid.x < 1800)


@pytest.fixture(scope="module", params=[VARIOGRAM, "exponential"], ids=["given", "fitted"])
def result(request, samples, grid):
    model = ga.OrdinaryKriging(variogram=request.param, transform="log").fit(*samples)
    return ga.map_exceedance(model, grid, 1, realizations=2000, seed=1, focus=False)


@pytest.fixture(scope="module")
def fresh(result, grid):
    """Whether each assessed cell exceeds, in realisations that the regions have not seen."""
    return ga.simulate(result.model, grid, FRESH, seed=2).values[:, result.region != 255] > 1


def inside(result, rule):
    return result.delineate(rule).raster.values[result.region != 255] == 1


@pytest.mark.parametrize(
    ("rule", "cutoff"), [("cutoff=0.5", 0.5), ("cutoff=0", 0), ("cost=3", 0.25), ("cost=0.25", 0.8)]
)
def test_a_cutoff_takes_that_probability_and_above(result, rule, cutoff):
    assert_array_equal(result.delineate(rule).raster == 1, result.probability >= cutoff)


def test_a_cost_ratio_has_the_least_expected_cost(result):
    region, others = result.delineate("cost=3"), result.ranking.trade_off()
    costs = others.false_positive_km2 + 3 * others.false_negative_km2
    assert region.false_positive_km2 + 3 * region.false_negative_km2 == pytest.approx(costs.min())


def test_the_area_true_region_balances_its_errors(result):
    region = result.designated
    assert region.false_positive_km2 == pytest.approx(region.false_negative_km2, abs=CELL_KM2 / 2)


@pytest.mark.parametrize("rule", ["area-true", "cost=3", "inner", "outer"])
def test_expected_errors_are_those_of_fresh_realisations(result, fresh, rule):
    region, chosen = result.delineate(rule), inside(result, rule)
    errors = np.array([(chosen & ~fresh).sum(axis=1), (~chosen & fresh).sum(axis=1)]) * CELL_KM2
    gaps = errors.mean(axis=1) - [region.false_positive_km2, region.false_negative_km2]
    assert (abs(gaps) < 4 * errors.std(axis=1) / FRESH**0.5).all()


def test_credible_regions_have_nominal_coverage(result, fresh):
    inner, middle, outer = (inside(result, rule) for rule in ("inner", "area-true", "outer"))
    assert 0 < inner.sum() < outer.sum() < len(outer)
    assert (inner <= middle).all()
    assert (middle <= outer).all()
    coverage = fresh[:, inner].all(axis=1).mean(), 1 - fresh[:, ~outer].any(axis=1).mean()
    assert_allclose(coverage, 0.9, atol=4 * (2 * 0.9 * 0.1 / FRESH) ** 0.5)


@pytest.mark.parametrize("rule", ["area-true", "outer", "cutoff=1"])
def test_polygons_cover_exactly_the_cells_of_the_region(result, grid, rule):
    region = result.delineate(rule)
    pieces = region.polygons()
    assert pieces.is_valid.all()
    assert pieces.area_km2.sum() == pytest.approx(region.area_km2)
    covered = shapely.contains_xy(pieces.union_all(), *np.meshgrid(grid.x, grid.y))
    assert_array_equal(covered, region.raster == 1)


def test_parcels_get_their_exact_shares(result, grid):
    rng, (x, y) = np.random.default_rng(0), np.meshgrid(grid.x, grid.y)
    shapes = shapely.convex_hull(
        shapely.multipoints(rng.uniform(-50, 900, (30, 1, 2)) + rng.uniform(0, 200, (30, 5, 2)))
    )
    table = result.designated.parcels(gpd.GeoDataFrame(geometry=shapes))
    cells, region = shapely.box(x - 25, y - 25, x + 25, y + 25), result.region.values
    for column, chosen in {"share_inside": region == 1, "share_assessed": region != 255}.items():
        common = shapely.area(shapely.intersection(shapes, shapely.union_all(cells[chosen])))
        assert_allclose(table[column], common / shapely.area(shapes), atol=1e-8)
    assert_allclose(table.area_km2, shapely.area(shapes) / 1e6)


def test_a_parcel_at_exactly_the_share_is_flagged(result, grid):
    row, column = np.argwhere(
        (result.region.values[:, :-1] == 1) & (result.region.values[:, 1:] == 0)
    )[0]
    x, y = float(grid.x[column]) + 25, float(grid.y[row])
    shapes = [shapely.box(x - width, y - 5, x - width + 30, y + 5) for width in (6, 5.99)]
    parcels = gpd.GeoDataFrame({"id": ["at", "under"]}, geometry=shapes)
    table = result.designated.parcels(parcels, "id").set_index("parcel")
    assert table.flagged.to_dict() == {"at": True, "under": False}
    with pytest.raises(ga.InputError, match="share"):
        result.designated.parcels(parcels, share=20)


@pytest.mark.parametrize("rule", ["areatrue", "cutoff=50", "cost=-1", "cutoff=nan"])
def test_a_wrong_rule_is_refused(result, rule):
    with pytest.raises(ga.InputError, match=r"rule|cost"):
        result.delineate(rule)
