"""`section`: where a plane cuts a surface, as polylines for a drawing."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.inspection.result import place_of
from geoscale.io.conversion import SurfaceLike
from geoscale.io.storage import replacing, suffix_of
from geoscale.surface.checks import as_finite
from geoscale.survey.maps.frames import on_its_map, plane_axes
from geoscale.survey.maps.tracing import cloud_curves, mesh_curves
from geoscale.units import DXF_UNITS, length_text, unit_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Section:
    """The curves in which a plane cuts a surface, in the survey's coordinates.

    Attributes
    ----------
    polylines : list of (k, 3)
        The longest first. A closed one ends in its first vertex.
    origin, normal : (3,)
    unit, crs : str or None
    """

    polylines: list[Floats]
    origin: Floats
    normal: Floats
    unit: str | None
    crs: str | None

    @property
    def length(self) -> float:
        """Of all the polylines."""
        return sum(map(_length_of, self.polylines))

    def save(self, path: AnyPath) -> None:
        """Write `.dxf`, with 3D polylines in the survey's coordinates; or a drawing as `.svg`."""
        writers = {".svg": self._svg, ".dxf": self._dxf}
        if (suffix := suffix_of(Path(path))) not in writers:
            raise InputError(f"{path}: a section is saved as .svg or .dxf")
        text = writers[suffix]()
        with replacing(path) as stream:
            stream.write(text.encode())

    def draw(self, axes: "Axes") -> None:
        """On matplotlib's axes: a level section as a map, and another as seen from its normal."""
        right, up, _ = rows = plane_axes(self.normal)
        names, start = ["distance from the origin", "distance up the plane"], rows @ self.origin
        if not np.any(up[2]):
            rows, start, names = np.eye(3), np.zeros(3), ["x, east", "y, north"]
        elif not np.any(up[:2]):
            start[1], names[1] = 0.0, "height"
            names[0] += f", towards {np.degrees(np.arctan2(*right[:2])) % 360:.0f}° from north"
        for line in self.polylines:
            axes.plot(*(line @ rows.T - start).T[:2], color="black", linewidth=0.8)
        axes.set_xlabel(f"{names[0]} ({unit_text(self.unit)})")
        axes.set_ylabel(f"{names[1]} ({unit_text(self.unit)})")
        axes.set_title(f"Section through {place_of(self.origin)}")
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.set_aspect("equal", "datalim")
        axes.grid(color="0.9")

    def _svg(self) -> str:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        stream = StringIO()
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cut", "path.simplify": False}):
            figure = Figure(figsize=(10, 7), layout="constrained")
            self.draw(figure.add_subplot())
            figure.savefig(stream, format="svg", metadata={"Date": None})
        return stream.getvalue()

    def _dxf(self) -> str:
        from ezdxf.filemanagement import new

        document, stream = new(units=DXF_UNITS.get(self.unit or "", 0)), StringIO()
        document.layers.add("SECTION")
        for line in self.polylines:
            is_closed = bool((line[0] == line[-1]).all())
            vertices = line[:-1] if is_closed else line
            document.modelspace().add_polyline3d(
                vertices.tolist(), close=is_closed, dxfattribs={"layer": "SECTION"}
            )
        # Map coordinates lie far outside the window in which a drawing opens.
        points = np.vstack(self.polylines)[:, :2]
        document.set_modelspace_vport(1.2 * np.ptp(points, axis=0).max(), points.mean(axis=0))
        document.write(stream)
        return stream.getvalue()

    def __repr__(self) -> str:
        count, length = len(self.polylines), length_text(self.length, self.unit)
        return f"<Section: {count} polyline{'s' * (count != 1)}, {length}>"


def section(
    surface: SurfaceLike | Sequence[SurfaceLike], origin: ArrayLike, normal: ArrayLike
) -> Section:
    """Cut a mesh, a scan or a group with a plane.

    A mesh is cut exactly. A cloud's curves run through the middle of its noise, and stop at holes.

    Parameters
    ----------
    surface : Surface, Group, list of scans, (n, 3) array, path, or trimesh or Open3D geometry
        Scans that have a pose are moved by it, so that the section lies on their map.
    origin, normal : (3,)
        A point of the plane and its normal, on that map.

    Examples
    --------
    >>> import trimesh
    >>> import geoscale as gs
    >>> cut = gs.section(trimesh.creation.box((4, 3, 2)), (0, 0, 0.5), (0, 0, 1))
    >>> len(cut.polylines), cut.length
    (1, 14.0)
    >>> cut.save("cut.dxf")
    """
    point, direction = as_finite(origin, "origin", (3,)), plane_axes(normal)[2]
    whole = on_its_map(surface)
    if whole.faces is None:
        curves = cloud_curves(whole, point, direction)
    else:
        curves = mesh_curves(whole.points, whole.faces, point, direction)
    if not curves:
        low, high = place_of(whole.points.min(axis=0)), place_of(whole.points.max(axis=0))
        raise InputError(f"the plane does not cut the surface, which lies between {low} and {high}")
    curves.sort(key=lambda curve: -_length_of(curve))
    return Section(curves, point, direction, whole.unit, whole.crs)


def _length_of(line: Floats) -> float:
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())
