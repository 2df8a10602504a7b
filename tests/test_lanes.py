"""Lanes do what NumPy does to each of their numbers."""

import math

import numba
import numpy as np
import pytest

from geoscale._lanes import (
    LANES,
    aligned,
    any_lane,
    counting,
    gather,
    lanes,
    put_from,
    rows_from,
    sum_lanes,
    where,
)


@numba.njit
def _fill_formulas(points, places, floats, integers):
    for first in range(0, len(points), LANES):
        x, y, z = rows_from(points, first)
        put_from(floats, first, max(x, 0.1) + 2 * math.sqrt(abs(y)) - 1 / min(z, -y))
        picked = gather(points, lanes(places, first // LANES))
        is_chosen = (picked > 0) & ~(counting(first) == 3) | (x < -1)
        put_from(integers, first, where(is_chosen, math.floor(-9 * picked) >> 1, 7))


@pytest.mark.parametrize("count", [1, LANES, 3 * LANES - 1])
def test_formulas_on_rows_that_need_not_fill_the_last_lanes(count):
    random = np.random.default_rng(count)
    points, places = random.normal(size=(count, 3)), random.integers(3 * count, size=3 * LANES)
    floats, integers = np.full(count + 1, 5.0), np.full(count + 1, 5, np.int32)
    _fill_formulas(points, places, floats[:-1], integers[:-1])
    (x, y, z), picked = points.T, points.take(places[:count])
    expected = np.maximum(x, 0.1) + 2 * np.sqrt(np.abs(y)) - 1 / np.minimum(z, -y)
    np.testing.assert_allclose(floats, [*expected, 5])
    is_chosen = (picked > 0) & (np.arange(count) != 3) | (x < -1)
    assert integers.tolist() == [*np.where(is_chosen, np.floor(-9 * picked) // 2, 7), 5]


def test_sums_and_tests_over_all_lanes():
    summary = numba.njit(lambda row: (sum_lanes(lanes(row, 0)), any_lane(lanes(row, 0) < 0)))
    assert summary(np.arange(8.0)) == (28, False)
    assert summary(6 - np.arange(8.0)) == (20, True)


def test_an_aligned_array_starts_a_line_of_the_cache():
    assert [aligned((rows, 3), float).ctypes.data % 64 for rows in range(1, 9)] == [0] * 8
