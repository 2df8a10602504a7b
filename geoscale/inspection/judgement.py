"""The verdict on a scan under one pose."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.neighbourhoods import Neighbourhoods, Noise
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.result import Region
from geoscale.inspection.surroundings import find_tables, is_clutter, may_be_fixture
from geoscale.queries.nearest import FACING
from geoscale.queries.triangles import Feet
from geoscale.surface.transforms import apply

#: Noise is measured on the points within this share of the model's width. A verdict needs so many.
_NEAR, _FEWEST = 0.02, 30
#: A place on the model was seen if one of this many nearest points is on its side, and is within
#: this share of the scan's `Noise.reach`.
_WITNESSES, _SEEN = 4, 0.6


@dataclass(frozen=True, eq=False)
class Judgement:
    pose: Floats  #: model from scan
    points: Floats  #: in the model's frame
    feet: Feet
    ignored: Booleans
    noise: Noise
    regions: list[Region]
    model: Nominal

    @property
    def failing(self) -> Integers:
        return np.concatenate([np.empty(0, int), *(each.indices for each in self.regions)])

    @lazy
    def seen(self) -> Booleans:
        """Which of the model's `points` have a measured point over them."""
        kept = ~self.ignored
        distances, slopes, normals = (values[kept] for values in self.feet)
        feet = self.points[kept] - distances[:, None] * slopes
        around = KDTree(feet, 32, False, balanced_tree=False).query(
            self.model.points,
            _WITNESSES,
            distance_upper_bound=_SEEN * self.noise.reach,
            workers=thread_count(),
        )[1]
        facing = np.vecdot(np.vstack([normals, np.zeros(3)])[around], self.model.normals[:, None])
        return (facing > FACING).any(axis=1)

    @property
    def coverage(self) -> float:
        return float(self.seen.mean())


def judge(
    scan: Floats, pose: Floats, model: Nominal, tolerance: float, fixture: bool
) -> Judgement | None:
    """None if hardly any of the points are on the model."""
    points = apply(pose, scan)
    feet = model.feet(points)
    distances = feet.distances
    tables = find_tables(points, distances, model, tolerance)
    ignored = np.zeros(len(points), bool)
    for table in tables:
        ignored |= table.holds(points)
    near = np.flatnonzero(~ignored & (np.abs(distances) < max(_NEAR * model.width, tolerance)))
    if len(near) < _FEWEST:
        return None
    neighbours = Neighbourhoods(points)
    noise = neighbours.noise(np.where(ignored, 0.0, distances), tolerance, near)
    suspects = np.flatnonzero(~ignored & (np.abs(distances) > tolerance))
    ignored[suspects] = neighbours.strays(suspects, noise)
    suspects = suspects[~ignored[suspects]]
    kept = np.where(ignored, 0.0, distances)
    deviations = neighbours.deviations(suspects, kept, noise, tolerance)
    # A lone point that is further off than noise would put it is a stray too.
    is_lone = (deviations == 0) & (np.abs(distances[suspects]) > tolerance + 5 * noise.sigma)
    ignored[suspects[is_lone]] = True
    failing, deviations = suspects[deviations != 0], deviations[deviations != 0]
    areas, regions = neighbours.areas(failing), []
    for piece in neighbours.pieces(failing, deviations > 0, 2 * noise.reach):
        members = failing[piece]
        own, peak = points[members], deviations[piece[np.abs(deviations[piece]).argmax()]]
        is_body = bool(peak > 0) and may_be_fixture(own, model)
        touching = tolerance + 2 * noise.reach
        is_foreign = is_clutter(own, distances[members], tables, model, touching)
        if is_foreign or (is_body and fixture) or not neighbours.is_patch(members, noise):
            ignored[members] = True
            continue
        centre = np.average(own, axis=0, weights=areas[piece])
        regions.append(Region(members, centre, float(areas[piece].sum()), float(peak), is_body))
    regions.sort(key=lambda each: -abs(each.peak))
    return Judgement(pose, points, feet, ignored, noise, regions, model)
