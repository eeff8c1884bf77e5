"""Plans against brute force and theorems, and what a plan may never propose."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy.special import ndtr

import geostat_assess as ga
from geostat_assess.model import target_errors
from geostat_assess.model.distribution import Normal
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Realizations
from geostat_assess.planning import land
from geostat_assess.planning import plan as planning

THRESHOLD = 0.5
GRID = ga.make_grid((0, 0, 1000, 1000), 40)
CELLS = GRID.to_dataframe().reset_index()[["x", "y"]]
X = pd.DataFrame(np.random.default_rng(0).uniform(0, 1000, (30, 2)), columns=["x", "y"])
Y = np.sin(X.x / 170) + np.cos(X.y / 230)


@pytest.fixture(autouse=True, scope="module")
def _small_plans():
    sizes = {"_FEWEST_POINTS": 700, "_FEWEST_CANDIDATES": 200, "_MOST_DESIGNS": 3}
    with pytest.MonkeyPatch.context() as patch:
        for name, size in (sizes | {"_REALIZATIONS": 64}).items():
            patch.setattr(planning, name, size)
        yield


def kriging(nugget=0.05):
    structure = ga.Structure("spherical", partial_sill=1 - nugget, scale=400)
    return ga.OrdinaryKriging(variogram=ga.Variogram(nugget, [structure]), n_jobs=1)


@pytest.fixture(scope="module")
def model():
    return kriging().fit(X, Y)


@pytest.fixture(scope="module")
def plan(model):
    """Only this plan has enough realisations for a steady interval."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_REALIZATIONS", 500)
        return ga.plan_samples(model, GRID, THRESHOLD, 10)


def outcomes(model, sites, draws=1_000):
    """Krige again with simulated values at the sites: the probabilities, and the true values."""
    fields = ga.simulate(model, pd.concat([sites, CELLS + 1]), draws).values
    both = pd.concat([X, sites])
    ones = np.ones((len(CELLS), 1))
    system = kriging().fit(both, np.zeros(len(both))).field_.system
    order = np.lexsort((both.y, both.x))
    values = np.c_[np.tile(Y, (draws, 1)), fields[:, : len(sites)]][:, order]
    means = np.zeros((draws, len(CELLS)))
    system.weights((CELLS + 1).to_numpy(), ones, 1).subtract(-values, means)
    sd = np.sqrt(system.predict((CELLS + 1).to_numpy(), ones, 1)[1])
    return ndtr((means - THRESHOLD) / sd), fields[:, len(sites) :] > THRESHOLD


def test_the_forecast_is_what_simulated_campaigns_achieve(model, plan):
    probability, exceeding = outcomes(model, plan.sites[["x", "y"]])
    designated = probability > np.quantile(probability, 1 - probability.mean())
    achieved = {
        "brier": np.mean(probability * (1 - probability)),
        "misclassified_km2": np.mean(np.abs(designated - probability)),
    }
    for measure, value in achieved.items():
        now, planned, random = plan.outcomes(measure)
        assert now - planned == pytest.approx(now - value, rel=0.1)
        assert planned < random < now
    missed = np.mean(exceeding - probability, axis=1)
    width = np.diff(np.quantile(missed, [0.05, 0.95]))[0]
    assert plan.outcomes("width")[1] == pytest.approx(width, rel=0.1)


def test_the_gains_fall_and_add_up_to_the_forecast(plan):
    now, planned, _ = plan.outcomes("misclassified_km2")
    region = plan.present.designated
    assert now == pytest.approx(region.false_positive_km2 + region.false_negative_km2)
    assert plan.sites.gain.is_monotonic_decreasing
    assert plan.sites.gain.sum() == pytest.approx(now - planned)
    assert plan.reservation is None


def test_the_first_site_is_the_best_candidate(model):
    candidates = pd.DataFrame({"x": [100, 420, 700, 900], "y": [100, 300, 950, 500]}, dtype=float)
    each = [outcomes(model, candidates[i : i + 1], 200)[0] for i in range(4)]
    best = np.argmin([np.mean(own * (1 - own)) for own in each])
    assert ga.plan_samples(model, GRID, THRESHOLD, 1, candidates).sites.name.tolist() == [best]


def test_a_shorter_plan_is_the_start_of_a_longer_one(model, plan):
    shorter = ga.plan_samples(model, GRID, THRESHOLD, 3)
    assert shorter.sites[["x", "y"]].equals(plan.sites[["x", "y"]][:3])


def test_lone_candidates_are_not_lost_in_a_crowd(model, plan):
    lone = plan.sites[["x", "y"]][:3].to_numpy()
    crowd = np.mgrid[0:120:2.5, 880:1000:2.5].reshape(2, -1).T + 1
    sites = ga.plan_samples(model, GRID, THRESHOLD, 4, np.r_[lone, crowd]).sites
    assert {0, 1, 2} <= set(sites.name)


def test_the_loss_is_that_of_kriging_without_the_sample(model, plan):
    probability = model.predict_exceedance(CELLS, THRESHOLD)
    rows = plan.existing.index[[0, 3, 10, 29]]
    without = [model.refitted(np.delete(np.arange(30), row)) for row in rows]
    added = [
        np.sum((own.predict_exceedance(CELLS, THRESHOLD) - probability) ** 2) for own in without
    ]
    expected = np.array(added) / (probability @ (1 - probability))
    assert_allclose(plan.existing.loss[rows], expected, rtol=0.25, atol=5e-4)


