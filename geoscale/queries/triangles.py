"""The exact nearest point of a mesh, and the side of it that a point is on.

Triangles are kept in a balanced tree of boxes. Open3D and libigl have such trees too, but the one
is 900 MB and the other's wheel holds code under the GPL.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._compiled import inner, kernel, lazy
from geoscale._tables import sums_by
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.graph.mesh import joined_faces, wound_outward
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import add_times, cross, dot, put, row, squared_distance, sub

#: A leaf of the tree has at most this many triangles.
_LEAF = 8
#: A sliver gets a box for each piece of it that is this many times as long as it is wide.
_SLENDER = 4.0
#: The most further boxes for all slivers together.
_MOST_PIECES = 30_000
#: Of triangles whose distances are equal to within this share, the one that a point faces most
#: squarely knows its side. That holds at an edge whether or not the two are joined.
_TIE = 1e-8
#: A mesh is inside out if it fills this share of the view from in front of its faces.
_ENCLOSED = 0.85
#: The places from which that view is measured.
_PLACES = 15
#: How far each is above a face, as a share of the mesh's size.
_ABOVE = 1e-4
#: Points are taken by the cells of a grid with so many to a side. Neighbours then meet the same
#: boxes one after another, which halves the time.
_CELLS = 40
#: The fewest points that are worth another thread.
_GRAIN = 2000


class Feet(NamedTuple):
    """The nearest places on a surface to some points."""

    distances: Floats  #: (n,), positive outside
    slopes: Floats  #: (n, 3) the unit directions in which the distances grow
    normals: Floats  #: (n, 3) of the surface there


class _Tree(NamedTuple):
    """Node 1 is the root, and node i has the children 2i and 2i + 1."""

    boxes: Floats  #: (nodes, 6): the least coordinates, then the greatest
    leaves: Integers  #: (nodes / 2, k) the triangles of the last half of the nodes
    corners: Floats  #: (3 m, 3)
    normals: Floats  #: (m, 3)


@dataclass(frozen=True, eq=False)
class Triangles:
    """A mesh, ready for queries. Its sides are those of `wound_outward`, but for cavities."""

    origin: Floats  #: the tree's, so that map coordinates lose no precision
    tree: _Tree
    side: float = 1.0  #: −1 if it has been turned inside out

    @classmethod
    def of(cls, vertices: Floats, faces: Integers) -> "Triangles":
        return cls.as_wound(vertices, _with_cavities(vertices, faces))

    @classmethod
    def as_wound(cls, vertices: Floats, faces: Integers) -> "Triangles":
        origin = vertices[faces[:, 0]].mean(axis=0)
        corners = (vertices - origin)[faces]
        normals = normalised(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)))
        corners, normals = corners[normals.any(axis=1)], normals[normals.any(axis=1)]
        return cls(origin, _Tree(*_hierarchy(*_boxes(corners)), corners.reshape(-1, 3), normals))

    def distances(self, points: Floats, reach: float) -> Floats:
        """Without a sign, and `reach` for a point that is further, which takes less time."""
        offsets = self._offsets(points, reach)[0]
        return np.minimum(np.sqrt(np.vecdot(offsets, offsets)), reach)

    def feet(self, points: Floats) -> Feet:
        offsets, faces, corners = self._offsets(points, np.inf)
        normals = self.tree.normals[faces]
        heights = np.vecdot(offsets, normals)
        if len(at_corners := np.flatnonzero(corners >= 0)):
            around = self._corner_normals[3 * faces[at_corners] + corners[at_corners]]
            heights[at_corners] = np.vecdot(offsets[at_corners], around)
        distances = np.copysign(np.sqrt(np.vecdot(offsets, offsets)), heights)
        # On the surface an offset is only rounding, and has no direction.
        is_off = np.abs(distances) > _TIE * self._size
        slopes = np.divide(offsets, distances[:, None], normals.copy(), where=is_off[:, None])
        return Feet(self.side * distances, self.side * slopes, self.side * normals)

    def _offsets(self, points: Floats, reach: float) -> tuple[Floats, Integers, Integers]:
        local = np.ascontiguousarray(points - self.origin)
        cells = ((local - self.tree.boxes[1, :3]) * (_CELLS / self._size)).clip(0, _CELLS - 1)
        keys = np.ravel_multi_index(tuple(cells.astype(int).T), (_CELLS,) * 3)
        order = np.argsort(keys.astype(np.uint16), kind="stable")
        offsets = np.full_like(local, reach)
        faces, corners = np.empty((2, len(local)), np.int64)
        arguments = order, local, self.tree, reach, offsets, faces, corners
        spread(_nearest, len(local), *arguments, grain=_GRAIN)
        return offsets, faces, corners

    def as_solid(self, eye: Floats | None = None) -> "Triangles":
        """Turned outward if it nearly encloses what it faces, unless `eye` is in there too.

        That mends a solid that is inside out and has too many holes or cracks to count as closed.
        """
        corners = self.tree.corners.reshape(-1, 3, 3)
        vectors = np.cross(*np.diff(corners, axis=1).swapaxes(0, 1))
        if np.vdot(vectors, corners.mean(axis=1) - self.tree.corners.mean(axis=0)) >= 0:
            return self
        ends = np.cumsum(np.linalg.norm(vectors, axis=1))
        faces = np.searchsorted(ends, (np.arange(_PLACES) + 0.5) * ends[-1] / _PLACES)
        places = corners[faces].mean(axis=1) + _ABOVE * self._size * self.tree.normals[faces]
        if np.median([_winding_number(corners, place) for place in places]) > -_ENCLOSED:
            return self
        is_room = eye is not None and _winding_number(corners, eye - self.origin) < -0.5
        return self if is_room else replace(self, side=-1.0)

    @property
    def _size(self) -> float:
        return float(np.linalg.norm(self.tree.boxes[1, 3:] - self.tree.boxes[1, :3]))

    @lazy
    def _corner_normals(self) -> Floats:
        """(3 m, 3) the normals around each corner, summed by angle (Bærentzen and Aanæs 2005)."""
        corners = self.tree.corners.reshape(-1, 3, 3)
        edges = normalised(np.roll(corners, -1, axis=1) - corners)
        angles = np.arccos(np.clip(-np.vecdot(edges, np.roll(edges, 1, axis=1)), -1, 1))
        welded = distinct(self.tree.corners)[1]
        weighted = angles[..., None] * self.tree.normals[:, None]
        return sums_by(welded, weighted.reshape(-1, 3))[welded]


def _with_cavities(vertices: Floats, faces: Integers) -> Integers:
    """`wound_outward`, except that a shell stays as it is wound against a body that holds it."""
    wound = wound_outward(vertices, faces)
    is_turned = wound[:, 0] != faces[:, 0]
    if is_turned.all() or not is_turned.any():
        return wound
    pairs = joined_faces(vertices, faces)[0]
    links = csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(faces),) * 2)
    pieces = connected_components(links, directed=False)[1]
    is_turned = np.bincount(pieces, is_turned) > np.bincount(pieces) / 2
    outermost = pieces[vertices[faces, 0].max(axis=1).argmax()]
    is_opposed = (is_turned != is_turned[outermost])[pieces]
    if not is_opposed.any():
        return wound
    bodies = Triangles.as_wound(vertices, wound[~is_opposed])
    is_outside = bodies.feet(vertices[faces[is_opposed]].mean(axis=1)).distances >= 0
    is_held = np.bincount(pieces[is_opposed], is_outside, pieces.max() + 1) == 0
    return np.where((is_opposed & is_held[pieces])[:, None], wound[:, ::-1], wound)


def _winding_number(corners: Floats, point: Floats) -> float:
    """The signed share of the sphere around a point that triangles fill: 1 within a solid."""
    a, b, c = normalised(corners - point).swapaxes(0, 1)
    below = 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a)
    return float(np.arctan2(np.vecdot(a, np.cross(b, c)), below).sum() / (2 * np.pi))


def _boxes(corners: Floats) -> tuple[Floats, Integers]:
    """Boxes (k, 6) that cover triangles, and the triangle of each.

    One box round a slanting sliver would be mostly empty, and CAD models are full of slivers.
    """
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    lengths = np.sqrt(np.vecdot(opposite, opposite))
    own = np.arange(len(corners))
    longest, first = lengths.max(axis=1), lengths.argmax(axis=1)
    widths = np.linalg.norm(np.cross(opposite[:, 0], opposite[:, 1]), axis=1) / longest
    counts = np.ceil(longest / np.maximum(_SLENDER * widths, longest.sum() / _MOST_PIECES))
    faces = own.repeat(counts.astype(int))
    apex, left, right = (corners[own, (first + k) % 3][faces] for k in range(3))
    numbers = np.arange(len(faces)) - (np.cumsum(counts) - counts)[faces]
    start, end = (((numbers + k) / counts[faces])[:, None] for k in (0, 1))
    # A piece lies between two cuts that are square to the longest edge.
    peak = (np.vecdot(apex - left, right - left) / longest[faces] ** 2).clip(1e-9, 1 - 1e-9)[
        :, None
    ]
    places = [left + share * (right - left) for share in (start, end)]
    for share in (start, end, peak.clip(start, end)):
        rising = share / peak
        falling = (1 - share) / (1 - peak)
        foot = np.where(share < peak, left, right)
        places.append(foot + np.minimum(rising, falling) * (apex - foot))
    return np.hstack([np.min(places, axis=0), np.max(places, axis=0)]), faces


def _hierarchy(boxes: Floats, faces: Integers) -> tuple[Floats, Integers]:
    """Halve the boxes along their widest axis, a level at a time. Some repeat, to fill the tree."""
    depth = max(int(np.ceil(np.log2(len(boxes) / _LEAF))), 1)
    slots = -(-len(boxes) // 2**depth) * 2**depth
    order = np.arange(slots) * len(boxes) // slots
    middles = np.ascontiguousarray((boxes[:, :3] + boxes[:, 3:]).T)
    for level in range(depth):
        order = order.reshape(2**level, -1)
        widest = np.ptp(middles[:, order[:, :: 1 + order.shape[1] // 64]], axis=2).argmax(axis=0)
        halved = np.argpartition(middles[widest[:, None], order], order.shape[1] // 2)
        order = np.take_along_axis(order, halved, axis=1)
    order = order.reshape(2**depth, -1)
    nodes = np.zeros((2 ** (depth + 1), 6))
    members = boxes[order]
    for level in range(depth, -1, -1):
        own = nodes[2**level : 2 ** (level + 1)]
        own[:, :3], own[:, 3:] = members[..., :3].min(axis=1), members[..., 3:].max(axis=1)
        members = own.reshape(-1, min(2, len(own)), 6)
    return nodes, faces[order]


@kernel
def _nearest(
    start: int,
    stop: int,
    order: Integers,
    points: Floats,
    tree: _Tree,
    reach: float,
    offsets: Floats,
    faces: Integers,
    corners: Integers,
) -> None:
    """Each point's offset from the mesh, its triangle, and the corner that it is nearest or −1."""
    pending, gaps = np.empty(64, np.int64), np.empty(64)
    for index in order[start:stop]:
        point, least, bound = row(points, index), reach * reach, reach * reach
        pending[0], gaps[0], count = 1, 0.0, 1
        while count:
            count -= 1
            node, gap = pending[count], gaps[count]
            while node < len(tree.leaves) and gap <= bound:
                left = _box_gap(tree.boxes, 2 * node, point)
                right = _box_gap(tree.boxes, 2 * node + 1, point)
                node, gap = 2 * node + (right < left), min(left, right)
                pending[count], gaps[count] = node ^ 1, max(left, right)
                count += gaps[count] <= bound
            for slot in range(tree.leaves.shape[1] if gap <= bound else 0):
                face = tree.leaves[node - len(tree.leaves), slot]
                height = dot(sub(point, row(tree.corners, 3 * face)), row(tree.normals, face))
                if height * height > bound:
                    continue
                offset, corner = _triangle_offset(tree, face, point, height)
                square = dot(offset, offset)
                if square - _TIE * height * height < least:
                    least, bound = square - _TIE * height * height, square * (1 + 2 * _TIE)
                    faces[index], corners[index] = face, corner
                    put(offsets, index, offset)


