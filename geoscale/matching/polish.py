"""The last ICP, on the measured points themselves."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel, spread
from geoscale._types import Floats
from geoscale.matching.icp import settle
from geoscale.matching.pairing import Pairing
from geoscale.matching.skin import Probes, Skin, contact, placed
from geoscale.surface.vectors import norm, put, row

#: Points of the smaller surface that are fitted. More would shrink an error that is already a
#: fiftieth of the noise, and far below any sensor's distortion.
_PROBES = 5000
#: Tukey's reach for 95 % efficiency is 4.685 σ, and σ is 1.483 times the median height.
_REACH = 4.685 * 1.483
_ROUNDS, _STEPS = 8, 2
#: A round that moves the points by less than this share of the reach is the last.
_SETTLED = 0.02


class Fit(NamedTuple):
    """A pose, and the points of contact under it in the larger surface's frame."""

    pose: Floats
    points: Floats
    normals: Floats
    heights: Floats


def polish(pairing: Pairing, pose: Floats) -> Fit:
    """Fit points of the smaller surface to all those of the larger, as tightly as noise allows."""
    skin = pairing.large.original_skin(pairing.large_rung(pairing.fine_rung))
    probes, widest = pairing.small.original_probes(_PROBES), pairing.spacing(pairing.fine_rung)
    fit, reach = _fit(pose, probes, skin, widest), widest
    for _ in range(_ROUNDS):
        if not len(fit.heights):
            break
        reach = float(np.clip(_REACH * np.median(np.abs(fit.heights)), 1e-6 * widest, widest))
        settled = settle(fit.pose[None], probes, skin, np.full(_STEPS, reach), pairing.scales)[0]
        change = (settled - fit.pose)[:3] @ np.vstack([probes.points[:16].T, np.ones(16)])
        fit = _fit(settled, probes, skin, widest)
        if np.abs(change).max() < _SETTLED * reach:
            break
    return _within(fit, reach)


def _fit(pose: Floats, probes: Probes, skin: Skin, reach: float) -> Fit:
    count = len(probes.points)
    fit = Fit(pose, np.empty((count, 3)), np.empty((count, 3)), np.empty(count))
    spread(_measure, count, probes, skin, fit, grain=2000)
    return _within(fit, reach)


def _within(fit: Fit, reach: float) -> Fit:
    near = np.flatnonzero(np.abs(fit.heights) <= reach)
    return Fit(fit.pose, *(values.take(near, axis=0) for values in fit[1:]))


@kernel
def _measure(start: int, stop: int, probes: Probes, skin: Skin, fit: Fit) -> None:
    for index in range(start, stop):
        point, normal = placed(fit.pose, 1.0 / norm(row(fit.pose, 0)), probes, index)
        sample, height, up = contact(skin, point, normal)
        put(fit.points, index, point)
        put(fit.normals, index, up)
        fit.heights[index] = height if sample >= 0 else np.inf
