"""A model's sparse views: a few points of its surface and edges from each direction.

With them a pose is fitted and scored in microseconds, with no drawing and no search for nearest
points (Stoiber, Sundermeyer and Triebel, CVPR 2022).
"""

import numpy as np

from geoscale._compiled import inner
from geoscale._tables import joined, sphere_points
from geoscale._types import Floats, Vector
from geoscale.alignment.frames.drawing import Views, drawn, view_of, window_of
from geoscale.alignment.models.whole import Whole
from geoscale.surface.transforms import from_parts
from geoscale.surface.vectors import cross, dot, move, perpendicular, row

#: The directions, which are then 16° apart.
_VIEWS = 160
#: The camera's distance, in the model's widths.
_DISTANCE = 5.0
#: The pixels across the model.
_PIXELS = 64
#: The rows of each view's surface, outline and inner edges.
_COUNTS = 96, 48, 24


def views_of(model: Whole) -> Views:
    def make() -> Views:
        matrix, views = np.diag([_PIXELS * _DISTANCE, _PIXELS * _DISTANCE, 1]), []
        for towards in sphere_points(_VIEWS):
            ahead = -towards[0], -towards[1], -towards[2]
            side = perpendicular(ahead)
            turn = np.array([side, cross(ahead, side), ahead])
            pose = from_parts(turn, (0, 0, _DISTANCE * model.width) - turn @ model.centre)
            drawing = drawn(model, pose, matrix, window_of(model, pose, matrix), 2 * _PIXELS)
            views.append(view_of(model, pose, drawing, _COUNTS))
        return joined(views)

    return model.features.cached(("views",), make)


@inner
def nearest_view(views: Views, pose: Floats, centre: Vector) -> int:
    """For a camera-from-model pose, and the model's centre."""
    x, y, z = move(pose, centre)
    away = (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )
    best, least = 0, np.inf
    for view in range(len(views.directions)):
        cosine = dot(row(views.directions, view), away)
        if cosine < least:
            best, least = view, cosine
    return best
