"""Which motions a pose is free to make, found by making them.

Normals alone can make a shape look stiffer than it is: a lidar's sparse far returns give normals
that follow the beams, and those match between two sweeps that are laid on each other.
"""

from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.changes import FINEST_LEVEL, compare
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.icp.step import icp
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import screw

#: A motion with this stiffness, which normals that vary by 11° give, needs no trial.
FIRM = 0.035
#: A pose is slid by this many cells each way.
_DISTANCE = 9.0
#: It is then fitted again, on so many points and with so much damping that it does not slide back.
_POINTS, _REACHES, _DAMPING = 800, np.array([1.5, 1.0, 0.7]), 0.1
#: The slid pose fits as well if its median gap is at most this many times as wide, plus this many
#: cells.
_WIDER, _SLACK = 1.5, 0.03
#: A slide is resisted if it makes this many times the conflicts that it mends, and this many more.
_MARGIN, _LEAST_CONFLICT = 2.0, 40.0


def free_motions(evidence: Evidence) -> Floats:
    """Of the overlap's motions, the first ones, as far as nothing resists them."""
    shape = evidence.shape
    count = len(shape.free_motions())
    while count < 3 and shape.stiffness[count] < FIRM and _slides(evidence, shape.motions[count]):
        count += 1
    return shape.motions[:count]


def _slides(evidence: Evidence, motion: Floats) -> bool:
    """Whether the surfaces fit as well after a slide one way or the other."""
    pairing, shape, level = evidence.pairing, evidence.shape, evidence.pairing.fine_level
    steps = _DISTANCE * pairing.unit * np.array([motion, -motion])
    points = pairing.small.informative_points(level, _POINTS)
    index = pairing.large.index(pairing.large_level(level))
    starts = screw(steps, shape.pivot, shape.lever) @ evidence.pose
    slid = icp(starts, points, index, _REACHES * pairing.unit, None, _DAMPING)
    gaps = np.abs(
        pairing.forward(np.concatenate([evidence.pose[None], slid]), points, level).heights
    )
    own, *others = (np.median(each[each < 3]) if (each < 3).any() else np.inf for each in gaps)
    as_close = slid[np.less(others, _WIDER * own + _SLACK)]
    # Most slides are resisted on the usual cells, which saves making the finest.
    for cells in (pairing, replace(pairing, wanted_level=FINEST_LEVEL)):
        as_close = _unresisted(cells, evidence.pose, as_close)
    return len(as_close) > 0


def _unresisted(pairing: Pairing, pose: Floats, slid: Floats) -> Floats:
    """Those of some slid poses that the unmoved one does not refute."""
    if not len(slid):
        return slid
    unmoved, *others = (compare(pairing, each) for each in (pose, *slid))
    return slid[[not unmoved.refutes(each, _MARGIN, _LEAST_CONFLICT) for each in others]]
