"""Pictures of a normal map in a material and a distant light, without shadows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter

from geoscale._compiled import inner, kernel
from geoscale._images import image_of, interpolated
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, PointLights
from geoscale.reflectance.rendering.quadrature import (
    LightSums,
    between,
    gather,
    light_sums,
    new_nodes,
    table_angles,
)
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import dot, row

#: Towards the camera, which is orthographic.
VIEW = np.array([0.0, 0.0, -1.0])
#: Entries of a material's table along θh, θd and |cos φd|.
_TABLE = 256, 46, 7
#: A material is nearly constant while it stays above this share of its peak.
_CORE = 0.8
#: Where pixels far outnumber them, so many normals to the width of the picture's finest detail are
#: rendered, and the pixels interpolated.
_PER_DETAIL = 3.0
#: That grid of normals is thinned by these factors in turn. The first still misses no detail.
_THINNINGS = 4, 2, 1
#: The fewest normals across a grid.
_LEAST_ACROSS = 52
#: A thinned grid serves where it errs by less than this share of the picture's brightness.
_TOLERANCE = 0.01
#: Lamps light so many normals at a time, which bounds the memory.
_CHUNK = 50_000


def render(normal_map: NormalMap, brdf: BRDF, light: Light) -> Floats:
    """(rows, cols, 3) linear RGB radiance, seen from afar along +z; zero outside the mask.

    Parameters
    ----------
    normal_map : NormalMap
        Of (rows, cols) pixels.
    brdf : BRDF
    light : Environment or PointLights
        In the camera's axes. The radiance is in its units.

    Examples
    --------
    >>> import geoscale as gs
    >>> from geoscale import reflectance
    >>> grey, sky = reflectance.DSBRDF.matte(0.5), reflectance.Environment.uniform(1)
    >>> image = reflectance.render(gs.NormalMap.sphere(16), grey, sky)
    >>> image.shape, round(float(image[8, 8, 0]), 1)
    ((16, 16, 3), 0.5)
    """
    if (
        not isinstance(normal_map, NormalMap)
        or not isinstance(brdf, BRDF)
        or not isinstance(light, Light)
    ):
        raise InputError(
            "render takes a NormalMap, a BRDF, and an Environment or PointLights; render_mesh "
            "takes a mesh"
        )
    normals = facing(normal_map.normals[normal_map.mask])
    return image_of(normal_map.mask, shade(normals, brdf, light))


def facing(normals: Floats) -> Floats:
    """Normals (n, 3), with those that face away, as noisy ones at an outline do, brought to it."""
    return normalised(np.column_stack([normals[:, :2], np.minimum(normals[:, 2], -1e-3)]))


def ball_normals(size: int) -> Floats:
    """(n, 3) those of a picture of a ball with so many pixels across, without its outline."""
    normals = NormalMap.sphere(size).normals
    return normals[normals[..., 2] < -0.2]


def shade(
    normals: Floats, brdf: BRDF, light: Light, views: Floats = VIEW, beneath: float = 0.0
) -> Floats:
    """(n, 3) the radiance of surfaces with these normals, towards one view or one for each.

    `beneath` is the mean radiance that this will be added to, which hides small errors.
    """
    if isinstance(light, PointLights):
        return _under_lamps(normals, views, brdf, light)
    theta_h, theta_d = table_angles(*_TABLE[:2])
    table = brdf.evaluate(
        theta_h[..., None], theta_d[:, None], np.arccos(np.linspace(0, 1, _TABLE[2]))
    )
    profiles = table[:, theta_d < np.radians(75), 0].reshape(len(table), -1)
    fallen = (profiles < _CORE * np.maximum.accumulate(profiles)).any(axis=1)
    core = float(theta_h[fallen.argmax(), 0]) if fallen.any() else 1.0
    across = int(2.6 * _PER_DETAIL / max(min(core, 0.15), np.pi / 4 / light.shape[0]))
    sizes = sorted({max(across // each, _LEAST_ACROSS) for each in _THINNINGS})
    sizes = [each for each in sizes if each**2 <= len(normals) / 2]
    exact = partial(_under_environment, table=table, core=core, light=light)
    if not sizes or views is not VIEW:
        return exact(normals, views)
    shaded, rough = _on_grids(normals, exact, sizes, beneath)
    if sizes[-1] < across and len(rough):
        shaded[rough] = exact(normals[rough], VIEW)
    return shaded


def _under_lamps(normals: Floats, views: Floats, brdf: BRDF, lamps: PointLights) -> Floats:
    shaded = np.zeros(normals.shape)
    for start in range(0, len(normals), _CHUNK):
        rows = slice(start, start + _CHUNK)
        own = views if views.ndim == 1 else views[rows]
        for direction, intensity in zip(lamps.directions, lamps.intensities, strict=True):
            shaded[rows] += reflected(normals[rows], brdf, direction, own) * intensity
    return shaded


def _on_grids(
    normals: Floats, exact: Callable[[Floats, Floats], Floats], sizes: list[int], beneath: float
) -> tuple[Floats, Integers]:
    """Interpolated on ever finer grids, each rendered only where the last was too coarse.

    They are in stereographic coordinates, in which a step is about the same angle everywhere.
    With the values come the rows for which even the finest grid was too coarse.
    """
    shaded, left = np.empty(normals.shape), np.arange(len(normals))
    for across in sizes:
        places = ((normals[left, 1::-1] / (1 - normals[left, 2:]) + 1) * (across - 1) / 2).T
        nearest = tuple(places.round().astype(np.int32).clip(0, across - 1))
        needed = np.zeros((across, across), bool)
        needed[nearest] = True
        needed = maximum_filter(needed, 3)
        if needed.sum() >= len(left):
            shaded[left] = exact(normals[left], VIEW)
            return shaded, left[:0]
        y, x = np.array(np.nonzero(needed)) * 2 / (across - 1) - 1
        nodes = facing(np.stack([2 * x, 2 * y, x * x + y * y - 1], axis=1))
        grid = image_of(needed, exact(nodes, VIEW))
        shaded[left] = interpolated(grid, places)
        allowed = _TOLERANCE * (grid.sum(axis=2) + 3 * (beneath + shaded.mean() / 10))
        left = left[(_interpolation_errors(grid, needed) > allowed)[nearest]]
    return shaded, left


def _interpolation_errors(grid: Floats, known: Booleans) -> Floats:
    """Near each node, summed over the channels: an eighth of the second differences."""
    padded = np.pad(np.where(known[..., None], grid, np.nan), [(1, 1), (1, 1), (0, 0)], "edge")
    down = padded[2:, 1:-1] + padded[:-2, 1:-1] - 2 * grid
    across = padded[1:-1, 2:] + padded[1:-1, :-2] - 2 * grid
    return np.nan_to_num(np.abs(down) + np.abs(across)).sum(axis=2) / 8


def reflected(normals: Floats, brdf: BRDF, directions: Floats, views: Floats = VIEW) -> Floats:
    """(..., 3) f cos θi, for unit vectors (..., 3) that broadcast against each other."""
    cos_i, cos_o = np.vecdot(normals, directions), np.vecdot(normals, views)
    half = normalised(directions + views)
    theta_h = np.arccos(np.vecdot(normals, half).clip(0, 1))
    theta_d = np.arccos(np.vecdot(half, views).clip(0, 1))
    across = (cos_o - cos_i) / (2 * np.sin(theta_h) * np.sin(theta_d) + 1e-300)
    values = brdf.evaluate(theta_h, theta_d, np.arccos(across.clip(-1, 1)))
    return values * np.maximum(cos_i, 0)[..., None]


def for_each(normals: Floats, views: Floats) -> Floats:
    """(n, 3) a view for each normal, laid out as kernels take it."""
    return np.array(np.broadcast_to(views, normals.shape), order="C")


def _under_environment(
    normals: Floats, views: Floats, table: Floats, core: float, light: Environment
) -> Floats:
    shaded, compact = np.zeros(normals.shape), np.ascontiguousarray(table, np.float32)
    arguments = normals, for_each(normals, views), light_sums(light, core), compact, shaded
    spread(_sum_light, len(normals), *arguments, grain=20)
    return np.maximum(shaded, 0)


@kernel
def _sum_light(
    start: int,
    stop: int,
    normals: Floats,
    views: Floats,
    sums: LightSums,
    table: Floats,
    shaded: Floats,
) -> None:
    """Σ f · power · cos θi, with f interpolated in a table over θh, θd and |cos φd|."""
    nodes = new_nodes(sums)
    for pixel in range(start, stop):
        normal, view = row(normals, pixel), row(views, pixel)
        for node in range(gather(sums, normal, view, nodes)):
            cos_i, h, d = nodes.cosine[node], nodes.across[node], nodes.along[node]
            sines = np.sqrt(h**4 * (2 - h**4) * d**2 * (2 - d**2))
            across = min(abs(cos_i - dot(normal, view)) / (2 * sines + 1e-30), 1.0)
            places = between(h, _TABLE[0]), between(d, _TABLE[1]), between(across, _TABLE[2])
            for channel in range(3):
                value = _interpolated(table, places, channel)
                shaded[pixel, channel] += value * nodes.power[node, channel] * cos_i


@inner
def _interpolated(table: Floats, places: tuple[tuple[int, float], ...], channel: int) -> float:
    (i, u), (j, v), (k, w) = places
    total = 0.0
    for a in range(2):
        for b in range(2):
            near, far = table[i + a, j + b, k, channel], table[i + a, j + b, k + 1, channel]
            total += (u if a else 1 - u) * (v if b else 1 - v) * (near + w * (far - near))
    return total
