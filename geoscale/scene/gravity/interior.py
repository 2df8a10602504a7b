"""The side from which each part of a building was scanned, in a cloud that was merged without it.

No one viewpoint sees several rooms, and the two faces of a wall between them look opposite ways.
A face looks the way in which rays run far and still meet something: behind it they soon meet the
wall's other face, or leave the building.
"""

import numpy as np

from geoscale._types import Floats
from geoscale.features.described import Features
from geoscale.queries.rays import ray_lengths
from geoscale.queries.triangles import Triangles
from geoscale.queries.viewpoint import signs_pulled
from geoscale.scalespace.space import ScaleSpace
from geoscale.scene.gravity.density import dense_areas, dense_level, dense_size
from geoscale.surface.frames import OBLIQUE, tangent_frames
from geoscale.surface.graph.samples import Cells
from geoscale.surface.transforms import normalised

#: The level on whose cells a cloud is judged.
_ROUGH_LEVEL = 7
#: The level that keeps a wall's two faces apart.
MERGED_LEVEL = 15
#: The three headings in which rays leave each side of a cell.
_TURNS = 2 * np.pi * np.arange(3) / 3
#: The tangent of the angle (27°) between those rays and the normal.
_LEAN = 0.5
#: The distance to the corners of the triangle that stands for a cell, in cell spacings.
_CORNER = 1.5
#: How far above its cell a ray starts, in cell spacings.
_LIFT = 0.5
#: A ray counts in full if it runs this share of the cloud's size, about 1 m in a flat.
_FAR = 0.05
#: A cloud encloses rooms if the rays from its cells' better sides count this much on average.
#: Those of one depth frame count up to 0.4, a room's without its ceiling 0.5, and with it 0.9.
_ENCLOSED = 0.44
#: A viewpoint is a cloud's own if this share of the cells look towards it.
_FACING = 0.9


def is_merged_interior(cloud: Features) -> bool:
    """Whether a cloud without a sensor encloses rooms, and was not seen from one place in them."""
    space = cloud.space
    cells = space.cells(level := min(dense_level(space, _ROUGH_LEVEL), space.finest))
    front, back = _depths(cells, dense_size(space))
    (points, normals, *_), areas = cells.samples, dense_areas(space, level)
    if np.average(np.maximum(front, back), weights=areas) < _ENCLOSED:
        return False
    if cloud.viewpoint is None:
        return True
    is_facing = (front - back) * np.vecdot(normals, cloud.viewpoint.towards(points)) > 0
    return bool(np.average(is_facing, weights=areas * np.abs(front - back) + 1e-300) < _FACING)


def facing_rooms(space: ScaleSpace) -> Features:
    """The cloud with its normals turned into the rooms, and without a viewpoint."""
    level = min(dense_level(space, MERGED_LEVEL), space.finest + 1)
    cells = space.cells(level)
    front, back = _depths(cells, dense_size(space))
    return Features(space.turned(level, signs_pulled(cells.samples, front - back)), sided=True)


def _depths(cells: Cells, size: float) -> Floats:
    """(2, n) from 0 to 1: how far the rays from the front and the back of each cell run."""
    points, normals = cells.samples[:2]
    across, along, _ = np.moveaxis(tangent_frames(normals, OBLIQUE)[:, None], 2, 0)
    spokes = np.cos(_TURNS)[:, None] * across + np.sin(_TURNS)[:, None] * along
    corners = (points[:, None] + _CORNER * cells.spacing * spokes).reshape(-1, 3)
    mesh = Triangles.as_wound(corners, np.arange(len(corners)).reshape(-1, 3))
    sides = np.array([normals, -normals])[:, :, None]
    rays = normalised(sides + _LEAN * spokes)
    origins = np.broadcast_to(points[:, None] + _LIFT * cells.spacing * sides, rays.shape)
    runs = ray_lengths(mesh, origins.reshape(-1, 3), rays.reshape(-1, 3)).reshape(rays.shape[:-1])
    return np.where(runs < np.inf, np.minimum(runs / (_FAR * size), 1), 0).mean(axis=2)
