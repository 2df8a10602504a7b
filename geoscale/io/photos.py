"""Photographs, and the encodings of their light."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.images import read_picture, write_image
from geoscale.io.profiles import in_our_colors
from geoscale.io.storage import naming

#: The share of a picture that is shown without clipping.
_SHOWN = 0.99


class Linear(NamedTuple):
    values: Floats  #: (rows, cols, 3), proportional to radiance; NaN where there is none
    clipped: Booleans  #: (rows, cols, 3) where the true value may be higher


def read_photo(path: AnyPath) -> NDArray[Any]:
    """(rows, cols, 3), upright, from EXR, HDR, PNG, TIFF, JPEG or NPY. Grey becomes RGB.

    geoscale takes uint8 for sRGB, and uint16 and floats for linear. A file that states another
    colour space is converted to that.

    Examples
    --------
    >>> import geoscale as gs
    >>> photo = gs.read_photo("data_samples/reflectance/photo.png")
    >>> photo.shape, photo.dtype
    ((160, 160, 3), dtype('uint8'))
    """
    with naming(Path(path)):
        picture = read_picture(Path(path), "colors")
        return in_our_colors(picture._replace(pixels=as_rgb(picture.pixels)))


def write_photo(path: AnyPath, image: ArrayLike) -> None:
    """Write linear RGB as it is to EXR, HDR, TIFF or NPY, or exposed and as sRGB to PNG.

    Parameters
    ----------
    path : str or Path
    image : (rows, cols, 3)
        uint8 is sRGB; uint16 and floats are linear.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> gs.write_photo("grey.exr", np.full((4, 6, 3), 2.5))
    >>> gs.read_photo("grey.exr")[0, 0].tolist()
    [2.5, 2.5, 2.5]
    """
    values = linear(image).values
    write_image(path, displayed(values) if Path(path).suffix.lower() == ".png" else values)


def as_rgb(image: ArrayLike) -> NDArray[Any]:
    array = np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4 or not array.size:
        raise InputError(f"a photograph has the shape (rows, cols, 3), not {array.shape}")
    if array.dtype.kind != "f" and array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"a photograph holds uint8, uint16 or floats, not {array.dtype}")
    return array[..., :3] if array.shape[2] > 2 else array[..., :1].repeat(3, axis=2)


def linear(image: ArrayLike) -> Linear:
    """Undo sRGB for uint8, and find the clipped values: a channel's greatest, if many share it."""
    array = as_rgb(image)
    if array.dtype == np.uint8:
        return Linear(from_srgb(np.arange(256) / 255)[array], array >= 254)
    values = array / 65535 if array.dtype == np.uint16 else array.astype(np.float64)
    values = np.where(
        values == np.inf, np.max(values, where=np.isfinite(values), initial=0), values
    )
    highest = values == np.fmax.reduce(values.reshape(-1, 3), axis=0)
    counts = highest.sum(axis=(0, 1))
    return Linear(
        values, highest & (counts > 4) & (counts < 0.9 * np.count_nonzero(values[..., 1]))
    )


def from_srgb(levels: Floats) -> Floats:
    """The linear values of sRGB's levels, both from 0 to 1."""
    return np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def white_of(values: Floats) -> float:
    """The value that is shown as white. Only a hundredth of what is lit is brighter."""
    lit = values[values > 0]
    return float(np.quantile(lit, _SHOWN)) if len(lit) else 1.0


def displayed(values: Floats, white: float | None = None) -> NDArray[np.uint8]:
    """Linear values as 8-bit sRGB."""
    shares = np.nan_to_num(values / (white or white_of(values))).clip(0, 1)
    curve = np.where(shares < 0.0031308, 12.92 * shares, 1.055 * shares ** (1 / 2.4) - 0.055)
    return np.round(255 * curve).astype(np.uint8)
