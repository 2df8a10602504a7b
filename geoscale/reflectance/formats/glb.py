"""GLB files of a mesh in a glTF material."""

from typing import Any

import trimesh
from PIL import Image

from geoscale._types import Floats, Integers
from geoscale.io.photos import displayed
from geoscale.reflectance.materials.gltf import GltfMaterial


def ball_glb(material: GltfMaterial) -> bytes:
    ball = trimesh.creation.icosphere(4)
    # trimesh would store the points of a unit ball and their equal normals once, which is invalid.
    return mesh_glb(material, ball.vertices / 2, ball.faces, ball.vertices)


def mesh_glb(
    material: GltfMaterial,
    vertices: Floats,
    faces: Integers,
    normals: Floats,
    paint: tuple[Floats, Floats] | None = None,
) -> bytes:
    """`paint` is a picture of factors on the base colour, and each vertex's column and row."""
    uv = texture = None
    if paint is not None:
        factors, places = paint
        texture = Image.fromarray(displayed(factors * material.base_color, 1.0))
        uv = (places + 0.5) / factors.shape[1::-1] * (1, -1) + (0, 1)  # trimesh counts v upwards
    visual = trimesh.visual.TextureVisuals(
        uv, trimesh.visual.material.PBRMaterial(baseColorTexture=texture)
    )
    # glTF's coordinates have 32 bits, so a far origin goes into the node's transform.
    centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    mesh = trimesh.Trimesh(vertices - centre, faces, None, normals, visual=visual, process=False)
    scene = trimesh.Scene()
    scene.add_geometry(mesh, transform=trimesh.transformations.translation_matrix(centre))

    def describe(tree: dict[str, Any]) -> None:
        """trimesh would round the colour to 8 bits, and knows no extension."""
        entry = tree["materials"][0]
        entry.setdefault("pbrMetallicRoughness", {}).update(
            baseColorFactor=[*(material.base_color.tolist() if paint is None else [1.0] * 3), 1.0],
            metallicFactor=material.metallic,
            roughnessFactor=material.roughness,
        )
        entry["extensions"] = {
            "KHR_materials_specular": {
                "specularFactor": material.specular,
                "specularColorFactor": [float(each) for each in material.specular_color],
            },
            "KHR_materials_clearcoat": {
                "clearcoatFactor": material.clearcoat,
                "clearcoatRoughnessFactor": material.clearcoat_roughness,
            },
        }
        entry["extras"] = {
            "conversion_error": material.error,
            "conversion_log_rms": material.log_rms,
        }
        tree["extensionsUsed"] = list(entry["extensions"])

    return trimesh.exchange.gltf.export_glb(scene, True, tree_postprocessor=describe)
