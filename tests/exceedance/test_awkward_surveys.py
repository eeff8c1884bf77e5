"""Hot spots, non-detects, ties and repeated wells, mapped with default settings.

The values in surveys/ are invented. A "truth" is that of the simulated field behind them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

SURVEYS = Path(__file__).parent / "surveys"
SQUARE = "v", 25832, "square.geojson", 25
SITES = {
    "hotspot": ("Pb", 25832, "plot.geojson", 2),
    "cell_centres": ("lead", 32632, "cell_centres_site.geojson", 100),
}


@cache
def fitted(name):
    value, crs, mask, resolution = SITES.get(name, SQUARE)
    samples = ga.read_samples(SURVEYS / f"{name}.csv", value, crs=crs)
    grid = ga.read_grid({}, mask=SURVEYS / mask, resolution=resolution, samples=samples)
    model = ga.AutoKriging().fit(samples.X, samples.y, samples.censored, samples.above)
    return samples, grid, model


@cache
def mapped(name, threshold):
    return ga.map_exceedance(fitted(name)[2], fitted(name)[1], threshold)


def per_cent(name, threshold):
    row = mapped(name, threshold).areas.iloc[0]
    return 100 * row[["share", "share_lower", "share_upper"]].to_numpy(float)


@pytest.mark.parametrize(
    ("name", "threshold", "counted", "tolerance"),
    [
        ("three_hits_among_nondetects", 10, [3, 1, 7], [0.7, 0.5, 1.5]),
        ("hotspot", 400, [2.5, 0.4, 9], [1, 0.4, 2.5]),
        ("two_detects", 232.9, [2, 0.6, 5.4], [0.7, 0.4, 1.5]),
        ("percent", 100, [0, 0, 2], [0.2, 0.01, 0.5]),
    ],
)
def test_few_exceedances_give_their_count(name, threshold, counted, tolerance):
    assert (abs(per_cent(name, threshold) - counted) <= tolerance).all()


@pytest.mark.parametrize(
    ("name", "threshold", "truth"),
    [
        ("lone_plume", 50, 1.3),
        ("percent", 99, 46),
        ("presence", 0, 47),
        ("two_values", 50, 47),
        ("greater_than_flag", 100, 15.8),
        ("greater_than_flag", 150, 8.2),
        ("one_limit_per_well", 25, 66.3),
    ],
)
def test_the_interval_holds_the_truth(name, threshold, truth):
    share, lower, upper = per_cent(name, threshold)
    assert lower < truth < upper < lower + 16
    assert share == pytest.approx(truth, abs=4)


@pytest.mark.parametrize(
    ("name", "threshold"), [("lone_plume", 50), ("hotspot", 400), ("three_hot_spots", 50)]
)
def test_the_region_lies_round_the_hot_spots(name, threshold):
    samples, result = fitted(name)[0], mapped(name, threshold)
    hot = samples.X[samples.y > threshold]
    assert all(result.region.sel(x=x, y=y, method="nearest") == 1 for x, y in hot.to_numpy())
    cells = result.region.stack(cell=["x", "y"])
    inside = cells[cells == 1]
    distances = np.hypot(*(inside[axis].values[:, None] - hot[axis].values for axis in "xy"))
    assert distances.min(axis=1).max() < 0.2 * np.ptp(samples.X.x)


def test_six_hot_spots_leave_the_mean_believable():
    samples, grid, model = fitted("six_hot_spots")
    mean = ga.predict_grid(model, grid).prediction
    assert float(mean.mean()) == pytest.approx(samples.y.mean(), rel=0.2)


@pytest.mark.parametrize(
    ("name", "twin", "threshold"),
    [
        ("two_limits_per_well", "one_limit_per_well", 25),
        ("four_rows_per_well", "four_rows_premeaned", 50),
    ],
)
def test_surveys_that_say_the_same_give_the_same(name, twin, threshold):
    assert_allclose(per_cent(name, threshold), per_cent(twin, threshold), atol=0.15)


def test_a_detection_and_a_non_detect_have_their_mean_on_the_spot_and_beside_it():
    samples, _, model = fitted("detect_and_nondetect")
    rows = samples.X.assign(value=samples.y, censored=samples.censored)
    wells = rows.groupby(["x", "y"], as_index=False).max().query("censored and value > 0.1")
    assert_allclose(model.predict(wells), wells.value / 2, atol=0.06)
    beside = model.predict_quantiles(wells.assign(x=wells.x + 0.01), [0.5])[:, 0]
    assert np.median(beside / wells.value) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("name", "thresholds"), [("whole_numbers", [1, 2, 3, 5]), ("more_rows_at_bad_wells", [50])]
)
def test_the_self_check_counts_locations_and_raises_no_false_alarm(name, thresholds):
    check = ga.check_probabilities(fitted(name)[2], thresholds)
    assert (check.scores.n == 100).all()
    assert not check.notes


def test_samples_on_the_cell_centres_give_the_area_of_a_finer_grid():
    samples, _, model = fitted("cell_centres")
    fine = ga.read_grid({}, mask=SURVEYS / SITES["cell_centres"][2], resolution=20, samples=samples)
    row = ga.map_exceedance(model, fine, 150).areas.iloc[0]
    expected = 100 * row[["share", "share_lower", "share_upper"]].to_numpy(float)
    assert_allclose(per_cent("cell_centres", 150), expected, atol=2)
    assert expected[2] - expected[1] > 12
