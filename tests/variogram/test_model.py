import gstools
import numpy as np
import pykrige
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

# Each with a scale of 100 in gstat's terms.
GSTOOLS = [
    ("exponential", None, gstools.Exponential, {"len_scale": 100}),
    ("spherical", None, gstools.Spherical, {"len_scale": 100}),
    ("gaussian", None, gstools.Gaussian, {"len_scale": 50 * np.sqrt(np.pi)}),
    ("cubic", None, gstools.Cubic, {"len_scale": 100}),
    ("circular", None, gstools.Circular, {"len_scale": 100}),
    *[("matern", n, gstools.Matern, {"len_scale": 100 * n**0.5, "nu": n}) for n in (0.2, 1.5, 20)],
    *[("stable", a, gstools.Stable, {"len_scale": 100, "alpha": a}) for a in (0.4, 1.5, 2)],
]
CIRCULAR_LIMIT = 1e-6  # of the partial sill: its table's error just below the range
LAGS = np.random.default_rng(0).normal(size=(2, 2000)) * np.geomspace(1e-3, 1e3, 2000)


@pytest.mark.parametrize(("family", "shape", "kind", "options"), GSTOOLS)
def test_family_equals_gstools_and_converts_both_ways(family, shape, kind, options):
    theirs = kind(dim=2, var=2, nugget=0.3, anis=0.25, angles=np.radians(60), **options)
    ours = ga.Variogram(0.3, [ga.Structure(family, 2, 100, 30, 0.25, shape)])
    expected = theirs.vario_spatial(LAGS)
    edge = np.where(abs(expected - 2.29) < 0.01, 2 * CIRCULAR_LIMIT, 0)
    limit = 1e-9 + edge * (family == "circular")
    assert (abs(ours.semivariance(*LAGS) - expected) <= limit).all()
    assert_allclose(ours.to_gstools().vario_spatial(LAGS), expected, atol=1e-12)
    assert (abs(ga.Variogram.from_gstools(theirs).semivariance(*LAGS) - expected) <= limit).all()
    assert ga.Variogram.from_json(ours.to_json()) == ours


@pytest.mark.parametrize("family", ["spherical", "cubic", "circular"])
def test_bounded_families_are_exact_next_to_their_range(family):
    ours = ga.Variogram(0, [ga.Structure(family, 1, 100)])
    distances = np.linspace(95, 101, 601)
    expected = ours.to_gstools().variogram(distances)
    limit = CIRCULAR_LIMIT if family == "circular" else 1e-8
    assert_allclose(ours.semivariance(distances), expected, atol=limit, rtol=0)


def test_gstools_model_whose_first_axis_is_the_short_one():
    theirs = gstools.Exponential(dim=2, len_scale=[50, 200], angles=0.4, rescale=3)
    ours = ga.Variogram.from_gstools(theirs)
    assert_allclose(ours.semivariance(*LAGS), theirs.vario_spatial(LAGS), atol=1e-9)


def test_nested_structures_convert_to_a_sum_and_back():
    parts = [ga.Structure("gaussian", 1, 30, 70, 0.5), ga.Structure("spherical", 2, 400, 70, 0.5)]
    ours = ga.Variogram(0.2, parts)
    theirs, expected = ours.to_gstools(), ours.semivariance(*LAGS)
    assert_allclose(theirs.vario_spatial(LAGS), expected, atol=1e-9)
    assert_allclose(ga.Variogram.from_gstools(theirs).semivariance(*LAGS), expected, atol=1e-9)


@pytest.mark.parametrize("family", ["exponential", "spherical", "gaussian", "matern"])
def test_pykrige_gives_the_same_map_and_the_same_model_back(meuse, family):
    ours = ga.Variogram(0.1, [ga.Structure(family, 0.6, 500, 30, 0.5)])
    X, y = meuse.X, np.log(meuse.y)
    targets = X[::5].assign(x=X.x + 31.0)
    theirs = pykrige.UniversalKriging(
        X.x, X.y, y, drift_terms=["specified"], specified_drift=[X.dist.values], **ours.to_pykrige()
    )
    expected = theirs.execute(
        "points", targets.x.values, targets.y.values, specified_drift_arrays=[targets.dist.values]
    )
    mean, sd = ga.ExternalDriftKriging(["dist"], variogram=ours).fit(X, y).predict(targets, True)
    assert_allclose([mean, sd**2], expected, atol=1e-8, rtol=0)
    assert_allclose(ga.Variogram.from_pykrige(theirs).semivariance(*LAGS), ours.semivariance(*LAGS))


def test_gstools_gives_the_same_map(meuse):
    theirs = gstools.Stable(dim=2, var=0.6, len_scale=400, nugget=0.1, anis=0.5, angles=1)
    points, y = meuse.X[["x", "y"]].to_numpy(), np.log(meuse.y)
    expected = gstools.krige.Ordinary(theirs, points.T, y, exact=True)(points.T + 31)
    mean, sd = ga.OrdinaryKriging(variogram=theirs).fit(points, y).predict(points + 31, True)
    assert_allclose([mean, sd**2], expected, atol=1e-8, rtol=0)


def test_azimuth_runs_clockwise_from_north():
    variogram = ga.Variogram(0, [ga.Structure("exponential", 1, 100, azimuth=30, ratio=0.25)])
    found = variogram.semivariance([50, 86.6025], [86.6025, -50])
    assert_allclose(found, [0.632121, 0.981684], atol=1e-6)


@pytest.mark.parametrize("family", ["exponential", "gaussian", "matern", "stable"])
def test_practical_range_reaches_95_percent_of_the_sill(family):
    part = ga.Structure(family, 1, 100)
    assert ga.Variogram(0, [part]).semivariance(part.practical_range) == pytest.approx(0.95)


@pytest.mark.parametrize(
    "wrong",
    [{"family": "sperical"}, {"partial_sill": -1}, {"scale": 0}, {"ratio": 2}, {"shape": 1}],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ga.InputError, match=next(iter(wrong))):
        ga.Structure(**{"family": "spherical", "partial_sill": 1, "scale": 1, **wrong})


def test_gstat_names_are_read_and_long_ranges_print_in_full():
    assert str(ga.Structure("Sph", 1, 237_051)).endswith("scale 237050, practical range 237050")
