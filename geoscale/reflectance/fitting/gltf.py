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
#: The cost of leaving the extension's default, which keeps the material near to what a viewer
#: without the extension shows.
_EXTENSION_COST = 0.01
#: Added to pictures before their logarithm is taken, as a share of their mean.
_DARK = 0.05


@cache
def _ball() -> tuple[Floats, Floats]:
    """A small ball's normals, and what each entry of a table adds to its picture in the studio."""
    normals = ball_normals(24)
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

    wanted = picture(brdf)
    color = brdf.albedo().clip(0.01, 0.99)
    floor = _DARK * wanted.mean() + 1e-6
    bounds = ([0, 0, 0, 0, _LEAST_ROUGHNESS, 0], 1)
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
