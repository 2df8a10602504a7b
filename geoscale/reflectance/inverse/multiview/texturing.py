"""A mesh's paint, from photographs with their shading and highlights taken off.

Each face is mapped into the photograph that sees it best, so the mesh needs no unwrapping. Every
texel is blended from all the photographs that see it, so that no seam shows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from trimesh.remesh import subdivide_to_size

from geoscale._images import (
    image_of,
    interpolated,
    nearest_in,
)
from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.inverse.multiview.views import CroppedPhoto, view_of
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.tables import by_entry, split_table
from geoscale.surface.graph.mesh import vector_areas
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: The most texels along a side of the atlas.
_ATLAS = 4096
#: The most texels along a side of one photograph's tile in it.
_TILE = 1536
#: Faces are split until no edge is longer than this share of the diagonal, since a texture is
#: interpolated linearly and a photograph in perspective.
_LONGEST_EDGE = 0.05
#: A point is the one that a pixel shows if their distances differ by under this many pixels.
_SAME_POINT = 4.0
#: A pixel's error, relative to the picture's mean.
_NOISE = 0.05
#: The precision of the material's own colour, which unseen points get.
_PRIOR = 0.3


class ShadowedPhoto(NamedTuple):
    """A photograph, and its shadows on a small view of it."""

    photo: NDArray[Any]
    camera: Camera
    small: CroppedPhoto
    lit: Floats  #: (n, 3) for the small view's hits


class Paint(NamedTuple):
    """What one photograph says of the paint."""

    view: CroppedPhoto
    factors: Floats  #: (rows, cols, 3) on the material's diffuse colour
    weights: Floats  #: (rows, cols)


class Atlas(NamedTuple):
    vertices: Floats
    faces: Integers
    normals: Floats
    factors: Floats  #: (rows, cols, 3)
    places: Floats  #: (n, 2) each vertex's column and row


def estimate_albedo(
    tracer: Tracer, photos: list[ShadowedPhoto], table: Floats, light: Environment
) -> list[Paint]:
    """Each in the exposure of those before it."""
    side = min(_TILE, _ATLAS // int(np.ceil(np.sqrt(len(photos)))) - 1)
    axes, paints = photos[0].camera.rotation, list[Paint]()
    for each in photos:
        view = view_of(tracer, each.photo, each.camera, side)
        diffuse, specular = _parts(each, view, table, light, axes)
        values, (rows, cols) = view.values[view.hits.mask], np.nonzero(view.hits.mask)
        known = np.isfinite(values).all(axis=1) & ~view.clipped[rows, cols].any(axis=1)
        noise = _NOISE * (diffuse + specular).mean() + specular.mean(axis=1) + 1e-300
        weights = np.zeros(view.camera.shape)
        facing = np.vecdot(view.hits.normals, view.hits.views)
        weights[rows, cols] = known * (facing * diffuse.mean(axis=1) / noise) ** 2
        few = np.flatnonzero(known)[:: 1 + known.sum() // 5000]
        before, sureness = blended(paints, view.hits.points[few])
        ratios = values[few].sum(axis=1) / ((diffuse[few] * before + specular[few]).sum(1) + 1e-300)
        shared = np.minimum(sureness, weights[rows[few], cols[few]]) + 1e-9
        exposure = np.quantile(ratios, 0.5, weights=shared, method="inverted_cdf") + 1e-300
        factors = np.ones(view.values.shape)
        factors[rows, cols] = (np.nan_to_num(values) / exposure - specular) / (diffuse + 1e-300)
        paints.append(Paint(view, factors.clip(0, 1e3).astype(np.float32), weights))
    return paints


def _parts(
    shading: ShadowedPhoto, view: CroppedPhoto, table: Floats, light: Environment, axes: Floats
) -> tuple[Floats, Floats]:
    """(n, 3) the diffuse and the specular radiance at a view's hits.

    Both are rendered on the small view. The diffuse one gets its detail from the irradiance.
    """
    small, lamps = shading.small, light.to_lamps(4)

    def irradiance(normals: Floats) -> Floats:
        cosines = np.maximum(normals @ axes.T @ lamps.directions.T, 0)
        return cosines @ lamps.intensities + 0.01 * lamps.intensities.sum(axis=0) + 1e-300

    transport = by_entry(small.hits.normals @ axes.T, light, small.hits.views @ axes.T)
    diffuse, specular = np.einsum("cne,pce->pnc", transport, split_table(table)) * shading.lit
    parts = np.hstack([diffuse / irradiance(small.hits.normals), specular])
    image = image_of(small.hits.mask, parts)[nearest_in(small.hits.mask)]
    enlarged = interpolated(image, small.camera.project(view.hits.points).T)
    return enlarged[:, :3] * irradiance(view.hits.normals), enlarged[:, 3:]


def _seen(view: CroppedPhoto, points: Floats) -> tuple[Floats, Booleans]:
    """Where points fall in a view, and whether it is they that it shows there."""
    places = view.camera.project(points)
    shown = map_coordinates(view.distances, places.T, order=0)
    gaps = np.linalg.norm(points - view.camera.position, axis=1) - shown
    return places, np.abs(gaps) < _SAME_POINT * view.pixel_size


def blended(paints: list[Paint], points: Floats) -> tuple[Floats, Floats]:
    """The factors (n, 3) at points of the mesh, and their weights (n,). Unseen points get 1."""
    sums = np.full((len(points), 4), _PRIOR)
    for view, factors, weights in paints:
        places, seen = _seen(view, points)
        weighted = np.dstack([factors * weights[..., None], weights])
        sums[seen] += interpolated(weighted, places[seen].T)
    return sums[:, :3] / sums[:, 3:], sums[:, 3] - _PRIOR


def atlas_of(tracer: Tracer, paints: list[Paint]) -> Atlas:
    """A tile for each photograph, and a last row of the plain material for faces that none sees."""
    vertices, faces, normals = _fine_mesh(tracer)
    best = _best_views(paints, vertices[faces])
    size = np.max([paint.view.camera.shape for paint in paints], axis=0)
    across = int(np.ceil(np.sqrt(len(paints))))
    factors = np.ones((-(-len(paints) // across) * size[0] + 2, across * size[1], 3), np.float32)
    # A vertex is repeated for each tile that it lies in.
    keys, corners = np.unique((best[:, None] + 1) * len(vertices) + faces, return_inverse=True)
    tiles = keys // len(vertices) - 1
    sources = keys % len(vertices)
    places = np.tile([len(factors) - 1.0, 0.0], (len(keys), 1))
    for number in np.unique(best[best >= 0]):
        view = paints[number].view
        corner = np.array(divmod(number, across)) * size
        own = view.camera.project(vertices[sources[tiles == number]])
        places[tiles == number] = own.clip(0, np.array(view.camera.shape) - 1) + corner
        tile = image_of(view.hits.mask, blended(paints, view.hits.points)[0])
        window = factors[corner[0] :, corner[1] :][: len(tile), : tile.shape[1]]
        window[:] = tile[nearest_in(view.hits.mask)]
    return Atlas(
        vertices[sources], corners.reshape(-1, 3), normals[sources], factors, places[:, ::-1]
    )


def _fine_mesh(tracer: Tracer) -> tuple[Floats, Integers, Floats]:
    """Vertices, faces and normals, with long faces split."""
    mesh, longest = tracer.mesh, _LONGEST_EDGE * tracer.diagonal
    corners = mesh.points[tracer.faces]
    if np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max() > longest:
        mesh = Surface.from_mesh(*subdivide_to_size(mesh.points, tracer.faces, longest))
    assert mesh.faces is not None
    return mesh.points, mesh.faces, mesh.normals


def _best_views(paints: list[Paint], corners: Floats) -> Integers:
    """For faces (m, 3, 3), the view in which each is largest of those that see it all; or −1."""
    centres = corners.mean(axis=1)
    sizes = np.zeros((len(paints) + 1, len(corners)))
    normals = normalised(vector_areas(corners))
    for size, (view, _, _) in zip(sizes[1:], paints, strict=True):
        whole = _seen(view, corners.reshape(-1, 3))[1].reshape(-1, 3).all(axis=1)
        facing = np.abs(np.vecdot(normals, normalised(view.camera.position - centres)))
        size[:] = _seen(view, centres)[1] * (0.1 + whole) * facing / view.pixel_size**2
    return sizes.argmax(axis=0) - 1
