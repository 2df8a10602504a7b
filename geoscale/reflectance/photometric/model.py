"""What a pixel shows under each lamp, and the normal and paint that explain it best.

    I = E cos θi (ρ D(θh, θd) + s S(θh, θd)) + E ρ b

D and S are the diffuse and the specular part of one material. Each pixel has its own normal, RGB
albedo ρ, specular strength s, and share b of light that is bounced from the rest of the object.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.reflectance.photometric.lambertian import scaled_normals
from geoscale.reflectance.photometric.stack import Observations
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.pictures import VIEW, facing
from geoscale.reflectance.rendering.quadrature import between
from geoscale.reflectance.rendering.tables import ACROSS, ALONG
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import (
    add_times,
    cross,
    dot,
    perpendicular,
    row,
    squared_distance,
    unit,
)

#: The columns of a pixel's state that hold its normal.
NORMAL = slice(0, 3)
#: Those of its albedo ρ.
ALBEDO = slice(3, 6)
#: That of its specular strength s.
STRENGTH = 6
#: That of its bounced share b.
INTERREFLECTION = 7
#: A step has two turns of the normal, and then the state's other columns. These are the
#: reciprocal variances of their priors: s is 1 ± 0.3, and b is 0 ± 0.015.
PRECISIONS = np.array([0, 0, 0, 0, 0, 0.3**-2, 0.015**-2])
#: The means of those priors.
EXPECTED = np.array([0, 0, 0, 0, 0, 1.0, 0])
#: The largest turn of a normal in one step, in radians.
_LONGEST_TURN = 0.2
#: A pixel is done when a step lowers its cost, in nats, by less than this.
_CONVERGED = 0.02
#: Added to a pixel's brightness, in units of the photographs' means, before errors are divided.
_DARK = 0.02
#: A value under this share of its prediction may be a cast shadow.
SHADOW = 0.4
#: What a cast shadow costs, in nats.
_SHADOW_COST = 4.0
#: The width of the prior on an albedo, relative to that of the pixels around.
_ALBEDO_WIDTH = 0.1


class ShadingModel(NamedTuple):
    """The lamps of all photographs, and the material at each lamp's θd."""

    starts: Integers  #: (photographs + 1,) each photograph's first lamp
    directions: Floats  #: (lamps, 3)
    halves: Floats  #: (lamps, 3)
    intensities: Floats  #: (lamps, 3)
    diffuse: Floats  #: (lamps, ACROSS)
    specular: Floats  #: (lamps, ACROSS, 3)


def model_of(lamps: Sequence[PointLights], diffuse: Floats, specular: Floats) -> ShadingModel:
    """From the tables of the two parts: (entries,) and (3, entries)."""
    directions = np.vstack([each.directions for each in lamps])
    halves = normalised(directions + VIEW)
    places = np.sqrt(np.maximum(1 - halves @ VIEW, 0)) * (ALONG - 1)
    shares = np.maximum(1 - np.abs(places[:, None] - np.arange(ALONG)), 0)
    return ShadingModel(
        np.cumsum([0, *(len(each.directions) for each in lamps)]),
        directions,
        halves,
        np.vstack([each.intensities for each in lamps]),
        shares @ diffuse.reshape(ACROSS, ALONG).T,
        np.ascontiguousarray((specular.reshape(3, ACROSS, ALONG) @ shares.T).T),
    )


def brightness_of(seen: Observations) -> Floats:
    """(n,) what each pixel's errors are relative to: a value above its shadows."""
    grey = np.sort(np.nan_to_num(seen.values).mean(axis=2), axis=1)
    return grey[:, int(0.7 * (grey.shape[1] - 1) + 0.5)] + _DARK


def initial_states(model: ShadingModel, seen: Observations) -> Floats:
    """(n, 8) as if the surface were matte."""
    powers = np.add.reduceat(model.intensities, model.starts[:-1])
    vectors = model.directions * model.intensities.mean(axis=1, keepdims=True)
    scaled = scaled_normals(seen.values.mean(axis=2), np.add.reduceat(vectors, model.starts[:-1]))
    colors = np.nansum(seen.values, axis=1) / (powers.sum(axis=0) + 1e-12) + 1e-12
    states = np.zeros((len(scaled), 8))
    states[:, NORMAL], states[:, STRENGTH] = facing(normalised(scaled)), 1.0
    sizes = np.pi * np.linalg.norm(scaled, axis=1) / colors.mean(axis=1)
    states[:, ALBEDO] = 0.9 * colors * sizes[:, None]
    return states


