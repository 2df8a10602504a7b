"""Linking the crossings of one level into curves."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import kernel
from geoscale._types import Floats, Integers
from geoscale.scalespace.crossings import Crossings
from geoscale.surface.vectors import dot, norm, row, sub

#: Crossings that are nearer than this many σ are one.
_CROWDED = 0.7
#: The longest link, in σ.
_GAP = 3.5
#: A link runs within 63° of the edge (this cosine).
_ALONG = 0.45
#: Along a link, the edge's direction changes by less than 45° (this cosine).
_PARALLEL = 0.7
#: Along a link, the normal changes by less than 60° (this cosine).
_FACING = 0.5
#: The nearest crossings that each may be linked to.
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
    """(n, 2): the crossing ahead and the one behind, or −1. The shortest links are made first."""
    points, normals, directions, strengths, convex, _ = crossings
    kept, lengths = np.ones(len(points), np.bool_), np.full(around.shape, np.inf)
    for here in np.argsort(-strengths):
        for rank, other in enumerate(around[here]):
            if (
                kept[here]
                and other < len(points)
                and other != here
                and convex[other] == convex[here]
            ):
                step, direction = sub(row(points, other), row(points, here)), row(directions, here)
                facing = dot(row(normals, here), row(normals, other))
                kept[other] &= norm(step) > _CROWDED * sigma or facing < 0
                bend = abs(dot(direction, row(directions, other)))
                along = min(abs(dot(step, direction)), abs(dot(step, row(directions, other))))
                if along > _ALONG * norm(step) and facing > _FACING and bend > _PARALLEL:
                    lengths[here, rank] = norm(step) ** 2 / along
    links = np.full((len(points), 2), -1)
    for pair in np.argsort(lengths.ravel())[: np.isfinite(lengths).sum()]:
        here, other = pair // around.shape[1], around.ravel()[pair]
        step = sub(row(points, other), row(points, here))
        ours, theirs = (
            int(dot(step, row(directions, here)) < 0),
            int(dot(step, row(directions, other)) > 0),
        )
        if kept[here] and kept[other] and links[here, ours] < 0 and links[other, theirs] < 0:
            links[here, ours], links[other, theirs] = other, here
    return links


@kernel
def _walk(links: Integers) -> tuple[Integers, Integers]:
    """The chains end to end, and where each starts. Open ones come first, then loops."""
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
