"""The planes that may bound a room: those that nothing is seen behind.

All is in a survey's upright axes.
"""

from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.scene.survey import Survey

#: Cosines: a cell faces a plane's way within 45°; and a floor or wall is true to 6°.
_FACING, _TRUE = 0.7, np.cos(np.radians(6))
#: A point is behind a plane by more than this many margins.
_BEHIND = 1.5
#: Over the scene's height: how deep doors and windows are set into a wall.
RECESS = 0.05
#: At most this share of a scan lies beyond its floor or ceiling, as reflections do.
_STRAY = 0.01
#: The least area of a floor, a ceiling or a wall, over the square of the scene's height.
_LEAST_AREA = 0.004
#: A room is at least this many times as high as a sensor stands.
_PER_EYE_HEIGHT = 1.7
#: Over the room's height: how near to the ceiling a wall is seen to come, and how deep and how
#: wide the side of tall furniture may be.
_REACHES, _FURNITURE = 0.08, 0.36
#: What a face counts for that may be the side of such furniture.
_DOUBTFUL = 0.1
#: A face casts that doubt on one in front of it if it has this share of its area.
_RIVAL = 0.6
#: A wall is judged in upright strips this many cells wide.
_STRIP = 2.5
_MOST_WALLS, _SEARCHES = 28, 3


class Storey(NamedTuple):
    floor: float | None  #: its z, if it is seen
    ceiling: float | None
    bottom: float  #: the floor, or else the lowest point
    top: float
    scale: float  #: the room's height, or an estimate of it


class Line(NamedTuple):
    """An upright plane, from above. The room is on the side that `normal` points to."""

    normal: Floats  #: (2,)
    offset: float
    places: Floats = np.zeros(0)  #: along it, where something was seen on it or through it
    votes: Floats = np.zeros(0)  #: the area that speaks for a wall there; negative if seen through
    is_open: bool = False  #: it only bounds what was seen

    @property
    def along(self) -> Floats:
        """With the room on its left."""
        return np.array([self.normal[1], -self.normal[0]])

    def heights(self, points: Floats) -> Floats:
        return points[..., :2] @ self.normal - self.offset


def find_storey(survey: Survey) -> Storey:
    floor, ceiling = _last_level(survey, 1.0), _last_level(survey, -1.0)
    lowest, highest = np.quantile(survey.cells.points[:, 2], (0.002, 0.998))
    bottom, top = lowest if floor is None else floor, highest if ceiling is None else ceiling
    scale = top - bottom
    if ceiling is None and len(survey.sensors):
        scale = max(scale, _PER_EYE_HEIGHT * (np.median(survey.sensors[:, 2]) - bottom))
    return Storey(floor, ceiling, float(bottom), float(top), float(scale))


def _last_level(survey: Survey, facing: float) -> float | None:
    """The z of the largest level plane that faces up (1) or down (−1) and has nothing behind it."""
    cells, margins = survey.cells, survey.margins((0, 0, 1))
    is_level, weights = facing * cells.normals[:, 2] > _FACING, cells.weights
    best, largest = None, _LEAST_AREA * survey.span**2
    for point, normal in survey.planes(is_level):
        held = is_level & (np.abs((cells.points - point) @ normal) < margins)
        if facing * normal[2] < _TRUE or weights[held].sum() <= largest:
            continue
        height = _median(cells.points[held, 2], weights[held])
        behind = facing * (height - cells.points[:, 2]) > _BEHIND * margins + survey.thickness
        if weights[behind].sum() < _STRAY * weights.sum():
            best, largest = height, weights[held].sum()
    return best


def find_walls(survey: Survey, storey: Storey) -> list[Line]:
    """The upright planes that are walls somewhere, the best supported first."""
    faces = _squared_up(survey, _upright_faces(survey))
    lines = [_voted(line, held, survey, storey, faces) for line, held in faces]
    supports = np.array([line.votes.clip(0).sum() for line in lines])
    order = np.argsort(-supports, kind="stable")[:_MOST_WALLS]
    return [lines[k] for k in order if supports[k] > _DOUBTFUL * _LEAST_AREA * storey.scale**2]


def seen_through(line: Line, survey: Survey) -> tuple[Floats, Floats, Floats]:
    """Where rays cross a plane from its front: the places along it, the z, and the areas."""
    cells = survey.cells
    before, after = line.heights(cells.eyes), line.heights(cells.points)
    limits = np.maximum(_BEHIND * survey.margins([*line.normal, 0]), RECESS * survey.span)
    crosses = (before > 0) & (after < -limits)
    shares = before[crosses] / (before - after)[crosses]
    points = cells.eyes[crosses] + shares[:, None] * (cells.points - cells.eyes)[crosses]
    return points[:, :2] @ line.along, points[:, 2], cells.weights[crosses]