def solved(
    model: ShadingModel,
    seen: Observations,
    noise: float,
    *starts: Floats,
    around: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Each pixel's best state from some starts (n, 8), and its cost (n,).

    `around` (n, 3) is the albedo of the pixels nearby, which a pixel's is then likely to have.
    """
    states = np.array(starts)
    costs = np.empty((len(starts), len(starts[0])))
    noises = noise * brightness_of(seen)
    around = np.zeros((len(noises), 3)) if around is None else around
    for own, cost in zip(states, costs, strict=True):
        spread(_solve, len(own), model, *seen, noises, around, own, cost, grain=200)
    return states[costs.argmin(axis=0), np.arange(costs.shape[1])], costs.min(axis=0)


def solved_from_scratch(
    model: ShadingModel, seen: Observations, noise: float
) -> tuple[Floats, Floats]:
    matte = initial_states(model, seen)
    return solved(model, seen, noise, matte, at_highlight(model, seen, matte))


def at_highlight(model: ShadingModel, seen: Observations, states: Floats) -> Floats:
    """The states with the normals that would mirror the lamp under which a pixel is brightest."""
    brightest = np.nan_to_num(seen.values).sum(axis=2).argmax(axis=1)
    turned = states.copy()
    turned[:, NORMAL] = facing(model.halves[model.starts[brightest]] + 0.1 * states[:, NORMAL])
    turned[:, ALBEDO] = np.pi * np.nan_to_num(seen.values).min(axis=1) / model.intensities.mean()
    return turned


@kernel
def linearised(model: ShadingModel, states: Floats) -> tuple[Floats, Floats]:
    """The values (n, photographs, 3), and their derivatives (n, photographs, 3, 7) by a step."""
    values = np.empty((len(states), len(model.starts) - 1, 3))
    slopes = np.empty((len(states), len(model.starts) - 1, 3, 7))
    for pixel in range(len(states)):
        for photo in range(len(model.starts) - 1):
            _linearise(model, states[pixel], photo, values[pixel, photo], slopes[pixel, photo])
    return values, slopes


@inner
def _tangents(state: Floats) -> tuple[Vector, Vector, Vector]:
    normal = (state[0], state[1], state[2])
    first = perpendicular(normal)
    return normal, first, cross(normal, first)


@inner
def _linearise(
    model: ShadingModel, state: Floats, photo: int, values: Floats, slopes: Floats
) -> None:
    normal, first, second = _tangents(state)
    for channel in range(3):
        values[channel] = 0.0
        for column in range(7):
            slopes[channel, column] = 0.0
    for lamp in range(model.starts[photo], model.starts[photo + 1]):
        direction, half = row(model.directions, lamp), row(model.halves, lamp)
        cosine = max(dot(normal, direction), 0.0)
        fall = min(max(1.0 - dot(normal, half), 1e-9), 1.0)
        place = np.sqrt(np.sqrt(fall))
        entry, share = between(place, ACROSS)
        by_cosine = -(ACROSS - 1) * place / (4 * fall)  # of the place in the table, by cos θh
        diffuse_step = model.diffuse[lamp, entry + 1] - model.diffuse[lamp, entry]
        diffuse = model.diffuse[lamp, entry] + share * diffuse_step
        for channel in range(3):
            power, albedo = model.intensities[lamp, channel], state[3 + channel]
            step = model.specular[lamp, entry + 1, channel] - model.specular[lamp, entry, channel]
            specular = model.specular[lamp, entry, channel] + share * step
            brdf = albedo * diffuse + state[STRENGTH] * specular if cosine > 0 else 0.0
            by_half = (albedo * diffuse_step + state[STRENGTH] * step) * by_cosine * cosine
            values[channel] += power * (brdf * cosine + albedo * state[INTERREFLECTION])
            slopes[channel, 0] += power * (
                by_half * dot(half, first) + brdf * dot(direction, first)
            )
            slopes[channel, 1] += power * (
                by_half * dot(half, second) + brdf * dot(direction, second)
            )
            slopes[channel, 2 + channel] += power * (diffuse * cosine + state[INTERREFLECTION])
            slopes[channel, 5] += power * specular * cosine
            slopes[channel, 6] += power * albedo


@inner
def _normal_equations(
    model: ShadingModel,
    seen: Floats,
    clipped: Booleans,
    noise: float,
    around: Floats,
    state: Floats,
    values: Floats,
    slopes: Floats,
    system: Floats,
) -> float:
    """The cost 2 Σ ln(1 + e² / σ²) with the priors'. `system` (7, 8) gets JᵀWJ beside JᵀWe."""
    cost = 0.0
    for i in range(7):
        for k in range(8):
            system[i, k] = 0.0
        system[i, i], system[i, 7] = PRECISIONS[i], PRECISIONS[i] * (state[i + 1] - EXPECTED[i])
        cost += 0.5 * PRECISIONS[i] * (state[i + 1] - EXPECTED[i]) ** 2
    width = _ALBEDO_WIDTH * (around[0] + around[1] + around[2]) / 3
    if width > 0:
        square = squared_distance((state[3], state[4], state[5]), (around[0], around[1], around[2]))
        cost += 2 * np.log1p(square / 3 / width**2)
        for channel in range(3):
            weight = 4 / (3 * width**2 + square)
            system[2 + channel, 2 + channel] += weight
            system[2 + channel, 7] += weight * (state[3 + channel] - around[channel])
    for photo in range(len(seen)):
        _linearise(model, state, photo, values, slopes)
        predicted = values[0] + values[1] + values[2]
        dark, square = seen[photo, 0] + seen[photo, 1] + seen[photo, 2] < SHADOW * predicted, 0.0
        for channel in range(3):
            error = values[channel] - seen[photo, channel]
            ignored = np.isnan(error) or (clipped[photo, channel] and error > 0)
            values[channel] = 0.0 if ignored else error
            square += values[channel] ** 2 / 3
        own = 2 * np.log1p(square / noise**2)
        if dark and own > _SHADOW_COST:
            cost += _SHADOW_COST
            continue
        cost += own
        for channel in range(3):
            weight = 4 / 3 / (noise**2 + square) if values[channel] != 0 else 0.0
            for i in range(7):
                weighted = weight * slopes[channel, i]
                system[i, 7] += weighted * values[channel]
                for k in range(7):
                    system[i, k] += weighted * slopes[channel, k]
    return cost


@inner
def _step(system: Floats, damping: float, state: Floats, work: Floats, moved: Floats) -> None:
    """Solve the damped system by Gauss–Jordan elimination, and move the state by the result."""
    for i in range(7):
        for k in range(8):
            work[i, k] = system[i, k]
        work[i, i] += damping * system[i, i] + 1e-3
    for i in range(7):
        for other in range(7):
            factor = work[other, i] / work[i, i] if other != i else 0.0
            for k in range(i, 8):
                work[other, k] -= factor * work[i, k]
    normal, first, second = _tangents(state)
    for i, tangent in enumerate((first, second)):
        turn = min(max(-work[i, 7] / work[i, i], -_LONGEST_TURN), _LONGEST_TURN)
        normal = add_times(normal, tangent, turn)
    moved[0], moved[1], moved[2] = unit((normal[0], normal[1], min(normal[2], -0.01)))
    for i in range(2, 7):
        moved[i + 1] = max(state[i + 1] - work[i, 7] / work[i, i], 0.0)


@kernel
def _solve(
    start: int,
    stop: int,
    model: ShadingModel,
    seen: Floats,
    clipped: Booleans,
    noises: Floats,
    around: Floats,
    states: Floats,
    costs: Floats,
) -> None:
    """Levenberg–Marquardt on each pixel."""
    values, slopes, tried = np.empty(3), np.empty((3, 7)), np.empty(8)
    system, other = np.empty((7, 8)), np.empty((7, 8))
    for pixel in range(start, stop):
        state, damping = states[pixel], 1e-2
        own = seen[pixel], clipped[pixel], noises[pixel], around[pixel]
        cost = _normal_equations(model, *own, state, values, slopes, system)
        for _ in range(20):
            _step(system, damping, state, other, tried)
            gain = cost - _normal_equations(model, *own, tried, values, slopes, other)
            if gain > 0:
                for column in range(8):
                    state[column] = tried[column]
                system, other = other, system
                cost -= gain
            damping *= 0.3 if gain > 0 else 8.0
            if 0 < gain < _CONVERGED or damping > 100:
                break
        costs[pixel] = cost
