"""Cutting a mesh into patches along lines that keep away from what matters."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from geoscale._types import Floats, Integers

#: The cut runs between two cores, which reach this share of the way from either end of a patch.
_CORE = 0.3


def adjacency(pairs: Integers, centres: Floats) -> csr_array:
    """The distances between the centres of faces that share an edge."""
    lengths = np.linalg.norm(centres[pairs[0]] - centres[pairs[1]], axis=1) + 1e-300
    one_way = csr_array((lengths, tuple(pairs)), shape=(len(centres),) * 2)
    return csr_array(one_way + one_way.T)


def pieces_of(graph: csr_array, faces: Integers) -> list[Integers]:
    """The connected parts of a set of faces."""
    labels = connected_components(graph[faces][:, faces], directed=False)[1]
    return np.split(faces[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])


def halve(graph: csr_array, faces: Integers, busyness: Floats) -> list[Integers]:
    """Cut a connected set of faces across its length, where `busyness` is low.

    A front runs from either end, fast where the surface is busy and slowly where it is plain, so
    that the two meet on plain ground.
    """
    within = graph[faces][:, faces]
    start = dijkstra(within, indices=0).argmax()
    from_start = dijkstra(within, indices=start)
    from_end = dijkstra(within, indices=from_start.argmax())
    way = from_start / (from_start + from_end)
    slowness = 1 / busyness[faces]
    within.data *= slowness[within.indices] + slowness.repeat(np.diff(within.indptr))
    first, second = (
        dijkstra(within, indices=np.flatnonzero(core), min_only=True)
        for core in (way <= _CORE, way >= 1 - _CORE)
    )
    return pieces_of(graph, faces[first <= second]) + pieces_of(graph, faces[first > second])
