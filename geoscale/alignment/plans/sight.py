"""A scan's lines of sight in a plan: what lies on the plan, in front of it, and behind it.

Lengths are in storeys.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.plans.storey import Storey
from geoscale.features.described import Features
from geoscale.features.planes import find_planes
from geoscale.queries.nearest import even_points
from geoscale.queries.rays import first_hits
from geoscale.surface.transforms import apply, from_parts, inverted, normalised

#: A pose is judged on so many cells.
_CELLS = 2500
#: They are of this level.
_LEVEL = 9
#: Facts about the whole scan are read off so many points.
_FEW = 500
#: A cell is on the plan within this gap...
_GAP = 0.012
#: ...and this share of its range, as a depth camera bends walls.
_BENDING = 0.008
#: It is off the plan beyond this many times as much.
_OFF = 2.5
#: Cells beyond this range count by their solid angle: they may lie outside a window.
_FAR = 2.0
#: A cell without a viewpoint was seen from at least this far in front of it.
_STANDOFF = 0.25
#: An inferred viewpoint may lie beyond a wall, so only this last share of its rays counts.
_SURE = 0.7
#: That of merged scans may lie above the ceiling, so its rays count only within this height of the
#: storey's middle.
_SURE_HEIGHT = 0.35
#: A scan of a room is at least this wide.
_SMALLEST = 0.5
#: Its median range is at most this.
_FURTHEST = 5.0
#: The least share of the area that counts as a plane.
_LEAST_PLANE = 0.007
#: The most planes that are sought.
_MOST_PLANES = 24
#: A cell faces the plan's way within 45° (this cosine).
_FACING = 0.7
#: A plane bounds a scan if at most this share of it lies behind.
STRAY = 0.03
#: A cell lies behind a plane from this depth.
THICK = 0.1
#: A span joins two cells of one plane that are about so far apart.
_SPAN = 0.25


class SightCells(NamedTuple):
    points: Floats
    normals: Floats
    eyes: Floats  #: the way from here to the point is empty
    slacks: Floats  #: how far each may be from the plan, and lie on it
    labels: Integers  #: the plane of each, or −1


class Hits(NamedTuple):
    """Where the rays of some cells first meet the plan, in its upright frame."""

    points: Floats  #: of the cells
    gaps: Floats  #: how far in front of the face each is; ∞ if there is none
    normals: Floats  #: of the face
    crossings: Floats  #: where the ray meets it
    shadows: Floats  #: the share of the cell's area that it covers there, if it is behind; or 0
    is_facing: Booleans
    is_on: Booleans
    is_near: Booleans
    is_in_front: Booleans


@dataclass(frozen=True, eq=False)
class Sight:
    """A scan in a frame of its own, which is scaled to the storey. Poses are upright from own."""

    scan: Features
    storey: Storey
    scale: float  #: the plan's units to one of the scan's
    own_from_scan: Floats
    cells: SightCells  #: some of its own, spread evenly
    area: float  #: that each of those stands for
    planes: Floats  #: (k, 4) the normal and the offset of each of its planes

    def fewer(self, count: int) -> SightCells:
        return rows_of(self.cells, slice(None, None, _CELLS // count))

    @lazy
    def heights(self) -> Floats:
        """(k, n) of the cells over the planes."""
        return self.planes[:, :3] @ self.cells.points.T - self.planes[:, 3:]

    @lazy
    def is_outermost(self) -> Booleans:
        """(n,) whether each cell is of a plane that has nothing behind it, as a wall has."""
        return np.append(np.mean(self.heights < -THICK, axis=1) < STRAY, False)[self.cells.labels]

    @lazy
    def spans(self) -> Integers:
        """(m, 2) cells of one plane, with more of that plane midway between them."""
        points, normals, *_, labels = self.cells
        ways = normalised(np.cross(normals, np.random.default_rng(0).normal(size=points.shape)))
        aims = points + _SPAN * np.multiply.outer((0.5, 1), ways)
        gaps, found = KDTree(points).query(aims)
        is_joined = np.all((gaps < _SPAN / 5) & (labels[found] == labels), axis=0) & (labels >= 0)
        return np.column_stack([np.flatnonzero(is_joined), found[1, is_joined]])

    @lazy
    def up(self) -> Floats:
        """(3,) by the habit of its frame: −y in a camera's, and z in any other."""
        sensor, points = self.scan.surface.sensor, self.scan.original_points(_FEW).points
        is_camera = sensor is not None and not sensor.vector.any() and (points[:, 2] > 0).all()
        return np.array([0.0, -1.0, 0.0] if is_camera else [0.0, 0.0, 1.0])

    def mesh_from_scan(self, pose: Floats) -> Floats:
        return inverted(self.storey.upright_from_mesh) @ pose @ self.own_from_scan

    def is_from_within(self, poses: Floats) -> Booleans:
        """Whether each of some poses (..., 4, 4) may put the scan's viewpoint in a room."""
        viewpoint = self.scan.viewpoint
        if viewpoint is None or viewpoint.orthographic:
            return np.full(poses.shape[:-2], not self.storey.is_solid)
        eye = self.own_from_scan @ np.append(viewpoint.vector, 1)
        return self.storey.may_hold(poses[..., :3, :] @ eye)

    def hits(self, poses: Floats, cells: SightCells) -> Hits:
        """Under a pose, or under each of several (n, 4, 4)."""
        turns, shifts = poses[..., :3, :3].mT, poses[..., None, :3, 3]
        points, rays = cells.points @ turns + shifts, (cells.points - cells.eyes) @ turns
        if self.scan.surface.sensor is None:
            room = _SURE_HEIGHT + points[..., 2] * np.sign(rays[..., 2])
            rays *= np.clip(room / (np.abs(rays[..., 2]) + 1e-9), 0.1, 1)[..., None]
        eyes, turned = points - rays, cells.normals @ turns
        runs, normals = first_hits(self.storey.triangles, eyes.reshape(-1, 3), rays.reshape(-1, 3))
        runs, normals = runs.reshape(rays.shape[:-1]), normals.reshape(rays.shape)
        is_met, depths = runs < np.inf, -np.vecdot(rays, normals)
        runs = np.where(is_met, runs, 1.0)
        gaps = np.where(is_met, (runs - 1) * depths, np.inf)
        shadows = runs**2 * np.abs(np.vecdot(rays, turned)) / (depths + 1e-9)
        is_facing = np.vecdot(turned, normals) > _FACING
        return Hits(
            points,
            gaps,
            normals,
            eyes + runs[..., None] * rays,
            np.minimum(shadows, 1) * (gaps < -_OFF * cells.slacks),
            is_facing,
            is_facing & (np.abs(gaps) < cells.slacks),
            is_facing & (np.abs(gaps) < _OFF * cells.slacks),
            gaps > _OFF * cells.slacks,
        )


