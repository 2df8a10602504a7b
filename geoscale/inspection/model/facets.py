"""The distance to a model's true faces, among those that face a point's way.

`Triangles.feet` takes the nearest flat triangle. This walks the same tree, but passes over the
triangles that face away, and adds how far a curved face bulges from each. With the exact normals n
at the corners p, that is Σ bᵢ bⱼ (pⱼ − pᵢ)·(nⱼ − nᵢ) / 2 over the three edges, at the barycentric
coordinates b. On a cylinder of radius r whose facets turn by θ, about r θ⁴ / 100 is left.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.features.primitives.exact import twin_sides
from geoscale.queries.triangles import Triangles, _box_gap, _Tree, _triangle_offset
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.surface import Surface
from geoscale.surface.vectors import add_times, cross, dot, put, row, sub

#: A facet is passed over if its cosine with a point's direction is below this. It is less than 0
#: for the walls that a sensor grazes, and for noisy normals.
_LEAST_COSINE = -0.2
#: A triangle whose area is below this share of the square of the model's size has no normal.
_DEGENERATE = 1e-15
#: A corner's normal that is further from its facet's than this cosine is singular, as at an apex.
_REGULAR = 0.9
#: A curved edge strays from its chord by at most this many times the bulge of a facet beside it.
_EDGE_PER_BULGE = 1.5
#: A point is over a facet if its offset is along the normal within this cosine.
_SQUARE = 0.9
#: Of two facets whose distances are equal to within this share, the squarer one is taken.
_TIE = 1e-8
#: The fewest points that are worth another thread.
_GRAIN = 2000


class Footings(NamedTuple):
    """The nearest places on a model to some points."""

    distances: Floats  #: (n,), positive outside
    slopes: Floats  #: (n, 3) the unit directions in which the distances grow
    normals: Floats  #: (n, 3) of the model there
    facets: Integers  #: (n,); all 0 if the model is a cloud

    def with_rows(self, rows: Integers, others: "Footings") -> "Footings":
        copy = Footings._make(column.copy() for column in self)
        for column, own in zip(copy, others, strict=True):
            column[rows] = own
        return copy

    def places(self, points: Floats) -> Floats:
        return points - self.distances[:, None] * self.slopes


class Facets:
    """A mesh's triangles, wound outward. Side 3 f + k of facet f starts at its corner k."""

    def __init__(self, mesh: Surface) -> None:
        assert mesh.faces is not None
        vectors = np.cross(*np.diff(mesh.points[mesh.faces], axis=1).swapaxes(0, 1))
        size = np.linalg.norm(np.ptp(mesh.points, axis=0))
        doubled = np.linalg.norm(vectors, axis=1)
        is_kept = doubled > _DEGENERATE * size**2
        faces = mesh.faces[is_kept]
        self.triangles = Triangles.of(mesh.points, faces).as_solid()
        is_turned = np.vecdot(self.triangles.tree.normals, vectors[is_kept]) < 0
        self.vertices = mesh.points
        self.faces = np.where(is_turned[:, None], faces[:, ::-1], faces)
        self.normals = self.triangles.side * self.triangles.tree.normals
        self.areas = doubled[is_kept] / 2
        self.welded = distinct(mesh.points)[1][self.faces]
        self.twins = twin_sides(self.welded)
        #: For each facet, the number of its face in a STEP file.
        self.numbers: Integers | None = None
        self._bulges: Floats = np.zeros((len(faces), 3))
        if "face" in mesh.values and mesh.given_normals is not None:
            self.numbers = mesh.values["face"][self.faces[:, 0]]
            self._bulges = self._bulges_from(mesh.given_normals)
        beside = np.abs(self._bulges).ravel()[self.twins].reshape(-1, 3)
        is_outline = self._is_outline().reshape(-1, 3)
        self._slacks = is_outline * _EDGE_PER_BULGE / 4 * np.maximum(beside, np.abs(self._bulges))
        #: No face is further than this from its facets.
        self.margin = float(np.abs(self._bulges).sum(axis=1).max() / 3 + self._slacks.max())

    def sides(self) -> tuple[Floats, Floats]:
        """The starts and ends (3 m, 3) of the facets' sides."""
        return self.vertices[self.faces.ravel()], self.vertices[np.roll(self.faces, -1, 1).ravel()]

    def _is_outline(self) -> Floats:
        """1 for the sides at which a STEP face ends."""
        if self.numbers is None:
            return np.zeros(len(self.twins))
        return 1.0 * ((self.twins < 0) | (self.numbers.repeat(3) != self.numbers[self.twins // 3]))

    def _bulges_from(self, normals: Floats) -> Floats:
        """(m, 3) four times the height of the true face over the middle of each side."""
        flat = self.triangles.tree.normals[:, None]
        cosines = np.vecdot(normals[self.faces], flat)[..., None]
        own = np.where(np.abs(cosines) > _REGULAR, np.sign(cosines) * normals[self.faces], flat)
        corners = self.vertices[self.faces]
        return np.vecdot(np.roll(corners, -1, 1) - corners, np.roll(own, -1, 1) - own) / 2

    def footings(self, points: Floats, facing: Floats | None = None) -> Footings:
        """`facing` has a unit vector, or zero, towards the side from which each point was seen."""
        triangles = self.triangles
        local = np.ascontiguousarray(points - triangles.origin)
        facing = np.zeros_like(local) if facing is None else triangles.side * facing
        offsets = np.zeros_like(local)
        facets = np.full(len(local), -1)
        corners = np.full(len(local), -1)
        arguments = local, facing, triangles.tree, self._bulges, self._slacks, self.margin
        spread(_nearest_facing, len(local), *arguments, offsets, facets, corners, grain=_GRAIN)
        normals = triangles.tree.normals[facets]
        lengths = np.sqrt(np.vecdot(offsets, offsets))
        heights = np.vecdot(offsets, normals)
        distances = np.copysign(lengths, heights)
        # One facet cannot tell the side of a point that is nearest to its corner; nor of one that
        # is beside it, if the facet across that edge was passed over.
        is_beside = (-heights < _SQUARE * lengths) & (heights < 0) & facing.any(axis=1)
        unsure = np.flatnonzero((corners >= 0) | (is_beside & (lengths > self.margin)))
        sides = triangles.side * triangles.feet(points[unsure]).distances
        distances[unsure] = np.copysign(lengths[unsure], sides)
        # On the surface an offset is only rounding, and has no direction.
        is_off = lengths > _TIE * np.ptp(triangles.tree.boxes[1])
        slopes = np.divide(offsets, distances[:, None], normals.copy(), where=is_off[:, None])
        side = triangles.side
        found = Footings(side * distances, side * slopes, side * normals, facets)
        if len(unmatched := np.flatnonzero(facets < 0)):
            return found.with_rows(unmatched, self.footings(points[unmatched]))
        return found


def spread_along(starts: Floats, ends: Floats, spacing: float) -> tuple[Floats, Integers]:
    """Points on some segments, no further apart than `spacing`, and the segment of each."""
    counts = np.ceil(np.linalg.norm(ends - starts, axis=1) / spacing).astype(int)
    owners = np.arange(len(counts)).repeat(counts)
    steps = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    shares = (steps + 0.5) / counts[owners]
    return starts[owners] + shares[:, None] * (ends - starts)[owners], owners


@kernel
def _nearest_facing(
    start: int,
    stop: int,
    points: Floats,
    facing: Floats,
    tree: _Tree,
    bulges: Floats,
    slacks: Floats,
    margin: float,
    offsets: Floats,
    facets: Integers,
    corners: Integers,
) -> None:
    """Each point's offset from the true face, its facet, and the corner it is nearest or −1."""
    pending = np.empty(64, np.int64)
    gaps = np.empty(64)
    for index in range(start, stop):
        point = row(points, index)
        least = bound = np.inf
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
                facet = tree.leaves[node - len(tree.leaves), slot]
                normal = row(tree.normals, facet)
                height = dot(sub(point, row(tree.corners, 3 * facet)), normal)
                if height * height > bound or dot(normal, row(facing, index)) < _LEAST_COSINE:
                    continue
                offset, corner = _triangle_offset(tree, facet, point, height)
                if margin > 0 and dot(offset, offset) <= bound:
                    offset = _from_true_face(tree, bulges, slacks, facet, point, offset)
                square = dot(offset, offset)
                if square - _TIE * height * height < least:
                    least = square - _TIE * height * height
                    bound = (np.sqrt(square) + margin) ** 2 * (1 + 2 * _TIE)
                    facets[index] = facet
                    corners[index] = corner if square > margin * margin else -1
                    put(offsets, index, offset)


@inner
def _from_true_face(
    tree: _Tree, bulges: Floats, slacks: Floats, facet: int, point: Vector, offset: Vector
) -> Vector:
    """An offset from a facet, less the face's bulge and what a curved outline adds to it."""
    normal = row(tree.normals, facet)
    foot = sub(point, offset)
    a = sub(row(tree.corners, 3 * facet), foot)
    b = sub(row(tree.corners, 3 * facet + 1), foot)
    c = sub(row(tree.corners, 3 * facet + 2), foot)
    u, v, w = dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)
    products = u * v, v * w, w * u
    bulge = slack = 0.0
    for side in range(3):
        bulge += products[side] * bulges[facet, side]
        slack += 4 * products[side] * slacks[facet, side]
    height = dot(offset, normal)
    sideways = add_times(offset, normal, -height)
    scale = 1 / (u + v + w) ** 2
    covered = min(scale * slack / (np.sqrt(dot(sideways, sideways)) + 1e-300), 1.0)
    return add_times(add_times(offset, sideways, -covered), normal, -scale * bulge)
