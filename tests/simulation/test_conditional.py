"""Realisations against exact dense simulation from the universal-kriging covariance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import geostat_assess as ga
from geostat_assess.grid.cells import Cells
from geostat_assess.model.realizations import Targets
from geostat_assess.samplers.unconditional import LatticeSampler
from geostat_assess.simulation import reduce_realizations

S = ga.Structure
VARIOGRAMS = {
    "exponential": ga.Variogram(0.2, [S("exponential", 0.8, 60)]),
    "anisotropic": ga.Variogram(0, [S("spherical", 1, 300, azimuth=30, ratio=0.25)]),
    "longer than the grid": ga.Variogram(0.02, [S("exponential", 8, 5000)]),
    "smooth": ga.Variogram(1e-3, [S("gaussian", 1, 150)]),
    "shorter than a cell": ga.Variogram(0, [S("exponential", 1, 4)]),
    "nested": ga.Variogram(0.1, [S("cubic", 0.4, 50), S("matern", 2, 900, 120, 0.5, shape=1.5)]),
}


def covariate(x, y):
    return np.sin(x / 150) + y / 500


def table(points):
    return pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "c": covariate(*points.T)})


def make_grid():
    grid = ga.make_grid((0, 0, 640, 560), 10)
    return grid.assign(c=covariate(grid.x, grid.y).transpose("y", "x"))


def awkward_samples():
    """Off the grid, several to a cell, on a cell centre, just outside, and far outside."""
    random = np.random.default_rng(1)
    return np.r_[
        random.uniform(0, 560, (40, 2)),
        random.uniform([300, 200], [310, 210], (5, 2)),
        [[105, 205]],
        random.uniform([-120, 0], [-5, 560], (10, 2)),
        random.uniform(-2000, 2500, (12, 2)),
    ]


def covariance(variogram, a, b):
    return variogram.covariance(a[:, :1] - b[:, 0], a[:, 1:] - b[:, 1])


def kriging_weights(variogram, samples, targets, error=0.0):
    drift, wanted = (np.c_[np.ones(len(p)), covariate(*p.T)] for p in (samples, targets))
    matrix = covariance(variogram, samples, samples) + error * np.eye(len(samples))
    bordered = np.block([[matrix, drift], [drift.T, np.zeros((2, 2))]])
    right = np.r_[covariance(variogram, samples, targets), wanted.T]
    solution = np.linalg.solve(bordered, right)
    return solution[:-2].T, covariance(variogram, targets, targets) - right.T @ solution


def fitted(variogram, error=0.0, **options):
    samples = awkward_samples()
    lower = np.linalg.cholesky(covariance(variogram, samples, samples))
    values = covariate(*samples.T) + lower @ np.random.default_rng(2).normal(size=len(samples))
    model = ga.ExternalDriftKriging(variogram=variogram, **options)
    return model.fit(table(samples), values, error_variance=error), values


def probe_cells(grid):
    """A spread of cells, with the block around the cluster and the edge next to outside samples."""
    x, y = (axis.ravel() for axis in np.meshgrid(grid.x, grid.y))
    chosen = (np.arange(len(x)) % 11 == 0) | ((abs(x - 305) < 25) & (abs(y - 205) < 25)) | (x < 10)
    return np.flatnonzero(chosen), np.c_[x, y][chosen]


def assert_same_law(draws, mean, exact):
    count, sd = len(draws), np.sqrt(exact.diagonal().clip(0))
    free = sd > 1e-5
    np.testing.assert_allclose(draws[:, ~free] - mean[~free], 0, atol=1e-6)
    scores = (draws - mean)[:, free] / sd[free]
    correlation = exact[np.ix_(free, free)] / np.outer(sd[free], sd[free])
    assert np.abs(scores.mean(axis=0)).max() < 4.5 / count**0.5
    excess = (scores.T @ scores / count - correlation) / np.sqrt((1 + correlation**2) / count)
    assert np.abs(excess).max() < 5.5
    assert np.sqrt(np.mean(excess**2)) < 1.25
    reference = np.random.default_rng(3).multivariate_normal(
        mean, exact, 20_000, check_valid="ignore"
    )
    areas = [(fields > np.quantile(mean, 0.7)).mean(axis=1) for fields in (draws, reference)]
    assert stats.ks_2samp(*areas).pvalue > 1e-3
    assert areas[0].std() == pytest.approx(areas[1].std(), rel=0.07)


@pytest.mark.parametrize("name", VARIOGRAMS)
def test_grid_realisations_follow_the_conditional_law(name):
    model, values = fitted(VARIOGRAMS[name])
    grid = make_grid()
    cells, points = probe_cells(grid)
    draws = ga.simulate(model, grid, 1600, seed=4).values.reshape(1600, -1)[:, cells]
    weights, exact = kriging_weights(VARIOGRAMS[name], awkward_samples(), points)
    assert_same_law(draws, weights @ values, exact)


def test_a_thin_mask_on_a_fine_grid_follows_the_conditional_law():
    model, values = fitted(VARIOGRAMS["exponential"])
    grid = ga.make_grid((0, 0, 640, 560), 0.5)
    river = abs(grid.y - 0.8 * grid.x - 20) < 0.5
    grid = grid.assign(c=covariate(grid.x, grid.y).transpose("y", "x"), mask=river)
    cells = Cells.of(grid)
    assert len(cells.points) > 2_500
    batches = reduce_realizations(
        model,
        Targets(cells.table, cells.step),
        lambda batch, _: batch.values[:, ::9],
        1600,
        4,
        None,
    )
    weights, exact = kriging_weights(model.variogram_, awkward_samples(), cells.points[::9])
    assert_same_law(np.concatenate(list(batches)), weights @ values, exact)


@pytest.mark.parametrize("name", VARIOGRAMS)
def test_samples_off_the_lattice_leave_the_conditional_covariance_intact(name):
    """Without Monte Carlo error: the covariance that the sampler's own weights imply."""
    variogram, samples, grid = VARIOGRAMS[name], awkward_samples(), make_grid()
    samples = samples[(samples % 10 != 5).any(axis=1)]
    targets = probe_cells(grid)[1]
    sampler = LatticeSampler(variogram, targets, samples, np.array([10.0, -10.0]), 1)
    draws, continuous = sampler.points, ga.Variogram(0, variogram.structures)
    nodes, back = sampler.lattice.points(draws.nodes), np.argsort(draws.order)
    on_nodes, on_points = np.hsplit(draws.weights.toarray(), [len(nodes)])
    spread = np.linalg.inv(np.eye(len(samples)) - on_points)[back]
    from_nodes, from_chance = spread @ on_nodes, spread * draws.sd
    among = from_nodes @ covariance(continuous, nodes, nodes) @ from_nodes.T
    among += from_chance @ from_chance.T + variogram.nugget * np.eye(len(samples))
    weights, exact = kriging_weights(variogram, samples, targets)
    cross = weights @ from_nodes @ covariance(continuous, nodes, targets)
    implied = (
        covariance(variogram, targets, targets) - cross - cross.T + weights @ among @ weights.T
    )
    sd = np.sqrt(exact.diagonal())
    assert np.abs((implied - exact) / np.outer(sd, sd)).max() < 0.02
    assert implied.sum() == pytest.approx(exact.sum(), rel=0.02)


