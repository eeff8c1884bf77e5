import numpy as np
import pytest
from matplotlib.figure import Figure

import geostat_assess as ga
from geostat_assess.plotting.sheets import MapSheet, class_breaks, sheet_size


def sheet_of(bounds, size, crs=25832):
    grid = ga.make_grid(bounds, size, crs)
    grid["mask"] = ("y", "x"), np.ones((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
    return MapSheet(Figure(sheet_size(grid), dpi=40), grid)


@pytest.mark.parametrize("corner", [(1000, 1000), (4000, 100), (100, 4000), (100, 100)])
@pytest.mark.parametrize(("crs", "metres"), [("local", 1), (2263, 1200 / 3937)])
def test_the_map_is_undistorted_and_its_scale_bar_is_true(corner, crs, metres):
    sheet = sheet_of((0, 0, *corner), 100, crs)
    sheet.values(sheet.grid["mask"] * 1.0, "v")
    sheet.hatch(sheet.grid["mask"], "all")
    sheet.finish()
    figure = sheet.ax.figure
    east, north = np.diff(sheet.ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0] / figure.dpi
    assert east == pytest.approx(north)
    length, unit = figure.texts[-1].get_text().split()
    drawn = np.ptp(figure.artists[-1].get_xdata()) / east * metres
    assert drawn == pytest.approx(float(length) * {"m": 1, "km": 1000}[unit])
    assert ("N" in [text.get_text() for text in figure.texts]) == (crs != "local")


def test_the_arrow_points_to_the_pole_wherever_that_lies():
    sheet = sheet_of((1e6, -1e3, 1e6 + 2e3, 1e3), 1000, 3413)  # The pole is at the origin.
    sheet.finish()
    tip, _, notch = sheet.ax.figure.artists[0].get_xy()[:3]
    assert (tip - notch) / np.hypot(*(tip - notch)) == pytest.approx([-1, 0], abs=1e-3)


def test_each_cell_has_the_colour_that_the_key_gives_its_value():
    sheet = sheet_of((0, 0, 40, 10), 10)
    raster = sheet.grid["mask"].copy(data=[[1, 50, 50.1, np.nan]])
    sheet.values(raster, "v", breaks=[10, 50])
    key = {entry.get_label(): entry.get_facecolor() for entry in sheet.key}
    expected = [key["up to 10"], key["10 to 50"], key["over 50"], (0, 0, 0, 0)]
    np.testing.assert_allclose(sheet.ax.images[0].get_array()[0] / 255, expected, atol=0.003)


@pytest.mark.parametrize("values", [np.linspace(0, 90, 50), np.geomspace(0.01, 5e3, 50)])
def test_the_threshold_is_a_break_between_few_classes(values):
    breaks = class_breaks(values, [11.3])
    assert 11.3 in breaks
    assert 3 <= len(breaks) <= 8
