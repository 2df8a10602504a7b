"""Poses from matched discs of texture, which are sought as descriptors of shape are."""

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.alignment.pairing import Pairing
from geoscale.features.described import Features
from geoscale.features.polar import BINS, RADIUS, RINGS, PolarGrids
from geoscale.features.search import Spectra, search, spectra_of
from geoscale.features.texture import Field, texture_at, texture_of
from geoscale.queries.nearest import FACING, nearest_samples

#: The search is made for normals. One contrast of texture stands for a tilt of this many radians.
_TILT = 0.3
#: The middle of each bin of a polar grid of radius 1, along its two axes.
_BINS = np.array(
    [
        ring / RINGS * np.array([np.cos(angle), np.sin(angle)])
        for ring in range(1, RINGS + 1)
        for angle in np.arange(6 * ring) * np.pi / (3 * ring)
    ]
)


def from_texture(pairing: Pairing, level: int, keypoints: Integers, places: int) -> Floats:
    """The best `places` on the smaller surface for some cells of the larger, the best first."""
    field, small, radius = pairing.field, pairing.small, RADIUS * pairing.sigma(level)
    cells = small.space.cells(level).samples

    def everywhere() -> Spectra:
        return _discs(small, field, level, np.arange(len(cells.areas)), radius / pairing.scale)

    searched = small.cached(("texture spectra", field, level), everywhere)
    searched = searched._replace(frames=searched.frames * pairing.scale)
    sought = _discs(pairing.large, field, pairing.large_level(level), np.unique(keypoints), radius)
    return search(sought, searched, cells, each=places).poses


def _discs(scan: Features, field: Field, level: int, cells: Integers, radius: float) -> Spectra:
    """The texture under a disc in the tangent plane of each of some cells."""
    smoothed, texture = scan.space.level(level), texture_of(scan, field, level)
    points, normals = smoothed.samples.points, smoothed.normals
    ups = normals[cells]
    across = np.cross(ups, smoothed.connection.tangents[cells])
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-300
    frames = np.stack([np.cross(across, ups), across, ups], axis=1)
    places = (points[cells, None] + radius * _BINS @ frames[:, :2]).reshape(-1, 3)
    ups, index = ups.repeat(BINS, axis=0), scan.index(level)
    under = nearest_samples(index, places, ups)
    offsets, their_ups = places - points.take(under, axis=0), normals.take(under, axis=0)
    heights = np.einsum("ij,ij->i", offsets, their_ups)
    covered = np.einsum("ij,ij->i", offsets, offsets) - heights**2 < index.spacing**2
    covered &= (under >= 0) & (np.einsum("ij,ij->i", ups, their_ups) > FACING)
    values = _TILT * texture_at(scan, field, level, under, places)
    bins = np.column_stack([values, texture.smoothness[under]]) * covered[:, None]
    return spectra_of(PolarGrids(points[cells], frames, bins.reshape(-1, BINS, 4).astype("f")))