def _upright_faces(survey: Survey) -> list[tuple[Line, Booleans]]:
    """Each with its cells. Small ones are found by searching again among the cells left over."""
    cells, faces = survey.cells, []
    free = np.abs(cells.normals[:, 2]) < _FACING
    for _ in range(_SEARCHES):
        for point, normal in survey.planes(free):
            if np.hypot(*normal[:2]) < _TRUE:
                continue
            line = Line(normal[:2] / np.hypot(*normal[:2]), 0.0)
            line = line._replace(offset=float(line.heights(point)))
            for _ in range(2):
                held = free & _holds(line, survey)
                line = _fitted(line, cells.points[held], cells.weights[held])
            if cells.areas[held].sum() > _LEAST_AREA * survey.span**2:
                faces.append((line, held))
            free &= ~held
    return faces


def _holds(line: Line, survey: Survey) -> Booleans:
    is_near = np.abs(line.heights(survey.cells.points)) < survey.margins([*line.normal, 0])
    return is_near & (survey.cells.normals[:, :2] @ line.normal > _FACING)


def _scatter(points: Floats, weights: Floats) -> Floats:
    arms = points[:, :2] - weights @ points[:, :2] / weights.sum()
    return (arms.T * weights) @ arms


def _fitted(line: Line, points: Floats, weights: Floats, normal: Floats | None = None) -> Line:
    """The line through some points, with a given normal or with theirs."""
    if len(points) < 3:
        return line
    if normal is None:
        least = np.linalg.eigh(_scatter(points, weights))[1][:, 0]
        normal = least if abs(least @ line.normal) > _TRUE else line.normal
    normal = normal * np.copysign(1, normal @ line.normal)
    return Line(normal, _median(points[:, :2] @ normal, weights))


def _squared_up(survey: Survey, faces: list[tuple[Line, Booleans]]) -> list[tuple[Line, Booleans]]:
    """Faces are set square to each other, if that moves their ends by less than their thickness."""
    points, weights, quarter = (
        survey.cells.points,
        survey.cells.weights,
        np.array([[0, -1], [1, 0]]),
    )
    scatters = [_scatter(points[held], weights[held]) for _, held in faces]
    spreads = [
        np.sqrt(s.trace() / weights[h].sum()) for s, (_, h) in zip(scatters, faces, strict=True)
    ]

    def nearest_axis(axes: Floats, number: int, slack: float) -> int | None:
        cosines = np.abs(axes @ faces[number][0].normal)
        is_near = cosines.min() < slack or cosines.min() * spreads[number] < survey.thickness
        return int(cosines.argmax()) if is_near and cosines.max() > _TRUE else None

    # The survey's axes come from normals, and the points of the walls fix them better.
    total = np.diag([0.0, 1e-9 * survey.span**4])
    for number, scatter in enumerate(scatters):
        if (axis := nearest_axis(np.eye(2), number, np.radians(2))) is not None:
            total += quarter @ scatter @ quarter.T if axis else scatter
    axes = np.linalg.eigh(total)[1].T
    squared = []
    for number, (line, held) in enumerate(faces):
        if (axis := nearest_axis(axes, number, 0.0)) is not None:
            line = _fitted(line, points[held], weights[held], axes[axis])
        squared.append((line, held))
    return squared


def _voted(
    line: Line, held: Booleans, survey: Survey, storey: Storey, faces: list[tuple[Line, Booleans]]
) -> Line:
    """A strip of a face is wall unless something is seen over its top, as over furniture."""
    points, weights = survey.cells.points[held], survey.cells.weights[held]
    places, (crossed, heights, through) = points[:, :2] @ line.along, seen_through(line, survey)
    width = _STRIP * survey.spacing
    strips = np.floor((places - places.min()) / width).astype(int)
    tops = np.full(strips.max() + 2, -np.inf)
    np.maximum.at(tops, strips, points[:, 2])
    others = np.floor((crossed - places.min()) / width).astype(int).clip(-1, len(tops) - 1)
    is_overlooked = np.zeros(len(tops), bool)
    is_overlooked[others[heights > tops[others] + survey.spacing]] = True
    is_wall = ~is_overlooked & (tops > -np.inf)
    reaches = tops > (np.inf if storey.ceiling is None else storey.top - _REACHES * storey.scale)
    beside = np.abs(crossed - np.median(places)) < np.ptp(places) / 2 + _STRIP * width
    has_end = through[beside].sum() > _LEAST_AREA * storey.scale**2
    length = is_wall.sum() * width if has_end else np.inf
    area = _RIVAL * survey.cells.areas[held].sum()
    rivals = [each for each, own in faces if survey.cells.areas[own].sum() > area]
    trust = np.where(reaches, 1.0, _trust_in_low(line, length, storey, rivals))
    votes = weights * (trust * is_wall)[strips]
    return line._replace(places=np.append(places, crossed), votes=np.append(votes, -through))


def _trust_in_low(line: Line, length: float, storey: Storey, rivals: list[Line]) -> float:
    """A face whose top is out of view may be a wardrobe's if it ends soon or hides another."""
    depth = _FURNITURE * storey.scale
    gaps = [line.offset - each.offset for each in rivals if each.normal @ line.normal > _TRUE]
    return (
        _DOUBTFUL
        if length < depth or any(RECESS * storey.scale < gap < depth for gap in gaps)
        else 1.0
    )


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
