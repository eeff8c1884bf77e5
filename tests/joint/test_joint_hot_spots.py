"""Fields of a joint model whose few highest values stand apart from a background."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import geostat_assess as ga
from geostat_assess.joint.events import JointChances, JointLimits, rise_and_fall
from geostat_assess.joint.mapping import checked_joint_limits
from geostat_assess.models.cokriging.overlays import hot_correlations

SURVEY = pd.read_csv(Path(__file__).parents[1] / "exceedance/surveys/six_hot_spots.csv")
X = SURVEY[["x", "y"]]
HOT = np.flatnonzero(SURVEY.v > 50)
GRID = ga.make_grid((500_000, 5_700_000, 501_000, 5_701_000), 50)


@pytest.fixture(scope="module")
def model():
    """The twin has the hot spots of "main", but was not measured at one. "other" has its own."""
    random = np.random.default_rng(0)
    twin = SURVEY.v * random.lognormal(0, 0.15, len(X))
    twin[HOT[0]] = np.nan
    other = random.lognormal(2.5, 0.25, len(X))
    other[np.setdiff1d(range(len(X)), HOT)[:3]] = 300, 700, 1_500
    Y = pd.DataFrame({"main": SURVEY.v, "twin": twin, "other": other})
    return ga.JointKriging(variogram="exponential", n_jobs=1).fit(X, Y)


@pytest.fixture(scope="module")
def targets():
    return pd.concat([X.iloc[HOT] + 15, X.iloc[:8] + 40, X.iloc[HOT[:2]]], ignore_index=True)


@pytest.fixture(scope="module")
def drawn(model, targets):
    return ga.simulate(model, targets, 3_200)


def test_shared_hot_spots_count_once_and_separate_ones_add_up(model):
    result = ga.map_joint_exceedance(model, GRID, 50, 96)
    main, twin, other = (own.areas.share[0] for own in result.fields.values())
    assert main == pytest.approx(0.063, abs=0.007)  # as when it is mapped alone
    assert main + 0.8 * other < result.areas.share[0] < main + 0.25 * twin + other
    assert result.share_draws.mean() == pytest.approx(result.areas.share[0], rel=0.15)


def test_a_high_background_value_is_no_sign_of_a_hot_spot(model):
    clean = SURVEY.drop(HOT).sort_values("v")
    low, high = (
        model.marginal("main").predict_exceedance(rows[["x", "y"]] + 10, 50).mean()
        for rows in (clean[:10], clean[-10:])
    )
    assert high < low + 0.02


def test_a_field_borrows_the_hot_spot_at_which_it_was_not_measured(model):
    at_hot = X.iloc[HOT[:1]]
    assert model.marginal("twin").predict_exceedance(at_hot, 30) > 0.7
    assert model.marginal("other").predict_exceedance(at_hot + 5, 30) < 0.1


def test_a_field_that_peaks_at_the_hot_spots_of_another_shares_them():
    faint = np.random.default_rng(0).lognormal(2.5, 0.25, len(X))
    top = np.delete(faint, HOT).max()
    faint[HOT] = top * np.linspace(1.05, 1.5, len(HOT))
    Y = pd.DataFrame({"main": SURVEY.v, "faint": faint})
    model = ga.JointKriging(variogram="exponential", n_jobs=1).fit(X, Y)
    assert f"faint: The values above {top:g} are modelled as hot spots" in " ".join(model.notes_)
    assert model.overlays_.correlations[0, 1] == pytest.approx(0.99)


@pytest.mark.parametrize(
    ("thresholds", "rule", "below"),
    [
        ({"main": 50, "twin": 50, "other": 50}, "any", []),
        ({"main": 50, "twin": 80}, "all", []),
        ({"main": 12, "twin": 13, "other": 10}, "all", []),
        ({"main": 14, "twin": 50, "other": 10}, "any", ["other"]),
    ],
)
def test_probabilities_are_the_shares_of_the_realisations(
    model, targets, drawn, thresholds, rule, below
):
    limits = checked_joint_limits(model, thresholds, below)
    event = JointLimits(range(len(limits)), list(limits.values()), rule)
    each = np.array([(drawn[n] > limit) != (n in below) for n, limit in thresholds.items()])
    counted = np.r_[each, [getattr(each, rule)(axis=0)]].mean(axis=1)
    assert_allclose(JointChances([event], 1)(model, targets), counted, atol=0.035)


@pytest.mark.parametrize("after", ["twin", "other"])
def test_the_chance_of_a_rise_is_its_share_of_the_realisations(model, targets, drawn, after):
    counted = [(drawn[after] > drawn.main).mean(axis=0), (drawn[after] < drawn.main).mean(axis=0)]
    assert_allclose(rise_and_fall(model, ["main", after], 1, targets), counted, atol=0.06)


def test_the_coarse_grid_has_the_hot_spots_too(model):
    result = ga.map_exceedance(model.marginal("twin"), GRID, 50, 64, coarsen=2)
    row = result.areas.iloc[0]
    assert row.share_lower < 0.063 < row.share_upper < 0.2
    assert row.mean_lower > 13  # the background alone has a mean of 12


def test_a_saved_model_keeps_its_hot_spots(model, targets, drawn, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = ga.load_model(tmp_path / "model.npz")
    assert_allclose(loaded.predict(targets), model.predict(targets))
    assert_allclose(ga.simulate(loaded, targets, 3).twin, drawn.twin[:3], rtol=1e-4)


def test_the_correlation_of_normal_scores_is_found_from_where_they_are_hot():
    correlations = np.array([[1, 0.7, 0], [0.7, 1, 0.3], [0, 0.3, 1]])
    scores = stats.multivariate_normal(cov=correlations).rvs(100_000, random_state=0)
    assert_allclose(hot_correlations(1.0 * (scores > [1.5, 1, 2]).T), correlations, atol=0.03)


def test_a_map_of_one_field_points_a_joint_model_to_its_own(model):
    with pytest.raises(ga.InputError, match=r"map_joint_exceedance.*marginal\(name\)"):
        ga.map_exceedance(model, GRID, 50)
