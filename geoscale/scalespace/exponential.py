"""The exponential map: the surface around a sample, unrolled into its tangent plane.

A place in a tangent plane is a complex number, whose length is the geodesic distance. The map is
summed along links, so it never crosses a hole, a depth jump or a thin wall.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._types import Complexes, Floats, Integers, Vector
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import (
    add,
    add_times,
    cross,
    dot,
    perpendicular,
    put,
    row,
    sub,
    transport,
    unit,
)

#: The most samples in one unrolled patch. A smooth surface needs a tenth; foliage would need all.
_CAPACITY = 4096


class Connection(NamedTuple):
    """A tangent frame at each sample, and what it takes to walk each link backwards."""

    offsets: Integers
    neighbours: Integers
    tangents: Floats  #: (n, 3), the real axis; the imaginary one is normal × tangent
    steps: Complexes  #: (links,) where the sample lies in its neighbour's plane
    turns: Complexes  #: (links,) the sample's real axis, carried into its neighbour's plane


class Patch(NamedTuple):
    """Room for one unrolled patch, used over and over."""

    members: Integers  #: the samples reached, the centre first
    places: Complexes  #: where each member lies in the centre's plane
    axes: Complexes  #: each member's real axis, carried into that plane
    slots: Integers  #: (n,) each sample's place among the members while walking; otherwise −1
    placed: Integers  #: the links of one member that lead to members before it


@inner
def in_plane(vector: Vector, tangent: Vector, normal: Vector) -> complex:
    return complex(dot(vector, tangent), dot(vector, cross(normal, tangent)))


@inner
def from_plane(place: complex, tangent: Vector, normal: Vector) -> Vector:
    along = add_times((0.0, 0.0, 0.0), tangent, place.real)
    return add_times(along, cross(normal, tangent), place.imag)


@inner
def squared(place: complex) -> float:
    return place.real * place.real + place.imag * place.imag


@inner
def gaussian(place: complex, width: float) -> float:
    """exp(−|place|² / 2 width²) as (1 − x/64)⁶⁴, which is within 0.005 and far faster."""
    return max(1.0 - squared(place) / (128.0 * width * width), 0.0) ** 64


@kernel
def connect(samples: Samples) -> Connection:
    """Measure each link as a circular arc between its two normals."""
    points, normals, _, offsets, neighbours = samples
    tangents = np.empty_like(points)
    for here in range(len(points)):
        put(tangents, here, perpendicular(row(normals, here)))
    steps, turns = np.empty((2, len(neighbours)), np.complex64)
    for here in range(len(points)):
        normal = row(normals, here)
        for link in range(offsets[here], offsets[here + 1]):
            other = as_index(neighbours[link])
            tangent, facing = row(tangents, other), row(normals, other)
            middle = unit(add(normal, facing))
            chord = sub(row(points, here), row(points, other))
            # An arc of angle θ is longer than its chord by θ²/24 ≈ (1 − cos θ)/12.
            stretch = 1.0 + (1.0 - dot(normal, facing)) / 12.0
            steps[link] = stretch * in_plane(chord, transport(tangent, facing, middle), middle)
            turns[link] = in_plane(transport(row(tangents, here), normal, facing), tangent, facing)
    return Connection(offsets, neighbours, tangents, steps, turns)


@kernel
def new_patch(connection: Connection) -> Patch:
    slots = np.empty(len(connection.tangents), np.int32)
    for sample in range(len(slots)):
        slots[sample] = -1
    return Patch(
        np.empty(_CAPACITY + 1, np.int32),
        np.empty(_CAPACITY, np.complex128),
        np.empty(_CAPACITY, np.complex128),
        slots,
        np.empty(_CAPACITY + 1, np.int32),
    )


@inner
def unroll(connection: Connection, centre: int, radius: float, patch: Patch) -> int:
    """Fill `patch` with the samples within `radius` and those just beyond; return their number.

    The walk is breadth-first, and a sample's place is the mean of what its placed neighbours say.
    """
    offsets, neighbours, _, steps, turns = connection
    members, places, axes, slots, placed = patch
    members[0], places[0], axes[0], slots[centre] = centre, 0.0, 1.0, 0
    head, count, slack = 0, 1, (0.1 * radius) ** 4 + 1e-150
    while head < count:
        here = as_index(members[head])
        links = range(as_index(offsets[here]), as_index(offsets[here + 1]))
        if head > 0:
            # Lists are filled by writing every entry and counting only some, because a branch
            # that cannot be predicted costs more.
            place, axis, votes, known = 0j, 0j, 0.0, 0
            for link in links:
                placed[as_index(known)] = link
                slot = slots[as_index(neighbours[link])]
                known += (slot >= 0) & (slot < head)
            for each in range(known):
                link = as_index(placed[each])
                earlier = as_index(slots[as_index(neighbours[link])])
                step = axes[earlier] * steps[link]
                there = places[earlier] + step
                sideways = (step * there.conjugate()).imag
                # A step across the radius errs by its area of sweep, so those count less.
                vote = 1.0 / (sideways * sideways + slack)
                place += vote * there
                axis += vote * axes[earlier] * turns[link]
                votes += vote
            places[head] = place * (1.0 / votes)
            axis *= 1.0 / votes
            axes[head] = axis * (1.0 / np.sqrt(squared(axis) + 1e-30))
        if squared(places[head]) < radius * radius:
            for link in links:
                other = as_index(neighbours[link])
                is_new = (slots[other] < 0) & (count < _CAPACITY)
                members[as_index(count)] = other
                slots[other] += is_new * (count + 1)
                count += is_new
        head += 1
    for slot in range(count):
        slots[as_index(members[slot])] = -1
    return count
