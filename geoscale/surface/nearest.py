"""The nearest-surface index: which part of a surface a point lies over, and how high.

A query looks up a voxel, and walks along the surface from the cell that it names. Queries go in
batches, which all take one step before any takes the next. What the next step needs is fetched
from memory meanwhile, and the processor never has to guess where a walk ends.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel, prefetch, spread
from geoscale._lanes import LANES, lanes, least_lane
from geoscale._tables import GOLDEN, middle
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.samples import Cells, Samples, step_towards
from geoscale.surface.vectors import add, add_times, dot, move, norm, put, rotate, row, sub, times
from geoscale.surface.voxels import Voxels, claim_voxels, first_slot, key_at, owner_of

#: A voxel's width in cell spacings. A point finds the surface from one to two voxels away.
_VOXEL = 2.0
#: Normals more than 60° apart (this cosine) belong to different parts of a surface.
FACING = 0.5
#: A point whose squared sideways distance from a sample exceeds this many times the sample's area
#: lies beyond the border.
_BESIDE = 0.8
#: The queries in a batch, which then stays in the fastest cache.
BATCH = 256
#: The fewest queries that are worth handing to another thread.
GRAIN = 6000
_RING_BYTES = 4 * LANES * 4


class Rings(NamedTuple):
    """Each cell and its neighbours, laid out to be compared with a point at once.

    A cell with more than seven neighbours is alone in its ring.
    """

    centres: Floats  #: (n, 3)
    #: (4 n, lanes) float32: x, y and z of each member from the cell, in voxels; then `members`
    steps: Floats
    #: The same memory as int32. Each fourth row has the cell, its neighbours, and the cell again.
    members: Integers


class SurfaceIndex(NamedTuple):
    samples: Samples  #: the cells, or finer samples, over which a walk then goes on
    spacing: float
    voxels: Voxels
    rings: Rings
    entries: Integers  #: for each cell, the sample that stands for it


class Batch(NamedTuple):
    """Room for a batch of queries, used over and over."""

    points: Floats
    normals: Floats
    keys: Integers  #: of their voxels
    samples: Integers  #: the nearest to each; −1 if none is near
    found: Integers  #: the queries that have one
    walking: Integers  #: those whose walk has not ended


class SamplePoints(NamedTuple):
    """Some of a surface's samples."""

    points: Floats
    normals: Floats
    indices: Integers  #: of the samples they were taken from


def index_of(cells: Cells) -> SurfaceIndex:
    points, normals, areas, _, _ = cells.samples
    width = _VOXEL * max(cells.spacing, float(np.sqrt(middle(areas))))
    # Lifted along their normals, the two sides of a thin wall fall into different voxels.
    voxels = claim_voxels(points + 0.5 * width * normals, width)
    entries = np.arange(len(points), dtype=np.int32)
    rings = _empty_rings(points)
    _fill_rings(cells.samples, entries, voxels.density, rings)
    index = SurfaceIndex(cells.samples, cells.spacing, voxels, rings, entries)
    reached = nearest_samples(index, points, normals)
    lost = np.flatnonzero((reached != entries) & (reached >= 0))
    bridged = _bridged(cells.samples, lost, reached)
    _fill_rings(bridged, entries[reached[lost]], voxels.density, rings)
    return index._replace(samples=bridged)


def _empty_rings(centres: Floats) -> Rings:
    """Each ring takes two whole lines of the cache."""
    room = np.empty((len(centres) + 1) * 4 * LANES, np.float32)
    start = -room.ctypes.data % _RING_BYTES // room.itemsize
    steps = room[start : start + len(centres) * 4 * LANES].reshape(-1, LANES)
    return Rings(centres, steps, steps.view(np.int32))


