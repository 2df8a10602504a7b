"""Images as arrays, with every bit that the file has."""

import re
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import OpenEXR
import tifffile
from numpy.typing import NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, naming, read_bytes, replacing, suffix_of

#: The most values in an image: four channels of 128 megapixels.
_MOST_VALUES = 2**29


def read_image(path: Path, *, depth: bool = True) -> NDArray[Any]:
    """(rows, cols) or (rows, cols, channels). Of an EXR file, the depth or else the colours."""
    decoders = DECODERS if depth else DECODERS | {".exr": _exr_colors}
    if suffix_of(path) not in decoders:
        raise InputError(f"images are read from {', '.join(decoders)}")
    data = read_bytes(path)
    # The decoders answer a damaged file with whatever error they happen to meet.
    with blamed_on_format(suffix_of(path)[1:].upper(), Exception):
        image = decoders[suffix_of(path)](data)
    if image.dtype.kind not in "buif":
        raise InputError(f"it holds {image.dtype}, not numbers")
    return image


def read_mask(path: Path) -> Any:
    """False where the image is transparent or, if it is all opaque, black."""
    with naming(path):
        image = read_image(path)
    # JPEG leaves faint values around every edge.
    image = image > 127 if DECODERS[suffix_of(path)] is _jpeg else image != 0
    if image.ndim != 3:
        return image
    if image.shape[2] in (2, 4):
        return image[..., -1] if not image[..., -1].all() else image[..., :-1].any(axis=2)
    return image.any(axis=2)


def write_image(path: AnyPath, image: NDArray[Any]) -> None:
    """Write floats as EXR, HDR, TIFF or NPY, or whole numbers as PNG, by the file's name."""
    suffix, whole = Path(path).suffix.lower(), image.dtype.kind == "u"
    if suffix not in (
        allowed := (".png", ".tif", ".tiff", ".npy")
        if whole
        else (".exr", ".hdr", ".tif", ".tiff", ".npy")
    ):
        raise InputError(f"{path}: its name must end in one of {', '.join(allowed)}")
    values = np.ascontiguousarray(image, None if whole else np.float32)
    with replacing(path) as stream:
        if suffix == ".exr":
            OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"RGB": values}).write(stream)
        elif suffix == ".hdr":
            stream.write(imagecodecs.rgbe_encode(values, header=True, rle=True))
        elif suffix == ".png":
            stream.write(imagecodecs.png_encode(values))
        elif suffix == ".npy":
            np.save(stream, values)
        else:
            stream.write(imagecodecs.tiff_encode(values))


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


def _jpeg(data: bytes) -> NDArray[Any]:
    """Turned upright, as a viewer shows it."""
    from PIL import Image, ImageOps

    image = Image.open(BytesIO(data), formats=["JPEG"])
    _check_size(image.height, image.width, 3)
    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def _hdr(data: bytes) -> NDArray[Any]:
    if not (size := re.search(rb"\n-Y (\d+) \+X (\d+)\r?\n", data[:65536])):
        raise InputError("it has no line -Y rows +X columns, as a Radiance picture does")
    _check_size(int(size[1]), int(size[2]), 3)
    return imagecodecs.rgbe_decode(data)


def _exr_channels(data: bytes) -> Any:
    low, high = OpenEXR.File(BytesIO(data), header_only=True).header()["dataWindow"]
    _check_size(*(high.astype(int) - low + 1))
    file = OpenEXR.File(BytesIO(data))
    if not file.parts:
        raise InputError("it is truncated or damaged")
    return file.channels()


def _exr_colors(data: bytes) -> NDArray[Any]:
    """The colours, or else the only three channels that end in X, Y and Z, or the only channel."""
    channels = {name: each.pixels for name, each in _exr_channels(data).items()}
    for name, pixels in channels.items():
        if name in ("RGB", "RGBA") or len(channels) == 1:
            return pixels
    stems = [name[:-1] for name in channels if all(name[:-1] + axis in channels for axis in "XYZ")]
    if len(set(stems)) != 1:
        raise InputError(
            f"it has the channels {', '.join(channels)}; name the wanted ones R, G and B"
        )
    return np.stack([channels[stems[0] + axis] for axis in "XYZ"], axis=-1)


def _exr(data: bytes) -> NDArray[Any]:
    """The depth channel if there is one; otherwise the colours, or the only channel."""
    channels = _exr_channels(data)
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


DECODERS = {
    ".png": _png,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".exr": _exr,
    ".npy": _npy,
    ".hdr": _hdr,
    ".jpg": _jpeg,
    ".jpeg": _jpeg,
}
