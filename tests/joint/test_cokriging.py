"""`JointKriging` against the textbook co-kriging system, and its handling of the input."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import geostat_assess as ga
from geostat_assess.model.realizations import Targets
from geostat_assess.models.cokriging.chain import ChainSampler
from geostat_assess.models.cokriging.model import JointKriging

QUICK = {"variogram": "exponential", "transform": "log", "n_jobs": 1}


def cokriging(chain, targets):
    """The scores' means and covariances at the targets, from one system of all fields' samples."""
    fields, links, count = chain.sites.fields, chain.links, len(chain.links)
    own = [field.survey.locations.points for field in fields]
    points = np.concatenate([*own, *[targets] * count])
    which = np.r_[
        np.repeat(range(count), list(map(len, own))), np.repeat(range(count), len(targets))
    ]
    covariance = sum(
        np.outer(loading[which], loading[which]) * link.variogram.compiled().between(points, points)
        for loading, link in zip(chain.loadings.T, links, strict=True)
    )
    drift = np.eye(count)[which]
    n = sum(map(len, own))
    noise = np.diag(np.concatenate([link.noise for link in links]))
    system = np.block([[covariance[:n, :n] + noise, drift[:n]], [drift[:n].T, 0 * np.eye(count)]])
    right = np.r_[covariance[:n, n:], drift[n:].T]
    weights = linalg.solve(system, right)
    mean = weights[:n].T @ np.concatenate([link.scores for link in links])
    return mean.reshape(count, -1), covariance[n:, n:] - weights.T @ right


@pytest.fixture(scope="module")
def targets(survey):
    """Points between the samples, and one where only the later fields were measured."""
    return np.r_[[[100, 200], [130, 220], [800, 500], [1200, 900]], survey[0][3:4]]


def test_the_chain_gives_the_means_and_variances_of_co_kriging(joint, targets):
    mean, covariance = cokriging(joint.chains_[0], targets)
    each, _ = joint.chains_[0].predict([0, 1, 2], *joint.located(targets), 1)
    assert np.array([own.mean for own in each]) == pytest.approx(mean, abs=0.01)
    sds = np.sqrt(covariance.diagonal().clip(0)).reshape(3, -1)
    assert np.array([own.sd for own in each])[:, :4] == pytest.approx(sds[:, :4], rel=0.03)


def test_realisations_have_the_covariances_of_co_kriging(joint, targets):
    chain = joint.chains_[3]
    _, covariance = cokriging(chain, targets)
    where = Targets(pd.DataFrame(targets, columns=["x", "y"]))
    draw = ChainSampler(chain, [0, 1, 2], where, *joint.located(targets), 1)
    errors = np.hstack([own._errors for own in draw(np.random.default_rng(0).spawn(4000)).fields])
    sds = np.sqrt(covariance.diagonal().clip(1e-4))
    assert (np.cov(errors.T) - covariance) / np.outer(sds, sds) == pytest.approx(0, abs=0.08)
    assert errors.mean(axis=0) / sds == pytest.approx(0, abs=0.06)


def test_predictions_and_realisations_honour_the_samples(joint, survey):
    X, Y, censored = survey
    exact = Y.assign(b=Y.b.mask(censored.b))
    predicted = joint.predict(X)
    assert list(predicted.columns) == ["c", "a", "b"]
    assert predicted.where(exact.notna()).equals(exact)
    drawn = ga.simulate(joint, X, 5)
    measured = Y.a.notna()
    assert (drawn.a.values[:, measured] == Y.a[measured].to_numpy()).all()
    assert (drawn.b.values[:, censored.b] <= Y.b.min()).all()
    assert (drawn.a.values[:, ~measured].std(axis=0) > 0).all()


def test_an_earlier_field_borrows_from_a_later_one(joint, survey):
    X, Y, censored = survey
    alone = ga.OrdinaryKriging(variogram="exponential").fit(X[8:], Y.a[8:])
    only_b = X[:8][~censored.b[:8]]
    sd = joint.marginal("a").predict(only_b, return_std=True)[1] / joint.predict(only_b).a
    assert sd.mean() < 0.6 * np.mean(np.divide(*alone.predict(only_b, return_std=True)[::-1]))
    assert joint.correlations_.loc["a", "b"] > 0.9
    assert joint.correlations_.loc["a", "c"] < -0.4


def test_the_order_of_rows_and_columns_does_not_matter(survey, targets):
    X, Y, _ = survey
    wide = JointKriging(**QUICK).fit(X, Y[["a", "b"]])
    long = pd.concat([Y[["b"]], Y[["a"]]]).iloc[::-1]
    stacked = JointKriging(**QUICK).fit(X.loc[long.index], long)
    assert stacked.predict(targets)[["a", "b"]].to_numpy() == pytest.approx(wide.predict(targets))


def test_a_single_field_is_kriged_as_it_would_be_alone(meuse):
    X = meuse.X[["x", "y", "sqrt_dist", "ffreq"]]
    joint = JointKriging(**QUICK).fit(X, pd.DataFrame({"zinc": meuse.y}))
    moved = X.assign(x=X.x + 30)
    alone = ga.ExternalDriftKriging(**QUICK).fit(X, meuse.y).predict(moved)
    assert joint.predict(moved).zinc.to_numpy() == pytest.approx(alone)


def test_a_field_leaves_out_a_covariate_with_a_category_that_it_lacks(survey):
    X, Y, _ = survey
    X = X.assign(soil=np.where(X.index >= 50, "peat", "sand"))
    joint = JointKriging(**QUICK).fit(X, Y[["a", "b"]])
    assert "b: Left out of the drift, as some category has no sample: soil." in joint.notes_
    assert np.isfinite(joint.predict(X.assign(x=X.x + 9, soil="peat"))).all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda Y: {"Y": Y.a}, "a column for each field"),
        (lambda Y: {"Y": Y[:5]}, "X has 60 rows but Y has 5"),
        (lambda Y: {"Y": np.ones((60, 9))}, "1 to 8 fields, but Y has 9"),
        (lambda Y: {"Y": Y.assign(b=np.nan)}, "no value of 'b'"),
        (lambda Y: {"Y": Y.assign(b="<1")}, "Column 'b' of Y must hold numbers"),
        (lambda Y: {"Y": Y.assign(a=np.arange(60) * 0 + 2.0)}, "a: The values are constant"),
        (lambda Y: {"Y": Y.assign(b=Y.b[:3])}, "b: It was measured at 3 location"),
        (lambda Y: {"Y": Y[["a", "a"]]}, "several columns named 'a'"),
        (lambda Y: {"Y": Y, "censored": Y.add_suffix("_nd") < 0}, "censored has the columns"),
        (lambda Y: {"Y": Y, "above": np.zeros(60, bool)}, "above must be a table"),
    ],
)
def test_bad_values_are_refused(survey, change, message):
    with pytest.raises(ga.InputError, match=message):
        JointKriging(**QUICK).fit(survey[0], **change(survey[1]))


def test_a_saved_model_simulates_as_before(joint, targets, tmp_path):
    joint.save(tmp_path / "model.npz")
    loaded = ga.load_model(tmp_path / "model.npz")
    assert loaded.notes_ == joint.notes_
    assert ga.simulate(loaded, targets, 3).equals(ga.simulate(joint, targets, 3, n_jobs=2))


def test_a_multiple_of_a_field_is_predicted_as_that_multiple(survey, targets):
    X, Y, _ = survey
    both = pd.DataFrame({"before": Y.a, "after": 0.8 * Y.a})
    predicted = JointKriging(**QUICK).fit(X, both).predict(targets)
    assert predicted.after.to_numpy() == pytest.approx(0.8 * predicted.before, rel=0.02)


def test_too_many_unknown_values_are_refused_before_the_fit():
    X = np.random.default_rng(0).uniform(0, 1000, (8_000, 2))
    with pytest.raises(ga.InputError, match=r"16,000 values .* the limit"):
        JointKriging().fit(X, np.ones((8_000, 2)), censored=np.ones((8_000, 2), bool))
