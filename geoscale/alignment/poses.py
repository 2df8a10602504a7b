"""Whether two poses of a surface are the same, and motions that change a pose."""

import math
from itertools import compress

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from geoscale._types import Floats, Integers
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.pairing import Pairing
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, inverted, scale_of

#: Poses that move a surface by less than this share of its size are one answer.
SAME = 0.08
#: The cells of this level, about 300, stand for a surface.
_LEVEL = 3
#: So many of them are enough.
_LANDMARKS = 16
#: Two poses of a model coincide if no more than this share of it lies apart...
_DIFFERING = 0.06
#: ...by more than this share of its width...
_EQUAL = 0.04
#: ...and no more than this share lies far apart, as the handle of a mug would.
_APART = 0.005
#: Far is this many times as much.
_DETAIL = 2.6
#: This is tried on so many points in turn, with so much slack for chance.
_TRIALS = (40, 0.15), (500, 0.0)
#: Enough for double precision, where no entry of a matrix is over 1/32.
_SERIES_TERMS = 9


def displacement(surface: Features, first: Floats, second: Floats) -> Floats:
    """The RMS distance between a surface's places under two poses, as a share of its size.

    The poses are (..., 4, 4), and are broadcast against each other.
    """
    landmarks, gap = surface.sample_points(_LEVEL, _LANDMARKS).points, first - second
    offsets = gap[..., :3, :3] @ landmarks.T + gap[..., :3, 3:]
    scales = np.square(first[..., :3, 0]).sum(axis=-1)
    return np.sqrt(np.square(offsets).sum(axis=(-2, -1)) / _LANDMARKS / scales) / surface.space.size


def distinct(surface: Features, poses: Floats, apart: float, most: int | None = None) -> Integers:
    """The first poses that differ from all earlier ones by a `displacement` of `apart`."""
    if len(poses) < 2:
        return np.arange(len(poses))[:most]
    places, limits = _placed_landmarks(surface, poses, apart)
    left, chosen = np.arange(len(poses)), list[int]()
    while len(left) and len(chosen) != most:
        chosen.append(left[0])
        gaps = places[left] - places[left[0]]
        left = left[np.vecdot(gaps, gaps) > limits[left[0]]]
    return np.array(chosen, int)


def without_repeats(surface: Features, poses: Floats, apart: float) -> Floats:
    """The poses that no earlier one is within `apart` of.

    Unlike `distinct`, this counts earlier poses that were dropped, and so needs no loop.
    """
    if len(poses) < 2:
        return poses
    places, limits = _placed_landmarks(surface, poses, apart)
    return poses[~np.tril(cdist(places, places, "sqeuclidean") < limits, -1).any(axis=1)]


def _placed_landmarks(surface: Features, poses: Floats, apart: float) -> tuple[Floats, Floats]:
    """A row of coordinates for each pose, and the squared distance of rows that is `apart`."""
    landmarks = surface.sample_points(_LEVEL, _LANDMARKS).points
    places = (poses[:, :3, :3] @ landmarks.T + poses[:, :3, 3:]).reshape(len(poses), -1)
    scales = np.square(poses[:, :3, 0]).sum(axis=1)
    return places, _LANDMARKS * (apart * surface.space.size) ** 2 * scales


def coincide(
    model: Whole, first: Floats, second: Floats, tolerance: float = np.inf, error: float = 0.0
) -> bool:
    """Whether two poses put a model in one place, but for small details.

    The poses are scan from model. A `tolerance`, in the model's units, makes the test stricter.
    The `error` of the fits that gave them makes it looser.
    """
    between, tolerance = inverted(first) @ second, min(tolerance, _EQUAL * model.width) + error
    if np.linalg.norm(apply(between, model.centre) - model.centre) > tolerance:
        return False
    for count, slack in _TRIALS:
        points = apply(between, model.features.original_points(count).points)
        gaps = model.distances(points, 1.01 * _DETAIL * tolerance)
        if (
            np.mean(gaps > tolerance) > _DIFFERING + slack
            or np.mean(gaps > _DETAIL * tolerance) > _APART + slack
        ):
            return False
    return True


