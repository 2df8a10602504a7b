"""Images as arrays, with every bit that the file has."""

from collections.abc import Callable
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
from geoscale.io.exr import decode_exr
from geoscale.io.pictures import Content, Picture, check_size, upright
from geoscale.io.png import decode_png
from geoscale.io.radiance import decode_radiance
from geoscale.io.storage import blamed_on_format, naming, read_bytes, replacing, suffix_of
from geoscale.io.tiff import decode_tiff


def read_picture(path: Path, content: Content) -> Picture:
    if suffix_of(path) not in _DECODERS:
        raise InputError(f"images are read from {', '.join(_DECODERS)}")
    data = read_bytes(path)
    # The decoders answer a damaged file with whatever error they happen to meet.
    with blamed_on_format(suffix_of(path)[1:].upper(), Exception):
        picture = _DECODERS[suffix_of(path)](data, content)
    if picture.pixels.dtype.kind not in "buif":
        raise InputError(f"it holds {picture.pixels.dtype}, not numbers")
    return picture._replace(pixels=np.ascontiguousarray(picture.pixels))


def read_image(path: Path, content: Content = "depth") -> NDArray[Any]:
    """(rows, cols) or (rows, cols, channels), upright, and with the values that are stored."""
    return read_picture(path, content).pixels


def read_mask(path: Path) -> Any:
    """False where the image is transparent or, if it is all opaque, black."""
    with naming(path):
        image = read_image(path, "colors")
    # JPEG leaves faint values around every edge.
    image = image > 127 if _DECODERS[suffix_of(path)] is _jpeg else image != 0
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
            # The low bytes of 16 bits hardly compress, however long that is tried.
            stream.write(imagecodecs.png_encode(values, level=1 if values.itemsize > 1 else None))
        elif suffix == ".npy":
            np.save(stream, values)
        else:
            is_rgb = values.ndim == 3 and values.shape[2] in (3, 4)
            tifffile.imwrite(stream, values, photometric="rgb" if is_rgb else "minisblack")


def _jpeg(data: bytes, _: Content) -> Picture:
    from PIL import ExifTags, Image

    image = Image.open(BytesIO(data), formats=["JPEG"])
    check_size(image.height, image.width, 3)
    if image.mode == "CMYK":
        raise InputError("its colours are CMYK; save it as RGB")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    pixels = upright(np.asarray(image.convert("RGB")), orientation)
    return Picture(pixels, image.info.get("icc_profile"))


def _npy(data: bytes, _content: Content) -> Picture:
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
    return Picture(np.load(BytesIO(data), allow_pickle=False))


_DECODERS: dict[str, Callable[[bytes, Content], Picture]] = {
    ".png": decode_png,
    ".tif": decode_tiff,
    ".tiff": decode_tiff,
    ".exr": decode_exr,
    ".npy": _npy,
    ".hdr": decode_radiance,
    ".jpg": _jpeg,
    ".jpeg": _jpeg,
}
