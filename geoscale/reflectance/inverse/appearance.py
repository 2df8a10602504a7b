"""Materials under their prior, together with any lamps that light them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geoscale._tables import joined
from geoscale._types import Floats
from geoscale.reflectance.inverse.gauss_newton import Problem, as_ratios, gauss_newton, observed_of
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.inverse.reflectance_map import Pixels
from geoscale.reflectance.rendering.lights import Light, PointLights
from geoscale.reflectance.rendering.tables import by_entry_of_lamp, transport_of
from geoscale.surface.transforms import normalised

#: Added to values before their logarithm is taken, as a share of their mean.
_DARK = 0.03
#: The most Gauss–Newton steps.
_STEPS = 30
#: The step of the finite differences by a lamp's parameters.
_DIFFERENCE = 1e-4
#: A picture counts as this many observations of each channel, since its errors are far from
#: independent.
_OBSERVATIONS = 300
#: A material's channels differ far less than two materials do: this many standard deviations.
_BETWEEN_CHANNELS = 0.5


class Material(NamedTuple):
    coordinates: Floats  #: (3, k)
    albedos: Floats  #: (3,) about

    def table(self, prior: Prior) -> Floats:
        return prior.table(self.coordinates) * self.albedos[:, None]


class MaterialRegion(NamedTuple):
    """The pixels of one material under one light."""

    pixels: Pixels
    material: int
    light: int


class Appearance(NamedTuple):
    materials: list[Material]
    lights: list[Light]


def fit_appearance(
    regions: Sequence[MaterialRegion],
    start: Appearance,
    prior: Prior,
    *,
    spread: float = 0.6,
    least_noise: float = 0.005,
    move_lamps: bool = False,
    paired: bool = False,
) -> Appearance:
    """The most probable materials within about `spread` standard deviations of the first guesses.

    If pixels are `paired`, only the ratio of each to the one after it is fitted.
    """
    size = start.materials[0].coordinates.size + 3
    origin = [
        np.column_stack([each.coordinates, np.log(each.albedos)]).ravel()
        for each in start.materials
    ]
    lamps = [each for each in start.lights if move_lamps and isinstance(each, PointLights)]
    origin += [
        np.hstack([each.directions, np.log(each.intensities + 1e-30)]).ravel() for each in lamps
    ]
    first = np.concatenate(origin)
    known = size * len(start.materials)
    fixed = [
        None if move_lamps else transport_of(s.pixels.normals, start.lights[s.light])
        for s in regions
    ]
    basis = np.vstack([prior.components, np.ones(prior.components.shape[1])]).T

    def unpacked(x: Floats) -> Appearance:
        materials = [
            Material(rows[:, :-1], np.exp(rows[:, -1]))
            for rows in x[:known].reshape(-1, 3, size // 3)
        ]
        moved: Any = x[known:].reshape(len(lamps), -1, 6) if lamps else []
        return Appearance(
            materials,
            [PointLights(each[:, :3], np.exp(each[:, 3:])) for each in moved] or start.lights,
        )

    def shown(region: MaterialRegion, table: Floats, lamp: Floats) -> Floats:
        """(3, n) under a lamp, which is its direction and then its ln intensities."""
        transport = by_entry_of_lamp(region.pixels.normals, normalised(lamp[:3]))
        return (transport @ table.T * np.exp(lamp[3:])).T

    def lamps_of(x: Floats, region: MaterialRegion) -> Floats:
        return x[known:].reshape(len(lamps), -1, 6)[region.light]

    def predict(x: Floats) -> Floats:
        tables, rows = [each.table(prior) for each in unpacked(x).materials], []
        for region, own in zip(regions, fixed, strict=True):
            table = tables[region.material]
            if own is None:
                rows += list(
                    np.sum([shown(region, table, each) for each in lamps_of(x, region)], 0)
                )
            else:
                rows += [transport @ each for transport, each in zip(own, table, strict=True)]
        return np.concatenate(rows)

    def slopes(x: Floats) -> Floats:
        (materials, lights), blocks = unpacked(x), []
        for region, own in zip(regions, fixed, strict=True):
            table = materials[region.material].table(prior)
            block = np.zeros((3, len(region.pixels.weights), len(x)))
            transports = own or transport_of(region.pixels.normals, lights[region.light])
            for channel, transport in enumerate(transports):
                column = size * region.material + channel * size // 3
                by_entry = table[channel, :, None] * basis
                block[channel, :, column : column + size // 3] = transport @ by_entry
            for number, lamp in enumerate([] if own else lamps_of(x, region)):
                column = known + 6 * (region.light * len(lamps[0].directions) + number)
                here = shown(region, table, lamp)
                for axis in range(3):
                    moved = shown(region, table, lamp + _DIFFERENCE * (np.arange(6) == axis))
                    block[:, :, column + axis] = (moved - here) / _DIFFERENCE
                    block[axis, :, column + 3 + axis] = here[axis]
            blocks.append(block.reshape(-1, len(x)))
        return np.vstack(blocks) if blocks[1:] else blocks[0]

    precision = np.zeros((len(first), len(first)))
    coupled = np.linalg.inv(spread**2 * (np.ones((3, 3)) + _BETWEEN_CHANNELS**2 * np.eye(3)))
    own = np.kron(coupled, np.diag(np.append(np.ones(size // 3 - 1), 0)))
    precision[:known, :known] = np.kron(np.eye(len(start.materials)), own)

    def regularise(x: Floats, gradient: Floats, curvature: Floats) -> None:
        gradient += precision @ (x - first)
        curvature += precision

    share = (
        _OBSERVATIONS * len(start.lights) / sum(len(region.pixels.weights) for region in regions)
    )
    observed = joined(
        [observed_of(p.values, p.clipped, p.weights * share, _DARK) for p, _, _ in regions]
    )
    columns = np.concatenate(
        [
            np.repeat(size * s.material + size // 3 * np.arange(1, 4) - 1, len(s.pixels.weights))
            for s in regions
        ]
    )
    seen, expected = (
        np.bincount(columns, each + observed.floors / 100, len(first)) + 1e-300
        for each in (observed.values, predict(first))
    )
    first += np.log(seen / expected)  # albedos start where they match each region's mean
    problem = Problem(
        predict, slopes, lambda x: float((x - first) @ precision @ (x - first)) / 2, regularise
    )
    if paired:
        problem, observed = as_ratios(problem, observed)
    return unpacked(gauss_newton(problem, observed, first, _STEPS, least_noise))
