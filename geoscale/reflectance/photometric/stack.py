"""Photographs from one viewpoint, read a few pixels at a time so that large sets fit in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.io.photos import as_rgb, linear
from geoscale.surface.checks import as_floats

#: The fewest photographs, which fix a normal and an albedo.
_FEWEST_PHOTOGRAPHS = 3
#: The most photographs of one call.
_MOST_PHOTOGRAPHS = 500
#: The fewest pixels that are lit.
_FEWEST_PIXELS = 50
#: Without a mask, a pixel is kept if three photographs show it above this share of their white.
_VISIBLE = 0.02
#: Photographs are thinned to about this many pixels for their exposure.
_SAMPLED = 100_000


class Observations(NamedTuple):
    """Pixels in every photograph, in units of that photograph's exposure."""

    values: Floats  #: (n, photographs, 3) linear; NaN where there is none
    clipped: Booleans  #: (n, photographs, 3) where the value is only a lower bound


class Stack:
    """The photographs as they were given, and the pixels that are to be solved.

    Attributes
    ----------
    mask : (rows, cols) bool
    exposures : (photographs,)
        Each photograph's mean within the mask.
    """

    def __init__(self, photos: Sequence[ArrayLike], mask: ArrayLike | None) -> None:
        if not _FEWEST_PHOTOGRAPHS <= len(photos) <= _MOST_PHOTOGRAPHS:
            raise InputError(
                f"give {_FEWEST_PHOTOGRAPHS} to {_MOST_PHOTOGRAPHS} photographs, not {len(photos)}"
            )
        self._photos = [as_rgb(photo) for photo in photos]
        shape = self._photos[0].shape[:2]
        for number, photo in enumerate(self._photos, 1):
            if photo.shape[:2] != shape:
                raise InputError(
                    f"photograph {number} has {photo.shape[0]} × {photo.shape[1]} pixels, "
                    f"but the first {shape[0]} × {shape[1]}"
                )
        inside = np.ones(shape, bool) if mask is None else as_floats(mask, "mask", shape) != 0
        if not inside.any():
            raise InputError("the mask is empty")
        self.exposures = np.empty(len(photos))
        self._whites = np.empty((len(photos), 3))
        times_lit = np.zeros(shape, np.int16)
        for index, photo in enumerate(self._photos):
            values, clipped = linear(photo)
            values = np.maximum(np.nan_to_num(values), 0)
            self.exposures[index] = values[inside].mean()
            if not self.exposures[index]:
                raise InputError(f"photograph {index + 1} is black")
            self._whites[index] = np.min(values, axis=(0, 1), where=clipped, initial=np.inf)
            grey = values.sum(axis=2)
            white = np.quantile(grey[inside][:: 1 + inside.sum() // _SAMPLED], 0.9)
            times_lit += grey > (_VISIBLE * white if mask is None else 0.0)
        self.mask: Booleans = inside & (times_lit >= (3 if mask is None else 1))
        if self.mask.sum() < _FEWEST_PIXELS:
            raise InputError(f"only {self.mask.sum()} pixels are lit; {_FEWEST_PIXELS} must be")

    def __len__(self) -> int:
        return len(self._photos)

    def values_of(self, photo: int, pixels: Integers) -> Floats:
        """(n, 3) one photograph's linear values, for pixels by their flat index."""
        stored = self._photos[photo][np.divmod(pixels, self.mask.shape[1])]
        return np.maximum(linear(stored[None]).values[0], 0)

    def at(self, pixels: Integers) -> Observations:
        values = np.stack([self.values_of(photo, pixels) for photo in range(len(self))], axis=1)
        return Observations(values / self.exposures[:, None], values >= self._whites)

    def sample(self, count: int) -> Integers:
        """The flat indices of up to `count` random pixels of the mask."""
        pixels = np.flatnonzero(self.mask)
        return np.random.default_rng(0).choice(pixels, min(count, len(pixels)), replace=False)
