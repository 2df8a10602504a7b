"""The datums, dimensions and geometric tolerances of an AP242 file, as the entries of a plan.

The entities are those of the CAx-IF's "Recommended Practices for the Representation and
Presentation of Product Manufacturing Information (AP242)". Whatever has limits becomes a check. One
that cannot be put in a plan's terms says why under `unsupported`.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.io.step.entities import Entities, Entity
from geoscale.surface.transforms import apply, normalised

#: A plan's kind of check for each type of tolerance.
_KINDS = {
    "ANGULARITY_TOLERANCE": "angularity",
    "CIRCULAR_RUNOUT_TOLERANCE": "runout",
    "COAXIALITY_TOLERANCE": "concentricity",
    "CONCENTRICITY_TOLERANCE": "concentricity",
    "CYLINDRICITY_TOLERANCE": "cylindricity",
    "FLATNESS_TOLERANCE": "flatness",
    "LINE_PROFILE_TOLERANCE": "line profile",
    "PARALLELISM_TOLERANCE": "parallelism",
    "PERPENDICULARITY_TOLERANCE": "perpendicularity",
    "POSITION_TOLERANCE": "position",
    "ROUNDNESS_TOLERANCE": "roundness",
    "STRAIGHTNESS_TOLERANCE": "straightness",
    "SURFACE_PROFILE_TOLERANCE": "profile",
    "SYMMETRY_TOLERANCE": "symmetry",
    "TOTAL_RUNOUT_TOLERANCE": "total runout",
}
#: A plan's kind of check for each name of a dimension.
_DIMENSIONS = {
    "diameter": "diameter",
    "spherical diameter": "diameter",
    "radius": "radius",
    "spherical radius": "radius",
    "thickness": "width",
    "linear distance": "distance",
}
#: A plan's word for each material requirement.
_MATERIALS = {"MAXIMUM_MATERIAL_REQUIREMENT": "maximum", "LEAST_MATERIAL_REQUIREMENT": "least"}
#: The modifiers that ask for nothing more than we check anyway.
_MET = {"COMMON_ZONE", "SEPARATE_REQUIREMENT", "FREE_STATE", "ALL_AROUND"}
#: The corners of the polygon that stands for a round datum target.
_CORNERS = 12


class Drawing(NamedTuple):
    """A plan's `features` and `checks`. Points are in the model's frame; lengths name a unit."""

    features: dict[str, dict[str, Floats]]
    checks: list[dict[str, Any]]

    def transformed(self, transform: Floats) -> "Drawing":
        features = {
            name: {key: apply(transform, points) for key, points in feature.items()}
            for name, feature in self.features.items()
        }
        return Drawing(features, self.checks)


class _UnsupportedError(Exception):
    """Its text ends the sentence "It is not measured, since ..."."""


def read_drawing(
    entities: Entities, places: dict[int, list[Floats]], metres: float
) -> Drawing | None:
    """`places` has points on each face entity, in the unit that is so many `metres` long."""
    reader = _Reader(entities, places, metres)
    reader.name_datums()
    checks = reader.dimensions() + reader.tolerances()
    return Drawing(reader.features, checks) if checks else None


def _length(metres: float) -> str:
    return f"{1000 * metres:.10g} mm"


def _flattened(values: Any) -> list[Any]:
    if not isinstance(values, list):
        return [] if values is None else [values]
    return [each for value in values for each in _flattened(value)]


class _Reader:
    def __init__(self, entities: Entities, places: dict[int, list[Floats]], metres: float) -> None:
        self.entities = entities
        self.places = places
        self.metres = metres
        self.features: dict[str, dict[str, Floats]] = {}

    def _links(self, pattern: str, key: int, value: int) -> dict[int, list[Any]]:
        """From one attribute of the entities of some types to another."""
        links = defaultdict[int, list[Any]](list)
        for number in self.entities.of_type(pattern):
            attributes = self.entities.attributes(number)
            for each in _flattened(attributes[key]):
                links[each] += _flattened(attributes[value])
        return links

    @lazy
    def _items(self) -> dict[int, list[int]]:
        """The faces, edges and curves of each shape aspect."""
        usages = "GEOMETRIC_ITEM_SPECIFIC_USAGE|ITEM_IDENTIFIED_REPRESENTATION_USAGE"
        return self._links(usages, 2, 4)

    @lazy
    def _members(self) -> dict[int, list[int]]:
        return self._links("SHAPE_ASPECT_(DERIVING_)?RELATIONSHIP", 2, 3)

    @lazy
    def _faces_at_edges(self) -> dict[int, list[int]]:
        faces = defaultdict(list)
        for face in self.places:
            for bound in self.entities.attributes(face)[1]:
                loop = self.entities[self.entities.attributes(bound)[1]]
                for edge in loop.get("EDGE_LOOP", [[]])[-1]:
                    faces[self.entities.attributes(edge)[3]].append(face)
        return faces

    def name_datums(self) -> None:
        """So that a check of a datum feature names it by its letter."""
        for number in self.entities.of_type("DATUM"):
            with suppress(_UnsupportedError):
                self._datum(number)

    def dimensions(self) -> list[dict[str, Any]]:
        """Those that have limits. The others are basic, or for reference."""
        deviations = self._links("PLUS_MINUS_TOLERANCE", 1, 0)
        representations = self._links("DIMENSIONAL_CHARACTERISTIC_REPRESENTATION", 0, 1)
        checks = []
        for number in sorted(deviations.keys() | representations.keys()):
            values = self._named_measures(representations[number])
            if deviations[number] or "upper limit" in values or "lower limit" in values:
                check: dict[str, Any] = {}
                try:
                    self._fill_dimension(check, self.entities[number], values, deviations[number])
                except _UnsupportedError as error:
                    check["unsupported"] = str(error)
                checks.append(check)
        return checks

    def _named_measures(self, representations: list[int]) -> dict[str, float]:
        values = {}
        for item in _flattened([self.entities.attributes(k)[1] for k in representations]):
            entity = self.entities[item]
            if "MEASURE_REPRESENTATION_ITEM" in entity:
                name = entity.get("REPRESENTATION_ITEM", entity["MEASURE_REPRESENTATION_ITEM"])[0]
                values[name.lower()] = self.entities.measure(item)
        return values

    def _fill_dimension(
        self, check: dict[str, Any], entity: Entity, values: dict[str, float], deviations: list[int]
    ) -> None:
        types = " ".join(entity)
        attributes = entity.get("DIMENSIONAL_SIZE") or max(entity.values(), key=len)
        if "LOCATION" in types:
            name, aspects = attributes[0], attributes[2:4]
        else:
            aspect, name = attributes[-3:-1] if "ANGULAR" in types else attributes[-2:]
            aspects = [aspect]
        is_angle = "ANGULAR" in types
        check["kind"] = "angle" if is_angle else _DIMENSIONS.get(name.lower(), name)
        check["of"] = [self._feature(each, with_edges=True) for each in aspects]
        if deviations:
            bounds = self.entities[deviations[0]].get("TOLERANCE_VALUE")
            if bounds is None:
                raise _UnsupportedError("its limits are given by a class of fit")
            if not values:
                raise _UnsupportedError("the file gives no nominal value")
            nominal = values.get("nominal value", next(iter(values.values())))
            limits = sorted(nominal + self.entities.measure(each) for each in bounds)
        else:
            limits = [values.get("lower limit", 0.0), values.get("upper limit", np.inf)]
        if not np.isfinite(limits).all():
            raise _UnsupportedError("it has no upper limit")
        check["limits"] = (
            np.degrees(limits).round(9).tolist() if is_angle else [*map(_length, limits)]
        )

    def tolerances(self) -> list[dict[str, Any]]:
        zones = self._links("TOLERANCE_ZONE", 4, 5)
        zone_numbers = self._links("PROJECTED_ZONE_DEFINITION|NON_UNIFORM_ZONE_DEFINITION", 0, 0)
        special = _flattened([self.entities.attributes(zone)[4] for zone in zone_numbers])
        checks = []
        for number in self.entities.of_type("|".join([*_KINDS, "GEOMETRIC_TOLERANCE"])):
            forms = [self.entities.attributes(form)[0] for form in zones[number]]
            check: dict[str, Any] = {}
            try:
                self._fill_tolerance(check, self.entities[number], " ".join(forms))
                if number in special:
                    raise _UnsupportedError("its zone is projected, or varies in width")
            except _UnsupportedError as error:
                check["unsupported"] = str(error)
            checks.append(check)
        return checks

    def _fill_tolerance(self, check: dict[str, Any], entity: Entity, form: str) -> None:
        attributes = entity.get("GEOMETRIC_TOLERANCE") or next(iter(entity.values()))
        name, _, magnitude, aspect = attributes[:4]
        check["kind"] = next((_KINDS[each] for each in entity if each in _KINDS), "tolerance")
        if name:
            check["name"] = name
        check["of"] = [self._feature(aspect)]
        if magnitude is None:
            raise _UnsupportedError("the file gives no value")
        width = self.entities.measure(magnitude)
        check["within"] = _length(width)
        check["zone"] = "diameter" if "cylindrical" in form or "spherical" in form else "width"
        systems = entity.get("GEOMETRIC_TOLERANCE_WITH_DATUM_REFERENCE", attributes[4:])
        check["datums"] = [name for k in _flattened(systems) for name in self._datums(k)]
        if unequal := entity.get("UNEQUALLY_DISPOSED_GEOMETRIC_TOLERANCE"):
            outside = self.entities.measure(unequal[0])
            check["limits"] = [_length(outside - width), _length(outside)]
            del check["within"]
        if unit := entity.get("GEOMETRIC_TOLERANCE_WITH_DEFINED_UNIT"):
            sides = _flattened(entity.get("GEOMETRIC_TOLERANCE_WITH_DEFINED_AREA_UNIT", [])[1:])
            check["per"] = _length(max(map(self.entities.measure, unit + sides)))
        if "GEOMETRIC_TOLERANCE_WITH_MAXIMUM_TOLERANCE" in entity:
            raise _UnsupportedError("its bonus has a maximum")
        for modifier in _flattened(entity.get("GEOMETRIC_TOLERANCE_WITH_MODIFIERS")):
            if modifier in _MATERIALS:
                check["material"] = _MATERIALS[modifier]
            elif modifier not in _MET:
                raise _UnsupportedError(f"it has the modifier {modifier.lower().replace('_', ' ')}")

    def _datums(self, system: int) -> list[str]:
        """In order. A common datum is A-B, and one at maximum material is B(M)."""
        if "DATUM_SYSTEM" not in self.entities[system]:
            raise _UnsupportedError("its datums are not given as in AP242")
        names = []
        for compartment in self.entities.attributes(system)[4]:
            base, modifiers = self.entities.attributes(compartment)[4:6]
            datums = [base]
            if isinstance(base, list):
                elements = [self.entities.attributes(each) for each in _flattened(base)]
                datums = [each[4] for each in elements]
                modifiers = [modifiers, *(each[5] for each in elements)]
            modifiers = set(_flattened(modifiers))
            if modifiers - {"MAXIMUM_MATERIAL_REQUIREMENT"}:
                raise _UnsupportedError("a datum has a modifier other than maximum material")
            names.append("-".join(map(self._datum, datums)) + "(M)" * bool(modifiers))
        return names

    def _datum(self, number: int) -> str:
        name = str(self.entities.attributes(number)[-1])
        aspects = [key for key, related in self._members.items() if number in related]
        targets = [k for k in aspects if "PLACED_DATUM_TARGET_FEATURE" in self.entities[k]]
        if len(targets) > 1:
            raise _UnsupportedError(f"datum {name} has several targets")
        if targets:
            self.features[name] = self._target(targets[0])
        else:
            self.features[name] = self._geometry([number, *aspects], with_edges=False)
        return name

    def _target(self, number: int) -> dict[str, Floats]:
        """A rectangle or a circle on a face."""
        definitions = self.entities.of_type("PROPERTY_DEFINITION")
        own = [k for k in definitions if self.entities.attributes(k)[2] == number]
        links = self._links("SHAPE_DEFINITION_REPRESENTATION", 0, 1)
        representations = _flattened([links[each] for each in own])
        sizes = self._named_measures(representations)
        if "target width" in sizes:
            halves = np.array([sizes["target length"], sizes["target width"]]) / 2
            corners = halves * [(1, 1), (-1, 1), (-1, -1), (1, -1)]
        elif "target diameter" in sizes:
            angles = 2 * np.pi * np.arange(_CORNERS) / _CORNERS
            corners = sizes["target diameter"] / 2 * np.c_[np.cos(angles), np.sin(angles)]
        else:
            raise _UnsupportedError("a datum target is a point or a line")
        items = self.entities.attributes(representations[0])[1]
        frame = next(k for k in items if "AXIS2_PLACEMENT_3D" in self.entities[k])
        centre, z, x = map(self._vector, self.entities.attributes(frame)[1:4])
        axes = normalised(np.array([x, np.cross(z, x)]))
        return {"at": centre[None], "outline": centre + corners / self.metres @ axes}

    def _vector(self, number: int) -> Floats:
        return np.array(self.entities.attributes(number)[1], float)

    def _feature(self, aspect: int, with_edges: bool = False) -> str:
        """The name of a shape aspect's feature. Aspects of the same faces have the same."""
        geometry = self._geometry([aspect], with_edges)
        for name, known in self.features.items():
            if all(
                np.array_equal(known.get(k, []), geometry.get(k, [])) for k in ("at", "outline")
            ):
                return name
        name = f"feature {1 + sum(each.startswith('feature ') for each in self.features)}"
        self.features[name] = geometry
        return name

    def _geometry(self, aspects: list[int], with_edges: bool) -> dict[str, Floats]:
        """A dimension that is drawn between edges is one between the faces that meet there."""
        aspects = list(aspects)
        for aspect in aspects:
            # A tolerance may apply to a size, which has the aspect.
            sized = self.entities[aspect].get("DIMENSIONAL_SIZE", [])[:1]
            aspects += [k for k in self._members[aspect] + sized if k not in aspects]
        items = {item for aspect in aspects for item in self._items[aspect]}
        faces = items & self.places.keys()
        if not faces and with_edges:
            faces = {face for item in items for face in self._faces_at_edges[item]}
        if points := [place for face in sorted(faces) for place in self.places[face]]:
            return {"at": np.array(points)}
        if len(items) == 1 and (ends := self._line(items.pop())) is not None:
            return {"at": ends.mean(axis=0, keepdims=True), "outline": ends}
        raise _UnsupportedError("the file does not tie it to a face")

    def _line(self, number: int) -> Floats | None:
        """The ends (2, 3) of a straight curve that was drawn on a face."""
        curve = self.entities[number].get("TRIMMED_CURVE")
        if curve is None or "LINE" not in self.entities[curve[1]]:
            return None
        start, vector = self.entities.attributes(curve[1])[1:]
        direction, length = self.entities.attributes(vector)[1:]
        step = length * normalised(self._vector(direction))
        trims = [_flattened(each)[0] for each in curve[2:4]]
        return np.array(
            [
                self._vector(k) if isinstance(k, int) else self._vector(start) + k * step
                for k in trims
            ]
        )
