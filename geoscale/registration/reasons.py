"""What to tell the user when no pose is trusted."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.verdict.decision import Ranking
from geoscale.surface.transforms import mirrors, normalised

#: Unrelated scans often touch over this share, which is then no sign of a symmetric shape.
_BY_CHANCE = 0.15
#: An overlap with less than this share outside three planes is little but planes.
_MOSTLY_PLANES = 0.05
#: A motion is named if its stiffness is less than this many times that of noise.
_LENIENCY = 1.5
#: A part of a unit motion that is smaller than this is not named.
_SLIGHT = 0.15


def why_refused(ranking: Ranking[Evidence]) -> str:
    """Directions are in the target's frame."""
    if not ranking.hypotheses:
        return "no part of one scan resembles the other"
    if ranking.decoy and not mirrors(ranking.decoy.evidence.pose):
        return (
            "look-alike: the scans fit far better if one of them is stretched or resized; check "
            "that they are of the same thing, in the same unit, and from calibrated sensors"
        )
    if ranking.decoy:
        return (
            "mirror image: the scans fit if one of them is mirrored; check that no axis was "
            "flipped on export, and that they are not a left-hand and a right-hand part"
        )
    best = ranking.best.evidence
    share, free = (
        f"{best.overlap:.0%}",
        max(ranking.best.free_motions, best.shape.free_motions(_LENIENCY), key=len),
    )
    if is_contradicted(ranking.best):
        return f"no pose fits: the best overlaps by {share}, but {contradiction(best)}"
    if best.is_held_by_texture and any(each.tied for each in ranking.hypotheses):
        return "ambiguous: the pattern on the surface repeats; an initial pose would settle it"
    if len(free) and best.overlap > _BY_CHANCE:
        frame = best.transform if best.pairing.swapped else np.eye(4)
        motions = _name_motions(free, frame[:3, :3])
        return f"ambiguous: the overlap ({share}) leaves the pose free to {motions}"
    if ranking.best.support >= 1 or any(each.tied for each in ranking.hypotheses):
        return (
            f"ambiguous: {ranking.rivals} different poses fit, so the shape is symmetric or "
            "repeats; an initial pose would choose among them"
        )
    off_planes = np.exp(best.measurements["off_three_planes"] - best.measurements["inliers"])
    if off_planes < _MOSTLY_PLANES and best.overlap > _BY_CHANCE:
        return f"ambiguous: the overlap ({share}) is little but planes, which fit elsewhere too"
    return f"too little in common: the best pose overlaps by {share}, with too little shared detail"


def contradiction(evidence: Evidence) -> str:
    """The graver of the two ways in which scans can contradict a pose."""
    if evidence.measurements["violations"] > evidence.measurements["hovering"]:
        return "puts surface where the other scan's sensor saw empty space"
    return "leaves gaps that are too wide for the noise"


def _name_motions(motions: Floats, rotation: Floats) -> str:
    """Words for a space of motions, split into growth, pure slides and the turns that remain."""
    basis = np.linalg.svd(motions, full_matrices=False)[2]
    parts = []
    if basis.shape[1] > 6 and np.linalg.norm(basis[:, 6]) > _SLIGHT:
        parts.append("change in scale")
        basis = (np.linalg.svd(basis[:, 6:])[0].T @ basis)[1:]
    mixtures, turning, axes = np.linalg.svd(basis[:, :3])
    turns = np.count_nonzero(turning > _SLIGHT)
    slides = normalised((mixtures.T @ basis)[turns:, 3:6])
    for verb, directions in (("slide along", slides), ("rotate about", axes[:turns])):
        names = [_name_direction(normalised(rotation @ direction)) for direction in directions]
        if names:
            parts.append(f"{verb} {'any axis' if len(names) == 3 else ' and '.join(names)}")
    return ", and to ".join(parts)


def _name_direction(direction: Floats) -> str:
    upright = direction * np.sign(direction[np.abs(direction).argmax()])
    return "({:.2f}, {:.2f}, {:.2f})".format(*(upright.round(2) + 0.0))
