"""Which way is up in some scans, where neither their files nor the caller say so exactly.

A camera is held about level and a laser scanner stands about upright, which gives a first guess.
Without a sensor, the contents tell. Floors and walls then make it exact:
up is parallel or perpendicular to the most normals (Gupta, Girshick, Arbeláez and Malik, 2014).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.features.described import Features
from geoscale.features.directions import dominant_directions
from geoscale.normals.axes import Axes, axes_of_normals, faced_axes
from geoscale.queries.nearest import even_points
from geoscale.scene.gravity.contents import FACING, SQUARELY, up_by_contents
from geoscale.scene.gravity.density import dense_areas, dense_level, nearness_of
from geoscale.surface.graph.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, normalised, scale_of

_X, _Y, _Z = np.eye(3)
#: The points that are weighed, of all scans together.
_POINTS = 2000
#: The level whose cells they are.
_LEVEL = 8
#: The most dominant directions that are tried as up.
_MOST_DIRECTIONS = 8
#: A sensor looks one way, and not all round, if its mean ray is this long.
ONE_WAY = 0.5
#: A scan was seen from the origin if this share of it faces there.
_SEEN = 0.8
#: It was not if its mean ray is this long, as for a speck 30 times as far away as it is wide.
_FAR = 0.9999
#: The cosine of a camera's steepest pitch.
_PITCH = np.cos(np.radians(50))
#: A guess of up stands if this share of the normals face it squarely.
_LEAST_FLOOR = 0.05
#: Normals point away from the centre by less than this share in a scene, and by more on an object.
_CONVEX = 0.1
#: Where nothing tells the front, things are seen at a slant to their axes, so that two sides show.
_ASKEW = np.array([-0.4, 0.9, -0.9])
#: Cameras look down more often than up: by about this slope.
_USUAL_DIP = 0.25
#: Normals within about these angles of level or of upright count, from the first round on.
_WIDTHS = np.radians([12, 8, 6, 4, 3, 3, 3, 3])
#: A ceiling may slope a little, so its normals count for this share of a floor's.
_CEILING = 0.1
#: Where one wall is all there is, the guess holds up in place as this share of the normals would.
_HOLD = 0.005


class Placed(NamedTuple):
    """A scan, and the transform into the frame in which it is shown."""

    features: Features
    pose: Floats = np.eye(4)

    def turned(self, vectors: Floats) -> Floats:
        return vectors @ self.pose[:3, :3].T / scale_of(self.pose)


class Guess(NamedTuple):
    up: Floats
    is_scene: bool  #: a room or a site, which is seen from within; not an object
    is_exact: bool = False  #: as a coordinate system's z is


def guess_up(scans: Sequence[Placed]) -> Guess:
    points, normals = even_cells(scans)
    is_scene = is_seen_from_within(points, normals)
    stated = [scan.turned(up) for scan in scans if (up := scan.features.surface.up) is not None]
    is_surveyed = any(scan.features.surface.crs for scan in scans)
    if stated or is_surveyed:
        return Guess(normalised(stated[0]) if stated else _Z, is_scene, is_exact=is_surveyed)
    guesses = [scan.turned(up) for scan in scans if (up := _sensor_up(scan.features)) is not None]
    if guesses and np.linalg.norm(mean := np.mean(guesses, axis=0)) > ONE_WAY:
        return Guess(normalised(mean), is_scene)
    directions = dominant_directions(normals, _MOST_DIRECTIONS)
    if is_scene and len(directions):
        return Guess(up_by_contents(points, normals, directions), is_scene)
    if guesses:
        return Guess(guesses[0], is_scene)
    # Parts are drawn with flat faces along z, and other models mostly with y up.
    return Guess(_Z if (np.abs(directions[:, 2]) > FACING).any() else _Y, is_scene)


def is_seen_from_within(points: Floats, normals: Floats) -> bool:
    arms = points - points.mean(axis=0)
    return bool(np.vecdot(arms, normals).sum() < _CONVEX * np.linalg.norm(arms, axis=1).sum())


def squared(guess: Guess, scans: Sequence[Placed]) -> Axes:
    """The axes of the floor and walls: two level ones, and then the upward one."""
    normals = np.vstack([scan.turned(_seen_normals(scan, len(scans))) for scan in scans])
    up = guess.up
    if not guess.is_exact:
        sight = np.mean([scan.turned(line_of_sight(scan.features)) for scan in scans], axis=0)
        up = _fitted_up(axes_of_normals(normals), guess.up, sight, normals)
    wall = _commonest_wall(up, normals)
    rows = np.array([wall, np.cross(up, wall), up])
    return Axes(rows, faced_axes(rows, normals))


def upward_axis(rows: Floats, guess: Floats, sight: Floats) -> Floats:
    """The end of an axis that is nearest to a sensor's up, if it looked down as sensors do."""
    ends = np.vstack([rows, -rows])
    return ends[np.argmax(ends @ (guess - _USUAL_DIP * sight))]


def level(direction: Floats, up: Floats) -> Floats:
    """The part of a direction that is square to `up`; or any such, if it has too little."""
    for each in (direction, _ASKEW, _X):
        across = each - (each @ up) * up
        if np.linalg.norm(across) > 0.1:
            break
    return normalised(across)


