"""`raster`: heights, their differences or colours on a grid that lies on the map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike
from geoscale.io.storage import replacing, suffix_of
from geoscale.surface.checks import as_finite
from geoscale.surface.merging import in_world
from geoscale.surface.surface import Surface
from geoscale.survey.changes.result import Changes
from geoscale.survey.maps.frames import on_its_map, plane_axes
from geoscale.survey.maps.gridding import Gridded, gridded_cloud, gridded_mesh, spacing_of
from geoscale.units import Length, in_unit, length_text, unit_text

#: The most pixels: 10,000 by 10,000, which takes about 8 GB.
MOST_PIXELS = 100_000_000
#: A cloud's pixel is at least this many spacings wide by default, so that nearly all have a point.
_PER_SPACING = 1.5
#: A mesh has at least this many pixels along its longer side by default.
_MESH_PIXELS = 1000
#: A cloud has no more than this many times as many pixels as points by default, however far its
#: strays lie.
_PIXELS_PER_POINT = 25
#: Heights are saved as 32-bit floats if those resolve this share of a pixel.
_RESOLVED = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Raster:
    """A grid of square pixels, whose first row is the top one.

    Attributes
    ----------
    values : (rows, cols) float, or (rows, cols, 4) uint8
        At the pixels' centres, with NaN where nothing was measured; or RGBA, clear there.
    kind : "heights", "differences" or "colours"
    corner : (float, float)
        The top left corner: east and north, or right and up in the plane.
    pixel : float
    origin : (3,)
    axes : (3, 3)
        A pixel at right and up, with a height, lies at `origin + (right, up, height) @ axes`.
    unit : str or None
    crs : str or None
        None unless it is seen from above.
    """

    values: NDArray[Any]
    kind: str
    corner: tuple[float, float]
    pixel: float
    origin: Floats
    axes: Floats
    unit: str | None
    crs: str | None

    def save(self, path: AnyPath) -> None:
        """Write a GeoTIFF."""
        from geoscale.survey.maps.geotiff import write_geotiff

        if suffix_of(Path(path)) not in (".tif", ".tiff"):
            raise InputError(f"{path}: a raster is saved as .tif")
        values = self.values
        if values.ndim == 2:
            largest = np.abs(values).max(initial=0.0, where=np.isfinite(values))
            is_resolved = np.spacing(np.float32(largest)) < _RESOLVED * self.pixel
            values = values.astype(np.float32) if is_resolved else values
        about = (
            f"{self.kind}; lengths in {unit_text(self.unit).replace('µ', 'u')}; origin "
            f"{self.origin.tolist()}; right, up and normal {(self.axes + 0.0).tolist()}"
        )
        with replacing(path) as stream:
            write_geotiff(stream, values, self.corner, self.pixel, self.crs, about)

    def __repr__(self) -> str:
        rows, cols = self.values.shape[:2]
        return (
            f"<Raster: {self.kind}, {cols} × {rows} pixels of {length_text(self.pixel, self.unit)}>"
        )


def raster(
    surface: SurfaceLike | Sequence[SurfaceLike] | Changes,
    pixel: Length | None = None,
    plane: tuple[ArrayLike, ArrayLike] | None = None,
    *,
    colors: bool = False,
) -> Raster:
    """The heights or the colours of a surface, or the differences of two, seen from above.

    Where there are several layers, it shows the highest. The scan's holes stay empty.

    Parameters
    ----------
    surface : SurfaceLike, Group, list of scans, or Changes
        Scans that have a pose are moved by it, so that the raster lies on their map. `Changes` give
        the later heights less the earlier ones.
    pixel : float or str, optional
        Its width, in the surface's unit or with its own. By default it is a round number of about
        two spacings. The pixels' edges lie at its multiples, so that rasters of one site line up.
    plane : (origin, normal), optional
        Look at this plane from the side of its normal, as at a facade, and give heights over it.
    colors : bool
        Give the colours or, without those, the intensities.

    Examples
    --------
    >>> import trimesh
    >>> import geoscale as gs
    >>> heights = gs.raster(trimesh.creation.box((4, 3, 2)), pixel=0.5)
    >>> heights.corner, float(heights.values[2, 3])
    ((-2.0, 1.5), 1.0)
    >>> heights.save("dem.tif")
    """
    if colors and isinstance(surface, Changes):
        raise InputError("changes have no colours; make a raster of one of their scans")
    surfaces = _epochs_of(surface) if isinstance(surface, Changes) else [on_its_map(surface)]
    origin, axes = _frame(plane)
    shown, unit = surfaces[0], surface.unit if isinstance(surface, Changes) else surfaces[0].unit
    paints = [_colors_of(each) if colors else np.empty((len(each.points), 0)) for each in surfaces]
    points = [(each.points - origin) @ axes.T for each in surfaces]
    spacings = [
        spacing_of(own) if each.faces is None else 0.0
        for each, own in zip(surfaces, points, strict=True)
    ]
    low = np.min([own[:, :2].min(axis=0) for own in points], axis=0)
    high = np.max([own[:, :2].max(axis=0) for own in points], axis=0)
    if pixel is None:
        width = _usual_pixel(high - low, max(spacings), len(shown.points))
    elif not 0 < (width := in_unit(pixel, unit, "pixel")) < math.inf:
        raise InputError(f"pixel must be a positive number, not {pixel}")
    left, top, shape = _grid(low, high, width, unit)
    grids = []
    for each, own, paint, spacing in zip(surfaces, points, paints, spacings, strict=True):
        own -= left, top, 0.0
        own /= width, -width, width
        grids.append(_gridded(each, own, paint, shape, spacing / width))
    values, kind = width * grids[0].heights, "heights"
    if len(grids) > 1:
        values, kind = values - width * grids[1].heights, "differences"
    if colors:
        opaque = np.dstack([np.nan_to_num(grids[0].colors), np.isfinite(values)])
        values, kind = np.round(255 * opaque.clip(0, 1)).astype(np.uint8), "colours"
    crs = shown.crs if np.array_equal(axes, np.eye(3)) else None
    return Raster(values, kind, (left, top), width, origin, axes, unit, crs)


def _epochs_of(changes: Changes) -> list[Surface]:
    """The later and the earlier, on the later one's map."""
    after, before = changes._compared.after.epoch.surface, changes._compared.before.epoch.surface
    if not np.array_equal(changes.transform, np.eye(4)):
        before = before.transformed(changes.transform)
    return [in_world(after), in_world(replace(before, pose=after.pose))]