@pytest.mark.parametrize("count", [300, 3600])
def test_scattered_targets_follow_the_conditional_law(count):
    variogram = VARIOGRAMS["exponential"]
    model, values = fitted(variogram, error=0.1)
    points = np.random.default_rng(5).uniform(0, 600, (count, 2))
    points[1], points[2] = points[0], awkward_samples()[0]
    draws = ga.simulate(model, table(points), 1200, seed=6)
    assert draws.dims == ("realization", "point")
    np.testing.assert_allclose(draws[:, 0], draws[:, 1], atol=1e-6)
    weights, exact = kriging_weights(variogram, awkward_samples(), points[:300], error=0.1)
    assert_same_law(draws.values[:, :300], weights @ values, exact)


@pytest.mark.parametrize("trend", ["global", "local"])
def test_moving_window_realisations_have_the_kriging_mean_and_variance(trend):
    model, _ = fitted(VARIOGRAMS["exponential"], neighbors=16, trend=trend)
    grid = make_grid()
    maps, draws = ga.predict_grid(model, grid), ga.simulate(model, grid, 1000, seed=7)
    scores = ((draws - maps.prediction) / maps.sd.where(maps.sd > 0)).values
    scores = scores[:, np.isfinite(scores[0])]
    assert np.abs(scores.mean(axis=0)).max() < 5 / 1000**0.5
    assert np.abs(scores.var(axis=0) - 1).max() < 5 * (2 / 1000) ** 0.5
    assert scores.var() == pytest.approx(1, abs=0.02)


