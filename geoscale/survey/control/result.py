"""The answer to where a scan or a group lies on the map."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from geoscale._html import card, table
from geoscale._types import Floats
from geoscale.assembly.groups import Group
from geoscale.errors import InputError, RefusedError
from geoscale.surface.surface import Surface
from geoscale.units import length_text, unit_text


class TiedScans(NamedTuple):
    transform: Floats
    thing: Group | Surface
    residuals: dict[str, tuple[float, float, float]]
    rejected: tuple[str, ...]
    checks: tuple[str, ...]
    deviation: float
    uncertainty: float
    places: Floats  #: (n, 3) of the control points, on the map
    extent: Floats  #: (k, 3) some of the scans' points, on the map


@dataclass(frozen=True, eq=False, repr=False)
class Georeference:
    """True if the control ties the scans to the map. Otherwise results raise `RefusedError`.

    Attributes
    ----------
    reason : str or None
        Why it does not.
    unit : str or None
        The map's, in which all its lengths are.
    crs : str or None
    """

    reason: str | None
    unit: str | None = None
    crs: str | None = None
    _found: TiedScans | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def _tied(self) -> TiedScans:
        if self._found is None:
            raise RefusedError(f"there is no tie to the map: {self.reason}")
        return self._found

    @property
    def transform(self) -> Floats:
        """(4, 4): map from group, or map from scan."""
        return self._tied.transform

    @property
    def group(self) -> Group:
        """The group, with poses that lead to the map."""
        if not isinstance(thing := self._tied.thing, Group):
            raise InputError("one scan was tied, and not a group; it is .surface")
        return thing

    @property
    def surface(self) -> Surface:
        """The scan in map coordinates, or the group's scans as one cloud there."""
        thing = self._tied.thing
        return thing.surface() if isinstance(thing, Group) else thing

    @property
    def residuals(self) -> dict[str, tuple[float, float, float]]:
        """For every point, its tied place less its surveyed one: east, north and height.

        Blunders and check points have them too. One that was not surveyed is NaN.
        """
        return self._tied.residuals

    @property
    def rejected(self) -> tuple[str, ...]:
        """The names of the blunders, which were left out of the fit."""
        return self._tied.rejected

    @property
    def checks(self) -> tuple[str, ...]:
        """The names of the check points, which were left out too."""
        return self._tied.checks

    @property
    def deviation(self) -> float:
        """The standard deviation of one coordinate of a control point, from the residuals."""
        return self._tied.deviation

    @property
    def uncertainty(self) -> float:
        """The RMS error that the tie adds to the scans' points."""
        return self._tied.uncertainty

    def __repr__(self) -> str:
        if not self:
            return f"<Georeference refused: {self.reason}>"
        return f"<Georeference: {summary_of(self)}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Georeference refused", self.reason)
        return card(summary_of(self), table(columns_of(self), point_rows_of(self)))


def role_of(tied: Georeference, name: str) -> str:
    return "blunder" if name in tied.rejected else "check" if name in tied.checks else "control"


def columns_of(tied: Georeference) -> tuple[str, ...]:
    unit = unit_text(tied.unit, "map")
    return "Point", "Role", f"East, {unit}", f"North, {unit}", f"Height, {unit}"


def point_rows_of(tied: Georeference) -> list[list[str]]:
    """Under `columns_of`: the residuals, each to two figures of the usual one."""
    decimals = min(max(1 - math.floor(math.log10(tied.deviation or 1e-3)), 0), 6)
    return [
        [name, role_of(tied, name), *("" if math.isnan(e) else f"{e:+z.{decimals}f}" for e in own)]
        for name, own in tied.residuals.items()
    ]


def summary_of(tied: Georeference) -> str:
    used = len(tied.residuals) - len(tied.rejected) - len(tied.checks)
    text = f"tied to {used} points, which adds an error of "
    text += length_text(tied.uncertainty, tied.unit, "map", 2)
    if tied.rejected:
        text += f"; left out as {'blunders' if tied.rejected[1:] else 'a blunder'}: "
    return text + ", ".join(tied.rejected)


def warnings_of(tied: Georeference) -> list[str]:
    """What the user should look at before relying on the tie."""
    # A residual has three coordinates, and a check point's also has the tie's own error.
    limit = 3 * math.hypot(math.sqrt(3) * tied.deviation, tied.uncertainty)
    misses = {
        name: math.hypot(*(each for each in tied.residuals[name] if not math.isnan(each)))
        for name in tied.checks
    }
    warnings = [
        f"check point {name} misses by {length_text(miss, tied.unit, 'map', 2)}, which is more "
        "than the control explains"
        for name, miss in misses.items()
        if miss > limit
    ]
    if len(tied.residuals) - len(tied.rejected) <= 3:
        warnings.append("with so few points, a blunder may not show; survey another")
    return warnings
