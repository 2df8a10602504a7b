"""Binary glTF, through trimesh, which passes over what it cannot decode. That is refused here.

glTF has y up and linear colours. A surface has its own axes, and colours in sRGB.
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

_DRACO, _INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
#: The extensions that are decoded, or that change only how the shape is shaded.
_HARMLESS = re.compile(rf"{_DRACO}|KHR_mesh_quantization|\w+_(materials|texture|lights)_\w+")
_TRIANGLE_FAN, _FLOAT = 6, 5126
#: Marks a file whose one node does nothing but stand the mesh upright.
_UPRIGHT = {"geoscale": "the node only turns the mesh upright"}
#: glTF's default material is a metal, on which a scan's colours look nearly black.
_MATTE = {"pbrMetallicRoughness": {"metallicFactor": 0.0}, "doubleSided": True}


def glb_of(mesh: Surface, up: Floats | None) -> bytes:
    """The vertices are stored as they are. Their node turns `up` to y."""
    assert mesh.faces is not None
    geometry = trimesh.Trimesh(mesh.points, mesh.faces, process=False)
    if mesh.colors is not None:
        # trimesh would store 8 bits, which are too few for dark linear colours.
        levels = mesh.colors / np.iinfo(mesh.colors.dtype).max
        geometry.vertex_attributes["_linear"] = from_srgb(levels).astype(np.float32)

    def describe(tree: dict[str, Any]) -> None:
        (primitive,) = tree["meshes"][0]["primitives"]
        if mesh.colors is not None:
            primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_linear")
        tree["materials"], primitive["material"] = [_MATTE], 0
        tree["scenes"], tree["nodes"] = [{"nodes": [0]}], [{"mesh": 0}]
        if up is not None:
            turn = Rotation.align_vectors([(0, 1, 0)], [up])[0]
            tree["nodes"][0] |= {"rotation": turn.as_quat().tolist(), "extras": _UPRIGHT}

    return export_glb(trimesh.Scene(geometry), False, tree_postprocessor=describe)


def read_glb(path: Path) -> list[Surface]:
    return [surface_from_glb(read_bytes(path))]


def surface_from_glb(data: bytes) -> Surface:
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
        if [node.get("extras") for node in tree.get("nodes", [])] == [_UPRIGHT]:
            contents["graph"] = [edge | {"matrix": np.eye(4)} for edge in contents["graph"]]
        return replace(Surface.from_trimesh(trimesh.load_scene(contents)), unit=None)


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
