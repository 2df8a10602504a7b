"""How a model stands on the ground."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from geoscale._types import Floats
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.samples import Samples

#: Over the model's size: what is this near to the ground touches it.
_TOUCHES = 0.005
#: What touches is compared with what is this many times as near.
_WIDER = 4
#: Contacts are apart if this many of their voxels lie between them.
_APART = 2


def standing_up(samples: Samples, hull: ConvexHull, centre: Floats, size: float) -> Floats:
    """z or else y, if the model's centre is then over what it touches; else its steadiest way."""
    for up in np.eye(3)[[2, 1]]:
        heights = samples.points @ up
        touching = samples.points[heights < heights.min() + _WIDER * _TOUCHES * size] - centre
        turns = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        ways = np.column_stack([np.cos(turns), np.sin(turns)]) @ tangent_frames(up)[:2]
        if (touching @ ways.T).max(axis=0).min() > -_TOUCHES * size:
            return up
    depths = hull.equations @ np.append(centre, 1)
    return -hull.equations[depths.argmax(), :3]


def contact_of(samples: Samples, up: Floats, size: float, voxel: float) -> tuple[int, float, float]:
    """The number of contacts, their area over the footprint's, and how bluntly they end.

    The last is the area that touches over that which is four times as near: 1 for a flat base, ½
    for a cylinder on its side, and ¼ for a ball.
    """
    arms = samples.points - samples.points[0]
    heights = arms @ up
    places = arms @ tangent_frames(up)[:2].T
    heights = (heights - heights.min()) / (_TOUCHES * size)
    downward = samples.areas * np.maximum(-samples.normals @ up, 0)
    near, wider = (downward[heights < each].sum() for each in (1, _WIDER))
    cells = ((places - places.min(axis=0)) / voxel).astype(int)
    touched = np.zeros(cells.max(axis=0) + 1, bool)
    touched[tuple(cells[heights < _WIDER / 2].T)] = True
    joined = ndimage.maximum_filter(touched, _APART)
    footprint = ConvexHull(places, qhull_options="QJ").volume
    return ndimage.label(joined, np.ones((3, 3)))[1], near / footprint, near / (wider + 1e-300)
