"""A normal map's Manhattan frame, and snapping to it."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import RefusedError
from geoscale.normals.axes import NO_AXES
from geoscale.normals.photograph import NEAR, Photograph
from geoscale.surface.normal_map import NormalMap


def manhattan_frame(normal_map: NormalMap, *, camera: ArrayLike | None = None) -> Floats:
    """(3, 3) a rotation whose rows are a room's axes, the one nearest to the camera's own.

    It raises `RefusedError` if there are none. `scene.upright` gives a false result instead.

    Examples
    --------
    >>> import geoscale as gs
    >>> scan = gs.synthetic.furnished_room(2).scan(shape=(120, 160))
    >>> manhattan_frame(gs.NormalMap.from_surface(scan)).shape
    (3, 3)
    """
    if not (axes := Photograph(None, normal_map, camera).axes):
        raise RefusedError(f"there is no Manhattan frame: {NO_AXES}")
    return axes.rows


def snapped(
    normal_map: NormalMap, within: float = NEAR, *, camera: ArrayLike | None = None
) -> NormalMap:
    """The normal map, with the planes that face a room's axes set onto them.

    A `Prediction` keeps its photograph, and is parsed as by `scene.parse`. Any other map is snapped
    pixel by pixel. One that shows no flat surface stays as it is.

    Parameters
    ----------
    normal_map : NormalMap
    within : float
        No normal is turned by more, in radians.
    camera : (3, 3), optional
        The photograph's intrinsics. By default they are estimated.

    Examples
    --------
    >>> ball = NormalMap.sphere(32)
    >>> np.array_equal(snapped(ball).normals, ball.normals)
    True
    """
    photograph, result = Photograph(None, normal_map, camera), copy.copy(normal_map)
    rows, faced = axes = photograph.axes
    if axes and photograph.photo is not None:
        return photograph.refined(within)
    for axis in rows if axes else rows[faced]:
        for end in (axis, -axis):
            is_near = normal_map.normals @ end > max(np.cos(within), 0.5**0.5)
            result.normals = np.where(is_near[..., None], end, result.normals)
    return result
