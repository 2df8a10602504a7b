"""Photographs from one viewpoint, read a few pixels at a time so that large sets fit in memory."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
_SAMPLED = 50_000
#: Added to a pixel's brightness, in units of the photographs' means, before errors are divided.
_DARK = 0.02
#: A value under this share of its pixel's brightness is in shadow.
_SHADOWED = 0.2
#: A tone curve is straight below this share of its pivot.
_TOE = 0.05
#: Values are read this many at a time.
_BATCH = 250_000
#: The weights that make grey of RGB.
GREY = np.full(3, 1 / 3, np.float32)


class Observations(NamedTuple):
    """Pixels in every photograph, in units of that photograph's exposure."""

    values: Floats  #: (n, photographs, 3) linear; NaN where there is none
    clipped: Booleans  #: (n, photographs, 3) where the value is only a lower bound
    places: Floats  #: (n, 3) from the point that the lamps' directions hold for, in widths
    #: (n, photographs) what errors are relative to: a value above the pixel's shadows.
    brightness: Floats

    @property
    def grey(self) -> Floats:
        """(n, photographs), and zero where there is no value."""
        return np.fmax(self.values @ GREY, 0)

    @property
    def in_shadow(self) -> Booleans:
        """(n, photographs) where a pixel is in an attached or a cast shadow."""
        grey = self.grey
        # A pixel that is seldom lit has a brightness that is itself a shadow's.
        brightest = np.minimum(grey.max(axis=1, keepdims=True), 1.0)
        return grey < _SHADOWED * np.maximum(self.brightness, brightest)


class ToneCurve(NamedTuple):
    """What is left of a camera's curve once sRGB's is undone.

    The light of a value v is v (v / pivot + toe)^(gamma − 1) exp(shoulder (v − pivot)).
    """

    gamma: float = 1.0
    shoulder: float = 0.0
    pivot: float = 1.0

    @property
    def is_linear(self) -> bool:
        return self.gamma == 1 and self.shoulder == 0

    def light_of(self, values: Floats) -> Floats:
        return values if self.is_linear else values * self._factors(values)

    def values_of(self, light: Floats) -> Floats:
        if self.is_linear:
            return light
        levels = np.linspace(0, 1, 1024) ** 2
        lights = np.maximum.accumulate(self.light_of(levels))
        return np.interp(light, lights, levels) * np.maximum(light / lights[-1], 1)

    def undone(self, seen: Observations, exposures: Floats) -> Observations:
        """Errors grow with the curve's slope, or a flatter curve would always seem to fit."""
        if self.is_linear:
            return seen
        scales = exposures.astype(np.float32)
        values = seen.values * self._factors(seen.values * scales[:, None].repeat(3, axis=1))
        grey = seen.grey * scales
        rises = 1 + (self.gamma - 1) * grey / (grey + _TOE * self.pivot) + self.shoulder * grey
        slopes = self._factors(grey) * np.maximum(rises, 0.05)
        return seen._replace(values=values, brightness=seen.brightness * slopes)

    def _factors(self, values: Floats) -> Floats:
        logs = np.log(values / self.pivot + _TOE)
        return np.exp((self.gamma - 1) * logs + self.shoulder * (values - self.pivot))


