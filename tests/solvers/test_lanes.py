"""Compiled, the functions of lanes.py do what their Python bodies say."""

import numba
import numpy as np

from geostat_assess.solvers import lanes
from geostat_assess.solvers.lanes import LANES, load, store


def use_everything(values, table, out):
    a, b = load(values, (0, 1)), load(values, (1, 2))
    leading, fraction = lanes.split_bits(a * a, 48)
    columns = lanes.table_columns(table, lanes.if_less(a, b, 2, lanes.if_less(a, 0.0, 0, 1)))
    a -= (2 - a) / b + 0.5 * b
    for row, result in enumerate((a, leading, fraction, lanes.spread(3), *columns)):
        store(out, (row, 1), result)
    return lanes.any_less(a, b), lanes.any_less(a, a)


def test_the_instructions_agree_with_the_python_bodies():
    random = np.random.default_rng(0)
    values, table = random.normal(size=(2, LANES + 2)), random.normal(size=(3, LANES))
    wanted, found = np.zeros((2, 4 + LANES, LANES + 2))
    assert numba.njit(use_everything)(values, table, found) == (True, False)
    assert use_everything(values, table, wanted) == (True, False)
    np.testing.assert_array_equal(found, wanted)


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [lanes.aligned((rows, LANES)) for rows in range(1, 20)]
    assert [array.ctypes.data % 64 for array in arrays] == [0] * 19
