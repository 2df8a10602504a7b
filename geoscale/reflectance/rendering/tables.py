"""A material as a small table over θh and θd, in which a picture is linear."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from geoscale._compiled import kernel
from geoscale._images import interpolated
from geoscale._threads import spread
from geoscale._types import Floats
from geoscale.reflectance.materials.angles import GRAZING
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light
from geoscale.reflectance.rendering.pictures import VIEW, for_each
from geoscale.reflectance.rendering.quadrature import (
    LightSums,
    between,
    gather,
    light_sums,
    new_nodes,
    table_angles,
)
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import row

#: A table's entries along θh.
ACROSS = 48
#: A table's entries along θd.
ALONG = 10
#: All of them. A table is a flat array (3, entries), by channel.
ENTRIES = ACROSS * ALONG
#: Where nothing tells the material's brightness from the light's, its brightest channel gets this.
ALBEDO = 0.5
#: The sharpest highlight that a table resolves, in radians of θh.
_CORE = 0.004

#: (2, entries) the θh and θd of each entry.
ENTRY_ANGLES = np.reshape(np.broadcast_arrays(*table_angles(ACROSS, ALONG)), (2, -1))
#: The θh beyond which a material is all diffuse.
_FLANK = np.radians(41)


def table_of(brdf: BRDF) -> Floats:
    """Beyond 80° of incidence, where measurements fail, it repeats the last value before."""
    theta_h, theta_d = ENTRY_ANGLES
    theta_d = np.minimum(theta_d, GRAZING)
    limit = np.arccos(np.minimum(np.cos(GRAZING) / np.cos(theta_d), np.cos(np.radians(30))))
    return brdf.evaluate(np.minimum(theta_h, limit), theta_d).T


class Tabulated(BRDF):
    """The material of a table (3, entries), or of a grey one (entries,)."""

    def __init__(self, table: Floats) -> None:
        self._table = np.broadcast_to(table, (3, ENTRIES)).T.reshape(ACROSS, ALONG, 3)

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        across, along, _ = np.broadcast_arrays(
            (1 - np.cos(theta_h)) ** 0.25 * (ACROSS - 1),
            (1 - np.cos(theta_d)) ** 0.5 * (ALONG - 1),
            phi_d,
        )
        return interpolated(self._table, [across.ravel(), along.ravel()]).reshape(*across.shape, 3)


def albedos_of(table: Floats) -> Floats:
    """(...) for tables (..., entries), seen head-on under uniform light."""
    return table @ _head_on()


@cache
def _head_on() -> Floats:
    return by_entry(VIEW[None].copy(), Environment.uniform())[0, 0]


def split_table(table: Floats, flank: float = _FLANK) -> tuple[Floats, Floats]:
    """The diffuse part and the specular, which is what rises above the value at θh = `flank`."""
    entry = round((1 - np.cos(flank)) ** 0.25 * (ACROSS - 1))
    grid = table.reshape(*table.shape[:-1], ACROSS, ALONG)
    diffuse = np.minimum(grid, grid[..., np.maximum(np.arange(ACROSS), entry), :])
    return diffuse.reshape(table.shape), (grid - diffuse).reshape(table.shape)


def flattened(table: Floats, radius: float) -> Floats:
    """With its peak spread evenly over the θh within `radius`, which keeps its energy."""
    grid = table.reshape(*table.shape[:-1], ACROSS, ALONG).copy()
    count = round((1 - np.cos(min(radius, _FLANK))) ** 0.25 * (ACROSS - 1)) + 1
    areas = np.diff(np.append(0, np.arange(count) + 0.5) ** 4)
    grid[..., :count, :] = np.average(grid[..., :count, :], -2, areas, keepdims=True)
    return grid.reshape(table.shape)


def by_entry(normals: Floats, light: Environment, views: Floats = VIEW) -> Floats:
    """(3, n, entries): what each entry of a table adds to the radiance of each normal."""
    weights = np.zeros((len(normals), ENTRIES, 3), np.float32)
    spread(
        _by_entry,
        len(normals),
        normals,
        for_each(normals, views),
        light_sums(light, _CORE),
        weights,
        grain=20,
    )
    return np.ascontiguousarray(weights.transpose(2, 0, 1))


def by_entry_of_lamp(normals: Floats, direction: Floats) -> csr_array:
    """(n, entries): the same for a lamp of unit intensity."""
    half = normalised(direction + VIEW)
    cosines = np.maximum(normals @ direction, 0)
    falls = np.maximum(1 - normals @ half, 0)
    across = np.minimum(falls**0.25 * (ACROSS - 1), ACROSS - 1.001)[:, None]
    along = min(np.sqrt(max(1 - half @ VIEW, 0)) * (ALONG - 1), ALONG - 1.001)
    i = across.astype(int) + np.array([0, 0, 1, 1])
    j = int(along) + np.array([0, 1, 0, 1])
    weights = (1 - np.abs(across - i)) * (1 - np.abs(along - j)) * cosines[:, None]
    parts = weights.ravel(), (i * ALONG + j).ravel(), 4 * np.arange(len(normals) + 1)
    return csr_array(parts, shape=(len(normals), ENTRIES))


def transport_of(normals: Floats, light: Light) -> list[Any]:
    """For each channel, a matrix (n, entries)."""
    if isinstance(light, Environment):
        return list(by_entry(normals, light))
    lamps = [by_entry_of_lamp(normals, direction) for direction in light.directions]
    return [
        sum(lamp * power for lamp, power in zip(lamps, powers, strict=True))
        for powers in light.intensities.T
    ]


def by_texel(normals: Floats, table: Floats, rows: int, views: Floats = VIEW) -> Floats:
    """(3, n, rows, 2 rows): what a unit of radiance in each texel adds to that of each normal."""
    weights = np.zeros((3, len(normals), 2 * rows * rows), np.float32)
    sums = light_sums(Environment(np.ones((rows, 2 * rows, 3))), _CORE, merged=False)
    spread(
        _by_texel,
        len(normals),
        normals,
        for_each(normals, views),
        sums,
        np.ascontiguousarray(table),
        weights,
        grain=20,
    )
    return weights.reshape(3, len(normals), rows, 2 * rows)


@kernel
def _by_entry(
    start: int, stop: int, normals: Floats, views: Floats, sums: LightSums, weights: Floats
) -> None:
    nodes = new_nodes(sums)
    for pixel in range(start, stop):
        for node in range(gather(sums, row(normals, pixel), row(views, pixel), nodes)):
            (i, u), (j, v) = between(nodes.across[node], ACROSS), between(nodes.along[node], ALONG)
            for a in range(2):
                for b in range(2):
                    share = (u if a else 1 - u) * (v if b else 1 - v) * nodes.cosine[node]
                    for channel in range(3):
                        weights[pixel, (i + a) * ALONG + j + b, channel] += (
                            share * nodes.power[node, channel]
                        )


@kernel
def _by_texel(
    start: int,
    stop: int,
    normals: Floats,
    views: Floats,
    sums: LightSums,
    table: Floats,
    weights: Floats,
) -> None:
    nodes = new_nodes(sums)
    for pixel in range(start, stop):
        for node in range(gather(sums, row(normals, pixel), row(views, pixel), nodes)):
            (i, u), (j, v) = between(nodes.across[node], ACROSS), between(nodes.along[node], ALONG)
            for channel in range(3):
                near, far = table[channel, i * ALONG + j :], table[channel, (i + 1) * ALONG + j :]
                value = (1 - u) * (near[0] + v * (near[1] - near[0])) + u * (
                    far[0] + v * (far[1] - far[0])
                )
                weights[channel, pixel, nodes.texel[node]] += (
                    value * nodes.cosine[node] * nodes.power[node, 0]
                )
