"""The answer to what has changed between two scans of a place."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoscale._html import card, table
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import RefusedError
from geoscale.features.described import Features
from geoscale.inspection.result import place_of


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """A connected thing that only one of two scans has, in the later one's frame and units.

    Attributes
    ----------
    kind : "added" or "removed"
    indices : (k,) int
        Its points: among the later scan's if it was added, and the earlier one's if removed.
    centre : (3,)
    area : float
        Of the part that was seen.
    """

    kind: str
    indices: Integers
    centre: Floats
    area: float

    def __repr__(self) -> str:
        return f"<Change: {self.kind}, area {self.area:.3g}, at {place_of(self.centre)}>"


class Side(NamedTuple):
    """One scan, and a bool for each of its samples."""

    scan: Features
    changed: Booleans
    unseen: Booleans

    @property
    def unseen_share(self) -> float:
        """Of its area."""
        return float(np.average(self.unseen, weights=self.scan.surface.samples.areas))


class Comparison(NamedTuple):
    transform: Floats
    tolerance: float
    regions: tuple[Change, ...]
    before: Side
    after: Side


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """True when the scans could be compared, whether or not anything has changed.

    Otherwise asking for a result raises `RefusedError`.

    Attributes
    ----------
    reason : str or None
        Why they could not.
    """

    reason: str | None
    _found: Comparison | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def _compared(self) -> Comparison:
        if self._found is None:
            raise RefusedError(f"there is no comparison: {self.reason}")
        return self._found

    @property
    def transform(self) -> Floats:
        """(4, 4): maps the earlier scan's points onto the later one's."""
        return self._compared.transform

    @property
    def tolerance(self) -> float:
        """The least distance that counted as a change, in the later scan's units."""
        return self._compared.tolerance

    @property
    def removed(self) -> Booleans:
        """For each of the earlier scan's points, whether it is gone."""
        side = self._compared.before
        return side.changed[side.scan.surface.nearest_samples]

    @property
    def added(self) -> Booleans:
        """For each of the later scan's points, whether it is new."""
        side = self._compared.after
        return side.changed[side.scan.surface.nearest_samples]

    @property
    def unseen_before(self) -> Booleans:
        """For each of the earlier scan's points, whether the later scan could not see it."""
        side = self._compared.before
        return side.unseen[side.scan.surface.nearest_samples]

    @property
    def unseen_after(self) -> Booleans:
        """For each of the later scan's points, whether the earlier scan could not see it."""
        side = self._compared.after
        return side.unseen[side.scan.surface.nearest_samples]

    @property
    def regions(self) -> tuple[Change, ...]:
        """The things that were added or removed, the largest first. One that moved is both."""
        return self._compared.regions

    def __repr__(self) -> str:
        return f"<Changes: {summary_of(self)}>" if self else f"<Changes refused: {self.reason}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Comparison refused", self.reason)
        rows = [(each.kind, f"{each.area:.3g}", place_of(each.centre)) for each in self.regions]
        return card(summary_of(self), rows and table(("Change", "Area", "Centre"), rows))


def summary_of(changes: Changes) -> str:
    kinds, found = np.array([each.kind for each in changes.regions], str), changes._compared
    return (
        f"{np.sum(kinds == 'added')} added, {np.sum(kinds == 'removed')} removed; the other scan "
        f"did not see {found.before.unseen_share:.0%} of the earlier and "
        f"{found.after.unseen_share:.0%} of the later"
    )
