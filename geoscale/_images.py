"""Pictures, and the lists of values at the pixels of a mask."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates

from geoscale._types import Booleans, Floats, Integers


def image_of(mask: Booleans, values: NDArray[Any], outside: float = 0) -> NDArray[Any]:
    """(rows, cols, ...) with the values (n, ...) at the pixels of a mask."""
    image = np.full((*mask.shape, *values.shape[1:]), outside, values.dtype)
    image[mask] = values
    return image


def numbered(mask: Booleans) -> Integers:
    """(rows, cols) each pixel's place among those of a mask; −1 outside it."""
    return image_of(mask, np.arange(np.count_nonzero(mask)), -1)


def neighbour_pairs(mask: Booleans, step: int = 1) -> Integers:
    """(2, k) the places of a mask's pixels that lie `step` rows or columns apart."""
    index = numbered(mask)
    later = np.append(index[step:], index[:, step:])
    earlier = np.append(index[:-step], index[:, :-step])
    return np.array([later, earlier])[:, (later >= 0) & (earlier >= 0)]


def nearest_in(mask: Booleans) -> tuple[Integers, ...]:
    """The index that gives each pixel of an image the value of the nearest one in a mask."""
    return tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))


def interpolated(image: Floats, places: ArrayLike) -> Floats:
    """(..., channels) linearly, at coordinates (axes, ...). The image's border goes on outward."""
    channels = np.moveaxis(image, -1, 0)
    return np.stack([map_coordinates(c, places, order=1, mode="nearest") for c in channels], -1)


def smoothed_within(mask: Booleans, values: Floats, sigma: float) -> Floats:
    """Values (n, k) at the pixels of a mask, blurred by so many pixels among themselves."""
    image = image_of(mask, np.column_stack([values, np.ones(len(values))]))
    sums = gaussian_filter(image, sigma, axes=(0, 1))[mask]
    return sums[:, :-1] / sums[:, -1:]


def enlarged(image: NDArray[Any], step: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """An image of every `step`-th pixel at its full shape, with each value repeated."""
    rows = np.minimum(np.arange(shape[0]) // step, image.shape[0] - 1)
    cols = np.minimum(np.arange(shape[1]) // step, image.shape[1] - 1)
    return image[np.ix_(rows, cols)]


def filled(image: Floats, weights: Floats) -> Floats:
    """An image (rows, cols, k), taken from the pixels around as far as its weights are below 1."""
    if min(weights.shape) <= 2:
        around = np.tensordot(weights, image, 2) / (weights.sum() + 1e-300)
    else:
        sums = gaussian_filter(np.dstack([image * weights[..., None], weights]), 1.0, axes=(0, 1))
        sums = sums[::2, ::2]
        coarse = filled(
            sums[..., :-1] / (sums[..., -1:] + 1e-300), np.minimum(3 * sums[..., -1], 1)
        )
        around = interpolated(coarse, np.indices(weights.shape) / 2)
    return around + (image - around) * weights[..., None]