def test_targets_on_either_side_of_one_sample_correlate_as_the_theory_says():
    variogram = ga.Variogram(0, [S("exponential", 1, 100)])
    model = ga.OrdinaryKriging(variogram=variogram).fit([[0, 0]], [10])
    draws = ga.simulate(model, [[-50, 0], [50, 0]], 20_000, seed=1).values
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.197, abs=0.02)


@pytest.mark.parametrize("transform", ["none", "log", "boxcox", "normal-score", "auto"])
def test_realisations_in_data_units_match_the_predictive_distribution(transform):
    meuse = ga.datasets.load_meuse()
    model = ga.OrdinaryKriging(transform=transform).fit(meuse.X, meuse.y)
    targets = pd.concat([meuse.X[:2], meuse.X[::10].assign(x=lambda t: t.x + 70)])
    draws = ga.simulate(model, targets, 4000, seed=8).values
    np.testing.assert_array_equal(draws[:, :2], np.tile(meuse.y[:2], (4000, 1)))
    # Realisations mix the parameter sets, and `predict` is at the fitted one.
    mean, sd = model.distribution(targets).moments()
    assert np.abs((draws.mean(axis=0) - mean)[2:] / sd[2:]).max() < 4 / 4000**0.5
    chance = model.predict_exceedance(targets, 500)
    np.testing.assert_allclose((draws > 500).mean(axis=0), chance, atol=2 / 4000**0.5)


@pytest.mark.parametrize("neighbors", [None, 16])
def test_a_seed_fixes_each_realisation(neighbors):
    model, _ = fitted(VARIOGRAMS["longer than the grid"], neighbors=neighbors)
    grid = make_grid()
    many = ga.simulate(model, grid, 100, seed=9, n_jobs=2)
    few = ga.simulate(model, grid, 10, seed=9, n_jobs=1)
    np.testing.assert_allclose(few, many[:10], atol=1e-5 * float(many.std()), rtol=0)
    assert abs(few - ga.simulate(model, grid, 10, seed=10)).mean() > 0.1


@pytest.mark.parametrize(
    ("bounds", "shape"), [((0, 0, 10, 10), (1, 1)), ((0, 0, 40_000, 10), (1, 4000))]
)
def test_one_cell_or_one_row_keeps_the_usual_shape(bounds, shape):
    model = ga.OrdinaryKriging(variogram=VARIOGRAMS["exponential"]).fit([[0, 0], [9, 9]], [1, 2])
    draws = ga.simulate(model, ga.make_grid(bounds, 10), 1)
    assert draws.shape == (1, *shape)
    assert np.isfinite(draws).all()


def test_a_pure_nugget_gives_independent_cells_around_an_uncertain_mean():
    model = ga.OrdinaryKriging(variogram=ga.Variogram(4)).fit(awkward_samples()[:4], [1, 2, 3, 6])
    draws = ga.simulate(model, awkward_samples()[4:7], 8000).values
    np.testing.assert_allclose(np.cov(draws.T), 1 + 4 * np.eye(3), atol=0.25)


def test_too_many_kept_realisations_are_refused_at_once():
    model, _ = fitted(VARIOGRAMS["exponential"])
    with pytest.raises(ga.InputError, match="map_exceedance"):
        ga.simulate(model, make_grid(), 500_000)
