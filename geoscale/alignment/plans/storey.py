"""A mesh of one storey's empty rooms, known by its shape: upright walls between level faces.

Its walls may be sheets or solids, and wound either way, so every face counts from both sides.
"""

from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats
from geoscale.features.described import Features
from geoscale.queries.triangles import Triangles
from geoscale.surface.frames import tangent_frames
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, normalised

#: A mesh is judged on so many points.
_POINTS = 600
#: Its axis is the normal of one of so many of them.
_AXES = 100
#: A face is level or upright within this many radians (1°).
_TRUE = 0.017
#: At most this share of the area is aslant, or level and far from floor and ceiling as sills are.
_OTHER = 0.025
#: In storeys: how far from the mesh's ends a floor or a ceiling may be.
_SLAB = 0.25
#: The least share of the area that is upright.
_LEAST_WALLS = 0.1
#: Faces lie in one plane if their normals and their offsets, in storeys, round to the same.
_ROUNDING = 0.01
#: In square storeys: the least area of a plane that a scan's wall is laid on.
_LEAST_WALL = 0.1
#: A floor or a ceiling has at least this share of the largest level plane's area.
_LEAST_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Storey:
    """In its upright frame the mesh runs from z = −½ to z = ½. Either end may be the floor."""

    surface: Surface
    upright_from_mesh: Floats

    @property
    def height(self) -> float:
        return 1 / float(np.linalg.norm(self.upright_from_mesh[2, :3]))

    @lazy
    def triangles(self) -> Triangles:
        assert self.surface.faces is not None
        return Triangles.of(apply(self.upright_from_mesh, self.surface.points), self.surface.faces)

    @lazy
    def _planes(self) -> tuple[Floats, Floats]:
        """(k, 4) the normal and the offset of each, from both sides; and its area."""
        corners = self.triangles.tree.corners.reshape(-1, 3, 3)
        normals = self.triangles.tree.normals
        areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1) / 2
        offsets = np.vecdot(corners[:, 0] + self.triangles.origin, normals)
        planes = np.column_stack([normals, offsets])
        planes = np.vstack([planes, -planes])
        keys = np.round(planes / _ROUNDING).astype(np.int64)
        _, first, owners = np.unique(keys, return_index=True, return_inverse=True, axis=0)
        return planes[first], np.bincount(owners, np.tile(areas, 2)).astype(float)

    @lazy
    def walls(self) -> Floats:
        """(k, 4) the normal and the offset of each upright plane."""
        planes, areas = self._planes
        return planes[(np.abs(planes[:, 2]) < _TRUE) & (areas > _LEAST_WALL)]

    @lazy
    def _ends(self) -> tuple[Floats, Floats]:
        """The planes that may be a floor or a ceiling, which face inward; and their areas."""
        planes, areas = self._planes
        is_end = (np.abs(planes[:, 2]) > np.cos(_TRUE)) & (planes[:, 3] < _SLAB - 0.5)
        return planes[is_end], areas[is_end]

    @lazy
    def levels(self) -> Floats:
        """(k, 4) those of them that are large enough."""
        planes, areas = self._ends
        return planes[areas > _LEAST_LEVEL * areas.max(initial=0)]

    @property
    def has_both_ends(self) -> bool:
        """Whether its height is known to be the rooms'. Walls may end where a scan of them did."""
        return len(set(np.sign(self.levels[:, 2]))) == 2

    @property
    def up(self) -> int:
        """1 if its z is likely to be up, −1 if down, and 0 if nothing tells.

        A ceiling is left out more often than a floor, and a plan drawn along z has z up.
        """
        planes, areas = self._ends
        lower, upper = (areas[sign * planes[:, 2] > 0].max(initial=0) for sign in (1, -1))
        if min(lower, upper) < max(lower, upper) / 2:
            return 1 if lower > upper else -1
        along = self.height * self.upright_from_mesh[2, 2]
        return int(np.sign(along)) if abs(along) > np.cos(_TRUE) else 0

    @lazy
    def _corners(self) -> Floats:
        """(m, 3, 3) of its faces, as they were wound."""
        return apply(self.upright_from_mesh, self.surface.points)[self.surface.faces]

    @lazy
    def is_solid(self) -> bool:
        """Whether it is wound outward, as solid walls are, and as a part or a bin is too."""
        return bool(np.linalg.det(self._corners).sum() > 0)

    def may_hold(self, eyes: Floats) -> Booleans:
        """Which sensors (..., 3) may be in a room. Open sheets may be only some of its walls."""
        reach = np.full(3, np.inf)
        if self.is_solid:
            reach = np.abs(self._corners).max(axis=(0, 1))
        elif self.has_both_ends:
            reach[2] = 0.5
        return np.all(np.abs(eyes) < reach, axis=-1)


def as_storey(mesh: Features) -> Storey | None:
    """None for any other surface, which is told in a fraction of a millisecond."""
    if mesh.surface.faces is None or mesh.surface.sensor is not None:
        return None
    return mesh.cached(("storey",), lambda: _storey(mesh))


def _storey(mesh: Features) -> Storey | None:
    points, normals, _ = mesh.original_points(_POINTS)
    axes = normals[:: _POINTS // _AXES]
    cosines, heights = np.abs(axes @ normals.T), axes @ (points - points[0]).T
    is_level, is_upright = cosines > np.cos(_TRUE), cosines < _TRUE
    spans = np.ptp(heights, axis=1, keepdims=True)
    middles = heights.min(axis=1, keepdims=True) + spans / 2
    is_at_end = np.abs(heights - middles) >= (0.5 - _SLAB) * spans
    fits = np.mean(is_upright | (is_level & is_at_end), axis=1) > 1 - _OTHER
    fits &= is_upright.mean(axis=1) > _LEAST_WALLS
    if not fits.any():
        return None
    # A plain box fits along all three axes, and is a room along its shortest.
    axis = axes[np.argmin(np.where(fits, spans[:, 0], np.inf))]
    rotation = normalised(tangent_frames(axis))
    turned = (mesh.space.original.samples.points - points[0]) @ rotation.T
    low, high = turned.min(axis=0), turned.max(axis=0)
    linear = rotation / (high - low)[2]
    middle = points[0] + (low + high) / 2 @ rotation
    return Storey(mesh.surface, from_parts(linear, -linear @ middle))
