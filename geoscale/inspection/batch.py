"""How well a process holds each check, over a batch of parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.inspection.checks.result import Check
from geoscale.inspection.result import Inspection

#: A trend is a drift if chance alone would give so steep a one less often than this.
_CHANCE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Capability:
    """One check over a batch. A figure that too few parts were measured for is None.

    Attributes
    ----------
    check : Check
        That of the part which had the least bonus, for its name, limits and unit.
    values : (parts,)
        In the batch's order; NaN where it was not measured.
    mean, sigma : float or None
        σ is the sample's standard deviation, so a drift counts against the process. It is no less
        than the rounding of the check's last decimal, so parts that are alike have a finite Cp.
    cp : float or None
        The width of the limits over 6 σ. A zone has one limit, and so none.
    cpk : float or None
        The distance from the mean to the nearer limit, over 3 σ.
    trend : float or None
        The slope of a straight line through the values, for each part.
    drifts : bool
        Whether that slope is more than chance.
    """

    check: Check
    values: Floats
    mean: float | None = None
    sigma: float | None = None
    cp: float | None = None
    cpk: float | None = None
    trend: float | None = None
    drifts: bool = False

    def __repr__(self) -> str:
        figures = {"Cp": self.cp, "Cpk": self.cpk}
        words = [f"{name} {value:.2f}" for name, value in figures.items() if value is not None]
        words += [f"drifts by {self.check.text(self.trend, 1)} a part"] * self.drifts
        return f"<Capability of {self.check.name}: {', '.join(words) or 'too few parts'}>"


def capabilities(reports: Sequence[Inspection]) -> tuple[Capability, ...]:
    """Each check's mean, spread, Cp, Cpk and trend, over parts in the order they were made.

    Parameters
    ----------
    reports : sequence of Inspection
        By one plan. One that was refused has NaN among the `values`.

    Examples
    --------
    >>> import geoscale as gs
    >>> model = gs.describe("data_samples/part/flange.step")
    >>> scans = [f"data_samples/part/flange_{number}.ply" for number in (1, 2)]
    >>> bore = gs.capabilities([gs.inspect(scan, model) for scan in scans])[0]
    >>> bore.check.name, bore.values.round(2).tolist()
    ('diameter of B', [20.03, 20.01])
    """
    measured = [report.checks for report in reports if report]
    if len({tuple(each.name for each in checks) for checks in measured}) > 1:
        raise InputError("the reports must all be by one plan")
    found = []
    for own in zip(*measured, strict=True):
        values = np.full(len(reports), np.nan)
        values[[bool(each) for each in reports]] = np.array([each.actual for each in own], float)
        check = min(own, key=lambda each: (each.actual is None, each.limits or (0.0, 0.0)))
        found.append(capability_of(check, values))
    return tuple(found)


def capability_of(check: Check, values: Floats) -> Capability:
    order = np.flatnonzero(np.isfinite(values))
    own = values[order]
    if len(own) < 2 or check.limits is None:
        return Capability(check, values, float(own[0]) if len(own) else None)
    # Rounding to a step has this standard deviation.
    least = check.step / np.sqrt(12)
    mean = float(own.mean())
    sigma = float(max(own.std(ddof=1), least))
    lower, upper = check.limits
    cp = None if check.is_zone else (upper - lower) / (6 * sigma)
    cpk = min(upper - mean, np.inf if check.is_zone else mean - lower) / (3 * sigma)
    steps = order - order.mean()
    trend = float(steps @ own / (steps @ steps))
    freedom = len(own) - 2
    scatter = np.linalg.norm(own - mean - trend * steps) / np.sqrt(max(freedom, 1))
    error = max(scatter, least) / np.linalg.norm(steps)
    drifts = freedom > 0 and abs(trend) > stdtrit(freedom, 1 - _CHANCE / 2) * error
    return Capability(check, values, mean, sigma, cp, cpk, trend, bool(drifts))
