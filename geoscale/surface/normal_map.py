"""An image of surface normals."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.surface.camera import as_camera
from geoscale.surface.checks import as_floats
from geoscale.surface.conventions import check_facing, signs_of
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: Colours that decode to a length further than this from 1 are background, like black and grey.
_LENGTH_SLACK = 0.35


class NormalMap:
    """The direction of the surface at each pixel of a picture.

    Parameters
    ----------
    array : (rows, cols, 3)
        Vectors as floats, or colours as uint8 or uint16 or as floats from 0 to 1. Zero, NaN, black,
        mid-grey and white are background.
    convention : str
        The axes: "opengl", "directx", "opencv", or a source's name: "dsine", "marigold", "moge",
        "metric3d" or "diligent".
    mask : (rows, cols), optional
        False where pixels are to be ignored.
    confidence : (rows, cols), optional
        From 0 to 1.

    Attributes
    ----------
    normals : (rows, cols, 3)
        Unit vectors with x right, y down and z forward; zero outside the mask.
    mask : (rows, cols) bool
    confidence : (rows, cols) or None

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> flat = gs.NormalMap(np.tile([0.0, 0.0, 1.0], (4, 6, 1)), "opengl")
    >>> flat.normals.shape, float(flat.normals[0, 0, 2])  # towards the camera
    ((4, 6, 3), -1.0)
    """

    def __init__(
        self,
        array: ArrayLike,
        convention: str,
        mask: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
    ) -> None:
        vectors = _decoded(array) * signs_of(convention)
        self.mask: Booleans = np.asarray(vectors.any(axis=2))
        if mask is not None:
            self.mask &= as_floats(mask, "mask", self.mask.shape) != 0
        if not self.mask.any():
            raise InputError("there are no normals" + ": the mask is empty" * bool(vectors.any()))
        self.normals = normalised(vectors) * self.mask[..., None]
        check_facing(self.normals, self.mask, convention)
        self.confidence = None
        if confidence is not None:
            self.confidence = np.where(
                self.mask, as_floats(confidence, "confidence", self.mask.shape), 0.0
            )
            if not ((self.confidence >= 0) & (self.confidence <= 1)).all():
                raise InputError("confidence must lie between 0 and 1")

    @classmethod
    def sphere(cls, size: int = 256) -> "NormalMap":
        """A ball that fills a square picture."""
        y, x = (np.indices((size, size)) + 0.5) * 2 / size - 1
        inside = x * x + y * y < 1
        return cls(
            np.stack([x, y, -np.sqrt((1 - x * x - y * y) * inside)], axis=-1), "opencv", inside
        )

    @classmethod
    def from_surface(cls, surface: Surface) -> "NormalMap":
        """The normals of a range image, which must be in the frame of its camera.

        Examples
        --------
        >>> import geoscale as gs
        >>> scan = gs.read("data_samples/pebble_000.ply")
        >>> gs.NormalMap.from_surface(scan).mask.shape == scan.grid.shape
        True
        """
        if not isinstance(surface, Surface):
            raise InputError(f"expected a Surface, as read returns, not {type(surface).__name__}")
        if surface.grid is None:
            raise InputError(f"only a range image has a normal map, not a {surface.kind}")
        return cls(surface.normals[surface.grid], "opencv", surface.grid >= 0)

    def to_surface(
        self, camera: ArrayLike | None = None, *, largest_piece: bool = False
    ) -> Surface:
        """The range image that has these normals, with its depth jumps kept.

        Normals leave its size open, and the depth of one piece against another. Without `camera`,
        3×3 intrinsics, the view is orthographic and a pixel is the unit; with it the median depth
        is 1. `largest_piece` keeps only what is joined to the most pixels without a jump.

        Examples
        --------
        >>> import geoscale as gs
        >>> gs.NormalMap.sphere(32).to_surface().grid.shape
        (32, 32)
        """
        from geoscale.surface.integration import integrate

        matrix = None if camera is None else as_camera(camera)
        points, pieces = integrate(self.normals, self.mask, matrix)
        if largest_piece:
            points[pieces != np.bincount(pieces[self.mask]).argmax()] = np.nan
        sensor = Sensor.looking_along((0, 0, 1)) if camera is None else Sensor.at((0, 0, 0))
        return Surface.from_grid(points, self.normals, sensor)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.normals, dtype, copy=copy)

    def colors(self, convention: str = "opengl") -> Floats:
        """(rows, cols, 3) from 0 to 1, as normal maps are saved; black outside the mask."""
        return (self.normals * signs_of(convention) + 1) / 2 * self.mask[..., None]

    def __repr__(self) -> str:
        return "<NormalMap: {} × {} pixels, {:,} with a normal>".format(
            *self.mask.shape, self.mask.sum()
        )


def _decoded(array: ArrayLike) -> Floats:
    """Vectors, with zero for the background."""
    kind, values = np.asarray(array).dtype, as_floats(array, "normals", ("rows", "cols", 3))
    values = np.where(np.isfinite(values).all(axis=2, keepdims=True), values, 0.0)
    decoded = values * (2 / (np.iinfo(kind).max if kind.kind == "u" else 1)) - 1
    errors = [
        np.abs(np.sqrt(np.einsum("ijk,ijk->ij", each, each)) - 1) for each in (decoded, values)
    ]
    fitting = [np.count_nonzero(each < 0.02) for each in errors]
    if kind.kind != "u" and (values.min(initial=0) < 0 or fitting[0] <= fitting[1]):
        if values.min(initial=0) >= 0 and values.max(initial=0) > 2 and not fitting[1]:
            raise InputError("normals that are colours must be uint8, uint16 or floats from 0 to 1")
        return values
    kept = errors[0] < _LENGTH_SLACK
    if np.count_nonzero(errors[0] < _LENGTH_SLACK / 3) < kept.sum() / 2:
        raise InputError("its colours are not unit vectors; is it a photograph?")
    return decoded * kept[..., None]