class Stack:
    """The photographs as they were given, and the pixels that are to be solved.

    Attributes
    ----------
    mask : (rows, cols) bool
    exposures : (photographs,)
        Each photograph's mean within the mask.
    is_encoded : bool
        Whether they are 8-bit, and so may have a tone curve.
    depths : (rows / step, cols / step), and step
        The surface's depth in pixels, on a sparser grid. It is flat until it is set.
    """

    def __init__(
        self, photos: Sequence[ArrayLike], mask: ArrayLike | None, origin: ArrayLike | None = None
    ) -> None:
        if not _FEWEST_PHOTOGRAPHS <= len(photos) <= _MOST_PHOTOGRAPHS:
            raise InputError(
                f"give {_FEWEST_PHOTOGRAPHS} to {_MOST_PHOTOGRAPHS} photographs, not {len(photos)}"
            )
        pictures = [as_rgb(photo) for photo in photos]
        shape = pictures[0].shape[:2]
        for number, photo in enumerate(pictures, 1):
            if photo.shape[:2] != shape:
                raise InputError(
                    f"photograph {number} has {photo.shape[0]} × {photo.shape[1]} pixels, "
                    f"but the first {shape[0]} × {shape[1]}"
                )
        inside = np.ones(shape, bool) if mask is None else as_floats(mask, "mask", shape) != 0
        if not inside.any():
            raise InputError("the mask is empty")
        self._photos = [photo.reshape(-1, 3) for photo in pictures]
        self.is_encoded = all(photo.dtype == np.uint8 for photo in pictures)
        middle = (np.array(shape) - 1) / 2
        self._origin = middle if origin is None else as_floats(origin, "origin", (2,))
        self.depths: tuple[Floats, int] = np.zeros((1, 1)), max(shape)
        self.exposures = np.empty(len(photos))
        self._whites = np.empty((len(photos), 3), np.float32)
        thinned = np.flatnonzero(inside)[:: 1 + inside.sum() // _SAMPLED]
        times_lit = np.zeros(shape, np.int16)
        for index, photo in enumerate(self._photos):
            values = np.fmax(self.values_of(index, thinned), 0)
            self.exposures[index] = values.mean(dtype=float)
            clipped = linear(photo[thinned][None]).clipped[0]
            self._whites[index] = np.min(values, axis=0, where=clipped, initial=np.inf)
            least = _VISIBLE * np.quantile(values @ GREY, 0.9) if mask is None else 0.0
            times_lit += (_linearised(photo) @ GREY > least).reshape(shape)
        self.mask: Booleans = inside & (times_lit >= (3 if mask is None else 1))
        if np.count_nonzero(self.exposures) < min(len(photos), _FEWEST_PHOTOGRAPHS + 1):
            raise InputError(f"photograph {self.exposures.argmin() + 1} is black")
        if self.mask.sum() < _FEWEST_PIXELS:
            raise InputError(f"only {self.mask.sum()} pixels are lit; {_FEWEST_PIXELS} must be")

    def __len__(self) -> int:
        return len(self._photos)

    def keep(self, photos: Booleans) -> None:
        """Forget the other photographs."""
        self._photos = [photo for photo, kept in zip(self._photos, photos, strict=True) if kept]
        self.exposures = self.exposures[photos]
        self._whites = self._whites[photos]

    def values_of(self, photo: int, pixels: Integers) -> Floats:
        """(n, 3) one photograph's linear values, for pixels by their flat index."""
        return _linearised(self._photos[photo].take(pixels, axis=0))

    def places_of(self, pixels: Integers) -> Floats:
        """(n, 3) from the origin, in units of the picture's longer side."""
        rows, cols = np.divmod(pixels, self.mask.shape[1])
        depths, step = self.depths
        places = cols - self._origin[1], rows - self._origin[0], depths[rows // step, cols // step]
        return np.column_stack(places) / max(self.mask.shape)

    def at(self, pixels: Integers) -> Observations:
        values = np.stack([self.values_of(photo, pixels) for photo in range(len(self))], axis=1)
        clipped = values >= self._whites
        values /= self.exposures[:, None].astype(np.float32).repeat(3, axis=1)
        ordered = np.sort(np.fmax(values @ GREY, 0), axis=1)
        brightness = ordered[:, int(0.7 * (len(self) - 1) + 0.5), None] + np.float32(_DARK)
        brightness = brightness.repeat(len(self), axis=1)
        return Observations(values, clipped, self.places_of(pixels), brightness)

    def sample(self, count: int) -> Integers:
        """The flat indices of up to `count` random pixels of the mask."""
        pixels = np.flatnonzero(self.mask)
        return np.random.default_rng(0).choice(pixels, min(count, len(pixels)), replace=False)

    def batches(self, count: int) -> list[slice]:
        """Runs of so many pixels, each few enough to be read at once."""
        size = _BATCH // len(self)
        return [slice(start, start + size) for start in range(0, count, size)]

    def grid(self, most: int) -> tuple[Integers, Booleans, int]:
        """About `most` pixels or fewer on a sparser grid: flat indices, their mask, its step."""
        step = int(np.ceil(np.sqrt(self.mask.sum() / most)))
        while not self.mask[::step, ::step].any():
            step -= 1
        small = self.mask[::step, ::step]
        places = step * np.array(np.nonzero(small))
        return np.ravel_multi_index(tuple(places), self.mask.shape), small, step


def _linearised(stored: NDArray[Any]) -> Floats:
    """In single precision. An infinite value is none."""
    if stored.dtype.kind == "u":
        return _levels(stored.dtype).take(stored)
    values = np.maximum(stored, 0, dtype=np.float32)
    values[values == np.inf] = np.nan
    return values


@cache
def _levels(kind: np.dtype[Any]) -> Floats:
    """The linear value of each whole number."""
    numbers = np.arange(np.iinfo(kind).max + 1).astype(kind)
    return linear(numbers[None]).values[0, :, 0].astype(np.float32)
