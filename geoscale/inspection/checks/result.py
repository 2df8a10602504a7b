"""One line of an inspection report."""

import math
from dataclasses import dataclass, field

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.inspection.plans.plan import SIZES
from geoscale.units import unit_text

#: The most decimals of a figure.
_MOST_DECIMALS = 9


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What was measured for one check of a plan. For a pattern, it is of the worst feature.

    Attributes
    ----------
    name, kind : str
    nominal : float or None
        The model's own value: 0 for a zone.
    actual : float or None
        A size, or the width of the zone that the feature needs. None if it was not measured.
    limits : (lower, upper) or None
        With any bonus.
    uncertainty : float or None
        Of `actual`, at 95 %.
    passed : bool or None
        None if it was not measured, or is within its uncertainty of a limit.
    unit : str or None
        The model's, or "°".
    datums : tuple of str
    note : str or None
        Why it was not measured, or what else a reader should know.
    place : (3,) or None
        On the model, where it is worst.
    indices : (k,) int
        The scan's points that it rests on.
    is_signed : bool
        Whether it is a profile with limits, whose `actual` is its worst deviation.
    """

    name: str
    kind: str
    nominal: float | None = None
    actual: float | None = None
    limits: tuple[float, float] | None = None
    uncertainty: float | None = None
    passed: bool | None = None

    unit: str | None = None
    datums: tuple[str, ...] = ()
    note: str | None = None
    place: Floats | None = None
    indices: Integers = field(default_factory=lambda: np.empty(0, int))
    is_signed: bool = False

    @property
    def verdict(self) -> str:
        """One of "passed", "failed", "undecided" and "not measured"."""
        if self.passed is None:
            return "not measured" if self.actual is None else "undecided"
        return "passed" if self.passed else "failed"

    @property
    def is_zone(self) -> bool:
        """Whether `actual` is the width of a zone, which has an upper limit only."""
        return self.kind not in SIZES and not self.is_signed

    @property
    def _decimals(self) -> int:
        """Enough to show a fiftieth of its tolerance."""
        width = self.limits[1] - self.limits[0] if self.limits else 0.0
        decimals = 2 - math.floor(math.log10(2.001 * (width or abs(self.actual or 1.0))))
        return min(max(decimals, 0), _MOST_DECIMALS)

    @property
    def step(self) -> float:
        """What the last decimal of its figures is worth."""
        return 10.0**-self._decimals

    def number(self, value: float | None, more: int = 0) -> str:
        """A batch's spread and trend have one `more` decimal."""
        return "" if value is None else f"{value:z.{self._decimals + more}f}"

    def text(self, value: float | None, more: int = 0) -> str:
        """The same with its unit."""
        if value is None:
            return ""
        return self.number(value, more) + (
            "°" if self.unit == "°" else f" {unit_text(self.unit, 'model')}"
        )

    @property
    def limits_text(self) -> str:
        if self.limits is None:
            return ""
        lower, upper = self.limits
        if self.is_zone:
            return f"at most {self.text(upper)}"
        return f"{self.number(lower)} to {self.text(upper)}"

    @property
    def uncertainty_text(self) -> str:
        """Rounded up, so that it is never shown as nothing."""
        if self.uncertainty is None:
            return ""
        return f"±{self.text(self.step * max(math.ceil(self.uncertainty / self.step), 1))}"

    def __str__(self) -> str:
        if self.actual is None:
            return f"{self.name}: not measured, since {self.note}"
        figures = f"{self.text(self.actual)} {self.uncertainty_text}, allowed {self.limits_text}"
        return f"{self.name}: {self.verdict}, {figures}" + (f"; {self.note}" if self.note else "")

    def __repr__(self) -> str:
        return f"<Check {self}>"
