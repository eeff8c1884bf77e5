"""The focus on a threshold, and the single maps that its areas are set beside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])
GRID = ga.make_grid((0, 0, 1000, 1000), 100, crs=None)


@pytest.fixture(scope="module")
def samples(gaussian_field):
    """A smooth field whose values below 1 are replaced by noise over orders of magnitude."""
    X, z = gaussian_field(200, 0, scale=300, nugget=0.01)
    z -= np.quantile(z, 0.6)
    return X, np.exp(np.where(z > 0, 2 * z, -np.random.default_rng(1).exponential(3, 200)))


@pytest.fixture(scope="module")
def model(samples):
    return ga.OrdinaryKriging(variogram="exponential").fit(*samples)


@pytest.fixture(scope="module")
def results(model):
    return ga.map_exceedances(model, GRID, [4, 2, 2.01], 40, seed=1, coarsen=1)


def test_noise_among_low_values_brings_one_focus_for_all_thresholds(model, results):
    assert results[2].model is results[4].model
    assert (results[2].model.censor_below, model.censor_below) == (1, None)
    assert "focused" in " ".join(results[4].notes)


def test_probabilities_and_shares_never_cross(results):
    assert (np.diff([results[t].probability for t in (2, 2.01, 4)], axis=0) <= 0).all()
    assert (np.diff([results[t].share_draws for t in (2, 2.01, 4)], axis=0) <= 0).all()


def test_the_draws_are_those_of_the_focused_model(results):
    fields = ga.simulate(results[2].model, GRID, 40, seed=1)
    for threshold, result in results.items():
        assert_allclose(result.share_draws, (fields > threshold).mean(["x", "y"]))


def test_a_focused_map_ignores_how_low_the_low_values_are(samples, results):
    X, y = samples
    other = ga.OrdinaryKriging(variogram="exponential").fit(X, np.where(y <= 1, y**0.3, y))
    found = ga.map_exceedance(other, GRID, 2, 1, focus=True, coarsen=1)
    assert_allclose(found.probability, results[2].probability, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"focus": False}, {"support": "cell"}, {"threshold": 0}, {"threshold": 1e4}],
    ids=str,
)
def test_where_no_focus_applies(model, options):
    result = ga.map_exceedance(model, GRID, **{"threshold": 2, "realizations": 1, **options})
    assert result.model is model
    assert "focused" not in " ".join(result.notes)


def test_a_given_variogram_is_not_focused_and_a_demand_for_it_is_answered(samples):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log").fit(*samples)
    result = ga.map_exceedance(model, GRID, 2, 1, focus=True)
    assert result.model is model
    assert "focus" in " ".join(result.notes)


def test_fields_that_the_model_describes_are_mostly_left_unfocused(gaussian_field):
    kept = 0
    for seed in range(6):
        X, z = gaussian_field(200, seed)
        model = ga.OrdinaryKriging(variogram="exponential", transform="log").fit(X, np.exp(z))
        kept += ga.map_exceedance(model, GRID, np.exp(np.quantile(z, 0.8)), 1).model is model
    assert kept > 3


def test_contrasting_areas_are_those_of_the_thresholded_maps(samples, model):
    (X, y), table = samples, ga.contrast_areas(model, GRID, [2]).set_index("method")
    centres = np.stack(np.meshgrid(GRID.x, GRID.y), axis=-1).reshape(-1, 2)
    maps = {
        "voronoi": y[cdist(centres, X).argmin(axis=1)],
        "idw": ga.InverseDistance().fit(X.to_numpy(), y).predict(centres),
        "kriging": model.predict(centres),
    }
    for method, values in maps.items():
        assert_allclose(table.loc[method, ["share", "area_km2"]], np.mean(values > 2))


@pytest.mark.parametrize(("spelling", "focused"), [("on", True), ("off", False)])
def test_python_takes_the_command_lines_spellings(samples, spelling, focused):
    model = ga.OrdinaryKriging(variogram="exponential", neighbors="all").fit(*samples)
    assert (ga.map_exceedance(model, GRID, 2, 1, focus=spelling).model is not model) == focused
