"""The default model: one distribution, a local error scale, a learned drift, and its file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor

import geostat_assess as ga
from geostat_assess.kriging.field import Predictive
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.model.checks import check_spatial_model
from geostat_assess.model.realizations import Targets
from geostat_assess.models.auto.hot_spots import Overlaid
from geostat_assess.models.auto.splice import Spliced

GRID = ga.make_grid((0, 0, 1000, 1000), 50)
CELLS = pd.DataFrame(
    np.stack(np.meshgrid(GRID.x, GRID.y), axis=-1).reshape(-1, 2), columns=["x", "y"]
)


def gaussian_field(count, seed, scale=120, nugget=0.2):
    random = np.random.default_rng(seed)
    points = random.uniform(0, 1000, (count, 2))
    matrix = (1 - nugget) * np.exp(-cdist(points, points) / scale) + nugget * np.eye(count)
    scores = np.linalg.cholesky(matrix) @ random.normal(size=count)
    return pd.DataFrame(points, columns=["x", "y"]), scores


def two_causes(count, seed):
    """High values have a pattern, and the low ones are noise: the case for a splice."""
    X, scores = gaussian_field(count, seed, nugget=0.05)
    low = np.random.default_rng(seed).uniform(1, 20, count)
    return X, np.where(scores > 0.3, 20 * np.exp(scores - 0.3), low)


def with_hot_spots(count=90):
    X, scores = gaussian_field(count, 3)
    values = 12 * np.exp(0.25 * scores)
    values[[4, 40]] = 900, 2_500
    return X, values


SURVEYS = {
    "spliced": lambda: two_causes(140, 1),
    "hot spots": with_hot_spots,
    "large": lambda: two_causes(450, 1),
    "large with hot spots": lambda: with_hot_spots(410),
}


@pytest.fixture(scope="module", params=SURVEYS)
def model(request):
    fitted = ga.AutoKriging().fit(*SURVEYS[request.param]())
    second = fitted.parts_[1]
    assert (second.hot_spots, second.shared) == (
        "hot spots" in request.param,
        "large" in request.param,
    )
    return fitted


def test_realisations_follow_the_distribution(model):
    drawn = ga.simulate(model, CELLS[::10], 1_600).values
    distribution = model.distribution(CELLS[::10])
    for threshold in np.quantile(model.survey_.values, [0.2, 0.6, 0.9, 0.99]):
        chance = distribution.exceedance(threshold)
        error = np.mean(drawn > threshold, axis=0) - chance
        assert (np.abs(error) < 4.5 * np.sqrt(chance * (1 - chance) / 1_600) + 0.01).all()
        assert abs(error.mean()) < 0.008


def test_it_gives_back_the_samples(model):
    X, y = model.survey_.table[:60], model.survey_.values[:60]
    assert_allclose(model.predict(X, return_std=True), [y, 0 * y], atol=1e-9)
    assert_allclose(ga.simulate(model, X, 4), np.tile(y, (4, 1)))


def test_no_probability_contradicts_the_mean_or_depends_on_other_thresholds(model):
    mean = ga.predict_grid(model, GRID).prediction
    alone = ga.map_exceedance(model, GRID, 50, 16)
    among = ga.map_exceedances(model, GRID, [2, 50, 400], 16)
    assert_array_equal(alone.probability, among[50].probability)
    pd.testing.assert_frame_equal(alone.areas, among[50].areas)
    for threshold, result in among.items():
        assert (result.probability <= mean / threshold).all()


def test_the_maps_describe_the_same_points_as_the_probabilities_of_divided_cells():
    X, y = two_causes(40, 2)
    model = ga.AutoKriging().fit(200 * (X // 200) + 100, y)  # on the cells' centres
    coarse = ga.make_grid((0, 0, 1000, 1000), 200)
    result = ga.map_exceedances(model, coarse, [25], 8, with_maps=True)[25]
    assert (result.probability <= result.maps.prediction / 25).all()
    side = round(result.designated.support.points_per_cell**0.5)
    fine = ga.predict_grid(model, ga.make_grid((0, 0, 1000, 1000), 200 / side))
    mean, square = (
        own.coarsen(x=side, y=side).mean()
        for own in (fine.prediction, fine.prediction**2 + fine.sd**2)
    )
    assert_allclose([result.maps.prediction, result.maps.sd], [mean, (square - mean**2) ** 0.5])


def test_a_background_sample_with_measurement_error_is_no_hot_spot():
    X, y = with_hot_spots(50)
    model = ga.AutoKriging().fit(X, y, error_variance=1.0)
    background = y < 100
    assert model.parts_[1].hot_spots
    assert_allclose(model.predict(X[background]), y[background], atol=2)
    assert ga.simulate(model, X[background], 32).max() < 100


def test_under_a_logarithm_a_far_covariate_gives_no_absurd_mean():
    X, scores = gaussian_field(40, 2)
    X["depth"] = np.linspace(0, 1, 40)
    y = np.exp(2 * X.depth + 0.3 * scores)
    targets = pd.DataFrame({"x": 500.0, "y": 500.0, "depth": [1, 1.4, 20, 9_999]})
    ours, linear = (
        kind(transform="log").fit(X, y) for kind in (ga.AutoKriging, ga.ExternalDriftKriging)
    )
    means = ours.predict(targets)
    assert_allclose(means[:2], linear.predict(targets[:2]), rtol=0.05)
    assert means[1] < means[2] == means[3] < 10 * y.max()


def test_block_means_average_the_values_of_points(model):
    points = CELLS / 20 + 400
    step = np.array([2.5, -2.5])
    last = model.count_parameter_sets() - 1
    means = []
    for targets in (Targets(points, step), Targets(points, step, np.zeros(400, int))):
        streams = np.random.default_rng(0).spawn(300)
        drawn = [model.sampler(targets, number, 1)(streams) for number in {0, last // 2, last}]
        at_points = targets.blocks is None
        means.append(
            [d.values().mean(1) if at_points else d.block_sums(1)[:, 0] / 400 for d in drawn]
        )
    errors = np.sqrt(np.var(means, axis=2).sum(axis=0) / 300)
    assert (np.abs(np.subtract(*np.mean(means, axis=2))) < 3 * errors).all()


def test_a_saved_model_predicts_and_simulates_as_before(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = ga.load_model(tmp_path / "model.npz")
    assert_allclose(loaded.predict(CELLS, return_std=True), model.predict(CELLS, return_std=True))
    assert_allclose(*(ga.simulate(own, CELLS[:30], 16) for own in (loaded, model)), rtol=1e-5)
    assert [note.kind for note in loaded.notes_] == [note.kind for note in model.notes_]


def test_hot_spots_count_once_at_a_threshold_within_the_background():
    X, scores = gaussian_field(200, 8, nugget=0.5)
    values = 12 * np.exp(0.25 * scores)
    values[:24] = np.random.default_rng(0).uniform(800, 3_000, 24)
    threshold = np.quantile(values, 0.8)
    single = ga.AutoKriging().fit(X, values)
    joint = ga.JointKriging().fit(X, pd.DataFrame({"a": values, "b": scores[::-1]})).marginal("a")
    for model in (single, joint):
        assert model.predict_exceedance(CELLS, threshold).mean() == pytest.approx(0.2, abs=0.03)


def kriged(mean, sd, power):
    scores = np.linspace(-3, 3, 13)
    transform = Piecewise.with_tails("spline", np.exp(power * scores), scores, 0.01, 15)
    return Predictive(transform, np.array(mean), np.array(sd))


@pytest.mark.parametrize("join", [Spliced.of, Overlaid])
def test_joined_distributions_agree_with_brute_force(join):
    upper = kriged([-2, 0, 0.3, 2.0], [0.5, 1, 0.2, 0.4], 0.9)
    lower = kriged([-1, 1.5, -2, 0.0], [0.1, 0.5, 1.0, 0.8], 0.6)
    joined = join(upper, lower, 1.4)
    values = joined.quantiles((np.arange(200_000) + 0.5) / 200_000)
    assert_allclose(joined.moments(), [values.mean(axis=1), values.std(axis=1)], rtol=2e-3)
    thresholds = [0.3, 1.0, 1.39, 1.4, 3.0]
    above = [np.mean(values > threshold, axis=1) for threshold in thresholds]
    assert_allclose(joined.exceedances(thresholds), above, atol=1e-4)
    assert_allclose(joined.exceedances([1.4, 3.0]), upper.exceedances([1.4, 3.0]))


def test_a_field_spliced_onto_itself_is_unchanged():
    own = kriged([-2, 0, 1.5], [0.5, 1, 0.4], 0.9)
    levels = ndtr(np.linspace(-3, 3, 13))
    assert_allclose(Spliced.of(own, own, 1.4).quantiles(levels), own.quantiles(levels))


def test_the_error_is_small_on_a_plain_and_large_in_hills():
    X, scores = gaussian_field(1_300, 5, 60, 0.3)
    values = 100 + scores * np.where(X.x < 500, 2, 10)
    models = (kind().fit(X[:400], values[:400]) for kind in (ga.AutoKriging, ga.OrdinaryKriging))
    local, plain = (model.distribution(X[400:], True) for model in models)
    truth = values[400:]
    lower, upper = local.quantiles([0.05, 0.95]).T
    calm, rough = (X.x[400:] < 400).to_numpy(), (X.x[400:] > 600).to_numpy()
    assert np.mean((upper - lower)[rough]) > 2.5 * np.mean((upper - lower)[calm])  # truly 5 times
    assert 0.85 < np.mean(((lower < truth) & (truth < upper))[rough]) < 0.95
    assert local.crps(truth).mean() < 0.98 * plain.crps(truth).mean()


def test_the_local_scale_adds_no_probability_to_the_tail():
    X, scores = gaussian_field(150, 2)
    models = [kind().fit(X, np.exp(scores)) for kind in (ga.AutoKriging, ga.OrdinaryKriging)]
    high = np.exp(ndtri(0.97))
    assert_allclose(*(own.predict_exceedance(CELLS, high).mean() for own in models), rtol=0.15)
    assert_allclose(*(own.predict(CELLS).mean() for own in models), rtol=0.04)


@pytest.fixture(scope="module")
def humped():
    """Values that are highest at middle depths, which no straight line describes."""
    X, scores = gaussian_field(450, 7)
    depth = np.random.default_rng(1).uniform(-2, 2, len(X))
    return X.assign(depth=depth), 50 - 6 * depth**2 + 2 * scores


@pytest.mark.parametrize("learner", ["auto", "gam", KNeighborsRegressor(3)])
def test_a_learner_finds_what_a_line_misses(humped, learner):
    X, y = humped
    models = [ga.AutoKriging(own).fit(X[:150], y[:150]) for own in (learner, None)]
    learned, linear = (np.std(own.predict(X[150:]) - y[150:]) for own in models)
    assert learned < 0.8 * linear
    assert_allclose(models[0].predict(X[:150]), y[:150])


def test_the_forest_is_left_out_if_the_drift_is_linear(humped):
    X, y = humped
    model = ga.AutoKriging().fit(X[:150], (y + 6 * X.depth**2 + 3 * X.depth)[:150])
    assert list(model.coefficients_.index) == ["intercept", "depth"]


def test_a_learner_gets_no_credit_for_leaving_out_a_sample():
    """The mean of the other samples gives away the one that is left out."""
    X, scores = gaussian_field(10, 0)
    ours, plain = (ga.AutoKriging(own).fit(X, 20 + scores) for own in (DummyRegressor(), None))
    assert_allclose(*(own.predict(CELLS[:9], return_std=True) for own in (ours, plain)))
    assert "left out" in " ".join(ours.notes_)


def test_many_covariates_do_no_harm():
    X, scores = gaussian_field(400, 4)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 60))).add_prefix("c")
    X, y = X.join(noise), 20 + scores + noise.c0
    models = ga.AutoKriging(), ga.ExternalDriftKriging(variogram="exponential", transform="none")
    ours, linear = (np.std(own.fit(X[:100], y[:100]).predict(X[100:]) - y[100:]) for own in models)
    assert ours < 0.9 * linear


def test_a_forest_learns_nothing_from_the_other_samples_of_a_cluster():
    """A smooth covariate tells the clusters apart, but says nothing about land between them."""
    random = np.random.default_rng(0)
    centres = random.uniform(0, 1000, (30, 2)).repeat(6, axis=0)
    X = pd.DataFrame(centres + random.normal(0, 2, centres.shape), columns=["x", "y"])
    X["height"] = random.normal(size=30).repeat(6) + random.normal(0, 0.001, 180)
    y = 20 + random.normal(size=30).repeat(6) + random.normal(0, 0.2, 180)
    assert ga.AutoKriging().fit(X, y).learned_drift_.learner is None


@pytest.mark.parametrize("learner", ["auto", "rf"])
def test_a_built_in_learner_is_saved(humped, learner, tmp_path):
    X, y = humped
    model = ga.AutoKriging(learner).fit(X[:100], y[:100])
    model.save(tmp_path / "model.npz")
    assert "learned" in model.coefficients_.index
    assert_allclose(ga.load_model(tmp_path / "model.npz").predict(X), model.predict(X))


def test_other_learners_are_refused_clearly(humped, tmp_path):
    X, y = humped
    with pytest.raises(ga.InputError, match="learner"):
        ga.AutoKriging("forest").fit(X, y)
    with pytest.raises(ga.InputError, match="without pickle"):
        ga.AutoKriging(KNeighborsRegressor()).fit(X[:60], y[:60]).save(tmp_path / "model.npz")


def test_the_contract_holds_with_a_learner_and_in_strata(humped):
    X, y = humped[0][:130], humped[1][:130]
    check_spatial_model(ga.AutoKriging(), X, y)
    check_spatial_model(ga.StratifiedKriging(ga.AutoKriging()), X.assign(stratum=X.y > 500), y)
