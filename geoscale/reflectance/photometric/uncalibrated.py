"""The lamps, if they are unknown.

A matte object's photographs have rank three, which gives normals and lamps up to a linear map.
That the normals are those of a surface leaves three of its numbers open: the bas-relief ambiguity
of Belhumeur, Kriegman and Yuille. They are set so that the albedo varies least, and the sign so
that the object bulges towards the camera. Highlights correct them later.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.optimize import minimize

from geoscale._images import image_of, neighbour_pairs
from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.integrability import derivatives
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.photometric.adjustment import MATERIAL, adjust, started
from geoscale.reflectance.photometric.lambertian import scaled_normals
from geoscale.reflectance.photometric.stack import Observations, Stack
from geoscale.reflectance.photometric.unknowns import Unknowns
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.surface.transforms import normalised

#: The rounds of normals and lamps in turn, in the robust factorisation.
_ROUNDS = 4
#: Albedos are compared between pixels this share of the object's width apart.
_REACH = 0.04
#: The surface is examined on a grid of at most this many pixels.
_MOST_COARSE = 15_000
#: The fewest pixels on which a depth of relief is tried.
_FEWEST_SAMPLED = 300
#: The depths of relief that are tried for unknown lamps, relative to that of most even albedo.
_DEPTHS = 1.0, 0.55, 0.75, 1.35
#: Another depth than the first wins only if it lowers a pixel's cost by this many nats.
_DECISIVE = 0.1


def initial_lamps(stack: Stack, seen: Observations, prior: Prior) -> list[PointLights]:
    """Those of a matte object, at the depth of relief that best explains the highlights."""
    coarse, mask, _ = stack.grid(_MOST_COARSE)
    vectors = find_lamps(stack.at(coarse).values.mean(axis=2, dtype=float), mask)
    colors = _lamp_colors(seen) * stack.exposures[:, None] / stack.exposures.mean()
    few = rows_of(seen, slice(max(len(seen.values) // 2, _FEWEST_SAMPLED)))
    tries = []
    for depth in _DEPTHS:
        scaled = vectors * (1, 1, depth)
        powers = np.linalg.norm(scaled, axis=1, keepdims=True)
        lamps = list(map(PointLights, scaled, powers * colors))
        fit = started(Unknowns(lamps, stack.exposures, prior, "all"), few, False)
        fit = adjust(fit, few, MATERIAL, 4)
        tries.append(adjust(fit, few, [*MATERIAL, "lamps"], 5))
    noise = min(each.noise for each in tries)
    costs = np.array([each.cost(few, noise) for each in tries])
    costs[0] -= _DECISIVE
    return list(tries[costs.argmin()].capture.lamps)


def _lamp_colors(seen: Observations) -> Floats:
    """(photographs, 3) against the typical lamp's. Medians leave the highlights out."""
    values = np.nan_to_num(seen.values) + 0.01 * seen.brightness[..., None]
    hues = values / values.mean(axis=2, keepdims=True)
    lit = np.broadcast_to((~seen.in_shadow + 1e-6)[..., None], hues.shape)
    ratios = hues / np.quantile(
        hues, 0.5, axis=1, keepdims=True, weights=lit, method="inverted_cdf"
    )
    return np.quantile(ratios, 0.5, axis=0, weights=lit, method="inverted_cdf")


def find_lamps(grey: Floats, mask: Booleans) -> Floats:
    """(m, 3) direction times intensity, from the values (n, m) of the pixels of a small mask."""
    values = np.nan_to_num(grey)
    lamps = np.linalg.svd(np.minimum(values, 3.0), full_matrices=False)[2][:3].T
    for _ in range(_ROUNDS):
        lamps = scaled_normals(grey.T, scaled_normals(grey, lamps))
    field = image_of(mask, scaled_normals(grey, lamps))
    integrable = _integrable(field, mask)
    transform = _bas_relief(field @ integrable.T, mask) @ integrable
    return lamps @ np.linalg.inv(transform)


def _integrable(field: Floats, mask: Booleans) -> Floats:
    """A linear map after which the field has no curl, by the method of Yuille and Snow.

    With rows p, q and r, the curl vanishes if (r × p) · (b × ∂b/∂y) = (r × q) · (b × ∂b/∂x).
    """
    sizes, axes = np.linalg.eigh(normalised(field[mask]).T @ normalised(field[mask]))
    whitening = (axes / np.sqrt(np.maximum(sizes, 1e-9 * sizes[-1]))).T
    vectors, along_x, along_y = derivatives(field @ whitening.T, mask)
    rows = np.hstack([np.cross(vectors, along_y), -np.cross(vectors, along_x)])
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= lengths + np.median(lengths) + 1e-12  # creases and outlines are not differentiable
    weights = np.ones(len(rows))
    for _ in range(10):
        null = np.linalg.eigh(rows.T @ (rows * weights[:, None]))[1][:, 0]
        squares = (rows @ null) ** 2
        weights = 1 / (squares + np.median(squares) + 1e-20)
    third = normalised(np.cross(null[:3], null[3:]))
    return np.array([np.cross(null[:3], third), np.cross(null[3:], third), third]) @ whitening


def _bas_relief(field: Floats, mask: Booleans) -> Floats:
    """The map (x, y, z) to (λx + μz, λy + νz, ±z) under which nearby albedos differ least."""
    vectors = field[mask] * -np.sign(np.median(field[mask][:, 2]))
    slopes = vectors[:, :2] / np.minimum(vectors[:, 2:], -1e-9)
    centre = np.median(slopes, axis=0)
    spread = np.median(np.linalg.norm(slopes - centre, axis=1)) + 1e-12
    step = max(round(_REACH * np.sqrt(mask.sum())), 1)
    pairs = neighbour_pairs(mask, step)

    def transform_of(x: Floats) -> Floats:
        depth = np.exp(x[2]) / spread
        shift = x[:2] - depth * centre
        return np.array([[depth, 0, shift[0]], [0, depth, shift[1]], [0, 0, 1]])

    def variation(x: Floats) -> float:
        logs = np.log(np.square(vectors @ transform_of(x).T).sum(axis=1) + 1e-30) / 2
        return float(np.log1p(((logs[pairs[0]] - logs[pairs[1]]) / 0.03) ** 2).mean())

    simplex = np.array([0, 0, -0.5]) + 0.3 * np.eye(4, 3, -1)
    options = {"initial_simplex": simplex, "xatol": 3e-3, "fatol": 1e-4}
    transform = transform_of(
        minimize(variation, simplex[0], method="Nelder-Mead", options=options).x
    )
    inward = np.stack(np.gradient(distance_transform_edt(np.pad(mask, 1)))[::-1], axis=-1)
    if np.sum(normalised(vectors @ transform.T)[:, :2] * inward[1:-1, 1:-1][mask]) > 0:
        transform[:2] *= -1
    return transform * -np.sign(np.median(field[mask][:, 2]))
