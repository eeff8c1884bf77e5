"""The Mann-Kendall test and Sen's slope agree with SciPy, and stay valid with non-detects."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.trends import mann_kendall, sen_slope, well_trends


def read(text):
    cells = text.split()
    values = np.array([float(cell.lstrip("<>")) for cell in cells])
    return Intervals.of(values, *(np.array([c[0] == sign for c in cells]) for sign in "<>"))


@pytest.mark.parametrize("count", [4, 9, 30])
def test_without_ties_the_p_value_is_exact_and_the_slope_is_sens(count):
    rng = np.random.default_rng(count)
    years = np.sort(rng.choice(60, count, replace=False))
    values = 0.03 * years + rng.normal(size=count)
    score, p_value = mann_kendall(Intervals(values, values))
    expected = stats.kendalltau(years, values, method="exact")
    assert score == round(expected.statistic * count * (count - 1) / 2)
    assert p_value == pytest.approx(expected.pvalue)
    slope = stats.theilslopes(values, years).slope
    assert sen_slope(years, Intervals(values, values)) == pytest.approx(slope)


def test_ties_have_scipys_variance_and_non_detects_at_one_limit_are_ties():
    values = np.array([1, 1, 3, 1, 2, 3, 3, 5, 2, 6.0])
    score, p_value = mann_kendall(Intervals(values, values))
    # SciPy makes no correction for continuity.
    uncorrected = stats.norm.isf(stats.kendalltau(range(10), values).pvalue / 2)
    assert stats.norm.isf(p_value / 2) == pytest.approx(uncorrected * (score - 1) / score)
    assert mann_kendall(read("<2 <2 3 <2 2 3 3 5 2 >5")) == (score, p_value)


def test_with_several_limits_the_variance_is_that_over_all_orders():
    values = read("<5 1 <2 3 7 >6")
    orders = map(list, permutations(range(6)))
    scores = [mann_kendall(Intervals(values.low[o], values.high[o]))[0] for o in orders]
    score, p_value = mann_kendall(values)
    assert p_value == pytest.approx(2 * stats.norm.sf((score - 1) / np.std(scores)))


def test_falling_detection_limits_make_no_trend():
    assert mann_kendall(read("<10 <10 <5 <5 <2 <1 <0.5")) == (0, 1)
    assert np.isnan(sen_slope(np.arange(7), read("<10 <10 <5 <5 <2 <1 <0.5")))
    limits = np.repeat([2.0, 1.0, 0.3], 4)
    draws = np.random.default_rng(0).lognormal(size=(1000, 12))
    series = [Intervals.of(v.clip(limits), v < limits, np.zeros(12, bool)) for v in draws]
    assert 0.04 < np.mean([mann_kendall(values)[1] <= 0.1 for values in series]) < 0.11


def test_a_line_keeps_its_slope_where_both_ends_are_censored():
    assert sen_slope(np.arange(8), read("<3 <3 4 6 8 10 12 >13")) == 2


def test_a_well_counts_each_year_once():
    wells = np.array([7] * 6 + [2] * 12)
    years = np.array([2001, 2001, 2002, 2003, 2005, 2005] + [2001, 2002, 2003] * 4)
    results = read("9 7 7 6 4 <1000" + " 1 2 3" * 4)
    table = well_trends(wells, years, results, 0.9)
    assert table["trend"].to_dict() == {2: "too few years", 7: "falling"}
    assert table.loc[7, ["years", "kendall_s", "slope_per_year"]].tolist() == [4, -6, -1]
    assert well_trends(wells, years, results, 0.95).loc[7, "trend"] == "none shown"
