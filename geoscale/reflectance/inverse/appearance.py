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
from geoscale.reflectance.rendering.tables import transport_of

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

    def parts(x: Floats) -> list[tuple[Any, Floats]]:
        """For each region and channel, its transport and its table."""
        materials, lights = unpacked(x)
        return [
            pair
            for region, own in zip(regions, fixed, strict=True)
            for pair in zip(
                own or transport_of(region.pixels.normals, lights[region.light]),
                materials[region.material].table(prior),
                strict=True,
            )
        ]

    def predict(x: Floats) -> Floats:
        return np.concatenate([transport @ table for transport, table in parts(x)])

    def slopes(x: Floats) -> Floats:
        here, row = predict(x), 0
        jacobian = np.zeros((len(here), len(x)))
        for number, (transport, table) in enumerate(parts(x)):
            column = size * regions[number // 3].material + number % 3 * size // 3
            jacobian[row : (row := row + transport.shape[0]), column : column + size // 3] = (
                transport @ (table[:, None] * basis)
            )
        for column in range(known, len(x)):
            jacobian[:, column] = (
                predict(x + _DIFFERENCE * (np.arange(len(x)) == column)) - here
            ) / _DIFFERENCE
        return jacobian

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
    seen, shown = (
        np.bincount(columns, each + observed.floors / 100, len(first)) + 1e-300
        for each in (observed.values, predict(first))
    )
    first += np.log(seen / shown)  # albedos start where they match each region's mean
    problem = Problem(
        predict, slopes, lambda x: float((x - first) @ precision @ (x - first)) / 2, regularise
    )
    if paired:
        problem, observed = as_ratios(problem, observed)
    return unpacked(gauss_newton(problem, observed, first, _STEPS, least_noise))
