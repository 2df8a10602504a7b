"""Binary glTF, through trimesh, which passes over what it cannot decode. That is refused here.

glTF has metres, y up and linear colours. A surface has its own unit and axes, and colours in sRGB.
"""

import json
import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.exchange.gltf import export_glb, load_glb

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.photos import displayed, from_srgb
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts
from geoscale.units import unit_named

#: The extension of compressed meshes.
_DRACO = "KHR_draco_mesh_compression"
#: The extension that repeats a mesh in many places.
_INSTANCING = "EXT_mesh_gpu_instancing"
#: The extensions that are decoded, or that change only how the shape is shaded.
_HARMLESS = re.compile(rf"{_DRACO}|KHR_mesh_quantization|\w+_(materials|texture|lights)_\w+")
#: The mode of a primitive whose triangles share its first vertex.
_TRIANGLE_FAN = 6
#: The component type of 32-bit floats.
_FLOAT = 5126
#: In the extras of a file of ours. Its one node stands the mesh upright, and holds its offset.
_OURS = "geoscale"
_Y = np.array([0.0, 1.0, 0.0])
#: glTF's default material is a metal, on which a scan's colours look nearly black.
_MATTE = {"pbrMetallicRoughness": {"metallicFactor": 0.0}, "doubleSided": True}


def glb_of(mesh: Surface, offset: Floats) -> bytes:
    """The vertices are stored less an offset. Their node adds it, and turns the mesh's up to y."""
    assert mesh.faces is not None
    geometry = trimesh.Trimesh(mesh.points - offset, mesh.faces, process=False)
    node: dict[str, Any] = {"mesh": 0, "extras": {_OURS: {"unit": mesh.unit}}}
    turn = Rotation.identity() if mesh.up is None else Rotation.align_vectors([_Y], [mesh.up])[0]
    if mesh.up is not None:
        node["rotation"] = turn.as_quat().tolist()
    if offset.any():
        node["translation"] = turn.apply(offset).tolist()
    if mesh.colors is not None:
        # trimesh would store 8 bits, which are too few for dark linear colours.
        levels = mesh.colors / np.iinfo(mesh.colors.dtype).max
        geometry.vertex_attributes["_linear"] = from_srgb(levels).astype(np.float32)

    def describe(tree: dict[str, Any]) -> None:
        (primitive,) = tree["meshes"][0]["primitives"]
        if mesh.colors is not None:
            primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_linear")
        tree["materials"], primitive["material"] = [_MATTE], 0
        tree["scenes"], tree["nodes"] = [{"nodes": [0]}], [node]

    return export_glb(trimesh.Scene(geometry), False, tree_postprocessor=describe)


def read_glb(path: Path) -> list[Surface]:
    return [_mesh(read_bytes(path))]


def _mesh(data: bytes) -> Surface:
    if data[:4] != b"glTF":
        raise InputError("it does not start like a GLB file")
    # trimesh answers a damaged file with whatever error its parser happens to meet.
    with blamed_on_format("GLB", Exception):
        tree = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
        primitives = [each for mesh in tree.get("meshes", []) for each in mesh["primitives"]]
        _check_scene(tree)
        for primitive in primitives:
            _check_primitive(primitive, tree["accessors"])
        normalised = _has_normalised_positions(primitives, tree.get("accessors", []))
        contents = load_glb(BytesIO(data), skip_materials=True, process=False)
        for part in contents["geometry"].values():
            if _DRACO in tree.get("extensionsUsed", []) and not part["vertices"].any():
                raise InputError(
                    "its Draco compression cannot be decoded: it is damaged, or needs "
                    "pip install 'geoscale[cad]'"
                )
            if normalised:
                part["vertices"] = _shares(part["vertices"])
            if "vertex_colors" in part:
                part["vertex_colors"] = _colors(part["vertex_colors"], tree)
        node = _our_node(tree)
        if node is None:
            mesh = Surface.from_trimesh(trimesh.load_scene(contents))
            return replace(mesh, unit=_unit_of(tree), up=_Y)
        back = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).inv()
        shift = from_parts(np.eye(3), back.apply(node.get("translation", (0, 0, 0))))
        contents["graph"] = [edge | {"matrix": shift} for edge in contents["graph"]]
        notes = node.get("extras", {}).get(_OURS)
        return replace(
            Surface.from_trimesh(trimesh.load_scene(contents)),
            unit=notes.get("unit") if isinstance(notes, dict) else None,
            up=back.apply(_Y) if "rotation" in node else None,
        )


def _our_node(tree: dict[str, Any]) -> dict[str, Any] | None:
    """The one node of a file that we wrote, in which a unit or an up may not have been known."""
    nodes = tree.get("nodes", [])
    is_ours = tree.get("materials") == [_MATTE] and "trimesh" in tree["asset"].get("generator", "")
    if is_ours and len(nodes) == 1 and not {"matrix", "scale"} & set(nodes[0]):
        return nodes[0]
    return None


def _unit_of(tree: dict[str, Any]) -> str:
    """The metre, unless trimesh noted another unit for all the meshes."""
    extras = [each.get("extras") for each in tree.get("meshes", [])]
    stated = {unit_named(str(each.get("units"))) for each in extras if isinstance(each, dict)}
    return (stated.pop() if len(stated) == 1 else None) or "m"


def _check_scene(tree: dict[str, Any]) -> None:
    nodes = tree.get("nodes", [])
    needed = [*tree.get("extensionsRequired", [])]
    needed += [_INSTANCING for node in nodes if _INSTANCING in node.get("extensions", {})]
    for name in needed:
        if not _HARMLESS.fullmatch(name):
            raise InputError(f"it needs the extension {name[:80]}; export it without")
    if any("skin" in node for node in nodes):
        raise InputError("it has a skin, which bends it; export it with the pose applied")
    if any(any(each.get("weights", [])) for each in [*nodes, *tree.get("meshes", [])]):
        raise InputError("it has morph targets in use; export it with them applied")


def _check_primitive(primitive: dict[str, Any], accessors: list[dict[str, Any]]) -> None:
    if primitive.get("mode") == _TRIANGLE_FAN:
        raise InputError("it has a triangle fan; export it with plain triangles")
    used = primitive["attributes"] | {"indices": primitive.get("indices")}
    for name in ("POSITION", "COLOR_0", "indices"):
        if used.get(name) is None:
            continue
        accessor = accessors[used[name]]
        if "sparse" in accessor:
            raise InputError(f"its {name} has a sparse accessor; export it without")
        if "bufferView" not in accessor and _DRACO not in primitive.get("extensions", {}):
            raise InputError(f"its {name} has an accessor without data")


def _has_normalised_positions(primitives: list[dict[str, Any]], accessors: list[Any]) -> bool:
    positions = [accessors[each["attributes"]["POSITION"]] for each in primitives]
    kinds = {each.get("normalized", False) for each in positions if each["componentType"] != _FLOAT}
    if len(kinds) > 1:
        raise InputError("it mixes two kinds of quantization; export it without")
    return True in kinds


def _colors(stored: Any, tree: dict[str, Any]) -> Any:
    """As sRGB. trimesh stores a mesh's bytes as they are, and geoscale 0.1 wrote through it."""
    if stored.dtype == np.uint8 and "trimesh" in tree["asset"].get("generator", ""):
        return stored
    return displayed(_shares(stored)[:, :3], 1.0)


def _shares(values: Any) -> Any:
    """Normalised integers as the numbers from −1 or 0 to 1 that they stand for."""
    return values if values.dtype.kind == "f" else (values / np.iinfo(values.dtype).max).clip(-1)
