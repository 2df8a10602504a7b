"""Two surfaces about to be matched, and the resolution at which they can be compared."""

import math
from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy, parallel_map
from geoscale._types import Floats, Integers
from geoscale.matching.features import Features
from geoscale.matching.skin import Probes, Skin
from geoscale.scalespace.space import CELL

#: Surfaces are compared on the cells of this rung, about 6,000 to the smaller one...
FINE_RUNG = 9
#: ...unless its cells are closer together than this many times the noise.
_CELLS_PER_NOISE = 2.0
#: At this rung the smaller surface has about 100 cells, the fewest on which a pose is sought.
COARSEST_RUNG = 0
#: The larger surface is probed as densely as the smaller one, up to this ratio of areas.
_MOST_PROBED = 30.0
#: Points that stand for the smaller surface when poses are told apart.
_LANDMARKS = 16


@dataclass(frozen=True, eq=False)
class Pairing:
    """Poses take the surface of smaller area onto the larger, and rungs are the smaller one's."""

    small: Features
    large: Features

    @property
    def size(self) -> float:
        return self.small.space.size

    @property
    def area_ratio(self) -> float:
        return (self.large.space.size / self.size) ** 2

    def sides(self) -> list["Pairing"]:
        """This pairing, and the one with a surface inside out if its sensor is unknown."""
        if self.small.surface.sensor is None:
            return [self, Pairing(self.small.inside_out, self.large)]
        if self.large.surface.sensor is None:
            return [self, Pairing(self.small, self.large.inside_out)]
        return [self]

    def large_rung(self, rung: int) -> int:
        """The larger surface's rung with the same σ, within a sixth of an octave."""
        return round(self.large.space.rung_of(self.small.space.sigma(rung)))

    def spacing(self, rung: int) -> float:
        return CELL * self.small.space.sigma(rung)

    def noise(self, rung: int) -> float:
        return math.hypot(self.small.noise(rung), self.large.noise(self.large_rung(rung)))

    @lazy
    def resolved_rung(self) -> int:
        """The finest rung whose cells both surfaces have samples for."""
        coarser = max(self.small.space.spacing, self.large.space.spacing)
        return math.floor(self.small.space.rung_of(coarser / CELL))

    @lazy
    def fine_rung(self) -> int:
        """The rung at which poses are fitted and judged."""
        rung = min(FINE_RUNG, self.resolved_rung)
        parallel_map(lambda pair: pair[0].skin(pair[1]), self._own_rungs(rung))
        while rung > COARSEST_RUNG and self.spacing(rung) < _CELLS_PER_NOISE * self.noise(rung):
            rung -= 1
        return rung

    def skins(self, rung: int) -> tuple[Skin, Skin]:
        return self.small.skin(rung), self.large.skin(self.large_rung(rung))

    def probes(self, rung: int, count: int) -> tuple[Probes, Probes]:
        """`count` probes on the smaller surface, and as many to the area on the larger."""
        more = round(count * min(self.area_ratio, _MOST_PROBED))
        return self.small.probes(rung, count), self.large.probes(self.large_rung(rung), more)

    def distinct(self, poses: Floats, apart: float, most: int) -> Integers:
        """The first poses that differ from all earlier ones by an RMS distance of `apart`."""
        landmarks = self.small.probes(self.fine_rung, _LANDMARKS).points
        placed = np.einsum("nij,kj->nki", poses[:, :3, :3], landmarks) + poses[:, None, :3, 3]
        left, chosen = np.arange(len(poses)), list[int]()
        while len(left) and len(chosen) < most:
            chosen.append(left[0])
            gaps = np.square(placed[left] - placed[left[0]]).sum(axis=(1, 2))
            left = left[gaps > _LANDMARKS * apart**2]
        return np.array(chosen, int)

    def _own_rungs(self, rung: int) -> list[tuple[Features, int]]:
        return [(self.small, rung), (self.large, self.large_rung(rung))]
