"""The upright planes of a room, by a Hough transform of its cells from above.

A plane takes every cell that is within the sensor's error of it at that cell's range, so noise
and the copies that merged scans leave make no second plane. Lengths are in metres.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats
from geoscale.scene.layouts.scanned import ScannedRoom, UprightCells

#: A cell faces a plane's way within 45° (this cosine).
FACING = 0.7
#: A cell is part of a surface within this many margins, which leaves no halo of noise.
PART_OF = 1.5
#: The headings that are tried, all round.
_HEADINGS = 180
#: A cell votes for so many headings on either side of its normal's.
_SWING = 10
#: The most offsets that are tried for a heading.
_OFFSETS = 1500
#: A plane along the room's axes counts this many times as much as another.
_ALONG_AXES = 1.5
#: A line turns to its cells if that fits them better by this many times the sensor's error.
_PER_ERROR = 3.0
#: The least area of a plane, in m².
_LEAST_AREA = 0.06
#: The most planes that are sought.
_MOST_PLANES = 100


class Line(NamedTuple):
    """An upright plane, from above. The room is on the side that `normal` points to."""

    normal: Floats  #: (2,)
    offset: float
    places: Floats = np.zeros(0)  #: along it, where something was seen on it or through it
    votes: Floats = np.zeros(0)  #: the area that speaks for a wall there, or against one
    is_open: bool = False  #: it only bounds what was seen

    @property
    def along(self) -> Floats:
        """With the room on its left."""
        return np.array([self.normal[1], -self.normal[0]])

    @property
    def support(self) -> float:
        return float(self.votes.clip(0).sum())

    @property
    def skew(self) -> float:
        """The sine of its angle to the nearest axis."""
        return float(np.abs(self.normal).min())

    def heights(self, points: Floats) -> Floats:
        return points[..., :2] @ self.normal - self.offset

    def scaled(self, factor: float) -> "Line":
        return self._replace(offset=factor * self.offset, places=factor * self.places)


def cells_on(line: Line, room: ScannedRoom, cells: UprightCells, margins: float) -> Booleans:
    """Those that face its way, within some margins of it."""
    is_near = np.abs(line.heights(cells.points)) < margins * room.margins([*line.normal, 0], cells)
    return is_near & (cells.normals[:, :2] @ line.normal > FACING)


def upright_planes(room: ScannedRoom, among: Booleans) -> list[Line]:
    """Those of some of the cells, about the largest first."""
    cells = rows_of(room.cells, among & (np.hypot(*room.cells.normals[:, :2].T) > FACING))
    if not len(cells.areas):
        return []
    turns = 2 * np.pi * np.arange(_HEADINGS) / _HEADINGS
    normals, swings = (
        np.column_stack([np.cos(turns), np.sin(turns)]),
        np.arange(-_SWING, _SWING + 1),
    )
    own = np.arctan2(cells.normals[:, 1], cells.normals[:, 0]) / turns[1]
    headings = (np.round(own).astype(int)[:, None] + swings) % _HEADINGS
    reach = np.hypot(*cells.points[:, :2].T).max() + room.thickness
    width = max(room.thickness / 2, 2 * reach / _OFFSETS)
    offsets = (
        cells.points[:, :1] * normals[headings, 0] + cells.points[:, 1:2] * normals[headings, 1]
    )
    count = int(2 * reach / width) + 1
    bins = headings * count + ((offsets + reach) / width).astype(int)
    votes = np.outer(cells.areas * np.sqrt(cells.nearness), np.exp(-((swings / _SWING) ** 2)))
    priors = np.where(np.abs(normals).min(axis=1) < 1.1 * turns[1], _ALONG_AXES, 1.0)

    def tally(chosen: Booleans) -> Floats:
        sums = np.bincount(bins[chosen].ravel(), votes[chosen].ravel(), _HEADINGS * count)
        return convolve1d(sums.reshape(-1, count), [0.6, 1, 0.6], axis=1) * priors[:, None]

    free, found = np.ones(len(bins), bool), list[tuple[Line, UprightCells]]()
    sums = tally(free)
    while sums.max() > _LEAST_AREA and len(found) < _MOST_PLANES:
        heading, step = divmod(int(sums.argmax()), count)
        line = Line(normals[heading], (step + 0.5) * width - reach)
        voters = free & (np.abs(bins - (heading * count + step)) <= 1).any(axis=1)
        left = np.flatnonzero(free)
        rest, held = rows_of(cells, left), voters[left]
        for margins in (1.0, 1.0, PART_OF):
            line = fitted_line(line, rows_of(rest, held), room)
            held = cells_on(line, room, rest, margins)
        voters[left[held]] = True
        found.append((line, rows_of(cells, voters)))
        sums -= tally(voters)
        free &= ~voters
    return _squared_up(found, room)


def fitted_line(
    line: Line, cells: UprightCells, room: ScannedRoom, axes: Floats | None = None
) -> Line:
    """The line through some cells. It runs along one of the `axes` (2, 2), or else as it did,
    unless leaving that fits them better by more than the sensor's error."""
    if len(cells.areas) < 3:
        return line
    weights = cells.areas / cells.growths**2
    centre, scatter = _moments(cells.points, weights)
    spreads, vectors = np.linalg.eigh(scatter / weights.sum())
    normal = vectors[:, 0] * np.copysign(1, vectors[:, 0] @ line.normal)
    usual = line.normal
    if axes is not None:
        ends = np.vstack([axes, -axes])
        usual = ends[np.argmax(ends @ line.normal)]
    error = max(room.thickness / 2, _PER_ERROR * room.error)
    if usual @ scatter @ usual / weights.sum() - spreads[0] < error**2 * cells.growths.mean():
        normal = usual
    elif normal @ line.normal < FACING:
        normal = line.normal
    return line._replace(normal=normal, offset=float(centre @ normal))


def _moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    centre = weights @ points[:, :2] / weights.sum()
    arms = points[:, :2] - centre
    return centre, (arms.T * weights) @ arms


def _squared_up(found: list[tuple[Line, UprightCells]], room: ScannedRoom) -> list[Line]:
    """The scans' axes come from normals, and the points of the walls fix them better."""
    quarter, total = np.array([[0, -1], [1, 0]]), np.diag([0.0, 1e-9])
    for line, cells in found:
        if line.skew < 3 * np.pi / _HEADINGS:
            scatter = _moments(cells.points, cells.weights)[1]
            total += quarter @ scatter @ quarter.T if np.abs(line.normal).argmax() else scatter
    axes = np.linalg.eigh(total)[1].T
    return [fitted_line(line, cells, room, axes) for line, cells in found]
