"""The `.bsdf` files of EPFL's RGL material database (Dupuy and Jakob, 2018), if isotropic.

Values are stored for a few θi, on a unit square. The half vector is mapped to it by the cumulative
distribution of the visible normals, and f cos θo is the stored value times D(h) / (4 σ(θi)).
"""

import struct
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import map_coordinates

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.reflectance.formats.spectra import rgb_weights
from geoscale.reflectance.materials.angles import cosines, to_directions
from geoscale.reflectance.materials.measured import THETA_D, THETA_H, Samples

#: The first bytes of a file of version 1.0.
_MAGIC = b"tensor_file\0\1\0"
#: The types of the fields, by their number from 1.
_TYPES = "u1", "i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"
#: The fields that are needed, and the number of axes of each.
_DIMENSIONS = {"theta_i": 1, "phi_i": 1, "ndf": 2, "sigma": 2, "vndf": 4, "jacobian": 1}
#: The samples lie at every second θh and θd of MERL's grid, at these φd.
_PHI_D = np.radians(np.arange(7.5, 180, 15))


def read_rgl(path: Path) -> Samples:
    fields = _read_tensors(read_bytes(path))
    if "rgb" not in fields and {"spectra", "wavelengths"} <= set(fields):
        with blamed_on_format("spectra"):
            weights = rgb_weights(fields["wavelengths"])
            fields["rgb"] = np.einsum("cw,ptwyx->ptcyx", weights, fields["spectra"])
    for name, dimensions in (_DIMENSIONS | {"rgb": 5}).items():
        if name not in fields or fields[name].ndim != dimensions or not fields[name].size:
            raise InputError(f"it has no field {name} of {dimensions} dimensions")
        if not np.isfinite(fields[name]).all():
            raise InputError(f"its field {name} holds values that are not finite")
    if len(fields["phi_i"]) > 2:
        raise InputError("it is an anisotropic material, and only isotropic ones are read")
    angles = len(fields["phi_i"]), len(fields["theta_i"])
    vndf, rgb = fields["vndf"], fields["rgb"]
    if vndf.shape[:2] != angles or rgb.shape[:3] != (*angles, 3) or min(vndf.shape[2:]) < 2:
        raise InputError("the shapes of its fields do not agree")
    return AdaptiveTable(fields)


def _read_tensors(data: bytes) -> dict[str, Floats]:
    if not data.startswith(_MAGIC):
        raise InputError("it does not start with 'tensor_file', as RGL's .bsdf of version 1.0 does")
    fields, place = {}, len(_MAGIC) + 4
    with blamed_on_format("RGL .bsdf", struct.error, IndexError, OverflowError):
        for _ in range(struct.unpack_from("<I", data, len(_MAGIC))[0]):
            (length,) = struct.unpack_from("<H", data, place)
            name, dimensions, kind, offset = struct.unpack_from(f"<{length}sHBQ", data, place + 2)
            shape = struct.unpack_from(f"<{dimensions}Q", data, place + length + 13)
            place += length + 13 + 8 * dimensions
            dtype = np.dtype(_TYPES[kind - 1])
            if offset + prod(shape) * dtype.itemsize > len(data):
                raise InputError("it is truncated")
            fields[name.decode()] = np.frombuffer(data, dtype, prod(shape), offset).reshape(shape)
    return fields


class AdaptiveTable(Samples):
    """Samples at all φd of an RGL material, which is evaluated as the format defines."""

    def __init__(self, fields: dict[str, Floats]) -> None:
        self._theta_i, self._rgb = fields["theta_i"], fields["rgb"][0]
        self._ndf, self._sigma = fields["ndf"], fields["sigma"]
        self._weighted = bool(fields["jacobian"][0])
        density = fields["vndf"][0].astype(float)
        totals = np.trapezoid(np.trapezoid(density))
        self._density = density / np.maximum(totals, 1e-300)[:, None, None]
        self._along_rows = cumulative_trapezoid(self._density, initial=0)
        angles = [each.ravel() for each in np.meshgrid(THETA_H[::2], THETA_D[::2], _PHI_D)]
        theta_h, theta_d, phi_d = np.array(angles)[:, np.minimum(*cosines(*angles)) > 0.01]
        super().__init__(theta_h, theta_d, self.evaluate(theta_h, theta_d, phi_d), phi_d)

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        shape = np.broadcast(theta_h, theta_d, phi_d).shape
        incoming, outgoing = (
            each.reshape(-1, 3) for each in to_directions(theta_h, theta_d, phi_d)
        )
        theta_i = np.arccos(incoming[:, 2].clip(0, 1))
        layer = np.interp(theta_i, self._theta_i, np.arange(len(self._theta_i)))
        # The half vector lies at φ = 0, and the format counts its φ from the incoming direction.
        x = np.sqrt(np.abs(np.broadcast_to(theta_h, shape)).ravel() * 2 / np.pi).clip(0, 1)
        y = (0.5 - np.arctan2(incoming[:, 1], incoming[:, 0]) / (2 * np.pi)) % 1
        warped = self._warped(layer, y, x)
        values = np.stack([_at(self._rgb[:, c], *warped, layer) for c in range(3)], axis=1)
        scale = 1 / np.maximum(outgoing[:, 2], 0.01)
        if self._weighted:
            area = _at(self._sigma, np.full(len(x), 0.5), np.sqrt(theta_i * 2 / np.pi))
            scale *= _at(self._ndf, y, x) / (4 * np.maximum(area, 1e-12))
        return np.maximum(values * scale[:, None], 0).reshape(*shape, 3)

    def _warped(self, layer: Floats, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The marginal distribution at y, and the conditional one at x, of the bilinear density."""
        rows, cols = np.array(self._density.shape[1:]) - 1
        top, left = np.floor(y * rows) / rows, np.floor(x * cols) / cols
        heights = _at(self._density, y, left, layer) + _at(self._density, y, x, layer)
        before = _at(self._along_rows, y, left, layer) + heights / 2 * (x - left) * cols
        totals = self._along_rows[..., -1:]
        total, at_top = _at(totals, y, x, layer), _at(totals, top, x, layer)
        above = _at(cumulative_trapezoid(totals, axis=1, initial=0), top, x, layer)
        return above + (at_top + total) / 2 * (y - top) * rows, before / np.maximum(total, 1e-300)


def _at(table: Floats, y: Floats, x: Floats, *layer: Floats) -> Floats:
    """Linear interpolation, with the last two axes spanning the unit square."""
    places = *layer, y * (table.shape[-2] - 1), x * (table.shape[-1] - 1)
    return map_coordinates(table, places, np.float64, order=1, mode="nearest")
