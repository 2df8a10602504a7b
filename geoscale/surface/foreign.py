"""A surface's arrays to and from the geometries of trimesh and Open3D."""

from typing import Any

import numpy as np

from geoscale._extras import import_extra
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.checks import eight_bit, joined_colors
from geoscale.units import unit_named

#: The keywords of `Surface.from_mesh` if there are faces, and otherwise of `Surface.from_points`.
Arrays = dict[str, Any]


def trimesh_arrays(geometry: Any) -> Arrays:
    return _trimesh_arrays(geometry) | {"unit": unit_named(geometry.units or "")}


def _trimesh_arrays(geometry: Any) -> Arrays:
    import trimesh

    if isinstance(geometry, trimesh.Scene):
        parts = geometry.dump()
        meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        clouds = [part for part in parts if isinstance(part, trimesh.PointCloud)]
        if not meshes and not clouds:
            raise InputError("it holds no faces and no points")
        return _joined([_trimesh_arrays(part) for part in meshes or clouds])
    if not isinstance(geometry, trimesh.Trimesh | trimesh.PointCloud):
        raise InputError(f"expected a trimesh mesh, cloud or scene, not {type(geometry).__name__}")
    visual: Any = geometry.visual
    colored = visual is not None and visual.kind == "vertex" and len(visual.vertex_colors)
    colors = np.asarray(visual.vertex_colors)[:, :3] if colored else None
    if isinstance(geometry, trimesh.Trimesh) and len(geometry.faces):
        values = {
            name: array
            for name, array in geometry.vertex_attributes.items()
            if np.shape(array)[:1] == (len(geometry.vertices),)
        }
        mesh = {"vertices": geometry.vertices, "faces": geometry.faces}
        return mesh | {"colors": colors, "values": values}
    return {"points": geometry.vertices, "colors": colors, "values": {}}


def _joined(parts: list[Arrays]) -> Arrays:
    """The parts of a scene as one, with the attributes that they all have."""
    key = "vertices" if "faces" in parts[0] else "points"
    counts = [len(part[key]) for part in parts]
    shared = [name for name in parts[0]["values"] if all(name in p["values"] for p in parts)]
    whole = {
        key: np.concatenate([part[key] for part in parts]),
        "colors": joined_colors([part["colors"] for part in parts], counts),
        "values": {name: np.concatenate([p["values"][name] for p in parts]) for name in shared},
    }
    if "faces" in parts[0]:
        starts = np.cumsum([0, *counts[:-1]])
        whole["faces"] = np.concatenate(
            [part["faces"] + start for part, start in zip(parts, starts, strict=True)]
        )
    return whole


def open3d_arrays(geometry: Any) -> Arrays:
    legacy = geometry.to_legacy() if hasattr(geometry, "to_legacy") else geometry

    def values(name: str) -> Any:
        array = np.asarray(getattr(legacy, name))
        return array if len(array) else None

    if hasattr(legacy, "triangles"):
        colors = values("vertex_colors")
        return {"vertices": legacy.vertices, "faces": legacy.triangles, "colors": colors}
    if hasattr(legacy, "points") and hasattr(legacy, "normals"):
        return {"points": legacy.points, "normals": values("normals"), "colors": values("colors")}
    raise InputError(
        f"expected an Open3D PointCloud or TriangleMesh, not {type(geometry).__name__}"
    )


def to_trimesh(
    points: Floats, faces: Integers | None, colors: Integers | None, unit: str | None
) -> Any:
    import trimesh

    levels = None if colors is None else eight_bit(colors)
    metadata = {} if unit is None else {"units": unit}
    if faces is None:
        return trimesh.PointCloud(points.copy(), colors=levels, metadata=metadata)
    return trimesh.Trimesh(
        points.copy(), faces, vertex_colors=levels, metadata=metadata, process=False
    )


def to_open3d(
    points: Floats, faces: Integers | None, colors: Integers | None, normals: Floats
) -> Any:
    open3d = import_extra("open3d", "open3d")
    vectors = open3d.utility.Vector3dVector
    shades = vectors() if colors is None else vectors(colors / np.iinfo(colors.dtype).max)
    if faces is None:
        cloud = open3d.geometry.PointCloud(vectors(points))
        cloud.normals, cloud.colors = vectors(normals), shades
        return cloud
    mesh = open3d.geometry.TriangleMesh(vectors(points), open3d.utility.Vector3iVector(faces))
    mesh.vertex_normals, mesh.vertex_colors = vectors(normals), shades
    return mesh
