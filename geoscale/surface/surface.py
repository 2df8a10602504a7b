"""One type for range images, meshes and bare clouds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._compiled import lazy
from geoscale._html import card, matrix, table
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.surface import crs as systems
from geoscale.surface import foreign
from geoscale.surface.camera import as_camera, unproject
from geoscale.surface.checks import MOST_POINTS, as_colors, as_faces, as_field, as_floats
from geoscale.surface.graph.mesh import sample_mesh, samples_at_vertices, vertex_normals
from geoscale.surface.graph.samples import Samples
from geoscale.surface.graph.sampling import cloud_normals, cloud_samples, grid_normals, grid_samples
from geoscale.surface.graph.spacing import spaced
from geoscale.surface.returns import measured_depths
from geoscale.surface.sensor import Sensor, as_sensor
from geoscale.surface.transforms import apply, as_similarity, normalised, scale_of
from geoscale.surface.up import as_up
from geoscale.units import (
    METRES,
    Length,
    as_unit,
    factor_between,
    in_unit,
    lengths_text,
    unit_after,
    unit_of_length,
)

#: Larger coordinates are a damaged file's, and their areas would overflow 32-bit floats.
_LARGEST = 1e18


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A range image, a mesh or a bare cloud. Make one with a `from_…` method or `geoscale.read`.

    Attributes
    ----------
    points : (n, 3) float64
        The measured points or the vertices, in the caller's order, without the missing ones.
    indices : (n,) int
        Each point's place in the input; for a grid, row · columns + column.
    grid : (rows, cols) int or None
        The index into `points` of each cell of a range image; −1 where nothing was measured.
    faces : (m, 3) int or None
        A mesh's triangles, as indices into `points`.
    sensor : Sensor or None
        Where the surface was seen from, if that is known.
    given_normals : (n, 3) float64 or None
        The normals that came with the points; zero where one was missing.
    colors : (n, 3) uint8 or uint16, or None
    intensities : (n,) float64 or None
    pose : (4, 4) or None
        A world-from-scan pose stored in the file. It is not applied to the points.
    name : str or None
        The file it was read from, with #1, #2… for the scans of one that has several.
    values : {name: (n, ...) array}
        Every other field of the file, as numbers or text. Moving a surface does not change them.
    crs : str or None
        The coordinate system of the world that `pose` leads to, or of the points if there is no
        pose: WKT, `EPSG:` and a code, or `GeoTIFF:` and keys.
    stations : tuple of str
        The scan's own name, if the file gives one. A merged cloud has one for each of its scans,
        which `values["station"]` counts from 1.
    unit : str or None
        The unit of the points: "m", "mm", "cm", "in", "ft", "us-ft"… It comes from the file, from
        `crs` or from `unit=`, and is None if none of them states it.
    up : (3,) or None
        The direction that points up, in the points' frame, if the file, `crs` or `up=` states it.
    field_notes : {name: dict}
        What the file says of a field in `values`: LAS's kind of GPS time, or its mark for no data.
    photograph : (rows, cols, 3) or None
        The `colors` that a range image was made with, also where it has no point. Its edges lie
        just where depth cameras measure nothing. Files of scans do not hold it.
    """

    points: Floats
    indices: Integers
    grid: Integers | None = None
    faces: Integers | None = None
    sensor: Sensor | None = None
    given_normals: Floats | None = None
    colors: Integers | None = None
    intensities: Floats | None = None
    pose: Floats | None = None
    name: str | None = None
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    crs: str | None = None
    stations: tuple[str, ...] = ()
    unit: str | None = None
    up: Floats | None = None
    field_notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    photograph: Integers | None = None

    def __post_init__(self) -> None:
        unit, up = as_unit(self.unit), as_up(self.up)
        if self.crs is not None:
            stated = systems.stated_units(self.crs)
            pose = np.eye(4) if self.pose is None else self.pose
            if unit is None and scale_of(pose) > 0:
                unit = unit_after(unit_of_length(stated.horizontal), 1 / scale_of(pose))
            if up is None and stated.z_is_up:
                up = normalised(pose[2, :3])
        object.__setattr__(self, "unit", unit)
        object.__setattr__(self, "up", up)

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        normals: ArrayLike | None = None,
        sensor: Sensor | ArrayLike | None = None,
        *,
        colors: ArrayLike | None = None,
        intensities: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        unit: str | None = None,
    ) -> "Surface":
        """A bare cloud from points (n, 3). Rows with NaN or infinity are left out.

        Parameters
        ----------
        points : (n, 3)
            In any units, with any origin.
        normals : (n, 3), optional
            By default they are fitted.
        sensor : Sensor or (3,), optional
            Where the points were seen from, in their own frame.
        colors : (n, 3), optional
            uint8, uint16, or floats from 0 to 1.
        intensities : (n,), optional
        values : {name: (n, ...)}, optional
        unit : str, optional
            That of the points, such as "mm".

        Examples
        --------
        >>> import numpy as np
        >>> import geoscale as gs
        >>> cloud = gs.Surface.from_points([[0, 0, 1], [np.nan, 0, 1], [1, 0, 1], [0, 1, 1]])
        >>> cloud.indices.tolist()
        [0, 2, 3]
        """
        array = as_floats(points, "points", ("n", 3))
        fields = _fields(array, normals, colors, intensities, values)
        return cls(**fields, sensor=as_sensor(sensor), unit=unit)

    @classmethod
    def from_grid(
        cls,
        points: ArrayLike,
        normals: ArrayLike | None = None,
        sensor: Sensor | ArrayLike | None = None,
        *,
        colors: ArrayLike | None = None,
        intensities: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        unit: str | None = None,
    ) -> "Surface":
        """A range image from points (rows, cols, 3), with NaN where nothing was measured.

        The other arguments are those of `from_points`, with (rows, cols) in place of (n,).

        Examples
        --------
        >>> import numpy as np
        >>> import geoscale as gs
        >>> row, col = np.mgrid[:20, :30]
        >>> points = np.dstack([col, row, np.full((20, 30), 50)])
        >>> wall = gs.Surface.from_grid(points, sensor=(0, 0, 0))
        >>> wall.grid.shape, round(float(wall.normals[0, 2]), 3)
        ((20, 30), -1.0)
        """
        array = as_floats(points, "points", ("rows", "cols", 3))
        fields = _fields(array, normals, colors, intensities, values)
        grid = _grid(array.shape[:2], fields["indices"])
        return cls(**fields, grid=grid, sensor=as_sensor(sensor), unit=unit)

    @classmethod
    def from_depth(
        cls,
        depth: ArrayLike,
        camera: ArrayLike,
        depth_scale: float = 1.0,
        normals: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        colors: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        unit: str | None = None,
    ) -> "Surface":
        """A range image from z-depths (rows, cols) and 3×3 intrinsics, seen from the origin.

        A length is a value divided by `depth_scale`. Zero, negative, 65535, NaN and infinite
        values are missing, as are a renderer's far plane and the pixels where `mask` is false.

        Parameters
        ----------
        depth : (rows, cols)
        camera : (3, 3)
            In pixels: [[fx, 0, cx], [0, fy, cy], [0, 0, 1]].
        depth_scale : float
            1000 turns millimetres into metres.
        normals : (rows, cols, 3) or NormalMap, optional
            In the camera's frame.
        mask : (rows, cols), optional
        colors : (rows, cols, 3), optional
        unit : str, optional
            That of a value after it is divided by `depth_scale`.

        Examples
        --------
        >>> import numpy as np
        >>> import geoscale as gs
        >>> camera = [[50, 0, 0], [0, 50, 0], [0, 0, 1]]
        >>> scan = gs.Surface.from_depth(np.full((24, 32), 1500), camera, depth_scale=1000)
        >>> scan.points[1].round(3).tolist()
        [0.03, 0.0, 1.5]
        """
        depths = as_floats(depth, "depth", ("rows", "cols"))
        if not 0 < depth_scale < np.inf:
            raise InputError(f"depth_scale must be a positive number, not {depth_scale}")
        measured = measured_depths(depths)
        if mask is not None:
            measured &= as_floats(mask, "mask", depths.shape) != 0
        fields = _kept(measured, normals, colors, None, values)
        rows, cols = np.divmod(fields["indices"], depths.shape[1])
        points = unproject(depths[measured] / depth_scale, rows, cols, as_camera(camera))
        grid = _grid(depths.shape, fields["indices"])
        return cls(_bounded(points), **fields, grid=grid, sensor=Sensor.at((0, 0, 0)), unit=unit)

    @classmethod
    def from_mesh(
        cls,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        colors: ArrayLike | None = None,
        intensities: ArrayLike | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        unit: str | None = None,
    ) -> "Surface":
        """A mesh from vertices (n, 3) and triangles (m, 3), of any topology and winding.

        A vertex with NaN or infinity is left out, with its faces.

        Examples
        --------
        >>> import geoscale as gs
        >>> gs.Surface.from_mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]]).kind
        'mesh'
        """
        array = as_floats(vertices, "vertices", ("n", 3))
        fields = _fields(array, None, colors, intensities, values)
        triangles = _grid((len(array),), fields["indices"])[as_faces(faces, len(array))]
        triangles = triangles[(triangles >= 0).all(axis=1)]
        if not len(triangles):
            raise InputError("every face of the mesh has a vertex that is NaN or infinite")
        return cls(**fields, faces=triangles, unit=unit)

    @classmethod
    def from_trimesh(cls, geometry: Any) -> "Surface":
        """From a `trimesh.Trimesh`, `PointCloud` or `Scene`, with its vertex colours.

        Examples
        --------
        >>> import trimesh
        >>> import geoscale as gs
        >>> cube = gs.Surface.from_trimesh(trimesh.creation.box())
        >>> cube.faces.shape, float(cube.to_trimesh().volume)
        ((12, 3), 1.0)
        """
        arrays = foreign.trimesh_arrays(geometry)
        return cls.from_mesh(**arrays) if "faces" in arrays else cls.from_points(**arrays)

    @classmethod
    def from_open3d(cls, geometry: Any) -> "Surface":
        """From an Open3D `PointCloud` or `TriangleMesh`, with its colours and a cloud's normals.

        Examples
        --------
        >>> import geoscale as gs
        >>> cloud = gs.read("data_samples/pebble_000.ply").to_open3d()
        >>> gs.Surface.from_open3d(cloud).kind
        'cloud'
        """
        arrays = foreign.open3d_arrays(geometry)
        return cls.from_mesh(**arrays) if "faces" in arrays else cls.from_points(**arrays)

    def to_trimesh(self) -> Any:
        """A `trimesh.Trimesh`, or a `trimesh.PointCloud` if there are no faces."""
        return foreign.to_trimesh(self.points, self.faces, self.colors, self.unit)

    def to_open3d(self) -> Any:
        """An Open3D `TriangleMesh`, or a `PointCloud` if there are no faces, with normals."""
        return foreign.to_open3d(self.points, self.faces, self.colors, self.normals)

    @property
    def kind(self) -> Literal["range image", "mesh", "cloud"]:
        if self.grid is not None:
            return "range image"
        return "cloud" if self.faces is None else "mesh"

    @lazy
    def normals(self) -> Floats:
        """(n, 3) unit normals, which face the sensor or, without one, point outward."""
        if self.faces is not None:
            return vertex_normals(self.points, self.faces)
        if not self._is_image:
            return cloud_normals(*self._cloud, self.given_normals, self.sensor, self.points)
        if self.given_normals is not None:
            return self.samples.normals
        return grid_normals(self.samples, self.sensor)

    @lazy
    def samples(self) -> Samples:
        """The small joined pieces that everything else is computed on."""
        if self.faces is not None:
            return sample_mesh(self.points, self.faces)
        if self.grid is not None and self._is_image:
            return grid_samples(self.points, self.grid, self.given_normals, self.sensor)
        return self._cloud[0]

    @lazy
    def _cloud(self) -> tuple[Samples, Integers]:
        return cloud_samples(self.points, self.given_normals, self.sensor)

    @lazy
    def nearest_samples(self) -> Integers:
        """(n,) the sample that stands for each point."""
        if self.faces is not None:
            return samples_at_vertices(self.samples, self.points, self.normals)
        return np.arange(len(self.points)) if self._is_image else self._cloud[1]

    @lazy
    def _is_image(self) -> bool:
        return self.grid is not None and min(self.grid.shape) > 1

    def transformed(self, transform: ArrayLike) -> "Surface":
        """The surface and its sensor, moved by a 4×4 rigid or similarity transform.

        `pose` changes with them, so that it still leads to the same place in the world. A scale is
        taken for a change of unit: metres times 1000 are millimetres, and times 7 have no `unit`.

        Examples
        --------
        >>> import numpy as np
        >>> import geoscale as gs
        >>> gs.Surface.from_points(np.eye(3)).transformed(np.diag([1000, 1000, 1000, 1])).points[0]
        array([1000.,    0.,    0.])
        """
        matrix = as_similarity(transform)
        normals = self.given_normals
        unit = unit_after(self.unit, scale_of(matrix))
        return replace(
            self,
            points=apply(matrix, self.points),
            sensor=None if self.sensor is None else self.sensor.transformed(matrix),
            given_normals=None if normals is None else normalised(normals @ matrix[:3, :3].T),
            pose=None if self.pose is None else self.pose @ np.linalg.inv(matrix),
            crs=self._crs_in(unit) if self.pose is None else self.crs,
            unit=unit,
            up=None if self.up is None else matrix[:3, :3] @ self.up,
        )

    def to_unit(self, unit: str) -> "Surface":
        """The same surface in another unit, with its sensor, its pose and its coordinate system.

        A surface whose unit is not known is taken to be in `unit` already.

        Examples
        --------
        >>> import numpy as np
        >>> import geoscale as gs
        >>> part = gs.Surface.from_points(np.eye(3), unit="in").to_unit("mm")
        >>> part.points[0].tolist(), part.unit
        ([25.4, 0.0, 0.0], 'mm')
        """
        wanted = as_unit(unit)
        if wanted == self.unit:
            return self
        factor = factor_between(self.unit, wanted)
        if factor is None:
            return replace(self, unit=wanted)
        scaling = np.diag([factor, factor, factor, 1.0])
        scaled = self.transformed(scaling)
        if self.pose is None or unit_after(self.unit, scale_of(self.pose)) != self.unit:
            return replace(scaled, unit=wanted)
        # The world had the scan's unit, and changes with it.
        pose = self.pose.copy()
        pose[:3, 3] *= factor
        return replace(scaled, pose=pose, crs=self._crs_in(wanted), unit=wanted)

    def _crs_in(self, unit: str | None) -> str | None:
        if self.crs is None or unit is None or unit == self.unit:
            return self.crs
        return systems.with_unit(self.crs, METRES[unit])

    def selected(self, mask: ArrayLike) -> "Surface":
        """Some of the points, in their order, with all that belongs to them.

        `mask` has a bool for each point or for each cell of the grid, or lists the points' numbers.
        A grid gets holes where the others were, and a mesh keeps the faces that stay whole.

        Examples
        --------
        >>> import geoscale as gs
        >>> scan = gs.read("data_samples/pebble_000.ply")
        >>> bool((scan.selected(scan.points[:, 0] > 0).points[:, 0] > 0).all())
        True
        """
        kept = _chosen(self, np.asarray(mask))
        # The last entry is for −1, a hole.
        places = _grid((len(self.points) + 1,), np.flatnonzero(kept))
        faces = None if self.faces is None else places[self.faces[kept[self.faces].all(axis=1)]]
        return replace(
            self,
            points=self.points[kept],
            indices=self.indices[kept],
            grid=None if self.grid is None else places[self.grid],
            faces=faces if faces is not None and len(faces) else None,
            given_normals=None if self.given_normals is None else self.given_normals[kept],
            colors=None if self.colors is None else self.colors[kept],
            intensities=None if self.intensities is None else self.intensities[kept],
            values={name: array[kept] for name, array in self.values.items()},
        )

    def thinned(self, spacing: Length) -> "Surface":
        """A cloud of some of the points, no two closer than `spacing`, with their fields.

        Every point that is left out lies within `spacing` of one that is kept. Nothing is
        averaged, so labels stay labels. A mesh gives its vertices, with their normals.
        `spacing` is in the surface's unit, or names its own, as in "5 mm".

        Examples
        --------
        >>> import geoscale as gs
        >>> scan = gs.read("data_samples/pebble_000.ply")  # in metres
        >>> len(scan.thinned(0.01).points) < len(scan.points) / 10
        True
        """
        normals = self.given_normals if self.faces is None else self.normals
        cloud = replace(self, grid=None, faces=None, given_normals=normals, photograph=None)
        return cloud.selected(spaced(self.points, in_unit(spacing, self.unit, "spacing")))

    def __repr__(self) -> str:
        detail = "" if self.grid is None else " in {} × {} cells".format(*self.grid.shape)
        detail += "" if self.faces is None else f", {len(self.faces):,} faces"
        detail += "" if self.unit is None else f", unit={self.unit}"
        return f"<Surface: {self.kind}, {len(self.points):,} points{detail}, sensor={self.sensor}>"

    def _repr_html_(self) -> str:
        own = {
            "normals": self.given_normals,
            "colors": self.colors,
            "intensities": self.intensities,
        }
        facts = {
            "File": self.name,
            "Size": lengths_text(np.ptp(self.points, axis=0), self.unit, digits=4),
            "Grid": self.grid is not None and "{} × {}".format(*self.grid.shape),
            "Faces": self.faces is not None and f"{len(self.faces):,}",
            "Fields": ", ".join([*(name for name in own if own[name] is not None), *self.values]),
            "Sensor": self.sensor,
            "Pose": self.pose is not None and matrix(self.pose),
        }
        rows = [(name, fact) for name, fact in facts.items() if fact]
        return card(f"{self.kind.capitalize()} of {len(self.points):,} points", table((), rows))


