"""The descriptors of corners as plain arrays, for other people's matchers and solvers."""

from dataclasses import dataclass

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.features.polar import BINS, RADIUS, RING_SLICES, PolarGrids, sample_grids
from geoscale.queries.nearest import index_of, nearest_samples
from geoscale.scalespace.corners import Corners
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.transforms import normalised

#: Harmonics of a ring that go into a vector; higher ones are mostly sampling noise.
_HARMONICS = 4
#: In a scale-dependent vector, an octave of radius counts as much as this difference in shape,
#: which is the usual one between unrelated corners.
_OCTAVE = 0.7
#: The normal of every bin of a flat descriptor.
_FLAT = np.array([0, 0, 1], np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class Descriptors:
    """For each corner, the normals around it on a disc whose radius follows the corner's scale.

    A disc has rings at ¼, ½, ¾ and 1 times its radius, in geodesic distance, with 6, 12, 18 and 24
    bins that run anticlockwise from the frame's first axis.

    Attributes
    ----------
    points : (n, 3)
    frames : (n, 3, 3)
        Two tangent axes and the normal, as rows. The turn about the normal is arbitrary.
    radii : (n,)
    normals : (n, 60, 3)
        In each bin: along the radius, across it, and along the frame's normal.
    coverage : (n, 60)
        The share of each bin that was measured.
    unit : str or None
        The surface's.
    """

    points: Floats
    frames: Floats
    radii: Floats
    normals: Floats
    coverage: Floats
    unit: str | None = None

    @property
    def relief(self) -> Floats:
        """(n, 60, 3) the normals less that of a plane."""
        return self.normals - _FLAT

    @lazy
    def grids(self) -> PolarGrids:
        """The form in which they are compared."""
        bins = np.concatenate([self.relief, self.coverage[..., None]], axis=2, dtype=np.float32)
        return PolarGrids(self.points, self.frames, bins)

    def vectors(self, *, scale_invariant: bool = False) -> Floats:
        """(n, 49) or (n, 48): vectors that no turn changes, to be compared by Euclidean distance.

        They hold each ring's mean and the sizes of its first harmonics, scaled to unit length, and
        unless `scale_invariant` the logarithm of the radius. `match` tells corners apart better.
        """
        parts = []
        for ring in RING_SLICES:
            relief, coverage = self.relief[:, ring], self.coverage[:, ring, None]
            mean = (relief * coverage).sum(axis=1) / np.maximum(coverage.sum(axis=1), 1e-6)
            waves = np.fft.rfft((relief - mean[:, None]) * coverage, axis=1, norm="forward")
            parts += [mean, *np.sqrt(2) * np.abs(waves[:, 1:_HARMONICS]).swapaxes(0, 1)]
        shape = normalised(np.hstack(parts).astype(float))
        return shape if scale_invariant else np.column_stack([shape, _OCTAVE * np.log2(self.radii)])

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"<Descriptors of {len(self):,} corners>"


def describe_corners(space: ScaleSpace, corners: Corners) -> Descriptors:
    radii = RADIUS * corners.scales
    frames = np.empty((len(corners), 3, 3))
    bins = np.zeros((len(corners), BINS, 4), np.float32)
    # Cells finer than a corner's own put the disc's centre nearer to the corner.
    levels = np.array(
        [min(max(round(space.level_of(scale / 1.6)), 0), space.finest) for scale in corners.scales]
    )
    for level in np.unique(levels).tolist():
        own = np.flatnonzero(levels == level)
        cells = nearest_samples(
            index_of(space.cells(level)), corners.points[own], corners.normals[own]
        )
        grids = sample_grids(space.level(level), cells.clip(0), radii[own], corners.normals[own])
        frames[own], bins[own] = grids.frames, grids.bins * (cells >= 0)[:, None, None]
    return Descriptors(
        corners.points, frames, radii, bins[..., :3] + _FLAT, bins[..., 3], space.unit
    )
