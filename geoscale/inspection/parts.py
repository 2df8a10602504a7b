"""Whether a scanned part is within the tolerances of its model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.inspection.checks.evaluation import measure_checks
from geoscale.inspection.deviations.gaps import gaps_in_view, is_cut_off, viewpoint_of
from geoscale.inspection.deviations.judgement import SurfaceVerdict, judge
from geoscale.inspection.deviations.missing import missing_material
from geoscale.inspection.deviations.outlines import overhang_of, receded_outlines
from geoscale.inspection.deviations.region import Region, place_of
from geoscale.inspection.deviations.sides import SidedPoints
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.plans.applied import AppliedPlan
from geoscale.inspection.plans.drafting import carried_entries
from geoscale.inspection.plans.plan import PlanLike, entries_of, parse_plan
from geoscale.inspection.pose.choice import Aligned, chosen
from geoscale.inspection.pose.hiding import hidden_feature
from geoscale.inspection.pose.placing import searches
from geoscale.inspection.result import Inspection, Measurement
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.registration.steps import described
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.surface import Surface
from geoscale.units import (
    Length,
    UnitFactor,
    as_unit,
    in_unit,
    length_text,
    parse_length,
    unit_text,
)

#: A scan is aligned on about this many of its points, or three times as many of a cloud's.
_POINTS = 12_000
#: A mesh's sample is measured too if no vertex is within this many times the samples' spacing.
_LARGE = 1.5
#: The most points that may be out of tolerance in a camera's smear, for each of the others.
_MOST_SMEARED = 0.1
#: Points are ordered by a grid with this many cells to a side, so that neighbours share a cache.
_CELLS = 40


def inspect(
    scan: SurfaceLike,
    model: SurfaceLike,
    *,
    tolerance: Length | None = None,
    plan: PlanLike | None = None,
    unit: str | None = None,
    factor: float | None = None,
    initial: ArrayLike | None = None,
    fixture: bool = False,
    progress: Progress = lambda step: None,
) -> Inspection:
    """Lay a scan of a part on its model, and check its surface and its features.

    A table, the things beside the part and stray points are set aside. Defects and fixtures do not
    pull the alignment, and the part's size is never fitted.

    Parameters
    ----------
    scan : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
    model : the same
        A STEP file, a mesh, or a dense cloud of all its sides. For many scans, give
        `describe(model)`.
    tolerance : float or str, optional
        How far the surface may lie to either side of the model's: in the model's units, or as in
        "0.1 mm". It takes the place of the plan's `surface`.
    plan : path, dict or InspectionPlan, optional
        The features and their checks. By default they are those that a STEP file carries.
    unit : str, optional
        The model's, if neither its file nor the plan states it.
    factor : float, optional
        The model's units to one of the scan's. Unless both units are known, it is by default
        guessed among the ratios of µm, mm, cm, m, inches and feet.
    initial : (4, 4), optional
        A rough model-from-scan pose, to be improved in place of a search.
    fixture : bool
        Set aside the bodies that touch the part and reach a twentieth of its width beyond its
        hull. By default they fail it, since a clamp looks like a sprue that was left on.
    progress : callable, optional
        Called with a few words as each step starts.

    Returns
    -------
    Inspection
        False, with a `reason`, if the scan cannot be measured. The verdict is `passed`.

    Examples
    --------
    >>> import geoscale as gs
    >>> model = gs.synthetic.boulder(subdivisions=4)
    >>> (scan,) = gs.synthetic.turntable(model, degrees=[0], shape=(80, 80))
    >>> report = gs.inspect(scan, model, tolerance=0.001)
    >>> report.passed, 0.3 < report.coverage < 0.5
    (True, True)
    """
    for name, value in {"tolerance": tolerance, "factor": factor}.items():
        if value is not None and not 0 < parse_length(value, name)[0] < np.inf:
            raise InputError(f"{name} must be a positive number, not {value}")
    entries = None if plan is None else entries_of(plan)
    progress("describing the scan and the model")
    surface = as_surface(scan)
    (features,) = described({"model": model})
    (thinned,) = described({"scan": surface}, _POINTS)
    nominal = Nominal.of(features)
    entries = carried_entries(nominal) if entries is None else entries
    unit = features.surface.unit or as_unit(unit) or as_unit(entries.get("unit"), "the plan's unit")

    @cache
    def plan_in(own: str | None) -> AppliedPlan:
        parsed = parse_plan(entries, own)
        if tolerance is not None:
            length = in_unit(tolerance, own, "tolerance", "model")
            parsed = replace(parsed, surface=(-length, length))
        return AppliedPlan(parsed, nominal)

    def plan_for(units: UnitFactor) -> AppliedPlan:
        """The model's unit follows from the scan's, but is not guessed from nothing."""
        return plan_in(unit or (units.target if surface.unit else None))

    # A fault in the plan is reported before the search, as far as the units allow.
    applied = plan_in(unit or surface.unit)
    points, owners = _measured_points(surface)
    rough = searches(thinned, nominal, unit, factor, initial, progress)
    aligned = chosen(points, rough, nominal, lambda units: plan_for(units).aligning, fixture)
    if isinstance(aligned, str):
        outcome: Measurement | str = f"the scan cannot be aligned with the model: {aligned}"
    else:
        applied = plan_for(aligned.rough.units)
        outcome = _measured(aligned, applied, surface, owners, fixture, progress)
    general = applied.plan.surface
    half = applied.aligning.tolerance if general is None else (general[1] - general[0]) / 2
    if isinstance(outcome, str):
        return Inspection(outcome, half, applied.plan, surface, features)
    return Inspection(None, half, applied.plan, surface, features, outcome)


def _measured(
    aligned: Aligned,
    applied: AppliedPlan,
    scan: Surface,
    owners: Integers,
    fixture: bool,
    progress: Progress,
) -> Measurement | str:
    """The surface and the checks under the pose that was chosen; or why they prove nothing."""
    found, limits, plan = aligned.found, applied.limits, applied.plan
    if limits is not None and plan.surface is None:
        found = judge(aligned.scan, found.pose, found.model, limits, fixture) or found
    tolerance = (limits or applied.aligning).tolerance
    regions = (
        [] if limits is None else found.regions + _beside(found, missing_material(found, limits))
    )
    if plan.checks:
        progress("checking the features")
    checks = measure_checks(applied, found)
    gaps = []
    if not regions and all(each.passed is not False for each in checks):
        if limits is not None and found.noise.window_for(tolerance) is None:
            noise = length_text(found.noise.sigma, plan.unit, "model", 2)
            return f"the scan's noise, {noise}, is too great for this tolerance"
        if found.smeared.sum() > _MOST_SMEARED * np.count_nonzero(~found.ignored):
            smear = length_text(max(found.smear, found.noise.reach), plan.unit, "model", 2)
            return f"the scan's edges are smeared over {smear}, too much for this tolerance"
        if limits is not None and (overhang := overhang_of(found, limits)):
            return (
                f"a face runs {length_text(overhang, plan.unit, 'model', 2)} beyond its outline, "
                "but no wall shows there: the part is too large, or the scanner fattens edges; "
                "scan it from aside"
            )
        if not aligned.rough.is_given and (place := hidden_feature(found, tolerance)) is not None:
            return (
                "the scan does not show which way round the part is: turned, it would lack the "
                f"feature at {place_of(place)} {unit_text(plan.unit, 'model')}; scan that side "
                "too, or give an initial pose"
            )
        if limits is not None and plan.surface and plan.coverage is None and not fixture:
            viewpoint = found.sensor or viewpoint_of(found)
            gaps = gaps_in_view(found, viewpoint) or receded_outlines(found, limits, viewpoint)
    own = _own_numbers(found.points, owners)
    gaps = [replace(each, indices=own(each.indices), unit=plan.unit) for each in gaps]

    middles, halves = (limits or applied.aligning).zones(found.footings.facets)
    is_within = np.abs(found.footings.distances - middles) <= halves
    regions.sort(key=lambda each: -abs(each.peak))
    return Measurement(
        transform=found.pose,
        units=aligned.rough.units,
        distances=found.footings.distances[owners],
        ignored=found.ignored[owners],
        within=float(is_within[~found.ignored].mean()),
        regions=tuple(replace(each, indices=own(each.indices), unit=plan.unit) for each in regions),
        gaps=tuple(each for each in gaps if not is_cut_off(each, scan)),
        checks=tuple(replace(each, indices=own(each.indices)) for each in checks),
        noise=found.noise.sigma,
        resolution=found.noise.resolution(tolerance),
        smear=found.smear,
        coverage=found.coverage,
        unseen=~found.seen,
    )


def _beside(found: SurfaceVerdict, missing: list[Region]) -> list[Region]:
    """Those that are not within the bounds of a region which the scan's own points show."""
    shown = [found.points[each.indices] for each in found.regions if each.peak < 0]
    return [
        each
        for each in missing
        if not any(
            np.all(
                np.abs(each.centre - own.mean(axis=0)) < np.ptp(own, axis=0) + np.sqrt(each.area)
            )
            for own in shown
        )
    ]


