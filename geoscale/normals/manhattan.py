"""A normal map's Manhattan frame, and snapping to it."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import RefusedError
from geoscale.normals.axes import NO_AXES
from geoscale.normals.photograph import Photograph
from geoscale.surface.normal_map import NormalMap

#: Without a photograph to parse, normals within this angle of an axis are set onto it.
_NEAR = np.radians(15)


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
    normal_map: NormalMap, within: float | None = None, *, camera: ArrayLike | None = None
) -> NormalMap:
    """The normal map, with the planes that face a room's axes set onto them.

    A `Prediction` keeps its photograph, and is parsed as by `scene.parse`. Any other map is snapped
    pixel by pixel. One that shows no flat surface stays as it is.

    Parameters
    ----------
    normal_map : NormalMap
    within : float, optional
        No normal is turned by more, in radians. Pixel by pixel, it is 15° by default.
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
    if not faced.any():
        return result
    if photograph.photo is None or not axes:
        known = rows if axes else rows[faced]
        ends = np.vstack([known, -known])
        normals = ends[(normal_map.normals @ ends.T).argmax(axis=2)]
        within = _NEAR if within is None else within
    else:
        normals = photograph.origami.normals
    is_near = np.vecdot(normals, normal_map.normals) > np.cos(np.pi if within is None else within)
    result.normals = np.where((is_near & normal_map.mask)[..., None], normals, normal_map.normals)
    return result
