"""Linking the crossings of one level into curves."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import kernel
from geoscale._types import Floats, Integers
from geoscale.scalespace.crossings import Crossings
from geoscale.surface.vectors import dot, norm, row, sub

#: In σ: crossings nearer than this are one, and those further apart than this are not linked.
_CROWDED, _GAP = 0.5, 2.6
#: Linked crossings run within 37° (this cosine) of each other, and of the step between them.
_ALIGNED = 0.8
_AROUND = 10


def link_chains(crossings: Crossings, sigma: float) -> list[Integers]:
    """Indices of crossings in order along each curve. A closed curve ends with its first."""
    if len(crossings.points) < 2:
        return []
    around = KDTree(crossings.points).query(
        crossings.points, _AROUND, distance_upper_bound=_GAP * sigma
    )[1]
    order, starts = _walk(_choose_links(crossings, around, sigma))
    return np.split(order, starts[1:]) if len(order) else []


@kernel
def _choose_links(crossings: Crossings, around: Integers, sigma: float) -> Integers:
    """(n, 2): the crossing ahead and the one behind, where the choice is mutual; otherwise −1."""
    points, normals, directions, strengths, convex, _ = crossings
    kept, chosen = np.ones(len(points), np.bool_), np.full((len(points), 2), -1)
    for here in np.argsort(-strengths):
        for other in around[here]:
            if kept[here] and other < len(points) and other != here:
                crowded = norm(sub(row(points, other), row(points, here))) < _CROWDED * sigma
                kept[other] &= not (crowded and dot(row(normals, here), row(normals, other)) > 0)
    for here in np.flatnonzero(kept):
        for other in around[here]:
            if (
                other < len(points)
                and other != here
                and kept[other]
                and convex[other] == convex[here]
            ):
                step, direction = sub(row(points, other), row(points, here)), row(directions, here)
                along = dot(step, direction) / norm(step)
                side, bend = int(along < 0), abs(dot(direction, row(directions, other)))
                facing = dot(row(normals, here), row(normals, other))
                if chosen[here, side] < 0 and min(abs(along), bend, facing) > _ALIGNED:
                    chosen[here, side] = other
    links = chosen.copy()
    for here in range(len(points)):
        for side in range(2):
            other = chosen[here, side]
            if other >= 0 and chosen[other, 0] != here and chosen[other, 1] != here:
                links[here, side] = -1
    return links


@kernel
def _walk(links: Integers) -> tuple[Integers, Integers]:
    """The chains end to end, and where each starts. Open ones come first; what is left are loops."""
    order, starts = np.empty(2 * len(links), np.int64), np.empty(len(links), np.int64)
    visited, total, chains = np.zeros(len(links), np.bool_), 0, 0
    for degree in (1, 2):
        for first in range(len(links)):
            if visited[first] or int(links[first, 0] >= 0) + int(links[first, 1] >= 0) != degree:
                continue
            starts[chains], chains, here = total, chains + 1, first
            while here >= 0:
                order[total], total, visited[here] = here, total + 1, True
                ahead, behind = links[here]
                here = ahead if ahead >= 0 and not visited[ahead] else behind
                here = -1 if here >= 0 and visited[here] else here
            if degree == 2:
                order[total], total = first, total + 1
    return order[:total], starts[:chains]


def length_of(points: Floats) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
