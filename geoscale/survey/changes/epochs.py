"""A place at one time: all its points, and the space that its stations saw to be empty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Integers
from geoscale.features.described import Features
from geoscale.io.conversion import SurfaceLike, as_scans
from geoscale.io.reading import read_all
from geoscale.queries.discs import Discs
from geoscale.registration.steps import described
from geoscale.surface.graph.mesh import joined_faces
from geoscale.surface.graph.samples import Samples
from geoscale.surface.merging import in_one_unit, in_world, merged
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.survey.changes.ground import ground_faces_down, is_terrain, up_of
from geoscale.survey.changes.heights import SmoothedSurface
from geoscale.survey.changes.pooling import pooled_scan
from geoscale.survey.changes.views import DepthView, views_of


def scans_in(thing: SurfaceLike | Sequence[SurfaceLike]) -> list[Surface]:
    return in_one_unit(read_all(thing) if isinstance(thing, str | PathLike) else as_scans(thing))


@dataclass(frozen=True, eq=False)
class Epoch:
    surface: Surface  #: as it was given, or its stations merged
    features: Features  #: of its points or their pools, in the units of the comparison
    pools: Integers | None  #: of each point, if they were pooled
    stations: dict[str, Surface]  #: by their names, if it has several; in the frame of `features`
    is_terrain: bool

    @classmethod
    def of(cls, given: object, scans: list[Surface], name: str, factor: float = 1.0) -> "Epoch":
        """Several scans are moved by their poses and merged. One stays in its own frame.

        If they were `given` as features, those are used where they will do.
        """
        whole = scans[0] if len(scans) == 1 else merged(scans)
        terrain = is_terrain(whole)
        fewer, pools = pooled_scan(whole, terrain)
        stations = {
            f"{name}, scan {number}": _scaled(in_world(pooled_scan(each)[0]), factor)
            for number, each in enumerate(scans if len(scans) > 1 else [], 1)
        }
        fewer = _scaled(fewer, factor)
        if isinstance(given, Features) and fewer is whole and not terrain:
            return cls(whole, given, None, {}, terrain)
        return cls(whole, _described(fewer, name, terrain), pools, stations, terrain)

    @property
    def samples(self) -> Samples:
        return self.features.space.original.samples

    @lazy
    def smoothed(self) -> SmoothedSurface:
        return SmoothedSurface.of(self.samples)

    @lazy
    def nearest_samples(self) -> Integers:
        """The sample that stands for each point, which is never a stray."""
        nearest = self.smoothed.stand_ins[self.features.surface.nearest_samples]
        return nearest if self.pools is None else nearest[self.pools]

    @lazy
    def discs(self) -> Discs:
        return Discs.of(*self.samples[:3])

    @lazy
    def is_whole(self) -> bool:
        """Whether it is a closed mesh, such as a design, which leaves nothing unseen."""
        mesh = self.features.surface
        if mesh.faces is None or mesh.sensor is not None:
            return False
        return 2 * len(joined_faces(mesh.points, mesh.faces)[1]) == mesh.faces.size

    @property
    def knows_its_side(self) -> bool:
        """A closed mesh does not: that of a room is wound outward, and scanned from within."""
        surface = self.features.surface
        return surface.sensor is not None or (surface.up is not None and surface.faces is None)

    @property
    def may_be_upside_down(self) -> bool:
        """Whether it is terrain that was taken to face z only because nothing states its up."""
        return self.is_terrain and self.surface.up is None and self.surface.sensor is None

    def upside_down(self) -> "Epoch":
        """Terrain as if it was seen from below."""
        scan = replace(self.features.surface, sensor=None, up=-up_of(self.features.surface))
        return replace(self, features=_described(scan, "the terrain", terrain=True))

    def inside_out(self) -> "Epoch":
        return replace(self, features=self.features.inside_out)

    @lazy
    def views(self) -> list[list[DepthView]]:
        """Those of each station whose place is known or could be inferred."""
        stations = described(dict(self.stations)) or [self.features]
        return [views for each in stations for views in views_of(each)]


def _scaled(scan: Surface, factor: float) -> Surface:
    return scan if factor == 1 else scan.transformed(np.diag([factor, factor, factor, 1.0]))


def _described(scan: Surface, name: str, terrain: bool) -> Features:
    """The features of a scan, on the side on which its ground faces up if that is known."""
    up, has_sensor = up_of(scan), scan.sensor is not None
    if terrain and not has_sensor:
        scan = replace(scan, sensor=Sensor.looking_along(-up))
    (features,) = described({name: scan})
    # A mesh's side does not follow its sensor, and the underside of a solid rightly faces down.
    may_be_wrong = terrain if scan.faces is not None else scan.up is not None and not terrain
    if has_sensor or not may_be_wrong:
        return features
    return (
        features.inside_out if ground_faces_down(features.space.original.samples, up) else features
    )
