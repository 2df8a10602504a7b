"""The direction that points up, as callers give it."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import as_finite
from geoscale.surface.transforms import normalised

_AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}


def as_up(up: ArrayLike | str | None) -> Floats | None:
    """A unit vector from three numbers, or from text such as "z", "-y" or "0,1,0"."""
    if up is None:
        return None
    if isinstance(up, str):
        up = _parsed(up)
    vector = as_finite(up, "up", (3,))
    if not vector.any():
        raise InputError("up cannot be zero")
    # A vector that is a unit vector already stays as it is, so that saving it loses no bit.
    return vector if abs(vector @ vector - 1) < 1e-12 else normalised(vector / np.abs(vector).max())


def _parsed(text: str) -> list[float]:
    word = text.strip().lower().replace("−", "-")
    if axis := _AXES.get(word.lstrip("+-")):
        return [-each if word.startswith("-") else each for each in axis]
    try:
        x, y, z = map(float, word.replace(",", " ").split())
    except ValueError:
        raise InputError(f"up must be an axis such as z or -y, or X,Y,Z, not {text!r}") from None
    return [x, y, z]
