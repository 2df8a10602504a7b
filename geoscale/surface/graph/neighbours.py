"""The nearest points of a cloud, found for many queries at once in the lanes of vector units.

A k-d tree is walked by packets of queries that lie close together. Each query keeps a sorted list
of keys, which have a squared distance in their high half and a point's number in the low one. So
a new point is sorted in by minima and maxima alone, and ties are broken in the same way in
any frame.
"""

from typing import Any, NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.vectors import put, row, squared_distance

#: The most neighbours of a query.
MOST_NEIGHBOURS = 17
#: The points in a leaf, and the queries in a packet.
_LANES = 16
#: The bits of a key that hold a point's number. The others hold its distance.
_LOW_HALF = 2**32 - 1
#: A key that sorts after every neighbour's.
_NO_KEY = 2**63 - 1
#: Numbers are scrambled with this factor, so that ties on a lattice do not all go one way.
_SCRAMBLE = 0x9E3779B1
#: The factor that undoes it.
_UNSCRAMBLE = pow(_SCRAMBLE, -1, 2**32)
#: The new keys that are sorted into a list in one pass over it.
_AT_ONCE = 4
#: Deeper than any balanced tree.
_DEPTH = 64
#: The fewest packets that are worth another thread.
_GRAIN = 100


class Tree(NamedTuple):
    """A balanced k-d tree. Node 0 is the root, and a node's second child follows its first."""

    points: Floats  #: (n, 3), leaf by leaf
    numbers: Integers  #: (n,) the place of each in the cloud
    nodes: Integers  #: (m, 3): the start and the stop of its points; its first child, or 0
    lows: Floats  #: (m, 3) the corners of each node's box
    highs: Floats


