"""A place where a part's surface is out of tolerance."""

from dataclasses import dataclass

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.units import area_text, length_text


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """A connected place that is out of tolerance, in the model's frame and units.

    Attributes
    ----------
    indices : (k,) int
        Its points among the scan's `points`.
    centre : (3,)
    area : float
    peak : float
        Its greatest deviation, with the noise taken out: positive for excess material, and
        negative for a lack of it.
    may_be_fixture : bool
        Whether it reaches so far beyond the model that `fixture=True` would set it aside.
    unit : str or None
    """

    indices: Integers
    centre: Floats
    area: float
    peak: float
    may_be_fixture: bool = False
    unit: str | None = None

    def __repr__(self) -> str:
        peak = "peak " + "+" * (self.peak > 0) + length_text(self.peak, self.unit, "model")
        peak = "no points" if np.isnan(self.peak) else peak
        area = area_text(self.area, self.unit, "model")
        return f"<Region: {peak}, area {area}, at {place_of(self.centre)}>"


def place_of(point: Floats) -> str:
    """To four figures of its largest coordinate, and at least to the hundredth."""
    digits = max(3 - int(np.floor(np.log10(np.abs(point).max() or 1.0))), 2)
    return "({})".format(", ".join(f"{value:z.{digits}f}" for value in point))