def _chosen(surface: Surface, mask: NDArray[Any]) -> Booleans:
    count, grid = len(surface.points), surface.grid
    if mask.dtype == bool and mask.shape == (count,):
        numbers = np.flatnonzero(mask)
    elif mask.dtype == bool and grid is not None and mask.shape == grid.shape:
        numbers = grid[mask & (grid >= 0)]
    elif mask.dtype.kind in "iu" and mask.ndim == 1 and len(np.unique(mask)) == len(mask):
        numbers = mask
    else:
        raise InputError(
            f"mask must be {count:,} bools, or distinct numbers of points, not {mask.dtype} "
            f"of the shape {mask.shape}"
        )
    if not len(numbers):
        raise InputError("the mask selects no points")
    if numbers.min() < -count or numbers.max() >= count:
        raise InputError(f"the mask lists a point that is not among the {count:,}")
    kept = np.zeros(count, bool)
    kept[numbers] = True
    return kept


def _fields(
    points: Floats,
    normals: ArrayLike | None,
    colors: ArrayLike | None,
    intensities: ArrayLike | None,
    values: Mapping[str, ArrayLike] | None,
) -> dict[str, Any]:
    # A missing point nearly always lacks its z, and looking at one coordinate is far faster.
    fields = _kept(np.isfinite(points[..., 2]), normals, colors, intensities, values)
    kept = points.reshape(-1, 3).take(fields["indices"], axis=0)
    if not max(kept.max(), -kept.min()) <= _LARGEST:
        measured = np.asarray(np.isfinite(points).all(axis=-1))
        fields = _kept(measured, normals, colors, intensities, values)
        kept = _bounded(points[measured])
    return {"points": kept, **fields}


