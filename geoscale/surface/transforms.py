"""Rigid and similarity transforms as 4×4 matrices."""

import math

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import as_finite

#: How far, relatively, a rotation may be from orthonormal. Published poses are up to 0.4 % off.
_SLACK = 0.02
#: Points are moved so many at a time, which stay in the cache and wake none of the threads of BLAS.
_BLOCK = 8192


def as_similarity(transform: ArrayLike, name: str = "transform") -> Floats:
    """Check that a matrix is a rotation, a translation and one positive scale."""
    matrix = as_finite(transform, name, (4, 4))
    if not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise InputError(f"the last row of {name} must be 0 0 0 1; is it transposed?")
    if np.linalg.det(matrix[:3, :3]) <= 0:
        raise InputError(f"{name} mirrors or flattens: its determinant must be positive")
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if stretches[0] > (1 + _SLACK) * stretches[2]:
        raise InputError(f"{name} shears or stretches: it must be rigid or a similarity")
    return matrix


def as_rigid(transform: ArrayLike, name: str = "transform") -> Floats:
    """Check that a matrix is a rotation and a translation, but for rounding."""
    matrix = as_similarity(transform, name)
    if abs(scale_of(matrix) - 1) > _SLACK:
        raise InputError(f"{name} must be rigid, but it scales by {scale_of(matrix):.4g}")
    return matrix


def orthonormalised(transform: Floats, pivot: Floats, scale: float) -> Floats:
    """The nearest exact rotation times `scale` that takes `pivot` to the same place."""
    left, _, right = np.linalg.svd(transform[:3, :3])
    linear = scale * left @ right
    return from_parts(linear, apply(transform, pivot) - linear @ pivot)


def scale_of(transform: Floats) -> float:
    """The factor by which a similarity enlarges, whether or not it mirrors too."""
    return math.cbrt(abs(_determinant(transform)))


def mirrors(transform: Floats) -> bool:
    return _determinant(transform) < 0


def _determinant(transform: Floats) -> float:
    (a, b, c), (d, e, f), (g, h, i) = transform[:3, :3].tolist()
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def from_parts(linear: ArrayLike, translation: ArrayLike) -> Floats:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = linear, translation
    return transform


def inverted(transform: Floats) -> Floats:
    """The inverse of an exact similarity, or of each in a stack."""
    inverse, linear = np.zeros_like(transform), transform[..., :3, :3]
    inverse[..., :3, :3] = linear.mT * (3 / np.square(linear).sum(axis=(-2, -1), keepdims=True))
    inverse[..., :3, 3:] = -inverse[..., :3, :3] @ transform[..., :3, 3:]
    inverse[..., 3, 3] = 1.0
    return inverse


def apply(transform: Floats, points: Floats) -> Floats:
    """Move points of shape (..., 3)."""
    if points.ndim == 2 and len(points) > _BLOCK:
        moved = np.empty(points.shape, np.result_type(transform, points))
        for start in range(0, len(points), _BLOCK):
            moved[start : start + _BLOCK] = apply(transform, points[start : start + _BLOCK])
        return moved
    moved = points @ transform[:3, :3].T
    for axis in range(3):  # NumPy is slow to broadcast along so short a row
        moved[..., axis] += transform[axis, 3]
    return moved


def normalised(vectors: Floats) -> Floats:
    """Unit vectors along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return vectors / np.where(lengths > 0, lengths, 1.0)
