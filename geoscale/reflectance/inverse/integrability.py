"""Whether a normal map is that of a surface, whose slopes have no curl."""

import numpy as np
from scipy.ndimage import binary_erosion, gaussian_filter

from geoscale._types import Booleans, Floats
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: Fields are smoothed by this many pixels before they are differentiated.
_SMOOTHING = 1.5
#: Normals that turn by less than this many radians a pixel are flat, and their curl is noise.
_FLAT = 0.004
#: The width in pixels at which a map's axes are checked.
_ACROSS = 64


def derivatives(field: Floats, mask: Booleans) -> tuple[Floats, Floats, Floats]:
    """A smoothed field of unit vectors and its steps along x and y, inside the outline."""
    smooth = normalised(gaussian_filter(normalised(field), _SMOOTHING, axes=(0, 1)))
    inside = binary_erosion(mask, iterations=2)
    inside = inside if inside.sum() > 20 else mask
    return smooth[inside], np.gradient(smooth, axis=1)[inside], np.gradient(smooth, axis=0)[inside]


def curl_of(normals: Floats, mask: Booleans) -> float:
    """How far a small normal map is from any surface's: 0 for a true one."""
    vectors, along_x, along_y = derivatives(normals, mask)
    by_x, by_y = np.cross(vectors, along_x), np.cross(vectors, along_y)
    sizes = np.linalg.norm(np.hstack([by_x[:, :2], by_y[:, :2]]), axis=1)
    return float(np.median(np.abs(by_x[:, 0] + by_y[:, 1]) / (sizes + _FLAT)) / np.sqrt(2))


def handedness(shape: NormalMap) -> float:
    """From −1 to 1: positive for a surface's normals, and negative if their x or y is negated.

    It is the correlation of the two mixed derivatives of depth, ∂²z/∂x∂y and ∂²z/∂y∂x. Their signed
    roots are taken, so that a few depth jumps do not dominate it.
    """
    step = max(round(np.sqrt(shape.mask.sum()) / _ACROSS), 1)
    vectors, along_x, along_y = derivatives(
        shape.normals[::step, ::step], shape.mask[::step, ::step]
    )
    mixed = np.cross(vectors, along_x)[:, 0], -np.cross(vectors, along_y)[:, 1]
    first, second = (np.sign(each) * np.sqrt(np.abs(each)) for each in mixed)
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / (size + _FLAT * len(first)))
