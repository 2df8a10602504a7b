"""Descriptors: the normals around a point, laid out on a disc by the exponential map."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.scalespace.exponential import in_plane, new_patch, squared, unroll
from geoscale.scalespace.level import Level
from geoscale.surface.vectors import cross, dot, put, row, transport

#: A descriptor's radius, in σ.
RADIUS = 4.5
#: Ring k, counted from 1, has 6k bins, so that all bins have the same area.
RINGS = 4
#: The bins of all rings.
BINS = 3 * RINGS * (RINGS + 1)
#: Those of each ring.
RING_SLICES = [slice(3 * k * (k - 1), 3 * k * (k + 1)) for k in range(1, RINGS + 1)]
#: A bin with this share of its area measured is fully covered; cells fall on it unevenly.
_FULL = 0.7
#: The fewest descriptors that are worth another thread.
_GRAIN = 30


class PolarGrids(NamedTuple):
    """Bins go ring by ring, anticlockwise from the frame's first axis."""

    points: Floats  #: (n, 3), the centres
    frames: Floats  #: (n, 3, 3): two tangent axes and the normal, as rows
    #: (n, BINS, 4): the mean normal along the radius, across it and along the frame's normal less
    #: 1, so that a plane is all zeros; then the share of the bin that was measured.
    bins: Floats


def sample_grids(
    level: Level, centres: Integers, radii: Floats | float, normals: Floats | None = None
) -> PolarGrids:
    """The polar grids around some cells of a level, about the given normals or the level's own."""
    frames = np.empty((len(centres), 3, 3))
    bins = np.zeros((len(centres), BINS, 4), np.float32)
    frames[:, 2] = level.normals[centres] if normals is None else normals
    grids = PolarGrids(level.samples.points[centres], frames, bins)
    spread(_sample, len(centres), level, centres, np.full(len(centres), radii), grids, grain=_GRAIN)
    return grids


def mirror_images(grids: PolarGrids) -> PolarGrids:
    """The grids that run clockwise, in left-handed frames. Their matches are poses that mirror."""
    order = np.concatenate([np.roll(np.arange(BINS)[ring][::-1], 1) for ring in RING_SLICES])
    bins = np.ascontiguousarray(grids.bins[:, order] * np.array([1, -1, 1, 1], np.float32))
    return PolarGrids(grids.points, grids.frames * np.array([[1], [-1], [1]]), bins)


def matched_poses(
    points: Floats, frames: Floats, onto_points: Floats, onto_frames: Floats, turns: Floats
) -> Floats:
    """(n, 4, 4): the poses that lay descriptors, turned anticlockwise by angles, on others."""
    spins = np.zeros((len(turns), 3, 3))
    poses = np.tile(np.eye(4), (len(turns), 1, 1))
    spins[:, 0, 0] = spins[:, 1, 1] = np.cos(turns)
    spins[:, 1, 0], spins[:, 0, 1], spins[:, 2, 2] = np.sin(turns), -np.sin(turns), 1.0
    poses[:, :3, :3] = onto_frames.mT @ spins @ frames
    poses[:, :3, 3] = onto_points - np.einsum("nij,nj->ni", poses[:, :3, :3], points)
    return poses


@kernel
def _sample(
    start: int, stop: int, level: Level, centres: Integers, radii: Floats, grids: PolarGrids
) -> None:
    normals, areas, patch = level.samples.normals, level.samples.areas, new_patch(level.connection)
    for index in range(start, stop):
        centre, grid, pitch = centres[index], grids.bins[index], radii[index] / RINGS
        up = row(grids.frames[index], 2)
        axis = transport(row(level.connection.tangents, centre), row(normals, centre), up)
        put(grids.frames[index], 0, axis)
        put(grids.frames[index], 1, cross(up, axis))
        for slot in range(1, unroll(level.connection, centre, radii[index], patch)):
            member, place = as_index(patch.members[slot]), patch.places[slot]
            distance, normal = np.sqrt(squared(place)) + 1e-300, row(normals, member)
            lean = in_plane(normal, axis, up) * place.conjugate() * (1.0 / distance)
            values = lean.real, lean.imag, dot(normal, up) - 1.0, 1.0
            _splat(grid, distance / pitch, _turns(place), values, areas[member] / pitch**2)
        for place in range(BINS):
            weight = grid[place, 3]
            for channel in range(3):
                grid[place, channel] /= weight + 1e-20
            grid[place, 3] = min(weight / _FULL, 1.0)


@inner
def _turns(place: complex) -> float:
    """A place's angle in turns, from 0 to 1, within a quarter of a degree; `atan2` is slow."""
    x, y = abs(place.real), abs(place.imag)
    ratio = min(x, y) / (max(x, y) + 1e-300)
    angle = ratio * (0.125 + 0.0435 * (1.0 - ratio))
    angle = 0.25 - angle if y > x else angle
    angle = 0.5 - angle if place.real < 0 else angle
    return 1.0 - angle if place.imag < 0 else angle


@inner
def _splat(
    grid: Floats, rings: float, turns: float, values: tuple[float, ...], area: float
) -> None:
    """Share a sample's values among the four bins around it."""
    for ring in range(max(int(rings), 1), min(int(rings) + 1, RINGS) + 1):
        weight, first, count = area * (1.0 - abs(rings - ring)), 3 * ring * (ring - 1), 6 * ring
        before = min(int(turns * count), count - 1)
        after, share = before + 1 if before + 1 < count else 0, turns * count - before
        for channel in range(4):
            grid[first + before, channel] += weight * (1.0 - share) * values[channel]
            grid[first + after, channel] += weight * share * values[channel]
