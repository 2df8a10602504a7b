"""Images as arrays, with every bit that the file has."""

from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import OpenEXR
import tifffile
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes, suffix_of

#: The most values in an image: four channels of 128 megapixels.
_MOST_VALUES = 2**29


def read_image(path: Path) -> NDArray[Any]:
    """(rows, cols) or (rows, cols, channels), from PNG, TIFF, EXR or NPY."""
    if suffix_of(path) not in DECODERS:
        raise InputError(f"images are read from {', '.join(DECODERS)}")
    data = read_bytes(path)
    # The decoders answer a damaged file with whatever error they happen to meet.
    with blamed_on_format(suffix_of(path)[1:].upper(), Exception):
        image = DECODERS[suffix_of(path)](data)
    if image.dtype.kind not in "buif":
        raise InputError(f"it holds {image.dtype}, not numbers")
    return image


def _check_size(*shape: int) -> None:
    if prod(map(int, shape)) > _MOST_VALUES:
        sides = " × ".join(map(str, shape))
        raise InputError(f"its header promises {sides} values; the limit is {_MOST_VALUES:,}")


def _png(data: bytes) -> NDArray[Any]:
    if data[12:16] != b"IHDR":
        raise InputError("it does not start like a PNG image")
    _check_size(int.from_bytes(data[20:24]), int.from_bytes(data[16:20]))
    return imagecodecs.png_decode(data)


def _tiff(data: bytes) -> NDArray[Any]:
    with tifffile.TiffFile(BytesIO(data)) as file:
        _check_size(*file.series[0].shape)
        return file.asarray()


def _exr(data: bytes) -> NDArray[Any]:
    """The depth channel if there is one; otherwise the colours, or the only channel."""
    low, high = OpenEXR.File(BytesIO(data), header_only=True).header()["dataWindow"]
    _check_size(*(high.astype(int) - low + 1))
    file = OpenEXR.File(BytesIO(data))
    if not file.parts:
        raise InputError("it is truncated or damaged")
    channels = file.channels()
    names = [name for name in channels if name.rpartition(".")[2] == "Z"] or list(channels)
    if len(names) != 1:
        raise InputError(f"it has the channels {', '.join(channels)}; name the depth Z")
    return channels[names[0]].pixels


def _npy(data: bytes) -> NDArray[Any]:
    stream = BytesIO(data)
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0
        if is_first_version
        else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(stream)
    if prod(shape) * dtype.itemsize > len(data):
        raise InputError(f"it is truncated: the header promises {prod(shape):,} values")
    return np.load(BytesIO(data), allow_pickle=False)


DECODERS = {".png": _png, ".tif": _tiff, ".tiff": _tiff, ".exr": _exr, ".npy": _npy}
