"""The faces of a CAD mesh, whose corners lie on its planes, cylinders, cones and spheres.

`search` works on samples and allows for noise. Here a facet belongs to a shape only if its corners
lie on it but for rounding, which also parts a slot's round end from the wall that it is tangent to.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from geoscale._tables import some
from geoscale._types import Booleans, Floats, Integers
from geoscale.features.primitives.shapes import UnboundedShape
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised

#: A corner lies on a shape within this share of the largest coordinate: six significant digits.
_ROUNDING = 5e-6
#: Two facets are coplanar within this angle, in radians, if they are wide.
_COPLANAR = 1e-4
#: Rounding tilts a narrow facet by more, but it is taken to do so by no more than this.
_MOST_TILT = 2e-3
#: Facets of a curved face meet at a cosine above this: a circle has 12 sides or more.
_SMOOTH = 0.85
#: A facet looks the way of its shape within this cosine.
_FACING = 0.95
#: The fewest flats of a cylinder. Any two fit one.
_FEWEST = 4
#: The search for cylinders in one smooth piece ends after this many seeds in a row have failed.
_PATIENCE = 40
#: A piece may hold cylinders if it has fewer flats than this for each facet.
_RULED = 0.97
#: The cosines of a cone's facets with its axis differ from their mean by less than this.
_CONICAL = 0.02
#: A flat among curved faces is a plane if it is this many times as large as its mean neighbour.
_LARGER = 4.0
#: The most corners that a shape is fitted to.
_POINTS = 300
#: A shape whose radius is above this many times its size is a plane, or a free form.
_FLATTEST = 50.0


class Cone(NamedTuple):
    centre: Floats  #: a point of the axis
    axis: Floats
    radius: float  #: at `centre`; negative if the normals face the axis
    taper: float  #: the growth of that radius along the axis

    @property
    def kind(self) -> str:
        return "cone"

    def offsets(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's height (n,) over the cone, and the cone's normal (n, 3) under it."""
        heights, normals = UnboundedShape(*self[:3]).offsets(points)
        cosine = 1 / np.hypot(1, self.taper)
        heights = heights - self.taper * ((points - self.centre) @ self.axis)
        return cosine * heights, cosine * (normals - self.taper * self.axis)


FaceShape: TypeAlias = UnboundedShape | Cone


class MeshFaces(NamedTuple):
    labels: Integers  #: each facet's face
    shapes: list[FaceShape | None]  #: each face's; None for a free form


