"""PNG: its tags through Pillow, and its pixels through libpng, which keeps 16-bit colours."""

from io import BytesIO
from typing import Any

import imagecodecs

from geoscale.errors import InputError
from geoscale.io.pictures import Content, Picture, check_size, upright
from geoscale.io.profiles import other_primaries, profile_of, srgb_profile

#: What programs write as the gamma of sRGB.
_SRGB_GAMMA = 1 / 2.2
#: How far their rounding strays from it.
_SAME_GAMMA = 0.005
#: The cICP chunk's code for sRGB's primaries.
_REC_709 = 1
#: Its code for the linear curve.
_LINEAR = 8
#: Its code for sRGB's curve.
_SRGB_CURVE = 13


def decode_png(data: bytes, content: Content) -> Picture:
    from PIL import ExifTags, Image, PngImagePlugin

    if data[12:16] != b"IHDR":
        raise InputError("it does not start like a PNG image")
    check_size(int.from_bytes(data[20:24]), int.from_bytes(data[16:20]))
    tags, exif = PngImagePlugin.PngImageFile(BytesIO(data)).info, Image.Exif()
    exif.load(tags.get("exif", b""))
    pixels = upright(imagecodecs.png_decode(data), exif.get(ExifTags.Base.Orientation, 1))
    return Picture(pixels, _profile(data, tags) if content == "colors" else None)


def _profile(data: bytes, tags: dict[Any, Any]) -> bytes | None:
    """In the format's order of precedence: cICP, iCCP, sRGB, then gAMA and cHRM."""
    codes = tuple(data[: data.find(b"IDAT")].partition(b"\0\0\0\4cICP")[2][:2])
    if codes == (_REC_709, _LINEAR):
        return profile_of(None)
    if codes == (_REC_709, _SRGB_CURVE):
        return srgb_profile()
    if tags.get("icc_profile"):
        return bytes(tags["icc_profile"])
    if codes:
        raise InputError("its cICP chunk names a colour space other than sRGB; save it as EXR")
    if "srgb" in tags:
        return srgb_profile()
    stated = tags.get("chromaticity")
    primaries = other_primaries(stated and (*stated[2:], *stated[:2]))
    if not (gamma := tags.get("gamma")):
        return None
    is_srgb = primaries is None and abs(gamma - _SRGB_GAMMA) < _SAME_GAMMA
    return srgb_profile() if is_srgb else profile_of(primaries, 1 / gamma)