@inner
def _box_gap(boxes: Floats, node: int, point: Vector) -> float:
    """The squared distance to a box."""
    x = max(boxes[node, 0] - point[0], point[0] - boxes[node, 3], 0.0)
    y = max(boxes[node, 1] - point[1], point[1] - boxes[node, 4], 0.0)
    z = max(boxes[node, 2] - point[2], point[2] - boxes[node, 5], 0.0)
    return x * x + y * y + z * z


@inner
def _triangle_offset(tree: _Tree, face: int, point: Vector, height: float) -> tuple[Vector, int]:
    """From the plane, unless the point is beyond an edge; then from the nearest such edge."""
    normal = row(tree.normals, face)
    nearest, least, corner = add_times(point, normal, -height), np.inf, -1
    for first in range(3):
        second = first + 1 if first < 2 else 0
        start = row(tree.corners, 3 * face + first)
        edge, offset = sub(row(tree.corners, 3 * face + second), start), sub(point, start)
        if dot(cross(edge, offset), normal) < 0:
            share = dot(offset, edge) / dot(edge, edge)
            on_edge = add_times(start, edge, min(max(share, 0.0), 1.0))
            if squared_distance(on_edge, point) < least:
                nearest, least = on_edge, squared_distance(on_edge, point)
                corner = first if share <= 0 else second if share >= 1 else -1
    return sub(point, nearest), corner
