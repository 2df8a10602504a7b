"""TIFF, through tifffile, which gives the samples as they are stored."""

from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.pictures import Content, Picture, check_size, upright

#: The tag that says how the picture is turned.
_ORIENTATION = 274
#: The tag of its colour profile.
_ICC_PROFILE = 34675
#: GDAL's tag for the value of an empty pixel.
_NO_DATA = 42113
_JPEG = 6, 7


def decode_tiff(data: bytes, content: Content) -> Picture:
    with tifffile.TiffFile(BytesIO(data)) as file:
        series = file.series[0]
        page: Any = series.keyframe
        check_size(*series.shape)
        pixels = series.asarray()
        if series.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        elif len(series.pages) > 1 and not (pixels.ndim == 3 and 3 in pixels.shape[::2]):
            # Programs that write arrays, geoscale 0.1 among them, make pages of a picture's rows
            # or channels.
            raise InputError(f"it holds {len(series.pages)} pictures, not one")
        if (no_data := page.tags.valueof(_NO_DATA)) is not None and content == "depth":
            pixels = np.where(pixels == float(no_data), 0, pixels)
        pixels = upright(_shades(pixels, page), page.tags.valueof(_ORIENTATION, 1))
        return Picture(pixels, page.tags.valueof(_ICC_PROFILE))


def _shades(pixels: NDArray[Any], page: Any) -> NDArray[Any]:
    """Grey from black, or RGB."""
    kind = getattr(page.photometric, "name", page.photometric)
    if kind in ("MINISBLACK", "RGB") or (kind == "YCBCR" and page.compression in _JPEG):
        return pixels
    if kind == "PALETTE":
        return (page.colormap.T >> 8).astype(np.uint8)[pixels.astype(np.intp)]
    if kind == "MINISWHITE" and pixels.ndim == 2 and pixels.dtype.kind in "bu":
        return ~pixels if pixels.dtype == bool else 2**page.bitspersample - 1 - pixels
    raise InputError(f"its photometric interpretation is {kind}; save it as RGB or grey")
