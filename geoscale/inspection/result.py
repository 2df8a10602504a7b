"""The answer to whether a part is within its tolerances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoscale._html import card, table
from geoscale._types import Booleans, Floats
from geoscale.errors import RefusedError
from geoscale.features.described import Features
from geoscale.inspection.checks.result import Check
from geoscale.inspection.deviations.region import Region as Region
from geoscale.inspection.deviations.region import place_of as place_of
from geoscale.inspection.plans.plan import InspectionPlan
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import scale_of
from geoscale.units import UnitFactor, area_text, length_text, number_text, unit_text


class DistanceStatistics(NamedTuple):
    """Of the distances of the points that were not ignored, noise and all."""

    points: int
    mean: float
    rms: float
    lowest: float
    highest: float
    within: float  #: the share that is within its limits


class Measurement(NamedTuple):
    """What is known of a scan that could be judged."""

    transform: Floats
    units: UnitFactor
    distances: Floats
    ignored: Booleans
    within: float
    regions: tuple[Region, ...]
    gaps: tuple[Region, ...]
    checks: tuple[Check, ...]
    noise: float
    resolution: float
    smear: float
    coverage: float
    unseen: Booleans  #: for each of the points of the model's `Nominal`


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """True when the scan could be measured, whether or not the part `passed`.

    Otherwise `passed` is false, and asking for a measurement raises `RefusedError`. Lengths are in
    the model's units.

    Attributes
    ----------
    reason : str or None
        Why the scan could not be measured.
    tolerance : float
        Half of the width of the surface's zone. If it has none, that of a usual check.
    plan : InspectionPlan
        What was checked, in the model's units.
    """

    reason: str | None
    tolerance: float
    plan: InspectionPlan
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
    def verdict(self) -> str:
        """One of "passed", "failed", "undecided" and "refused".

        It is undecided if nothing failed, but a check has no verdict, there are `gaps`, or less was
        seen than the plan asks for.
        """
        if not self:
            return "refused"
        if self.regions or any(each.passed is False for each in self.checks):
            return "failed"
        return "undecided" if doubts_of(self) else "passed"

    @property
    def passed(self) -> bool:
        """Whether every check passed, and all that was seen of the surface is within its limits."""
        return self.verdict == "passed"

    @property
    def unit(self) -> str | None:
        """The model's, if it is known or follows from the scan's."""
        return self.plan.unit

    @property
    def checks(self) -> tuple[Check, ...]:
        """In the order of the plan."""
        return self._measured.checks

    @property
    def transform(self) -> Floats:
        """(4, 4): maps the scan's points onto the model. It includes `factor`."""
        return self._measured.transform

    @property
    def factor(self) -> float:
        """The model's units to one of the scan's."""
        return float(f"{scale_of(self.transform):.12g}")

    @property
    def is_factor_guessed(self) -> bool:
        """Whether a factor other than 1 was found from the sizes, since a unit is not known."""
        return self._measured.units.is_guess and self.factor != 1

    @property
    def distances(self) -> Floats:
        """(n,) from each of the scan's points to the model: positive outside it."""
        return self._measured.distances

    @property
    def ignored(self) -> Booleans:
        """(n,) the points that say nothing of the part: a table, things beside it, and strays."""
        return self._measured.ignored

    @property
    def coverage(self) -> float:
        """The share of the model's outside that the scan shows."""
        return self._measured.coverage

    @property
    def regions(self) -> tuple[Region, ...]:
        """The places that are out of tolerance, the one with the greatest `peak` first."""
        return self._measured.regions

    @property
    def gaps(self) -> tuple[Region, ...]:
        """Material that was in view and left no point. Their `peak` is NaN."""
        return self._measured.gaps

    @property
    def noise(self) -> float:
        """The standard deviation of a point's distance about those of its neighbours."""
        return self._measured.noise

    @property
    def resolution(self) -> float:
        """The width below which a defect may have been taken for noise."""
        return self._measured.resolution

    @property
    def smear(self) -> float:
        """How far from the model's edges a camera rounded them. No fault is found within that."""
        return self._measured.smear

    @property
    def statistics(self) -> DistanceStatistics:
        """`points`, `mean`, `rms`, `lowest`, `highest`, and the share `within` its limits."""
        own = self.distances[~self.ignored]
        mean, rms = float(own.mean()), float(np.sqrt(np.mean(own**2)))
        within = self._measured.within
        return DistanceStatistics(len(own), mean, rms, float(own.min()), float(own.max()), within)

    def __repr__(self) -> str:
        return f"<Inspection {verdict_of(self)}>"

    def _repr_html_(self) -> str:
        if not self:
            return card("Inspection refused", self.reason)
        checks = [(number, str(each)) for number, each in enumerate(self.checks, 1)]
        regions = [(number, region_text(each)) for number, each in numbered_regions(self)]
        title = f"Inspection {verdict_of(self)}"
        return card(title, table((), figures_of(self)), table((), checks + regions))


