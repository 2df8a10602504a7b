"""The normal equations of point-to-plane ICP, without the contacts that would mislead them.

The height of a point over another scan is only as good as the tangent planes there. At a crease,
or on a rim about as narrow as the spacing, they are wrong by a good part of that spacing, and
wrong the same way all along it. Such contacts would outvote the noise of all the others, and pull
the two faces of a thin sheet together. A sample's roughness, the error with which its own scan's
neighbours fit it, says how far it can be trusted.

ICP's own kernel sums the contacts as it looks them up, with no weight or second normal for each.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.assembly.normal_equations import height_rows
from geoscale.features.described import Features
from geoscale.queries.nearest import SamplePoints, SurfaceIndex
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import apply, normalised
from geoscale.surface.vectors import add, dot, row, sub

#: A sample counts half at this many times its scan's median roughness, which noise seldom reaches.
_HALF_WEIGHT = 1.75
#: Beyond that its weight falls with this power. The inverse variance's 2 is too little for errors
#: that do not average out.
_FALL = 6
#: The least median roughness, in spacings. Exact planes have none, and would outweigh all else.
_SMOOTHEST = 0.02


class _NearContacts(NamedTuple):
    """The source's points that lie within the reach of the target, in the target's frame."""

    places: Integers  #: among the points
    nearest: Integers  #: the target's samples
    heights: Floats
    weights: Floats  #: Tukey's
    arms: Floats  #: from the pivot, in levers
    ours: Floats  #: the source's normals
    theirs: Floats  #: the target's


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
    near = _near(target_from_source, points, index, reach, pivot, lever)
    smoothness = _weights(source)[points.indices[near.places]] * _weights(target)[near.nearest]
    weights = near.weights * smoothness
    terms = _terms(near, normalised(near.ours + near.theirs))
    sums[:] = (weights * terms.T) @ terms
    return float(weights.sum())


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
    near = _near(target_from_source, points, index, reach, pivot, lever)
    products = (near.weights * _terms(near, near.ours).T) @ _terms(near, near.theirs)
    sums[:] = (products + products.T) / 2
    return float(near.weights.sum())


def _near(
    target_from_source: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reach: float,
    pivot: Vector,
    lever: float,
) -> _NearContacts:
    found = contacts(target_from_source, points, index, NO_FREE_SPACE, np.inf)
    places = np.flatnonzero(np.abs(found.heights) < reach)
    heights, nearest = found.heights[places].astype(float), found.nearest[places]
    arms = (apply(target_from_source, points.points.take(places, axis=0)) - pivot) / lever
    ours = normalised(points.normals.take(places, axis=0) @ target_from_source[:3, :3].T)
    theirs = index.samples.normals.take(nearest, axis=0)
    weights = (1 - (heights / reach) ** 2) ** 2
    return _NearContacts(places, nearest, heights, weights, arms, ours, theirs)


def _terms(near: _NearContacts, normals: Floats) -> Floats:
    return np.column_stack([height_rows(near.arms, normals), -near.heights])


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
