"""What a 3D view holds: clouds and meshes, with no more detail than a browser turns smoothly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal, NamedTuple

import numpy as np

from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.plot.shading import Splats, cells_within, disc_radii
from geoscale.plot.upright import Upright
from geoscale.scene.gravity.vertical import Placed, line_of_sight
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, normalised, scale_of
from geoscale.units import unit_text

Color = tuple[float, float, float]
#: Green with a tick, red with a cross, amber with an exclamation mark, or plain.
Status = Literal["good", "bad", "doubt", "neutral"]
#: How a part shares the view with others that lie in the same place:
#:
#: - "plain": whichever is nearer shows.
#: - "scan": the same, and one switch turns all of these on and off.
#: - "measured": as plain; but among deviations its back is grey, since that side was not seen.
#: - "reference": among deviations it is grey, and lets those that have them show through.
#: - "backdrop": it always lets the others show through, and keeps its own colours.
#: - "nominal": it is only hatched over the others, and is solid when it is alone.
Role = Literal["plain", "scan", "measured", "reference", "backdrop", "nominal"]

#: The points that a page holds in all. A mesh's vertex counts as one.
MOST_POINTS = 800_000
#: The weight of the normal at a marker, against the mean normal of all that it marks.
_OWN_NORMAL = 0.2
#: The quantiles between which intensities are drawn from dark grey to white.
_INTENSITIES = 0.02, 0.98
#: That dark grey.
_DARKEST = 0.15


@dataclass(frozen=True, eq=False)
class Part:
    """A cloud or a mesh that can be turned on and off."""

    name: str
    tint: Color
    points: Floats  #: (n, 3), in the view's frame
    colors: Floats | None  #: (n, 3) in 0–1
    normals: Floats | None = None  #: (n, 3); without them a mesh is flat and a cloud is unlit
    radii: Floats | None = None  #: (n,) of a cloud's discs
    faces: Integers | None = None
    deviations: Floats | None = None  #: (n,) signed lengths; NaN for none
    sensor: Sensor | None = None
    is_inferred: bool = False  #: whether the sensor is only where the scan seems to be seen from
    sight: Floats | None = None  #: (3,) in which the sensor looked; zero for all round
    visible: bool = True
    role: Role = "plain"


class Marker(NamedTuple):
    """A balloon that points at a place. Its label ties it to a table's `Row`."""

    label: str
    place: Floats  #: (3,)
    radius: float  #: of what a flight to it must show
    normal: Floats | None = None  #: (3,) towards the side from which it can be seen
    status: Status = "neutral"


class Scene(NamedTuple):
    """The contents of one 3D view."""

    parts: list[Part]
    stance: Upright
    #: How the parts start out: in their own "colors", in their "tints", or by their "deviations".
    coloring: str
    limit: float = 0.0  #: the deviation that has the strongest colour
    legend: str = "deviation"
    ramp: Floats | None = None  #: (k, 3) equal bands from −`limit` to `limit`, if not the usual
    ticks: Sequence[float] = (0.0,)  #: the deviations that the legend names between its ends
    unknown: str = "not measured"  #: what grey means
    markers: Sequence[Marker] = ()
    is_numbered: bool = True  #: whether the markers' balloons show at first
    unit: str = unit_text(None)  #: what follows each length, from `unit_text`


def file_name(scan: Surface, otherwise: str) -> str:
    return PurePath(scan.name or otherwise).name


def marker_on(label: str, points: Floats, normals: Floats | None, status: Status) -> Marker:
    """At the one of some points that is nearest to their middle, and wide enough for them all."""
    middle = points.mean(axis=0)
    nearest = np.square(points - middle).sum(axis=1).argmin()
    radius = float(np.linalg.norm(points - points[nearest], axis=1).max())
    if normals is None:
        return Marker(label, points[nearest], radius, None, status)
    # The normals of a bore cancel, and those of a dent do not.
    normal = normalised(normals.mean(axis=0) + _OWN_NORMAL * normals[nearest])
    return Marker(label, points[nearest], radius, normal, status)


def scan_part(
    scan: Placed, name: str, tint: Color, most: int, deviations: Floats | None = None
) -> Part:
    """A scan as at most about `most` points. `deviations` has one for each of its own."""
    features, surface = scan.features, scan.features.surface
    if surface.faces is not None:
        moved = replace(surface, points=apply(scan.pose, surface.points))
        return mesh_part(moved, name, tint, most, deviations)
    cells = cells_within(features, most)
    # Each sample is shown at one of the points that it stands for, with that point's colour.
    shown = np.empty(len(surface.samples.areas), np.int64)
    shown[surface.nearest_samples] = np.arange(len(surface.points))
    shown = shown[cells.seeds]
    colors, sensor = point_colors(surface, shown), features.viewpoint
    return Part(
        name,
        tint,
        apply(scan.pose, surface.points[shown]),
        colors,
        scan.turned(cells.samples.normals),
        disc_radii(cells.samples.areas)[0] * scale_of(scan.pose),
        deviations=None if deviations is None else deviations[shown],
        sensor=None if sensor is None else sensor.transformed(scan.pose),
        is_inferred=surface.sensor is None,
        sight=scan.turned(line_of_sight(features)),
    )


def mesh_part(
    mesh: Surface, name: str, tint: Color, most: int, deviations: Floats | None = None
) -> Part:
    """A mesh. If it has more than `most` vertices, those that share a voxel become one."""
    assert mesh.faces is not None
    points, faces, colors = mesh.points, mesh.faces, point_colors(mesh, slice(None))
    if len(points) <= most:
        return Part(name, tint, points, colors, faces=faces, deviations=deviations)
    # A surface crosses about one and a half voxels for each voxel's face of its area.
    voxel = np.sqrt(1.5 * mesh.to_trimesh().area / most)
    first, owners = distinct(np.floor((points - points.min(axis=0)) / voxel))
    faces = owners[faces]
    return Part(
        name,
        tint,
        sums_by(owners, points - points[0]) / np.bincount(owners)[:, None] + points[0],
        None if colors is None else colors[first],
        faces=faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)],
        deviations=None if deviations is None else deviations[first],
    )


def splats_part(name: str, tint: Color, splats: Splats, kept: Booleans) -> Part:
    return Part(name, tint, splats.points[kept], None, splats.normals[kept], splats.radii[kept])


def normals_of(part: Part) -> Floats:
    if part.normals is not None:
        return part.normals
    assert part.faces is not None
    return Surface.from_mesh(part.points, part.faces).normals


def point_colors(surface: Surface, shown: Integers | slice) -> Floats | None:
    """The colours of some points or, failing those, their intensities as greys."""
    if surface.colors is not None:
        return surface.colors[shown] / np.iinfo(surface.colors.dtype).max
    if surface.intensities is None:
        return None
    values = surface.intensities[shown]
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, _INTENSITIES) if len(known) else (0, 0)
    if low == high:
        return None
    greys = np.interp(np.nan_to_num(values, nan=high), (low, high), (_DARKEST, 1.0))
    return np.repeat(greys[:, None], 3, axis=1)
