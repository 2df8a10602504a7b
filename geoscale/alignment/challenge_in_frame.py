"""How a model's pose in a frame meets its rivals and decoys."""

from functools import partial

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.challenge import Rivalry
from geoscale.alignment.evidence.image.sighting import (
    Sighting,
    marks_in_frame,
    residuals_in,
    sighting_of,
)
from geoscale.alignment.evidence.residuals import Residuals
from geoscale.alignment.frames.drawing import is_drawable
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.icp.drawn import fitted_in
from geoscale.alignment.models.equal_poses import best_equal_pose, likeliest, symmetries_by_equality
from geoscale.alignment.models.self_poses import handedness, near_reflections
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.poses import are_equal_on
from geoscale.alignment.proposals.decoys import RESIZED
from geoscale.alignment.proposals.in_frame import looked_at_again
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.decision import Hypothesis, Kind
from geoscale.surface.transforms import mirrors, scale_of

#: The most turned poses that are drawn.
_TURNED = 3
#: They are chosen among so many near symmetries, spread evenly over the model's.
_LOOKED_AT = 48
#: The verifier's log-odds of two equally good poses differ by about this much.
_SLACK = 1.0


def verified_in(model: Whole, frame: DepthFrame, poses: Floats) -> list[Hypothesis[Sighting]]:
    """Fit, measure and verify some nearly fitted poses. Those that touch nothing are left out."""
    drawable = poses[is_drawable(model, poses)]
    return _at(model, frame, [fitted_in(model, frame, pose) for pose in drawable])


def _at(model: Whole, frame: DepthFrame, poses: list[Floats]) -> list[Hypothesis[Sighting]]:
    network, found = verifier.fitted().frames, [sighting_of(model, frame, each) for each in poses]
    return [
        Hypothesis(each, network.on(each.measurements), is_decoy=_is_decoy(each.pose))
        for each in found
        if each
    ]


def _is_decoy(pose: Floats) -> bool:
    return mirrors(pose) or abs(scale_of(pose) - 1) > RESIZED


def _are_equal(first: Sighting, second: Sighting) -> bool:
    return first.model is second.model and are_equal_on(
        first.model, first.pose, second.pose, first.error
    )


def _nearly_fitted(best: Sighting, motions: Floats) -> Floats:
    """A pose after some of the model's near symmetries, the most promising first."""
    poses = best.pose @ motions[:: 1 + len(motions) // _LOOKED_AT]
    return looked_at_again(best.model, best.frame, poses)[0]


def _turned(best: Sighting) -> list[Hypothesis[Sighting]]:
    model = best.model
    poses = _nearly_fitted(best, symmetries_by_equality(model)[1])
    kept = [best.pose]
    for pose in poses:
        if len(kept) <= _TURNED and not any(
            are_equal_on(model, each, pose, best.error) for each in kept
        ):
            kept.append(pose)
    return verified_in(model, best.frame, np.reshape(kept[1:], (-1, 4, 4)))


def _decoys(best: Sighting) -> list[Hypothesis[Sighting]]:
    """The mirror images that promise most, and the model at the size that fits best.

    A depth camera fattens or thins things by as much as a look-alike differs, so another size is
    a decoy only where it fits sharply.
    """
    model, frame = best.model, best.frame
    resized = _at(model, frame, [fitted_in(model, frame, best.pose, resizes=True)])
    found = [each for each in resized if each.is_decoy and each.evidence.is_sharp]
    if handedness(model) > 2 * best.residuals.tolerance:
        mirrored = best.pose @ near_reflections(model)
        found += verified_in(model, frame, likeliest(model, best.residuals, mirrored, 2, -np.inf))
    return found


def _settled(hypothesis: Hypothesis[Sighting]) -> Hypothesis[Sighting]:
    sighting = hypothesis.evidence
    settle = _on_details if sighting.is_sharp else _refitted
    return sighting.frame.cached(("settled", sighting), lambda: settle(hypothesis))


def _refitted(hypothesis: Hypothesis[Sighting]) -> Hypothesis[Sighting]:
    """The likeliest of a pose and its best equal, fitted afresh. Edges have many local optima."""
    sighting = hypothesis.evidence
    equals = _nearly_fitted(sighting, symmetries_by_equality(sighting.model)[0])
    poses = np.concatenate([sighting.pose[None], equals[:1]])
    found = verified_in(sighting.model, sighting.frame, poses)
    return max([hypothesis, *found], key=lambda each: each.log_odds)


def _on_details(hypothesis: Hypothesis[Sighting]) -> Hypothesis[Sighting]:
    """The equal pose that explains the most points. Only a sharp fit shows how they differ."""
    sighting = hypothesis.evidence
    model, frame = sighting.model, sighting.frame

    def residuals_under(pose: Floats) -> Residuals:
        is_own = pose is sighting.pose
        return sighting.residuals if is_own else residuals_in(model, frame, pose, [sighting])

    pose = best_equal_pose(model, sighting.pose, residuals_under, partial(fitted_in, model, frame))
    return (
        hypothesis if pose is sighting.pose else next(iter(_at(model, frame, [pose])), hypothesis)
    )


IN_FRAME = Rivalry(Kind(marks_in_frame, slack=_SLACK), _are_equal, _turned, _decoys, _settled)
