"""The glTF material that looks most like another."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import least_squares

from geoscale._types import Floats
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.materials.gltf import GltfMaterial
from geoscale.reflectance.materials.measured import GRID, Samples, log_rms
from geoscale.reflectance.rendering.pictures import ball_normals, shade
from geoscale.reflectance.rendering.studio import studio
from geoscale.reflectance.rendering.tables import by_entry, table_of

#: Viewers do not resolve a smaller roughness.
_LEAST_ROUGHNESS = 0.04
#: The cost of leaving the extensions' defaults, which keeps the material near to what a viewer
#: without them shows.
_EXTENSION_COST = 0.01
#: The greatest specular colour, at which a dielectric's gloss reflects all light.
_MOST_SPECULAR = 25.0
#: The θh and θd at which a small lamp's highlight is compared, from its core outwards.
_HIGHLIGHT = np.geomspace(0.004, 0.25, 16)[:, None], np.array([0.15, 0.45, 0.8])
#: The weight of that highlight's error, against the ball's.
_HIGHLIGHT_WEIGHT = 0.3
#: An error in its hue counts this many times more, since a bright core shows little else.
_HUE_WEIGHT = 2.0
#: A gloss stronger than this many times a plastic's must come from the metallic part.
_MOST_DIELECTRIC = 2.0
#: The metallic share, roughness and coat's roughness that fits start from.
_STARTS = (0.05, 0.15, 0.3), (0.05, 0.5, 0.1), (0.7, 0.35, 0.1), (0.9, 0.1, 0.3)
#: Added to pictures before their logarithm is taken, as a share of their mean.
_DARK = 0.05


@cache
def _ball() -> tuple[Floats, Floats]:
    """A small ball's normals, and what each entry of a table adds to its picture in the studio."""
    normals = ball_normals(24)
    return normals, by_entry(normals, studio())


def fit_gltf(brdf: BRDF) -> GltfMaterial:
    """The glTF material that looks most like this one, in the studio and under a small lamp.

    The studio's soft lights show how much a highlight reflects, and the lamp how sharp it is.
    """
    normals, transport = _ball()

    def picture(material: BRDF) -> Floats:
        return (transport @ table_of(material).astype(np.float32)[..., None])[..., 0]

    def material_of(x: Floats) -> GltfMaterial:
        metallic, roughness, specular, coat, coat_roughness = x[6:].tolist()
        return GltfMaterial(
            x[:3],
            metallic,
            roughness,
            specular,
            specular_color=x[3:6],
            clearcoat=coat,
            clearcoat_roughness=coat_roughness,
        )

    def errors(x: Floats) -> Floats:
        material = material_of(x)
        ball = np.log((picture(material) + floor) / (wanted + floor)).ravel()
        lamp = np.log((material.evaluate(*_HIGHLIGHT) + dim) / (highlight + dim))
        lamp = (lamp + _HUE_WEIGHT * (lamp - lamp.mean(axis=-1, keepdims=True))).ravel()
        excess = max(material.specular * material.specular_color.max() - _MOST_DIELECTRIC, 0)
        extensions = [*np.log(material.specular_color), 1 - material.specular, material.clearcoat]
        return np.concatenate(
            [
                ball / np.sqrt(len(ball)),
                _HIGHLIGHT_WEIGHT * lamp / np.sqrt(len(lamp)),
                _EXTENSION_COST * np.array(extensions),
                [excess],
            ]
        )

    wanted = picture(brdf)
    highlight = brdf.evaluate(*_HIGHLIGHT)
    color = brdf.albedo().clip(0.01, 0.99)
    floor = _DARK * wanted.mean() + 1e-6
    dim = color.mean() / np.pi
    lowest = [0] * 3 + [0.01] * 3 + [0, _LEAST_ROUGHNESS, 0, 0, _LEAST_ROUGHNESS]
    highest = [1] * 3 + [_MOST_SPECULAR] * 3 + [1] * 5
    fits = [
        least_squares(
            errors,
            [*color, 1, 1, 1, metallic, roughness, 0.8, 0.3, coat_roughness],
            bounds=(lowest, highest),
            diff_step=1e-3,
            ftol=3e-3,
            max_nfev=30,
        )
        for metallic, roughness, coat_roughness in _STARTS
    ]
    nearest = material_of(min(fits, key=lambda fit: fit.cost).x)
    ours, theirs = (shade(normals, each, studio()) + floor for each in (nearest, brdf))
    return replace(
        nearest,
        error=float(np.sqrt(np.mean(np.log(ours / theirs) ** 2))),
        log_rms=log_rms(nearest, Samples(GRID[0], GRID[1], brdf.evaluate(*GRID))),
    )
