"""Whether the joint fit of two scans needs a photometric term."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.texture import (
    photometry,
    texture_measurements,
    texture_support,
    textured_pairings,
)
from geoscale.alignment.icp.step import Photometry
from geoscale.alignment.pairing import ON_SURFACE, Pairing
from geoscale.features.described import Features

#: The shape's stiffness is judged this many levels above the fine cells.
_COARSER = 3
#: The points on which it is judged.
_POINTS = 250
#: The points of the photometric term.
_TEXTURED_POINTS = 1000
#: Shape holds a pose if this mean square of its weakest motion is along the normals.
_STIFF = 0.01


def holding_photometry(
    source: Features, target: Features, target_from_source: Floats
) -> Photometry | None:
    """The term that keeps a pose where its texture holds it; None if shape holds it, or neither."""
    for sides in textured_pairings(Pairing(source, target)):
        for side in sides[:1]:
            pose = side.converted(target_from_source)
            if _is_stiff(side, pose):
                return None
            if texture_support(texture_measurements(side, pose)) >= 1:
                return photometry(side, side.fine_level, _TEXTURED_POINTS, backward=side.swapped)
    return None


def _is_stiff(pairing: Pairing, pose: Floats) -> bool:
    """Whether the shape of the overlap resists every motion, judged quickly on coarse cells."""
    level = max(pairing.fine_level - _COARSER, 0)
    points = pairing.small.sample_points(level, _POINTS)
    on = np.abs(pairing.forward(pose, points, level).heights) < ON_SURFACE
    if np.count_nonzero(on) < 6:
        return False
    arms, normals = points.points[on] - points.points[on].mean(axis=0), points.normals[on]
    terms = np.hstack([np.cross(arms, normals) / (arms.std() * 3**0.5 + 1e-300), normals])
    return bool(np.linalg.eigvalsh(terms.T @ terms)[0] > _STIFF * len(terms))
