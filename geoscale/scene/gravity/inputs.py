"""Scans, groups and photographs, as the functions of this package take them."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.features.described import Features, describe_thinned
from geoscale.io.conversion import as_scans
from geoscale.io.reading import read_all
from geoscale.normals.photograph import Photograph
from geoscale.normals.prediction import is_photograph
from geoscale.scalespace.space import ScaleSpace
from geoscale.scene.gravity.interior import facing_rooms, is_merged_interior
from geoscale.scene.gravity.vertical import Placed, even_cells, is_seen_from_within
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.surface import Surface
from geoscale.surface.thinning import thinned

#: Anything that stands for a surface; a group, or a list of posed scans; a photograph or its path;
#: or a `NormalMap`.
SceneLike: TypeAlias = Any

#: A scan is thinned to no fewer points than this. At a depth camera's full resolution, the steps
#: in which far walls are measured would be taken for jumps.
FEWEST_POINTS = 30_000
#: A cloud of several rooms needs more, to keep the two faces of their walls apart.
_FEWEST_MERGED = 100_000
#: If a scan's normals are this far from those of its thinned copy, on average, those are used.
_NOISY = np.radians(5)


def as_photograph(
    scene: SceneLike, camera: ArrayLike | None, normals: NormalMap | None = None
) -> Photograph | None:
    """None for what is no picture. Floats (rows, cols, 3) are one only if they have a camera."""
    if isinstance(scene, Photograph):
        return scene
    if isinstance(scene, NormalMap):
        return Photograph(None, scene, camera)
    if isinstance(scene, np.ndarray):
        has_optics = camera is not None or normals is not None
        is_picture = scene.dtype == np.uint8 or (scene.ndim == 3 and has_optics)
    else:
        is_picture = isinstance(scene, str | PathLike) and is_photograph(Path(scene))
    if not is_picture and normals is not None:
        raise InputError("normals= belongs to a photograph, and this is none")
    return Photograph(scene, normals, camera) if is_picture else None


def as_placed(scene: SceneLike, camera: ArrayLike | None) -> list[Placed]:
    """One scan in its own frame, or several in the frame that their poses lead to."""
    if isinstance(scene, str | PathLike):
        scene = read_all(scene, camera=camera)
        scene = scene[0] if len(scene) == 1 else scene
    elif camera is not None:
        raise InputError("camera= is for a photograph or a depth file; a scan has its own rays")
    if isinstance(scene, Features):
        return [_facing_in(scene, np.eye(4))]
    scans = as_scans(scene)
    is_group = isinstance(scene, list | tuple) or hasattr(scene, "scans")
    if sum(scan.pose is None for scan in scans) > 1:
        raise InputError("several scans need poses, such as those of a group from `assemble`")
    poses = [scan.pose if is_group and scan.pose is not None else np.eye(4) for scan in scans]
    return [
        _facing_in(describe_thinned(scan, FEWEST_POINTS), pose)
        for scan, pose in zip(scans, poses, strict=True)
    ]


def whole_surface(scan: Placed) -> Surface:
    """The scan as it was given, with all its points."""
    whole: Any = scan.features.whole or scan.features
    return whole if isinstance(whole, Surface) else whole.surface


def normals_of(scan: Placed) -> Floats:
    """(n, 3) at all its points, on the side from which the room is seen."""
    surface, samples = whole_surface(scan), scan.features.space.original.samples
    coarse = samples.normals[KDTree(samples.points).query(surface.points)[1]]
    cosines = np.vecdot(surface.normals, coarse)
    if np.arccos(np.abs(cosines).clip(0, 1)).mean() > _NOISY:
        return coarse
    signs = np.copysign(1, cosines) if surface.sensor is None else np.ones(len(cosines))
    return surface.normals * signs[:, None]


def _facing_in(features: Features, pose: Floats) -> Placed:
    """Normals whose side was only guessed point out of a room, as out of an object: turn them."""
    scan, whole = Placed(features, pose), features.whole
    is_bare = features.surface.sensor is None and features.surface.faces is None
    if is_bare and is_merged_interior(features):
        fewer = thinned(whole_surface(scan), _FEWEST_MERGED)
        inward = facing_rooms(ScaleSpace(fewer))
        inward.whole = whole
        return Placed(inward, pose)
    if features.sided or is_seen_from_within(*even_cells([scan])):
        return scan
    features.inside_out.whole = whole
    return Placed(features.inside_out, pose)
