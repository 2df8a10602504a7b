"""Poses that mirror, resize or stretch: no answers, but one that refutes the best shows it false.

A scan that was exported with one axis flipped still lays its walls on the other scan's, and then
only its furniture looks moved.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from geoscale._tables import middle
from geoscale._threads import together
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.residuals import SHARP
from geoscale.alignment.icp.affine import POINTS, fit_affine
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.icp.schedules import ROUGH, fit_closely, rough_scores, shortlist
from geoscale.alignment.models.self_poses import near_reflections
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.proposals.descriptors import from_even_keypoints
from geoscale.alignment.proposals.planes import dominant_axes, with_translations
from geoscale.surface.transforms import from_parts, normalised, scale_of

#: The level of the wide descriptors that are matched, as in the search's first round.
_LEVEL = 3
#: Their number, for each area the size of the smaller surface.
_KEYPOINTS = 48
#: The poses that are fitted from each of the two sources.
_FITTED = 10
#: The dominant directions across which the overlap is mirrored.
_AXES = 3
#: A decoy is worth verifying if it has this share of the best pose's rough score.
_AS_GOOD = 0.98
#: A copy whose size is off by more than this share is a look-alike. Shrinkage and a camera's
#: calibration come to less.
RESIZED = 0.03
#: The same for two scans, along any one direction.
_STRETCHED = 0.06
#: A stretch is a decoy if this many times as much of the surface then agrees. Depth cameras warp
#: rooms too: 217 real pairs gained a median 1.10 times, and 1.44 at the most.
_BETTER = 1.5
#: Points agree by a Gaussian of their gap, which is this many cells wide.
_GAP = 0.4


def mirrored_poses(best: Evidence) -> Floats:
    """The fitted pose that mirrors and fits best, unless it fits worse than the best real one."""
    pairing = best.pairing
    sources = together(
        lambda: from_even_keypoints(
            pairing, level=_LEVEL, keypoints=_KEYPOINTS, most=_FITTED, mirrored=True
        ),
        lambda: _across_planes(best),
    )
    return _if_as_good(pairing, best.pose, np.concatenate(sources))


def mirrored_model_poses(best: Evidence) -> Floats:
    """The same for a whole model, from the ways in which its mirror image lies on itself."""
    pairing = best.pairing
    poses = pairing.scan_from_model(best.pose) @ near_reflections(pairing.whole)
    return _if_as_good(pairing, best.pose, pairing.scan_from_model(poses))


def resized_model(best: Evidence) -> Evidence | None:
    """A library's model at the size that fits best, if that is another and fits closely."""
    if not best.pairing.of_model or best.pairing.is_guess:
        return None
    guessing = replace(best.pairing, is_guess=True)
    fit = fit_points(guessing, fit_closely(guessing, best.pose[None])[0])
    size, width = scale_of(fit.pose), best.pairing.model_width
    if abs(size - 1) < RESIZED or middle(np.abs(np.append(fit.heights, width))) > SHARP * width:
        return None
    return measure(replace(best.pairing, factor=size), fit.pose)


def stretched_scan(best: Evidence) -> Evidence | None:
    """The smaller scan under the stretch that fits best, if that is large and fits better."""
    pairing, level = best.pairing, best.pairing.fine_level
    affine = fit_affine(pairing, best.pose, best.shape.pivot, best.shape.lever)
    scale = scale_of(affine if pairing.is_guess else best.pose)
    left, factors, right = np.linalg.svd(affine[:3, :3] / scale)
    if np.abs(np.log(factors)).max() < _STRETCHED:
        return None
    points = pairing.small.informative_points(level, POINTS)
    heights = pairing.forward(np.array([best.pose, affine]), points, level).heights
    before, after = np.exp(-0.5 * (heights / _GAP) ** 2).sum(axis=1)
    if after < _BETTER * before:
        return None
    scan = pairing.small.stretched(right.T * factors @ right)
    other = replace(pairing, target=scan) if pairing.swapped else replace(pairing, source=scan)
    transform = pairing.converted(from_parts(scale * left @ right, affine[:3, 3]))
    return measure(other, fit_closely(other, other.converted(transform)[None])[0])


def _across_planes(best: Evidence) -> Floats:
    """The pose, mirrored across each dominant plane and between each two, and then shifted."""
    axes = dominant_axes(best.pairing)[1][:_AXES]
    if not len(axes):
        return np.empty((0, 4, 4))
    pairs = list(combinations(axes, 2))
    between = [first - second for first, second in pairs]
    along = [np.cross(first, second) for first, second in pairs[:1]]
    normals = normalised(np.array([*axes, *between, *along]))
    mirrors = np.eye(3) - 2 * normals[:, :, None] * normals[:, None]
    rotations = mirrors @ best.pose[:3, :3] / scale_of(best.pose)
    return with_translations(best.pairing, rotations)[:_FITTED]


def _if_as_good(pairing: Pairing, real: Floats, mirrored: Floats) -> Floats:
    if not len(mirrored):
        return mirrored
    poses = shortlist(pairing, mirrored, 1)
    own, *others = rough_scores(pairing, np.concatenate([real[None], poses]), ROUGH)
    return fit_closely(pairing, poses[np.greater(others, _AS_GOOD * own)])
