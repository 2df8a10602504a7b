"""How much better a model would fit a frame if it could be resized or stretched.

A sensor's error is mostly rough, and no such warp removes it. A look-alike's misfit is smooth.
"""

from math import log

import numpy as np

from geoscale.alignment.evidence.image.outline import OutlineFit
from geoscale.alignment.evidence.image.overlay import Overlay
from geoscale.alignment.icp.affine import affine_terms, damped_solution

#: Keeps a warp that the surface cannot show from being fitted to its noise.
_DAMPING = 3e-4
#: Gaps below this share of the model's width are not worth explaining.
_FINEST = 1e-4
#: The same for the offsets of an edge, in pixels.
_FINEST_EDGE = 0.4
#: The 12 terms of an affine map that each of a rigid motion's 6 is made of: 3 turns, 3 shifts.
_RIGID = np.zeros((12, 6))
_RIGID[:9, :3] = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9).T
_RIGID[9:, 3:] = np.eye(3)
#: The same for a growth.
_GROWTH = np.r_[np.eye(3).ravel(), 0, 0, 0]


def warp_measurements(overlay: Overlay, outline: OutlineFit, pixel: float) -> dict[str, float]:
    """A `pixel` is as a share of the model's width."""
    (arms, normals, gaps), is_found = overlay.patch, np.isfinite(outline.offsets)
    surface = affine_terms(arms, normals) / len(gaps) ** 0.5
    heights = -gaps / len(gaps) ** 0.5
    warp = damped_solution(surface, heights, _DAMPING)
    linear = warp[:9].reshape(3, 3)
    similarity = np.column_stack([_RIGID, _GROWTH])

    weight = max(len(is_found), 1) ** -0.5
    edge_arms = (outline.edges.points[is_found] - overlay.centre) / overlay.width
    edge = weight * affine_terms(edge_arms, outline.edges.across[is_found])
    both = np.vstack([surface, edge]) @ similarity
    looseness = np.linalg.inv(both.T @ both + 1e-4 * np.eye(7))[6, 6]

    # The edges are weighed against the surface by their errors, and may all be off by one amount.
    firmer = pixel / (overlay.gap + pixel / 10)
    terms = np.vstack([firmer * surface, edge])
    values = np.r_[firmer * heights, weight * outline.offsets[is_found]]
    bias = np.r_[np.zeros(len(gaps)), np.full(len(edge), weight)]
    misfits = []
    for own in (np.column_stack([terms @ _RIGID, bias]), np.column_stack([terms, bias])):
        left = (values - own @ damped_solution(own, values, _DAMPING))[len(gaps) :]
        misfits.append(left @ left + (_FINEST_EDGE * pixel) ** 2)
    left = heights - surface @ warp
    return {
        "growth": log(abs(damped_solution(surface @ similarity, heights, 3 * _DAMPING)[6]) + 0.01),
        "strain": log(np.linalg.norm(linear + linear.T) / 2 + 0.005),
        "warp_gain": log((heights @ heights + _FINEST**2) / (left @ left + _FINEST**2)),
        "edge_warp_gain": log(misfits[0] / misfits[1]),
        "size_firmness": log(1 / looseness + 0.001),
    }
