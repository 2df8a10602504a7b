"""The share of an environment's light that a mesh's own shadows leave.

The picture without shadows has no noise, so only this ratio is sampled (Heitz, Hill and McGuire,
2018). It is exactly 1 wherever nothing is in the way.
"""

import numpy as np

from geoscale._images import smoothed_within
from geoscale._types import Floats
from geoscale.queries.tracer import SeenPoints, Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, solid_angles
from geoscale.reflectance.rendering.pictures import reflected
from geoscale.reflectance.rendering.tables import Tabulated, table_of
from geoscale.surface.frames import furthest_axes, tangent_frames

#: The most rows on which a light is sampled.
_ROWS = 128
#: The rays that are cast at a time.
_BATCH = 500_000


def unshadowed_share(
    tracer: Tracer,
    hits: SeenPoints,
    brdf: BRDF,
    light: Environment,
    light_from_mesh: Floats,
    rays: int,
) -> Floats:
    """(n, 3) from so many rays a pixel: half drawn from the light, and half from the material."""
    light = for_sampling(light)
    material = Tabulated(table_of(brdf))
    random = np.random.default_rng(0)
    sums = np.zeros((len(hits.points), 2, 3))
    for start in range(0, len(sums), _BATCH // rays):
        batch = slice(start, start + _BATCH // rays)
        normals, views = (each[batch] @ light_from_mesh.T for each in (hits.normals, hits.views))
        directions, densities = sampled_directions(
            normals, views, material, light, rays // 2, random
        )
        values = reflected(normals[:, None], material, directions, views[:, None])
        values *= light.radiance(directions) / (densities[..., None] + 1e-300)
        lit = tracer.is_open(hits.points[batch], hits.normals[batch], directions @ light_from_mesh)
        sums[batch, 0], sums[batch, 1] = np.einsum("nkc,nk->nc", values, lit), values.sum(axis=1)
    return smoothed_within(hits.mask, (sums[:, 0] + 1e-300) / (sums[:, 1] + 1e-300), 0.7)


def for_sampling(light: Environment) -> Environment:
    return light.resized(_ROWS) if light.shape[0] > _ROWS else light


def sampled_directions(
    normals: Floats,
    views: Floats,
    material: BRDF,
    light: Environment,
    count: int,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """(n, 2 count, 3) and the sum of the two densities there, which is the balance heuristic."""
    rows, cols = light.shape
    powers = (light.texels.sum(axis=2) * solid_angles(rows, cols)[:, None]).ravel() + 1e-300
    strata = (np.arange(count) + random.random((len(normals), count))) / count
    row, col = np.divmod(np.searchsorted(np.cumsum(powers)[:-1] / powers.sum(), strata), cols)
    edges = np.cos(np.linspace(0, np.pi, rows + 1))
    down, across = random.random((2, *row.shape))
    height = edges[row] + down * np.diff(edges)[row]
    turn = ((col + across) / cols - 0.5) * 2 * np.pi
    radius = np.sqrt(1 - height**2)
    to_light = np.stack([radius * np.sin(turn), -height, radius * np.cos(turn)], axis=-1)

    frames = tangent_frames(normals, furthest_axes(normals))
    local = views[:, None] @ frames.mT
    drawn, of_drawn = material.sample(local.repeat(count, axis=1), random)
    directions = np.concatenate([to_light, drawn @ frames], axis=1)
    of_material = np.hstack([material.density(to_light @ frames.mT, local), of_drawn])
    return directions, of_material + light.radiance(directions).sum(axis=2) / powers.sum()
