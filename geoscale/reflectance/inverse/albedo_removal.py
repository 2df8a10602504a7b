"""Dividing a photograph by its varying albedo (paint), before its material and light are known.

Shading is a function of the normal, and paint is not. The function is fitted to the differences
between nearby pixels, in which paint cancels but at its edges, and those are outliers. What it
leaves is paint, if it is alike over patches of the picture.
"""

import numpy as np
from scipy.ndimage import median_filter
from scipy.sparse import csr_array, diags_array, eye_array, kron, vstack
from scipy.sparse.linalg import splu

from geoscale._images import (
    image_of,
    nearest_in,
    neighbour_pairs,
)
from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.reflectance_map import (
    Photo,
    cells_of,
    scatter,
)

#: The picture is thinned to so many pixels across.
_ACROSS = 110
#: The nodes across the grid of normals on which the shading is interpolated.
_NODES = 26
#: The price of bending the shading, against one of the differences that each node gets.
_STIFFNESS = 0.01
#: The side of the patches, in pixels of the thinned picture.
_PATCH = 5
#: Paint must account for all but this share of the scatter of pixels with one normal.
_LEFT = 0.7
#: It must also account for this much of that scatter, in ln brightness.
_LEAST = 0.02
#: Where each normal is seen once, the detail of a reflection passes for paint. But it leaves more
#: scatter than this.
_PLAIN = 0.04
#: A normal is seen twice if its places are this share of the object's width apart.
_APART = 0.05
#: Added to values before their logarithm is taken, as a share of their mean.
_DARK = 0.05


def remove_albedo(photo: Photo, fitted: Booleans) -> Photo:
    """The photograph with its pixels in the median paint; itself, if it has one colour only.

    The shading is fitted within the mask `fitted`.
    """
    coarse, step = photo.coarse(_ACROSS)
    floor = _DARK * coarse.pixels.values.mean()
    logs = np.log(coarse.pixels.values + floor)
    basis = _interpolation(coarse.pixels.normals)
    inside = np.flatnonzero(fitted[::step, ::step][coarse.used])
    pairs = [neighbour_pairs(coarse.used & fitted[::step, ::step], apart) for apart in (1, 3)]
    first, second = inside[np.hstack(pairs)]
    shading = basis @ _fitted(basis[first] - basis[second], logs[first] - logs[second])
    rest = image_of(coarse.used, logs - shading - np.median(logs - shading, axis=0))
    paint = median_filter(rest[nearest_in(coarse.used)], _PATCH, axes=(0, 1))
    rows, cols = (np.array(np.nonzero(photo.used)) + step // 2) // step
    factors = np.exp(-paint[rows.clip(max=len(paint) - 1), cols.clip(max=paint.shape[1] - 1)])
    bare = photo.pixels._replace(
        values=np.maximum((photo.pixels.values + floor) * factors - floor, 0)
    )
    before, after = scatter(photo.pixels), scatter(bare)
    painted = after < min(_LEFT * before, before - _LEAST) and (after < _PLAIN or _repeats(coarse))
    return photo._replace(pixels=bare) if painted else photo


def _repeats(photo: Photo) -> bool:
    """Whether most normals are seen at places that lie apart, as those of a ball are not."""
    cells, places = cells_of(photo.pixels.normals, _NODES), np.argwhere(photo.used)
    sums = sums_by(cells, np.column_stack([places, np.ones(len(cells))]))[cells]
    offsets = np.linalg.norm(places - sums[:, :2] / sums[:, 2:], axis=1)
    return bool(np.median(offsets) > _APART * np.sqrt(len(cells)))


def _interpolation(normals: Floats) -> csr_array:
    """(n, nodes²) bilinear weights on a grid of stereographic coordinates."""
    places = ((normals[:, :2] / (1 - normals[:, 2:]) + 1) / 2 * (_NODES - 1)).clip(
        0, _NODES - 1.001
    )
    x, y = (
        places[:, k, None].astype(int) + own for k, own in enumerate([[0, 1] * 2, [0, 0, 1, 1]])
    )
    weights = (1 - np.abs(places[:, :1] - x)) * (1 - np.abs(places[:, 1:] - y))
    parts = weights.ravel(), (y * _NODES + x).ravel(), 4 * np.arange(len(normals) + 1)
    return csr_array(parts, shape=(len(normals), _NODES**2))


def _fitted(design: csr_array, differences: Floats) -> Floats:
    """(nodes², 3) by least squares, reweighted for Cauchy's law."""
    bend = csr_array(np.diff(np.eye(_NODES), 2, axis=0))
    same = eye_array(_NODES)
    bends = vstack([kron(bend, same), kron(same, bend)])
    penalty = _STIFFNESS * len(differences) / _NODES**2 * bends.T @ bends
    penalty = penalty + 1e-6 * eye_array(_NODES**2)
    weights = np.ones(len(differences))
    for _ in range(6):
        weighted = design.T @ diags_array(weights)
        nodes = splu((weighted @ design + penalty).tocsc()).solve(weighted @ differences)
        squares = np.square(design @ nodes - differences).sum(axis=1)
        weights = 1 / (1 + squares / (2 * np.median(squares) + 1e-6))
    return nodes
