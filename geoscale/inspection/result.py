"""The answer to whether a part is within its tolerance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoscale._html import Markup, card, table
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import RefusedError
from geoscale.features.described import Features
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import scale_of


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
    """

    indices: Integers
    centre: Floats
    area: float
    peak: float
    may_be_fixture: bool = False

    def __repr__(self) -> str:
        return f"<Region: peak {self.peak:+.3g}, area {self.area:.3g}, at {place_of(self.centre)}>"


def place_of(point: Floats) -> str:
    """To four figures of its largest coordinate, and at least to the hundredth."""
    digits = max(3 - int(np.floor(np.log10(np.abs(point).max() or 1.0))), 2)
    return "({})".format(", ".join(f"{value:z.{digits}f}" for value in point))


class Statistics(NamedTuple):
    """Of the distances of the points that were not ignored, noise and all."""

    points: int
    mean: float
    rms: float
    lowest: float
    highest: float
    within: float  #: the share that is within the tolerance


class Measurement(NamedTuple):
    """What is known of a scan that could be judged."""

    transform: Floats
    distances: Floats
    ignored: Booleans
    regions: tuple[Region, ...]
    noise: float
    resolution: float
    coverage: float
    unseen: Booleans  #: for each of the points of the model's `Nominal`


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """True when the scan could be judged, whether or not the part `passed`.

    Otherwise `passed` is false, and asking for a measurement raises `RefusedError`. Lengths are in
    the model's units.

    Attributes
    ----------
    reason : str or None
        Why there is no verdict.
    tolerance : float
    """

    reason: str | None
    tolerance: float
    _scan: Surface
    _model: Features
    _found: Measurement | None = None

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def _measured(self) -> Measurement:
        if self._found is None:
            raise RefusedError(f"there is no verdict: {self.reason}")
        return self._found

    @property
    def passed(self) -> bool:
        """Whether all that was seen is within the tolerance. `coverage` says how much that is."""
        return bool(self) and not self.regions

    @property
    def transform(self) -> Floats:
        """(4, 4): maps the scan's points onto the model. It includes `factor`."""
        return self._measured.transform

    @property
    def factor(self) -> float:
        """The model's units to one of the scan's."""
        return float(f"{scale_of(self.transform):.12g}")

    @property
    def distances(self) -> Floats:
        """(n,) from each of the scan's points to the model: positive outside it."""
        return self._measured.distances

    @property
    def ignored(self) -> Booleans:
        """(n,) the points that are not the part's: a table, things beside it, and strays."""
        return self._measured.ignored

    @property
    def coverage(self) -> float:
        """The share of the model's area that the scan shows."""
        return self._measured.coverage

    @property
    def regions(self) -> tuple[Region, ...]:
        """The places that are out of tolerance, the one with the greatest `peak` first."""
        return self._measured.regions

    @property
    def noise(self) -> float:
        """The standard deviation of a point's distance about those of its neighbours."""
        return self._measured.noise

    @property
    def resolution(self) -> float:
        """The width below which a defect may have been taken for noise."""
        return self._measured.resolution

    @property
    def statistics(self) -> Statistics:
        """`points`, `mean`, `rms`, `lowest`, `highest`, and the share `within` the tolerance."""
        own = self.distances[~self.ignored]
        figures = own.mean(), np.sqrt(np.mean(own**2)), own.min(), own.max()
        within = float(np.mean(np.abs(own) <= self.tolerance))
        return Statistics(len(own), *map(float, figures), within)  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"<Inspection {verdict_of(self)}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Inspection refused", self.reason)
        title = f"Inspection {verdict_of(self)}"
        return card(title, table((), figures_of(self)), self.regions and regions_table(self))


def verdict_of(report: Inspection) -> str:
    if not report:
        return f"refused: {report.reason}"
    # Rounded down, so that a part is never said to be seen whole unless it was.
    seen = f"{int(100 * report.coverage)}% of the model"
    if report.passed:
        return f"passed: within ±{report.tolerance:g} on the {seen} that was seen"
    count = len(report.regions)
    return (
        f"failed: {count} region{'s' * (count > 1)} beyond ±{report.tolerance:g}, "
        f"the worst at {report.regions[0].peak:+.3g}; {seen} was seen"
    )


def figures_of(report: Inspection) -> list[tuple[str, str]]:
    points, mean, rms, lowest, highest, within = report.statistics
    ignored = int(np.count_nonzero(report.ignored))
    return [
        ("Points", f"{points:,}" + f"; {ignored:,} more are not the part's" * (ignored > 0)),
        ("Within tolerance", f"{np.floor(1e4 * within) / 100:.2f}% of them"),
        ("Distances", f"mean {mean:+.3g}, RMS {rms:.3g}, from {lowest:+.3g} to {highest:+.3g}"),
        ("Noise", f"{report.noise:.2g}; defects under {report.resolution:.2g} wide may be missed"),
        ("Units", f"{report.factor:.8g} of the model's to one of the scan's"),
    ]


def kind_of(region: Region) -> str:
    if region.may_be_fixture:
        return "excess material, or a fixture"
    return "excess material" if region.peak > 0 else "missing material"


def regions_table(report: Inspection) -> Markup:
    rows = [
        (number, f"{each.peak:+.3g}", f"{each.area:.3g}", place_of(each.centre), kind_of(each))
        for number, each in enumerate(report.regions, 1)
    ]
    return table(("Region", "Peak", "Area", "Centre", "Kind"), rows)
