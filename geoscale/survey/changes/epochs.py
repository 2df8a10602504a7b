"""A place at one time: all its points, and the space that its stations saw to be empty."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from geoscale._compiled import lazy
from geoscale.features.described import Features
from geoscale.io.conversion import SurfaceLike, as_scans
from geoscale.io.reading import read_all
from geoscale.queries.discs import Discs
from geoscale.registration.steps import described
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.graph.mesh import joined_faces
from geoscale.surface.graph.samples import Samples
from geoscale.surface.merging import in_world, merged
from geoscale.survey.changes.views import View, views_of


@dataclass(frozen=True, eq=False)
class Epoch:
    features: Features
    stations: list[Features]  #: in the same frame

    @classmethod
    def of(cls, thing: SurfaceLike | Sequence[SurfaceLike], name: str) -> "Epoch":
        """Several scans are moved by their poses and merged. One stays in its own frame."""
        scans = read_all(thing) if isinstance(thing, str | PathLike) else as_scans(thing)
        if len(scans) == 1:
            one = thing if isinstance(thing, Features | ScaleSpace) else scans[0]
            (features,) = described({name: one})
            return cls(features, [features])
        stations = {f"{name}, scan {i}": in_world(each) for i, each in enumerate(scans, 1)}
        whole, *each = described({name: merged(scans), **stations})
        return cls(whole, each)

    @property
    def samples(self) -> Samples:
        return self.features.space.original.samples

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

    @lazy
    def views(self) -> list[list[View]]:
        """Those of each station whose place is known or could be inferred."""
        return [views for each in self.stations for views in views_of(each)]
