"""A prediction of normals, and the photographs that predictors take."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.images import read_image
from geoscale.io.photos import as_rgb, displayed, linear, read_photo, white_of
from geoscale.io.storage import naming, suffix_of
from geoscale.surface.normal_map import NormalMap

#: The expected error, in radians, at which confidence is a half.
HALF_SURE = np.radians(15)


class Prediction(NormalMap):
    """A normal map with a confidence and edges.

    Attributes
    ----------
    edges : (rows, cols, 3)
        The probability that a pixel lies on a convex, a concave and an occluding edge.
    photo : (rows, cols, 3) uint8 or None
        The photograph that they were predicted from, as sRGB.
    """

    confidence: Floats

    def __init__(
        self,
        normals: Floats,
        mask: Booleans | None,
        confidence: Floats,
        edges: Floats,
        photo: NDArray[np.uint8] | None = None,
    ) -> None:
        super().__init__(normals, "opencv", mask, confidence)
        self.edges = edges * self.mask[..., None]
        self.photo = photo


def expected_errors(confidence: Floats) -> Floats:
    """In radians, for the built-in predictor's confidence."""
    return HALF_SURE * np.sqrt(1 / confidence - 1)


def confidence_of(errors: Floats) -> Floats:
    """For expected errors in radians."""
    return 1 / (1 + (errors / HALF_SURE) ** 2)


def as_photo(photo: ArrayLike | AnyPath) -> NDArray[Any]:
    return read_photo(photo) if isinstance(photo, str | PathLike) else as_rgb(photo)


def exposed(image: NDArray[Any], inside: Booleans | None = None) -> NDArray[np.uint8]:
    """As sRGB. Linear values are exposed for the pixels that are `inside`."""
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    values = linear(image).values
    return displayed(values, white_of(values if inside is None else values[inside]))


def is_photograph(path: Path) -> bool:
    """A JPEG, or a PNG or TIFF in colour. One whose colours are unit vectors is a normal map."""
    if suffix_of(path) not in (".jpg", ".jpeg", ".png", ".tif", ".tiff"):
        return False
    with naming(path):
        image = read_image(path, "colors")
        if image.ndim != 3 or image.shape[2] < 3 or image.dtype.kind != "u":
            return False
        colors = image[::4, ::4, :3].reshape(-1, 3) / np.iinfo(image.dtype).max
        lit = 2 * colors[colors.any(axis=1)] - 1
        if len(lit) and np.mean(np.abs(np.linalg.norm(lit, axis=1) - 1) < 0.02) > 0.8:
            raise InputError("it looks like a normal map; name its axes, as in --convention opengl")
    return image.dtype == np.uint8 or bool(np.ptp(colors, axis=1).any())
