"""Two surfaces about to be matched, and the resolution at which they can be compared."""

import math
from dataclasses import dataclass, replace

import numpy as np

from geoscale._compiled import lazy, parallel_map
from geoscale._types import Floats, Integers
from geoscale.matching.features import Features
from geoscale.matching.skin import Probes, Skin
from geoscale.scalespace.space import CELL
from geoscale.surface.transforms import inverted

#: Surfaces are compared on the cells of this rung, about 6,000 to the smaller one...
FINE_RUNG = 9
#: ...unless its cells are closer together than this many times the noise.
_CELLS_PER_NOISE = 2.0
#: The larger surface is probed as densely as the smaller one, up to this ratio of areas.
_MOST_PROBED = 30.0
#: Points that stand for the smaller surface when poses are told apart.
_LANDMARKS = 16
#: A guessed scale may change by this factor, a whole level. Left free, a fit would shrink a surface
#: to a speck, which lies on anything.
_SCALE_PLAY = 1.26


@dataclass(frozen=True, eq=False)
class Pairing:
    """Poses take the surface of smaller area onto the larger, so that the order does not matter.

    Rungs are the smaller surface's, and lengths are in the larger one's units.
    """

    source: Features
    target: Features
    #: The guessed factor by which the source must be enlarged; None if it is known to be 1.
    guessed_scale: float | None = None
    #: The source is a model, and counts as the smaller surface however little of it the scene
    #: shows.
    of_model: bool = False

    @lazy
    def swapped(self) -> bool:
        source_size = self.source.space.size * (self.guessed_scale or 1.0)
        return not self.of_model and source_size > self.target.space.size * (1 + 1e-9)

    @property
    def small(self) -> Features:
        return self.target if self.swapped else self.source

    @property
    def large(self) -> Features:
        return self.source if self.swapped else self.target

    @property
    def scale(self) -> float:
        """The larger surface's units to one of the smaller's."""
        return (self.guessed_scale or 1.0) ** (-1 if self.swapped else 1)

    @property
    def scales(self) -> tuple[float, float] | None:
        """The least and the greatest scale that a pose may take, if it is unknown."""
        return (
            None
            if self.guessed_scale is None
            else (self.scale / _SCALE_PLAY, self.scale * _SCALE_PLAY)
        )

    @property
    def size(self) -> float:
        return self.small.space.size * self.scale

    @property
    def area_ratio(self) -> float:
        return (self.large.space.size / self.size) ** 2

    @property
    def is_blind(self) -> bool:
        """Without a sensor, no space is known to be empty."""
        return self.source.surface.sensor is None and self.target.surface.sensor is None

    def converted(self, poses: Floats) -> Floats:
        """Target-from-source for large-from-small, and the other way round."""
        return inverted(poses) if self.swapped else poses

    def sides(self) -> list["Pairing"]:
        """This pairing, and the one with a surface inside out if its outside is a guess.

        There are none if one surface is smaller than the other's samples can show.
        """
        if self.resolved_rung < 0:
            return []
        for features in (self.small, self.large):
            if not features.sided:
                if (features is self.small) == self.swapped:
                    return [self, replace(self, target=features.inside_out)]
                return [self, replace(self, source=features.inside_out)]
        return [self]

    def sigma(self, rung: int) -> float:
        return self.small.space.sigma(rung) * self.scale

    def large_rung(self, rung: int) -> int:
        """The larger surface's rung with the same σ, within a sixth of an octave."""
        return round(self.large.space.rung_of(self.sigma(rung)))

    def spacing(self, rung: int) -> float:
        return CELL * self.sigma(rung)

    def noise(self, rung: int) -> float:
        ours, theirs = self.small.noise(rung), self.large.noise(self.large_rung(rung))
        return math.hypot(ours * self.scale, theirs)

    @lazy
    def resolved_rung(self) -> int:
        """The finest rung whose cells both surfaces have samples for."""
        coarser = max(self.small.space.spacing, self.large.space.spacing / self.scale)
        return math.floor(self.small.space.rung_of(coarser / CELL))

    @lazy
    def fine_rung(self) -> int:
        """The rung at which poses are fitted and judged."""
        rung = min(FINE_RUNG, self.resolved_rung)
        own_rungs = (self.small, rung), (self.large, self.large_rung(rung))
        parallel_map(lambda pair: (pair[0].skin(pair[1]), pair[0].noise(pair[1])), own_rungs)
        while rung > 0 and self.spacing(rung) < _CELLS_PER_NOISE * self.noise(rung):
            rung -= 1
        return rung

    def skins(self, rung: int) -> tuple[Skin, Skin]:
        return self.small.skin(rung), self.large.skin(self.large_rung(rung))

    def large_probes(self, rung: int, count: int) -> Probes:
        """Probes on the larger surface, as dense as `count` would be on the smaller."""
        # In steps of an octave, so that a surface with many partners keeps few sets of probes.
        more = math.ceil(count * 2 ** round(math.log2(min(self.area_ratio, _MOST_PROBED))))
        return self.large.probes(self.large_rung(rung), more)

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
