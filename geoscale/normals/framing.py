"""The picture that the built-in predictor is shown: a whole room, or one object on black."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geoscale._types import Booleans

#: A room is shown as about this many tokens.
_ROOM_TOKENS = 1000
#: An object is learned as a square of this many pixels.
OBJECT_SIDE = 252
#: It is shown at that size, and at this one for its detail.
DETAIL_SIDE = 448
#: The pixels along a token's side.
_PATCH = 14
#: The share of that square's side that the object spans.
OBJECT_SPAN = 0.92
#: A mask that covers more of the picture than this only blots out parts of a scene.
_WHOLE = 0.8


class Crop(NamedTuple):
    box: tuple[int, int, int, int]  #: left, top, right and bottom; it may reach past the picture
    size: tuple[int, int]  #: width and height

    def cut(self, photo: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.array(
            Image.fromarray(photo).crop(self.box).resize(self.size, Image.Resampling.BICUBIC)
        )

    def pasted(self, planes: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """(rows, cols, k) in the photograph's pixels, from planes (k, ·, ·) that fill the frame."""
        (left, top, right, bottom), back = self.box, []
        for plane in planes:
            whole = Image.fromarray(plane).resize(
                (right - left, bottom - top), Image.Resampling.BILINEAR
            )
            back.append(np.asarray(whole.crop((-left, -top, shape[1] - left, shape[0] - top))))
        return np.stack(back, axis=-1)


def is_object(mask: Booleans | None) -> bool:
    return mask is not None and bool(mask.mean() < _WHOLE)


def room_crop(rows: int, cols: int, tokens: int = _ROOM_TOKENS) -> Crop:
    across = int(np.clip(round(np.sqrt(tokens * cols / rows)), 6, tokens // 6))
    return Crop((0, 0, cols, rows), (_PATCH * across, _PATCH * round(tokens / across)))


def object_crop(mask: Booleans, pixels: int = OBJECT_SIDE) -> Crop:
    rows, cols = (np.flatnonzero(mask.any(axis=axis))[[0, -1]] + (0, 1) for axis in (1, 0))
    side = round(max(np.ptp(rows), np.ptp(cols)) / OBJECT_SPAN)
    left, top = (int(each.sum() - side) // 2 for each in (cols, rows))
    return Crop((left, top, left + side, top + side), (pixels, pixels))
