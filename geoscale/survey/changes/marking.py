"""Which samples of one scan lie where the other saw empty space: the things that came or went."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from geoscale._tables import middle
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.features.described import Features
from geoscale.inspection.neighbourhoods import grouped
from geoscale.queries.nearest import FACING
from geoscale.surface.graph.neighbours import MOST_NEIGHBOURS, nearest_points, tree_of
from geoscale.surface.transforms import apply
from geoscale.survey.changes.displacement import Gaps
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.views import DepthView

#: A change is proved by at least this many joined samples, which are wider than the tolerance.
_FEWEST = 10
#: Of the places where a station may have stood, this share must see through some of a change.
_AGREEING = 0.9
#: A sample is linked to its neighbours within this many of its own widths.
_BRIDGED = 4.0
#: A plane is a floor or a wall if this share of it is in both scans.
_SHARED = 0.1
#: It is one too if it has this share of its scan's area.
_WALL = 0.05
#: Even so it is changed if this many times as many of its samples are gone as are still there.
_MOSTLY = 3.0
#: A change takes in all the unseen surface that hangs on it, if together they have less than this
#: many times its area.
_WHOLE = 12.0
#: Otherwise it spreads by this share of its own width.
_SPREAD = 0.5
#: Without free space, a point covers a plane if it is within 25° (this cosine) of straight over it.
_OVER = 0.9


class Laid(NamedTuple):
    """One scan's samples, in the frame of another scan."""

    own: Epoch
    other: Epoch
    other_from_own: Floats
    points: Floats
    widths: Floats  #: of the samples
    usual_width: float
    gaps: Floats  #: to the other's surface
    is_parallel: Booleans  #: to that surface, on either side

    @classmethod
    def of(
        cls, own: Epoch, other: Epoch, other_from_own: Floats, along: Gaps, is_displaced: Booleans
    ) -> "Laid":
        """Samples that lie on the other's surface, or were displaced, keep their gap `along`."""
        points = apply(other_from_own, own.samples.points)
        widths = np.sqrt(own.samples.areas)[own.smoothed.stand_ins]
        gaps, is_parallel = np.abs(along.heights.values), np.ones(len(points), bool)
        rest = np.flatnonzero(~is_displaced & ~(gaps < widths) | (own.samples.areas == 0))
        if len(rest):
            feet = other.discs.feet(points[rest])
            normals = own.samples.normals[rest] @ other_from_own[:3, :3].T
            gaps[rest] = np.abs(feet.distances)
            is_parallel[rest] = np.abs(np.vecdot(normals, feet.normals)) > FACING
        return cls(own, other, other_from_own, points, widths, middle(widths), gaps, is_parallel)

    def limits(self, tolerance: float) -> Floats:
        """A sensor's errors grow with range, as the width of its samples does."""
        return tolerance * np.maximum(self.widths / self.usual_width, 1.0)

    def is_matched(self, tolerance: float) -> Booleans:
        return (self.gaps < self.limits(tolerance)) & self.is_parallel


def marked(ours: Laid, theirs: Laid, tolerance: float, noise: float, known: Booleans) -> Booleans:
    """The samples of the things that only this scan has, beside those that are `known` to be.

    `theirs` is the other scan on this one. Samples match within `noise`, and prove a change only
    beyond `tolerance`.
    """
    matched, is_far = ours.is_matched(noise), ours.gaps > ours.limits(tolerance)
    suspects = np.flatnonzero(is_far & ~known & (ours.own.samples.areas > 0))
    proved = np.zeros(len(matched), bool)
    if all(len(piece) < _FEWEST for piece in pieces_of(ours, suspects)):
        return proved
    for views in ours.other.views:
        proved |= _seen_through(ours, suspects, views, tolerance)
    is_blind = not ours.other.views and not ours.other.is_whole
    if is_blind:
        suspects = suspects[_covering(ours, suspects, theirs, noise)]
    if not ours.other.views:
        for piece in pieces_of(ours, suspects):
            proved[piece] = _is_large(ours, piece, tolerance)
    if not proved.any():
        return proved
    fixed = _on_fixed_planes(ours.own.features, matched, proved)
    if is_blind:
        proved &= ~fixed
    return _spread(ours, proved, matched, fixed)


