"""Images as arrays, with every bit that the file has."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes


def read_image(path: Path) -> NDArray[Any]:
    """(rows, cols) or (rows, cols, channels)."""
    with blamed_on_format("image data", SyntaxError, Image.DecompressionBombError):
        try:
            return np.asarray(Image.open(BytesIO(read_bytes(path))))
        except UnidentifiedImageError as error:
            raise InputError("it does not start like an image") from error
