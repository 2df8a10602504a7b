"""What is to be checked on a part, and the TOML file that says so."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, naming, read_bytes, replacing
from geoscale.units import as_unit, factor_between, in_unit

#: The version of the plan file that is written, and the newest that is read.
_VERSION = 1
#: The checks that have a lower and an upper limit.
SIZES = "diameter", "radius", "width", "distance", "angle"
#: The checks of a feature's own shape.
FORMS = "flatness", "straightness", "roundness", "cylindricity"
#: The checks of its direction.
ORIENTATIONS = "parallelism", "perpendicularity", "angularity"
#: The checks of its place.
LOCATIONS = "position", "concentricity", "symmetry"
#: The checks of its surface as it turns about a datum's axis.
RUNOUTS = "runout", "total runout"
#: Other names of checks.
_SYNONYMS = {
    "circularity": "roundness",
    "circular runout": "runout",
    "coaxiality": "concentricity",
    "thickness": "width",
    "surface profile": "profile",
}
#: The keys of a plan.
_KEYS = "version part revision unit surface coverage scanner faces features checks"
#: The keys of a check.
_CHECK_KEYS = "kind name of limits within datums material zone per unsupported"
#: What follows a datum's name if it applies at maximum material.
_AT_MAXIMUM = re.compile(r"\s*(\(M\)|Ⓜ)$", re.IGNORECASE)


class NamedFeature(NamedTuple):
    at: Floats  #: (k, 3) a point on each of its faces
    #: A line (2, 3) or a convex polygon (k, 3) on its face, to which it is confined.
    outline: Floats | None = None


class Datum(NamedTuple):
    features: tuple[str, ...]  #: several for a common datum
    at_maximum: bool = False  #: whether it applies at maximum material

    def __str__(self) -> str:
        return "-".join(self.features) + "(M)" * self.at_maximum


class Requirement(NamedTuple):
    """One check of a plan."""

    kind: str
    name: str
    of: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None  #: of a size, or of a profile's deviations
    within: float | None = None
    datums: tuple[Datum, ...] = ()
    material: str | None = None  #: "maximum" or "least"
    zone: str | None = None  #: "diameter" or "width"
    per: float | None = None  #: the side of the area, or the length, within which a form holds
    unsupported: str | None = None  #: why it cannot be measured

    @property
    def usual_name(self) -> str:
        return " of ".join(filter(None, [self.kind, ", ".join(self.of)]))


@dataclass(frozen=True, eq=False, repr=False)
class InspectionPlan:
    """The tolerances of a part. `inspect` takes one, its file, or a dict of the same.

    Attributes
    ----------
    unit : str or None
        Of all its lengths and points. Angles are in degrees, as on a drawing.
    surface : (lower, upper) or None
        The deviations that the surface may have.
    faces : {feature: (lower, upper)}
        The same for single faces.
    coverage : float or None
        The least share of the model that must be seen.
    scanner : float
        The scanner's own uncertainty of a length, which is added to that of each check.
    part, revision : str or None
        For the report.
    features : {name: points on its faces}
    checks : tuple
    """

    unit: str | None = None
    surface: tuple[float, float] | None = None
    faces: dict[str, tuple[float, float]] = field(default_factory=dict)
    coverage: float | None = None
    scanner: float = 0.0
    part: str | None = None
    revision: str | None = None
    features: dict[str, NamedFeature] = field(default_factory=dict)
    checks: tuple[Requirement, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """As in its file."""
        names = "part", "revision", "unit", "surface", "coverage", "scanner"
        entries = {name: getattr(self, name) for name in names if getattr(self, name)}
        if self.surface and self.surface[0] == -self.surface[1]:
            entries["surface"] = self.surface[1]
        return entries | {
            "checks": [_check_entries(each) for each in self.checks],
            "faces": dict(self.faces),
            "features": {name: _feature_entries(each) for name, each in self.features.items()},
        }

    def save(self, path: AnyPath) -> None:
        """Write it as TOML, with a line for each feature and each check."""
        entries = self.to_dict()
        checks = entries.pop("checks")
        tables = {name: entries.pop(name) for name in ("faces", "features")}
        lines = ["# An inspection plan for geoscale. Take each limit from the drawing."]
        lines += [_assignment(*each) for each in {"version": _VERSION, **entries}.items()]
        lines += ["checks = [", *(f"  {_toml(each)}," for each in checks), "]"]
        for name, table in tables.items():
            if table:
                lines += ["", f"[{name}]", *(_assignment(*each) for each in table.items())]
        with replacing(path) as stream:
            stream.write("\n".join([*lines, ""]).encode(errors="replace"))

    def __repr__(self) -> str:
        return f"<InspectionPlan: {len(self.features)} features, {len(self.checks)} checks>"


PlanLike: TypeAlias = InspectionPlan | Mapping[str, Any] | AnyPath


def entries_of(plan: PlanLike) -> Mapping[str, Any]:
    if isinstance(plan, InspectionPlan):
        return plan.to_dict()
    if isinstance(plan, str | PathLike):
        with naming(Path(plan)), blamed_on_format("TOML"):
            return tomllib.loads(read_bytes(Path(plan)).decode("utf-8-sig"))
    if not isinstance(plan, Mapping):
        raise InputError(f"plan must be a file or a dict, not {type(plan).__name__}")
    return plan


def parse_plan(entries: Mapping[str, Any], unit: str | None) -> InspectionPlan:
    """Checked, and in the model's `unit`. A model whose unit is not known is in the plan's."""
    _check_keys(entries, _KEYS, "the plan")
    if entries.get("version", _VERSION) != _VERSION:
        raise InputError(f"the plan has version {entries['version']}; this reads {_VERSION}")
    stated = as_unit(entries.get("unit"), "the plan's unit")
    reader = _PlanReader(unit or stated, factor_between(stated, unit) or 1.0)
    features = {
        name: reader.feature(value, f"the feature {name}")
        for name, value in _table(entries.get("features", {}), "features").items()
    }
    faces = {
        _known(name, features): reader.either_side(value, f"the tolerance of {name}")
        for name, value in _table(entries.get("faces", {}), "faces").items()
    }
    checks = entries.get("checks", [])
    if not isinstance(checks, list | tuple):
        raise InputError("the plan's checks must be a list")
    coverage, surface = entries.get("coverage"), entries.get("surface")
    if coverage is not None and not 0 <= _number(coverage, "coverage") <= 1:
        raise InputError(f"coverage must be a share from 0 to 1, not {coverage}")
    return InspectionPlan(
        unit=reader.unit,
        surface=None if surface is None else reader.either_side(surface, "surface"),
        faces=faces,
        coverage=coverage,
        scanner=reader.size(entries.get("scanner", 0), "scanner"),
        part=str(entries["part"]) if "part" in entries else None,
        revision=str(entries["revision"]) if "revision" in entries else None,
        features=features,
        checks=tuple(reader.check(each, k, features) for k, each in enumerate(checks, 1)),
    )


class _PlanReader(NamedTuple):
    unit: str | None
    factor: float  #: from the plan's unit to that

    def length(self, value: Any, name: str) -> float:
        if isinstance(value, str):
            number = in_unit(value, self.unit, name, "model")
            is_bare = value.strip()[-1] in "0123456789."
            return _number(number * (self.factor if is_bare else 1), name)
        return self.factor * _number(value, name)

    def size(self, value: Any, name: str) -> float:
        if (length := self.length(value, name)) < 0:
            raise InputError(f"{name} cannot be negative")
        return length

    def limits(self, value: Any, name: str, is_angle: bool = False) -> tuple[float, float]:
        if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
            raise InputError(f"{name} must be [lower, upper], not {value!r}")
        lower, upper = (
            _number(each, name) if is_angle else self.length(each, name) for each in value
        )
        if not lower < upper:
            raise InputError(f"{name} must be [lower, upper] with lower below upper, not {value!r}")
        return lower, upper

    def either_side(self, value: Any, name: str) -> tuple[float, float]:
        if isinstance(value, list | tuple | np.ndarray):
            return self.limits(value, name)
        if (length := self.length(value, name)) <= 0:
            raise InputError(f"{name} must be a positive number, not {value}")
        return -length, length

    def feature(self, value: Any, name: str) -> NamedFeature:
        entries = value if isinstance(value, Mapping) else {"at": value}
        _check_keys(entries, "at outline", name)
        at = self.points(entries.get("at"), name, 1)
        if "outline" not in entries:
            return NamedFeature(at)
        return NamedFeature(at, self.points(entries["outline"], f"the outline of {name}", 2))

    def points(self, value: Any, name: str, fewest: int) -> Floats:
        try:
            points = np.array(value, float, ndmin=2)
        except (TypeError, ValueError):
            points = np.empty((0, 0))
        if points.shape[1:] != (3,) or len(points) < fewest or not np.isfinite(points).all():
            raise InputError(f"{name} must be a point [x, y, z] or a list of them, not {value!r}")
        return self.factor * points

    def check(self, value: Any, number: int, features: Mapping[str, NamedFeature]) -> Requirement:
        where = f"check {number}"
        entries = _table(value, where)
        _check_keys(entries, _CHECK_KEYS, where)
        if not isinstance(entries.get("kind"), str):
            raise InputError(f"{where} needs a kind, such as diameter or position")
        kind = " ".join(re.split(r"[\s_-]+", entries["kind"].strip().lower()))
        kind = _SYNONYMS.get(kind, kind)
        found = Requirement(
            kind,
            "",
            tuple(_known(name, features) for name in _names(entries.get("of", []))),
            datums=tuple(_datum(name, features) for name in _names(entries.get("datums", []))),
            material=_choice(entries, "material", ("maximum", "least"), where),
            zone=_choice(entries, "zone", ("diameter", "width"), where),
            unsupported=entries.get("unsupported"),
        )
        if "limits" in entries:
            limits = self.limits(entries["limits"], f"the limits of {where}", kind == "angle")
            found = found._replace(limits=limits)
        if "within" in entries:
            found = found._replace(within=self.size(entries["within"], f"within of {where}"))
        if "per" in entries:
            found = found._replace(per=self.either_side(entries["per"], f"per of {where}")[1])
        return _complete(found, where)._replace(name=str(entries.get("name", found.usual_name)))


def _complete(check: Requirement, where: str) -> Requirement:
    """It must have what its kind needs. A kind that we do not know is listed as not measured."""
    kind = check.kind
    if check.unsupported:
        return check
    if kind not in (*SIZES, *FORMS, *ORIENTATIONS, *LOCATIONS, *RUNOUTS, "profile"):
        return check._replace(unsupported=f"geoscale has no check called {kind}")
    if not check.of:
        raise InputError(f"{where} needs of = the name of a feature")
    has_limits, has_zone = check.limits is not None, check.within is not None
    if has_limits == has_zone or (kind != "profile" and has_limits != (kind in SIZES)):
        needed = "limits = [lower, upper]" if kind in SIZES else "within = the width of its zone"
        raise InputError(f"{where}, of {kind}, needs {needed} and no other limits")
    if not check.datums and kind in (*ORIENTATIONS, *RUNOUTS, "concentricity", "symmetry"):
        raise InputError(f"{where}, of {kind}, needs datums")
    if check.per and kind not in ("flatness", "straightness"):
        return check._replace(unsupported=f"{kind} per unit is not supported")
    return check


def _check_keys(entries: Mapping[str, Any], keys: str, where: str) -> None:
    for key in entries:
        if key not in keys.split():
            raise InputError(
                f"{where} has the unknown key {key}; it may have {keys.replace(' ', ', ')}"
            )


def _table(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"the plan's {name} must be a table, not {value!r}")
    return value


def _number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise InputError(f"{name} must be a number, not {value!r}")
    if not np.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value}")
    return float(value)


def _choice(entries: Mapping[str, Any], key: str, words: tuple[str, ...], where: str) -> str | None:
    if key in entries and str(entries[key]).lower() not in words:
        raise InputError(f"the {key} of {where} must be {' or '.join(words)}, not {entries[key]!r}")
    return entries[key].lower() if key in entries else None


def _names(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]


def _known(name: str, features: Mapping[str, NamedFeature]) -> str:
    if name not in features:
        raise InputError(
            f"the plan has no feature called {name}; it has {', '.join(features) or 'none'}"
        )
    return name


def _datum(text: str, features: Mapping[str, NamedFeature]) -> Datum:
    name = _AT_MAXIMUM.sub("", text)
    names = [name] if name in features else name.split("-")
    return Datum(tuple(_known(each, features) for each in names), name != text)


def _check_entries(check: Requirement) -> dict[str, Any]:
    entries = check._asdict() | {
        "name": None if check.name == check.usual_name else check.name,
        "of": check.of[0] if len(check.of) == 1 else check.of,
        "datums": tuple(map(str, check.datums)),
    }
    return {key: value for key, value in entries.items() if value not in (None, ())}


def _feature_entries(feature: NamedFeature) -> Any:
    at = feature.at[0].tolist() if len(feature.at) == 1 else feature.at.tolist()
    return at if feature.outline is None else {"at": at, "outline": feature.outline.tolist()}


def _assignment(key: str, value: Any) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _toml(key)} = {_toml(value)}"


def _toml(value: Any) -> str:
    """On one line, which the libraries that write TOML do not keep to."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_assignment(*each) for each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"{value:z.10g}"
