"""The answer to what has changed between two scans of a place."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoscale._compiled import lazy
from geoscale._html import card, table
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import RefusedError
from geoscale.features.described import Features
from geoscale.inspection.result import place_of
from geoscale.surface.transforms import apply, scale_of
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.smoothing import SurfaceField
from geoscale.units import area_text, length_text, number_text, unit_text

#: The points whose displacements are worked out at once, which bounds the memory.
_CHUNK = 1_000_000
REGION_COLUMNS = "No.", "Change", "Volume", "Area", "Centre"


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """A connected piece of one scan that stands in front of the other, in the later one's frame.

    Attributes
    ----------
    kind : "added" or "removed"
    indices : (k,) int
        Its points: among the later scan's if it was added, and the earlier one's if removed.
    centre : (3,)
    area : float
        Of the part that was seen.
    volume : float
        Between that part and the other scan's surface behind it; NaN if that scan saw none there.
    volume_uncertainty : float
        At 95 %: from the noise, the registration's error, and the holes in the region.
    unit : str or None
    """

    kind: str
    indices: Integers
    centre: Floats
    area: float
    volume: float
    volume_uncertainty: float
    unit: str | None

    def __repr__(self) -> str:
        return f"<Change: {text_of(self)}>"


class ComparedEpoch(NamedTuple):
    """One scan, and what was found at each of its samples."""

    epoch: Epoch
    changed: Booleans
    unseen: Booleans
    field: SurfaceField  #: how far it stands in front of the other scan
    levels: Floats  #: of detection

    @property
    def scan(self) -> Features:
        return self.epoch.features

    @property
    def unseen_share(self) -> float:
        """Of its area."""
        return float(np.average(self.unseen, weights=self.epoch.samples.areas))

    @property
    def still_share(self) -> float:
        """Of the area that has a displacement, that which is within the level of detection."""
        depths, areas = np.abs(self.field.values), self.epoch.samples.areas
        return float(areas[depths <= self.levels].sum() / (areas[np.isfinite(depths)].sum() or 1.0))


class Comparison(NamedTuple):
    pose: Floats  #: after from before, once that is in the later one's units
    factor: float  #: the later one's units to one of the earlier one's
    tolerance: float
    registration_error: float
    regions: tuple[Change, ...]
    before: ComparedEpoch
    after: ComparedEpoch


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """True when the scans could be compared, whether or not anything has changed.

    Otherwise asking for a result raises `RefusedError`.

    Attributes
    ----------
    reason : str or None
        Why they could not.
    unit : str or None
        Of all its lengths: the later scan's.
    """

    reason: str | None
    unit: str | None = None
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
        return self._compared.pose @ np.diag([self._compared.factor] * 3 + [1.0])

    @property
    def tolerance(self) -> float:
        """The least distance that counted as a change: as given, or the median `detectable`."""
        return self._compared.tolerance

    @property
    def registration_error(self) -> float:
        """The standard deviation by which the scans differ where nothing moved, beyond noise."""
        return self._compared.registration_error

    @lazy
    def displacements(self) -> Floats:
        """For each of the later scan's points, how far the surface has moved along its normal.

        It is positive where material was added, and NaN where the earlier scan saw nothing.
        """
        epoch, _, _, field, _ = self._compared.after
        found = np.empty(len(epoch.surface.points))
        for start in range(0, len(found), _CHUNK):
            rows = slice(start, start + _CHUNK)
            nearest = epoch.nearest_samples[rows]
            arms = epoch.surface.points[rows] - epoch.samples.points[nearest]
            found[rows] = field.values[nearest] + np.vecdot(arms, field.gradients[nearest])
        return found

    @lazy
    def detectable(self) -> Floats:
        """For each of the later scan's points, the least displacement that is real at 95 %."""
        epoch, _, _, field, levels = self._compared.after
        return np.where(np.isnan(field.values), np.nan, levels)[epoch.nearest_samples]

    @property
    def cut(self) -> float:
        """The volume of all that was removed, but for regions whose volume is not known."""
        return _total(self, "removed")[0]

    @property
    def fill(self) -> float:
        """The same for what was added."""
        return _total(self, "added")[0]

    @property
    def cut_uncertainty(self) -> float:
        """At 95 %."""
        return _total(self, "removed")[1]

    @property
    def fill_uncertainty(self) -> float:
        """At 95 %."""
        return _total(self, "added")[1]

    @property
    def removed(self) -> Booleans:
        """For each of the earlier scan's points, whether it is gone."""
        side = self._compared.before
        return side.changed[side.epoch.nearest_samples]

    @property
    def added(self) -> Booleans:
        """For each of the later scan's points, whether it is new."""
        side = self._compared.after
        return side.changed[side.epoch.nearest_samples]

    @property
    def unseen_before(self) -> Booleans:
        """For each of the earlier scan's points, whether the later scan could not see it."""
        side = self._compared.before
        return side.unseen[side.epoch.nearest_samples]

    @property
    def unseen_after(self) -> Booleans:
        """For each of the later scan's points, whether the earlier scan could not see it."""
        side = self._compared.after
        return side.unseen[side.epoch.nearest_samples]

    @property
    def regions(self) -> tuple[Change, ...]:
        """The things that were added or removed, the largest first. One that moved is both."""
        return self._compared.regions

    def __repr__(self) -> str:
        return f"<Changes: {summary_of(self)}>" if self else f"<Changes refused: {self.reason}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Comparison refused", self.reason)
        rows = region_rows(self)
        facts = table((), figures_of(self))
        return card(summary_of(self), facts, rows and table(REGION_COLUMNS, rows))