def tree_of(points: Floats) -> Tree:
    count = 2 * -(-len(points) // _LANES) - 1
    numbers = np.arange(len(points))
    nodes = np.zeros((count, 3), np.int64)
    tree = Tree(np.array(points, float, order="C"), numbers, nodes, *np.empty((2, count, 3)))
    _split(tree, np.empty(len(points), np.int64), np.zeros(_DEPTH, np.int64))
    return tree._replace(points=tree.points.take(numbers, axis=0))


def subtree(tree: Tree, kept: Integers) -> Tree:
    """The tree of the points with some numbers, which they keep. Its boxes are the whole one's."""
    is_kept = np.zeros(len(tree.points), bool)
    is_kept[kept] = True
    is_kept = is_kept[tree.numbers]
    before = np.append(0, np.cumsum(is_kept))
    starts, stops = before[tree.nodes[:, 0]], before[tree.nodes[:, 1]]
    nodes = np.column_stack([starts, stops, tree.nodes[:, 2] * (stops - starts > _LANES)])
    places = np.flatnonzero(is_kept)
    return tree._replace(
        points=tree.points.take(places, axis=0), numbers=tree.numbers[places], nodes=nodes
    )


def nearest_points(tree: Tree, queries: Tree, count: int) -> Integers:
    """(queries, count): the numbers of each query's nearest points, the nearest first.

    The rows are in the order of `queries.numbers`, so that rows close together are close in space.
    Squared distances are compared to a part in a million.
    `count` is at most `MOST_NEIGHBOURS`.
    """
    nearest = np.empty((len(queries.points), count), np.int32)
    spread(_query, -(-len(nearest) // _LANES), tree, queries, nearest, grain=_GRAIN)
    return nearest


@kernel
def _split(tree: Tree, keys: Integers, stack: Integers) -> None:
    """Halve each node across its longest side, and put `numbers` in the order of the leaves."""
    points, numbers, nodes, lows, highs = tree
    nodes[0, 1], waiting, made = len(points), 1, 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        start, stop = nodes[node, 0], nodes[node, 1]
        low = high = row(points, numbers[start])
        for place in range(start, stop):
            x, y, z = row(points, as_index(numbers[place]))
            low = min(low[0], x), min(low[1], y), min(low[2], z)
            high = max(high[0], x), max(high[1], y), max(high[2], z)
        put(lows, node, low)
        put(highs, node, high)
        if stop - start <= _LANES:
            continue
        x, y, z = high[0] - low[0], high[1] - low[1], high[2] - low[2]
        axis = 0 if x >= max(y, z) else 1 if y >= z else 2
        steps = 2.0**30 / max(x, y, z, 1e-290)
        for place in range(start, stop):
            along = (points[as_index(numbers[place]), axis] - low[axis]) * steps
            keys[place] = int(along) << 32 | numbers[place]
        middle = start + (stop - start + 2 * _LANES - 1) // (2 * _LANES) * _LANES
        _partition(keys, start, middle, stop)
        for place in range(start, stop):
            numbers[place] = keys[place] & _LOW_HALF
        nodes[node, 2] = made
        for bounds in ((start, middle), (middle, stop)):
            nodes[made, 0], nodes[made, 1] = bounds
            stack[waiting] = made
            waiting += 1
            made += 1


@inner
def _partition(keys: Integers, start: int, middle: int, stop: int) -> None:
    """Quickselect on distinct keys, with no branch in its loop: the least go before `middle`."""
    random = start
    while start < middle < stop:
        random = (random * 1103515245 + 12345) & 0x7FFFFFFF
        chosen = start + (random * (stop - start) >> 31)
        pivot = keys[chosen]
        keys[chosen] = keys[stop - 1]
        border = start
        for place in range(as_index(start), as_index(stop - 1)):
            key = keys[place]
            keys[place] = keys[as_index(border)]
            keys[as_index(border)] = key
            border += key < pivot
        keys[stop - 1] = keys[border]
        keys[border] = pivot
        if border < middle:
            start = border + 1
        else:
            stop = border


@kernel
def _query(start: int, stop: int, tree: Tree, queries: Tree, nearest: Integers) -> None:
    packet, keys = np.empty(3 * _LANES), np.empty(MOST_NEIGHBOURS * _LANES, np.int64)
    new = np.empty((_LANES + _AT_ONCE) * _LANES, np.int64)
    stack, count = np.empty(_DEPTH, np.int64), nearest.shape[1]
    for first in range(start * _LANES, stop * _LANES, _LANES):
        for lane in range(_LANES):
            x, y, z = row(queries.points, min(first + lane, len(nearest) - 1))
            packet[lane], packet[_LANES + lane], packet[2 * _LANES + lane] = x, y, z
        for place in range(len(keys)):
            keys[place] = _NO_KEY
        _walk(tree, packet, keys, keys[(count - 1) * _LANES :], new, stack)
        for lane in range(min(_LANES, len(nearest) - first)):
            for rank in range(count):
                key = keys[as_index(rank * _LANES + lane)]
                nearest[first + lane, rank] = _scrambled(key, _UNSCRAMBLE)


@inner
def _walk(
    tree: Tree, packet: Floats, keys: Integers, worst: Integers, new: Integers, stack: Integers
) -> None:
    """Visit the nodes that could improve on some query's `worst` key, the nearer child first."""
    stack[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        low, high, within = row(tree.lows, node), row(tree.highs, node), 0
        for lane in range(_LANES):
            within += _key(_squared_gap(packet, lane, low, high), 0) < worst[lane]
        if not within:
            continue
        start, stop, child = tree.nodes[node, 0], tree.nodes[node, 1], tree.nodes[node, 2]
        if child:
            gaps = (
                _squared_gap(packet, _LANES // 2, row(tree.lows, child), row(tree.highs, child)),
                _squared_gap(
                    packet, _LANES // 2, row(tree.lows, child + 1), row(tree.highs, child + 1)
                ),
            )
            stack[waiting] = child + (gaps[0] <= gaps[1])
            stack[waiting + 1] = child + (gaps[0] > gaps[1])
            waiting += 2
        else:
            _visit(tree, start, stop, packet, keys, worst, new)


@inner
def _visit(
    tree: Tree,
    start: int,
    stop: int,
    packet: Floats,
    keys: Integers,
    worst: Integers,
    new: Integers,
) -> None:
    """Sort in those points of a leaf that improve on some query's worst."""
    found = 0
    for place in range(start, stop):
        point, better = row(tree.points, place), 0
        number = _scrambled(tree.numbers[place], _SCRAMBLE)
        into = new[found * _LANES :]
        for lane in range(_LANES):
            key = _key(squared_distance(_query_in(packet, lane), point), number)
            into[lane] = key
            better += key < worst[lane]
        found += better > 0
    for place in range(found * _LANES, (found + _AT_ONCE) * _LANES):
        new[place] = _NO_KEY
    for first in range(0, found, _AT_ONCE):
        _sort_in(new[first * _LANES :], keys)


@inner
def _sort_in(new: Integers, keys: Integers) -> None:
    """Pass four new keys down each query's list, each leaving the lesser key in every place."""
    for lane in range(_LANES):
        a, b, c, d = new[lane], new[_LANES + lane], new[2 * _LANES + lane], new[3 * _LANES + lane]
        for rank in range(MOST_NEIGHBOURS):
            kept = keys[rank * _LANES + lane]
            kept, a = min(kept, a), max(kept, a)
            kept, b = min(kept, b), max(kept, b)
            kept, c = min(kept, c), max(kept, c)
            keys[rank * _LANES + lane], d = min(kept, d), max(kept, d)


@inner
def _query_in(packet: Floats, lane: int) -> Vector:
    return packet[lane], packet[_LANES + lane], packet[2 * _LANES + lane]


@inner
def _squared_gap(packet: Floats, lane: int, low: Vector, high: Vector) -> float:
    """From a query to a box."""
    x, y, z = _query_in(packet, lane)
    x = max(low[0] - x, x - high[0], 0.0)
    y = max(low[1] - y, y - high[1], 0.0)
    z = max(low[2] - z, z - high[2], 0.0)
    return x * x + y * y + z * z


@inner
def _key(squared: float, number: int) -> int:
    """Positive floats sort as their bits do. Rounding to the nearest keeps a lattice's ties."""
    bits: Any = np.float64(squared).view(np.int64)
    return (bits + 2**31) & ~_LOW_HALF | number


@inner
def _scrambled(number: int, factor: int) -> int:
    """A permutation of the low halves, which the factor's inverse modulo 2³² undoes."""
    number = number * factor & _LOW_HALF
    return (number ^ number >> 16) * factor & _LOW_HALF
