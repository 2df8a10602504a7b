"""Where a scan that does not say so was seen from.

From its true viewpoint no part of a scan hides another, the shadows lie exactly behind the things
that cast them, the surface faces the eye, and the points thin out with distance. The cost of a
viewpoint has a term for each.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.queries.visibility import columns_of, looks_from
from geoscale.surface.graph.orientation import agreeing_signs
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import normalised

#: The first viewpoints lie on spheres: each radius, in the scan's RMS radius, and their number.
_SHELLS = (0.2, 8), (0.6, 24), (1.3, 50), (2.5, 50), (7.0, 30)
#: Rounds of the local search. Each halves the step unless it finds a better viewpoint.
_ROUNDS = 7
#: The weights of open borders, facing and thinning out, against 1 for the hidden share.
_WEIGHTS = np.array([1.0, 0.5, -0.35, 0.4])
#: The weight of convexity in choosing a side: a scan that bulges is of an object, seen from
#: outside.
_CONVEXITY = 0.22
#: A viewpoint from which more than this share of the scan is hidden is not the scan's.
_MOST_HIDDEN = 0.25
#: The side is certain if the other one costs this much more.
_CERTAIN = 0.06
#: A cell's link to the viewpoint, where it faces it squarely, against 1 for a link to a neighbour.
_PULL = 0.6
#: The variance of the logarithm of the samples' areas that irregular sampling alone gives.
_IRREGULAR = 0.05
#: A station's room is as concave as a whole object is from within. But the station's points thin
#: out with range, which explains this much of that variance or more...
_BY_RANGE = 0.5
#: ...and then counts this much against a side from which nothing sees it all.
_STATION = 0.25


class Viewpoints(NamedTuple):
    """The best viewpoint on the likelier side of a surface, and the best on its other side."""

    front: Floats | None  #: (3,); None if the surface is not one-to-one from there
    back: Floats | None
    certain: bool  #: whether the back is ruled out
    signs: Floats  #: (n,) ±1, which turn the cells' normals to the front


def find_viewpoints(cells: Samples, sample_areas: Floats) -> Viewpoints:
    """From about 2,000 cells, and the area of one original sample in each."""
    centre, axes, radius = _frame(cells.points)
    local = cells._replace(
        points=(cells.points - centre) @ axes.T / radius,
        normals=cells.normals @ axes.T,
        areas=cells.areas / radius**2,
    )
    sparseness = np.log(sample_areas / sample_areas.mean())
    eyes = np.vstack([size * sphere_points(count) for size, count in _SHELLS])
    terms_of = partial(_terms, columns_of(local), sparseness)
    costs = terms_of(eyes) @ _WEIGHTS
    sides = np.sign(eyes @ local.normals.T - np.einsum("ij,ij->i", local.points, local.normals))
    opposite = sides @ sides[costs.argmin()] < 0
    starts = [costs.argmin(), np.where(opposite, costs, np.inf).argmin()]
    best, terms = _descended(terms_of, eyes[starts])
    signs = [_signs_towards(local, eye) for eye in best]
    if not opposite.any() or signs[0] @ signs[1] > 0:
        # The surface surrounds the best viewpoint, and nothing sees all of its other side.
        signs[1], terms[1] = -signs[0], (1.0, *terms[0, 1:])
    seen = terms[:, 0] < _MOST_HIDDEN
    explained = -np.expm1(terms[0, 3]) * (sparseness.var() + _IRREGULAR)
    against_whole = _STATION * min(explained / _BY_RANGE, 1.0) ** 2
    totals = np.where(seen, terms @ _WEIGHTS, terms[0] @ _WEIGHTS + _CERTAIN + against_whole)
    totals -= _CONVEXITY * np.array([convexity(local, each) for each in signs])
    front, back = np.argsort(totals, kind="stable")
    places = [
        centre + radius * eye @ axes if ok else None for eye, ok in zip(best, seen, strict=True)
    ]
    if places[front] is None:
        return Viewpoints(None, places[back], False, np.ones(len(cells.areas)))
    certain = bool(totals[back] - totals[front] > _CERTAIN)
    return Viewpoints(places[front], places[back], certain, signs[front])


def _frame(points: Floats) -> tuple[Floats, Floats, float]:
    """The centre, principal axes and RMS radius, so that the search moves with the scan."""
    arms = points - (centre := points.mean(axis=0))
    variances, axes = np.linalg.eigh(arms.T @ arms / len(arms))
    along = arms @ axes
    skews = np.einsum("ij,ij,ij->j", along, along, along)
    return centre, (axes * np.copysign(1.0, skews)).T, float(np.sqrt(variances.sum()))


def _descended(terms_of: Callable[[Floats], Floats], eyes: Floats) -> tuple[Floats, Floats]:
    """Better viewpoints near some, by a pattern search, and their terms."""
    moves = np.vstack([np.eye(3), -np.eye(3)])
    each = np.arange(len(eyes))
    steps = 0.15 + 0.25 * np.linalg.norm(eyes, axis=1)
    terms = terms_of(eyes)
    for _ in range(_ROUNDS):
        tried = eyes[:, None] + steps[:, None, None] * moves
        tried_terms = terms_of(tried.reshape(-1, 3)).reshape(*tried.shape[:2], -1)
        best = (tried_terms @ _WEIGHTS).argmin(axis=1)
        better = tried_terms[each, best] @ _WEIGHTS < terms @ _WEIGHTS
        eyes = np.where(better[:, None], tried[each, best], eyes)
        terms = np.where(better[:, None], tried_terms[each, best], terms)
        steps = np.where(better, steps, steps / 2)
    return eyes, terms


def _terms(columns: Floats, sparseness: Floats, eyes: Floats) -> Floats:
    """(eyes, 4): the hidden share, the open borders, the mean cosine, and the thinning out."""
    # A sample's area grows at most with the square of its range. The last term is the logarithm
    # of the share of the areas' variance that this leaves unexplained.
    points = columns[:3, ::4].astype(float)
    observed = sparseness[::4] - sparseness[::4].mean()
    squares = np.square(points).sum(axis=0) - 2 * eyes @ points
    expected = np.log(np.maximum(squares + np.square(eyes).sum(axis=1)[:, None], 1e-12))
    expected -= expected.mean(axis=1, keepdims=True)
    products, energies = expected @ observed, np.einsum("ij,ij->i", expected, expected)
    slopes = (products / (energies + 1e-12)).clip(0, 1)
    variance = observed @ observed / len(observed)
    left = variance + slopes * (slopes * energies - 2 * products) / len(observed)
    thinning = np.log((left + _IRREGULAR) / (variance + _IRREGULAR))
    return np.column_stack([looks_from(eyes, columns), thinning])


def _signs_towards(cells: Samples, eye: Floats) -> Floats:
    """Cells turn to the eye, but those that it sees edge-on follow their neighbours."""
    return signs_pulled(cells, np.einsum("ij,ij->i", cells.normals, normalised(eye - cells.points)))


def signs_pulled(cells: Samples, leanings: Floats) -> Floats:
    """±1 for each cell, by its own leaning from −1 to 1 and by its neighbours."""
    count, pulls = len(cells.areas), _PULL * leanings
    ours = cells.normals.repeat(np.diff(cells.offsets), axis=0)
    cosines = np.einsum("ij,ij->i", ours, cells.normals.take(cells.neighbours, axis=0)).clip(0)
    # What they lean towards is one more node, which is linked to all the cells.
    values = np.append(np.insert(cosines * cosines * cosines, cells.offsets[1:], pulls), pulls)
    ends = np.append(np.insert(cells.neighbours, cells.offsets[1:], count), np.arange(count))
    offsets = np.append(cells.offsets + np.arange(count + 1), len(ends))
    signs = agreeing_signs(csr_array((values, ends, offsets), shape=(count + 1, count + 1)))[0]
    return signs[:-1] * signs[-1]


def convexity(cells: Samples, signs: Floats) -> float:
    """The share of the links that are convex, less the share that are concave."""

    def steps(values: Floats) -> Floats:
        return values.take(cells.neighbours, axis=0) - values.repeat(np.diff(cells.offsets), axis=0)

    along = normalised(steps(cells.points))
    turns = np.einsum("ij,ij->i", steps(cells.normals * signs[:, None]), along)
    return float(np.tanh(turns / 0.05).sum() / max(len(turns), 1))
