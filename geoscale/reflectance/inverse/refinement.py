"""Rough normals, drawn towards those of a surface that would be shaded as the picture is.

    minimise Σ ρ(R(n) − shading) + Σ |δ|² / σ² + Σ |Δδ|² / σ² + Σ ρ(curl n) + Σ |δ − to mirror|²

δ is the change of a normal, and σ its expected error. Shading tells only one of a normal's two
angles, and a surface's lack of curl carries that over to the other. A highlight tells both.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from geoscale._images import neighbour_pairs, numbered
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.key_light import KeyLight
from geoscale.reflectance.inverse.retinex import factorised
from geoscale.reflectance.rendering.height_field import differences
from geoscale.reflectance.rendering.pictures import facing
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised

#: The rounds of Gauss–Newton.
_ROUNDS = 3
#: The error of the shading at one pixel, as a share of its mean.
_SHADING_ERROR = 0.12
#: A prediction's errors are alike over about this share of the object's width.
_REACH = 0.04
#: The curl of a smooth surface's normals, in radians over the object's width.
_CURL = 0.5
#: A curl of so many times that is the edge of something in front.
_JUMP = 3.0
#: The error of a normal that a highlight gives, in radians.
_MIRROR_ERROR = 0.02
#: Highlights show one lamp if their normals lie within about this many expected errors.
_SAME_LAMP = 1.5
#: The turn, in radians, of the finite differences.
_DIFFERENCE = 0.02


def refined(
    mask: Booleans,
    normals: Floats,
    errors: Floats,
    shading: Floats,
    key: KeyLight,
    cores: Integers,
) -> Floats:
    """Normals (n, 3) with expected `errors`, for a `shading` that `key` gives up to a gain.

    `cores` numbers the pixels of each highlight, from 1.
    """
    count = len(normals)
    tangents = tangent_frames(normals)[:, :2]
    first, second = neighbour_pairs(mask)
    steps = differences(first, second, count)
    springs = _REACH**2 * count / (abs(steps) @ errors / 2) ** 2
    to_mirror = (cores > 0) / _MIRROR_ERROR**2
    own = diags_array(errors**-2 + to_mirror) + steps.T @ diags_array(springs) @ steps
    prior = kron(own, eye_array(2))
    shifts = _shifts_to_mirror(normals, errors, cores, key.half)
    pulls = to_mirror[:, None] * np.vecdot(tangents, shifts[:, None])
    changes, current, shading = np.zeros(2 * count), normals, shading / shading.mean()
    for _ in range(_ROUNDS):
        terms = (
            _shading_term(current, tangents, shading, key.shading),
            _curl_term(mask, current, tangents),
        )
        system = prior + sum(slopes.T @ slopes for slopes, _ in terms)
        wanted = pulls.ravel() + sum(slopes.T @ (slopes @ changes - own) for slopes, own in terms)
        changes = factorised(system).solve(wanted)
        moves = np.einsum("nk,nkj->nj", changes.reshape(-1, 2), tangents)
        current = facing(normalised(normals + moves))
    return current


def _shifts_to_mirror(normals: Floats, errors: Floats, cores: Integers, half: Floats) -> Floats:
    """(n, 3) what brings each highlight to the normal that it shares with others, by mean shift.

    `half`, which mirrors the lamp that the shading shows, counts as much as all highlights.
    """
    sizes = np.bincount(cores)
    sums = np.column_stack([np.bincount(cores, each) for each in (*normals.T, errors)])
    means = sums / np.maximum(sizes, 1)[:, None]
    own, spreads = normalised(means[:, :3]), means[:, 3] + 1e-9
    shared, weights = own, np.append(0, np.sqrt(sizes[1:])) / spreads**2
    own[0], spreads[0], weights[0] = half, np.median(errors), weights.sum()
    for _ in range(5):
        squares = np.square(shared[:, None] - own).sum(axis=2) / (_SAME_LAMP * spreads) ** 2
        shared = normalised((np.exp(-squares / 2) * weights + 1e-12) @ own)
    return (shared - own)[cores]


def _shading_term(
    normals: Floats, tangents: Floats, shading: Floats, model: Callable[[Floats], Floats]
) -> tuple[csr_array, Floats]:
    """The slopes and the residuals, weighted for Cauchy's law: cast shadows are outliers."""
    shown = model(normals)
    gain = np.median(shading[shown >= np.median(shown)] / shown[shown >= np.median(shown)])
    moved = [model(normalised(normals + _DIFFERENCE * tangents[:, k])) for k in range(2)]
    slopes = gain * (np.column_stack(moved) - shown[:, None]) / _DIFFERENCE
    residuals = gain * shown - shading
    roots = 1 / np.hypot(_SHADING_ERROR, residuals)
    parts = (slopes * roots[:, None]).ravel(), np.arange(slopes.size), 2 * np.arange(len(shown) + 1)
    return csr_array(parts), roots * residuals


def _curl_term(mask: Booleans, normals: Floats, tangents: Floats) -> tuple[csr_array, Floats]:
    """The same for (n × ∂n/∂x)ₓ + (n × ∂n/∂y)ᵧ in each square of four pixels."""
    index = numbered(mask)
    corners = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]], axis=2)
    corners = corners[corners.min(axis=2) >= 0]
    middles = normalised(normals[corners].sum(axis=1))
    axes = np.array([[-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 1, 0]]) / 2
    factors = np.cross(axes, middles[:, None])
    curls = np.einsum("nkj,nkj->n", factors, normals[corners])
    usual = _CURL / np.sqrt(len(normals))
    roots = 1 / np.hypot(usual, curls / _JUMP)
    slopes = np.einsum("nkj,nkij->nki", factors, tangents[corners]) * roots[:, None, None]
    columns = 2 * corners[..., None] + np.arange(2)
    parts = slopes.ravel(), columns.ravel(), 8 * np.arange(len(curls) + 1)
    return csr_array(parts, shape=(len(curls), 2 * len(normals))), roots * curls
