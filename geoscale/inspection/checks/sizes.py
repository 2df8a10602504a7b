"""Diameters, widths, distances and angles, between least-squares shapes."""

from collections.abc import Sequence

import numpy as np

from geoscale._types import Floats
from geoscale.features.primitives.exact import Cone
from geoscale.inspection.checks.fitting import FittedFace, NotMeasuredError, shifts_of
from geoscale.inspection.checks.zones import Reading, spread_of
from geoscale.inspection.model.faces import PARALLEL, ModelFace
from geoscale.surface.transforms import normalised

#: Two axes or an axis and a plane are square to each other below this cosine.
_SQUARE = 1e-3


def _reading(values: Floats, nominal: float, place: Floats) -> Reading:
    return Reading(float(values[0]), spread_of(values - values[0]), place, nominal)


def diameter(fitted: FittedFace, share: float = 1.0) -> Reading:
    """With a `share` of a half, the radius."""
    face = fitted.face
    if face.kind not in ("cylinder", "sphere"):
        raise NotMeasuredError(f"a {face.kind} has no one diameter")
    values = 2 * share * np.abs(face.radius + fitted.growths)
    return _reading(values, 2 * share * abs(face.radius), face.place)


def _across(first: ModelFace, second: ModelFace) -> Floats | None:
    """(k, 3) the directions in which the distance of two faces is taken; None if they have none."""
    if "free form" in (first.kind, second.kind):
        return None
    cosine = abs(first.axis @ second.axis)
    if first.kind == "plane":
        is_parallel = cosine > PARALLEL if second.kind == "plane" else cosine < _SQUARE
        return first.axis[None] if is_parallel else None
    if first.kind == "sphere":
        return np.eye(3)
    if second.kind == "sphere" or cosine > PARALLEL:
        return np.linalg.svd(first.axis[None])[2][1:]
    return normalised(np.cross(first.axis, second.axis))[None]


def _ordered(first: ModelFace, second: ModelFace) -> tuple[ModelFace, ModelFace]:
    """A plane before an axis before a centre, and the larger first. It is measured from."""
    ranks = {"plane": 0, "sphere": 2}
    keys = [(ranks.get(each.kind, 1), -each.area) for each in (first, second)]
    return (first, second) if keys[0] <= keys[1] else (second, first)


def nominal_distance(first: ModelFace, second: ModelFace) -> float | None:
    first, second = _ordered(first, second)
    across = _across(first, second)
    return (
        None if across is None else float(np.linalg.norm(across @ (second.centre - first.centre)))
    )


def distance(one: FittedFace, other: FittedFace) -> Reading:
    """Between planes, axes or centres, at the middle of the smaller."""
    first, second = _ordered(one.face, other.face)
    fits = {each.face: each for each in (one, other)}
    across = _across(first, second)
    assert across is not None
    arm = second.centre - first.centre
    foot = second.centre - across.T @ (across @ arm)
    moved = shifts_of(first.model, fits[second].motions, second.centre[None])
    moved -= shifts_of(first.model, fits[first].motions, foot[None])
    values = np.linalg.norm((arm + moved[:, 0]) @ across.T, axis=1)
    return _reading(values, float(np.linalg.norm(across @ arm)), second.place)


def angle(faces: Sequence[FittedFace], expected: float) -> Reading:
    """In degrees: a cone's own, or the one between two faces that is nearer to `expected`."""
    first = faces[0].face
    if len(faces) == 1 and isinstance(first.shape, Cone):
        taper = first.shape.taper
        tapers = np.append(taper + np.hypot(1, taper) * faces[0].growths, taper)
        angles = np.degrees(2 * np.arctan(np.abs(tapers)))
        return _reading(angles[:-1], float(angles[-1]), first.place)
    if len(faces) != 2 or not all(each.face.axis.any() for each in faces):
        raise NotMeasuredError("an angle is of one cone, or between two planes or axes")
    # The last row is the model's own.
    one, other = (
        each.face.axis
        + np.cross(np.r_[each.motions, np.zeros((1, 6))][:, :3], each.face.axis) / first.model.width
        for each in faces
    )
    angles = np.degrees(
        np.arctan2(np.linalg.norm(np.cross(one, other), axis=1), np.vecdot(one, other))
    )
    if (first.kind == "plane") != (faces[1].face.kind == "plane"):
        angles = np.abs(90 - angles)
    options = angles, 180 - angles, 180 + angles, 360 - angles
    angles = min(options, key=lambda each: abs(each[-1] - expected))
    return _reading(angles[:-1], float(angles[-1]), faces[1].face.place)
