"""Lanes do what NumPy does to each of their numbers."""

import math
import operator

import numba
import numpy as np
import pytest

from geoscale._lanes import (
    LANES,
    WIDE,
    aligned,
    any_lane,
    counting,
    gather,
    lanes,
    least_lane,
    put_from,
    put_lanes,
    rows_from,
    sum_lanes,
    where,
    wide_lanes,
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


#: Each operation on lanes, its reference in NumPy, and the kinds of number that it takes.
OPERATIONS = {
    "add": (operator.add, np.add, "fi"),
    "sub": (operator.sub, np.subtract, "fi"),
    "mul": (operator.mul, np.multiply, "fi"),
    "lt": (operator.lt, np.less, "fi"),
    "gt": (operator.gt, np.greater, "fi"),
    "ge": (operator.ge, np.greater_equal, "fi"),
    "eq": (operator.eq, np.equal, "fi"),
    "iadd": (operator.iadd, np.add, "fi"),
    "isub": (operator.isub, np.subtract, "fi"),
    "imul": (operator.imul, np.multiply, "fi"),
    "min": (min, lambda a, b: np.where(b < a, b, a), "fi"),
    "max": (max, lambda a, b: np.where(b > a, b, a), "fi"),
    "truediv": (operator.truediv, np.divide, "f"),
    "and_": (operator.and_, np.bitwise_and, "i"),
    "or_": (operator.or_, np.bitwise_or, "i"),
    "xor": (operator.xor, np.bitwise_xor, "i"),
    "rshift": (operator.rshift, np.right_shift, "i"),
    "neg": (lambda a, b: -a, lambda a, b: -a, "fi"),
    "invert": (lambda a, b: ~a, lambda a, b: ~a, "i"),
    "abs": (lambda a, b: abs(a), lambda a, b: np.abs(a), "f"),
    "sqrt": (lambda a, b: math.sqrt(a), lambda a, b: np.sqrt(a), "f"),
    "floor": (lambda a, b: math.floor(b), lambda a, b: np.floor(b), "f"),
    "where": (lambda a, b: where(a < b, a, 7), lambda a, b: np.where(a < b, a, 7), "fi"),
}


def operands(dtype):
    """Seeded rows with ties. The floats have zeros, and the first has NaN and infinity too."""
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "i":
        return random.integers((-40, 0), (40, 30), (50, LANES, 2), dtype).transpose(2, 0, 1).copy()
    a, b = np.round(random.normal(0, 2, (2, 50, LANES)), 1).astype(dtype)
    a.flat[random.choice(a.size, 30, replace=False)] = [np.nan, np.inf, -np.inf] * 10
    return a, b


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_equals_numpys_with_lanes_or_a_number_on_the_right(name):
    operation, reference, kinds = OPERATIONS[name]
    is_lambda = operation.__name__ == "<lambda>"
    operation = numba.njit(inline="always")(operation) if is_lambda else operation

    @numba.njit(error_model="numpy")
    def apply(a, b, found):
        for row in range(len(a)):
            put_lanes(found[0], row, operation(lanes(a, row), lanes(b, row)))
            if not is_lambda:
                put_lanes(found[1], row, operation(lanes(a, row), b[row, 0]))

    for dtype in [{"f": np.float64, "i": np.int32}[kind] for kind in kinds]:
        a, b = operands(dtype)
        found = np.empty((2, *a.shape))
        apply(a, b, found)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(found[0], reference(a, b))
            if not is_lambda:
                np.testing.assert_array_equal(found[1], reference(a, b[:, :1]))


def test_mixed_lanes_take_the_wider_kind_and_are_stored_as_the_array_is():
    @numba.njit
    def mixed(integers, singles, doubles, found, truncated):
        for row in range(len(integers)):
            product = lanes(integers, row) * lanes(singles, row)
            put_lanes(found, row, 1 - (product + lanes(doubles, row)))
            put_lanes(truncated, row, lanes(integers, row) * 0.3)

    integers, singles, doubles = (operands(each)[1] for each in (np.int32, np.float32, float))
    found, truncated = np.empty(doubles.shape), np.empty(doubles.shape, np.int64)
    mixed(integers, singles, doubles, found, truncated)
    np.testing.assert_array_equal(found, 1 - (integers.astype(np.float32) * singles + doubles))
    np.testing.assert_array_equal(truncated, (integers * 0.3).astype(int))


def test_sums_tests_and_the_least_over_all_lanes():
    @numba.njit
    def summary(table, row):
        own = lanes(table, row)
        wide_sum = sum_lanes(wide_lanes(table, row // 2))
        return sum_lanes(own), wide_sum, any_lane(own < 20), least_lane(own)

    table = np.random.default_rng(0).permutation(200 * LANES).reshape(-1, LANES).astype(np.float32)
    for row, own in enumerate(table):
        wide_sum = table.reshape(-1, WIDE)[row // 2].sum()
        assert summary(table, row) == (own.sum(), wide_sum, (own < 20).any(), own.argmin())
    table[0] = 1 - 1e-6 * (np.arange(LANES) == 5)
    assert summary(table, 0)[3] == 0, "a near tie goes to the first lane"


def test_an_aligned_array_starts_a_line_of_the_cache():
    assert [aligned((rows, 3), float).ctypes.data % 64 for rows in range(1, 9)] == [0] * 8
