import numpy as np
import pytest

from geostat_assess.solvers.system import spatial_chunks


@pytest.mark.parametrize("spread", [(1, 1), (1, 0), (0, 0), (1, 1e-9)])
def test_chunks_hold_every_point_once(spread):
    points = np.random.default_rng(2).normal(size=(5000, 2)) ** 3 * spread
    chunks = spatial_chunks(points, 100)
    assert max(map(len, chunks)) <= 300
    assert np.array_equal(np.sort(np.concatenate(chunks)), np.arange(5000))
