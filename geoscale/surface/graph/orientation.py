"""Choosing the side of a surface on which its normals lie."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._compiled import as_index, inner, kernel
from geoscale._tables import sums_by
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.surface.graph.samples import OPPOSED, Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import dot, put, row, sub, times, unit

#: A piece whose mean normal is this long was seen from one side. A hemisphere's is 0.5.
_ONE_SIDED = 0.3
#: Normals that agree are opposed across fewer links than this share, even at sharp edges.
_INCONSISTENT = 0.002
#: The fewest points that are worth another thread.
_GRAIN = 20_000


class _Graph(NamedTuple):
    """Node i has the links from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Integers
    neighbours: Integers
    values: Floats


def face_sensor(points: Floats, normals: Floats, sensor: Sensor) -> None:
    """Turn, in place, the normals that face away from the sensor."""
    arguments = points, normals, sensor.vector, sensor.orthographic
    spread(_face_sensor, len(points), *arguments, grain=_GRAIN)


@kernel
def _face_sensor(
    start: int, stop: int, points: Floats, normals: Floats, sensor: Floats, orthographic: bool
) -> None:
    vector = sensor[0], sensor[1], sensor[2]
    for here in range(start, stop):
        ray = vector if orthographic else sub(row(points, here), vector)
        if dot(row(normals, here), ray) > 0.0:
            put(normals, here, times(row(normals, here), -1.0))


def agreeing_signs(agreement: csr_array) -> tuple[Floats, Integers]:
    """A sign for each node of a graph, and the connected piece that it belongs to.

    A positive entry of the symmetric matrix asks for equal signs, a negative one for opposite
    ones. Each round joins every group to the one with which its summed entries are strongest, so
    that long borders outvote single bad links.
    """
    signs, pieces = np.ones(agreement.shape[0]), np.arange(agreement.shape[0])
    graph = _Graph(
        agreement.indptr.astype(np.int64, copy=False),
        agreement.indices.astype(np.int32, copy=False),
        agreement.data.astype(float, copy=False),
    )
    while True:
        nodes = len(graph.offsets) - 1
        groups, turns = np.arange(nodes), np.ones(nodes)
        count = _join_strongest(graph, groups, turns)
        if count == nodes:
            return signs, pieces
        signs, pieces = signs * turns[pieces], groups[pieces]
        links = graph.offsets[-1]
        merged = _Graph(
            np.zeros(count + 1, np.int64), np.empty(links + 1, np.int32), np.empty(links)
        )
        lists = np.full(count, -1), np.empty(nodes, np.int64), np.full(count, -1)
        _merge(graph, groups, turns, merged, *lists, np.zeros(count))
        graph = merged


@kernel
def _join_strongest(graph: _Graph, groups: Integers, turns: Floats) -> int:
    """Join each node along its strongest link, by union–find, and return the number of groups.

    `groups` holds each node's parent, and `turns` its sign against that. They end as its group,
    counted from 0, and its sign against the group's first node.
    """
    offsets, neighbours, values = graph
    for here in range(len(groups)):
        other, strongest = here, 0.0
        for link in range(offsets[here], offsets[here + 1]):
            is_stronger = (neighbours[link] != here) & (abs(values[link]) > abs(strongest))
            other = neighbours[link] if is_stronger else other
            strongest = values[link] if is_stronger else strongest
        ours, our_turn = _root(groups, turns, here)
        theirs, their_turn = _root(groups, turns, other)
        if ours != theirs:
            groups[max(ours, theirs)] = min(ours, theirs)
            turns[max(ours, theirs)] = our_turn * their_turn * (1.0 if strongest > 0 else -1.0)
    count = 0
    for here in range(len(groups)):
        parent = groups[here]
        if parent == here:
            groups[here] = count
            count += 1
        else:
            groups[here] = groups[parent]
            turns[here] *= turns[parent]
    return count


@inner
def _root(parents: Integers, turns: Floats, node: int) -> tuple[int, float]:
    """A node's root and its sign against it. The path to it is halved."""
    turn = 1.0
    while parents[node] != node:
        turns[node] *= turns[parents[node]]
        parents[node] = parents[parents[node]]
        turn *= turns[node]
        node = parents[node]
    return node, turn


