"""Which side of the part each point of a scan is on.

A dent in thin sheet may reach the model's other face. Only the way that it faces tells it from that
face. A sensor or normals say which way that is, and a bare cloud shows it by being continuous.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.model.facets import Footings
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.neighbourhoods import Neighbourhoods, Noise, connected
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import apply, scale_of

#: A point that is within the model by this many times the noise is not on its face.
_PER_NOISE = 4.0
#: A point is in the middle of a wall if the far face is less than this many times as far away.
_MIDDLE = 2.0
#: The fewest links through the middle of a wall that show a surface to pass through it.
_FEWEST_CROSSINGS = 6
#: The neighbours that each point is linked with.
_LINKS = 7
#: Two faces are opposed below minus this cosine, and alike above it.
_ALIKE = 0.7
#: The piece that has passed through has less than this share of the points of the other.
_SMALLER = 0.5
#: A scan is of one side if its mean normal is at least this long.
_ONE_SIDED = 0.5
#: A place is empty if the nearest point is further than this share of `Noise.reach`. On a scanned
#: face the median is 0.2.
_EMPTY = 0.35
#: A gap is surrounded if the mean step to its rim is below this share of those steps' length.
_SURROUNDED = 0.5


@dataclass(frozen=True, eq=False)
class SidedPoints:
    """A scan's points, and what it says of the side that they were seen from."""

    points: Floats
    normals: Floats | None = None
    sensor: Sensor | None = None

    @property
    def is_bare(self) -> bool:
        return self.normals is None and self.sensor is None

    def rows(self, rows: Integers | Booleans | slice) -> "SidedPoints":
        normals = None if self.normals is None else self.normals[rows]
        return replace(self, points=self.points[rows], normals=normals)

    def joined(self, other: "SidedPoints") -> "SidedPoints":
        """With more of the same scan."""
        normals = self.normals
        if normals is not None and other.normals is not None:
            normals = np.vstack([normals, other.normals])
        return replace(self, points=np.vstack([self.points, other.points]), normals=normals)

    def placed(self, pose: Floats) -> "SidedPoints":
        turn = pose[:3, :3].T / scale_of(pose)
        normals = None if self.normals is None else self.normals @ turn
        sensor = self.sensor and self.sensor.transformed(pose)
        return SidedPoints(apply(pose, self.points), normals, sensor)

    def footings(self, model: Nominal) -> Footings:
        """On a model in whose frame the points are."""
        facing = self.normals if self.sensor is None else self.sensor.towards(self.points)
        return model.footings(self.points, facing)


def through_walls(
    neighbours: Neighbourhoods, footings: Footings, near: Integers, noise: Noise, model: Nominal
) -> Footings:
    """A bare cloud's footings, with the pieces that passed through a wall on their own face."""
    for find in (_sloping_through, _stepping_through):
        through = find(neighbours, footings, near, noise, model)
        if len(through):
            turned = model.footings(neighbours.points[through], -footings.normals[through])
            footings = footings.with_rows(through, turned)
    return footings


def _stepping_through(
    neighbours: Neighbourhoods, footings: Footings, near: Integers, noise: Noise, model: Nominal
) -> Integers:
    """In a scan of one side, the pieces on the far face that fill a gap in the near one."""
    side = footings.normals[near].mean(axis=0)
    back = near[footings.normals[near] @ side < -_ALIKE * np.linalg.norm(side)]
    if np.linalg.norm(side) < _ONE_SIDED or len(back) < _FEWEST_CROSSINGS:
        return back[:0]
    points = neighbours.points[back]
    places = model.footings(points, -footings.normals[back]).places(points)
    front = np.setdiff1d(near, back)
    fronts = footings.places(neighbours.points)[front]
    gaps, nearest = KDTree(fronts, balanced_tree=False).query(places)
    through = [back[:0]]
    for piece in connected(points, noise.reach):
        is_gap = np.median(gaps[piece]) > _EMPTY * noise.reach
        lean = np.linalg.norm((fronts[nearest[piece]] - places[piece]).mean(axis=0))
        if len(piece) >= _FEWEST_CROSSINGS and is_gap and lean < _SURROUNDED * gaps[piece].mean():
            through.append(back[piece])
    return np.concatenate(through)


def _sloping_through(
    neighbours: Neighbourhoods, footings: Footings, near: Integers, noise: Noise, model: Nominal
) -> Integers:
    """The pieces that a slope through the middle of a wall joins to a larger one."""
    points = neighbours.points
    within = near[footings.distances[near] < -_PER_NOISE * noise.sigma]
    far = model.footings(points[within], -footings.normals[within])
    is_middle = np.vecdot(far.normals, footings.normals[within]) < -_ALIKE
    is_middle &= far.distances > _MIDDLE * footings.distances[within]
    middle = within[is_middle & (far.distances < 0)]
    if len(middle) < _FEWEST_CROSSINGS:
        return middle[:0]
    # Among the points in the middle of a wall, a link between opposed faces is a crossing.
    ours, theirs = _links(neighbours, middle)
    is_crossing = np.vecdot(footings.normals[ours], footings.normals[theirs]) < -_ALIKE
    is_crossing &= np.isin(theirs, within)
    if np.count_nonzero(is_crossing) < _FEWEST_CROSSINGS:
        return middle[:0]
    pieces = _pieces(neighbours, footings, -float(np.median(footings.distances[middle])))
    sizes = np.bincount(pieces)
    first, second = pieces[ours[is_crossing]], pieces[theirs[is_crossing]]
    smaller = np.r_[first, second][
        sizes[np.r_[first, second]] < _SMALLER * sizes[np.r_[second, first]]
    ]
    is_through = np.bincount(smaller, minlength=len(sizes)) >= _FEWEST_CROSSINGS
    return np.flatnonzero(is_through[pieces])


def _links(neighbours: Neighbourhoods, members: Integers) -> tuple[Integers, Integers]:
    around = neighbours.around(members, _LINKS + 1)[1][:, 1:]
    return members.repeat(around.shape[1]), around.ravel()


def _pieces(neighbours: Neighbourhoods, footings: Footings, step: float) -> Integers:
    """The pieces within which the model's normal is alike, and the distance makes no `step`."""
    count = len(neighbours.points)
    ours, theirs = _links(neighbours, np.arange(count))
    is_kept = np.vecdot(footings.normals[ours], footings.normals[theirs]) > _ALIKE
    is_kept &= np.abs(footings.distances[ours] - footings.distances[theirs]) < step
    links = csr_array((is_kept[is_kept], (ours[is_kept], theirs[is_kept])), shape=(count, count))
    return connected_components(links, directed=False)[1]