def _frame(plane: Any) -> tuple[Floats, Floats]:
    """A level plane keeps east and north, and an upright one keeps the survey's heights."""
    if plane is None:
        return np.zeros(3), np.eye(3)
    origin, normal = as_finite(plane, "plane", (2, 3))
    axes = plane_axes(normal)
    if not axes[2, :2].any():
        return origin * (0, 0, 1), axes
    return origin * (1, 1, bool(axes[2, 2])), axes


def _colors_of(surface: Surface) -> Floats:
    """(n, 3) from 0 to 1."""
    if surface.colors is not None:
        return surface.colors / np.float32(np.iinfo(surface.colors.dtype).max)
    if surface.intensities is None or not np.isfinite(surface.intensities).any():
        raise InputError("the surface has neither colours nor intensities")
    low, high = np.nanquantile(surface.intensities, (0.02, 0.98))
    greys = np.nan_to_num((surface.intensities - low) / (high - low or 1.0))
    return np.broadcast_to(greys[:, None], (len(greys), 3))


def _usual_pixel(sides: Floats, spacing: float, count: int) -> float:
    """1, 2 or 5 times a power of ten."""
    most = min(max(_PIXELS_PER_POINT * count, _MESH_PIXELS**2), MOST_PIXELS / 2)
    least = _PER_SPACING * spacing or sides.max() / (2.5 * max(_MESH_PIXELS, math.sqrt(count)))
    least = max(least, math.sqrt(sides.prod() / most), sides.max() / most) or 1.0
    power = math.floor(math.log10(least))
    return next(size for k in (1, 2, 5, 10) if (size := float(f"{k}e{power}")) >= least)


def _grid(
    low: Floats, high: Floats, pixel: float, unit: str | None
) -> tuple[float, float, tuple[int, int]]:
    """The left and the top edge, and the rows and the columns."""
    first, last = np.floor(low / pixel), np.ceil(high / pixel)
    cols, rows = np.maximum(last - first, 1).tolist()
    if not rows * cols <= MOST_PIXELS:
        raise InputError(
            f"pixels of {length_text(pixel, unit)} would make a raster of {cols:.0f} × {rows:.0f}; "
            f"the limit is {MOST_PIXELS:,}"
        )
    return float(first[0] * pixel), float(last[1] * pixel), (int(rows), int(cols))


def _gridded(
    surface: Surface, points: Floats, colors: Floats, shape: tuple[int, int], spacing: float
) -> Gridded:
    if surface.faces is not None:
        return gridded_mesh(points, surface.faces, colors, shape)
    # A point on the grid's edge belongs to the pixel inside.
    points[:, :2] = points[:, :2].clip(0, np.nextafter(shape[::-1], 0))
    return gridded_cloud(points, colors, shape, spacing)
