"""What in a scan is not the part: the table, and the things that stand beside it.

Whatever could be excess material stays, since a part must not pass for having a large defect.
"""

from typing import NamedTuple

import numpy as np

from geoscale._tables import middle, some
from geoscale._types import Booleans, Floats
from geoscale.features.planes import Slab, find_planes, refitted
from geoscale.inspection.model.facets import Footings
from geoscale.inspection.model.nominal import Nominal, beyond, hull_planes
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.samples import measure_noise
from geoscale.surface.surface import Surface

#: The most points among which tables are sought.
_POINTS = 5000
#: The fewest points of a table.
_FEWEST = 50
#: Those points are further from the model than this share of its width.
_AWAY = 0.03
#: The first thickness of a plane, as a share of the model's width.
_THICKNESS = 0.005
#: The least share of those points that a plane holds.
_LEAST_SHARE = 0.05
#: The most planes that are tried.
_MOST_PLANES = 4
#: In the end a table reaches up to this many times its points' median height: 4 σ.
_BAND = 6.0
#: It also reaches up by the tolerance, but by no more than this share of the part's height.
_LOWEST = 0.3
#: The least area of a table around the model's footprint, as a share of that footprint's.
_AROUND = 0.05
#: The same for a plane that the model passes through.
_WIDE = 1.0
#: A point is on the model's underside if its distance grows downward within this cosine.
_UNDERSIDE = 0.9
#: The most points that a table has on that underside, for each that it has elsewhere.
_ON_MODEL = 0.5
#: A thing is clutter if it comes no nearer to the model than this share of its width.
_FAR = 0.25
#: One that reaches this share of the width beyond the model's hull may be a fixture.
_FIXTURE = 0.05


class Tabletop(NamedTuple):
    plane: Slab  #: which faces the model
    axes: Floats  #: (2, 3), in the plane
    footprint: Floats  #: the `hull_planes` of the model along those axes

    def heights(self, points: Floats) -> Floats:
        return (points - self.plane.point) @ self.plane.normal

    def holds(self, points: Floats) -> Booleans:
        """The points on it or under it."""
        return self.heights(points) < self.plane.thickness

    def beside(self, points: Floats) -> Floats:
        """How far points lie outside the model's footprint."""
        return beyond(self.footprint, (points - self.plane.point) @ self.axes.T)


def find_tables(
    points: Floats, footings: Footings, model: Nominal, tolerance: float
) -> tuple[list[Tabletop], list[Tabletop]]:
    """The planes that spread beyond the model: those that have all of it on one side, and the wide
    ones that it passes through, as it does through a table under a wrong pose.
    """
    distances = footings.distances
    away = np.unique(some(points[distances > _AWAY * model.width], _POINTS), axis=0)
    if len(away) < _FEWEST:
        return [], []
    samples = Surface.from_points(away, sensor=model.centre).samples
    thickness = max(_THICKNESS * model.width, 3 * measure_noise(samples))
    planes, labels = find_planes(samples, thickness, _LEAST_SHARE, _MOST_PLANES)
    tables, pierced = [], []

    for number, rough in enumerate(planes):
        own, areas = samples.points[labels == number], samples.areas[labels == number]
        if len(own) < _FEWEST:
            continue
        table = _table(rough, own, model, tolerance)
        lowest = table.heights(model.points).min()
        is_around = table.beside(own) > _AWAY * model.width
        flat = np.abs(table.heights(points)) < table.plane.thickness
        is_underside = footings.slopes @ table.plane.normal < -_UNDERSIDE
        on_model = np.count_nonzero(flat & is_underside & (np.abs(distances) < tolerance))
        shadow = model.area * np.abs(model.normals @ table.plane.normal).mean() / 2
        is_off_model = on_model < _ON_MODEL * (np.count_nonzero(flat) - on_model)
        is_under = lowest > -(table.plane.thickness + tolerance)
        if is_under and is_off_model and areas[is_around].sum() > _AROUND * shadow:
            tables.append(table)
        elif areas[is_around].sum() > _WIDE * shadow:
            pierced.append(table)
    return tables, pierced


def _table(plane: Slab, points: Floats, model: Nominal, tolerance: float) -> Tabletop:
    normals = np.broadcast_to(plane.normal, points.shape)
    free = np.ones(len(points), bool)
    least = min(tolerance, _LOWEST * np.ptp(model.points @ plane.normal))
    for _ in range(2):
        gaps = np.abs((points - plane.point) @ plane.normal)
        band = max(_BAND * middle(gaps), least)
        plane = refitted(plane._replace(thickness=band), points, normals, free)
    axes = tangent_frames(plane.normal)[:2]
    return Tabletop(plane, axes, hull_planes((model.points - plane.point) @ axes.T))


def is_clutter(
    points: Floats, distances: Floats, tables: list[Tabletop], model: Nominal, touching: float
) -> bool:
    """Whether a connected thing is far from the model, or stands beside it on a table.

    One that merely does not touch it may be the top of a boss, whose sides were not seen.
    """
    if distances.min() > _FAR * model.width:
        return True
    return any(table.beside(points).min() > touching for table in tables)


def may_be_fixture(points: Floats, model: Nominal) -> bool:
    """Measured from the hull, so that a hole that was not drilled is never one."""
    return bool(model.beyond_hull(some(points, _POINTS)).max() > _FIXTURE * model.width)
