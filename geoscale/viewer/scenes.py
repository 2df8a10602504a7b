"""The 3D view of each kind of thing: scans, a group, a registration and a recognition."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Floats
from geoscale.assembly.groups import Group
from geoscale.errors import InputError
from geoscale.features.described import Features, describe
from geoscale.inspection.distances import heights_above
from geoscale.plot.assembly import placed_scans, scan_color
from geoscale.plot.figures import PLAIN_COLOR, SOURCE_COLOR, TARGET_COLOR, deviation_limit
from geoscale.plot.pair import heights_on_either_side
from geoscale.plot.scans import title_of
from geoscale.plot.upright import Upright, upright
from geoscale.recognition.result import Recognition
from geoscale.registration.result import Registration
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, inverted
from geoscale.viewer.parts import MOST_POINTS, Part, Scene, mesh_part, point_colors, scan_part

#: A cloud with more than this many times the points that can be shown is first cut to that many,
#: at random, since its normals would take long to find.
_OVERSAMPLED = 3
#: The view of points that span no surface.
_ALONG_AXES = Upright(np.array([0.0, 0.0, 1.0]), None, np.array([0.0, 1.0, 0.0]), False)


def scans_scene(scans: Sequence[Surface], names: Sequence[str]) -> Scene:
    """Each scan where its pose puts it. Its field `distance`, if it has one, is its deviation."""
    parts, placed, most = list[Part](), list[Placed](), MOST_POINTS // len(scans)
    for number, (whole, name) in enumerate(zip(scans, names, strict=True)):
        scan, pose = _cut_down(whole, most), np.eye(4) if whole.pose is None else whole.pose
        tint = scan_color(number) if len(scans) > 1 else PLAIN_COLOR
        deviations = _distances(scan)
        try:
            placed.append(Placed(describe(scan), pose))
        except InputError:  # its points span no surface
            points, colors = apply(pose, scan.points), point_colors(scan, slice(None))
            parts.append(Part(name, tint, points, colors, deviations=deviations))
        else:
            parts.append(scan_part(placed[-1], name, tint, most, deviations))
    stance = upright(placed) if placed else _ALONG_AXES
    limit = _limit(parts, min((each.features.space.spacing for each in placed), default=0.0))
    return Scene(parts, stance, "deviations" if limit else _own_or_tints(parts), limit)


def group_scene(group: Group, most: int = MOST_POINTS) -> Scene:
    """The mesh and, turned off at first, the scans with their heights above it."""
    placed = placed_scans(group)
    share = most // 2 // len(placed)
    scans = [
        scan_part(scan, f"{i} {title_of(scan.features.surface, '')}", scan_color(i), share)
        for scan, i in zip(placed, group.poses, strict=True)
    ]
    try:
        mesh = group._mesh
    except InputError:  # the scans are too sparse for one
        return Scene(scans, upright(placed), _own_or_tints(scans))
    model = mesh_part(mesh, "Mesh", PLAIN_COLOR, most // 2)
    assert model.faces is not None
    shown = Surface.from_mesh(model.points, model.faces)
    model = replace(model, normals=np.asarray(shown.to_trimesh().vertex_normals))
    normals = np.vstack([_normals(each) for each in scans])
    heights = heights_above(mesh, np.vstack([each.points for each in scans]), normals)
    ends = np.cumsum([len(each.points) for each in scans])
    scans = [
        replace(each, deviations=own, visible=False)
        for each, own in zip(scans, np.split(heights, ends[:-1]), strict=True)
    ]
    limit = _limit(scans, placed[0].features.space.spacing)
    return Scene([model, *scans], upright(placed), "colors", limit, "height above the mesh")


def pair_scene(source: Features, target: Features, result: Registration) -> Scene:
    """The source under the best pose, with its heights above the target; or as given, if none."""
    pose = result.candidates[0].transform if result.candidates else np.eye(4)
    placed = Placed(target), Placed(source, pose)
    names = title_of(target.surface, "target"), title_of(source.surface, "source")
    fixed = scan_part(placed[0], names[0], TARGET_COLOR, MOST_POINTS // 2)
    moved = scan_part(placed[1], names[1], SOURCE_COLOR, MOST_POINTS // 2)
    if not result.candidates:
        return Scene([moved, fixed], upright(placed[:1]), "tints")
    heights = heights_on_either_side(target, moved.points, _normals(moved))
    limit = deviation_limit(result.candidates[0].rmse, source.space.spacing)
    parts = [replace(moved, deviations=heights), fixed]
    return Scene(parts, upright(placed), "tints", limit, "height above the target")


def recognition_scene(scan: Features, found: Recognition) -> Scene:
    """The scan, and each detection's model in its place, with the scan's heights above them."""
    placed = Placed(scan)
    whole = scan_part(placed, title_of(scan.surface, "scene"), PLAIN_COLOR, MOST_POINTS // 2)
    heights, parts = np.full(len(whole.points), np.nan), []
    for number, each in enumerate(found):
        model = found._models[each.name]
        copy = Placed(describe(model), each.transform)
        parts.append(scan_part(copy, each.name, scan_color(number), MOST_POINTS // 2 // len(found)))
        gaps = KDTree(each.points).query(whole.points, distance_upper_bound=scan.space.spacing)[0]
        explained = np.isfinite(gaps)
        in_model = Placed(scan, inverted(each.transform))
        points = apply(in_model.pose, whole.points[explained])
        normals = in_model.turned(_normals(whole)[explained])
        heights[explained] = each.scale * heights_above(model, points, normals)
    if not found:
        return Scene([whole], upright([placed]), _own_or_tints([whole]))
    limit = deviation_limit(max(each.rmse for each in found), scan.space.spacing)
    parts.insert(0, replace(whole, deviations=heights))
    return Scene(parts, upright([placed]), "tints", limit, "height above the models")


def _normals(part: Part) -> Floats:
    if part.normals is not None:
        return part.normals
    assert part.faces is not None
    return Surface.from_mesh(part.points, part.faces).normals


def _cut_down(scan: Surface, most: int) -> Surface:
    count = len(scan.points)
    if scan.kind != "cloud" or count <= _OVERSAMPLED * most:
        return scan
    return scan.selected(np.random.default_rng(0).choice(count, _OVERSAMPLED * most, replace=False))


def _distances(scan: Surface) -> Floats | None:
    values = scan.values.get("distance")
    if values is None or values.ndim > 1 or values.dtype.kind not in "iuf":
        return None
    return np.where(np.isfinite(values), values, np.nan)


def _limit(parts: list[Part], spacing: float) -> float:
    """From the 68th percentile, which is a normal distribution's RMS but ignores outliers."""
    known = [abs(each[~np.isnan(each)]) for part in parts if (each := part.deviations) is not None]
    sizes = np.concatenate([np.empty(0), *known])
    return deviation_limit(float(np.quantile(sizes, 0.68)), spacing) if len(sizes) else 0.0


def _own_or_tints(parts: list[Part]) -> str:
    return "colors" if all(each.colors is not None for each in parts) else "tints"