@kernel
def _fill_rings(cells: Samples, chosen: Integers, density: float, rings: Rings) -> None:
    points, _, _, offsets, neighbours = cells
    for place in range(len(chosen)):
        cell = as_index(chosen[place])
        first, degree, centre = offsets[cell], offsets[cell + 1] - offsets[cell], row(points, cell)
        members, steps = rings.members[4 * chosen[place] + 3], rings.steps[4 * chosen[place] :]
        for lane in range(LANES):
            members[lane] = cell
        for link in range(degree if degree < LANES else 0):
            members[link + 1] = neighbours[as_index(first + link)]
        for lane in range(LANES):
            step = sub(row(points, as_index(members[lane])), centre)
            steps[0, lane], steps[1, lane], steps[2, lane] = times(step, density)


def _bridged(samples: Samples, lost: Integers, reached: Integers) -> Samples:
    """Link the samples whose own search ended on a fragment beside them from where it did."""
    lost = lost[np.argsort(reached[lost], kind="stable")]
    neighbours = np.insert(samples.neighbours, samples.offsets[reached[lost]], lost)
    added = np.cumsum(np.bincount(reached[lost] + 1, minlength=len(samples.offsets)))
    return samples._replace(offsets=samples.offsets + added, neighbours=neighbours)


def even_points(samples: Samples, count: int, weights: Floats | None = None) -> SamplePoints:
    """`count` samples, spread evenly by area or by other weights. A large one may be repeated."""
    indices = np.empty(count, np.int64)
    weights = samples.areas if weights is None else weights
    _fill_evenly(weights, weights.sum() / max(count, 1), indices)
    return SamplePoints(samples.points.take(indices, 0), samples.normals.take(indices, 0), indices)


def all_points(samples: Samples) -> SamplePoints:
    return SamplePoints(samples.points, samples.normals, np.arange(len(samples.areas)))


@kernel
def _fill_evenly(weights: Floats, part: float, indices: Integers) -> None:
    """One index from each equal `part` of the weight, at places that never line up."""
    index, passed = 0, weights[0]
    for taken in range(len(indices)):
        while passed < (taken + (0.5 + taken * GOLDEN) % 1.0) * part and index < len(weights) - 1:
            index += 1
            passed += weights[index]
        indices[taken] = index


@inner
def placed(pose: Floats, shrink: float, points: SamplePoints, which: int) -> tuple[Vector, Vector]:
    """A point and its normal under a pose whose scale is 1 / `shrink`."""
    normal = times(rotate(pose, row(points.normals, which)), shrink)
    return move(pose, row(points.points, which)), normal


@kernel
def new_batch() -> Batch:
    return Batch(
        np.empty((BATCH, 3)),
        np.empty((BATCH, 3)),
        np.empty(BATCH, np.int64),
        np.empty(BATCH, np.int32),
        np.empty(BATCH, np.int32),
        np.empty(BATCH, np.int32),
    )


@inner
def look_up(
    index: SurfaceIndex, pose: Floats, points: SamplePoints, first: int, batch: Batch
) -> int:
    """Place a batch of points, from the `first` on, and return how many have a sample near.

    Each gets the nearest sample on the side that its normal gives. Lists are filled by writing
    every entry and counting only some, because a branch that cannot be predicted costs more.
    """
    shrink, lift, found = 1.0 / norm(row(pose, 0)), 0.5 / index.voxels.density, 0
    count = min(BATCH, len(points.points) - first)
    for query in range(count):
        point, normal = placed(pose, shrink, points, as_index(first + query))
        put(batch.points, query, point)
        put(batch.normals, query, normal)
        batch.keys[query] = key = key_at(index.voxels, add_times(point, normal, lift))
        prefetch(index.voxels.slots, first_slot(index.voxels.slots, key))
    for query in range(count):
        batch.samples[query] = owner = owner_of(index.voxels, batch.keys[query])
        _fetch_ring(index.rings, np.int64(max(owner, 0)))
        batch.found[as_index(found)] = batch.walking[as_index(found)] = query
        found += owner >= 0
    _walk_over_rings(index.rings, index.voxels.density, batch, found)
    _walk_over_samples(index, batch, found)
    return found


@inner
def _fetch_ring(rings: Rings, cell: np.int64) -> None:
    prefetch(rings.centres, cell)
    prefetch(rings.steps, 4 * cell)
    prefetch(rings.steps, 4 * cell + 2)


