"""A photograph as a reflectance map: the radiance at each normal, as under distant light."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from geoscale._images import image_of, numbered
from geoscale._tables import rows_of, sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.io.photos import linear
from geoscale.reflectance.rendering.pictures import facing
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: Normals more than 80° from the view (this cosine) lie on outlines, where pixels are mixed.
_FACING = 0.17
#: The fewest pixels that face the camera.
_FEWEST = 100
#: More pixels than this are thinned.
_MOST = 300_000
#: The normals must fall in this many of a ball's 800 cells. A box's fill three.
_FEWEST_WAYS = 40
#: The widths, in pixels, by which noisy normals may be smoothed.
_SMOOTHINGS = 0.8, 1.5, 3.0
#: A pixel with less than this share of the median of those with its normal lies in a cast shadow.
_SHADOW = 0.6


class Pixels(NamedTuple):
    """Pixels, or the means of those with like normals."""

    normals: Floats  #: (n, 3)
    values: Floats  #: (n, 3) linear
    clipped: Floats  #: (n, 3) the share of them whose value is only a lower bound
    weights: Floats  #: (n,) from 0 to 1


class Photo(NamedTuple):
    shape: NormalMap
    values: Floats  #: (rows, cols, 3) linear, and zero outside the mask
    used: Booleans  #: (rows, cols)
    pixels: Pixels  #: those that are used
    clipped: Booleans  #: (rows, cols, 3)
    is_rough: bool = False  #: its normals are only a prior
    #: (k, 3) the normals of the highlights that were found in it, times their powers
    mirrors: Floats = np.empty((0, 3))

    def within(self, mask: Booleans) -> "Photo":
        """The photograph with only the pixels of a mask used."""
        return self._replace(used=self.used & mask, pixels=rows_of(self.pixels, mask[self.used]))

    def with_changes(self, changes: Floats) -> "Photo":
        """With (rows, cols, 3) added to its normals."""
        normals = image_of(self.shape.mask, facing((self.shape.normals + changes)[self.shape.mask]))
        shape = NormalMap(normals, "opencv", confidence=self.shape.confidence)
        return self._replace(shape=shape, pixels=self.pixels._replace(normals=normals[self.used]))

    def coarse(self, across: int) -> "tuple[Photo, int]":
        """Every so many rows and columns, so that about across² pixels are left; and that step."""
        step = max(round(np.sqrt(len(self.pixels.weights)) / across), 1)
        grid = np.zeros(self.used.shape, bool)
        grid[::step, ::step] = True
        pixels = rows_of(self.pixels, grid[self.used])
        kept = np.s_[::step, ::step]
        return self._replace(
            values=self.values[kept],
            used=self.used[kept],
            pixels=pixels,
            clipped=self.clipped[kept],
        ), step


def photo_of(image: ArrayLike, shape: NormalMap) -> Photo:
    return photo_from(*linear(image), shape)


def check_sizes(values: Floats, shape: NormalMap) -> None:
    if values.shape[:2] != shape.mask.shape:
        sizes = (*values.shape[:2], *shape.mask.shape)
        raise InputError(
            "the photograph has {} × {} pixels, but the normals {} × {}".format(*sizes)
        )


def photo_from(values: Floats, clipped: Booleans, shape: NormalMap) -> Photo:
    check_sizes(values, shape)
    weights = np.ones(shape.mask.shape) if shape.confidence is None else shape.confidence
    measured = shape.mask & np.isfinite(values).all(axis=2)
    values = np.where(measured[..., None], np.maximum(values, 0), 0)
    used = measured & (shape.normals[..., 2] < -_FACING) & (weights > 0)
    if used.sum() < _FEWEST:
        raise InputError(
            f"only {used.sum()} pixels have a value and face the camera; {_FEWEST} must"
        )
    if len(np.unique(cells_of(shape.normals[used][:: 1 + used.sum() // _MOST], 32))) < _FEWEST_WAYS:
        raise InputError("the object faces too few directions to show its material or its light")
    if not values[used].any():
        raise InputError("the object is black in the photograph")
    if clipped[used].mean() > 0.9:
        raise InputError("the object is overexposed in the photograph")
    pixels = Pixels(
        shape.normals[used],
        values[used],
        clipped[used].astype(np.float32),
        weights[used] / weights[used].max(),
    )
    return Photo(shape, values, used, _smoothed(pixels, shape, used), clipped)


def _smoothed(pixels: Pixels, shape: NormalMap, used: Booleans) -> Pixels:
    """Smooth the normals for as long as that makes pixels of one normal more alike."""
    best, least, normals = pixels, scatter(pixels), shape.normals.astype(np.float32)
    for width in _SMOOTHINGS:
        smoothed = normalised(gaussian_filter(normals, width, axes=(0, 1))[used].astype(float))
        if (own := scatter(tried := pixels._replace(normals=smoothed))) > 0.97 * least:
            break
        best, least = tried, own
    return best


def scatter(pixels: Pixels) -> float:
    """The mean difference in ln brightness between a pixel and all those with its normal."""
    few = thinned(pixels)
    logs = np.log(few.values.sum(axis=1) + 0.03 * few.values.mean())
    cells = cells_of(few.normals, int(np.clip(np.sqrt(len(logs) / 6), 4, 48)))
    return float(
        np.abs(logs - (np.bincount(cells, logs) / (np.bincount(cells) + 1e-9))[cells]).mean()
    )


def thinned(pixels: Pixels, most: int = _MOST) -> Pixels:
    count = len(pixels.weights)
    return (
        pixels
        if count <= most
        else rows_of(pixels, np.random.default_rng(0).random(count) < most / count)
    )


def cells_of(normals: Floats, across: int) -> Integers:
    """Each normal's pixel in the picture of a ball."""
    x, y = ((normals[:, :2].T + 1) * across / 2).astype(int).clip(0, across - 1)
    return y * across + x


def binned(pixels: Pixels, across: int = 44) -> Pixels:
    """Means, so that a small highlight keeps its power, of the pixels that lie in no shadow."""
    pixels = thinned(pixels)
    cells = np.unique(cells_of(pixels.normals, across), return_inverse=True)[1]
    brightness = pixels.values.sum(axis=1)
    counts = np.bincount(cells)
    medians = brightness[np.lexsort((brightness, cells))][np.cumsum(counts) - (counts + 1) // 2]
    weights = pixels.weights * (brightness >= _SHADOW * medians[cells])
    columns = np.column_stack([*pixels[:3], pixels.weights, np.ones(len(cells))])
    sums = sums_by(cells, columns * weights[:, None])
    means = sums / sums[:, -1:]
    # Errors of the model are shared by a bin's pixels, so many of them are worth only a few.
    trust = means[:, 9] * counts / (counts + 0.25 * np.median(counts))
    return Pixels(normalised(means[:, :3]), means[:, 3:6], means[:, 6:9], trust / trust.mean())


def paired(photo: Photo, reach: float, count: int) -> Pixels:
    """Pairs of pixels, one after the other, that lie within about `reach` of the object's width."""
    random, places = np.random.default_rng(0), np.argwhere(photo.used)
    index = numbered(photo.used)
    first = random.integers(len(places), size=count)
    moved = places[first] + random.normal(0, max(reach * np.sqrt(len(places)), 1.0), (count, 2))
    second = index[tuple(moved.round().astype(int).clip(0, np.array(index.shape) - 1).T)]
    return rows_of(
        photo.pixels, np.column_stack([first, second])[(second >= 0) & (second != first)].ravel()
    )
