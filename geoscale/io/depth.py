"""Depth images, which need a camera to become points."""

import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.columns import surface_from_columns
from geoscale.io.images import read_image, read_mask
from geoscale.io.intrinsics import Intrinsics, for_image, read_intrinsics
from geoscale.io.lenses import undistorted
from geoscale.io.names import AXES
from geoscale.io.photos import as_rgb, displayed, linear, read_photo
from geoscale.io.storage import NotAScanError, stem_of, suffix_of
from geoscale.surface.camera import as_camera
from geoscale.surface.surface import Surface
from geoscale.units import factor_between

#: Depth cameras store whole millimetres, and their users work in metres.
_WHOLE_NUMBER_SCALE = 1000.0


@dataclass(frozen=True, eq=False)
class DepthOptions:
    camera: AnyPath | ArrayLike | None = None
    depth_scale: float | None = None
    mask: AnyPath | ArrayLike | None = None
    color: AnyPath | ArrayLike | None = None
    unit: str | None = None

    def companions(self, image: Path) -> list[Path]:
        """The files other than the image that reading it opens."""
        paths = _beside(image, self.mask), _beside(image, self.color), _beside(image, self.camera)
        return [path for path in paths if path is not None]


def _beside(image: Path, option: object) -> Path | None:
    """The file that an option names. A * stands for the image's name or, failing that, number."""
    if not isinstance(option, str | PathLike):
        return None
    pattern = Path(option)
    if "*" not in pattern.name:
        return pattern
    keys = stem_of(image), *re.findall("[0-9]+", stem_of(image))[-1:]
    folders = image.parent / pattern.parent, pattern.parent
    paths = [folder / pattern.name.replace("*", key) for key in keys for folder in folders]
    return next((path for path in paths if path.exists()), paths[-2])


def read_depth(path: Path, options: DepthOptions) -> list[Surface]:
    image = read_image(path)
    if suffix_of(path) == ".npy" and options.camera is None and image.shape[-1:] == (3,):
        columns = dict(zip(AXES, image.reshape(-1, 3).T, strict=True))
        if image.ndim > 3:
            raise InputError(f"points have the shape (n, 3) or (rows, cols, 3), not {image.shape}")
        shape = (image.shape[0], image.shape[1]) if image.ndim == 3 else None
        return [surface_from_columns(columns, shape=shape)]
    depth = _one_channel(image)
    camera = _camera(path, options, depth.shape)
    scale = camera.depth_scale if options.depth_scale is None else options.depth_scale
    if scale is None:
        millimetres = factor_between(options.unit, "mm") or _WHOLE_NUMBER_SCALE
        scale = 1.0 if depth.dtype.kind == "f" else millimetres
    mask: Any = options.mask if (file := _beside(path, options.mask)) is None else read_mask(file)
    colors = _colors(path, options.color, depth.shape)
    unit = camera.unit if options.depth_scale in (None, camera.depth_scale) else None
    scan = Surface.from_depth(depth, camera.matrix, scale, mask=mask, colors=colors, unit=unit)
    if camera.distortion is not None:
        scan = replace(scan, points=undistorted(scan.points, camera.distortion))
    return [scan]


def _camera(path: Path, options: DepthOptions, shape: tuple[int, ...]) -> Intrinsics:
    if options.camera is None:
        raise InputError("a depth image needs its camera's intrinsics (camera=, or --camera)")
    if (file := _beside(path, options.camera)) is None:
        return Intrinsics(for_image(as_camera(options.camera), shape))  # type: ignore[arg-type]
    camera = read_intrinsics(file, path, shape)
    if options.depth_scale is None and np.isnan(camera.depth_scale or 0):
        raise InputError(
            f"the depth scale in {file} could multiply or divide; give the values per unit of "
            "length (depth_scale=, or --depth-scale)"
        )
    return camera


def _colors(path: Path, color: Any, shape: tuple[int, ...]) -> NDArray[np.uint8] | None:
    """The photograph as 8-bit sRGB, which is how scans hold colours."""
    if color is None:
        return None
    photo = as_rgb(color) if (file := _beside(path, color)) is None else read_photo(file)
    if photo.shape[:2] != shape:
        raise InputError(f"it has {shape} pixels, but its colour image has {photo.shape[:2]}")
    if photo.dtype == np.uint8:
        return photo
    values = linear(photo).values
    return displayed(values, None if (values > 1).any() else 1.0)


def _one_channel(image: NDArray[Any]) -> NDArray[Any]:
    if image.dtype.itemsize == 1:
        raise NotAScanError("it has 8 bits to the value, like a picture; depth needs 16 or more")
    if image.ndim == 2:
        return image
    if image.ndim == 3 and image.shape[2] in (1, 2, 3, 4):
        first, colors = image[..., 0], image.shape[2] - (image.shape[2] in (2, 4))
        if all(np.array_equal(first, image[..., k], equal_nan=True) for k in range(colors)):
            return first
    raise NotAScanError(f"a depth image has one channel, and this has the shape {image.shape}")
