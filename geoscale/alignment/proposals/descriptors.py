"""Poses from matched descriptors. Each match is a whole pose.

Keypoints on the larger surface are sought around every cell of the smaller one, because corners
that are matched only to corners are lost whenever one scan misses them.
"""

import operator
from collections.abc import Sequence

import numpy as np

from geoscale._tables import rows_of
from geoscale._threads import parallel_map
from geoscale._types import Floats, Integers
from geoscale.alignment.pairing import Pairing
from geoscale.features.polar import RADIUS, mirror_images, sample_grids
from geoscale.features.search import DescriptorMatches, Spectra, search, spectra_of
from geoscale.queries.nearest import nearest_samples

#: The places kept for each keypoint. More than one, so that a symmetric shape shows its other
#: poses.
_PLACES = 3


def from_even_keypoints(
    pairing: Pairing, *, level: int, keypoints: int, most: int, mirrored: bool = False
) -> Floats:
    """Keypoints that are spread evenly, so many to each area the size of the smaller surface.

    A narrow overlap lies along the scans' borders, which have no corners.
    """
    level = descriptor_level(pairing, level)
    count = pairing.large_count(keypoints)
    cells = pairing.large.informative_points(pairing.large_level(level), count).indices
    return match_cells(pairing, level, cells, _PLACES, mirrored=mirrored).poses[:most]


def from_corners(pairing: Pairing, *, bands: Sequence[tuple[range, int]], most: int) -> Floats:
    """Corners, each with a descriptor as wide as its selected scale asks for.

    A band names some selected scales, as levels, and the level at which they are described. Each
    band has an equal share of the poses, since scores at different levels cannot be compared.
    """
    large, poses = pairing.large, []
    for scales, wanted in bands:
        level, cells = descriptor_level(pairing, wanted), [np.empty(0, int)]
        index = large.index(pairing.large_level(level))
        for own_level in map(pairing.large_level, scales):
            if 0 <= own_level <= large.space.finest:
                selection = large.selection(own_level)
                _, points, normals, *_ = rows_of(selection.peaks, selection.chosen)
                cells.append(nearest_samples(index, points, normals))
        matches = match_cells(pairing, level, np.concatenate(cells), _PLACES)
        poses.append(matches.poses[: most // len(bands)])
    return np.concatenate(poses)


def descriptor_level(pairing: Pairing, wanted: int) -> int:
    """The level nearest to the wanted one whose descriptors both surfaces can resolve."""
    return max(min(wanted, pairing.resolved_level - 2, pairing.fine_level), 0)


def match_cells(
    pairing: Pairing, level: int, cells: Integers, places: int, *, mirrored: bool = False
) -> DescriptorMatches:
    """The best places on the smaller surface for the descriptors of some cells of the larger."""

    def keypoints() -> Spectra:
        smoothed = pairing.large.space.smoothed(pairing.large_level(level))
        radius = RADIUS * pairing.sigma(level)
        grids = sample_grids(smoothed, np.unique(cells[cells >= 0]), radius)
        return spectra_of(mirror_images(grids) if mirrored else grids)

    searched, keys = parallel_map(operator.call, [lambda: pairing.small.spectra(level), keypoints])
    searched = searched._replace(frames=searched.frames * pairing.scale)
    return search(keys, searched, pairing.small.space.cells(level).samples, each=places)