def _measured_points(scan: Surface) -> tuple[SidedPoints, Integers]:
    """Distinct points that stand for a scan, and the place of each of its own among them."""
    first, owners = distinct(scan.points)
    points = scan.points[first]
    normals = scan.given_normals if scan.faces is None else scan.normals
    normals = None if normals is None else normals[first]
    if scan.faces is not None and normals is not None:
        # A scanner's software leaves large triangles where the part is flat.
        samples = scan.samples
        reach = _LARGE * np.sqrt(samples.areas.max())
        tree = KDTree(points, balanced_tree=False)
        is_far = np.isinf(tree.query(samples.points, distance_upper_bound=reach)[0])
        points = np.vstack([points, samples.points[is_far]])
        normals = np.vstack([normals, samples.normals[is_far]])
    cells = (points - points.min(axis=0)) * ((_CELLS - 1) / np.ptp(points, axis=0).max())
    keys = np.ravel_multi_index(tuple(cells.astype(int).T), (_CELLS,) * 3)
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return SidedPoints(points, normals, scan.sensor).rows(order), places[owners]


def _own_numbers(points: Floats, owners: Integers) -> Callable[[Integers], Integers]:
    """From some of the measured points to the scan's own. One within a triangle gets a corner."""
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners, minlength=len(points))
    starts = np.cumsum(counts) - counts
    tree = cache(lambda: KDTree(points[owners]))

    def own(members: Integers) -> Integers:
        repeats = counts[members]
        if len(members) and not repeats.any():
            return np.unique(tree().query(points[members])[1])
        steps = np.arange(repeats.sum()) - (np.cumsum(repeats) - repeats).repeat(repeats)
        return np.sort(order[starts[members].repeat(repeats) + steps])

    return own