def numbered_regions(report: Inspection) -> list[tuple[int, Region]]:
    """The regions and the gaps, whose numbers follow those of the checks."""
    return list(enumerate((*report.regions, *report.gaps), len(report.checks) + 1))


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def signed_text(length: float, unit: str | None) -> str:
    return "+" * (length > 0) + length_text(length, unit, "model")


def surface_text(report: Inspection) -> str:
    """The surface's limits."""
    if report.plan.surface is None or report.plan.faces:
        return "the limits of the faces"
    lower, upper = report.plan.surface
    if lower == -upper:
        return f"±{length_text(upper, report.unit, 'model', 6)}"
    return f"{number_text(lower, 6)} to {signed_text(upper, report.unit)}"


def seen_text(report: Inspection) -> str:
    """Rounded down, so that a part is never said to be seen whole unless it was."""
    return f"{int(100 * report.coverage)}% of the model"


def guess_text(report: Inspection) -> str:
    """What was guessed of the units, or nothing."""
    if not report.is_factor_guessed:
        return ""
    scan, units = report._scan.unit, report._measured.units
    if scan is None and report.unit is None:
        return f"the units were guessed: one of the scan's is {report.factor:.8g} of the model's"
    whose, unit = ("scan", units.source) if scan is None else ("model", units.target)
    return f"the {whose}'s unit was guessed to be {unit}"


def doubts_of(report: Inspection) -> list[str]:
    """What keeps a part from passing, though it does not fail it."""
    doubts = []
    for verdict, words in (("not measured", "not measured"), ("undecided", "too near a limit")):
        if count := sum(each.verdict == verdict for each in report.checks):
            doubts.append(f"{_count(count, 'check')} {words}")
    if report.gaps:
        doubts.append(f"{_count(len(report.gaps), 'place')} in view with no points")
    if report.coverage < (report.plan.coverage or 0):
        doubts.append(f"the plan needs {report.plan.coverage:.0%} to be seen")
    return doubts


def findings_of(report: Inspection) -> list[str]:
    """What the verdict rests on."""
    has_surface = report.plan.surface or report.plan.faces
    if report.passed:
        findings = [f"{_count(len(report.checks), 'check')} met"] * bool(report.checks)
        return [
            *findings,
            f"within {surface_text(report)}" if has_surface else "other faces have no tolerance",
        ]
    findings = []
    if failed := sum(each.passed is False for each in report.checks):
        findings.append(f"{failed} of {_count(len(report.checks), 'check')} out of tolerance")
    if report.regions:
        worst = signed_text(report.regions[0].peak, report.unit)
        regions = _count(len(report.regions), "region")
        findings.append(f"{regions} beyond {surface_text(report)}, the worst at {worst}")
    return findings + doubts_of(report)


def verdict_of(report: Inspection) -> str:
    """In one line."""
    if not report:
        return f"refused: {report.reason}"
    findings = [*findings_of(report), f"{seen_text(report)} was seen", guess_text(report)]
    headline = report.verdict
    if report.passed:
        headline += f" on the {seen_text(report)} that was seen"
        del findings[-2]
    return f"{headline}: {'; '.join(filter(None, findings))}"


def figures_of(report: Inspection) -> list[tuple[str, str]]:
    points, mean, rms, lowest, highest, within = report.statistics
    ignored, unit = int(np.count_nonzero(report.ignored)), report.unit

    def text(length: float, digits: int = 3) -> str:
        return length_text(length, unit, "model", digits)

    narrowest = text(report.resolution, 2)
    extremes = f"from {signed_text(lowest, unit)} to {signed_text(highest, unit)}"
    figures = [("Points", f"{points:,}" + f"; {ignored:,} more were set aside" * (ignored > 0))]
    if report.plan.surface or report.plan.faces:
        figures.append(("Within tolerance", f"{np.floor(1e4 * within) / 100:.2f}% of them"))
    figures += [
        ("Distances", f"mean {signed_text(mean, unit)}, RMS {text(rms)}, {extremes}"),
        (
            "Noise",
            f"{text(report.noise, 2)}; defects under {narrowest} wide may be missed",
        ),
    ]
    if report.smear > report.resolution / 2:
        figures.append(("Edges", f"smeared over {text(report.smear, 2)}, where no fault is found"))
    known = "guessed" if report._measured.units.is_guess else "as stated"
    factor = f"one of the scan's is {report.factor:.8g} {unit_text(unit, 'model')}, {known}"
    return [*figures, ("Units", factor)]


def kind_of(region: Region) -> str:
    if np.isnan(region.peak):
        return "no points, though in view"
    if region.may_be_fixture:
        return "excess material, or a fixture"
    return "excess material" if region.peak > 0 else "missing material"


def region_text(region: Region) -> str:
    peak = "" if np.isnan(region.peak) else f", {signed_text(region.peak, region.unit)}"
    area = area_text(region.area, region.unit, "model")
    place = f"{place_of(region.centre)} {unit_text(region.unit, 'model')}"
    return f"{kind_of(region)}{peak} over {area} at {place}"