def _seen_through(
    ours: Laid, suspects: Integers, views: list[DepthView], tolerance: float
) -> Booleans:
    """The pieces that a station saw through, wherever it stood."""
    points, limits = ours.points[suspects], ours.limits(tolerance)[suspects]
    clear = np.zeros((len(views), len(ours.points)), bool)
    for row, view in zip(clear, views, strict=True):
        row[suspects] = view.clearances(points) > limits
    proved = np.zeros(len(ours.points), bool)
    for piece in pieces_of(ours, np.flatnonzero(clear[0])):
        if _is_large(ours, piece, tolerance) and views[0].resolves(ours.points[piece]):
            proved[piece] = np.mean(clear[:, piece].any(axis=1)) >= _AGREEING
    return proved


def _is_large(laid: Laid, piece: Integers, tolerance: float) -> bool:
    width = np.linalg.norm(laid.widths[piece])
    limit = tolerance * max(middle(laid.widths[piece]) / laid.usual_width, 1.0)
    return bool(len(piece) >= _FEWEST and width > limit)


def _covering(ours: Laid, suspects: Integers, theirs: Laid, tolerance: float) -> Booleans:
    """Which points stand over a piece of floor or wall that only the other scan has.

    This stands in for free space where the other scan has no viewpoint, as a merged cloud has none.
    """
    other, matched = ours.other, theirs.is_matched(tolerance)
    is_bare = _on_fixed_planes(other.features, matched, ~matched) & (theirs.gaps > tolerance)
    gaps, nearest = other.discs.tree.query(ours.points[suspects])
    nearest = np.flatnonzero(other.samples.areas)[nearest]
    arms = ours.points[suspects] - other.samples.points[nearest]
    is_over = np.abs(np.vecdot(arms, other.samples.normals[nearest])) > _OVER * gaps
    return is_bare[nearest] & is_over


def _links(laid: Laid, members: Integers) -> csr_array:
    """The lengths of links among some samples. They bridge the gaps that a slant leaves."""
    points, widths = laid.points[members], laid.widths[members]
    tree = tree_of(points)
    ends = nearest_points(tree, tree, min(MOST_NEIGHBOURS, len(points)))[:, 1:]
    arms = [points[column] - tree.points for column in ends.T]
    lengths = np.sqrt([np.vecdot(each, each) for each in arms]).reshape(ends.T.shape).T
    rows, columns = np.nonzero(lengths < _BRIDGED * widths[tree.numbers, None])
    entries = lengths[rows, columns], (tree.numbers[rows], ends[rows, columns])
    return csr_array(entries, shape=(len(members),) * 2)


def pieces_of(laid: Laid, members: Integers) -> list[Integers]:
    """Some samples, sorted into the pieces that hang together."""
    if not len(members):
        return []
    labels = connected_components(_links(laid, members), directed=False)[1]
    return [members[piece] for piece in grouped(labels)]


def _on_fixed_planes(scan: Features, matched: Booleans, gone: Booleans) -> Booleans:
    """The samples of floors and walls, which a change does not spread over."""
    points, normals, areas, *_ = scan.space.original.samples
    fixed = np.zeros(len(points), bool)
    for plane in scan.planes(min(FINE_LEVEL, scan.space.finest)).planes:
        held = plane.holds(points, normals)
        is_shared = matched[held].sum() > _SHARED * held.sum()
        is_wall = is_shared or areas[held].sum() > _WALL * areas.sum()
        if is_wall and gone[held].sum() <= _MOSTLY * matched[held].sum():
            thickness = max(plane.thickness, 3 * scan.space.noise)
            fixed |= plane._replace(thickness=thickness).holds(points, normals, -1.0)
    return fixed


def _spread(laid: Laid, proved: Booleans, matched: Booleans, fixed: Booleans) -> Booleans:
    """A thing is changed as a whole: each other sample goes with the nearest that is decided."""
    if not proved.any():
        return proved
    members = np.flatnonzero(proved | ~fixed)
    links, is_matched = _links(laid, members), matched[members]
    # A thing's foot matches the floor by chance, but its neighbours do not.
    is_same = is_matched & (2 * (links.sign() @ is_matched) >= np.diff(links.indptr))
    decided = np.flatnonzero(proved[members] | is_same)
    lengths, _, sources = dijkstra(
        links, directed=False, indices=decided, return_predecessors=True, min_only=True
    )
    numbers, areas = np.zeros(len(proved), int), laid.widths**2
    for number, piece in enumerate(pieces_of(laid, np.flatnonzero(proved)), 1):
        numbers[piece] = number
    owners = np.where(sources < 0, numbers[members], numbers[members[sources.clip(0)]])
    own, claimed = np.bincount(numbers, areas), np.bincount(owners, areas[members])
    reaches = np.where(claimed < _WHOLE * own, np.inf, _SPREAD * np.sqrt(own))
    changed = proved.copy()
    changed[members] |= (owners > 0) & (lengths < reaches[owners])
    return changed
