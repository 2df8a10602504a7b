"""The furnished room as a binary glTF."""

from pathlib import Path

import numpy as np
import trimesh
from matplotlib import colormaps
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError, RefusedError
from geoscale.io.photos import from_srgb
from geoscale.io.storage import replacing
from geoscale.surface.transforms import apply, from_parts

#: The colour of the empty room.
_PLASTER = 0.85, 0.84, 0.8
#: From z up to glTF's y up.
_Y_UP = from_parts([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.zeros(3))


def color_of(name: str) -> tuple[float, float, float]:
    """In sRGB, for a name of `Boxes.meshes`. A thing has the colour of its number in the plan."""
    return _PLASTER if name == "room" else colormaps["tab10"](int(name.split()[0]) % 10)[:3]


def save_furnished(
    path: AnyPath, meshes: dict[str, trimesh.Trimesh], room_from_scan: Floats
) -> None:
    """Each node's origin is under its middle. Faces have one side, so walls hide nothing."""
    if Path(path).suffix.lower() != ".glb":
        raise InputError(f"{path}: a furnished room is written as .glb")
    if not meshes:
        raise RefusedError("neither a room nor any thing in it was found")
    scene = trimesh.Scene()
    for name, mesh in meshes.items():
        points = apply(_Y_UP @ room_from_scan, mesh.vertices)
        origin = points.min(axis=0) + np.ptp(points, axis=0) * (0.5, 0, 0.5)
        paint = PBRMaterial(
            name, baseColorFactor=from_srgb(np.array(color_of(name))), metallicFactor=0
        )
        part = trimesh.Trimesh(points - origin, mesh.faces, visual=TextureVisuals(material=paint))
        scene.add_geometry(part, name, name, transform=from_parts(np.eye(3), origin))
    with replacing(path) as stream:
        stream.write(scene.export(file_type="glb", include_normals=False))
