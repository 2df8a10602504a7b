"""ICP over affine maps, which shows the stretch that makes a look-alike of a surface."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.pairing import FINE_LEVEL, Pairing
from geoscale.surface.transforms import apply, from_parts

#: For each step, the level of the cells and the width of the Geman–McClure loss in fine cells.
_STEPS = (6, 4.0), (6, 3.0), (7, 2.0), (7, 1.5), *((FINE_LEVEL, w) for w in (1, 0.7, 0.7, 0.5))
#: The points of each step.
POINTS = 800
#: Keeps a stretch that the overlap cannot show from being fitted to its noise.
_DAMPING = 0.002


def affine_terms(arms: Floats, normals: Floats) -> Floats:
    """(n, 12) how each entry of an affine map moves some points along their normals.

    The first nine are of the linear part, column by column, and the last three of the shift.
    """
    return np.hstack([(arms[:, :, None] * normals[:, None]).reshape(-1, 9), normals])


def damped_solution(terms: Floats, values: Floats, damping: float) -> Floats:
    """The x that minimises |terms x − values|² + damping |x|²."""
    return np.linalg.solve(terms.T @ terms + damping * np.eye(terms.shape[1]), values @ terms)


def fit_affine(pairing: Pairing, pose: Floats, pivot: Floats, lever: float) -> Floats:
    """The large-from-small map that a fitted pose settles into.

    `pivot` and `lever` are the middle and the radius of the overlap.
    """
    for wanted, width in _STEPS:
        level = min(wanted, pairing.fine_level)
        points = pairing.small.informative_points(level, POINTS)
        found = pairing.forward(pose, points, level)
        met = np.flatnonzero(np.isfinite(found.heights))
        if not len(met):
            break
        others = pairing.large.space.cells(pairing.large_level(level)).samples
        arms = (apply(pose, points.points[met]) - pivot) / lever
        heights = found.heights[met].astype(float)
        roots = 1 / (1 + (heights / width) ** 2)
        terms = roots[:, None] * affine_terms(arms, others.normals[found.nearest[met]])
        step = damped_solution(terms, -pairing.unit * roots * heights, _DAMPING * roots @ roots)
        linear = step[:9].reshape(3, 3).T / lever
        pose = from_parts(np.eye(3) + linear, step[9:] - linear @ pivot) @ pose
    return pose
