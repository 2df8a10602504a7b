"""The cells of some scans, set upright, with the place that each was seen from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._tables import joined, rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.free_space import FreeSpace, free_space_of
from geoscale.features.described import Features, describe_thinned
from geoscale.features.planes import find_planes
from geoscale.normals.axes import Axes
from geoscale.normals.photograph import Photograph
from geoscale.scene.gravity.frame import upright_axes
from geoscale.scene.gravity.inputs import (
    FEWEST_POINTS,
    SceneLike,
    as_photograph,
    as_placed,
    whole_surface,
)
from geoscale.scene.gravity.interior import MERGED_LEVEL
from geoscale.scene.gravity.vertical import Placed, guess_up, line_of_sight, squared
from geoscale.surface.graph.samples import Samples
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, normalised, scale_of
from geoscale.units import factor_between, unit_after

#: The level whose cells are used, if a scan has a viewpoint: about 130 across a depth frame.
_LEVEL = 12
#: A photograph's normals are integrated on this many pixels along its longer side.
_INTEGRATED = 128
#: Of several scans' cells, about this many are kept.
_MOST_CELLS = 40_000
#: A surface's thickness on either side, as a multiple of its cells' noise.
_PER_NOISE = 3.0
#: Its least thickness, as a share of the scene's height. This takes in skirting boards.
_PER_HEIGHT = 0.01
#: How far a depth camera bends a wall, over the median range.
_CAMERA_BENDS = 0.012
#: The same for a photograph's integrated normals.
_PHOTOGRAPH_BENDS = 0.03
#: Noise grows as the square of the range beyond the median one, to at most this many times.
_MOST_GROWTH = 4.0
#: A point without a sensor was seen from at least this share of the scene's height in front of it.
_STANDOFF = 0.3
#: A plane is sought down to this share of the cells that face about its way.
_LEAST_PLANE = 0.004
#: The most planes of one search.
_MOST_PLANES = 24
#: The most points of a scan that mark its empty space.
_MOST_RAYS = 1_000_000
#: A cell and the ring round it.
_NEIGHBOURS = 9
#: A cell is surrounded by a set of cells if this share of those neighbours belong to it.
_SURROUNDED = 0.8
#: A room is at least this many times as high as a sensor stands.
_PER_EYE_HEIGHT = 1.7
#: A usual room's height, in metres.
USUAL_HEIGHT = 2.6
#: The greatest height of a room whose unit is not known, in metres.
_MOST_HEIGHT = 5.0


class UprightCells(NamedTuple):
    """Small pieces of surface, in upright axes."""

    points: Floats
    normals: Floats
    areas: Floats
    eyes: Floats  #: (n, 3) the way from here to the point is empty
    growths: Floats  #: how many times noisier it is than one at the median range; at least 1

    @property
    def weights(self) -> Floats:
        """Areas, of which the far ones count for less: they may lie beyond a door or a mirror."""
        return self.areas / self.growths

    @property
    def rays(self) -> Floats:
        """The directions in which they were seen."""
        return normalised(self.points - self.eyes)


class ScanFreeSpace(NamedTuple):
    """The space that one scan shows to be empty."""

    space: FreeSpace
    sensor: Sensor
    scan_from_upright: Floats
    scale: float  #: of that transform


@dataclass(frozen=True, eq=False)
class ScannedRoom:
    scans: list[Placed]
    axes: Axes
    #: (4, 4) into the cells' frame, which has z up, x and y along the walls, and its origin near.
    upright_from_scene: Floats
    cells: UprightCells
    spacing: float
    thickness: float  #: of a surface at the median range, on either side
    span: float  #: from the lowest cell to the highest
    sensors: Floats  #: (k, 3) those that are known
    is_measured: bool  #: a photograph's lengths are not

    @property
    def unit(self) -> str | None:
        first = self.scans[0]
        return unit_after(whole_surface(first).unit, scale_of(first.pose))

    @lazy
    def metre(self) -> float:
        """In the scan's unit. If that is not known, it is the power of ten that makes the scan as
        high as a room; and if none does, the scan is taken to be as high as a usual room."""
        lowest = weighted_quantile(self.cells.points[:, 2], self.cells.weights, 0.002)
        eye = np.median(self.sensors[:, 2]) if len(self.sensors) else np.nan
        height = np.fmax(self.span, _PER_EYE_HEIGHT * (eye - lowest))
        power = 10 ** np.floor(np.log10(max(height, 1e-300)))
        is_power = self.is_measured and height < _MOST_HEIGHT * power
        return factor_between("m", self.unit) or float(power if is_power else height / USUAL_HEIGHT)

    @lazy
    def neighbours(self) -> Integers:
        """(n, k) the cells nearest to each."""
        points = self.cells.points
        return KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(points)) + 1))[1]

    @lazy
    def free_spaces(self) -> list[ScanFreeSpace]:
        """Those of the scans whose sensors are known."""
        known = [scan for scan in self.scans if scan.features.viewpoint is not None]
        return [_free_space(scan, self.upright_from_scene) for scan in known]

    def surrounded(self, chosen: Booleans) -> Booleans:
        """Those of some cells that lie amid others of them, as noise and thin lines do not."""
        is_inner = chosen.copy()
        is_inner[chosen] = chosen[self.neighbours[chosen]].mean(axis=1) > _SURROUNDED
        return is_inner

    def margins(self, normal: ArrayLike, cells: UprightCells | None = None) -> Floats:
        """How far each cell may lie from a plane that it is part of. Noise runs along the rays."""
        cells = self.cells if cells is None else cells
        along = np.abs(cells.rays @ np.asarray(normal))
        return self.thickness * np.maximum(cells.growths * along, 1)

    def planes(self, among: Booleans) -> list[tuple[Floats, Floats]]:
        """A point and the normal of each plane among some of the cells, about the largest first."""
        points, normals, *_ = chosen = rows_of(self.cells, among)
        if len(points) < 3:
            return []
        unlinked = np.zeros(len(points) + 1, np.int64), np.zeros(0, np.int32)
        samples = Samples(points, normals, chosen.weights, *unlinked)
        found = find_planes(samples, self.thickness, _LEAST_PLANE, _MOST_PLANES)
        return [(plane.point, plane.normal) for plane in found.planes]

    def points_of(self, scan: Placed) -> UprightCells:
        """All the points of a scan as it was given, as cells without area or normal."""
        points = whole_surface(scan).points
        zeros = np.zeros(points.shape)
        return _cells(scan, points, zeros, zeros[:, 0], self.upright_from_scene, self.span)


def scanned_room(scene: SceneLike, camera: ArrayLike | None) -> ScannedRoom:
    """A photograph's normals are integrated first, and its median depth is then the unit."""
    if (photograph := as_photograph(scene, camera)) is None:
        scans = as_placed(scene, camera)
        axes = squared(guess_up(scans), scans)
    else:
        surface = _integrated(photograph)
        scans = [Placed(describe_thinned(surface, FEWEST_POINTS))]
        axes = upright_axes(photograph)
    samples = [_samples(scan.features) for scan in scans]
    points = np.vstack([apply(s.pose, own.points) for s, own in zip(scans, samples, strict=True)])
    transform = from_parts(axes.rows, -axes.rows @ points.mean(axis=0))
    span = float(np.ptp(np.quantile(apply(transform, points)[:, 2], (0.002, 0.998))))
    parts = [_cells(s, *own[:3], transform, span) for s, own in zip(scans, samples, strict=True)]
    step = -(-len(points) // _MOST_CELLS)
    cells = rows_of(joined(parts), slice(None, None, step))
    noises, spacings = np.transpose([_noise_and_spacing(scan) for scan in scans])
    sensors = [eye for scan in scans if (eye := _eye(scan, transform)) is not None]
    is_camera = all(line_of_sight(scan.features).any() for scan in scans)
    bending = _CAMERA_BENDS * is_camera if photograph is None else _PHOTOGRAPH_BENDS
    usual_range = float(np.median(np.linalg.norm(cells.points - cells.eyes, axis=1)))
    return ScannedRoom(
        scans,
        axes,
        transform,
        cells._replace(areas=step * cells.areas),
        float(np.median(spacings)),
        max(_PER_NOISE * float(np.median(noises)), _PER_HEIGHT * span, bending * usual_range),
        span,
        np.reshape(sensors, (-1, 3)),
        photograph is None,
    )


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _integrated(photograph: Photograph) -> Surface:
    """The range image that its parse shows. Few of its pixels are needed to find the depths."""
    normals, shape = photograph.folded(np.pi), photograph.normals.mask.shape
    step = -(-max(shape) // _INTEGRATED)
    fewer = NormalMap(normals.normals[::step, ::step], "opencv")
    small = fewer.to_surface(photograph.camera / [[step], [step], [1]])
    logs = np.full(fewer.mask.shape, np.nan)
    logs.flat[small.indices] = np.log(small.points[:, 2])
    depth = np.exp(map_coordinates(logs, np.indices(shape) / step, order=1, mode="nearest"))
    return Surface.from_depth(
        depth, photograph.camera, normals=normals, mask=normals.mask, colors=photograph.photo
    )


def _level(features: Features) -> int:
    is_merged = features.viewpoint is None
    return min(MERGED_LEVEL if is_merged else _LEVEL, features.space.finest + 1)


def _samples(features: Features) -> Samples:
    return features.space.cells(_level(features)).samples


def _noise_and_spacing(scan: Placed) -> tuple[float, float]:
    """The noise and the spacing of a scan's cells."""
    level, scale = _level(scan.features), scale_of(scan.pose)
    return scale * scan.features.noise(level), scale * scan.features.space.cells(level).spacing


def _free_space(scan: Placed, upright_from_scene: Floats) -> ScanFreeSpace:
    """From more points than the scan was thinned to, so that narrow gaps show."""
    sensor, thinned = scan.features.viewpoint, scan.features.space.original.samples
    assert sensor is not None
    points = whole_surface(scan).points
    if len(points) > _MOST_RAYS:
        points = points[np.random.default_rng(0).integers(len(points), size=_MOST_RAYS)]
    coarse = free_space_of(thinned, sensor, np.inf)
    squares = 1.0 if sensor.orthographic else np.square(points - sensor.vector).sum(axis=1)
    areas = np.ones(len(points)) * squares * coarse.pixel**2 / 4 * len(thinned.points) / len(points)
    fine = Samples(points, np.array(sensor.towards(points)), areas, *thinned[3:])
    transform = np.linalg.inv(upright_from_scene @ scan.pose)
    return ScanFreeSpace(
        free_space_of(fine, sensor, np.inf), sensor, transform, scale_of(transform)
    )


def _eye(scan: Placed, upright_from_scene: Floats) -> Floats | None:
    eye = scan.features.viewpoint
    if eye is None or eye.orthographic:
        return None
    return apply(upright_from_scene @ scan.pose, eye.vector)


def _cells(
    scan: Placed,
    points: Floats,
    normals: Floats,
    areas: Floats,
    upright_from_scene: Floats,
    span: float,
) -> UprightCells:
    transform, eye = upright_from_scene @ scan.pose, _eye(scan, upright_from_scene)
    points = apply(transform, points)
    normals = normalised(normals @ transform[:3, :3].T)
    areas = areas * scale_of(transform) ** 2
    if eye is None:
        return UprightCells(
            points, normals, areas, points + _STANDOFF * span * normals, np.ones(len(areas))
        )
    usual = np.median(np.square(apply(transform, _samples(scan.features).points) - eye).sum(axis=1))
    growths = np.clip(np.square(points - eye).sum(axis=1) / usual, 1, _MOST_GROWTH)
    return UprightCells(points, normals, areas, np.broadcast_to(eye, points.shape), growths)
