import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.grid.overlaps import cell_overlaps

WEST, SOUTH = 400_000, 5_700_000


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_shares_equal_the_areas_of_intersections(rows):
    random = np.random.default_rng(0)
    discs = shapely.buffer(shapely.points(random.uniform(-40, 150, (90, 2))), 25, quad_segs=2)
    shapes = [
        *shapely.symmetric_difference(discs[:30], discs[30:60]),
        *shapely.difference(shapely.buffer(discs[60:], 9), discs[60:]),
        *shapely.box(*np.transpose([[10, 20, 40, 50], [-99, -99, 999, 999], [120, 0, 130, 90]])),
        shapely.box(33, 33, 34, 35, ccw=False),
    ]
    shapes = shapely.transform(shapes, lambda points: points + np.array([WEST, SOUTH]))
    grid = ga.make_grid((WEST, SOUTH, WEST + 120, SOUTH + 90), 10).isel(y=rows)
    x, y = (axis.ravel() for axis in np.meshgrid(grid.x, grid.y))
    boxes = shapely.box(x - 5, y - 5, x + 5, y + 5)
    expected = shapely.area(shapely.intersection(shapes[:, None], boxes)) / 100
    polygons, cells, shares = cell_overlaps(shapes, grid)
    found = np.zeros_like(expected)
    found[polygons, cells] = shares
    assert_allclose(found, expected, atol=1e-8)
    assert len(shares) == (expected > 1e-10).sum()
