"""Choosing among the poses in which a model looks nearly the same."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.residuals import Residuals, distances_from, residuals_of
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.alignment.models.symmetry import Symmetry, no_symmetry, with_exact_symmetries
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.poses import coincide, screw
from geoscale.alignment.verdict.comparator import refutes
from geoscale.surface.transforms import scale_of

#: Poses are first compared on so many points that are off the model...
_OFF_POINTS = 250
#: ...and so many that are on it.
_ON_POINTS = 400
#: They are not fitted yet, so a point is then on the model within at least this share of its width.
_ROUGHLY = 0.003
#: So many turned poses are then fitted...
_TURNED = 3
#: ...and so many slid ones.
_SLID = 2
#: All this is done at most so many times.
_ROUNDS = 3
#: A weak motion is tried by these shares of the model's width, each way.
_SLIDES = np.array([0.005, 0.015, 0.03])


class _Gains(NamedTuple):
    """For each of some poses, the scan's points that it would explain and would give up."""

    gained: Floats
    lost: Floats


def symmetries_by_equality(model: Whole | None) -> tuple[Floats, Floats]:
    """A model's near symmetries that give one answer, and those that give another.

    Two scans, which have no model, have neither.
    """
    if model is None:
        return np.empty((0, 4, 4)), np.empty((0, 4, 4))

    def make() -> tuple[Floats, Floats]:
        motions = near_symmetries(model)
        equal = np.array([coincide(model, np.eye(4), each) for each in motions], bool)
        return motions[equal], motions[~equal]

    return model.features.cached(("equal poses",), make)


def best_of_equals(evidence: Evidence) -> Evidence:
    """The equal pose that explains the most points, fitted to them closely.

    ICP does not see an outline, so slides along the weak motions are tried too.
    """
    pairing, is_free = evidence.pairing, len(evidence.shape.free_motions()) > 0
    converted = pairing.scan_from_model

    def fitted(pose: Floats) -> Floats:
        return converted(fit_points(pairing, converted(pose), is_free=is_free).pose)

    pose = best_equal_pose(
        pairing.whole,
        fitted(converted(evidence.pose)),
        lambda pose: residuals_of(pairing, converted(pose)),
        fitted,
        lambda pose: converted(_slides(evidence) @ converted(pose)),
    )
    return measure(pairing, converted(pose)) or evidence


def best_equal_pose(
    model: Whole,
    pose: Floats,
    residuals_under: Callable[[Floats], Residuals],
    fitted: Callable[[Floats], Floats],
    slid: Callable[[Floats], Floats] = lambda pose: np.empty((0, 4, 4)),
) -> Floats:
    """The same for a fitted scan-from-model pose, however it is measured and fitted."""
    for _ in range(_ROUNDS):
        residuals = residuals_under(pose)
        if np.count_nonzero(residuals.stray) < residuals.least / 2:
            break
        # A near symmetry may be off by more than the noise, so that only a fit shows its gain.
        turned = pose @ symmetries_by_equality(model)[0]
        starts = (
            *likeliest(model, residuals, turned, _TURNED, -np.inf),
            *likeliest(model, residuals, slid(pose), _SLID, residuals.least / 2),
        )
        if not starts:
            break
        poses, reach = np.array([fitted(each) for each in starts]), 2 * residuals.tolerance
        distances = distances_from(model, poses, residuals.points, reach)
        savings = np.sum(np.minimum(residuals.distances, reach) ** 2 - distances**2, axis=1)
        if savings.max() < reach**2 * residuals.least / 4:
            break
        pose = poses[savings.argmax()]
    return pose


def undecided_symmetry(evidence: Evidence) -> Symmetry:
    """The model's exact symmetries, and the near ones that the scan cannot tell from them."""
    pairing = evidence.pairing
    if pairing.model is None:
        return no_symmetry()
    pose = pairing.scan_from_model(evidence.pose)
    return symmetry_under(pairing.model, pose, residuals_of(pairing, evidence.pose))


def symmetry_under(model: Whole, pose: Floats, residuals: Residuals | None) -> Symmetry:
    """The same for a scan-from-model pose. Without residuals, none is ruled out."""
    motions = symmetries_by_equality(model)[0]
    if len(motions) and residuals is not None:
        trial = _tried(model, residuals, pose @ motions, 4)
        motions = motions[[not _rules_out(residuals, *each) for each in zip(*trial, strict=True)]]
    return with_exact_symmetries(model, motions)


def _rules_out(residuals: Residuals, gained: float, lost: float) -> bool:
    """Whether a pose refutes one that would explain so many points more, and so many fewer."""
    counts = residuals.weight * np.array([np.count_nonzero(residuals.on), lost, gained]).clip(0)
    ours = Marks(counts * (1, 1, 0), counts * (0, 0, 1))
    return refutes(ours, Marks(counts * (1, 0, 1), counts * (0, 1, 0)))


def likeliest(
    model: Whole, residuals: Residuals, scan_from_model: Floats, most: int, least_gain: float
) -> Floats:
    """Of some poses, those that promise to explain the most points."""
    if not len(scan_from_model):
        return scan_from_model
    gained, lost = _tried(model, residuals, scan_from_model)
    order = np.argsort(lost - gained, kind="stable")[:most]
    return scan_from_model[order[gained[order] > least_gain]]


def _slides(evidence: Evidence) -> Floats:
    """Short ones, to better a pose. Those of `sliding` are long, and test whether it is free."""
    pairing, shape = evidence.pairing, evidence.shape
    steps = np.kron(pairing.model_width * np.r_[_SLIDES, -_SLIDES][:, None], shape.motions[:3])
    return screw(steps, shape.pivot, shape.lever)


def _tried(model: Whole, residuals: Residuals, scan_from_model: Floats, times: int = 1) -> _Gains:
    """An estimate from a few points. A point counts by how far on or off the model it is."""
    width = model.width * scale_of(scan_from_model[0])
    tolerance, shares = max(residuals.tolerance, _ROUGHLY * width), []
    for chosen, most in (
        (residuals.stray, _OFF_POINTS),
        (residuals.on, times * _ON_POINTS),
    ):
        step = 1 + np.count_nonzero(chosen) // most
        distances = distances_from(
            model, scan_from_model, residuals.points[chosen][::step], 2 * tolerance
        )
        before = np.clip(residuals.distances[chosen][::step] / tolerance - 1, 0, 1)
        shares.append(step * (np.clip(distances / tolerance - 1, 0, 1) - before).sum(axis=1))
    return _Gains(-shares[0], shares[1])
