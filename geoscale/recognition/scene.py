"""A scan in which objects are sought."""

import numpy as np

from geoscale._tables import rows_of
from geoscale._types import Booleans
from geoscale.features.described import Features
from geoscale.features.polar import RADIUS, sample_grids
from geoscale.features.search import Spectra, spectra_of
from geoscale.queries.nearest import even_points
from geoscale.scalespace.level import build_level
from geoscale.scalespace.peaks import find_peaks
from geoscale.surface.graph.samples import restricted

#: Besides the corners, one cell in so many is a keypoint.
_CELLS_PER_KEYPOINT = 4
#: The most keypoints, which bounds the time.
_MOST_KEYPOINTS = 6000
#: Keypoints whose descriptors are emptier than this would match anything.
_LEAST_COVERED = 0.2


class SceneFeatures(Features):
    is_scene = True

    @classmethod
    def of(cls, features: Features) -> "SceneFeatures":
        return cls(features.space, viewpoints=(features.viewpoint, None))

    def keypoints(self, level: int, sigma: float, searched: Booleans) -> Spectra | None:
        """Descriptors on the searched cells of a level, which take in no others."""
        if not searched.any():
            return None
        smoothed = build_level(restricted(self.space.cells(level), searched), sigma)
        count = min(1 + len(smoothed.seeds) // _CELLS_PER_KEYPOINT, _MOST_KEYPOINTS)
        corners = find_peaks(smoothed, self.space.floor(level)).cells[:_MOST_KEYPOINTS]
        grids = sample_grids(
            smoothed,
            np.union1d(corners, even_points(smoothed.samples, count).indices),
            RADIUS * sigma,
        )
        covered = grids.bins[..., 3].mean(axis=1) > _LEAST_COVERED
        return spectra_of(rows_of(grids, covered)) if covered.any() else None