def line_of_sight(features: Features) -> Floats:
    """The direction in which the sensor looked; zero if that is unknown, or was all round."""
    if features.viewpoint is None:
        return np.zeros(3)
    points = features.surface.points
    mean = -features.viewpoint.towards(points[:: 1 + len(points) // _POINTS]).mean(axis=0)
    return normalised(mean) if np.linalg.norm(mean) > ONE_WAY else np.zeros(3)


def even_cells(scans: Sequence[Placed]) -> tuple[Floats, Floats]:
    points, normals = [], []
    for scan in scans:
        cells, areas = _dense_cells(scan.features)
        if (eye := scan.features.surface.sensor) is not None and not eye.orthographic:
            areas = cells.areas * nearness_of(scan.features.space, cells.points, eye.vector)
        sampled = even_points(cells, -(-_POINTS // len(scans)), areas)
        points.append(apply(scan.pose, sampled.points))
        normals.append(scan.turned(sampled.normals))
    return np.vstack(points), np.vstack(normals)


def _dense_cells(features: Features) -> tuple[Samples, Floats]:
    space = features.space
    finest = min(dense_level(space, _LEVEL), space.finest)
    return space.cells(finest).samples, dense_areas(space, finest)


def _sensor_up(features: Features) -> Floats | None:
    """What a sensor that looked one way takes for up: by its frame's axes, or by its image's rows.

    A frame whose z is the line of sight has x to the right. Any other sensor's has z up.
    """
    sensor, sight = features.surface.sensor, line_of_sight(features)
    if sensor is None:
        return _origin_up(features)
    if not sight.any():
        return None
    if sensor.orthographic or not sensor.vector.any():
        return -np.sign(sight[2]) * _Y if abs(sight[2]) > _PITCH else _Z
    return _image_up(features.surface, sensor)


def _origin_up(features: Features) -> Floats | None:
    """For a bare scan that faces the origin from along z, as in a camera's frame."""
    points, normals = even_cells([Placed(features)])
    rays = normalised(points)
    sight = rays.mean(axis=0)
    facing = np.einsum("ij,ij->i", rays, normals) < 0
    # The side of a bare scan's normals may have been guessed wrongly.
    is_seen = max(facing.mean(), 1 - facing.mean()) > _SEEN
    is_near = np.linalg.norm(sight) < _FAR
    return -np.sign(sight[2]) * _Y if is_seen and is_near and abs(sight[2]) > _PITCH else None


def _image_up(surface: Surface, sensor: Sensor) -> Floats | None:
    """The way in which the rays turn from one row to the row above."""
    if surface.grid is None or sensor.orthographic:
        return None
    above, below = surface.grid[:-1], surface.grid[1:]
    both = (above >= 0) & (below >= 0)
    if not both.any():
        return None
    rays = [-sensor.towards(surface.points[rows[both]]).mean(axis=0) for rows in (above, below)]
    return normalised(rays[0] - rays[1])


def _seen_normals(scan: Placed, scans: int) -> Floats:
    """Normals spread by area over range squared, since a sensor measures near things better."""
    (cells, weights), eye = _dense_cells(scan.features), scan.features.viewpoint
    if eye is not None and not eye.orthographic:
        squares = np.square(cells.points - eye.vector).sum(axis=1)
        weights = weights / np.maximum(squares, np.median(squares) / 9)
    return even_points(cells, -(-2 * _POINTS // scans), weights).normals


def _fitted_up(axes: Axes, guess: Floats, sight: Floats, normals: Floats) -> Floats:
    """Minimise Σ (n · up)² over the normals that are about level, less that over the upright."""
    if not axes.faced.any():
        return guess
    # The axes may be those of a large sloping ceiling.
    is_floors = np.mean(normals @ guess > SQUARELY) > _LEAST_FLOOR
    up = guess if is_floors else upward_axis(axes.rows, guess, sight)
    hold: Floats = np.zeros((3, 3))
    if not axes and abs((only := axes.rows[axes.faced][0]) @ up) < FACING:
        up = level(guess, only)
        hold = _HOLD * len(normals) * np.outer(up, up)
    for width in _WIDTHS.clip(max=_WIDTHS[-1]) if is_floors else _WIDTHS:
        cosines = normals @ up
        levels = np.where(cosines > 0, 1, _CEILING) * np.exp((cosines**2 - 1) / (2 * width**2))
        weights = np.exp(-(cosines**2) / (2 * width**2)) - levels
        least = np.linalg.eigh((normals.T * weights) @ normals - hold)[1][:, 0]
        up = least * np.copysign(1, least @ up)
    return up


def _commonest_wall(up: Floats, normals: Floats) -> Floats:
    """The level direction that the most normals are along or square to, and then along."""
    first = level(_X, up)
    second = np.cross(up, first)
    level_normals = normals[np.abs(normals @ up) < np.sin(_WIDTHS[0])]
    headings = np.arctan2(level_normals @ second, level_normals @ first)
    starts = np.linspace(0, np.pi / 2, 12, endpoint=False)
    for width in _WIDTHS[1:]:
        misses = (headings - starts[:, None] + np.pi / 4) % (np.pi / 2) - np.pi / 4
        weights = np.exp(-((misses / width) ** 2) / 2)
        starts += np.vecdot(weights, misses) / (weights.sum(axis=1) + 1e-9)
    turns = starts[weights.sum(axis=1).argmax()] + np.arange(4) * np.pi / 2
    heading = turns[(np.cos(headings - turns[:, None]) > FACING).sum(axis=1).argmax()]
    return np.cos(heading) * first + np.sin(heading) * second