@inner
def _walk_over_rings(rings: Rings, density: float, batch: Batch, walking: int) -> None:
    while walking:
        moved = 0
        for place in range(walking):
            query = as_index(batch.walking[place])
            cell = np.int64(batch.samples[query])
            offset = sub(row(batch.points, query), row(rings.centres, as_index(cell)))
            x = lanes(rings.steps, 4 * cell) - offset[0] * density
            y = lanes(rings.steps, 4 * cell + 1) - offset[1] * density
            z = lanes(rings.steps, 4 * cell + 2) - offset[2] * density
            # Near ties go to the cell itself, so rounding cannot lead a walk in a circle.
            lane = least_lane(x * x + y * y + z * z)
            batch.samples[query] = rings.members[as_index(4 * cell + 3), lane]
            _fetch_ring(rings, np.int64(batch.samples[query]))
            batch.walking[as_index(moved)] = query
            moved += lane > 0
        walking = moved


@inner
def _walk_over_samples(index: SurfaceIndex, batch: Batch, found: int) -> None:
    """Go on where there are finer samples, or where a cell's neighbours fit no ring."""
    is_finer, offsets = len(index.samples.areas) > len(index.entries), index.samples.offsets
    walking = 0
    for place in range(found):
        query = as_index(batch.found[place])
        batch.samples[query] = sample = as_index(index.entries[as_index(batch.samples[query])])
        prefetch(index.samples.points, sample)
        prefetch(index.samples.normals, sample)
        prefetch(index.samples.areas, sample)
        batch.walking[as_index(walking)] = query
        walking += is_finer | (offsets[sample + 1] - offsets[sample] >= LANES)
    while walking:
        moved = 0
        for place in range(walking):
            query = as_index(batch.walking[place])
            here = batch.samples[query]
            batch.samples[query] = step_towards(index.samples, here, row(batch.points, query))
            batch.walking[as_index(moved)] = query
            moved += batch.samples[query] != here
        walking = moved


def nearest_samples(index: SurfaceIndex, points: Floats, normals: Floats) -> Integers:
    """The sample nearest to each point on the side that its normal gives; −1 if none is near."""
    points, normals = np.ascontiguousarray(points, float), np.ascontiguousarray(normals, float)
    queries = SamplePoints(points, normals, np.arange(len(points)))
    return nearest_under(index, np.eye(4)[None], queries)[0].astype(np.int64)


def nearest_under(index: SurfaceIndex, poses: Floats, points: SamplePoints) -> Integers:
    """(poses, points): `nearest_samples` under each of some poses (n, 4, 4)."""
    samples = np.empty((len(poses), len(points.points)), np.int32)
    grain = 1 + GRAIN // max(samples.shape[1], 1)
    spread(_look_up_all, len(poses), index, poses, points, samples, grain=grain)
    return samples


@kernel
def _look_up_all(
    start: int,
    stop: int,
    index: SurfaceIndex,
    poses: Floats,
    points: SamplePoints,
    samples: Integers,
) -> None:
    batch = new_batch()
    for number in range(start, stop):
        for first in range(0, len(points.points), BATCH):
            look_up(index, poses[number], points, first, batch)
            for query in range(min(BATCH, len(points.points) - first)):
                samples[number, as_index(first + query)] = batch.samples[query]


@inner
def height_over(
    index: SurfaceIndex, sample: int, point: Vector, normal: Vector
) -> tuple[float, Vector]:
    """A point's height over its nearest sample, and the direction in which it is measured.

    That is the mean of the two normals, which makes the height zero on any sphere. The height is
    infinite if the sample faces another way, or if the point is beyond the border.
    """
    theirs, offset = (
        row(index.samples.normals, sample),
        sub(point, row(index.samples.points, sample)),
    )
    up = add(normal, theirs)
    up = times(up, 1.0 / (norm(up) + 1e-300))
    height = dot(offset, up)
    area = max(index.samples.areas[sample], index.spacing**2)
    beside = dot(offset, offset) - 1.25 * height * height > _BESIDE * area
    return np.inf if beside | (dot(normal, theirs) < FACING) else height, up
