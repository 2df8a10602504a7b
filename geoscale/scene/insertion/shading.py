"""How well a light explains a frame: pixels that have one paint differ only by their irradiance."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.sparse import csr_array, diags_array

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.insertion.surroundings import Surroundings
from geoscale.scene.layouts.shell import FIRST_WALL, NOTHING

#: Pixels are taken so many of the mesh's steps apart.
_STRIDE = 2
#: Each is compared with those that lie so many strides further on.
_OFFSETS = 1, 2, 4, 8, 16
#: A pixel is at an outline if a depth beside it is nearer by this share.
_OUTLINE = 0.07
#: Over the frame's mean: the radiance below which a camera's noise rules.
_DARK = 0.02
#: Over the radiance that 70 % of the frame stays under: what is brighter is a source of light.
_BRIGHT = 5.0
#: The greatest difference in colour of two pixels that may have one paint, in logarithms.
_HUE = 0.3
#: Pixels of furniture are of one piece if they are within so many times their distance across.
_TOGETHER = 3.0
#: The misfit of two neighbours that is put down to the model, in logarithms. It grows as the fourth
#: root of their distance.
_TOLERANCE = 0.22
#: The weight of a pair that shows no step. Otherwise the large plain surfaces would decide, which
#: tell least.
_PLAIN = 0.15
#: The weight of a pair that lies across a crease.
_CREASE = 3.0
#: About how many pairs are kept.
_PAIRS = 6000
#: The rows and columns of the blocks of the picture in which they are grouped.
BLOCKS = 4, 5


class Shading:
    """An even sample of a frame's pixels, and pairs among them that may have one paint.

    `clipped` (rows, cols, 3) is where the true radiance may be higher.
    """

    def __init__(self, frame: Surroundings, clipped: Booleans) -> None:
        self.spacing, size = _STRIDE * frame.step, frame.step | 1
        depth = np.nan_to_num(frame.depth)
        is_sound = minimum_filter(depth, size) > (1 - _OUTLINE) * maximum_filter(depth, size)
        taken = (slice(frame.step // 2, None, self.spacing),) * 2
        is_taken = (is_sound & ~maximum_filter(clipped.any(axis=2), size))[taken]
        self.places = np.nonzero(is_taken if is_taken.any() else frame.is_seen[taken])
        self.pixels = tuple(self.spacing * each + frame.step // 2 for each in self.places)
        shown = gaussian_filter(frame.radiance, frame.step / 2, axes=(0, 1))[self.pixels]
        self.bright = _BRIGHT * float(np.quantile(shown.mean(axis=1), 0.7)) or 1.0
        #: (rows, cols) where a lamp may be, whose brightness the photograph does not show.
        self.is_blown = np.asarray(clipped.all(axis=2))
        #: The mean radiance, but for sources of light.
        self.mean = float(np.minimum(shown.mean(axis=1), self.bright).mean()) or 1.0
        self.dark = _DARK * self.mean
        #: (n, 3) the pixels' radiance. Like every irradiance here, it has `dark` added.
        self.shown = shown + self.dark
        self.is_source = shown.mean(axis=1) > 2 * self.bright

        first, second, apart = self._pairs(frame)
        is_crease = np.vecdot(*frame.normals[self.pixels][[first, second]]) < 0.7
        is_beside = (apart == 1) & ~is_crease
        #: (n, n) evens out the noise of values at the pixels, but not across creases.
        self.blur = _blur(first[is_beside], second[is_beside], len(shown))
        tolerances = _TOLERANCE * apart**0.25
        logs = np.log(self.shown.sum(axis=1))
        weights = np.where(np.abs(logs[first] - logs[second]) > tolerances / 2, 1, _PLAIN)
        weights *= np.where(is_crease, _CREASE, 1) / apart**0.3
        chances = np.minimum(_PAIRS * weights / (weights.sum() + 1e-300), 1)
        is_kept = np.random.default_rng(0).random(len(chances)) < chances
        self.first, self.second = first[is_kept], second[is_kept]
        self.weights = (weights / chances)[is_kept] / (weights.sum() + 1e-300)
        self.tolerances = tolerances[is_kept].astype(np.float32)
        cells = (p * n // size for p, n, size in zip(self.pixels, BLOCKS, depth.shape, strict=True))
        self.blocks = np.ravel_multi_index(tuple(cells), BLOCKS)[self.first]

    def _pairs(self, frame: Surroundings) -> tuple[Integers, Integers, Integers]:
        """Two pixels of the floor, of the walls or of one piece of furniture; and their offset."""
        count, (rows, cols) = len(self.shown), self.places
        numbers = np.full(np.max(self.places, axis=1) + 1 + max(_OFFSETS), -1)
        numbers[self.places] = np.arange(count)
        shifts = [each for k in _OFFSETS for each in ((0, k), (k, 0))]
        second = np.concatenate([numbers[rows + down, cols + across] for down, across in shifts])
        first = np.tile(np.arange(count), len(shifts))
        apart = np.repeat(_OFFSETS, 2 * count)
        kinds, points = np.minimum(frame.labels, FIRST_WALL)[self.pixels], frame.points[self.pixels]
        widths = apart * self.spacing / abs(frame.camera.matrix[0, 0]) * points[first, 2]
        is_near = np.linalg.norm(points[first] - points[second], axis=1) < _TOGETHER * widths
        is_kept = (kinds[first] == kinds[second]) & (is_near | (kinds[first] != NOTHING))
        is_kept &= np.ptp(np.log(self.shown[first] / self.shown[second]), axis=1) < _HUE
        is_kept &= (second >= 0) & ~self.is_source[first] & ~self.is_source[second]
        return first[is_kept], second[is_kept], apart[is_kept]

    def steps(self, values: Floats) -> Floats:
        """(pairs, ...) the differences of values (n, ...) at the pixels."""
        return values[self.first] - values[self.second]

    def misfits(self, albedos: Floats) -> Floats:
        """(blocks, k) for albedos (n, k). They sum to 1 if every step is put down to the paint."""
        squares = np.square(self.steps(np.log(albedos, dtype=np.float32)))
        squares /= squares + self.tolerances[:, None] ** 2
        count = len(self.first)
        places = self.blocks, np.arange(count)
        return csr_array((self.weights, places), (np.prod(BLOCKS), count), np.float32) @ squares


def _blur(first: Integers, second: Integers, count: int) -> csr_array:
    links = csr_array((np.full(len(first), 1 / 6), (first, second)), (count, count))
    return links + links.T + diags_array(1 - (links + links.T).sum(axis=1))
