"""A lens's distortion, as camera files state it, and undoing it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.names import key_of
from geoscale.surface.checks import as_finite

#: Brown and Conrady's coefficients in OpenCV's order. The last three are the rational model's.
_ORDER = "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"
_RADIAL = "k1", "k2", "k3", "k4", "k5", "k6"
#: The keys of lists of coefficients, and the coefficients that each holds.
_LISTS = {
    re.compile(
        r"(lens|cam|camera)?(d|kc|dist|distortion)?(coef+(icient)?s?|param(eter)?s)?"
    ): _ORDER,
    re.compile(r"radial(dist|distortion)?(coef+(icient)?s?)?"): _RADIAL,
    re.compile(r"tangential(dist|distortion)?(coef+(icient)?s?)?"): ("p1", "p2"),
}
#: Any other key like these describes the lens too, and so must not be passed over.
_OF_A_LENS = re.compile(r"dist(?!anc)|coef|radial|tangential|prism|^([kps]\d|k|xi|omega|cod[xy])$")
#: Keys whose content belongs to another camera, or to the frames of a sequence.
_FOREIGN = re.compile(r"colou?r|rgb|^\d+$")
_MODEL_KEY = re.compile(r"(model|type|projection)(name)?$")
_BROWN = re.compile(r"brown|plumb|radtan|radial|rational|opencv|pinhole|perspective")
#: Models that are no pinhole even where all their coefficients are zero.
_NOT_PINHOLE = re.compile(
    r"fisheye|equi|kannala|ftheta|omni|spher|panoram|ortho|cylind|^(kb4|fov|ds|e?ucm|mei)$"
)
#: A ray is found once it changes by less than this many focal lengths, a thousandth of a pixel.
_CONVERGED = 1e-6
_MOST_ITERATIONS = 50
REMEDY = "undistort the image, and give its 3×3 matrix"


def distortion_in(camera: dict[str, Any]) -> Floats | None:
    """The eight coefficients of a camera's JSON, whose keys are folded; None if all are zero."""
    entries = list(_entries(camera))
    models = [key_of(str(value)) for key, value in entries if _names_model(key, value)]
    flags = [key for key, value in entries if value is True or isinstance(value, dict | list)]
    for name in filter(_NOT_PINHOLE.search, models + flags):
        raise InputError(f"its lens model {name[:40]!r} is no pinhole; {REMEDY}")
    stated: dict[str, float] = {}
    for key, value in entries:
        for name, coefficient in _coefficients(key, value).items():
            if stated.setdefault(name, coefficient) != coefficient:
                raise InputError(f"its distortion has two values of {name}")
    if not any(stated.values()):
        return None
    # Without k5 and k6, tools differ on k4: it is a fisheye's, or the term in r⁸.
    if not all(map(_BROWN.search, models)) or (stated.get("k4") and "k6" not in stated):
        raise InputError(f"its distortion is not Brown and Conrady's, or OpenCV's; {REMEDY}")
    return np.array([stated.get(name, 0.0) for name in _ORDER])


def mentions_lens(text: str) -> bool:
    """Whether plain text has a line that names a fisheye, or distortion other than zero."""
    named = re.compile(r"(?:distort|\bdist\b|\b[kp][12]\b).*?(?<![\w.])0*\.?0*[1-9]|fisheye", re.I)
    return any(named.search(line[:1000]) for line in text.splitlines())


def _entries(tree: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Every key of the camera's own, however deeply it is nested."""
    for key, value in tree.items():
        if _FOREIGN.search(key):
            continue
        if isinstance(value, dict) and "data" in value:  # a matrix of OpenCV's or ROS's
            value = value["data"]
        yield key.removeprefix("depth"), value
        if isinstance(value, dict):
            yield from _entries(value)
            if _OF_A_LENS.search(key):
                yield from ((f"{key}.{name}", each) for name, each in _strangers(value))


def _strangers(lens: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """What a lens's own entry holds that is neither a coefficient nor its model."""
    for name, value in lens.items():
        is_list = any(pattern.fullmatch(name) for pattern in _LISTS)
        if name not in _ORDER and not is_list and not _names_model(name, value):
            yield name, value


def _names_model(key: str, value: Any) -> bool:
    if isinstance(value, str) and key in ("distortion", "lens"):
        return not re.search(r"\d", value)
    # A bare `type` may be anything's, and counts only where it names a lens.
    is_lens = not key.endswith("type") or "dist" in key or _NOT_PINHOLE.search(str(value).lower())
    return bool(_MODEL_KEY.search(key) and isinstance(value, str | int) and is_lens)


def _coefficients(key: str, value: Any) -> dict[str, float]:
    """Those that one key gives. Any that is not understood, and is not zero, is an error."""
    if not value or isinstance(value, bool | dict) or _names_model(key, value):
        return {key: 0.0} if key in _ORDER else {}
    if key in _ORDER:
        return {key: float(as_finite(value, f"its {key}", ()))}
    order = next((names for pattern, names in _LISTS.items() if pattern.fullmatch(key)), ())
    is_list = isinstance(value, list)
    if not _OF_A_LENS.search(key) and not (order and is_list and "param" not in key):
        return {}
    words = re.findall(r"[^\s,;\[\]]+", value) if isinstance(value, str) else value
    numbers = as_finite(np.ravel(words), f"its distortion {key[:40]!r}", ("n",))
    # One bare number may be the coefficient of any model.
    if numbers[len(order) if len(numbers) > 1 else 0 :].any():
        raise InputError(f"its distortion under {key[:40]!r} is not understood; {REMEDY}")
    return dict(zip(order, numbers.tolist(), strict=False))


def undistorted(points: Floats, coefficients: Floats) -> Floats:
    """Points that were unprojected through a lens, on their true rays.

    With r² = x² + y², the lens shows x at the following, and y likewise. Iteration inverts it.

        x (1 + k1 r² + k2 r⁴ + k3 r⁶) / (1 + k4 r² + k5 r⁴ + k6 r⁶) + 2 p1 x y + p2 (r² + 2 x²)
    """
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients
    seen = rays = (points[:, :2] / points[:, 2:]).T
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ITERATIONS):
            (x, y), previous = rays, rays
            r2 = x * x + y * y
            shift = 2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
            radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
            rays = (seen - shift) / radial
            if np.abs(rays - previous).max() < _CONVERGED:
                return np.column_stack([*rays, np.ones(len(points))]) * points[:, 2:]
    raise InputError("the camera's distortion is too strong to undo; undistort the image")
