"""The three directions at right angles that most surfaces of a room face."""

import copy

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.surface.normal_map import NormalMap

#: Normals within about these angles of an axis draw it towards them, from the first round on.
_WIDTHS = np.radians(np.geomspace(25, 7, 12))
_STARTS, _NORMALS = 12, 3000


def manhattan_frame(normal_map: NormalMap) -> Floats:
    """(3, 3) a rotation whose rows are the axes, the one nearest to the camera's own.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> walls = np.repeat([[[0.6, 0, -0.8], [-0.8, 0, -0.6]]], 20, axis=0)
    >>> axes = gs.normals.manhattan_frame(gs.NormalMap(walls, "opencv"))
    >>> np.abs(axes[0]).round(2).tolist()
    [0.8, 0.0, 0.6]
    """
    chosen = np.random.default_rng(0).choice(np.flatnonzero(normal_map.mask), _NORMALS)
    normals = normal_map.normals.reshape(-1, 3)[chosen]
    weights = 1.0 if normal_map.confidence is None else normal_map.confidence.flat[chosen]
    frames = Rotation.random(_STARTS, 0).as_matrix()
    for width in _WIDTHS:
        cosines = frames @ normals.T
        pulls = np.sign(cosines) * np.exp((np.abs(cosines) - 1) / width**2) * weights
        left, _, right = np.linalg.svd(pulls @ normals + 1e-9 * frames)
        frames = left @ right
    best = frames[np.abs(pulls).sum(axis=(1, 2)).argmax()]
    alike = Rotation.create_group("O").as_matrix() @ (best * np.linalg.det(best))
    return alike[np.trace(alike, axis1=1, axis2=2).argmax()]


def snapped(normal_map: NormalMap, within: float = np.radians(15)) -> NormalMap:
    """The normal map, with the normals near an axis of its Manhattan frame set onto it.

    Parameters
    ----------
    normal_map : NormalMap
    within : float
        How near, in radians.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> noisy = np.random.default_rng(0).normal([0, 0, -1], 0.02, (20, 20, 3))
    >>> normals = gs.normals.snapped(gs.NormalMap(noisy, "opencv")).normals
    >>> np.allclose(normals, normals[0, 0])
    True
    """
    frame, result = manhattan_frame(normal_map), copy.copy(normal_map)
    axes = np.vstack([frame, -frame])
    cosines = normal_map.normals @ axes.T
    near = cosines.max(axis=2, keepdims=True) > np.cos(within)
    result.normals = np.where(near, axes[cosines.argmax(axis=2)], normal_map.normals)
    return result
