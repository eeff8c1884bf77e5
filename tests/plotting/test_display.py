import numpy as np
import pytest

from geostat_assess.plotting.display import area_estimate, estimate, in_unit, share_estimate


def numbers(found):
    return np.array([float(text.replace(",", "")) for text in found[:3]])


def test_rounding_keeps_the_order_and_moves_little_beside_the_interval():
    rng = np.random.default_rng(0)
    for _ in range(500):
        value = 10 ** rng.uniform(-5, 6)
        km2 = value * np.exp(10 ** rng.uniform(-2, 0.3) * np.array([0, -1, 1]))
        found = area_estimate(*km2)
        shown, exact = numbers(found), in_unit(km2, found.unit)
        assert shown[1] < shown[0] < shown[2]
        assert np.abs(shown - exact).max() <= max(0.1 * np.ptp(exact), 0.05)


@pytest.mark.parametrize(
    ("km2", "text"),
    [
        ((0.00186, 0.0012, 0.0026), "1,900 m² (1,200 to 2,600 m²)"),
        ((1.287, 1.141, 1.466), "129 ha (114 to 147 ha)"),
        ((51_918, 47_570, 56_464), "52,000 km² (48,000 to 56,000 km²)"),
        ((5.9e-88, 0, 0), "0 m² (0 to 0 m²)"),
    ],
)
def test_areas_get_the_unit_and_the_digits_that_fit(km2, text):
    assert str(area_estimate(*km2)) == text


def test_a_decrease_keeps_its_sign():
    assert str(estimate(-12.34, -20.1, -0.0)) == "-12 (-20 to 0)"


def test_only_all_or_nothing_is_called_100_or_0_percent():
    assert share_estimate(0.996, 0.8, 1)[:3] == ("99.6%", "80%", "100%")
    assert share_estimate(0.99999, 1e-6, 1)[:2] == (">99.9%", "<0.1%")