def test_patches_plan_as_well_as_the_whole(model, plan, monkeypatch):
    monkeypatch.setattr(land, "_MOST_INFORMED", 350)
    patched = ga.plan_samples(model, GRID, THRESHOLD, 10)
    assert patched.fall == pytest.approx(plan.fall, rel=0.1)
    assert patched.existing.loss.corr(plan.existing.loss) > 0.99


def test_many_samples_in_patches_do_not_explain_the_nugget(monkeypatch):
    model = kriging(0.3).fit(X[:8], Y[:8])
    monkeypatch.setattr(planning, "_MOST_POINTS", 600)
    whole = ga.plan_samples(model, GRID, THRESHOLD, 100)
    monkeypatch.setattr(land, "_MOST_INFORMED", 200)
    patched = ga.plan_samples(model, GRID, THRESHOLD, 100)
    assert_allclose(patched.outcomes("brier"), whole.outcomes("brier"), rtol=0.03)


def test_weights_and_zones_draw_the_sites_to_them(model):
    north = (GRID.y > 600) & (GRID.x > 0)
    weighted = ga.plan_samples(model, GRID, THRESHOLD, 4, weights=10 * north)
    assert (weighted.sites.y > 560).all()
    assert weighted.measure == "misclassified_weight"
    grid = GRID.assign(zone=north.where(north))
    for_land, for_zone = (
        ga.plan_samples(model, grid, THRESHOLD, 4, aim=aim) for aim in planning.AIMS
    )
    assert for_zone.outcomes("zone_width")[1] < for_land.outcomes("zone_width")[1]
    assert for_land.outcomes("brier")[1] < for_zone.outcomes("brier")[1]


def test_a_minimum_limit_has_the_same_sites(model, plan):
    below = ga.plan_samples(model, GRID, THRESHOLD, 10, below=True)
    assert below.sites[["x", "y"]].equals(plan.sites[["x", "y"]])
    assert_allclose(below.sites.probability, 1 - plan.sites.probability, atol=1e-6)


@pytest.mark.parametrize(
    ("nugget", "threshold", "reason"), [(0.9, THRESHOLD, "large nugget"), (0.05, 50, "hardly any")]
)
def test_the_headline_says_when_samples_help_little(nugget, threshold, reason):
    plan = ga.plan_samples(kriging(nugget).fit(X, Y), GRID, threshold, 10)
    assert plan.headline.startswith("More samples will help little")
    assert reason in plan.headline
    assert np.isfinite(plan.curve.drop(columns="siting")).all(axis=None)


def test_poor_candidates_are_not_blamed_on_the_nugget(model):
    beside_samples = np.asarray(X)[:12, :2] + 3
    plan = ga.plan_samples(model, GRID, THRESHOLD, 10, beside_samples)
    assert plan.headline.startswith("Samples at these candidates will help little")


def test_no_place_is_proposed_twice_or_on_a_sample():
    model = kriging(0.9).fit(X, Y)
    points = [X.iloc[0] + 0.5, [300, 300], [300, 300], [300.5, 300], [-50, 10], [700, 200]]
    candidates = pd.DataFrame([list(point) for point in points], columns=["x", "y"])
    plan = ga.plan_samples(model, GRID, THRESHOLD, 2, candidates.assign(well=list("abcdef")))
    assert sorted(plan.sites.name) == ["b", "f"]
    assert [note.rpartition(": ")[2] for note in plan.notes[:3]] == ["e.", "c, d.", "a."]
    with pytest.raises(ga.InputError, match="only 2 places"):
        ga.plan_samples(model, GRID, THRESHOLD, 3, candidates)


def test_sites_lie_on_accessible_land_however_narrow(model):
    shapes = [shapely.box(400, 0, 480, 80), shapely.box(1, 500, 9, 520)]
    polygons = gpd.GeoDataFrame({"owner": ["farm", "verge"]}, geometry=shapes)
    sites = ga.plan_samples(model, GRID, THRESHOLD, 5, polygons).sites
    assert sites.name.value_counts().to_dict() == {"farm": 4, "verge": 1}
    holding = polygons.set_index("owner").geometry[sites.name].to_numpy()
    assert shapely.contains_xy(holding, sites.x, sites.y).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "whole number"),
        ({"count": 1_001}, "limit is 1,000"),
        ({"count": 600}, "only 596 places"),
        ({"aim": "zone"}, "Did you mean 'zones'"),
        ({"candidates": [1, 2, 3]}, "candidates must be"),
        ({"candidates": X[:0]}, "no rows"),
        ({"candidates": X + 1e6}, "None of the candidates"),
        ({"candidates": X.rename(columns={"x": "lon"})}, "Name the coordinates"),
        ({"candidates": [[1, np.nan]]}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(ga.InputError, match=message):
        ga.plan_samples(model, GRID, THRESHOLD, **{"count": 1} | arguments)


class WhiteNoise(RandomField):
    def fit(self, X, y):
        self.mean_ = self.remember_samples(X, y).values.mean()
        return self

    def distribution(self, X, at_fitted_parameters=False, n_jobs=None):
        return Normal(np.full(len(X), self.mean_), np.ones(len(X)))

    def sampler(self, targets, parameter_set, n_jobs):
        size = len(targets.table)
        return lambda streams: Realizations(
            targets, np.array([stream.normal(self.mean_, 1, size) for stream in streams])
        )


def test_an_outside_field_without_correlation_gains_nothing(monkeypatch):
    monkeypatch.setattr(target_errors, "_REALIZATIONS", 300)
    plan = ga.plan_samples(WhiteNoise().fit(X, Y), GRID, THRESHOLD, 10)
    assert plan.fall < 0.005
    assert "large nugget" in plan.headline
    assert not plan.sites.duplicated(["x", "y"]).any()
