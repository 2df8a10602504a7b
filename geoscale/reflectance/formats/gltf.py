"""glTF's metallic-roughness material with KHR_materials_specular, and GLB files that carry it."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from PIL import Image
from scipy.optimize import least_squares

from geoscale._types import Floats, Integers
from geoscale.io.photos import displayed
from geoscale.reflectance.inverse.tables import by_entry, table_of
from geoscale.reflectance.materials.angles import cosines
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.measured import Samples, log_rms
from geoscale.reflectance.materials.space import GRID
from geoscale.reflectance.rendering.pictures import shade
from geoscale.reflectance.rendering.studio_light import studio
from geoscale.surface.normal_map import NormalMap

#: A dielectric's reflectance head-on, at glTF's default index of 1.5.
_DIELECTRIC = 0.04
#: Viewers do not resolve a smaller roughness.
_LEAST_ROUGHNESS = 0.04
#: The cost of leaving the extension's default, which keeps the material near to what a viewer
#: without the extension shows.
_EXTENSION_COST = 0.01
#: Added to pictures before their logarithm is taken, as a share of their mean.
_DARK = 0.05


@dataclass(frozen=True, eq=False)
class GltfMaterial(BRDF):
    """A material as glTF 2.0 defines it.

    Attributes
    ----------
    base_color : (3,)
        Linear RGB.
    metallic, roughness, specular : float
        From 0 to 1. The last is the `specularFactor` of KHR_materials_specular.
    error : float
        The RMS relative difference between balls of this and of the original, in the studio.
    log_rms : float
        The same for the values themselves, as `log_rms` measures a fit.
    """

    base_color: Floats
    metallic: float
    roughness: float
    specular: float
    error: float = 0.0
    log_rms: float = 0.0

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        """GGX with height-correlated masking, mixed with a matte base by Schlick's Fresnel term."""
        alpha2, both = self.roughness**4, np.maximum(cosines(theta_h, theta_d, phi_d), 1e-6)
        normals = alpha2 / (np.pi * (np.cos(theta_h) ** 2 * (alpha2 - 1) + 1) ** 2)
        visibility = 0.5 / np.sum(both * np.sqrt(alpha2 + (1 - alpha2) * both[::-1] ** 2), axis=0)
        gloss, rise = (normals * visibility)[..., None], (1 - np.cos(theta_d))[..., None] ** 5
        fresnel = self.specular * (_DIELECTRIC + (1 - _DIELECTRIC) * rise)
        dielectric = (1 - fresnel) * self.base_color / np.pi + fresnel * gloss
        metal = (self.base_color + (1 - self.base_color) * rise) * gloss
        return (1 - self.metallic) * dielectric + self.metallic * metal


@cache
def _ball() -> tuple[Floats, Floats]:
    """A small ball's normals, and what each entry of a table adds to its picture in the studio."""
    normals = NormalMap.sphere(24).normals
    normals = normals[normals[..., 2] < -0.2]
    return normals, by_entry(normals, studio())


def fit_gltf(brdf: BRDF) -> GltfMaterial:
    """The glTF material whose ball in the studio looks most like this one's."""
    normals, transport = _ball()

    def picture(material: BRDF) -> Floats:
        return np.einsum("cne,ce->nc", transport, table_of(material).astype(np.float32))

    def material_of(x: Floats) -> GltfMaterial:
        return GltfMaterial(x[:3], *map(float, x[3:]))

    def errors(x: Floats) -> Floats:
        logs = np.log((picture(material_of(x)) + floor) / (wanted + floor)).ravel()
        return np.append(logs / np.sqrt(len(logs)), _EXTENSION_COST * (1 - x[5]))

    wanted, color = picture(brdf), brdf.albedo().clip(0.01, 0.99)
    floor, bounds = _DARK * wanted.mean() + 1e-6, ([0, 0, 0, 0, _LEAST_ROUGHNESS, 0], 1)
    fits = [
        least_squares(errors, [*color, *start, 0.8], bounds=bounds, diff_step=1e-3, ftol=1e-3)
        for start in ((0.05, 0.2), (0.05, 0.6), (0.9, 0.3))
    ]
    nearest = material_of(min(fits, key=lambda fit: fit.cost).x)
    ours, theirs = (shade(normals, each, studio()) + floor for each in (nearest, brdf))
    return replace(
        nearest,
        error=float(np.sqrt(np.mean(np.log(ours / theirs) ** 2))),
        log_rms=log_rms(nearest, Samples(GRID[0], GRID[1], brdf.evaluate(*GRID))),
    )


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
        entry["extensions"] = {"KHR_materials_specular": {"specularFactor": material.specular}}
        entry["extras"] = {
            "conversion_error": material.error,
            "conversion_log_rms": material.log_rms,
        }
        tree["extensionsUsed"] = ["KHR_materials_specular"]

    return trimesh.exchange.gltf.export_glb(scene, True, tree_postprocessor=describe)
