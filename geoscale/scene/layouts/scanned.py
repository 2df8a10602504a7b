"""The cells of some scans, set upright, with the place that each was seen from."""

from dataclasses import dataclass, field, replace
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
from geoscale.scene.gravity.density import dense_areas, dense_level, dense_size, nearness_of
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
_USUAL_HEIGHT = 2.6
#: The greatest height of a room whose unit is not known, in metres, with the ground seen outside.
_MOST_HEIGHT = 7.0
#: A cell whose nearness is less than this is left out of the scene's height.
_FAR_OFF = 0.25
#: Over the scene's height: the depth and the width of the patches in which a wall's copies meet.
_PATCH = 0.12, 0.05
#: An inferred viewpoint is taken for a sensor if it is at the origin within this share of the size.
_AT_ORIGIN = 0.1


class UprightCells(NamedTuple):
    """Small pieces of surface, in upright axes."""

    points: Floats
    normals: Floats
    areas: Floats
    eyes: Floats  #: (n, 3) the way from here to the point is empty
    growths: Floats  #: how many times noisier it is than one at the median range; at least 1
    nearness: Floats  #: 1, or less for one that is far from its sensor

    @property
    def weights(self) -> Floats:
        """Areas, of which the far ones count for less: they may lie beyond a door or a mirror."""
        return self.areas * self.nearness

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
    metre: float  #: in the scan's unit; if that is not known, as its height suggests
    error: float  #: the standard deviation of a surface's place, at the median range
    #: For each class that a photograph tells, the chance (n,) that each cell is of it.
    chances: dict[str, Floats] = field(default_factory=dict)

    @property
    def unit(self) -> str | None:
        first = self.scans[0]
        return unit_after(whole_surface(first).unit, scale_of(first.pose))

    def in_metres(self) -> "ScannedRoom":
        """Its cells and sensors in metres. Its scans and its transform no longer go with them."""
        cells, shrink = self.cells, 1 / self.metre
        points, eyes, areas = shrink * cells.points, shrink * cells.eyes, shrink**2 * cells.areas
        return replace(
            self,
            cells=cells._replace(points=points, eyes=eyes, areas=areas),
            spacing=shrink * self.spacing,
            thickness=shrink * self.thickness,
            span=shrink * self.span,
            sensors=shrink * self.sensors,
            metre=1.0,
            error=shrink * self.error,
        )

    @property
    def is_by_camera(self) -> bool:
        """Only a depth camera's noise grows with the range."""
        return bool(len(self.sensors) and self.cells.growths.max() > 1)

    @lazy
    def height_range(self) -> tuple[float, float]:
        return _height_range(self.cells)

    @lazy
    def pitch(self) -> float:
        """The spacing of the cells that are kept, had they been of one scan."""
        return float(np.sqrt(np.median(self.cells.areas)))

    @lazy
    def _rays(self) -> Floats:
        return self.cells.rays

    def chance_of(self, *names: str) -> Floats:
        """(n,) that each cell is of one of some classes, by its photograph; 0 if there is none."""
        known = (self.chances[name] for name in names if name in self.chances)
        return sum(known, np.zeros(len(self.cells.areas)))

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
        growths = (self.cells if cells is None else cells).growths
        if not len(growths) or growths.max() == 1:
            return np.full(len(growths), self.thickness)
        rays = self._rays if cells is None or cells is self.cells else cells.rays
        return self.thickness * np.maximum(growths * np.abs(rays @ np.asarray(normal)), 1)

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
        return _cells(scan, points, zeros, zeros[:, 0], self.upright_from_scene)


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
    transform = from_parts(axes.rows, -axes.rows @ np.median(points, axis=0))
    parts = [_cells(s, *own[:3], transform) for s, own in zip(scans, samples, strict=True)]
    step = -(-len(points) // _MOST_CELLS)
    cells = rows_of(joined(parts), slice(None, None, step))
    sensors = np.reshape([e for scan in scans if (e := _eye(scan, transform)) is not None], (-1, 3))
    # Of many fragments, one or two may seem to be seen from their origins.
    sensors = sensors if 2 * len(sensors) >= len(scans) else sensors[:0]
    lowest, highest = _height_range(cells)
    span = max(highest - lowest, 1e-300)
    cells = _stood_off(cells._replace(areas=step * cells.areas), span)
    noises, spacings = np.transpose([_noise_and_spacing(scan) for scan in scans])
    is_camera = len(sensors) > 0 and all(line_of_sight(scan.features).any() for scan in scans)
    bending = _CAMERA_BENDS * is_camera if photograph is None else _PHOTOGRAPH_BENDS
    usual_range = float(np.median(np.linalg.norm(cells.points - cells.eyes, axis=1)))
    noise = max(float(np.median(noises)), _wall_scatter(cells, span))
    eye = np.median(sensors[:, 2]) if len(sensors) else lowest
    unit = unit_after(whole_surface(scans[0]).unit, scale_of(scans[0].pose))
    height = max(span, _PER_EYE_HEIGHT * float(eye - lowest))
    return ScannedRoom(
        scans,
        axes,
        transform,
        cells,
        float(np.median(spacings)),
        max(_PER_NOISE * noise, _PER_HEIGHT * span, bending * usual_range),
        span,
        sensors,
        factor_between("m", unit) or _metre(height, is_measured=photograph is None),
        max(noise, bending * usual_range / _PER_NOISE),
    )


def _metre(height: float, is_measured: bool) -> float:
    """A power of ten, if one makes this the height of a room. Otherwise it is a usual room's."""
    power = 10 ** np.floor(np.log10(height))
    return float(power if is_measured and height < _MOST_HEIGHT * power else height / _USUAL_HEIGHT)


def _height_range(cells: UprightCells) -> tuple[float, float]:
    """The lowest and the highest z, without the far view from a window."""
    weights = cells.weights * (cells.nearness > _FAR_OFF)
    weights = weights if weights.any() else cells.weights
    lowest, highest = (weighted_quantile(cells.points[:, 2], weights, q) for q in (0.002, 0.998))
    return lowest, highest


def _wall_scatter(cells: UprightCells, span: float) -> float:
    """How far the copies of a wall stray from their mean, where several scans of it were merged."""
    axes = np.abs(cells.normals).argmax(axis=1)
    chosen = np.flatnonzero((axes < 2) & (np.abs(cells.normals).max(axis=1) > 0.9))
    points, axes = cells.points[chosen] / span, axes[chosen]
    depths, places = points[np.arange(len(axes)), axes], points[np.arange(len(axes)), 1 - axes]
    sides = 2 * axes + (cells.normals[chosen, axes] > 0)
    bins = np.column_stack(
        [sides, depths // _PATCH[0], places // _PATCH[1], points[:, 2] // _PATCH[1]]
    )
    keys = bins.astype(np.int64) @ (1, 1 << 3, 1 << 23, 1 << 43)
    _, owners, counts = np.unique(keys, return_inverse=True, return_counts=True)
    squares = np.bincount(owners, (depths - (np.bincount(owners, depths) / counts)[owners]) ** 2)
    variances = squares[counts > 2] / (counts[counts > 2] - 1)
    return span * float(np.sqrt(np.median(variances))) if len(variances) else 0.0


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
    level = MERGED_LEVEL if _known_sensor(features) is None else _LEVEL
    return min(dense_level(features.space, level), features.space.finest + 1)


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
    eye = _known_sensor(scan.features)
    return None if eye is None else apply(upright_from_scene @ scan.pose, eye)


def _known_sensor(features: Features) -> Floats | None:
    """Merged scans may look like one view, but no sensor stood there and no rays came from it."""
    eye = features.viewpoint
    if eye is None or eye.orthographic:
        return None
    if features.surface.sensor is not None:
        return eye.vector
    is_at_origin = np.linalg.norm(eye.vector) < _AT_ORIGIN * dense_size(features.space)
    return eye.vector if is_at_origin else None


def _cells(
    scan: Placed, points: Floats, normals: Floats, areas: Floats, upright_from_scene: Floats
) -> UprightCells:
    """Without a sensor, a cell's eye is the cell itself, and it is far if its points are sparse."""
    transform = upright_from_scene @ scan.pose
    space, sensor = scan.features.space, _known_sensor(scan.features)
    ones: Floats = np.ones(len(areas))
    nearness = ones
    if sensor is not None:
        nearness = nearness_of(space, points, sensor)
    elif areas.any():
        nearness = dense_areas(space, _level(scan.features)) / (areas + 1e-300)
    points = apply(transform, points)
    normals = normalised(normals @ transform[:3, :3].T)
    areas = areas * scale_of(transform) ** 2
    if sensor is None:
        return UprightCells(points, normals, areas, points, ones, nearness)
    eye = apply(transform, sensor)
    squares = np.square(points - eye).sum(axis=1) + 1e-300
    usual = np.median(np.square(apply(transform, _samples(scan.features).points) - eye).sum(axis=1))
    is_camera = line_of_sight(scan.features).any()
    growths = np.clip(squares / usual, 1, _MOST_GROWTH if is_camera else 1)
    return UprightCells(
        points, normals, areas, np.broadcast_to(eye, points.shape), growths, nearness
    )


def _stood_off(cells: UprightCells, span: float) -> UprightCells:
    """A cell without a sensor was seen from some way in front of it."""
    is_bare = (cells.eyes == cells.points).all(axis=1, keepdims=True)
    return cells._replace(eyes=cells.eyes + is_bare * _STANDOFF * span * cells.normals)