def sights_of(scan: Features, storey: Storey, scale: float) -> list[Sight]:
    """One for each side that the scan may have been seen from.

    There are none if it is too small for a room, or was taken from too far off to be of one.
    """
    shrink = scale / storey.height
    # By count and not by area, since a few points far off stand for much of it.
    points = scan.surface.points[:: 1 + len(scan.surface.points) // _FEW]
    if shrink * scan.space.size < _SMALLEST:
        return []
    if scan.surface.sensor is not None and np.median(_ranges(scan, points, shrink)) > _FURTHEST:
        return []
    sides = [scan] if scan.sided else [scan, scan.inside_out]
    return [_sight(each, storey, scale) for each in sides]


def _sight(scan: Features, storey: Storey, scale: float) -> Sight:
    shrink = scale / storey.height
    level = min(_LEVEL, scan.space.finest + 2)
    samples, viewpoint = scan.space.cells(level).samples, scan.viewpoint
    ranges = _ranges(scan, samples.points, shrink)
    towards = samples.normals if viewpoint is None else viewpoint.towards(samples.points)
    transform = from_parts(shrink * np.eye(3), -shrink * samples.points.mean(axis=0))
    points, slacks = apply(transform, samples.points), _GAP + _BENDING * np.maximum(ranges, 1)
    areas = samples.areas * shrink**2 / np.maximum(ranges / _FAR, 1) ** 2
    samples = samples._replace(points=points, areas=areas)
    planes, labels = find_planes(samples, float(np.median(slacks)), _LEAST_PLANE, _MOST_PLANES)
    cells = SightCells(points, samples.normals, points + ranges[:, None] * towards, slacks, labels)
    rows = np.reshape([[*each.normal, each.point @ each.normal] for each in planes], (-1, 4))
    even = rows_of(cells, even_points(samples, _CELLS).indices)
    return Sight(scan, storey, scale, transform, even, areas.sum() / _CELLS, rows)


def _ranges(scan: Features, points: Floats, shrink: float) -> Floats:
    """How far the way from each point towards its viewpoint is known to be empty."""
    if scan.viewpoint is None or scan.viewpoint.orthographic:
        return np.full(len(points), _STANDOFF)
    share = _SURE if scan.surface.sensor is None else 1.0
    return share * shrink * np.linalg.norm(points - scan.viewpoint.vector, axis=1)
