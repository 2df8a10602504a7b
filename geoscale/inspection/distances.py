"""How far the points of one surface lie from another, for checking a scan against a model."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import kernel
from geoscale._threads import thread_count
from geoscale._types import Floats, Integers
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.queries.bodies import is_buried
from geoscale.queries.triangles import Triangles
from geoscale.surface.graph.samples import Samples
from geoscale.surface.surface import Surface
from geoscale.surface.vectors import dot, row, sub

#: The samples around a point among which its own side of a wall is sought.
_AROUND = 12
#: Points further from a scan than its size over this have no counterpart on it.
_FARTHEST = 10.0
_CHUNK = 200_000


def signed_distances(source: SurfaceLike, target: SurfaceLike) -> Floats:
    """(n,) each source point's distance from the target: positive outside, or towards its sensor.

    The two must be aligned already. The distance to a mesh is exact, at any range. That to a scan
    is to the tangent plane of its nearest point, and is NaN beyond its border or further than a
    tenth of the square root of its area.

    Examples
    --------
    >>> import numpy as np
    >>> import trimesh
    >>> import geoscale as gs
    >>> points = np.array([[0.0, 0.0, 0.9], [4.0, 5.0, 0.0]])
    >>> gs.signed_distances(points, trimesh.creation.box((2, 2, 2))).round(9).tolist()
    [-0.1, 5.0]
    """
    scan, model = as_surface(source), as_surface(target)
    if model.faces is None:
        return heights_above(model, scan.points, scan.normals)
    eye = None if scan.sensor is None or scan.sensor.orthographic else scan.sensor.vector
    triangles = Triangles.of(model.points, model.faces).as_solid(eye)
    chunks = np.array_split(scan.points, 1 + len(scan.points) // _CHUNK)
    distances = np.concatenate([triangles.feet(chunk).distances for chunk in chunks])
    if triangles.side > 0:
        outside = np.flatnonzero(distances > 0)
        distances[outside[is_buried(model.points, model.faces, scan.points[outside])]] *= -1
    return distances


def heights_above(
    target: Surface, points: Floats, normals: Floats, samples: Samples | None = None
) -> Floats:
    """NaN for points that are far from the target.

    `samples` are the target's own, if their normals were turned to another side.
    """
    if target.faces is not None:
        reach = float(np.sqrt(target.to_trimesh().area)) / _FARTHEST
        distances = Triangles.of(target.points, target.faces).feet(points).distances
        return np.where(np.abs(distances) < reach, distances, np.nan)
    samples = target.samples if samples is None else samples
    reach = float(np.sqrt(samples.areas.sum())) / _FARTHEST
    heights = np.full(len(points), np.nan)
    measured = np.append(np.flatnonzero(samples.areas), -1)
    tree = KDTree(samples.points[measured[:-1]], balanced_tree=False, compact_nodes=False)
    for start in range(0, len(points), _CHUNK):
        part = slice(start, start + _CHUNK)
        around = measured[
            tree.query(points[part], _AROUND, distance_upper_bound=reach, workers=thread_count())[1]
        ]
        _above_samples(points[part], normals[part], around, samples, heights[part])
    return heights


@kernel
def _above_samples(
    points: Floats, normals: Floats, around: Integers, samples: Samples, heights: Floats
) -> None:
    for index in range(len(points)):
        for sample in around[index]:
            if sample >= 0 and dot(row(samples.normals, sample), row(normals, index)) > 0:
                offset = sub(row(points, index), row(samples.points, sample))
                height = dot(offset, row(samples.normals, sample))
                # A point more than 18° off the normal, and off the sample, is beside the border.
                if dot(offset, offset) - 1.1 * height**2 < 2 * samples.areas[sample]:
                    heights[index] = height
                break
