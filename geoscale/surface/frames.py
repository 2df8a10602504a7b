"""Orthonormal frames about directions."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.surface.transforms import normalised

#: A direction that is unlikely to be a normal of anything made or drawn.
OBLIQUE = 0.76, 0.57, 0.31


def tangent_frames(normals: Floats, hints: ArrayLike | None = None) -> Floats:
    """(..., 3, 3) rotations whose rows are two tangents and then each unit normal (..., 3).

    The first tangent is at right angles to the hint, and the second points against it. So a hint
    of up makes a camera's axes: right, down and forward. Without a hint, the first tangent is that
    of `vectors.perpendicular`, which does this job inside kernels.
    """
    if hints is None:
        hints = np.where(np.abs(normals[..., :1]) < 0.7, (1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
    across = normalised(np.cross(normals, np.asarray(hints)))
    return np.stack([across, np.cross(normals, across), normals], axis=-2)


def furthest_axes(normals: Floats) -> Floats:
    """(..., 3) the coordinate axis that is furthest from each normal, as a hint."""
    return np.eye(3)[np.abs(normals).argmin(axis=-1)]
