"""`map_joint_exceedance` against counts in the realisations of `simulate`."""

import numpy as np
import pytest
from scipy import stats

import geostat_assess as ga
from geostat_assess.joint.events import all_below
from geostat_assess.joint.mapping import map_joint_exceedance
from geostat_assess.joint.self_check import check_joint_probabilities

LIMITS = {"a": 1.5, "b": 1.2, "c": 0.8}
DRAWS = 640
CELL_KM2 = 1 / 16**2


@pytest.fixture(scope="module")
def joint(survey):
    """The default model, which has local scales."""
    return ga.JointKriging(n_jobs=1).fit(*survey)


@pytest.fixture(scope="module")
def drawn(joint, grid):
    return ga.simulate(joint, grid, DRAWS)


@pytest.fixture(scope="module")
def result(joint, grid):
    return map_joint_exceedance(joint, grid, LIMITS, DRAWS, weights=np.full((16, 16), 2.0))


def assert_matches(probability, happened):
    """The probabilities differ from the frequencies by about the error of those."""
    difference = probability.values - happened.mean("realization").values
    assert np.abs(difference).max() < 0.08
    assert abs(difference.mean()) < 0.006


def test_any_limit_and_each_field_follow_the_same_realisations(result, drawn):
    above = {name: drawn[name] > limit for name, limit in LIMITS.items()}
    either = above["a"] | above["b"] | above["c"]
    assert result.share_draws == pytest.approx(either.mean(["y", "x"]).values, abs=1e-9)
    assert_matches(result.probability, either)
    assert result.areas.exposed_upper[0] == pytest.approx(512 * result.areas.share_upper[0])
    for name, own in result.fields.items():
        assert own.share_draws == pytest.approx(above[name].mean(["y", "x"]).values, abs=1e-9)
        assert_matches(own.probability, above[name])
        assert own.areas["mean"][0] == pytest.approx(drawn[name].mean().item())
        assert (own.probability <= result.probability + 1e-12).all()
    likeliest = np.argmax([own.probability for own in result.fields.values()], axis=0)
    assert (result.deciding == likeliest).all()
    assert result.deciding.attrs["names"] == ["a", "b", "c"]


@pytest.mark.parametrize("rule", ["any", "all"])
def test_a_minimum_beside_a_maximum(joint, grid, drawn, rule):
    result = map_joint_exceedance(joint, grid, {"a": 1.5, "c": 0.8}, 16, rule=rule, below=["c"])
    high, low = drawn.a > 1.5, drawn.c < 0.8
    happened = high | low if rule == "any" else high & low
    assert_matches(result.probability, happened)
    assert result.share_draws == pytest.approx(happened[:16].mean(["y", "x"]).values)
    assert result.side == "beyond"


def test_the_volume_adds_the_layers_within_each_realisation(result, drawn):
    depth = 0.5 * (drawn.a > 1.5) + 2 * (drawn.b > 1.2)
    east = depth.where(drawn.x > 500).sum(["y", "x"]) * CELL_KM2 * 1e6
    row = result.volumes({"a": 0.5, "b": 2}).iloc[2]
    assert [row.volume_lower_m3, row.volume_upper_m3] == pytest.approx(east.quantile([0.05, 0.95]))
    assert row.volume_m3 == pytest.approx(east.mean().item(), rel=0.03)
    assert row.total_m3 == pytest.approx(2.5 * 5e5)


def test_the_change_is_a_difference_within_each_realisation(result, drawn, survey):
    change = result.change("a", "b")
    difference = (1.0 * (drawn.b > 1.2) - (drawn.a > 1.5)).mean(["y", "x"])
    row = change.areas.iloc[0]
    ends = [row.change_share_lower, row.change_share_upper]
    assert ends == pytest.approx(difference.quantile([0.05, 0.95]))
    assert row.probability_decrease == pytest.approx((difference < 0).mean())
    apart = np.hypot(*(result.fields[name].share_draws.std() for name in "ab"))
    assert difference.std() < 0.7 * apart
    limit = survey[1].b.min()
    assert_matches(change.improved, drawn.a > drawn.b.clip(limit))
    assert_matches(change.worsened, drawn.b > drawn.a.clip(limit))


def test_a_coarse_grid_gives_the_same_maps_and_similar_intervals(joint):
    grid = ga.make_grid((0, 0, 1000, 1000), 50)
    full, coarse = (
        map_joint_exceedance(joint, grid, {"a": 1.5, "b": 1.2}, DRAWS, coarsen=c) for c in (1, 2)
    )
    assert coarse.probability.equals(full.probability)
    means = [result.fields["b"].areas["mean"][0] for result in (full, coarse)]
    assert means[1] == pytest.approx(means[0], rel=0.03)
    assert coarse.share_draws.mean() == pytest.approx(full.share_draws.mean(), abs=0.02)
    assert coarse.share_draws.std() == pytest.approx(full.share_draws.std(), rel=0.35)


def test_the_self_check_shares_its_refits_among_the_fields(survey):
    X, Y, _ = survey
    joint = ga.JointKriging(variogram=ga.Variogram(1), transform="log", n_jobs=1).fit(
        X, Y[["a", "b"]]
    )
    checks = check_joint_probabilities(joint, {"b": 1.2, "a": 1.5}, below=["a"])
    assert checks["a"].scores.n[0] == Y.a.count()
    assert checks["a"].scores.observed_share[0] == pytest.approx((Y.a.dropna() < 1.5).mean())
    # A pure nugget can only have skill if the other field's held-out samples leak into the fit.
    assert checks["b"].scores.skill[0] < 0.1


def test_the_joint_probability_is_that_of_the_multivariate_normal():
    random = np.random.default_rng(0)
    roots = random.normal(size=(6, 4, 4)) + 2
    covariances = roots @ roots.transpose(0, 2, 1)
    margins = random.normal(2, 3, (4, 6))
    draws = stats.qmc.Sobol(4, scramble=False).random_base2(7) + 1 / 256
    pairs = zip(margins.T, covariances, strict=True)
    exact = [stats.multivariate_normal(cov=own, seed=0).cdf(margin) for margin, own in pairs]
    assert all_below(margins, covariances, draws) == pytest.approx(exact, abs=0.004)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"thresholds": {"A": 1}}, "no field 'A'. Did you mean 'a'"),
        ({"thresholds": [1, 2, 3]}, "one number, or a dict"),
        ({"thresholds": {"a": np.nan}}, "threshold of 'a' must be one finite number"),
        ({"thresholds": 1, "rule": "both"}, "rule='both'"),
        ({"thresholds": {"a": 1}, "below": ["b"]}, "below must be"),
    ],
)
def test_bad_arguments_are_refused(joint, grid, arguments, message):
    with pytest.raises(ga.InputError, match=message):
        map_joint_exceedance(joint, grid, **arguments)


def test_bad_questions_are_refused(result, joint, grid):
    with pytest.raises(ga.InputError, match="a number for each of a, b, c"):
        result.volumes([1, 2])
    with pytest.raises(ga.InputError, match="thickness of 'a'"):
        result.volumes({"a": -1})
    with pytest.raises(ga.InputError, match="two different fields"):
        result.change("a", "a")
    with pytest.raises(ga.InputError, match="not the means of cells"):
        ga.map_exceedance(joint.marginal("a"), grid, 1, 4, support="cell")
    with pytest.raises(ga.InputError, match="Map one at a time"):
        ga.predict_grid(joint, grid)
    with pytest.raises(ga.InputError, match="the limit is"):
        map_joint_exceedance(joint, ga.make_grid((0, 0, 1000, 1000), 0.25), 1, coarsen=1)
