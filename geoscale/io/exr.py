"""OpenEXR: the layer that holds what is wanted, in its place in the display window."""

import re
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import OpenEXR
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.pictures import Content, Picture, check_size
from geoscale.io.profiles import other_primaries, profile_of
from geoscale.io.storage import NotAScanError

#: What renderers call the last part of each pass's name.
_PASSES = {
    "colors": re.compile(r"(^|\.)(combined|beauty|rgba?|colou?r|image)$", re.IGNORECASE),
    "depth": re.compile(r"(^|\.)(z|z?[_ ]?depth)$", re.IGNORECASE),
    "normals": re.compile(r"(^|\.)(nn?|\w*normals?)$", re.IGNORECASE),
}
#: Channels of one number that are no depth, though Blender calls its mist Z.
_NO_DEPTH = re.compile(r"(^|\.)(a$|alpha|mist|ao\b|index|mask)", re.IGNORECASE)
#: The channels that may hold each content, in the order of preference.
_CHANNELS = {
    "colors": ["RGBA", "RGB", "Y"],
    "depth": ["Z", "RGB"],
    "normals": ["RGBA", "RGB", "XYZ"],
}


class _Layer(NamedTuple):
    part: int
    name: str  #: after the part's, in a file of several
    channels: dict[str, str]  #: the full name of each channel, by its last part in upper case


def decode_exr(data: bytes, content: Content) -> Picture:
    headers = [part.header for part in OpenEXR.File(BytesIO(data), header_only=True).parts]
    for header in headers:
        check_size(*_size(header["displayWindow"]))
        check_size(*_size(header["dataWindow"]))
    layers = _layers(headers)
    index, names = _choose(layers, content)
    header = headers[index]
    _check_kind(header, names, content)
    parts = OpenEXR.File(BytesIO(data), separate_channels=True).parts
    if len(parts) < len(headers):
        raise InputError("it is truncated or damaged")
    stored = np.stack([parts[index].channels[name].pixels for name in names], axis=-1)
    if content == "depth" and not _is_grey(stored):
        raise NotAScanError(_not_found(layers, content))
    pixels = _displayed(stored, header)
    primaries = other_primaries(header.get("chromaticities"))
    profile = None if primaries is None else profile_of(primaries)
    return Picture(pixels[..., 0] if len(names) == 1 else pixels, profile)


def _layers(headers: list[Any]) -> list[_Layer]:
    layers: dict[tuple[int, str], dict[str, str]] = {}
    for index, header in enumerate(headers):
        for channel in header["channels"]:
            name, _, letter = channel.name.rpartition(".")
            if len(letter) > 1 and letter not in ("RY", "BY"):  # a pass of one channel
                name, letter = channel.name, "Y"
            name = name or (header["name"] if len(headers) > 1 else "")
            layers.setdefault((index, name), {})[letter.upper()] = channel.name
    return [_Layer(*key, channels) for key, channels in layers.items()]


def _choose(layers: list[_Layer], content: Content) -> tuple[int, list[str]]:
    """The part and the channels: of the pass of that name, or the plain ones, or the only ones."""
    offers = [(layer, names) for layer in layers if (names := _offer(layer, content))]
    named = [offer for offer in offers if _PASSES[content].search(offer[0].name)]
    plain = [offer for offer in offers if not offer[0].name]
    if content == "depth":
        offers = [offer for offer in offers if not _NO_DEPTH.search(offer[1][0])]
        axes = [offer for offer in offers if offer[1][0][-1] in "Zz" and len(offer[1]) == 1]
        # Beside a channel that may be the depth, grey pixels may be a picture.
        alone = plain * (len(offers) == 1 and not {*offers[0][0].channels} - {*"RGBAY"})
        ranks = [[offer for offer in axes if offer in plain], named, axes, alone]
    else:
        ranks = [plain, named] if content == "colors" else [named, plain]
    others = [pattern for key, pattern in _PASSES.items() if key != content]
    if len(layers) == 1 and content != "colors":
        ranks.append(offers)
    if content != "depth":
        ranks.append([one for one in offers if not any(p.search(one[0].name) for p in others)])
    best = next(filter(None, ranks), [])
    if len(best) != 1:
        raise InputError(_not_found(layers, content))
    return best[0][0].part, best[0][1]


def _not_found(layers: list[_Layer], content: Content) -> str:
    found = ", ".join(name for layer in layers for name in layer.channels.values())
    wanted = "the depth Z" if content == "depth" else "the wanted ones R, G and B"
    return f"it has the channels {found[:400]}; name {wanted}"


def _is_grey(pixels: NDArray[Any]) -> bool:
    first, *others = np.moveaxis(pixels, -1, 0)
    return all(np.array_equal(first, other, equal_nan=True) for other in others)


def _offer(layer: _Layer, content: Content) -> list[str]:
    """The channels of a layer that could hold the content."""
    letters = set(layer.channels)
    if "RY" in letters:
        raise InputError("it holds luminance and chroma (RY, BY); save it as RGB")
    if letters >= set("XYZ") and content != "normals":  # a vector, whose Z is no depth
        letters -= set("XYZ")
    for choice in _CHANNELS[content]:
        if letters >= set(choice):
            return [layer.channels[letter] for letter in choice]
    is_single = len(layer.channels) == 1 and content != "normals"
    return list(layer.channels.values()) if is_single else []


def _check_kind(header: Any, names: list[str], content: Content) -> None:
    if "deep" in str(header.get("type", "")):
        raise InputError("it is a deep image; flatten it")
    channels = [channel for channel in header["channels"] if channel.name in names]
    if any((channel.xSampling, channel.ySampling) != (1, 1) for channel in channels):
        raise InputError("its channels are subsampled; save it at full resolution")
    if "CUBE" in str(header.get("envmap", "")):
        raise InputError("it is a cube map; save it as latitude and longitude")
    # A depth image's camera has a focal length for each axis.
    if content != "depth" and abs(header["pixelAspectRatio"] - 1) > 0.01:
        raise InputError("its pixelAspectRatio says that its pixels are not square")


def _size(window: Any) -> NDArray[Any]:
    """Rows and columns. A window is its first and last pixel, as x and y."""
    return (window[1].astype(int) - window[0] + 1)[::-1]


def _displayed(stored: NDArray[Any], header: Any) -> NDArray[Any]:
    """The display window, with zeros where the data window does not cover it."""
    size = _size(header["displayWindow"])
    offset = (header["dataWindow"][0].astype(int) - header["displayWindow"][0])[::-1]
    first, last = offset.clip(0, size), (offset + stored.shape[:2]).clip(0, size)
    pixels = np.zeros((*size, stored.shape[2]), stored.dtype)
    if (first < last).all():
        covered = stored[tuple(map(slice, first - offset, last - offset))]
        pixels[tuple(map(slice, first, last))] = covered
    return pixels
