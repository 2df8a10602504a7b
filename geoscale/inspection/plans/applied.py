"""A plan with its features found on the model."""

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.region import place_of
from geoscale.inspection.model.faces import ModelFace
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.plans.plan import LOCATIONS, InspectionPlan, Requirement
from geoscale.units import length_text

#: A feature's point may be this share of the model's width off its face.
_OFF = 0.02
#: A plan with no length in it is aligned to within this share of the model's width.
_USUAL_TOLERANCE = 0.002


class AppliedPlan:
    def __init__(self, plan: InspectionPlan, model: Nominal) -> None:
        if plan.surface is None and not plan.faces and not plan.checks:
            raise InputError(
                "there is nothing to check: give a tolerance, a plan, or a STEP file (AP242) "
                "that carries tolerances"
            )
        if plan.features and model.facets is None:
            raise InputError("a plan's features need a mesh or a STEP file, not a cloud")
        self.plan = plan
        self.model = model
        #: The faces of each feature.
        self.faces = {name: self._faces_at(name, each.at) for name, each in plan.features.items()}
        for check in plan.checks:
            if check.kind == "width" and len(own := self.faces_of(check)) == 1:
                other = own[0].opposite() if own[0].kind == "plane" else None
                self.faces[check.of[0]] = own if other is None else [own[0], other]
        #: What the surface is judged by, if the plan has limits for any of it.
        self.limits = self._limits(plan.surface) if plan.surface or plan.faces else None
        #: What poses are compared by. Every face has limits here.
        self.aligning = self._limits(plan.surface or self._usual_limits())

    def faces_of(self, check: Requirement) -> list[ModelFace]:
        return list(dict.fromkeys(face for name in check.of for face in self.faces[name]))

    def _faces_at(self, name: str, points: Floats) -> list[ModelFace]:
        footings = self.model.footings(points)
        faces = [ModelFace.of(self.model, self.model.faces.labels[k]) for k in footings.facets]
        for face, point, distance in zip(faces, points, np.abs(footings.distances), strict=True):
            # A point on a bore's axis names it too.
            if distance > _OFF * self.model.width and not face.radius < 0:
                gap = length_text(distance, self.plan.unit, "model")
                raise InputError(f"the feature {name} at {place_of(point)} is {gap} off the model")
        return list(dict.fromkeys(faces))

    def _usual_limits(self) -> tuple[float, float]:
        halves = [self._half_width(each) for each in self.plan.checks if each.kind != "angle"]
        halves += [(upper - lower) / 2 for lower, upper in self.plan.faces.values()]
        half = np.median([each for each in halves if each] or _USUAL_TOLERANCE * self.model.width)
        return -float(half), float(half)

    @staticmethod
    def _half_width(check: Requirement) -> float:
        return (check.limits[1] - check.limits[0] if check.limits else check.within or 0.0) / 2

    def _limits(self, general: tuple[float, float] | None) -> SurfaceLimits:
        """A face may also be off by as much as the checks of its size and its place allow."""
        bounds = np.array([general or (-np.inf, np.inf)])
        if not self.faces:
            return SurfaceLimits.of(bounds)
        bounds = bounds.repeat(len(self.model.faces.shapes), axis=0)
        for check in self.plan.checks:
            labels = [face.label for face in self.faces_of(check)]
            bounds[labels] += self._allowance(check) * np.array([-1, 1])
        for name, own in self.plan.faces.items():
            bounds[[face.label for face in self.faces[name]]] = own
        return SurfaceLimits.of(bounds[self.model.faces.labels])

    def _allowance(self, check: Requirement) -> float:
        if check.kind == "profile" and check.limits:
            return max(map(abs, check.limits))
        if check.kind in ("diameter", "width", "profile", *LOCATIONS):
            sizes = (each for each in self.plan.checks if each.of == check.of and each.limits)
            bonus = max(map(self._half_width, sizes), default=0.0) if check.material else 0.0
            return self._half_width(check) + bonus
        return 2 * self._half_width(check) if check.kind in ("radius", "distance") else 0.0
