"""A height map of any size, from normals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dctn, idctn
from scipy.ndimage import affine_transform, gaussian_filter

from geoscale._images import nearest_in, numbered
from geoscale._types import Floats
from geoscale.surface.integration import integrate
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: Up to this many pixels are integrated with their depth jumps.
_MOST_COARSE = 160_000
#: The steepest slope that fine detail may add.
_STEEPEST = 2.0


def height_of(shape: NormalMap) -> Floats:
    """(rows, cols) towards the camera, in pixels from the median; NaN outside the mask.

    A large map is integrated on a sparser grid. Poisson's equation adds the detail between.
    """
    step = int(np.ceil(np.sqrt(shape.mask.sum() / _MOST_COARSE)))
    mask = shape.mask[::step, ::step]
    smooth = gaussian_filter(shape.normals.astype(np.float32), (step - 1) / 2, axes=(0, 1))
    coarse = integrate(normalised(smooth[::step, ::step].astype(float)), mask, None)[0][..., 2]
    if step == 1:
        return -coarse
    coarse = step * coarse[nearest_in(mask)]
    depths = affine_transform(coarse, [1 / step] * 2, 0, shape.mask.shape, order=1, mode="nearest")
    detail = _detail(shape, depths)
    depths += detail - gaussian_filter(detail, 2 * step)
    return np.where(shape.mask, np.median(depths[shape.mask]) - depths, np.nan)


def grid_mesh(points: Floats, colors: ArrayLike) -> Surface:
    """Two triangles for each square of pixels, facing the viewer. Points are NaN outside."""
    mask = np.isfinite(points[..., 2])
    index = numbered(mask).astype(np.int32)
    upper = np.stack([index[:-1, :-1], index[1:, :-1], index[:-1, 1:]], axis=-1)
    lower = np.stack([index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    faces = np.vstack([each[each.min(axis=2) >= 0] for each in (upper, lower)])
    return Surface.from_mesh(points[mask], faces, colors=np.asarray(colors)[mask])


def _detail(shape: NormalMap, depths: Floats) -> Floats:
    """The depths whose steps are nearest to what `depths` lack of the normals' own."""
    divergence = np.zeros(depths.shape, np.float32)
    for axis, own in enumerate((divergence, divergence.T)):
        slopes = shape.normals[..., 1 - axis] / np.maximum(-shape.normals[..., 2], 0.05)
        slopes, known = slopes.swapaxes(0, axis), depths.swapaxes(0, axis)
        mask = shape.mask.swapaxes(0, axis)
        lacking = (slopes[1:] + slopes[:-1]) / 2 - np.diff(known, axis=0)
        lacking *= mask[1:] & mask[:-1] & (np.abs(lacking) < _STEEPEST)
        own[:-1] += lacking
        own[1:] -= lacking
    down, across = (2 * np.cos(np.pi * np.arange(size) / size) - 2 for size in depths.shape)
    eigenvalues = down[:, None] + across
    eigenvalues[0, 0] = np.inf
    return idctn(dctn(divergence) / eigenvalues)
