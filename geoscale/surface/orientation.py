"""Choosing the side of a surface on which its normals lie."""

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._compiled import kernel, spread
from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.surface.samples import OPPOSED, Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import dot, put, row, sub, times, unit

#: A piece whose mean normal is this long was seen from one side. A hemisphere's is 0.5.
_ONE_SIDED = 0.3
#: Normals that agree are opposed across fewer links than this share, even at sharp edges.
_INCONSISTENT = 0.002
_GRAIN = 20_000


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
    while True:
        starts, ends, values = _strongest_links(agreement.indptr, agreement.indices, agreement.data)
        if not len(starts):
            return signs, pieces
        count = agreement.shape[0]
        same, opposite = (
            csr_array((np.ones(chosen.sum()), (starts[chosen], ends[chosen])), shape=(count, count))
            for chosen in (values > 0, values < 0)
        )
        # Node i + count is node i turned over.
        doubled = block_array([[same, opposite], [opposite, same]])
        upright, turned = connected_components(doubled, directed=False)[1].reshape(2, count)
        turns = np.where(upright <= turned, 1.0, -1.0)
        groups = np.unique(np.minimum(upright, turned), return_inverse=True)[1]
        signs, pieces = signs * turns[pieces], groups[pieces]
        merge = csr_array((turns, (np.arange(count), groups)))
        agreement = csr_array(merge.T @ agreement @ merge)


@kernel
def _strongest_links(
    offsets: Integers, neighbours: Integers, values: Floats
) -> tuple[Integers, Integers, Floats]:
    count = len(offsets) - 1
    ends, strongest = np.zeros(count, np.int64), np.zeros(count)
    for here in range(count):
        for link in range(offsets[here], offsets[here + 1]):
            if neighbours[link] != here and abs(values[link]) > abs(strongest[here]):
                ends[here], strongest[here] = neighbours[link], values[link]
    starts = np.flatnonzero(strongest)
    return starts, ends[starts], strongest[starts]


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
    links = (_agreements(samples), samples.neighbours, samples.offsets)
    signs, pieces = agreeing_signs(csr_array(links, shape=(count, count)))
    samples.normals[:] *= signs[:, None]
    vector_areas = samples.normals * samples.areas[:, None]
    turns, sizes = (
        enclosing_signs(samples.points, vector_areas, pieces),
        np.bincount(pieces, samples.areas),
    )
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
def _agreements(samples: Samples) -> Floats:
    """(nᵢ · nⱼ − (nᵢ · e)(nⱼ · e))³ for a link along e: links through a thin wall say nothing."""
    points, normals, _, offsets, neighbours = samples
    values = np.empty(len(neighbours))
    for here in range(len(points)):
        for link in range(offsets[here], offsets[here + 1]):
            a, b = row(normals, here), row(normals, neighbours[link])
            along = unit(sub(row(points, neighbours[link]), row(points, here)))
            values[link] = (dot(a, b) - dot(a, along) * dot(b, along)) ** 3
    return values


def enclosing_signs(points: Floats, vector_areas: Floats, pieces: Integers) -> Floats:
    """The sign that makes each closed piece of a surface enclose a positive volume."""
    areas = np.linalg.norm(vector_areas, axis=1, keepdims=True)
    arms = points - points[0]
    arms -= (sums_by(pieces, arms * areas) / np.maximum(sums_by(pieces, areas), 1e-300))[pieces]
    return np.where(np.bincount(pieces, np.einsum("ij,ij->i", arms, vector_areas)) < 0, -1.0, 1.0)
