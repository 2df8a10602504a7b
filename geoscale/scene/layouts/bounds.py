"""The planes that may bound a room: those that nothing is seen behind.

All is in a scanned room's upright axes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.surface.transforms import normalised
from geoscale.units import factor_between

#: A cell faces a plane's way within 45° (this cosine).
_FACING = 0.7
#: A floor is level, and a wall upright, within this cosine.
_PLUMB = np.cos(np.radians(6))
#: A line that is a slice through noise may run this far from an axis, as a cosine.
_NEAR_AXIS = np.cos(np.radians(20))
#: A face is scattered if fewer than this share of its cells lie amid others of them.
_SCATTERED = 0.35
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
#: A usual room's height, in metres.
_USUAL_HEIGHT = 2.6
#: The least of a room's height that a scan shows, in metres.
_LEAST_HEIGHT = 1.0
#: The greatest height of a room, in metres.
_MOST_HEIGHT = 5.0
#: A sine. The picture's border and mixed pixels make false planes, which the sensor sees edge-on.
_EDGE_ON = 0.08
#: The least area of a face's inner cells, over the square of the scene's height.
_LEAST_INNER = 0.002
#: Over the room's height: the least gap between two stretches of wall.
GAP = 0.08
#: A level face that is less than so many metres below the sensor may be a table or a seat.
_LOW_EYE = 0.9
#: It is one unless it is broader than so many metres.
_TABLE = 1.0
#: The least height of a ceiling above the floor, in metres. A shelf's bottom is lower.
_LOWEST_CEILING = 2.0
#: The least height of a ceiling above the sensor, in metres.
_HEADROOM = 0.3
#: How near to the ceiling a wall is seen to come, over the room's height.
_REACHES = 0.08
#: How deep and how wide the side of tall furniture may be, over the room's height.
_FURNITURE = 0.36
#: Over the room's height: the least depth of furniture.
_SHALLOW = 0.09
#: The widest gap between a face and furniture that backs onto it, over the room's height.
_CLOSE = 0.14
#: The least share of the face's length that such furniture stands along.
_BACKED_SHARE = 0.3
#: The weight of a face that may be that of tall furniture.
_DOUBTFUL = 0.1
#: The weight of a face that furniture backs onto.
_BACKED = 2.0
#: A face casts that doubt on one in front of it if it has this share of its area.
_RIVAL = 0.3
#: A wall is judged in upright strips this many cells wide.
_STRIP = 2.5
#: The searches for upright planes.
_SEARCHES = 3


class RoomLevels(NamedTuple):
    floor: float | None  #: its z, if it is seen
    ceiling: float | None
    bottom: float  #: the floor, or else the lowest point
    top: float
    scale: float  #: the room's height, or an estimate of it
    metre: float  #: in the scan's unit; if that is not known, as its height suggests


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

    @property
    def support(self) -> float:
        return float(self.votes.clip(0).sum())

    def heights(self, points: Floats) -> Floats:
        return points[..., :2] @ self.normal - self.offset


def find_levels(scanned: ScannedRoom) -> RoomLevels:
    lowest, highest = np.quantile(scanned.cells.points[:, 2], (0.002, 0.998))
    eye = np.median(scanned.sensors[:, 2]) if len(scanned.sensors) else np.nan
    height = np.fmax(highest - lowest, _PER_EYE_HEIGHT * (eye - lowest))
    metre = factor_between("m", scanned.unit) or _metre(height, scanned.is_measured)
    floor, breadth = _last_level(scanned, 1.0)
    if floor is not None and eye - floor < _LOW_EYE * metre and breadth < _TABLE * metre:
        floor = None
    ceiling, _ = _last_level(scanned, -1.0)
    bottom = lowest if floor is None else floor
    if ceiling is not None:
        is_low = floor is not None and ceiling - floor < _LOWEST_CEILING * metre
        ceiling = None if is_low or ceiling - eye < _HEADROOM * metre else ceiling
    top = highest if ceiling is None else ceiling
    scale = top - bottom
    if floor is None or ceiling is None:
        scale = max(scale, _USUAL_HEIGHT * metre)
    return RoomLevels(floor, ceiling, float(bottom), float(top), float(scale), metre)


def _metre(height: float, is_measured: bool) -> float:
    """A power of ten, if one makes this the height of a room. Otherwise it is a usual room's."""
    power = 10 ** np.floor(np.log10(max(height, 1e-300) / _LEAST_HEIGHT))
    return float(power if is_measured and height < _MOST_HEIGHT * power else height / _USUAL_HEIGHT)


def _last_level(scanned: ScannedRoom, facing: float) -> tuple[float | None, float]:
    """The z and the breadth of the largest level plane that faces up (1) or down (−1) and has
    nothing behind it."""
    cells, margins = scanned.cells, scanned.margins((0, 0, 1))
    is_level, weights = facing * cells.normals[:, 2] > _FACING, cells.weights
    best, breadth, largest = None, 0.0, 0.0
    for point, normal in scanned.planes(is_level):
        held = is_level & (np.abs((cells.points - point) @ normal) < margins)
        if facing * normal[2] < _PLUMB or weights[held].sum() <= largest:
            continue
        height = _median(cells.points[held, 2], weights[held])
        behind = facing * (height - cells.points[:, 2]) > _BEHIND * margins + scanned.thickness
        if weights[behind].sum() < _STRAY * weights.sum() and _is_face(scanned, held, normal):
            best, largest = height, weights[held].sum()
            breadth = np.ptp(np.quantile(cells.points[held, :2], (0.002, 0.998), axis=0), 0).min()
    return best, breadth


