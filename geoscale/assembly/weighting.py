"""The normal equations of point-to-plane ICP, without the contacts that would mislead them.

The height of a point over another scan is only as good as the tangent planes there. At a crease,
or on a rim about as narrow as the spacing, they are wrong by a good part of that spacing, and
wrong the same way all along it. Such contacts would outvote the noise of all the others, and pull
the two faces of a thin sheet together. A sample's roughness, the error with which its own scan's
neighbours fit it, says how far it can be trusted.
"""

import numpy as np

from geoscale._compiled import as_index, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.features.described import Features
from geoscale.queries.nearest import SamplePoints, SurfaceIndex
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import apply, normalised
from geoscale.surface.vectors import add, cross, dot, move, rotate, row, sub, times, unit

#: A sample counts half at this many times its scan's median roughness, which noise seldom reaches.
_HALF_WEIGHT = 1.75
#: Beyond that its weight falls with this power. The inverse variance's 2 is too little for errors
#: that do not average out.
_FALL = 6
#: The least median roughness, in spacings. Exact planes have none, and would outweigh all else.
_SMOOTHEST = 0.02


def weighted_moments(
    target_from_source: Floats,
    source: Features,
    target: Features,
    count: int,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
) -> float:
    """As ICP's `moments`, for `count` of the source's points, of which rough ones count less."""
    points, index = source.original_points(count), target.original_index(FINE_LEVEL)
    found = contacts(target_from_source, points, index, NO_FREE_SPACE, np.inf)
    weights = _weights(source)[points.indices] * _weights(target)[found.nearest]
    return _sum_moments(
        target_from_source,
        points,
        index.samples.normals,
        found.nearest,
        found.heights,
        weights,
        reach,
        pivot,
        lever,
        sums,
    )


def agreed_moments(
    target_from_source: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
) -> float:
    """As ICP's `moments`, but Σ w s tᵀ, with the source's normals in s and the target's in t.

    Noise in the normals makes Σ w t tᵀ seem to hold a plane against sliding. The noises of two
    scans are independent, so only the shape that both show adds up here.
    """
    found = contacts(target_from_source, points, index, NO_FREE_SPACE, np.inf)
    is_near = np.abs(found.heights) < reach
    heights = found.heights[is_near].astype(float)
    weights = (1 - (heights / reach) ** 2) ** 2
    arms = (apply(target_from_source, points.points[is_near]) - pivot) / lever
    turned = normalised(points.normals[is_near] @ target_from_source[:3, :3].T)
    ours, theirs = (
        np.column_stack([np.cross(arms, ups), ups, (arms * ups).sum(axis=1), -heights])
        for ups in (turned, index.samples.normals[found.nearest[is_near]])
    )
    products = (weights * ours.T) @ theirs
    sums[:] = (products + products.T) / 2
    return float(weights.sum())


def _weights(scan: Features) -> Floats:
    """For each of a scan's samples: about 1 where it is as smooth as most."""

    def make() -> Floats:
        roughness = _roughness(scan.space.original.samples)
        typical = max(float(np.median(roughness)), _SMOOTHEST * scan.space.spacing)
        return 1 / (1 + (roughness / (_HALF_WEIGHT * typical)) ** _FALL)

    return scan.cached(("smoothness weights",), make)


@kernel
def _roughness(samples: Samples) -> Floats:
    """The greatest |(pⱼ − pᵢ) · (nᵢ + nⱼ) / 2| over neighbours j, which is zero on any sphere."""
    points, normals, _, offsets, neighbours = samples
    found = np.zeros(len(points))
    for here in range(len(points)):
        for link in range(offsets[here], offsets[here + 1]):
            other = as_index(neighbours[link])
            up = add(row(normals, here), row(normals, other))
            height = dot(sub(row(points, other), row(points, here)), up) / 2
            found[here] = max(found[here], abs(height))
    return found


@kernel
def _sum_moments(
    pose: Floats,
    points: SamplePoints,
    their_normals: Floats,
    nearest: Integers,
    heights: Floats,
    weights: Floats,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
) -> float:
    """Fill Σ w t tᵀ for t = (a × n, n, a · n, −height), and return Σ w. Tukey's weight is in w."""
    products, terms, total = np.zeros((8, 8)), np.empty(8), 0.0
    for which in range(len(heights)):
        height = np.float64(heights[which])
        if not abs(height) < reach:
            continue
        weight = weights[which] * (1.0 - (height / reach) ** 2) ** 2
        arm = times(sub(move(pose, row(points.points, which)), pivot), 1.0 / lever)
        normal = unit(rotate(pose, row(points.normals, which)))
        up = unit(add(normal, row(their_normals, as_index(nearest[which]))))
        terms[0], terms[1], terms[2] = cross(arm, up)
        terms[3], terms[4], terms[5] = up
        terms[6], terms[7] = dot(arm, up), -height
        for i in range(8):
            for k in range(8):
                products[i, k] += weight * terms[i] * terms[k]
        total += weight
    for i in range(8):
        for k in range(8):
            sums[i, k] = products[i, k]
    return total