@kernel
def _merge(
    graph: _Graph,
    groups: Integers,
    turns: Floats,
    merged: _Graph,
    first: Integers,
    following: Integers,
    linked_to: Integers,
    sums: Floats,
) -> None:
    """Sum the links between groups, whose members are chained by `first` and `following`."""
    for node in range(len(groups)):
        following[node] = first[groups[node]]
        first[groups[node]] = node
    offsets, neighbours, values = graph
    total = 0
    for group in range(len(first)):
        linked_to[group] = group
        start, member = total, first[group]
        while member >= 0:
            turn = turns[member]
            for link in range(as_index(offsets[member]), as_index(offsets[member + 1])):
                node = as_index(neighbours[link])
                other = as_index(groups[node])
                merged.neighbours[as_index(total)] = other
                total += linked_to[other] != group
                linked_to[other] = group
                sums[other] += values[link] * turn * turns[node]
            member = following[member]
        for link in range(as_index(start), as_index(total)):
            other = as_index(merged.neighbours[link])
            merged.values[link], sums[other] = sums[other], 0.0
        sums[group] = 0.0
        merged.offsets[group + 1] = total


@kernel
def are_consistent(samples: Samples) -> bool:
    """Whether neighbouring normals lie on one side. Those that other tools fit often do not."""
    points, normals, _, offsets, neighbours = samples
    opposed = 0
    for here in range(len(points)):
        for other in neighbours[offsets[here] : offsets[here + 1]]:
            # The far side of a thin wall is opposed too, but lies behind and not beside.
            beside = (
                abs(dot(row(normals, here), unit(sub(row(points, other), row(points, here))))) < 0.1
            )
            opposed += beside and dot(row(normals, here), row(normals, other)) < OPPOSED
    return opposed < _INCONSISTENT * len(neighbours)


def orient_cloud(samples: Samples) -> None:
    """Turn normals, in place, to agree with their neighbours and to point outward.

    A piece that is seen from all round must enclose a positive volume. If the largest piece was
    seen from one side, so were the others like it, and together they must bulge towards that side.
    """
    count = len(samples.points)
    agreements = np.empty(len(samples.neighbours))
    spread(_agreements, count, samples, agreements, grain=_GRAIN // 4)
    links = agreements, samples.neighbours, samples.offsets
    signs, pieces = agreeing_signs(csr_array(links, shape=(count, count)))
    samples.normals[:] *= signs[:, None]
    vector_areas = samples.normals * samples.areas[:, None]
    turns = enclosing_signs(samples.points, vector_areas, pieces)
    sizes = np.bincount(pieces, samples.areas)
    facing = sums_by(pieces, vector_areas)
    one_sided = np.linalg.norm(facing, axis=1) > _ONE_SIDED * sizes
    if one_sided[sizes.argmax()]:
        alike = np.where(facing @ _line_of_sight(pieces, facing) < 0, -1.0, 1.0) * one_sided
        turns[one_sided] = alike[one_sided] * np.copysign(1.0, bulges(samples) @ alike[pieces])
    samples.normals[:] *= turns[pieces, None]


def _line_of_sight(pieces: Integers, facing: Floats) -> Floats:
    """The axis, either way, that the pieces face. Slanted parts, with fewer points, count less."""
    means = normalised(facing) * np.sqrt(np.bincount(pieces))[:, None]
    return np.linalg.eigh(np.einsum("ni,nj->ij", means, means))[1][:, -1]


@kernel
def bulges(samples: Samples) -> Floats:
    """Each sample's Σ (nⱼ − nᵢ) · direction to j over its neighbours: its convexity."""
    points, normals, _, offsets, neighbours = samples
    sums = np.zeros(len(points))
    for here in range(len(points)):
        for other in neighbours[offsets[here] : offsets[here + 1]]:
            if dot(row(normals, other), row(normals, here)) > 0:
                turn = sub(row(normals, other), row(normals, here))
                sums[here] += dot(turn, unit(sub(row(points, other), row(points, here))))
    return sums


@kernel
def _agreements(start: int, stop: int, samples: Samples, values: Floats) -> None:
    """(nᵢ · nⱼ − (nᵢ · e)(nⱼ · e))³ for a link along e: links through a thin wall say nothing."""
    points, normals, _, offsets, neighbours = samples
    for here in range(start, stop):
        point, a = row(points, here), row(normals, here)
        for link in range(offsets[here], offsets[here + 1]):
            other = as_index(neighbours[link])
            b, along = row(normals, other), sub(row(points, other), point)
            value = dot(a, b) - dot(a, along) * dot(b, along) / (dot(along, along) + 1e-300)
            values[link] = value * value * value


def enclosing_signs(points: Floats, vector_areas: Floats, pieces: Integers) -> Floats:
    """The sign that makes each closed piece of a surface enclose a positive volume."""
    areas = np.linalg.norm(vector_areas, axis=1, keepdims=True)
    arms = points - points[0]
    arms -= (sums_by(pieces, arms * areas) / np.maximum(sums_by(pieces, areas), 1e-300))[pieces]
    return np.where(np.bincount(pieces, np.einsum("ij,ij->i", arms, vector_areas)) < 0, -1.0, 1.0)
