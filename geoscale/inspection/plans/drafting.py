"""A first plan from a model: the one that its file carries, or one of its faces."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath
from typing import Any

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.features.described import Matchable, describe
from geoscale.inspection.model.faces import PARALLEL, ModelFace
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.plans.plan import InspectionPlan, parse_plan
from geoscale.io.step.solids import CadModel

#: The placeholder for the surface's tolerance is about this share of the model's width.
_TOLERANCE = 0.002
#: A plane is named if it has this share of the model's area.
_SMALLEST_PLANE = 0.002
#: A cylinder is a bore or a boss if its normals' mean is shorter than this: about 270° of arc.
_WHOLE = 0.3
#: Two planes are square to each other below this cosine.
_SQUARE = 1e-3
#: Points are rounded to about this share of the model's width.
_ROUNDING = 1e-5


def draft_plan(model: Matchable) -> InspectionPlan:
    """A plan that names a model's planes, bores, bosses and slots, to be saved and edited.

    A STEP file that carries tolerances gives those. For any other model, the three largest planes
    that are square to each other are the datums A, B and C, each bore, boss and slot has a check of
    its size and of its position, and every limit is a placeholder.

    Parameters
    ----------
    model : Surface, Features, path, or trimesh or Open3D geometry
        A mesh from a CAD program, or a STEP file.

    Examples
    --------
    >>> import geoscale as gs
    >>> plan = gs.draft_plan("data_samples/part/bracket.stl")
    >>> [check.name for check in plan.checks]
    ['flatness of A', 'diameter of boss_1', 'position of boss_1']
    >>> plan.save("plan.toml")
    """
    nominal = Nominal.of(describe(model))
    surface = nominal.features.surface
    if nominal.facets is None:
        raise InputError("a plan needs a mesh or a STEP file, not a cloud")
    plan = parse_plan(carried_entries(nominal) or _drafted_entries(nominal), surface.unit)
    return replace(plan, part=surface.name and PurePath(surface.name).stem)


def carried_entries(model: Nominal) -> dict[str, Any]:
    """The plan in the model's own file, with its features named for their shapes; or nothing."""
    surface = model.features.surface
    if not isinstance(surface, CadModel) or surface.drawing is None:
        return {}
    names, counts = {}, Counter[str]()
    for name, feature in surface.drawing.features.items():
        labels = model.faces.labels[model.footings(feature["at"]).facets]
        word = _word_for([ModelFace.of(model, label) for label in np.unique(labels)])
        counts[word] += name.startswith("feature ")
        names[name] = f"{word}_{counts[word]}" if name.startswith("feature ") else name
    return {
        "features": {
            names[name]: {key: _rounded(points, model) for key, points in feature.items()}
            for name, feature in surface.drawing.features.items()
        },
        "checks": [
            check | {"of": [names[each] for each in check.get("of", [])]}
            for check in surface.drawing.checks
        ],
    }


def _word_for(faces: list[ModelFace]) -> str:
    words = {
        ("bore" if face.radius < 0 else "boss") if face.kind == "cylinder" else face.kind
        for face in faces
    }
    if len(words) > 1 or words == {"free form"}:
        return "surface"
    word = words.pop()
    if word == "plane" and len(faces) == 2 and faces[0].axis @ faces[1].axis < -PARALLEL:
        return "slot" if _gap(*faces) > 0 else "tab"
    return word if len(faces) == 1 else "bosses" if word == "boss" else f"{word}s"


def _gap(first: ModelFace, second: ModelFace) -> float:
    """How far the second of two planes lies in front of the first."""
    return float((second.centre - first.centre) @ first.axis)


def _rounded(values: Floats | float, model: Nominal) -> Any:
    return np.round(values, -int(np.floor(np.log10(_ROUNDING * model.width)))).tolist()


def _drafted_entries(model: Nominal) -> dict[str, Any]:
    labels = model.faces.labels[model.footings(model.points, model.normals).facets]
    shares = np.bincount(labels, minlength=len(model.faces.shapes)) / len(labels)
    known = [k for k in np.argsort(-shares, kind="stable") if model.faces.shapes[k] is not None]
    faces = [ModelFace.of(model, label) for label in known]
    slots = _slots(faces)
    walls = {face for slot in slots for face in slot}
    planes = [each for each in faces if each.kind == "plane" and each not in walls]
    planes = [each for each in planes if shares[each.label] >= _SMALLEST_PLANE]
    datums = list[ModelFace]()
    for plane in planes:
        if all(abs(plane.axis @ each.axis) < _SQUARE for each in datums):
            datums.append(plane)
    features = dict(zip("ABC", ([each] for each in datums), strict=False))
    others = [[each] for each in faces if _is_whole(each)] + slots
    counts = Counter[str]()
    for own in others + [[each] for each in planes if each not in datums]:
        counts[word := _word_for(own)] += 1
        features[f"{word}_{counts[word]}"] = own
    tolerance = float(f"{_TOLERANCE * model.width:.1g}")
    checks: list[dict[str, Any]] = [{"kind": "flatness", "of": "A", "within": tolerance / 2}]
    checks *= bool(datums)
    for name, own in features.items():
        if own in slots or own[0].kind in ("cylinder", "sphere"):
            size = _gap(*own) if own in slots else 2 * abs(own[0].radius)
            limits = _rounded(size + np.array([-0.5, 0.5]) * tolerance, model)
            checks.append(
                {"kind": "width" if own in slots else "diameter", "of": name, "limits": limits}
            )
            frame = list("ABC"[: len(datums)])
            position = {"kind": "position", "of": name, "datums": frame, "within": tolerance}
            checks += [position] * bool(datums)
    points = {
        name: _rounded(np.array([face.place for face in own]), model)
        for name, own in features.items()
    }
    return {"surface": tolerance, "features": points, "checks": checks}


def _is_whole(face: ModelFace) -> bool:
    """Whether a round face is a feature, and no fillet or end of a slot."""
    mean = face.offsets(face.samples)[1].mean(axis=0)
    if face.kind == "sphere":
        return bool(np.linalg.norm(mean) < 2 * _WHOLE)
    across = mean - face.axis * (mean @ face.axis)
    return face.has_axis and bool(np.linalg.norm(across) < _WHOLE)


def _slots(faces: list[ModelFace]) -> list[list[ModelFace]]:
    """Two planes that face each other, and that one hollow face or one narrow plane joins."""
    by_label = {face.label: face for face in faces}
    slots = []
    for end in faces:
        beside = [by_label[k] for k in end.neighbours if k in by_label]
        planes = [each for each in beside if each.kind == "plane"]
        is_end = end.radius < 0 or (end.kind == "plane" and len(beside) == 4)
        for pair in combinations(planes, 2) if is_end else ():
            is_facing = pair[0].axis @ pair[1].axis < -PARALLEL and _gap(*pair) > 0
            is_long = _gap(*pair) < 2 * min(each.size for each in pair)
            if is_facing and (end.radius < 0 or is_long) and [*pair] not in slots:
                slots.append([*pair])
    return slots
