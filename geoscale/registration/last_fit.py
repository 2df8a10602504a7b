"""The last fit of a pose, which can be made before the verdict on it is in."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.changes import marks_of
from geoscale.alignment.icp.refinement import Fit, fit_points
from geoscale.alignment.pairing import Pairing
from geoscale.features.preview import preview
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, normalised


class Fitted(NamedTuple):
    transform: Floats  #: target from source
    points: Floats  #: those that touch, in the target's frame
    normals: Floats
    rmse: float | None  #: of their heights, in the larger surface's units; None if there are none
    moved: float
    scans: tuple[Surface, Surface]

    @classmethod
    def of(cls, pairing: Pairing, fit: Fit) -> "Fitted":
        transform, points, normals = pairing.converted(fit.pose), fit.points, fit.normals
        if pairing.swapped:
            points, normals = apply(transform, points), normalised(normals @ transform[:3, :3].T)
        rmse = float(np.sqrt(np.mean(fit.heights**2))) if len(fit.heights) else None
        moved = marks_of(pairing, fit.pose).conflicting_share
        scans = preview(pairing.source), preview(pairing.target)
        return cls(transform, points, normals, rmse, moved, scans)


class LastFits:
    """Fits large-from-small poses, each only once."""

    def __init__(self) -> None:
        self._made: dict[tuple[Pairing, bytes, bool], Fitted] = {}

    def __call__(self, pairing: Pairing, pose: Floats, is_free: bool = False) -> Fitted:
        key = pairing, pose.tobytes(), is_free
        if key not in self._made:
            self._made[key] = Fitted.of(pairing, fit_points(pairing, pose, is_free=is_free))
        return self._made[key]
