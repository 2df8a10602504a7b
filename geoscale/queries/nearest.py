"""The nearest-surface index: which part of a surface a point lies over, and how high.

A query looks up a voxel, and walks along the surface from the cell that it names. Queries go in
batches, which all take one step before any takes the next, so the processor never has to guess
where a walk ends. All that is not a walk is worked out in lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel, prefetch
from geoscale._lanes import (
    LANES,
    Lanes,
    Vectors,
    aligned,
    counting,
    gather,
    lanes,
    least_lane,
    put_from,
    put_lanes,
    rows_from,
    where,
)
from geoscale._tables import GOLDEN, middle
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.queries.voxels import Voxels, claim_voxels, in_voxels, owners_at
from geoscale.surface.graph.samples import Cells, Samples, step_towards
from geoscale.surface.vectors import (
    add,
    add_times,
    dot,
    move,
    norm,
    rotate,
    row,
    rows,
    squared_distance,
    sub,
    times,
)

#: A voxel's width in cell spacings. A point finds the surface from one to two voxels away.
_VOXEL = 2.0
#: Normals more than 60° apart (this cosine) belong to different parts of a surface.
FACING = 0.5
#: A point whose squared sideways distance from a sample exceeds this many times the sample's area
#: lies beyond the border.
_BESIDE = 0.8
#: The queries in a batch, which then stays in the fastest cache.
BATCH = 256
#: The rows of lanes in a batch.
_CHUNKS = BATCH // LANES
#: The fewest queries that are worth handing to another thread.
GRAIN = 10_000


class Rings(NamedTuple):
    """Each cell and its neighbours, laid out to be compared with a point at once.

    A cell with more than seven neighbours is alone in its ring, as −2 less its number.
    """

    #: (4 n, lanes) float32: x, y and z of each member, in voxels; then `members`
    places: Floats
    #: The same memory as flat int32. Each fourth row: the cell, its neighbours, the cell again.
    members: Integers


class SurfaceIndex(NamedTuple):
    samples: Samples  #: the cells, or finer samples, over which a walk then goes on
    spacing: float
    voxels: Voxels
    rings: Rings
    entries: Integers  #: for each cell, the sample that stands for it


class Batch(NamedTuple):
    """Room for a batch of queries, used over and over. Each `LANES` of them are a chunk."""

    placed: Floats  #: six columns, one after the other: their points and their normals
    places: Floats  #: three columns of float32: their points, in voxels
    samples: Integers  #: the nearest to each; −1 if none is near
    walking: Integers  #: the queries whose walk has not ended


class Contact(NamedTuple):
    """A chunk of queries, each against its nearest sample. Without one, only its height counts."""

    points: Vectors
    normals: Vectors
    #: Along the mean of the two normals, which makes it zero on any sphere. It is infinite if there
    #: is no sample, if that faces another way, or if the point is beyond the border.
    heights: Lanes
    ups: Vectors  #: the directions in which the heights are measured
    squared_distances: Lanes
    cosines: Lanes  #: between the two normals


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
    places = aligned((4 * len(points), LANES), np.float32)
    rings = Rings(places, places.view(np.int32).ravel())
    _fill_rings(cells.samples, entries, voxels, rings)
    index = SurfaceIndex(cells.samples, cells.spacing, voxels, rings, entries)
    reached = nearest_samples(index, points, normals)
    lost = np.flatnonzero((reached != entries) & (reached >= 0))
    bridged = _bridged(cells.samples, lost, reached)
    _fill_rings(bridged, entries[reached[lost]], voxels, rings)
    return index._replace(samples=bridged)


@kernel
def _fill_rings(cells: Samples, chosen: Integers, voxels: Voxels, rings: Rings) -> None:
    points, _, _, offsets, neighbours = cells
    for place in range(len(chosen)):
        cell = np.int64(chosen[place])
        first, degree = offsets[cell], offsets[cell + 1] - offsets[cell]
        own = rings.members[(4 * cell + 3) * LANES :]
        for lane in range(LANES):
            own[lane] = cell
        for link in range(degree if degree < LANES else 0):
            own[link + 1] = neighbours[as_index(first + link)]
        members = lanes(own, 0)
        x, y, z = in_voxels(voxels, rows(points, members))
        put_lanes(rings.places, 4 * cell, x)
        put_lanes(rings.places, 4 * cell + 1, y)
        put_lanes(rings.places, 4 * cell + 2, z)
        own[0] = cell if degree < LANES else -2 - cell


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
        phase = 0.5 + taken * GOLDEN
        goal = (taken + phase - math.floor(phase)) * part
        while passed < goal and index < len(weights) - 1:
            index += 1
            passed += weights[index]
        indices[taken] = index


@kernel
def new_batch() -> Batch:
    return Batch(
        np.empty(6 * BATCH),
        np.empty(3 * BATCH, np.float32),
        np.empty(BATCH, np.int32),
        np.empty(BATCH, np.int32),
    )


def packed(points: SamplePoints) -> SamplePoints:
    """The points in contiguous arrays of the types that kernels take them in."""
    places, normals = (np.ascontiguousarray(each, float) for each in points[:2])
    return SamplePoints(places, normals, np.ascontiguousarray(points.indices, np.int64))


@inner
def look_up(
    index: SurfaceIndex, pose: Floats, points: SamplePoints, first: int, batch: Batch
) -> int:
    """Place a batch of points, from the `first` on, and return the number of its chunks.

    Each gets the nearest sample on the side that its normal gives. Lists are filled by writing
    every entry and counting only some, because a branch that cannot be predicted costs more.
    """
    shrink, count = 1.0 / norm(row(pose, 0)), min(BATCH, len(points.points) - first)
    chunks = (count + LANES - 1) // LANES
    for chunk in range(chunks):
        point = move(pose, rows_from(points.points, first + chunk * LANES))
        normal = times(rotate(pose, rows_from(points.normals, first + chunk * LANES)), shrink)
        place = in_voxels(index.voxels, point)
        _put_columns(batch.placed, chunk, point)
        _put_columns(batch.placed, 3 * _CHUNKS + chunk, normal)
        _put_columns(batch.places, chunk, place)
        owners = owners_at(index.voxels, add_times(place, normal, 0.5))
        put_lanes(batch.samples, chunk, where(counting(chunk * LANES) < count, owners, -1))
    found = 0
    for query in range(count):
        prefetch(index.rings.places, 4 * np.int64(batch.samples[query]))
        batch.walking[as_index(found)] = query
        found += batch.samples[query] >= 0
    _walk_over_rings(index.rings, batch, found)
    _walk_over_samples(index, batch, count)
    return chunks


@inner
def _put_columns(columns: Floats, chunk: int, vectors: Vectors) -> None:
    put_lanes(columns, chunk, vectors[0])
    put_lanes(columns, _CHUNKS + chunk, vectors[1])
    put_lanes(columns, 2 * _CHUNKS + chunk, vectors[2])


@inner
def _columns(columns: Floats, chunk: int) -> Vectors:
    x, y = lanes(columns, chunk), lanes(columns, _CHUNKS + chunk)
    return x, y, lanes(columns, 2 * _CHUNKS + chunk)


@inner
def _of_query(columns: Floats, query: int) -> Vector:
    y, z = np.uint64(BATCH), np.uint64(2 * BATCH)
    return columns[query], columns[query + y], columns[query + z]


@inner
def _walk_over_rings(rings: Rings, batch: Batch, walking: int) -> None:
    while walking:
        moved = 0
        for place in range(walking):
            query = as_index(batch.walking[place])
            first = 4 * np.int64(batch.samples[query])
            ring = (
                lanes(rings.places, first),
                lanes(rings.places, first + 1),
                lanes(rings.places, first + 2),
            )
            # Near ties go to the cell itself, so rounding cannot lead a walk in a circle.
            lane = least_lane(squared_distance(ring, _of_query(batch.places, query)))
            batch.samples[query] = rings.members[np.uint64(LANES * (first + 3)) + lane]
            batch.walking[as_index(moved)] = query
            moved += lane > 0
        walking = moved


@inner
def _walk_over_samples(index: SurfaceIndex, batch: Batch, count: int) -> None:
    """Go on where there are finer samples, or where a cell's neighbours fit no ring."""
    is_finer, walking = len(index.samples.areas) > len(index.entries), 0
    for query in range(count):
        batch.walking[as_index(walking)] = query
        walking += (batch.samples[query] < -1) | (is_finer & (batch.samples[query] >= 0))
    for place in range(walking):
        query = as_index(batch.walking[place])
        cell = max(batch.samples[query], -2 - batch.samples[query])
        batch.samples[query] = sample = index.entries[as_index(cell)]
        prefetch(index.samples.points, sample)
        prefetch(index.samples.offsets, sample)
    while walking:
        moved = 0
        for place in range(walking):
            query = as_index(batch.walking[place])
            here = batch.samples[query]
            batch.samples[query] = step_towards(index.samples, here, _of_query(batch.placed, query))
            batch.walking[as_index(moved)] = query
            moved += batch.samples[query] != here
        walking = moved


