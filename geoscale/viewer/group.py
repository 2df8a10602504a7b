"""The 3D view of a group of scans."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Floats
from geoscale.assembly.groups import Group
from geoscale.errors import InputError
from geoscale.inspection.distances import heights_above
from geoscale.plot.assembly import placed_scans, scan_color, stance_of
from geoscale.plot.figures import PLAIN_COLOR
from geoscale.surface.surface import Surface
from geoscale.units import unit_text
from geoscale.viewer.parts import (
    MOST_POINTS,
    Marker,
    Part,
    Scene,
    file_name,
    marker_on,
    mesh_part,
    normals_of,
    scan_part,
)
from geoscale.viewer.scans import limit_of

#: The balloons of more scans than this are turned off at first.
_MOST_NUMBERED = 24
#: A mesh's vertex has the height of a scan's point that is within this many of its own edges.
_NEAR = 3.0


def group_scene(group: Group, most: int = MOST_POINTS) -> Scene:
    """The mesh and, turned off at first, the scans. Both have the scans' heights above the mesh."""
    placed = placed_scans(group)
    stance, share = stance_of(group), most // 2 // len(placed)
    scans = [
        scan_part(scan, f"{i} {file_name(scan.features.surface, 'scan')}", scan_color(i), share)
        for scan, i in zip(placed, group.poses, strict=True)
    ]
    scans = [replace(scan, role="scan") for scan in scans]
    markers = [
        _marker(str(i), scan, stance.is_scene) for scan, i in zip(scans, group.poses, strict=True)
    ]
    is_numbered = len(markers) <= _MOST_NUMBERED
    scene = Scene(scans, stance, "tints", markers=markers, is_numbered=is_numbered)
    scene = scene._replace(unit=unit_text(group.unit))
    try:
        mesh = group._mesh
    except InputError:  # the scans are too sparse for one
        return scene
    points = np.vstack([each.points for each in scans])
    heights = heights_above(mesh, points, np.vstack(list(map(normals_of, scans))))
    ends = np.cumsum([len(each.points) for each in scans])
    scans = [
        replace(each, deviations=own, visible=False)
        for each, own in zip(scans, np.split(heights, ends[:-1]), strict=True)
    ]
    return scene._replace(
        parts=[_mesh(mesh, most // 2, scans, heights), *scans],
        limit=limit_of(scans, placed[0].features.space.spacing),
        legend="height of the scans above the mesh",
        unknown="no scan is near",
    )


def _mesh(mesh: Surface, most: int, scans: list[Part], heights: Floats) -> Part:
    part = mesh_part(mesh, "Mesh", PLAIN_COLOR, most)
    assert part.faces is not None
    shown = Surface.from_mesh(part.points, part.faces).to_trimesh()
    points = np.vstack([each.points for each in scans])
    # Thinned scans have fewer points than the mesh has vertices.
    reach = _NEAR * np.sqrt(shown.area / min(len(part.points), len(scans[0].points)))
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    nearest = tree.query(part.points, distance_upper_bound=reach)[1]
    deviations = np.append(heights, np.nan)[nearest]
    normals = np.asarray(shown.vertex_normals)
    return replace(part, normals=normals, deviations=deviations, role="backdrop")


def _marker(label: str, scan: Part, is_scene: bool) -> Marker:
    """On the scan; or at its station, if it looked all round from a known place."""
    marker = marker_on(label, scan.points, None if is_scene else normals_of(scan), "neutral")
    if scan.sensor is None or scan.is_inferred or scan.sight is None or scan.sight.any():
        return marker
    ranges = np.linalg.norm(scan.points - scan.sensor.vector, axis=1)
    return marker._replace(place=scan.sensor.vector, radius=float(np.median(ranges)) / 2)
