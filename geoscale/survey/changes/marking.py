"""Which samples of one scan are gone in another, and which the other could not see."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from geoscale._tables import middle
from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.features.described import Features
from geoscale.inspection.neighbourhoods import grouped
from geoscale.queries.nearest import FACING
from geoscale.surface.transforms import apply, normalised, scale_of
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.views import View

#: A change is proved by at least this many joined samples, which are wider than the tolerance.
_FEWEST = 10
#: Of the places where a station may have stood, this share must see through some of a change.
_AGREEING = 0.9
#: A sample is linked to so many others, within this many of its own widths.
_AROUND, _BRIDGED = 16, 4.0
#: A plane is a floor or a wall if this share of it is in both scans, or if it is this share of one.
_SHARED, _WALL = 0.1, 0.05
#: Even so it is changed if this many times as many of its samples are gone as are still there.
_MOSTLY = 3.0
#: A change takes in all the unseen surface that hangs on it, if together they have less than this
#: many times its area. Otherwise it spreads by this share of its own width.
_WHOLE, _SPREAD = 12.0, 0.5
#: Without free space, a point covers a plane if it is within 25° (this cosine) of straight over it.
_OVER = 0.9


class Laid(NamedTuple):
    """One scan's samples on another scan. Lengths are in the other's units."""

    own: Epoch
    other: Epoch
    points: Floats
    normals: Floats
    widths: Floats  #: of the samples
    usual_width: float
    gaps: Floats  #: to the other's surface
    is_parallel: Booleans  #: to that surface, on either side
    is_over: Booleans  #: that surface, and not beyond its border

    @classmethod
    def of(cls, own: Epoch, other: Epoch, other_from_own: Floats) -> "Laid":
        points = apply(other_from_own, own.samples.points)
        normals = normalised(own.samples.normals @ other_from_own[:3, :3].T)
        widths, is_stray = np.sqrt(own.samples.areas), own.samples.areas == 0
        widths[is_stray] = widths[~is_stray][own.discs.tree.query(own.samples.points[is_stray])[1]]
        widths *= scale_of(other_from_own)
        feet = other.discs.feet(points)
        is_parallel = np.abs(np.vecdot(normals, feet.normals)) > FACING
        is_over, gaps = (feet.slopes == feet.normals).all(axis=1), np.abs(feet.distances)
        return cls(own, other, points, normals, widths, middle(widths), gaps, is_parallel, is_over)

    def limits(self, tolerance: float) -> Floats:
        """A sensor's errors grow with range, as the width of its samples does."""
        return tolerance * np.maximum(self.widths / self.usual_width, 1.0)

    def is_matched(self, tolerance: float) -> Booleans:
        return (self.gaps < self.limits(tolerance)) & self.is_parallel


class Marks(NamedTuple):
    pieces: list[Integers]  #: the samples of each changed thing
    unseen: Booleans


def marked(ours: Laid, theirs: Laid, tolerance: float, noise: float, scale: float) -> Marks:
    """`theirs` is the other scan on this one, and `scale` the other's units to one of this one's.

    Samples match within `noise`, and prove a change only beyond `tolerance`.
    """
    matched, is_far = ours.is_matched(noise), ours.gaps > ours.limits(tolerance)
    suspects = np.flatnonzero(is_far & (ours.own.samples.areas > 0))
    proved = np.zeros(len(matched), bool)
    for views in ours.other.views:
        proved |= _seen_through(ours, suspects, views, tolerance)
    is_blind = not ours.other.views and not ours.other.is_whole
    if is_blind:
        suspects = suspects[_covering(ours, suspects, theirs, noise / scale)]
    if not ours.other.views:
        for piece in _pieces(ours, suspects):
            proved[piece] = _is_large(ours, piece, tolerance)
    fixed = _on_fixed_planes(ours.own.features, matched, proved)
    if is_blind:
        proved &= ~fixed
    changed = _spread(ours, proved, matched, fixed)
    return Marks(_pieces(ours, np.flatnonzero(changed)), ~changed & is_far)


def _seen_through(ours: Laid, suspects: Integers, views: list[View], tolerance: float) -> Booleans:
    """The pieces that a station saw through, wherever it stood."""
    points, limits = ours.points[suspects], ours.limits(tolerance)[suspects]
    clear = np.zeros((len(views), len(ours.points)), bool)
    for row, view in zip(clear, views, strict=True):
        row[suspects] = view.clearances(points) > limits
    proved = np.zeros(len(ours.points), bool)
    for piece in _pieces(ours, np.flatnonzero(clear[0])):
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
    lengths, ends = KDTree(points).query(points, range(2, _AROUND + 2), workers=thread_count())
    starts, columns = np.nonzero(lengths < _BRIDGED * widths[:, None])
    entries = lengths[starts, columns], (starts, ends[starts, columns])
    return csr_array(entries, shape=(len(members),) * 2)


def _pieces(laid: Laid, members: Integers) -> list[Integers]:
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
    for number, piece in enumerate(_pieces(laid, np.flatnonzero(proved)), 1):
        numbers[piece] = number
    owners = np.where(sources < 0, numbers[members], numbers[members[sources.clip(0)]])
    own, claimed = np.bincount(numbers, areas), np.bincount(owners, areas[members])
    reaches = np.where(claimed < _WHOLE * own, np.inf, _SPREAD * np.sqrt(own))
    changed = proved.copy()
    changed[members] |= (owners > 0) & (lengths < reaches[owners])
    return changed
