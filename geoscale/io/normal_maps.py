"""Normal maps from images."""

from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.images import read_image, read_mask
from geoscale.io.storage import naming
from geoscale.surface.normal_map import NormalMap


def read_normal_map(
    path: AnyPath,
    convention: str,
    *,
    mask: AnyPath | ArrayLike | None = None,
    confidence: ArrayLike | None = None,
) -> NormalMap:
    """Read 8- or 16-bit PNG or TIFF, EXR or NPY. Transparent pixels are background.

    An array may have its channels first, and a batch of one before that, as predictors save them.

    Parameters
    ----------
    path : str or Path
    convention : str
        The file's axes, as for `NormalMap`: "opengl", "directx", "opencv" or a predictor's name.
    mask : path or (rows, cols), optional
        Black or false where pixels are to be ignored.

    Examples
    --------
    >>> import geoscale as gs
    >>> gs.read_normal_map("data_samples/reflectance/normals.png", "opengl").normals.shape
    (160, 160, 3)
    """
    inside = read_mask(Path(mask)) if isinstance(mask, str | PathLike) else mask
    with naming(Path(path)):
        image = read_image(Path(path), "normals")
        image = image[0] if image.ndim == 4 and len(image) == 1 else image
        if image.ndim != 3 or (image.shape[2] not in (3, 4) and len(image) != 3):
            raise InputError(
                f"a normal map has three channels, and this has the shape {image.shape}"
            )
        if image.shape[2] == 4:
            image = image[..., :3] * (image[..., 3:] != 0)
        return NormalMap(
            image if image.shape[2] == 3 else image.transpose(1, 2, 0),
            convention,
            inside,
            confidence,
        )