def are_equal(pairing: Pairing, first: Floats, second: Floats) -> bool:
    """Whether two large-from-small poses are one answer, as a symmetric model's equal poses are."""
    if displacement(pairing.small, first, second) <= SAME / 2:
        return True
    if pairing.model is None:
        return False
    # A small patch of a large model is misplaced by less than the model itself would be.
    tolerance = SAME * pairing.size * pairing.model.width / pairing.model_width
    first, second = pairing.scan_from_model(np.array([first, second]))
    return coincide(pairing.model, first, second, tolerance)


def are_equal_on(model: Whole, first: Floats, second: Floats, error: float) -> bool:
    """The same for two scan-from-model poses, which may each be off by about `error`."""
    is_near = displacement(model.features, first, second) <= SAME / 2
    return bool(is_near) or coincide(model, first, second, error=2 * error)


def different(pairing: Pairing, poses: Floats, most: int | None = None) -> Integers:
    """The first poses that are not equal to an earlier one."""
    if pairing.model is None:
        return distinct(pairing.small, poses, SAME / 2, most)
    centres = pairing.scan_from_model(poses)[:, :3] @ np.r_[pairing.model.centre, 1.0]
    near = 2 * _EQUAL * pairing.model.width * pairing.model_scale
    left, chosen = np.arange(len(poses)), list[int]()
    while len(left) and len(chosen) != most:
        first = left[0]
        alike = compress(chosen, np.linalg.norm(centres[chosen] - centres[first], axis=1) < near)
        if not any(are_equal(pairing, poses[each], poses[first]) for each in alike):
            chosen.append(first)
        left = left[displacement(pairing.small, poses[first], poses[left]) > SAME / 2]
    return np.array(chosen, int)


def screw(motions: Floats, pivot: Floats, lever: float) -> Floats:
    """(n, 4, 4) the transforms that following some motions (n, 6 or 7) for unit time makes.

    A motion is a turn, a shift and any growth, as the speeds they give at `lever` from `pivot`.
    """
    generators = np.zeros((len(motions), 4, 4))
    generators[:, :3, :3] = np.cross(np.eye(3), motions[:, None, :3] / lever)
    if motions.shape[1] > 6:
        generators[:, :3, :3] += np.eye(3) * motions[:, 6, None, None] / lever
    generators[:, :3, 3] = motions[:, 3:6] / lever
    transforms = _exponentials(generators)
    transforms[:, :3, 3] = lever * transforms[:, :3, 3] + pivot - transforms[:, :3, :3] @ pivot
    return transforms


def _exponentials(matrices: Floats) -> Floats:
    """exp(M) as the 2ᵏ-th power of a series for exp(M / 2ᵏ). SciPy's takes them one by one."""
    halvings = max(math.frexp(np.abs(matrices).max(initial=0.0))[1] + 5, 0)
    small, result = matrices / 2.0**halvings, np.eye(4)
    for order in range(_SERIES_TERMS, 0, -1):
        result = np.eye(4) + small @ result / order
    for _ in range(halvings):
        result = result @ result
    return result


def motion_between(start: Floats, end: Floats, pivot: Floats, lever: float) -> Floats:
    """(7,) the motion whose `screw` takes one pose to another, less than half a turn away."""
    step = end @ inverted(start)
    scale = scale_of(step)
    turn = lever * Rotation.from_matrix(step[:3, :3] / scale).as_rotvec()
    # The pivot's displacement is linear in the shift, so three unit shifts give the map to invert.
    units = np.column_stack([np.tile(turn, (3, 1)), np.eye(3), np.full(3, lever * np.log(scale))])
    carried = screw(units, np.zeros(3), lever)[:, :3, 3]
    return np.r_[turn, np.linalg.solve(carried.T, apply(step, pivot) - pivot), units[0, 6]]
