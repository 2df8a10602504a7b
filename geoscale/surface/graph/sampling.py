"""The samples of a range image or a cloud, with their normals on the side that was seen."""

import numpy as np

from geoscale._tables import middle
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.graph.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.graph.grid import sample_grid, smooth_normals
from geoscale.surface.graph.neighbours import Tree, nearest_points, subtree, tree_of
from geoscale.surface.graph.orientation import are_consistent, bulges, face_sensor, orient_cloud
from geoscale.surface.graph.pooling import pool, pooled
from geoscale.surface.graph.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised

#: Fewer points than this have no neighbourhoods to take normals from.
_FEWEST_POINTS = 4
#: The samples that fill a processor's cache. If near points lie further apart than this in memory,
#: they are stored in patches, and every later pass is 3 times as fast.
_CACHED = 10_000
#: About how many samples a patch has.
_PATCH = 128


def grid_samples(
    points: Floats, grid: Integers, given: Floats | None, sensor: Sensor | None
) -> Samples:
    _check_count(len(points))
    samples = sample_grid(points, grid)
    if not samples.areas.any():
        raise InputError("the points span no surface: they are isolated, or lie on one line")
    if given is not None:
        _prefer(given, samples.normals)
    if sensor is not None:
        face_sensor(points, samples.normals, sensor)
    elif given is None:
        samples.normals[:] *= np.copysign(1.0, bulges(samples).sum())
    return samples


def grid_normals(samples: Samples, sensor: Sensor | None) -> Floats:
    """Normals that are steady point by point. Those of the samples are meant to be averaged."""
    normals = smooth_normals(samples)
    if sensor is not None:
        lone = ~samples.areas.astype(bool)
        normals[lone] = sensor.towards(samples.points[lone])
        face_sensor(samples.points, normals, sensor)
    return normals


def cloud_samples(
    points: Floats, given: Floats | None, sensor: Sensor | None
) -> tuple[Samples, Integers]:
    """The samples, and the one that stands for each point."""
    first, owners = distinct(points)
    _check_count(len(first))
    points = points.take(first, axis=0)
    given = None if given is None else given[first]
    tree = tree_of(points)
    if (pools := pool(points, tree)) is not None:
        points, owners = pooled(points, pools), pools[owners]
        given = None if given is None else normalised(pooled(given, pools))
        tree = tree_of(points)
    if middle(np.abs(np.diff(tree.numbers))) > _CACHED:
        places = _gathered(tree)
        tree, owners = tree._replace(numbers=places[tree.numbers]), places[owners]
        given = None if given is None else given[np.argsort(places)]
    samples = sample_cloud(tree, None)
    if given is not None:
        _prefer(given, samples.normals)
    if sensor is not None:
        face_sensor(samples.points, samples.normals, sensor)
    elif given is None or not are_consistent(samples):
        orient_cloud(samples)
    return without_opposed_links(samples), owners


def _gathered(tree: Tree) -> Integers:
    """New places for the points, patch by patch, which are the same in any frame."""
    centres = subtree(tree, np.arange(0, len(tree.numbers), _PATCH))
    patches, places = np.empty((2, len(tree.numbers)), np.int64)
    patches[tree.numbers] = nearest_points(centres, tree, 1)[:, 0]
    # Sorting keys that end in the points' numbers is a stable sort, and faster than `argsort`.
    numbers = np.arange(len(places))
    places[np.sort(patches << 32 | numbers) & 2**32 - 1] = numbers
    return places


def cloud_normals(
    samples: Samples, owners: Integers, given: Floats | None, sensor: Sensor | None, points: Floats
) -> Floats:
    """The given normals, turned to the side of the samples'; the samples' where none is given."""
    normals = samples.normals[owners]
    if given is not None:
        agreeing = given * np.where(np.einsum("ij,ij->i", given, normals) < 0, -1.0, 1.0)[:, None]
        normals = np.where(given.any(axis=1, keepdims=True), agreeing, normals)
    if sensor is not None:
        face_sensor(points, normals, sensor)
    return normals


def _prefer(given: Floats, fitted: Floats) -> None:
    """Replace fitted normals, in place, by the given ones that are not zero."""
    present = given.any(axis=1)
    if np.einsum("ij,ij", given, fitted) < 0:
        fitted *= -1
    fitted[present] = given[present]


def _check_count(count: int) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"too few points to make a surface: {count} distinct")