def _is_face(scanned: ScannedRoom, held: Booleans, normal: ArrayLike) -> bool:
    """Whether the cells on a plane are a surface: not scattered, a mere line, or seen edge-on."""
    cells = rows_of(scanned.cells, held)
    cosines = np.abs(cells.rays @ np.asarray(normal))
    is_inner = scanned.surrounded(held)[held]
    return bool(cells.areas[is_inner & (cosines > _EDGE_ON)].sum() > _LEAST_INNER * scanned.span**2)


def find_walls(scanned: ScannedRoom, levels: RoomLevels) -> list[Line]:
    """The upright planes that are walls somewhere, the best supported first."""
    faces = _squared_up(scanned, _upright_faces(scanned))
    tall = [(line, _tall(line, held, scanned)) for line, held in faces]
    lines = [_voted(line, members, scanned, levels, tall) for line, members in tall]
    supports = np.array([line.support for line in lines])
    order = np.argsort(-supports, kind="stable")
    return [lines[k] for k in order if supports[k] > _DOUBTFUL * _LEAST_AREA * levels.scale**2]


def seen_through(line: Line, scanned: ScannedRoom) -> tuple[Floats, Floats, Floats]:
    """Where rays cross a plane from its front: the places along it, the z, and the areas."""
    cells = scanned.cells
    before, after = line.heights(cells.eyes), line.heights(cells.points)
    limits = np.maximum(_BEHIND * scanned.margins([*line.normal, 0]), RECESS * scanned.span)
    crosses = (before > 0) & (after < -limits)
    shares = before[crosses] / (before - after)[crosses]
    points = cells.eyes[crosses] + shares[:, None] * (cells.points - cells.eyes)[crosses]
    return points[:, :2] @ line.along, points[:, 2], cells.weights[crosses]


def _upright_faces(scanned: ScannedRoom) -> list[tuple[Line, Booleans]]:
    """Each with its cells. Small ones are found by searching again among the cells left over."""
    cells, faces = scanned.cells, []
    free = np.abs(cells.normals[:, 2]) < _FACING
    for _ in range(_SEARCHES):
        for point, normal in scanned.planes(free):
            if np.hypot(*normal[:2]) < _PLUMB:
                continue
            line = Line(normal[:2] / np.hypot(*normal[:2]), 0.0)
            line = line._replace(offset=float(line.heights(point)))
            for _ in range(2):
                held = free & _holds(line, scanned)
                line = _fitted(line, cells.points[held], cells.weights[held])
            if (axis := _likelier_axis(line, held, scanned)) is not None:
                for _ in range(2):
                    line = _fitted(line, cells.points[held], cells.weights[held], axis)
                    held = free & _holds(line, scanned)
            if _is_face(scanned, held, [*line.normal, 0]):
                faces.append((line, held))
            free &= ~held
    return faces


def _likelier_axis(line: Line, held: Booleans, scanned: ScannedRoom) -> Floats | None:
    """The room's axis near a line, if the line's cells show it to be a slice through noise."""
    axis = np.eye(2)[np.abs(line.normal).argmax()]
    cells = rows_of(scanned.cells, held)
    if not held.any() or abs(axis @ line.normal) < _NEAR_AXIS:
        return None
    facing = normalised(cells.weights @ cells.normals[:, :2])
    is_scattered = scanned.surrounded(held)[held].mean() < _SCATTERED
    return axis if is_scattered or abs(facing @ axis) > max(facing @ line.normal, _PLUMB) else None


def _holds(line: Line, scanned: ScannedRoom) -> Booleans:
    is_near = np.abs(line.heights(scanned.cells.points)) < scanned.margins([*line.normal, 0])
    return is_near & (scanned.cells.normals[:, :2] @ line.normal > _FACING)


def _scatter(points: Floats, weights: Floats) -> Floats:
    arms = points[:, :2] - weights @ points[:, :2] / weights.sum()
    return (arms.T * weights) @ arms


def _fitted(line: Line, points: Floats, weights: Floats, normal: Floats | None = None) -> Line:
    """The line through some points, with a given normal or with theirs."""
    if len(points) < 3:
        return line
    if normal is None:
        least = np.linalg.eigh(_scatter(points, weights))[1][:, 0]
        normal = least if abs(least @ line.normal) > _PLUMB else line.normal
    normal = normal * np.copysign(1, normal @ line.normal)
    return Line(normal, _median(points[:, :2] @ normal, weights))


