"""A plan's checks on a scan that is aligned."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from geoscale.inspection.checks import locations, sizes, surfaces
from geoscale.inspection.checks.datums import DatumFrame, datum_frame
from geoscale.inspection.checks.fitting import FittedFace, NotMeasuredError, fit_face
from geoscale.inspection.checks.locations import DerivedFeature
from geoscale.inspection.checks.result import Check
from geoscale.inspection.checks.zones import Reading
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.inspection.model.faces import PARALLEL, ModelFace
from geoscale.inspection.plans.applied import AppliedPlan
from geoscale.inspection.plans.plan import (
    FORMS,
    LOCATIONS,
    ORIENTATIONS,
    RUNOUTS,
    SIZES,
    Datum,
    Requirement,
)
from geoscale.units import length_text

#: The least share of a face that must be seen for any check.
_LEAST_SEEN = 0.15
#: A check says how much of its faces was seen if that is less than this share.
_MOSTLY_SEEN = 0.8
#: The kinds of face that each form is of.
_SHAPES = {
    "flatness": ("plane",),
    "straightness": ("plane", "cylinder", "cone"),
    "roundness": ("cylinder", "cone", "sphere"),
    "cylindricity": ("cylinder",),
}
#: A drawing often has the nominal on a limit, as in 35 +0.2/−0. A value that is within this many
#: times its uncertainty of such a nominal passes.
_AS_NOMINAL = 2.0
#: That holds only if the uncertainty is below this share of the tolerance.
_CAPABLE = 0.1


def measure_checks(plan: AppliedPlan, found: SurfaceVerdict) -> tuple[Check, ...]:
    gauge = _Gauge(plan, found)
    return tuple(gauge.check(each) for each in plan.plan.checks)


def conforms(
    reading: Reading, limits: tuple[float, float], is_zone: bool, rounding: float
) -> bool | None:
    """None within the uncertainty of a limit (ISO 14253-1). A zone has no lower limit."""
    lower, upper = (-np.inf if is_zone else limits[0]), limits[1]
    inside = min(reading.actual - lower, upper - reading.actual)
    is_on_limit = min(abs(reading.nominal - lower), abs(reading.nominal - upper)) <= rounding
    is_nominal = (
        abs(reading.actual - reading.nominal) <= _AS_NOMINAL * reading.uncertainty + rounding
    )
    if is_on_limit and is_nominal and reading.uncertainty < _CAPABLE * (limits[1] - limits[0]):
        return True
    return None if abs(inside) < reading.uncertainty else bool(inside >= 0)


def _badness(check: Check) -> tuple[int, float]:
    """Its verdict, and then how far beyond its limits it is."""
    assert check.limits is not None
    assert check.actual is not None
    below = -np.inf if check.is_zone else check.limits[0] - check.actual
    return [True, None, False].index(check.passed), max(below, check.actual - check.limits[1])


class _Gauge:
    """Fits each face once."""

    def __init__(self, plan: AppliedPlan, found: SurfaceVerdict) -> None:
        self.plan = plan
        self.found = found
        self._fits: dict[tuple[ModelFace, str | None], FittedFace] = {}

    def check(self, wanted: Requirement) -> Check:
        faces = self.plan.faces_of(wanted)
        unmeasured = Check(
            name=wanted.name,
            kind=wanted.kind,
            limits=wanted.limits or (None if wanted.within is None else (0.0, wanted.within)),
            unit="°" if wanted.kind == "angle" else self.plan.plan.unit,
            datums=tuple(map(str, wanted.datums)),
            note=wanted.unsupported,
            place=faces[0].place if faces else None,
            is_signed=wanted.kind == "profile" and wanted.limits is not None,
        )
        if wanted.unsupported:
            return unmeasured
        try:
            readings = self._readings(wanted)
        except NotMeasuredError as error:
            return replace(unmeasured, note=str(error))
        checks = [self._judged(unmeasured, each) for each in readings]
        worst = max(range(len(checks)), key=lambda number: _badness(checks[number]))
        fits = [fit for (face, _), fit in self._fits.items() if face in faces]
        note = self._note(wanted, readings[worst], fits, len(readings))
        indices = np.unique(np.concatenate([each.members for each in fits]))
        return replace(checks[worst], note=note, indices=indices)

    def _judged(self, check: Check, reading: Reading) -> Check:
        assert check.limits is not None
        scanner = 0.0 if check.kind == "angle" else self.plan.plan.scanner
        reading = reading._replace(uncertainty=float(np.hypot(reading.uncertainty, scanner)))
        limits = check.limits[0], check.limits[1] + reading.bonus
        return replace(
            check,
            nominal=reading.nominal,
            actual=reading.actual,
            limits=limits,
            uncertainty=reading.uncertainty,
            passed=conforms(reading, limits, check.is_zone, self.found.model.lift / 10),
            place=reading.place,
        )

    def _note(
        self, wanted: Requirement, worst: Reading, fits: list[FittedFace], count: int
    ) -> str | None:
        notes = [f"the worst of {count}"] * (count > 1)
        if worst.bonus:
            notes.append(
                f"with a bonus of {length_text(worst.bonus, self.plan.plan.unit, 'model', 2)}"
            )
        if wanted.kind == "position" and wanted.zone == "width" and fits[0].face.has_axis:
            notes.append("held in every direction")
        if (seen := min(each.seen for each in fits)) < _MOSTLY_SEEN:
            notes.append(f"{seen:.0%} of the face was seen")
        return "; ".join(notes) or None

    def _fit(self, face: ModelFace, name: str) -> FittedFace:
        outline = self.plan.plan.features[name].outline
        key = face, None if outline is None else name
        if key not in self._fits:
            try:
                self._fits[key] = fit_face(self.found, face, outline)
            except NotMeasuredError as error:
                raise NotMeasuredError(str(error).replace("{}", name)) from None
        if self._fits[key].seen < _LEAST_SEEN:
            raise NotMeasuredError(f"the scan shows only {self._fits[key].seen:.0%} of {name}")
        return self._fits[key]

    def _fitted(self, names: Sequence[str]) -> list[FittedFace]:
        fits = (self._fit(face, name) for name in names for face in self.plan.faces[name])
        return list(dict.fromkeys(fits))

    def _frame(self, datums: Sequence[Datum]) -> DatumFrame:
        return datum_frame([self._fitted(each.features) for each in datums])

    def _readings(self, wanted: Requirement) -> list[Reading]:
        if wanted.kind in SIZES:
            return self._sizes(wanted)
        if wanted.kind in FORMS:
            return self._forms(wanted)
        faces, frame = self._fitted(wanted.of), self._frame(wanted.datums)
        if wanted.kind in LOCATIONS:
            return [self._position(wanted, frame)]
        if wanted.kind in ORIENTATIONS:
            members = self._derived(wanted.of, wanted.material)
            return [self._orientation(each, frame) for each in members]
        if wanted.kind in RUNOUTS:
            datums = self._fitted([name for each in wanted.datums for name in each.features])
            axis = next((each.face for each in datums if each.face.has_axis), None)
            if axis is None:
                raise NotMeasuredError("none of its datums has an axis")
            return [surfaces.runout(each, frame, axis, wanted.kind != "runout") for each in faces]
        if wanted.limits is not None:
            return [surfaces.profile(faces, frame, sum(wanted.limits) / 2)]
        found = surfaces.profile(faces, frame, 0.0)
        return [Reading(2 * abs(found.actual), 2 * found.uncertainty, found.place)]

    def _sizes(self, wanted: Requirement) -> list[Reading]:
        assert wanted.limits is not None
        if wanted.kind == "angle":
            return [sizes.angle(self._fitted(wanted.of), sum(wanted.limits) / 2)]
        if wanted.kind in ("diameter", "radius"):
            share = 0.5 if wanted.kind == "radius" else 1.0
            return [sizes.diameter(each, share) for each in self._fitted(wanted.of)]
        return [
            sizes.distance(*(self._fit(*each) for each in pair)) for pair in self._pairs(wanted)
        ]

    def _pairs(
        self, wanted: Requirement
    ) -> list[tuple[tuple[ModelFace, str], tuple[ModelFace, str]]]:
        """The faces that a distance is between: those whose own is nearest to its limits."""
        assert wanted.limits is not None
        named = [[(face, name) for face in self.plan.faces[name]] for name in wanted.of]
        if len(named) == 2 and (wanted.kind == "distance" or len(named[0]) == 1):
            pairs = list(product(named[0], named[1]))
        else:
            pairs = [pair for own in named for pair in combinations(own, 2)]
        lengths = [sizes.nominal_distance(one, other) for (one, _), (other, _) in pairs]
        misfits = np.abs(np.array([each or np.inf for each in lengths]) - sum(wanted.limits) / 2)
        if not np.isfinite(misfits).any():
            raise NotMeasuredError(f"a {wanted.kind} needs two parallel planes, or axes or centres")
        return [pairs[k] for k in np.flatnonzero(misfits <= misfits.min() + self.found.model.lift)]

    def _forms(self, wanted: Requirement) -> list[Reading]:
        for face in self.plan.faces_of(wanted):
            if face.kind not in _SHAPES[wanted.kind]:
                raise NotMeasuredError(f"a {face.kind} has no {wanted.kind}")
        faces = self._fitted(wanted.of)
        if wanted.kind == "straightness" and (wanted.zone == "diameter" or wanted.material):
            if wanted.per or not all(each.face.has_axis for each in faces):
                raise NotMeasuredError("only the whole axis of a round face can be held straight")
            members = self._derived(wanted.of, wanted.material)
            return [locations.axis_straightness(each) for each in members]
        outline = self.plan.plan.features[wanted.of[0]].outline
        line = outline if outline is not None and len(outline) == 2 else None
        first = faces[0].face
        offsets = [np.abs(first.offsets(each.face.corners)[0]).max() for each in faces]
        is_common = wanted.kind == "flatness" and max(offsets) < self.found.model.lift
        groups = [faces] if is_common else [[each] for each in faces]
        return [surfaces.form(wanted.kind, each, wanted.per, line) for each in groups]

    def _orientation(self, member: DerivedFeature, frame: DatumFrame) -> Reading:
        if len(member.faces) > 1 or member.faces[0].face.kind != "plane":
            return locations.orientation(member, frame)
        found = surfaces.deviations_of(member.faces, frame)
        return surfaces.narrowest(found, found.slopes @ frame.free)

    def _position(self, wanted: Requirement, frame: DatumFrame) -> Reading:
        members = self._derived(wanted.of, wanted.material)
        firm = list(wanted.datums)
        while firm and firm[-1].at_maximum:
            firm.pop()
        names = [name for each in wanted.datums[len(firm) :] for name in each.features]
        if not names:
            return locations.position(members, frame)
        loose = [self._with_own_zone(each) for each in self._derived(names, "maximum")]
        return locations.position(members, frame, loose, self._frame(firm).free)

    def _with_own_zone(self, datum: DerivedFeature) -> DerivedFeature:
        """A datum at maximum material has the room of its bonus and of its own tolerance."""
        zones = [
            each.within
            for each in self.plan.plan.checks
            if each.kind in (*LOCATIONS, *ORIENTATIONS) and each.within is not None
            if datum.faces[0].face in self.plan.faces_of(each)
        ]
        return datum._replace(bonus=datum.bonus + min(zones, default=0.0))

    def _derived(self, names: Sequence[str], material: str | None) -> list[DerivedFeature]:
        """A feature of two opposed planes is their middle, and any other face stands alone."""
        groups = list[tuple[FittedFace, ...]]()
        for name in names:
            fits = self._fitted([name])
            is_planar = len(fits) == 2 and all(each.face.kind == "plane" for each in fits)
            is_width = is_planar and fits[0].face.axis @ fits[1].face.axis < -PARALLEL
            groups += [tuple(fits)] if is_width else [(each,) for each in fits]
        return [
            self._with_bonus(each, material) if material else DerivedFeature(each)
            for each in groups
        ]

    def _with_bonus(self, fits: tuple[FittedFace, ...], material: str) -> DerivedFeature:
        """By how far its size is from that with the most material, or the least."""
        face = fits[0].face
        limits = [
            each.limits
            for each in self.plan.plan.checks
            if each.kind in ("diameter", "width")
            and each.limits
            and face in self.plan.faces_of(each)
        ]
        if not limits or (face.kind == "plane" and len(fits) == 1):
            raise NotMeasuredError(f"{material} material needs a check of the feature's size")
        lower, upper = limits[0]
        size = sizes.diameter(fits[0]) if len(fits) == 1 else sizes.distance(*fits)
        is_hollow = face.radius < 0 or (fits[-1].face.centre - face.centre) @ face.axis > 0
        is_from_lower = is_hollow == (material == "maximum")
        bonus = size.actual - lower if is_from_lower else upper - size.actual
        return DerivedFeature(fits, float(np.clip(bonus, 0, upper - lower)), size.uncertainty)
