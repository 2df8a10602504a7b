"""Depth images, which need a camera to become points."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.images import read_image
from geoscale.io.intrinsics import Intrinsics, read_intrinsics
from geoscale.io.storage import naming
from geoscale.surface.camera import as_camera
from geoscale.surface.surface import Surface

#: Depth cameras store whole millimetres, and their users work in metres.
_WHOLE_NUMBER_SCALE = 1000.0


def read_depth(
    path: Path,
    camera: AnyPath | ArrayLike | None,
    depth_scale: float | None,
    mask: AnyPath | ArrayLike | None,
) -> Surface:
    depth = _one_channel(read_image(path))
    if camera is None:
        raise InputError("a depth image needs its camera's intrinsics (camera=, or --camera)")
    if isinstance(camera, str | Path):
        intrinsics = read_intrinsics(Path(camera), path)
    else:
        intrinsics = Intrinsics(as_camera(np.asarray(camera)))
    if intrinsics.shape not in (None, depth.shape):
        raise InputError(f"it has {depth.shape} pixels, but the camera is for {intrinsics.shape}")
    if depth_scale is None:
        usual = 1.0 if depth.dtype.kind == "f" else _WHOLE_NUMBER_SCALE
        depth_scale = intrinsics.depth_scale or usual
    if isinstance(mask, str | Path):
        mask = _read_mask(Path(mask))
    return Surface.from_depth(
        depth, intrinsics.matrix, depth_scale, mask=None if mask is None else np.asarray(mask)
    )


def _one_channel(image: NDArray[Any]) -> NDArray[Any]:
    if image.ndim == 2:
        return image
    if image.ndim == 3 and image.dtype != np.uint8:
        first = image[..., 0]
        if all(np.array_equal(first, other, equal_nan=True) for other in image.T[:3].mT):
            return first
    raise InputError(f"a depth image has one channel, and this has the shape {image.shape}")


def _read_mask(path: Path) -> NDArray[Any]:
    """True where the image is neither black nor transparent."""
    with naming(path):
        image = read_image(path) != 0
    if image.ndim != 3:
        return image
    if image.shape[2] in (2, 4):
        return image[..., -1] if not image[..., -1].all() else image[..., :-1].any(axis=2)
    return image.any(axis=2)