def twin_sides(welded: Integers) -> Integers:
    """For each side of triangles (m, 3), the one other side along its edge, or −1.

    Side 3 f + k of triangle f starts at its corner k.
    """
    starts = welded.ravel().astype(np.int64)
    ends = np.roll(welded, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (welded.max() + 1) + np.maximum(starts, ends)
    _, edges, counts = np.unique(keys, return_inverse=True, return_counts=True)
    own = np.arange(len(keys))
    return np.where(counts[edges] == 2, np.bincount(edges, own).astype(int)[edges] - own, -1)


def mesh_faces(
    corners: Floats, normals: Floats, twins: Integers, numbers: Integers | None = None
) -> MeshFaces:
    """From facets (m, 3, 3), their outward normals and their `twin_sides`.

    `numbers` has each facet's face, if a CAD file gave them. The halves of a bore become one face.
    """
    mesh = _Facets(corners, normals, twins)
    faces = mesh.found_faces() if numbers is None else mesh.numbered_faces(numbers)
    labels = np.empty(len(corners), int)
    for label, (members, _) in enumerate(faces):
        labels[members] = label
    return MeshFaces(labels, [shape for _, shape in faces])


_Face: TypeAlias = tuple[Integers, FaceShape | None]


class _Facets:
    def __init__(self, corners: Floats, normals: Floats, twins: Integers) -> None:
        self.corners = corners
        self.normals = normals
        self.rounding = _ROUNDING * np.abs(corners).max()
        edges = np.roll(corners, -1, axis=1) - corners
        self.areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
        sides = np.flatnonzero(twins >= 0)
        self.ours, self.theirs = sides // 3, twins[sides] // 3
        self.is_smooth = np.vecdot(normals[self.ours], normals[self.theirs]) > _SMOOTH
        self.smooth = self._links(self.is_smooth)
        widths = 2 * self.areas / np.linalg.norm(edges, axis=2).max(axis=1)
        tilts = self.rounding / 10 / np.minimum(widths[self.ours], widths[self.theirs])
        angles = np.linalg.norm(normals[self.ours] - normals[self.theirs], axis=1)
        is_flat = angles < tilts.clip(_COPLANAR, _MOST_TILT)
        #: Each facet's flat: the facets that are joined in one plane.
        self.flats = connected_components(self._links(is_flat), directed=False)[1]

    def _links(self, is_kept: Booleans) -> csr_array:
        ends = self.ours[is_kept], self.theirs[is_kept]
        return csr_array((is_kept[is_kept], ends), shape=(len(self.areas),) * 2)

    def _pieces(self, members: Integers) -> list[Integers]:
        """The groups of some facets that are joined smoothly."""
        labels = connected_components(self.smooth[members][:, members], directed=False)[1]
        return [members[each] for each in grouped(labels)]

    def numbered_faces(self, numbers: Integers) -> list[_Face]:
        groups = grouped(numbers)
        labels = np.unique(numbers, return_inverse=True)[1]
        shapes = [self._shape_of(members) for members in groups]
        pairs = np.column_stack([labels[self.ours], labels[self.theirs]])[self.is_smooth]
        pairs = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
        is_same = [
            (shape := shapes[a]) is not None and self._holds(shape, groups[b]).all()
            for a, b in pairs
        ]
        ends = tuple(pairs[np.array(is_same, bool)].T)
        links = csr_array((np.ones(len(ends[0]), bool), ends), shape=(len(groups),) * 2)
        merged = grouped(connected_components(links, directed=False)[1])
        return [(np.concatenate([groups[k] for k in own]), shapes[own[0]]) for own in merged]

    def found_faces(self) -> list[_Face]:
        faces = list[_Face]()
        for piece in self._pieces(np.arange(len(self.areas))):
            if (shape := self._shape_of(piece)) is not None:
                faces.append((piece, shape))
                continue
            cylinders, rest = self._cylinders(piece)
            planes, rest = self._planes(rest)
            faces += cylinders + planes
            faces += [(each, self._shape_of(each)) for each in self._pieces(rest)]
        return faces

    def _cylinders(self, members: Integers) -> tuple[list[_Face], Integers]:
        """Those among some facets, each grown from a few flats; and the facets that are left."""
        found = list[_Face]()
        is_free = np.zeros(len(self.areas), bool)
        is_free[members] = True
        # A cylinder's facets come in flats of two. A scanned mesh has hardly any such.
        is_ruled = len(np.unique(self.flats[members])) < _RULED * len(members)
        patience = _PATIENCE * is_ruled
        for seed in some(members, len(members)):
            if not patience:
                break
            if is_free[seed]:
                face = self._cylinder_from(seed, np.flatnonzero(is_free))
                patience = patience - 1 if face is None else _PATIENCE
                if face is not None:
                    found.append(face)
                    is_free[face[0]] = False
        return found, np.flatnonzero(is_free)

    def _cylinder_from(self, seed: int, free: Integers) -> _Face | None:
        start = int(np.searchsorted(free, seed))
        order = free[breadth_first_order(self.smooth[free][:, free], start, False, False)]
        firsts = np.sort(np.unique(self.flats[order[:_POINTS]], return_index=True)[1])
        if len(firsts) < _FEWEST:
            return None
        members = order[: firsts[_FEWEST - 1] + 1]
        shape = self._cylinder(members)
        if shape is None or not self._holds(shape, members).all():
            return None
        while True:
            held = free[self._holds(shape, free)]
            # A flat with a corner that is off the cylinder is a plane that is tangent to it.
            held = held[~np.isin(self.flats[held], self.flats[np.setdiff1d(free, held)])]
            grown = next((each for each in self._pieces(held) if seed in each), held[:0])
            if len(grown) <= len(members):
                is_enough = len(np.unique(self.flats[grown])) >= _FEWEST
                return (grown, shape) if is_enough else None
            members = grown
            shape = shape.fitted(self._points(members))

    def _planes(self, members: Integers) -> tuple[list[_Face], Integers]:
        """The flats among some facets that are far larger than their neighbours there."""
        areas = np.bincount(self.flats, self.areas)
        is_among = np.isin(self.ours, members) & np.isin(self.theirs, members) & self.is_smooth
        ours, theirs = self.flats[self.ours[is_among]], self.flats[self.theirs[is_among]]
        is_other = ours != theirs
        sums = np.bincount(ours[is_other], areas[theirs[is_other]], len(areas))
        is_plane = areas * np.bincount(ours[is_other], None, len(areas)) >= _LARGER * sums
        flat = members[is_plane[self.flats[members]]]
        planes = [flat[each] for each in grouped(self.flats[flat])]
        return [(each, self._plane(each)) for each in planes], np.setdiff1d(members, flat)

    def _shape_of(self, members: Integers) -> FaceShape | None:
        """The simplest shape that holds all of some facets."""
        plane = self._plane(members)
        flats = len(np.unique(self.flats[members]))
        if flats == 1 or self._holds(plane, members).all():
            return plane
        for fit in (self._cylinder, self._cone, self._sphere) if flats >= _FEWEST else ():
            if (shape := fit(members)) is not None and self._holds(shape, members).all():
                return shape
        return None

    def _holds(self, shape: FaceShape, members: Integers) -> Booleans:
        corners = self.corners[members]
        heights = shape.offsets(corners.reshape(-1, 3))[0].reshape(-1, 3)
        is_facing = np.vecdot(shape.offsets(corners.mean(axis=1))[1], self.normals[members])
        is_sliver = self.areas[members] < self.rounding * np.ptp(corners, axis=1).max(axis=1)
        is_on = np.abs(heights).max(axis=1) < self.rounding
        return np.asarray(is_on & ((is_facing > _FACING) | is_sliver))

    def _points(self, members: Integers) -> Floats:
        return self.corners[some(members, _POINTS // 3)].reshape(-1, 3)

    def _plane(self, members: Integers) -> UnboundedShape:
        areas = self.areas[members]
        centre = np.average(self.corners[members].mean(axis=1), axis=0, weights=areas)
        return UnboundedShape(centre, normalised(areas @ self.normals[members]), np.inf)

    def _round(self, members: Integers, axis: Floats) -> UnboundedShape | None:
        """A rough cylinder about an axis, or a sphere if that is zero: |p|² is linear in p."""
        points = self._points(members)
        mean = points.mean(axis=0)
        along = (points - mean) @ axis
        arms = points - mean - np.outer(along, axis)
        columns = np.column_stack([2 * arms, np.ones(len(arms)), along, along**2])
        offset = np.linalg.lstsq(columns, np.vecdot(arms, arms), rcond=1e-9)[0][:3]
        offset -= axis * (offset @ axis)
        radius = float(np.linalg.norm(arms - offset, axis=1).mean())
        if not self.rounding < radius < _FLATTEST * np.ptp(points, axis=0).max():
            return None
        shape = UnboundedShape(mean + offset, axis, radius)
        outward = shape.offsets(self.corners[members].mean(axis=1))[1]
        side = np.sign(self.areas[members] @ np.vecdot(outward, self.normals[members]))
        return shape._replace(radius=float(side * radius)) if side else None

    def _least_axis(self, members: Integers, about: Floats) -> Floats:
        arms = self.normals[members] - about
        return np.linalg.eigh((self.areas[members, None] * arms).T @ arms)[1][:, 0]

    def _cylinder(self, members: Integers) -> UnboundedShape | None:
        rough = self._round(members, self._least_axis(members, np.zeros(3)))
        return rough and rough.fitted(self._points(members))

    def _sphere(self, members: Integers) -> UnboundedShape | None:
        return self._round(members, np.zeros(3))

    def _cone(self, members: Integers) -> Cone | None:
        """Its normals lie on a circle about its axis."""
        mean = np.average(self.normals[members], axis=0, weights=self.areas[members])
        axis = self._least_axis(members, mean)
        cosines = self.normals[members] @ axis
        is_conical = (
            np.average(np.abs(cosines - mean @ axis), weights=self.areas[members]) < _CONICAL
        )
        if not is_conical or (rough := self._round(members, axis)) is None:
            return None
        points, across = self._points(members), tangent_frames(axis)[:2]
        taper = -(mean @ axis) / np.sqrt(np.maximum(1 - (mean @ axis) ** 2, _COPLANAR))

        def cone(x: Floats) -> Cone:
            centre = rough.centre + rough.radius * x[:2] @ across
            turned = normalised(axis + x[2:4] @ across)
            return Cone(centre, turned, rough.radius * (1 + x[4]), taper + x[5])

        def heights(x: Floats) -> Floats:
            return cone(x).offsets(points)[0]

        return cone(least_squares(heights, np.zeros(6), method="lm", max_nfev=100).x)


def grouped(labels: Integers) -> list[Integers]:
    """The places of each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
