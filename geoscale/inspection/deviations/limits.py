"""How far a part's surface may lie from its model's."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Integers


class SurfaceLimits(NamedTuple):
    """The lowest and the highest deviation, for the whole surface or for each facet."""

    bounds: Floats  #: (1, 2) or (facets, 2); infinite where there is no limit
    #: Half of the width of the narrowest zone. It sets how closely a scan is fitted and filtered.
    tolerance: float

    @classmethod
    def of(cls, bounds: Floats) -> "SurfaceLimits":
        return cls(bounds, float(np.diff(bounds).min() / 2))

    @classmethod
    def either_side(cls, tolerance: float) -> "SurfaceLimits":
        return cls.of(np.array([[-tolerance, tolerance]]))

    def zones(self, facets: Integers) -> tuple[Floats, Floats]:
        """The middle of the zone, and half of its width, at each of some facets."""
        lower, upper = self.bounds.T
        halves = (upper - lower) / 2
        middles = np.add(lower, halves, np.zeros(len(lower)), where=np.isfinite(halves))
        return middles.take(facets, mode="clip"), halves.take(facets, mode="clip")
