import json
import struct

import numpy as np
import pytest
import trimesh

import geoscale as gs

CORNERS = np.eye(3, dtype="<f4")
TYPES = {"int16": 5122, "uint16": 5123, "float32": 5126}


def read(tmp_path, points=CORNERS, colors=None, accessor=(), primitive=(), node=(), **top):
    arrays = {"POSITION": points} | ({} if colors is None else {"COLOR_0": colors})
    blobs = [array.tobytes().ljust(36, b"\0") for array in arrays.values()] + top.pop("blobs", [])
    accessors = [
        {"bufferView": index, "componentType": TYPES[array.dtype.name], "count": 3, "type": "VEC3"}
        for index, array in enumerate(arrays.values())
    ]
    accessors[0] = {
        key: each for key, each in (accessors[0] | dict(accessor)).items() if each is not None
    }
    attributes = {name: index for index, name in enumerate(arrays)}
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **dict(node)}],
        "meshes": [{"primitives": [{"attributes": attributes, **dict(primitive)}]}],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": 36 * index, "byteLength": len(blob)}
            for index, blob in enumerate(blobs)
        ],
        "buffers": [{"byteLength": sum(map(len, blobs))}],
    }
    chunks = {b"JSON": json.dumps(tree | top).encode(), b"BIN\0": b"".join(blobs)}
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks.items())
    (tmp_path / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
    return gs.read(tmp_path / "a.glb")


@pytest.mark.parametrize(("normalized", "scale"), [(True, 1), (False, 1 / 32767)])
def test_quantized_positions(tmp_path, normalized, scale):
    mesh = read(
        tmp_path,
        (32767 * CORNERS).astype("<i2"),
        accessor={"normalized": normalized},
        node={"scale": [scale] * 3},
        extensionsRequired=["KHR_mesh_quantization", "KHR_texture_transform"],
    )
    np.testing.assert_allclose(mesh.points, CORNERS)


def test_linear_colours_are_read_as_srgb(tmp_path):
    assert (read(tmp_path, colors=np.full((3, 3), 0x8000, "<u2")).colors == 188).all()
    assert (read(tmp_path, colors=np.full((3, 3), 0.18, "<f4")).colors == 118).all()


def test_every_level_is_written_linear_and_read_back(tmp_path):
    colors = np.arange(258).clip(max=255).astype(np.uint8)[:, None].repeat(3, axis=1)
    points, faces = np.random.default_rng(0).random((258, 3)), np.arange(258).reshape(-1, 3)
    gs.write(tmp_path / "a.glb", gs.Surface.from_mesh(points, faces, colors=colors))
    np.testing.assert_array_equal(gs.read(tmp_path / "a.glb").colors, colors)
    (stored,) = trimesh.load(tmp_path / "a.glb", process=False).geometry.values()
    linear = stored.visual.vertex_attributes["color"]
    np.testing.assert_allclose(linear[[0, 10, 128, 255], 0], [0, 0.003035, 0.21586, 1], atol=1e-5)
    assert stored.visual.material.metallicFactor == 0


def test_the_bytes_that_trimesh_stores_are_srgb_already(tmp_path):
    mesh = gs.Surface.from_mesh(CORNERS, [[0, 1, 2]], colors=np.full((3, 3), 128))
    mesh.to_trimesh().export(tmp_path / "a.glb")
    assert (gs.read(tmp_path / "a.glb").colors == 128).all()


@pytest.mark.parametrize("up", [(0, 0, 2), (0, -1, 0), (0, 1, 0)])
def test_other_programs_see_a_mesh_upright_and_it_is_read_back_as_it_was(tmp_path, up):
    mesh = gs.Surface.from_mesh([(0, 0, 0), (1, 0, 0), up], [[0, 1, 2]])
    gs.write(tmp_path / "a.glb", mesh, up=up)
    shown = trimesh.load_mesh(tmp_path / "a.glb", process=False).vertices
    np.testing.assert_allclose(shown[2], (0, np.linalg.norm(up), 0), atol=1e-6)
    np.testing.assert_array_equal(gs.read(tmp_path / "a.glb").points, mesh.points)
    with pytest.raises(gs.InputError, match="up= is for GLB"):
        gs.write(tmp_path / "a.ply", mesh, up=up)


def draco(blob):
    name = "KHR_draco_mesh_compression"
    return {
        "blobs": [blob],
        "accessor": {"bufferView": None},
        "primitive": {"extensions": {name: {"bufferView": 1, "attributes": {"POSITION": 0}}}},
        **dict.fromkeys(["extensionsUsed", "extensionsRequired"], (name,)),
    }


def test_draco_is_decoded(tmp_path, extra):
    mesh = read(tmp_path, **draco(extra("DracoPy").encode(CORNERS, np.array([[0, 1, 2]]))))
    np.testing.assert_allclose(sorted(mesh.points.tolist()), CORNERS[::-1], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (draco(b"DRACO\2\2\1\1\0\0\0"), "Draco"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"node": {"extensions": {"EXT_mesh_gpu_instancing": {}}}}, "instancing"),
        ({"node": {"weights": [0.5]}}, "morph"),
        ({"node": {"skin": 0}}, "skin"),
        ({"accessor": {"sparse": {"count": 1}}}, "sparse"),
        ({"accessor": {"bufferView": None}}, "without data"),
        ({"primitive": {"mode": 6}}, "fan"),
    ],
)
def test_what_is_not_decoded_is_refused_by_name(tmp_path, options, message):
    with pytest.raises(gs.InputError, match=f"a.glb: .*{message}"):
        read(tmp_path, **options)
