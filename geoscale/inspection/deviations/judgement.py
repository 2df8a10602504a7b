"""The verdict on a scan's surface under one pose."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.region import Region
from geoscale.inspection.deviations.sides import SidedPoints, through_walls
from geoscale.inspection.deviations.smear import is_smeared, smear_of
from geoscale.inspection.deviations.surroundings import (
    Tabletop,
    find_tables,
    is_clutter,
    may_be_fixture,
)
from geoscale.inspection.model.edges import is_over_hole
from geoscale.inspection.model.facets import Footings
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.neighbourhoods import (
    Neighbourhoods,
    Noise,
    areas_of,
    pieces_of,
)
from geoscale.queries.nearest import FACING
from geoscale.surface.sensor import Sensor

#: Noise is measured on the points within this share of the model's width of it.
_NEAR = 0.02
#: The fewest such points for a verdict.
_FEWEST = 30
#: The number of nearest points among which a place on the model looks for one on its own side.
_NEAREST = 4
#: The place was seen if that point is within this share of the scan's `Noise.reach`.
_SEEN = 0.6
#: A lone point is an outlier if it is beyond its limit by this many times the noise.
_OUTLYING = 5.0


@dataclass(frozen=True, eq=False)
class SurfaceVerdict:
    pose: Floats  #: model from scan
    neighbours: Neighbourhoods  #: of the points, in the model's frame
    sensor: Sensor | None  #: in the model's frame
    footings: Footings
    ignored: Booleans
    smeared: Booleans  #: the part's own among those that are ignored
    tables: list[Tabletop]
    pierced: list[Tabletop]  #: wide planes that the model passes through

    noise: Noise
    smear: float
    regions: list[Region]
    model: Nominal

    @property
    def points(self) -> Floats:
        return self.neighbours.points

    @property
    def failing(self) -> Integers:
        return np.concatenate([np.empty(0, int), *(each.indices for each in self.regions)])

    @lazy
    def places(self) -> KDTree:
        """Of the places on the model under the points that are not ignored."""
        return KDTree(self.footings.places(self.points)[~self.ignored], 32, False, False, False)

    @lazy
    def seen(self) -> Booleans:
        """Which of the model's `points` have a measured point over them."""
        reach = _SEEN * self.noise.reach
        around = self.places.query(
            self.model.points, _NEAREST, distance_upper_bound=reach, workers=thread_count()
        )[1]
        normals = np.vstack([self.footings.normals[~self.ignored], np.zeros(3)])
        return (np.vecdot(normals[around], self.model.normals[:, None]) > FACING).any(axis=1)

    @property
    def coverage(self) -> float:
        return float(self.seen.mean())


def judge(
    scan: SidedPoints, pose: Floats, model: Nominal, limits: SurfaceLimits, fixture: bool
) -> SurfaceVerdict | None:
    """None if hardly any of the points are on the model."""
    placed = scan.placed(pose)
    points, sensor = placed.points, placed.sensor
    footings = placed.footings(model)
    tables, pierced = find_tables(points, footings, model, limits.tolerance)
    ignored = is_over_hole(model.hole_radii, footings)
    for table in tables:
        ignored |= table.holds(points)
    is_near = np.abs(footings.distances) < max(_NEAR * model.width, limits.tolerance)
    near = np.flatnonzero(~ignored & is_near)
    if len(near) < _FEWEST:
        return None
    neighbours = Neighbourhoods(points)
    noise = neighbours.noise(np.where(ignored, 0.0, footings.distances), near)
    if scan.is_bare:
        footings = through_walls(neighbours, footings, near, noise, model)
    footings = model.with_depths(points, footings)
    smear = smear_of(neighbours, footings, near, noise, model, sensor)

    middles, halves = limits.zones(footings.facets)
    offsets = footings.distances - middles
    suspects = np.flatnonzero(~ignored & (np.abs(offsets) > halves))
    gaps, around = neighbours.around(suspects)
    smeared = np.zeros(len(points), bool)
    smeared[suspects] = is_smeared(points[around], smear, noise, model, sensor)
    ignored[suspects] = smeared[suspects] | neighbours.strays(gaps, around, noise)
    is_left = ~ignored[suspects]
    suspects, gaps, around = suspects[is_left], gaps[is_left], around[is_left]
    offsets[ignored] = 0.0
    sizes = np.abs(offsets)
    is_beyond, is_proof = neighbours.beyond(
        suspects, around, offsets, halves.clip(max=model.width), noise
    )

    regions = []
    is_failing = np.zeros(len(points), bool)
    beyond, gaps, is_proof = suspects[is_beyond], gaps[is_beyond], is_proof[is_beyond]
    for piece in pieces_of(beyond, gaps, around[is_beyond], 2 * noise.reach):
        members = beyond[piece]
        if not is_proof[piece].any() or not neighbours.is_patch(members, noise):
            continue
        own = points[members]
        place, size = neighbours.peak(members, sizes, noise)
        peak = float(middles[place] + np.copysign(size, offsets[place]))
        is_body = peak > 0 and may_be_fixture(own, model)
        touching = limits.tolerance + 2 * noise.reach + smear
        if (is_body and fixture) or is_clutter(
            own, footings.distances[members], tables, model, touching
        ):
            ignored[members] = True
            continue
        is_failing[members] = True
        areas = areas_of(gaps[piece])
        centre = np.average(own, axis=0, weights=areas)
        regions.append(Region(members, centre, float(areas.sum()), peak, is_body))
    regions.sort(key=lambda each: -abs(each.peak))
    ignored |= ~is_failing & (sizes - halves > _OUTLYING * noise.sigma)
    return SurfaceVerdict(
        pose,
        neighbours,
        sensor,
        footings,
        ignored,
        smeared,
        tables,
        pierced,
        noise,
        smear,
        regions,
        model,
    )
