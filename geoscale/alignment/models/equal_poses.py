"""Choosing among the poses in which a model looks nearly the same."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.residuals import Residuals, distances_from, residuals_of
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.alignment.models.symmetry import Symmetry, no_symmetry, with_exact_symmetries
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import coincide, screw
from geoscale.alignment.verdict.comparator import refutes
from geoscale.surface.transforms import scale_of

#: Poses are first compared on so many points that are off the model, and so many that are on it.
_OFF_POINTS, _ON_POINTS = 250, 400
#: They are not fitted yet, so a point is then on the model within at least this share of its width.
_ROUGHLY = 0.003
#: So many turned and slid poses are then fitted, and all this is done at most so many times.
_TURNED, _SLID, _ROUNDS = 3, 2, 3
#: A weak motion is tried by these shares of the model's width, each way.
_SLIDES = np.array([0.005, 0.015, 0.03])


class _Trial(NamedTuple):
    """For each of some poses, the scan's points that it would explain and would give up."""

    gained: Floats
    lost: Floats


def symmetries_by_equality(pairing: Pairing) -> tuple[Floats, Floats]:
    """The model's near symmetries that give one answer, and those that give another.

    Two scans have neither.
    """
    model = pairing.model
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
    pose = fit_points(pairing, evidence.pose, is_free=is_free).pose
    for _ in range(_ROUNDS):
        residuals = residuals_of(pairing, pose)
        if np.count_nonzero(residuals.stray) < residuals.least / 2:
            break
        # A near symmetry may be off by more than the noise, so that only a fit shows its gain.
        turned = pairing.scan_from_model(pose) @ symmetries_by_equality(pairing)[0]
        slid = pairing.scan_from_model(_slides(evidence) @ pose)
        starts = (
            *_likeliest(pairing, residuals, turned, _TURNED, -np.inf),
            *_likeliest(pairing, residuals, slid, _SLID, residuals.least / 2),
        )
        fitted = [fit_points(pairing, each, is_free=is_free).pose for each in starts]
        if not fitted:
            break
        reach = 2 * residuals.tolerance
        distances = distances_from(
            pairing, pairing.scan_from_model(np.array(fitted)), residuals.points, reach
        )
        savings = (np.minimum(residuals.distances, reach) ** 2 - distances**2).sum(
            axis=1
        ) / reach**2
        if savings.max() < residuals.least / 4:
            break
        pose = fitted[savings.argmax()]
    return measure(pairing, pose) or evidence


def undecided_symmetry(evidence: Evidence) -> Symmetry:
    """The model's exact symmetries, and the near ones that the scan cannot tell from them."""
    pairing = evidence.pairing
    if pairing.model is None:
        return no_symmetry()
    motions = symmetries_by_equality(pairing)[0]
    if len(motions):
        residuals = residuals_of(pairing, evidence.pose)
        gained, lost = _tried(
            pairing, residuals, pairing.scan_from_model(evidence.pose) @ motions, 4
        )
        motions = motions[
            [not _rules_out(residuals, *each) for each in zip(gained, lost, strict=True)]
        ]
    return with_exact_symmetries(pairing.model, motions)


def _rules_out(residuals: Residuals, gained: float, lost: float) -> bool:
    """Whether a pose refutes one that would explain so many points more, and so many fewer."""
    counts = residuals.weight * np.array([np.count_nonzero(residuals.on), lost, gained]).clip(0)
    ours = Marks(counts * (1, 1, 0), counts * (0, 0, 1))
    return refutes(ours, Marks(counts * (1, 0, 1), counts * (0, 1, 0)))


def _likeliest(
    pairing: Pairing, residuals: Residuals, scan_from_model: Floats, most: int, least_gain: float
) -> Floats:
    """Of some poses, those that promise most; as large-from-small ones."""
    if not len(scan_from_model):
        return scan_from_model
    gained, lost = _tried(pairing, residuals, scan_from_model)
    order = np.argsort(lost - gained, kind="stable")[:most]
    return pairing.scan_from_model(scan_from_model[order[gained[order] > least_gain]])


def _slides(evidence: Evidence) -> Floats:
    pairing, shape = evidence.pairing, evidence.shape
    steps = np.kron(pairing.model_width * np.r_[_SLIDES, -_SLIDES][:, None], shape.motions[:3])
    return screw(steps, shape.pivot, shape.lever)


def _tried(
    pairing: Pairing, residuals: Residuals, scan_from_model: Floats, times: int = 1
) -> _Trial:
    """An estimate from a few points. A point counts by how far on or off the model it is."""
    width = pairing.whole.width * scale_of(scan_from_model[0])
    tolerance, shares = max(residuals.tolerance, _ROUGHLY * width), []
    for chosen, most in (
        (residuals.stray, _OFF_POINTS),
        (residuals.on, times * _ON_POINTS),
    ):
        step = 1 + np.count_nonzero(chosen) // most
        distances = distances_from(
            pairing, scan_from_model, residuals.points[chosen][::step], 2 * tolerance
        )
        before = np.clip(residuals.distances[chosen][::step] / tolerance - 1, 0, 1)
        shares.append(step * (np.clip(distances / tolerance - 1, 0, 1) - before).sum(axis=1))
    return _Trial(-shares[0], shares[1])
