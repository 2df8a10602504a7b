"""Depth images, which need a camera to become points."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.images import read_image, read_mask
from geoscale.io.intrinsics import Intrinsics, read_intrinsics
from geoscale.io.storage import stem_of, suffix_of
from geoscale.surface.camera import as_camera
from geoscale.surface.surface import Surface

#: Depth cameras store whole millimetres, and their users work in metres.
_WHOLE_NUMBER_SCALE = 1000.0


class NotDepthError(InputError):
    """An image is a photograph or a mask, such as lie beside depth images in a folder."""


@dataclass(frozen=True, eq=False)
class DepthOptions:
    camera: AnyPath | ArrayLike | None = None
    depth_scale: float | None = None
    mask: AnyPath | ArrayLike | None = None

    def mask_path(self, image: Path) -> Path | None:
        """The image's mask file. A * stands for the image's name or, failing that, its number."""
        if not isinstance(self.mask, str | PathLike):
            return None
        pattern = Path(self.mask)
        if "*" not in pattern.name:
            return pattern
        keys = stem_of(image), *re.findall("[0-9]+", stem_of(image))[-1:]
        folders = image.parent / pattern.parent, pattern.parent
        paths = [folder / pattern.name.replace("*", key) for key in keys for folder in folders]
        return next((path for path in paths if path.exists()), paths[-2])


def read_depth(path: Path, options: DepthOptions) -> list[Surface]:
    image = read_image(path)
    if suffix_of(path) == ".npy" and options.camera is None and image.shape[-1:] == (3,):
        return [Surface.from_points(image) if image.ndim == 2 else Surface.from_grid(image)]
    depth = _one_channel(image)
    if options.camera is None:
        raise InputError("a depth image needs its camera's intrinsics (camera=, or --camera)")
    if isinstance(options.camera, str | PathLike):
        intrinsics = read_intrinsics(Path(options.camera), path)
    else:
        intrinsics = Intrinsics(as_camera(options.camera))
    if intrinsics.shape not in (None, depth.shape):
        raise InputError(f"it has {depth.shape} pixels, but the camera is for {intrinsics.shape}")
    scale = options.depth_scale
    if scale is None:
        scale = intrinsics.depth_scale or (1.0 if depth.dtype.kind == "f" else _WHOLE_NUMBER_SCALE)
    mask: Any = (
        options.mask if (mask_path := options.mask_path(path)) is None else read_mask(mask_path)
    )
    return [Surface.from_depth(depth, intrinsics.matrix, scale, mask=mask)]


def _one_channel(image: NDArray[Any]) -> NDArray[Any]:
    if image.dtype.itemsize == 1:
        raise NotDepthError("it has 8 bits to the value, like a picture; depth needs 16 or more")
    if image.ndim == 2:
        return image
    if image.ndim == 3 and image.shape[2] in (1, 2, 3, 4):
        first, colors = image[..., 0], image.shape[2] - (image.shape[2] in (2, 4))
        if all(np.array_equal(first, image[..., k], equal_nan=True) for k in range(colors)):
            return first
    raise NotDepthError(f"a depth image has one channel, and this has the shape {image.shape}")
