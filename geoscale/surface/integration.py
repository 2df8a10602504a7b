"""Depth from normals, by the bilateral integration of Cao, Santo, Shi, Okura and Matsushita.

Each pixel's tangent plane asks for a step in depth to its neighbours. Of the two on either side, it
trusts the one to which the step is smaller, so that a depth jump opens instead of bending all
around it. In perspective the unknown is the logarithm of depth, and the equations are the same.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg, splu
from scipy.special import expit

from geoscale._types import Booleans, Floats, Integers
from geoscale.surface.camera import unproject
from geoscale.surface.transforms import normalised

#: How sharply a pixel prefers one side, as published.
_BIAS = 2.0
#: Up to this many pixels are solved exactly. Larger maps start from a halved one.
_EXACT = 45_000
#: The rounds of an exact solution.
_ROUNDS = 25
#: The rounds of a larger map.
_LARGE_ROUNDS = 3
#: The solver's steps in each of those.
_LARGE_STEPS = 40
#: Holds each piece's depth, which nothing else fixes.
_ANCHOR = 1e-8
#: Neighbours whose step differs from what their normals ask by more pixels than this are apart.
_JUMP = 0.6


def integrate(normals: Floats, mask: Booleans, camera: Floats | None) -> tuple[Floats, Integers]:
    """Points (rows, cols, 3), which are NaN outside the mask, and each one's piece."""
    rows, cols = np.indices(mask.shape, float)
    rays = (
        np.array([0.0, 0.0, 1.0])
        if camera is None
        else unproject(np.ones(mask.shape), rows, cols, camera)
    )
    aspect = 1.0 if camera is None else camera[0, 0] / camera[1, 1]
    facing = np.minimum(np.sum(normals * rays, axis=2), -0.02)
    heights, pieces = _solve(
        np.dstack([normals[..., 0], normals[..., 1] * aspect, facing]) * mask[..., None], mask
    )
    heights -= np.median(heights[mask])
    if camera is None:
        points = np.dstack([cols - cols.mean(), rows - rows.mean(), heights])
    else:
        points = rays * np.exp(heights / camera[0, 0])[..., None]
    return np.where(mask[..., None], points, np.nan), pieces


def _solve(planes: Floats, mask: Booleans) -> tuple[Floats, Integers]:
    index, count = np.cumsum(mask).reshape(mask.shape) - 1, int(mask.sum())
    across, down = mask[:, :-1] & mask[:, 1:], mask[:-1] & mask[1:]
    first, second = (
        np.append(index[:, :-1][across], index[:-1][down]),
        np.append(index[:, 1:][across], index[1:][down]),
    )
    ends, axes = np.array([first, second]), np.repeat([0, 1], [across.sum(), down.sum()])
    links = np.tile(np.arange(len(axes)), 2)
    steps = csr_array(
        (np.repeat([-1.0, 1.0], len(axes)), (links, ends.ravel())), shape=(len(axes), count)
    )
    facing, leaning = (
        planes[mask][ends, 2],
        planes[mask][ends, axes],
    )  # (2, links): as either end sees it
    heights = np.zeros(count) if count <= _EXACT else _from_halved(planes, mask)
    for _ in range(_ROUNDS if count <= _EXACT else _LARGE_ROUNDS):
        squares, sides = (facing * (steps @ heights)) ** 2, np.zeros((2, 2, count))
        sides[[[0], [1]], axes, ends] = squares
        weights = expit(_BIAS * (sides[[[1], [0]], axes, ends] - squares)) + 1e-6
        system = steps.T @ diags_array(np.sum(weights * facing**2, axis=0)) @ steps + diags_array(
            np.full(count, _ANCHOR)
        )
        wanted, before = (
            _ANCHOR * heights - steps.T @ np.sum(weights * facing * leaning, axis=0),
            heights,
        )
        if count <= _EXACT:
            heights = splu(
                system.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
            ).solve(wanted)
        else:
            heights = cg(
                system.tocsr(),
                wanted,
                heights,
                maxiter=_LARGE_STEPS,
                M=diags_array(1 / system.diagonal()),
            )[0]
        if np.abs(heights - before).mean() < 0.003:
            break
    joined = np.abs(facing * (steps @ heights) + leaning).max(axis=0, initial=0) < _JUMP
    graph = csr_array((np.ones(joined.sum()), ends[:, joined]), shape=(count, count))
    return heights[index] * mask, np.where(
        mask, connected_components(graph, directed=False)[1][index], -1
    )


def _from_halved(planes: Floats, mask: Booleans) -> Floats:
    padded = np.pad(planes, [(0, size % 2) for size in (*mask.shape, 0)])
    halved = normalised(
        padded[::2, ::2] + padded[1::2, ::2] + padded[::2, 1::2] + padded[1::2, 1::2]
    )
    coarse, (rows, cols) = _solve(halved, halved[..., 2] < 0)[0], np.nonzero(mask)
    slopes = np.clip(-planes[mask][:, :2] / planes[mask][:, 2:], -3, 3)
    return (
        2 * coarse[rows // 2, cols // 2]
        + (cols % 2 - 0.5) * slopes[:, 0]
        + (rows % 2 - 0.5) * slopes[:, 1]
    )
