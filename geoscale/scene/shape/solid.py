"""A model as voxels: its pieces, its holes, and how thin and how empty it is."""

import numpy as np
from scipy import fft, ndimage
from skimage.measure import euler_number

from geoscale._types import Floats, Integers
from geoscale.surface.graph.samples import Samples

#: The most voxels along the longest side.
_VOXELS = 80
#: The least width of a voxel, in sample spacings.
_PER_SPACING = 1.5
#: Over the longest side: a part is thin if it cannot hold a ball of this diameter.
_THIN = 0.07
#: A piece with less than this share of the surface is a speck.
_SPECK = 0.002
#: The empty voxels around the model.
_PADDING = 6
#: Voxels are neighbours even if only their corners touch.
_CORNERS = np.ones((3, 3, 3), bool)


class Solid:
    """What some samples enclose. Overlapping parts are one, and small gaps in them do not leak."""

    def __init__(self, samples: Samples, spacing: float, axes: Floats) -> None:
        places = (samples.points - samples.points[0]) @ axes.T
        self.size = float(np.ptp(places, axis=0).max())
        self.voxel = max(self.size / _VOXELS, _PER_SPACING * spacing)
        cells = np.round((places - places.min(axis=0)) / self.voxel).astype(int) + _PADDING
        shape = tuple(fft.next_fast_len(each + _PADDING + 1, True) for each in cells.max(axis=0))
        self.cells, self.areas = tuple(cells.T), samples.areas
        self.fill = _winding(self.cells, shape, samples.areas[:, None] * samples.normals @ axes.T)
        self.fill /= self.voxel**2
        self.inside = self.fill > 0.5
        self.inside[self.cells] = True
        self.inside = ndimage.binary_fill_holes(self.inside)

    @property
    def volume(self) -> float:
        return float(self.fill.clip(None, 1)[self.inside].sum().clip(0)) * self.voxel**3

    def pieces_and_holes(self) -> tuple[int, int]:
        """Without cavities, the Euler number is that of the pieces less that of the holes."""
        labels = ndimage.label(self.inside, _CORNERS)[0]
        is_kept = (
            np.bincount(labels[self.cells], self.areas, labels.max() + 1)
            > _SPECK * self.areas.sum()
        )
        # Closing stops the pinholes that sampling leaves in a thin wall.
        closed = ndimage.binary_fill_holes(ndimage.binary_closing(is_kept[labels], _CORNERS))
        return int(is_kept.sum()), ndimage.label(closed, _CORNERS)[1] - euler_number(closed, 3)

    def thin_reach(self) -> float:
        """Over its size, how far it reaches from the nearest thick part; 1 if it has none."""
        # A voxel on the surface is half a voxel deep, and the transform gives it 1.
        radius = _THIN / 2 * self.size / self.voxel
        is_shallow = ndimage.distance_transform_edt(self.inside) < radius + 1
        if is_shallow.all():
            return 1.0
        furthest = np.quantile(ndimage.distance_transform_edt(is_shallow)[self.cells], 0.9995)
        return float(furthest - radius) * self.voxel / self.size


def _winding(cells: tuple[Integers, ...], shape: tuple[int, ...], vector_areas: Floats) -> Floats:
    """The field χ whose gradient is the surface's inward vector area: ∇²χ = −∇ · N."""
    waves = [2 * np.pi * fft.fftfreq(each) for each in shape]
    waves[2] = 2 * np.pi * fft.rfftfreq(shape[2])
    places, total, laplacian = np.ravel_multi_index(cells, shape), 0j, 1e-30
    for wave, parts in zip(np.ix_(*waves), vector_areas.T, strict=True):
        density = np.bincount(places, parts, np.prod(shape)).reshape(shape)
        total = total + 1j * np.sin(wave) * fft.rfftn(density)
        laplacian = laplacian + 2 - 2 * np.cos(wave)
    field = fft.irfftn(total / np.maximum(laplacian, 1e-30), shape)
    return field - field[0].mean()
