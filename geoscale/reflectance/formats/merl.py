"""MERL's `.binary` tables, and their slices at φd = 90°."""

from pathlib import Path

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.storage import (
    read_bytes,
)
from geoscale.reflectance.materials.angles import cosines
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.measured import PHI_D, THETA_D, THETA_H, Table

#: MERL's stored values times these are in 1/sr.
_SCALES = np.array([1.0, 1.15, 1.66]) / 1500
#: The bins along θh, θd and φd.
_SHAPE = 90, 90, 180


def read_merl(path: Path) -> Table:
    data = read_bytes(path)
    size = 12 + 24 * np.prod(_SHAPE)
    if data[:12] != np.array(_SHAPE, "<i4").tobytes():
        raise InputError("it does not start with 90, 90 and 180, as a MERL table does")
    _check_length(data, int(size))
    return Table(
        np.moveaxis(np.frombuffer(data, "<f8", offset=12).reshape(3, *_SHAPE), 0, -1) * _SCALES
    )


def read_slice(path: Path) -> Table:
    _check_length(data := read_bytes(path), 90 * 90 * 12)
    return Table(np.frombuffer(data, "<f4").reshape(90, 90, 1, 3).swapaxes(0, 1))


def _check_length(data: bytes, size: int) -> None:
    if len(data) != size:
        fault = "is truncated" if len(data) < size else "is too long"
        raise InputError(f"it {fault}: it has {len(data):,} bytes, not {size:,}")


def merl_of(brdf: BRDF) -> bytes:
    values = np.moveaxis(_stored(brdf), -1, 0)
    return np.array(_SHAPE, "<i4").tobytes() + values.astype("<f8").tobytes()


def _stored(brdf: BRDF) -> Floats:
    """Bins that were not measured, or lie below the horizon, are −1."""
    if isinstance(brdf, Table):
        bins = np.broadcast_to(brdf.bins, (*_SHAPE, 3))
        return np.where(bins >= 0, bins / _SCALES, -1.0)
    angles = THETA_H[:, None, None], THETA_D[:, None], PHI_D
    return np.where(
        np.minimum(*cosines(*angles))[..., None] >= 0, brdf.evaluate(*angles) / _SCALES, -1.0
    )
