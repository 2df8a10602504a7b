"""The shadows that the surface of a normal map casts on itself.

The normals are integrated to a height field, which is taken to be a shell of some thickness.
Normals say little of the size of a depth jump. The length of a shadow that was seen says more.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.ndimage import gaussian_filter, label, map_coordinates
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import spsolve

from geoscale._compiled import kernel
from geoscale._images import image_of, nearest_in, neighbour_pairs, numbered
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, PointLights
from geoscale.reflectance.rendering.pictures import facing, shade
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.vectors import dot, row

#: The height field has at most this many cells.
_MOST_CELLS = 14_000
#: A ray is free if it passes no deeper under the surface than this many cells. The heights are no
#: better than that.
_CLEAR = 0.3
#: A ray is wholly blocked at this many cells more.
_PENUMBRA = 1.0
#: That penumbra widens by this share of the way that the ray has come.
_WIDENING = 0.05
#: The shell's thickness, as a share of the object's width.
_THICKNESS = 0.3
#: An environment casts the shadows of one lamp for each texel of this many rows.
_LIGHT_ROWS = 6
#: The share of an environment's blocked light that the blocking surface gives back.
_INTERREFLECTED = 0.3
#: A depth jump is likely between cells whose normals differ by more than this many radians.
_CREASE = 0.12
#: The weight of a shadow's length, against that of a step on a smooth surface.
_SHADOW_WEIGHT = 0.15
#: The error, in cells, beyond which a shadow's length is an outlier.
_SHADOW_ERROR = 3.0


class HeightField:
    """A height field on every `step`-th pixel. Results have a row for each pixel of the mask."""

    def __init__(self, normal_map: NormalMap) -> None:
        self.step = step = int(np.ceil(np.sqrt(normal_map.mask.sum() / _MOST_CELLS)))
        self._mask = normal_map.mask[::step, ::step]
        self._normals = facing(normal_map.normals[::step, ::step][self._mask])
        self._places = np.array(np.nonzero(normal_map.mask)) / step
        self._width = normal_map.mask.shape[1]
        self._nearest = nearest_in(self._mask)
        # Normals do not say how far one piece lies behind another, so neither shades the other.
        self._pieces = label(self._mask)[0]
        surface = NormalMap(image_of(self._mask, self._normals), "opencv").to_surface()
        self._depths = image_of(self._mask, surface.points[:, 2])

    def fit_shadows(self, shadows: Iterable[tuple[Floats, Booleans]]) -> None:
        """Move parts in depth, to cast the shadows (cells,) that lamps in some directions did."""
        index = numbered(self._mask)
        found = [_shadow_rays(index, self._normals, dark, way) for way, dark in shadows]
        rays = np.vstack([np.empty((0, 3)), *found])
        if not len(rays):
            return
        first, second = neighbour_pairs(self._mask)
        turns = np.linalg.norm(self._normals[first] - self._normals[second], axis=1)
        slants = np.maximum(self._normals[first, 2], self._normals[second, 2])
        stiffness = slants**2 / (1 + (turns / _CREASE) ** 4) + 1e-4
        depths, shifts = self._depths[self._mask], np.zeros(len(self._normals))
        along_rays = differences(rays[:, 0].astype(int), rays[:, 1].astype(int), len(depths))
        steps = vstack([differences(first, second, len(depths)), along_rays])
        wanted = np.append(np.zeros(len(first)), rays[:, 2] - along_rays @ depths)
        weights = np.append(stiffness, np.full(len(rays), _SHADOW_WEIGHT))
        robust = weights
        for _ in range(4):
            system = steps.T @ diags_array(robust) @ steps + 1e-8 * eye_array(len(depths))
            shifts = spsolve(system.tocsc(), steps.T @ (robust * wanted))
            errors = steps @ shifts - wanted
            errors[len(first) :] /= _SHADOW_ERROR
            robust = weights / (1 + errors**2)
        self._depths[self._mask] += shifts

    def lit(self, direction: Floats) -> Floats:
        """(n,) the share of a lamp's light that arrives."""
        return self._enlarged(self._lit(direction))

    def shadow_map(self, direction: Floats) -> Callable[[Integers], Floats]:
        """The same as a function of some pixels' flat indices."""
        cells = self._smoothed(self._lit(direction))

        def lit(pixels: Integers) -> Floats:
            places = np.array(np.divmod(pixels, self._width)) / self.step
            return map_coordinates(cells, places, order=1, mode="nearest")

        return lit

    def unoccluded(self, light: Light) -> Floats:
        """(n,) the irradiance with shadows, over that without."""
        lamps = _as_lamps(light)
        interreflected = _INTERREFLECTED * isinstance(light, Environment)
        weights = np.maximum(lamps.directions @ self._normals.T, 1e-9)
        weights *= lamps.intensities.sum(axis=1, keepdims=True)
        lit = [self._lit(way)[self._mask] for way in lamps.directions]
        blocked = np.sum(weights * (1 - np.array(lit)), axis=0) / (weights.sum(axis=0) + 1e-300)
        return self._enlarged(image_of(self._mask, 1 - (1 - interreflected) * blocked))

    def _lit(self, direction: Floats) -> Floats:
        return _march(self._depths, self._pieces, direction, _THICKNESS * len(self._normals) ** 0.5)

    def _enlarged(self, cells: Floats) -> Floats:
        return map_coordinates(self._smoothed(cells), self._places, order=1, mode="nearest")

    def _smoothed(self, cells: Floats) -> Floats:
        return gaussian_filter(cells[self._nearest], 0.8)  # or a shadow's edge has steps


