"""Which motions a pose is free to make, found by making them.

Normals alone can make a shape look stiffer than it is: a lidar's sparse far returns give normals
that follow the beams, and those match between two sweeps that are laid on each other. They can also
make it look looser, where a model's outline holds it.
"""

from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.changes import FINEST_LEVEL, marks_of
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.residuals import marks_on_models
from geoscale.alignment.hypotheses import hypotheses_at, verified
from geoscale.alignment.icp.schedules import fit_closely
from geoscale.alignment.icp.step import icp
from geoscale.alignment.poses import are_equal, screw
from geoscale.alignment.verdict.comparator import margin
from geoscale.alignment.verdict.decision import Kind, decide
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS

#: A motion with this stiffness, which normals that vary by 11° give, needs no trial.
_FIRM = 0.035
#: A scan is slid by this many cells each way.
_DISTANCE = 9.0
#: It is then fitted again, on so many points.
_POINTS = 800
#: The reaches of that fit, in cells.
_REACHES = np.array([1.5, 1.0, 0.7])
#: Enough damping that a slid pose does not slide back.
_DAMPING = 0.1
#: The slid pose fits as well if its median gap is at most this many times as wide...
_WIDER = 1.5
#: ...plus this many cells.
_SLACK = 0.03
#: A gap is taken for this share of the noise at least. Two sweeps that are laid on each other have
#: their samples in the same places, and so fit more tightly than any true pose does.
_OF_NOISE = 0.5
#: The verifier's lead over a slid pose that may come from a sensor's own pattern. In simulated
#: corridors and tunnels it is up to 4.3.
_FALSE_DETAIL = 5.5
#: A model is slid by this share of the smaller surface's size.
_SLIDE = 0.1
#: A motion is one of the model's own if it gives an equal pose after this share of the size.
_FAR = 0.3


def free_motions_of_scans(evidence: Evidence) -> Floats:
    """Of the overlap's motions, the first ones, as far as nothing resists them."""
    shape = evidence.shape
    count = len(shape.free_motions())
    while count < 3 and shape.stiffness[count] < _FIRM and _slides(evidence, shape.motions[count]):
        count += 1
    return shape.motions[:count]


def free_motions_on_model(evidence: Evidence) -> Floats:
    """The weakest motions that change the answer, and that not even the outline resists."""
    shape = evidence.shape
    weak = np.flatnonzero(shape.stiffness[:3] < _FIRM)
    return shape.motions[[each for each in weak if _model_slides(evidence, shape.motions[each])]]


def _slides(evidence: Evidence, motion: Floats) -> bool:
    """Whether the surfaces fit as well after a slide one way or the other.

    A slide that adds conflicts, but too few to be refuted, is tried again from twice as far.
    """
    for way in (motion, -motion):
        resistance = _resistance(evidence, way)
        if 0 < resistance <= TRUSTED_LOG_ODDS:
            resistance = _resistance(evidence, 2 * way)
        if resistance <= TRUSTED_LOG_ODDS:
            return True
    return False


def _resistance(evidence: Evidence, motion: Floats) -> float:
    """The margin of a pose over the one that it slides to; ∞ if that one leaves wider gaps."""
    pairing, shape, level = evidence.pairing, evidence.shape, evidence.pairing.fine_level
    points = pairing.small.informative_points(level, _POINTS)
    index = pairing.large.index(pairing.large_level(level))
    start = screw(_DISTANCE * pairing.unit * motion[None], shape.pivot, shape.lever) @ evidence.pose
    poses = np.array(
        [evidence.pose, icp(start, points, index, _REACHES * pairing.unit, None, _DAMPING)[0]]
    )
    gaps = np.abs(pairing.forward(poses, points, level).heights)
    own, slid = (np.median(each[each < 3]) if (each < 3).any() else np.inf for each in gaps)
    if slid >= _WIDER * max(own, _OF_NOISE * pairing.noise(level) / pairing.unit) + _SLACK:
        return np.inf
    # Most slides are resisted on the usual cells, which saves making the finest.
    for cells in (pairing, replace(pairing, wanted_level=FINEST_LEVEL)):
        if (found := margin(*(marks_of(cells, each) for each in poses))) > TRUSTED_LOG_ODDS:
            return found
    # What a slide loses may be shared detail, which leaves no conflict.
    lead = verified(evidence).log_odds - max(
        (each.log_odds for each in hypotheses_at(pairing, poses[1:])), default=-np.inf
    )
    return found + max(lead - _FALSE_DETAIL, 0)


def _model_slides(evidence: Evidence, motion: Floats) -> bool:
    """Whether a pose would lose its trust to the poses on either side of it."""
    pairing, shape = evidence.pairing, evidence.shape
    steps = pairing.size * np.outer((_SLIDE, -_SLIDE, _FAR), motion)
    poses = screw(steps, shape.pivot, shape.lever) @ evidence.pose
    *slid, far = fit_closely(pairing, poses, _DAMPING)
    if are_equal(pairing, evidence.pose, far):
        return False
    away = [pose for pose in slid if not are_equal(pairing, evidence.pose, pose)]
    rivals = hypotheses_at(pairing, np.reshape(away, (-1, 4, 4)))
    ranking = decide([verified(evidence), *rivals], Kind(marks_on_models))
    return ranking.best.evidence is not evidence or ranking.is_ambiguous
