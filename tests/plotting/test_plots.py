import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900, azimuth=90, ratio=0.5)])


def test_an_anisotropic_model_is_drawn_along_both_axes():
    ax = VARIOGRAM.plot(Figure().subplots())
    along, across = (line.get_xydata().T for line in ax.lines)
    assert_allclose(along[1], VARIOGRAM.semivariance(along[0], 0))
    assert_allclose(across[1], VARIOGRAM.semivariance(0, across[0]))


def test_an_empirical_variogram_is_drawn_at_its_lags(meuse):
    empirical = ga.empirical_variogram(meuse.X, meuse.y)
    (dots,) = empirical.plot(Figure().subplots()).collections
    assert_allclose(dots.get_offsets(), empirical.lags[["distance", "semivariance"]])


@pytest.mark.parametrize("threshold", [0, 500, 1e9])
@pytest.mark.parametrize("height", [200, 2000])
def test_probability_is_drawn_north_up_on_the_whole_scale(meuse, threshold, height):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log").fit(meuse.X, meuse.y)
    grid = ga.make_grid((179_000, 330_000, 181_000, 330_000 + height), 200, 28992)
    result = ga.map_exceedance(model, grid, threshold, realizations=1)
    ax = result.plot(Figure().subplots())
    (image,) = ax.images
    assert_allclose(np.asarray(image.get_array()), result.probability)
    assert_allclose(image.get_extent(), [179_000, 181_000, 330_000, 330_000 + height])
    assert (image.origin, image.get_clim()) == ("upper", (0, 1))