def interreflected_power(light: Light) -> Floats:
    """(3,) the power that the visible side can bounce onto itself: that of lamps not far behind."""
    lamps = _as_lamps(light)
    return np.clip(1 - lamps.directions[:, 2] / 0.5, 0, 1) @ lamps.intensities


def _as_lamps(light: Light) -> PointLights:
    return light.to_lamps(_LIGHT_ROWS) if isinstance(light, Environment) else light


def shade_parts(
    normals: Floats,
    labels: Integers,
    parts: list[list[BRDF]],
    light: Light,
    height_field: HeightField | None,
) -> Floats:
    """(n, parts, 3) for pixels that each have a material, which is a list of parts."""
    shaded = np.zeros((len(normals), len(parts[0]), 3))
    regions = [
        (labels == k, index, part) for k, own in enumerate(parts) for index, part in enumerate(own)
    ]
    if isinstance(light, Environment):
        for inside, index, part in regions:
            beneath = float(shaded[:, 0, 1].sum(where=inside)) / max(inside.sum(), 1)
            shaded[inside, index] = shade(normals[inside], part, light, beneath=beneath)
        if height_field is not None:
            shaded *= height_field.unoccluded(light)[:, None, None]
        return shaded
    for direction, intensity in zip(light.directions, light.intensities, strict=True):
        lamp = PointLights(direction, intensity)
        lit = np.ones(len(normals)) if height_field is None else height_field.lit(direction)
        for inside, index, part in regions:
            shaded[inside, index] += shade(normals[inside], part, lamp) * lit[inside, None]
    return shaded


def differences(first: Integers, second: Integers, count: int) -> csr_array:
    """The matrix that takes the value at each second cell from that at the first."""
    rows = np.tile(np.arange(len(first)), 2)
    signs = np.repeat([1.0, -1.0], len(first))
    return csr_array((signs, (rows, np.append(first, second))), shape=(len(first), count))


@kernel
def _shadow_rays(index: Integers, normals: Floats, dark: Booleans, direction: Floats) -> Floats:
    """(k, 3) the cell that casts a shadow, that where it ends, and their difference in depth."""
    rows, cols = index.shape
    rays, count = np.empty((len(dark), 3)), 0
    sideways = max(np.hypot(direction[0], direction[1]), 1e-9)
    for cell in range(rows * cols):
        r, c = divmod(cell, cols)
        if index[r, c] < 0 or dark[index[r, c]]:
            continue
        for step in range(1, rows + cols):
            i = round(r + step * direction[1] / sideways)
            k = round(c + step * direction[0] / sideways)
            if not (0 <= i < rows and 0 <= k < cols) or index[i, k] < 0:
                break
            own = index[i, k]
            if step == 1 and not (
                dark[own] and dot(row(normals, own), row(direction[None], 0)) > 0
            ):
                break  # no cast shadow ends here
            if not dark[own]:
                rays[count, 0], rays[count, 1] = own, index[r, c]
                rays[count, 2] = (step - 1) * direction[2] / sideways
                count += step > 2
                break
    return rays[:count]


@kernel
def _march(depths: Floats, pieces: Integers, direction: Floats, thickness: float) -> Floats:
    """March from each cell towards the lamp, and find how deep the ray goes under the surface.

    A ray caster says only whether it does, and uncertain heights need a shadow with a soft edge.
    """
    rows, cols = depths.shape
    lit, sideways = np.ones((rows, cols)), max(np.hypot(direction[0], direction[1]), 1e-9)
    nearest = depths.min()
    for cell in range(rows * cols):
        r, c = divmod(cell, cols)
        for step in range(1, rows + cols if pieces[r, c] else 0):
            y, x = r + step * direction[1] / sideways, c + step * direction[0] / sideways
            z = depths[r, c] + step * direction[2] / sideways
            if not (0 <= y < rows - 1 and 0 <= x < cols - 1) or z < nearest or lit[r, c] == 0:
                break
            i, k = int(y), int(x)
            corners = pieces[i, k], pieces[i + 1, k], pieces[i, k + 1], pieces[i + 1, k + 1]
            if min(corners) == max(corners) == pieces[r, c]:
                upper = depths[i, k] + (x - k) * (depths[i, k + 1] - depths[i, k])
                lower = depths[i + 1, k] + (x - k) * (depths[i + 1, k + 1] - depths[i + 1, k])
                under = z - (upper + (y - i) * (lower - upper)) - _CLEAR
                under = min(under, 0.5 * (thickness - under))
                lit[r, c] = max(min(lit[r, c], 1 - under / (_PENUMBRA + _WIDENING * step)), 0.0)
    return lit
