"""Masked arrays, GeoDataFrames, degrees, and targets in another CRS than the samples."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import geostat_assess as ga

FIXED = {"variogram": ga.Variogram(0.1, [ga.Structure("exponential", 1, 300)])}
MODELS = {
    "kriging": lambda: ga.ExternalDriftKriging(**FIXED),
    "idw": ga.InverseDistance,
    "hidden": lambda: ga.without_coordinates(LinearRegression()),
}


@pytest.fixture(scope="module")
def X(meuse):
    return meuse.X[["x", "y", "dist"]]


@pytest.fixture(scope="module")
def points(X):
    geometry = gpd.points_from_xy(X.x, X.y)
    return gpd.GeoDataFrame(X[["dist"]], geometry=geometry, crs=28992)


@pytest.fixture(scope="module")
def degrees(points):
    return points.to_crs(4326).get_coordinates()


@pytest.mark.parametrize("name", MODELS)
def test_masked_entries_are_treated_as_nan(meuse, X, name):
    values, table = np.ma.array(meuse.y.to_numpy(int)), np.ma.array(X.to_numpy())
    model = MODELS[name]().fit(table, values)
    assert_allclose(model.predict(table), MODELS[name]().fit(X, meuse.y).predict(X))
    values[3] = table[5] = np.ma.masked
    for call in (lambda: MODELS[name]().fit(X, values), lambda: model.predict(table)):
        with pytest.raises(ValueError, match="NaN"):
            call()


@pytest.mark.parametrize("name", MODELS)
def test_a_one_column_frame_is_treated_as_a_series(meuse, X, name):
    column = meuse.y.to_frame()
    expected = MODELS[name]().fit(X, meuse.y).predict(X[:5] + 1)
    assert_allclose(MODELS[name]().fit(X, column).predict(X[:5] + 1), expected)
    with pytest.raises(ga.InputError, match="different orders"):
        MODELS[name]().fit(X, column.sample(frac=1, random_state=0))


@pytest.mark.parametrize("name", MODELS)
def test_a_geodataframe_serves_as_its_coordinates_and_columns(meuse, X, points, name):
    expected = MODELS[name]().fit(X[::2], meuse.y[::2]).predict(X)
    for frame in (points, points.assign(x=X.x, y=X.y), points.assign(x=X.x, y=X.y).to_crs(4326)):
        model = MODELS[name]().fit(frame[::2], meuse.y[::2])
        assert_allclose(model.predict(frame), expected)
        assert_allclose(model.predict(X), expected)


def test_a_geoseries_serves_everywhere(meuse, X, points):
    model, where = ga.OrdinaryKriging(**FIXED), points.geometry
    tables = X[["x", "y"]], where
    for results in (
        [cross_val_predict(model, table, meuse.y, cv=ga.KMeansBlocks(3)) for table in tables],
        [ga.error_profile(model, t, meuse.y, folds=50).predictions.predicted for t in tables],
        [ga.simulate(model.fit(t[::2], meuse.y[::2]), t[1:9:2], 2) for t in tables],
    ):
        assert_allclose(*results)


def test_a_geodataframe_is_explained_like_a_table(meuse, X, points):
    model = ga.ExternalDriftKriging(**FIXED).fit(points, meuse.y)
    found, expected = (ga.accumulated_local_effects(model, table).data for table in (points, X))
    pd.testing.assert_frame_equal(found, expected)


def test_geometry_that_gives_no_coordinates_is_refused(meuse, X, points):
    for message, frame in {
        "in degrees": points.to_crs(4326),
        "Polygon geometries": points.buffer(10),
        "not the x coordinate": points.assign(x=X.x, y=X.y).to_crs(25832),
        "NaN or infinite in line 2\\.": points.geometry.where(points.index != 2),
    }.items():
        with pytest.raises(ga.InputError, match=message):
            ga.OrdinaryKriging(**FIXED).fit(frame, meuse.y)


@pytest.mark.parametrize("model", [ga.OrdinaryKriging(**FIXED), ga.InverseDistance()])
def test_targets_in_another_crs_are_refused_with_the_cause(meuse, X, points, degrees, model):
    metres = X[["x", "y"]]
    for message, samples, targets in [
        ("targets seem to be in degrees", metres, degrees),
        ("targets seem to be in degrees", metres, degrees[:1]),
        ("targets seem to be in kilometres", metres, metres / 1000),
        ("x and y are swapped", metres, metres.to_numpy()[:, ::-1]),
        ("samples seem to be in degrees", degrees, metres),
        ("samples seem to be in kilometres", metres / 1000, metres),
        ("same CRS", metres, points.to_crs(25832).geometry),
    ]:
        with pytest.raises(ga.InputError, match=f"nowhere near the samples.*{message}"):
            model.fit(samples, meuse.y).predict(targets)


def test_a_grid_in_another_crs_is_refused_inside_a_pipeline_too(meuse, X):
    model = make_pipeline(ga.OrdinaryKriging(**FIXED)).fit(X[["x", "y"]], meuse.y)
    with pytest.raises(ga.InputError, match="x and y are swapped"):
        ga.predict_grid(model, ga.make_grid((330_000, 179_000, 333_000, 181_000), 500))


def test_extrapolation_is_no_mistake(meuse, X):
    model = ga.OrdinaryKriging(**FIXED).fit(X, meuse.y)
    trend = model.coefficients_.estimate["intercept"]
    for targets in (X + 50_000, X - 100_000, [[1e7, 1e7]], [[0, 0]]):
        assert_allclose(model.predict(targets), trend)


def test_folds_may_lie_where_a_mix_up_would_put_them(meuse):
    site = np.random.default_rng(0).uniform(0, 100, (20, 2)) + np.array([200_000, 300_000])
    X, y = pd.DataFrame(np.vstack([site, site[:, ::-1]]), columns=["x", "y"]), np.arange(40.0)
    profile = ga.error_profile(ga.InverseDistance(), X, y, max_distance=1000, folds=100)
    assert profile.predictions.distance.max() > 100_000
    assert profile.failures.empty


def test_a_map_in_degrees_is_refused(meuse, degrees):
    model = ga.OrdinaryKriging(variogram=FIXED["variogram"].rescaled(distance=1e-5))
    model.fit(degrees, meuse.y)
    bounds = (*degrees.min(), *degrees.max())
    for call in (ga.predict_grid, lambda *given: ga.map_exceedance(*given, 500, 5)):
        with pytest.raises(ga.InputError, match=r"seem to be in degrees.*crs='local'"):
            call(model, ga.make_grid(bounds, 0.002))
    with pytest.raises(ga.InputError, match="samples seem to be in degrees"):
        ga.predict_grid(model, ga.datasets.load_meuse_grid())


@pytest.mark.parametrize(
    ("corner", "cell", "crs"),
    [(0, 0.25, None), (-2, 0.25, None), (50, 1, None), (50, 0.25, "local")],
)
def test_a_small_site_grid_is_mapped(corner, cell, crs):
    model = ga.OrdinaryKriging(**FIXED).fit(corner + np.array([[1, 1], [3, 2], [2, 3]]), [1, 2, 3])
    grid = ga.make_grid((corner, corner, corner + 4, corner + 4), cell, crs)
    assert ga.map_exceedance(model, grid, 2, 5).areas.total_km2[0] == pytest.approx(16e-6)


def test_a_site_grid_that_was_read_as_local_is_mapped(tmp_path):
    (tmp_path / "site.csv").write_text("x,y,v\n50,50,1\n54,50,2\n54,54,3\n50,54,4\n")
    samples = ga.read_samples(tmp_path / "site.csv", "v", crs="local")
    model = ga.OrdinaryKriging(**FIXED).fit(samples.X, samples.y)
    assert ga.predict_grid(model, ga.read_grid(resolution=0.25, samples=samples)).sd.count() == 256


def test_polygons_stand_for_the_points_inside_them(X):
    area = gpd.read_file(ga.datasets.meuse_files()["area"]).set_crs(28992, allow_override=True)
    cells = ga.prediction_distances(X, ga.datasets.load_meuse_grid())
    halves = area.geometry[0].intersection(
        [shapely.box(0, 0, 180_000, 1e6), shapely.box(180_000, 0, 1e6, 1e6)]
    )
    expected = ga.MatchedFolds(area.geometry[0], 5).folds(X)
    for targets in (area, area.geometry, area.geometry[0], gpd.GeoSeries(halves)):
        assert ga.prediction_distances(X, targets).mean() == pytest.approx(cells.mean(), rel=0.01)
        assert (ga.MatchedFolds(targets, 5).folds(X) == expected).all()
    with pytest.raises(ga.InputError, match="in degrees"):
        ga.MatchedFolds(area.to_crs(4326)).folds(X)