def _total(changes: Changes, kind: str) -> tuple[float, float]:
    """The regions share the registration's error, so their uncertainties add up."""
    own = [each for each in changes.regions if each.kind == kind and not math.isnan(each.volume)]
    volume = math.fsum(each.volume for each in own)
    return volume, math.fsum(each.volume_uncertainty for each in own)


def _volume_text(volume: float, uncertainty: float, unit: str | None) -> str:
    if math.isnan(volume):
        return "volume unknown"
    doubt = f" ± {number_text(uncertainty, 2)}" * bool(uncertainty)
    return f"{number_text(volume, 4)}{doubt} {unit_text(unit, power=3)}"


def _total_text(changes: Changes, kind: str) -> str:
    unknown = sum(each.kind == kind and math.isnan(each.volume) for each in changes.regions)
    text = _volume_text(*_total(changes, kind), changes.unit)
    return text + f" and {unknown} of unknown volume" * bool(unknown)


def text_of(change: Change, world: Floats | None = None) -> str:
    """`world` leads from the later scan's frame to the one in which the place is given."""
    volume = _volume_text(change.volume, change.volume_uncertainty, change.unit)
    centre = change.centre if world is None else apply(world, change.centre)
    return (
        f"{change.kind}, {volume}, over {area_text(change.area, change.unit)} at {place_of(centre)}"
    )


def map_pose_of(changes: Changes) -> Floats:
    """The later scan's stored pose, which leads to its map, unless that has another unit."""
    pose = changes._compared.after.epoch.surface.pose
    return pose if pose is not None and math.isclose(scale_of(pose), 1, rel_tol=0.01) else np.eye(4)


def region_rows(changes: Changes) -> list[tuple[int, str, str, str, str]]:
    """Under `REGION_COLUMNS`, with the centres on the map."""
    return [
        (
            number,
            each.kind,
            _volume_text(each.volume, each.volume_uncertainty, each.unit),
            area_text(each.area, each.unit),
            f"{place_of(apply(map_pose_of(changes), each.centre))} {unit_text(changes.unit)}",
        )
        for number, each in enumerate(changes.regions, 1)
    ]


def figures_of(changes: Changes) -> list[tuple[str, str]]:
    unit, found = changes.unit, changes._compared
    unseen = found.before.unseen_share, found.after.unseen_share
    return [
        ("Cut", _total_text(changes, "removed")),
        ("Fill", _total_text(changes, "added")),
        ("Least change", length_text(changes.tolerance, unit, digits=2)),
        ("Registration's error", length_text(changes.registration_error, unit, digits=2)),
        ("Stayed", f"{found.after.still_share:.0%} of what both scans saw"),
        ("Unseen by the other scan", "{:.0%} of the earlier, {:.0%} of the later".format(*unseen)),
    ]


def summary_of(changes: Changes) -> str:
    kinds = [each.kind for each in changes.regions]
    counts = f"{kinds.count('added')} added, {kinds.count('removed')} removed"
    cut, fill = (text for _, text in figures_of(changes)[:2])
    return f"{counts}; cut {cut}, fill {fill}" if kinds else counts