@inner
def contact_in(index: SurfaceIndex, batch: Batch, chunk: int) -> Contact:
    points, normals = _columns(batch.placed, chunk), _columns(batch.placed, 3 * _CHUNKS + chunk)
    nearest = lanes(batch.samples, chunk)
    samples = max(nearest, 0)
    theirs = rows(index.samples.normals, samples)
    offsets = sub(points, rows(index.samples.points, samples))
    ups = add(normals, theirs)
    ups = times(ups, 1.0 / math.sqrt(dot(ups, ups) + 1e-300))
    heights, squares, cosines = dot(offsets, ups), dot(offsets, offsets), dot(normals, theirs)
    areas = max(gather(index.samples.areas, samples), index.spacing * index.spacing)
    is_beside = squares - 1.25 * heights * heights > _BESIDE * areas
    heights = where(is_beside | (cosines < FACING) | (nearest < 0), np.inf, heights)
    return Contact(points, normals, heights, ups, squares, cosines)


def nearest_samples(index: SurfaceIndex, points: Floats, normals: Floats) -> Integers:
    """The sample nearest to each point on the side that its normal gives; −1 if none is near."""
    queries = packed(SamplePoints(points, normals, np.empty(0, np.int64)))
    samples = np.empty(len(points), np.int64)
    spread(
        _look_up_all,
        -(-len(points) // BATCH),
        index,
        np.eye(4),
        queries,
        samples,
        grain=GRAIN // BATCH,
    )
    return samples


@kernel
def _look_up_all(
    start: int,
    stop: int,
    index: SurfaceIndex,
    pose: Floats,
    points: SamplePoints,
    samples: Integers,
) -> None:
    batch = new_batch()
    for first in range(start * BATCH, stop * BATCH, BATCH):
        for chunk in range(look_up(index, pose, points, first, batch)):
            put_from(samples, first + chunk * LANES, lanes(batch.samples, chunk))