def _bounded(points: Floats) -> Floats:
    if (largest := max(points.max(), -points.min())) > _LARGEST:
        raise InputError(f"coordinates reach {largest:.3g}; the limit is {_LARGEST:g}")
    return points


def _kept(
    measured: Booleans,
    normals: ArrayLike | None,
    colors: ArrayLike | None,
    intensities: ArrayLike | None,
    values: Mapping[str, ArrayLike] | None,
) -> dict[str, Any]:
    """The indices of the measured places, and the values that belong to them."""
    if measured.size > MOST_POINTS:
        raise InputError(f"a surface may have {MOST_POINTS:,} points, not {measured.size:,}")
    if not measured.any():
        raise InputError("there are no points" + (": all are missing" if measured.size else ""))
    fields: dict[str, Any] = {"indices": np.flatnonzero(measured)}
    if normals is not None:
        given = as_floats(normals, "normals", (*measured.shape, 3))[measured]
        given[~np.isfinite(given).all(axis=1)] = 0.0
        fields["given_normals"] = normalised(given) if given.any() else None
    if colors is not None:
        levels = as_colors(colors, (*measured.shape, 3))
        fields["colors"] = levels[measured]
        fields["photograph"] = levels.copy() if measured.ndim == 2 else None
    if intensities is not None:
        fields["intensities"] = as_floats(intensities, "intensities", measured.shape)[measured]
    fields["values"] = {
        name: as_field(array, name, measured.shape)[measured]
        for name, array in (values or {}).items()
    }
    return fields


def _grid(shape: tuple[int, ...], indices: Integers) -> Integers:
    grid = np.full(shape, -1, np.int32)
    grid.reshape(-1)[indices] = np.arange(len(indices), dtype=np.int32)
    return grid