def _squared_up(
    scanned: ScannedRoom, faces: list[tuple[Line, Booleans]]
) -> list[tuple[Line, Booleans]]:
    """Faces are set square to each other, if that moves their ends by less than their thickness."""
    points = scanned.cells.points
    weights = scanned.cells.weights
    quarter = np.array([[0, -1], [1, 0]])
    scatters = [_scatter(points[held], weights[held]) for _, held in faces]
    spreads = [
        np.sqrt(s.trace() / weights[h].sum()) for s, (_, h) in zip(scatters, faces, strict=True)
    ]

    def nearest_axis(axes: Floats, number: int, slack: float) -> int | None:
        cosines = np.abs(axes @ faces[number][0].normal)
        is_near = cosines.min() < slack or cosines.min() * spreads[number] < scanned.thickness
        return int(cosines.argmax()) if is_near and cosines.max() > _PLUMB else None

    # The scans' axes come from normals, and the points of the walls fix them better.
    total = np.diag([0.0, 1e-9 * scanned.span**4])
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


def _tall(line: Line, held: Booleans, scanned: ScannedRoom) -> Integers:
    """A face's cells in order along it, but for the strips that something is seen over."""
    members, (crossed, heights, _) = np.flatnonzero(held), seen_through(line, scanned)
    points, width = scanned.cells.points[members], _STRIP * scanned.spacing
    places = points[:, :2] @ line.along
    strips = np.floor((places - places.min()) / width).astype(int)
    tops = np.full(strips.max() + 2, -np.inf)
    np.maximum.at(tops, strips, points[:, 2])
    others = np.floor((crossed - places.min()) / width).astype(int).clip(-1, len(tops) - 1)
    is_overlooked = np.zeros(len(tops), bool)
    is_overlooked[others[heights > tops[others] + scanned.spacing]] = True
    order = np.argsort(places)
    return members[order[~is_overlooked[strips[order]]]]


def _voted(
    line: Line,
    members: Integers,
    scanned: ScannedRoom,
    levels: RoomLevels,
    tall: list[tuple[Line, Integers]],
) -> Line:
    """Each stretch of a tall face counts as wall, and for little if it may be a wardrobe's."""
    cells, (crossed, _, through) = scanned.cells, seen_through(line, scanned)
    places, votes = cells.points[members, :2] @ line.along, cells.weights[members]
    ends = np.flatnonzero(np.diff(places) > GAP * levels.scale) + 1
    for own in np.split(np.arange(len(members)), ends):
        if len(own) < 3:
            votes[own] = 0
            continue
        points, (first, last) = cells.points[members[own]], places[own[[0, -1]]]
        reach = np.quantile(points[:, 2], 0.98) - levels.top
        if levels.ceiling is not None and reach > -_REACHES * levels.scale:
            continue
        # The rays that pass a face's end cross its plane far off, if it is seen from the side.
        near = np.clip(last - first, GAP * levels.scale, _FURNITURE * levels.scale)
        is_free = [
            through[(beyond < near) & (beyond > (first - last) / 2)].sum()
            > _LEAST_AREA * levels.scale**2
            for beyond in (first - crossed, crossed - last)
        ]
        area = _RIVAL * cells.areas[members[own]].sum()
        before = _furniture_before(points, line, scanned, levels)
        if any(
            (any(is_free) or each.normal @ line.normal > _PLUMB)
            and cells.areas[its].sum() > area
            and _stands_against(points, line, each, levels)
            for each, its in tall
        ):
            votes[own] *= _DOUBTFUL
        elif np.mean(np.histogram(before, np.linspace(first, last, 9))[0] > 0) > _BACKED_SHARE:
            votes[own] *= _BACKED
        elif any(is_free) and last - first < _FURNITURE * levels.scale:
            # A wall may go on behind the furniture that hides its end.
            is_hidden = [np.any(np.abs(before - end) < near / 2) for end in (first, last)]
            votes[own] *= 1.0 if any(np.greater(is_hidden, is_free)) else _DOUBTFUL
    return line._replace(places=np.append(places, crossed), votes=np.append(votes, -through))


def _stands_against(points: Floats, face: Line, wall: Line, levels: RoomLevels) -> bool:
    """Whether a face is where the front or the side of a wardrobe against a wall would be."""
    cosine = face.normal @ wall.normal
    if not (cosine > _PLUMB or cosine**2 < 1 - _PLUMB**2):
        return False
    nearest, furthest = np.quantile(wall.heights(points), (0.02, 0.98)) / levels.scale
    return bool(nearest > -RECESS and _SHALLOW < furthest < _FURNITURE)


def _furniture_before(
    points: Floats, face: Line, scanned: ScannedRoom, levels: RoomLevels
) -> Floats:
    """The places along a face's line at which things stand close before it, as at no wardrobe."""
    cells = scanned.cells
    before, heights = face.heights(cells.points), cells.points[:, 2] - levels.bottom
    is_close = (before > _BEHIND * scanned.margins([*face.normal, 0])) & (
        before < _CLOSE * levels.scale
    )
    is_close &= (heights > _SHALLOW * levels.scale) & (cells.points[:, 2] < points[:, 2].max())
    return cells.points[scanned.surrounded(is_close), :2] @ face.along


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
