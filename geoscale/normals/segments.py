"""The straight edges in a photograph, after Burns, Hanson and Riseman (1986).

Edge pixels whose gradients point the same way are joined, and a line is fitted to each group.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates
from skimage.measure import label

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.surface.camera import unproject
from geoscale.surface.transforms import normalised

#: Larger photographs are shrunk to this many pixels along their longer side.
_LONGEST = 800
#: The blur before gradients are taken, in pixels.
_BLUR = 1.0
#: The shortest segment, in pixels.
_SHORTEST = 15
#: The greatest RMS distance of a segment's pixels from it.
_STRAIGHT = 0.5
#: The faintest edge, in grey levels of 255 a pixel.
_FAINTEST = 1.5
#: Gradients are sorted into so many sectors, twice, with the second set turned by half a sector.
_SECTORS = 8
#: A segment within this share of the picture's size from one side may be a border round it.
_BORDER = 0.02


def find_segments(photo: NDArray[np.uint8]) -> Floats:
    """(k, 2, 2) the column and row of both ends of each straight edge."""
    image = Image.fromarray(photo).convert("F")
    image.thumbnail((_LONGEST, _LONGEST), Image.Resampling.BILINEAR)
    pixels, places, angles = _edge_pixels(np.asarray(image))
    if not len(places):
        return np.zeros((0, 2, 2))
    groupings = []
    for offset in (0.0, 0.5):
        sectors = np.zeros(image.size[::-1], np.int32)
        sectors[pixels] = 1 + np.floor(angles * _SECTORS / (2 * np.pi) + offset) % _SECTORS
        groupings.append(label(sectors, connectivity=2)[pixels] - 1)
    # A pixel votes for the larger of its two groups, and a group needs most of its pixels' votes.
    votes = np.argmax([np.bincount(groups)[groups] for groups in groupings], axis=0)
    ends = np.vstack([_fitted(places, each, votes == k) for k, each in enumerate(groupings)])
    shares = (ends + 0.5) / image.size
    is_border = (shares < _BORDER).all(axis=1) | (shares > 1 - _BORDER).all(axis=1)
    return shares[~np.any(is_border, axis=1)] * photo.shape[1::-1] - 0.5


def end_rays(segments: Floats, camera: Floats) -> Floats:
    """(k, 2, 3) the unit rays through both ends of each."""
    cols, rows = np.moveaxis(segments, -1, 0)
    return normalised(unproject(np.ones(rows.shape), rows, cols, camera))


def _edge_pixels(grey: Floats) -> tuple[tuple[Integers, ...], Floats, Floats]:
    """Where the gradient peaks: the pixels, the peaks' columns and rows, and its angles."""
    down, across = (gaussian_filter(grey, _BLUR, order) for order in ((1, 0), (0, 1)))
    strength = np.hypot(down, across)
    strong = np.nonzero(strength > _FAINTEST)
    here = strength[strong]
    steps = np.stack([down[strong], across[strong]]) / here
    before, after = (map_coordinates(strength, strong + k * steps, order=1) for k in (-1, 1))
    peaks = (here > before) & (here >= after)
    before, here, after, steps = before[peaks], here[peaks], after[peaks], steps[:, peaks]
    pixels = tuple(each[peaks] for each in strong)
    places = pixels + steps * (after - before) / (2 * (2 * here - before - after))
    return pixels, places[::-1].T, np.arctan2(*steps)


def _fitted(places: Floats, groups: Integers, votes: Floats) -> Floats:
    """The ends of the groups that are long and straight, and have most of their votes."""
    counts = np.bincount(groups)
    centres = sums_by(groups, places) / counts[:, None]
    arms = places - centres[groups]
    moments = sums_by(groups, (arms[:, :, None] * arms[:, None]).reshape(-1, 4)) / counts[:, None]
    kept = (counts > _SHORTEST / 2) & (np.bincount(groups, votes) > counts / 2)
    variances, directions = np.linalg.eigh(moments[kept].reshape(-1, 2, 2))
    lengths = np.sqrt(12 * variances[:, 1])
    halves = directions[..., 1] * lengths[:, None] / 2
    ends = np.stack([centres[kept] - halves, centres[kept] + halves], axis=1)
    return ends[(lengths > _SHORTEST) & (variances[:, 0] < _STRAIGHT**2)]
