"""Normals from a photograph, by any predictor."""

from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath, Booleans
from geoscale.errors import InputError
from geoscale.io.images import read_mask
from geoscale.normals.learned import Learned
from geoscale.normals.prediction import as_photo, exposed
from geoscale.surface.checks import as_floats
from geoscale.surface.normal_map import NormalMap

#: The fewest pixels along a side of a photograph.
_LEAST_SIDE = 16


class Predictor(Protocol):
    """Any function of this form."""

    def __call__(self, photo: NDArray[np.uint8], mask: Booleans | None, /) -> NormalMap:
        """The normals of each pixel of an sRGB photograph (rows, cols, 3)."""


def predict(
    photo: ArrayLike | AnyPath,
    mask: ArrayLike | AnyPath | None = None,
    *,
    predictor: Predictor | None = None,
) -> NormalMap:
    """The surface normals in a photograph.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
        uint8 is sRGB. uint16 and floats are linear, and are exposed first.
    mask : (rows, cols) or path, optional
        The outline of a single object, which makes its normals far better.
    predictor : callable, optional
        By default `Learned()`, which needs the `normals` extra and gives a `Prediction`.

    Returns
    -------
    NormalMap
        Unit normals (rows, cols, 3), with x right, y down and z forward.

    Examples
    --------
    >>> import geoscale as gs
    >>> gs.normals.predict("data_samples/reflectance/photo.png").normals.shape
    (160, 160, 3)
    """
    image = as_photo(photo)
    if min(shape := image.shape[:2]) < _LEAST_SIDE:
        raise InputError(f"a photograph needs {_LEAST_SIDE} pixels each way, and this has {shape}")
    given = read_mask(Path(mask)) if isinstance(mask, str | PathLike) else mask
    inside = None if given is None else as_floats(given, "mask", shape) != 0
    if inside is not None and not inside.any():
        raise InputError("the mask is empty")
    if predictor is None:
        predictor = Learned()
    found = predictor(exposed(image, inside), inside)
    if not isinstance(found, NormalMap) or found.mask.shape != shape:
        raise InputError(f"a predictor must return a NormalMap of {shape[0]} × {shape[1]} pixels")
    if inside is not None and (found.mask & ~inside).any():
        return NormalMap(found.normals, "opencv", inside, found.confidence)
    return found
