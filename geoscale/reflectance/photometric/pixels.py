"""The normal and paint that explain each pixel best, when all that the pixels share is known.

A step has two turns of the normal, and then the other five columns of a pixel's state.
"""

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._threads import spread
from geoscale._types import Booleans, Floats
from geoscale.reflectance.photometric.model import (
    ALBEDO,
    INTERREFLECTION,
    NORMAL,
    STRENGTH,
    ShadingModel,
    aim,
    frame_of,
    linearise,
)
from geoscale.reflectance.photometric.stack import Observations
from geoscale.reflectance.rendering.pictures import VIEW, facing
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import add_times, cross, dot, norm, row, squared_distance, times, unit

#: The reciprocal variances of the priors on a step's unknowns: s is 1 ± 0.3, and b is 0 ± 0.015.
PRECISIONS = np.array([0, 0, 0, 0, 0, 0.3**-2, 0.015**-2])
#: The means of those priors.
EXPECTED = np.array([0, 0, 0, 0, 0, 1.0, 0])
#: A value under this share of its prediction may be a cast shadow.
SHADOW = 0.4
#: The largest turn of a normal in one step, in radians.
_LONGEST_TURN = 0.2
#: A pixel is done when a step lowers its cost, in nats, by less than this.
_CONVERGED = 0.02
#: The same for a pixel that starts near its answer, where the next step gains far less.
_POLISHED = 0.5
#: What a cast shadow costs, in nats.
_SHADOW_COST = 4.0
#: The width of the prior on an albedo, relative to that of the pixels around.
_ALBEDO_WIDTH = 0.1
#: The L1 cost of the matte solution is rounded below this error, as a share of an exposure.
_ROUNDED = 0.02


def matte_states(model: ShadingModel, seen: Observations, rounds: int = 8) -> Floats:
    """(n, 8) as if the surface were matte, by some rounds of reweighted least squares."""
    states = np.empty((len(seen.values), 8))
    spread(_solve_matte, len(states), model, seen.values, seen.places, rounds, states, grain=1000)
    return states


def at_highlight(model: ShadingModel, seen: Observations, states: Floats) -> Floats:
    """The states with the normals that would mirror the lamp under which a pixel is brightest."""
    brightest = model.directions[model.starts[seen.grey.argmax(axis=1)]]
    halves = normalised(normalised(brightest - model.nearness * seen.places) + VIEW)
    darkest = np.nan_to_num(seen.values[np.arange(len(states)), seen.grey.argmin(axis=1)])
    turned = states.copy()
    turned[:, NORMAL] = facing(halves + 0.1 * states[:, NORMAL])
    turned[:, ALBEDO] = np.pi * darkest / model.intensities.mean()
    return turned


def solved(
    model: ShadingModel,
    seen: Observations,
    noise: float,
    *starts: Floats,
    around: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Each pixel's best state after solving from each of some starts (n, 8), and its cost (n,).

    `around` (n, 3) is the albedo of the pixels nearby, which a pixel's is then likely to have.
    """
    tries = [_descended(model, seen, noise, [each], around, _CONVERGED) for each in starts]
    states, costs = map(np.array, zip(*tries, strict=True))
    return states[costs.argmin(axis=0), np.arange(costs.shape[1])], costs.min(axis=0)


def solved_from_scratch(
    model: ShadingModel, seen: Observations, noise: float, around: Floats | None = None
) -> tuple[Floats, Floats]:
    matte = matte_states(model, seen)
    return solved(model, seen, noise, matte, at_highlight(model, seen, matte), around=around)


def polished(
    model: ShadingModel, seen: Observations, noise: float, *starts: Floats, around: Floats
) -> tuple[Floats, Floats]:
    """As `solved`, but only from the start that costs least, which is taken to be near."""
    return _descended(model, seen, noise, list(starts), around, _POLISHED)


def _descended(
    model: ShadingModel,
    seen: Observations,
    noise: float,
    starts: list[Floats],
    around: Floats | None,
    least_gain: float,
) -> tuple[Floats, Floats]:
    states = np.stack(starts, axis=1, dtype=float)
    costs = np.empty(len(states))
    around = np.zeros((len(states), 3)) if around is None else np.ascontiguousarray(around, float)
    precisions = 1 / np.square(seen.brightness * np.float32(noise))
    pixels = seen.values, seen.clipped, seen.places, precisions, around
    spread(_solve, len(states), model, *pixels, least_gain, states, costs, grain=200)
    return np.ascontiguousarray(states[:, 0]), costs


@kernel
def _solve_matte(
    start: int,
    stop: int,
    model: ShadingModel,
    seen: Floats,
    places: Floats,
    rounds: int,
    states: Floats,
) -> None:
    """The least L1 error of I = ρ n · (L + w + A n) / π, with the last round's n in the bracket."""
    rays = np.empty((len(model.directions), 3, 3))
    ambient = model.room[3, 1]
    for pixel in range(start, stop):
        aim(model, row(places, pixel), rays)
        scaled = normal = (0.0, 0.0, -1.0)
        for number in range(rounds):
            x, y, z = (1e-9, 0.0, 0.0), (0.0, 1e-9, 0.0), (0.0, 0.0, 1e-9)
            pull = (0.0, 0.0, -1e-18)
            room = add_times(row(model.room, 1), normal, ambient)
            for photo in range(seen.shape[1]):
                grey = (seen[pixel, photo, 0] + seen[pixel, photo, 1] + seen[pixel, photo, 2]) / 3
                if np.isnan(grey):
                    continue
                lamps = (0.0, 0.0, 0.0)
                for lamp in range(model.starts[photo], model.starts[photo + 1]):
                    power = rays[lamp, 2, 0] + rays[lamp, 2, 1] + rays[lamp, 2, 2]
                    lamps = add_times(lamps, row(rays[lamp], 0), power / (3 * np.pi))
                light = add_times(lamps, room, model.scales[photo])
                weight = 1 / (abs(dot(scaled, light) - grey) + _ROUNDED) if number else 1.0
                weight = weight if number == 0 or dot(scaled, lamps) > 0 else 1e-6
                x = add_times(x, light, weight * light[0])
                y = add_times(y, light, weight * light[1])
                z = add_times(z, light, weight * light[2])
                pull = add_times(pull, light, weight * grey)
            scaled = dot(cross(y, z), pull), dot(cross(z, x), pull), dot(cross(x, y), pull)
            scaled = times(scaled, 1 / max(dot(x, cross(y, z)), 1e-27))
            normal = unit(scaled)
        state = states[pixel]
        state[0], state[1], state[2] = unit((normal[0], normal[1], min(normal[2], -0.01)))
        for channel in range(3):
            shown = power = 1e-12
            for photo in range(seen.shape[1]):
                if not np.isnan(seen[pixel, photo, channel]):
                    shown += seen[pixel, photo, channel]
                    power += model.intensities[model.starts[photo], channel]
            state[3 + channel] = shown / power
        size = 0.9 * 3 * norm(scaled) / (state[3] + state[4] + state[5])
        for channel in range(3):
            state[3 + channel] *= size
        state[STRENGTH] = 1.0
        state[INTERREFLECTION] = 0.0


@inner
def _prior_equations(around: Floats, state: Floats, system: Floats) -> float:
    """Start `system` with the priors, and return their cost."""
    cost = 0.0
    for i in range(7):
        for k in range(8):
            system[i, k] = 0.0
        system[i, i] = PRECISIONS[i]
        system[i, 7] = PRECISIONS[i] * (state[i + 1] - EXPECTED[i])
        cost += 0.5 * PRECISIONS[i] * (state[i + 1] - EXPECTED[i]) ** 2
    width = _ALBEDO_WIDTH * (around[0] + around[1] + around[2]) / 3
    if width > 0:
        square = squared_distance((state[3], state[4], state[5]), (around[0], around[1], around[2]))
        cost += 2 * np.log1p(square / 3 / width**2)
        for channel in range(3):
            weight = 4 / (3 * width**2 + square)
            system[2 + channel, 2 + channel] += weight
            system[2 + channel, 7] += weight * (state[3 + channel] - around[channel])
    return cost


@inner
def _normal_equations(
    model: ShadingModel,
    rays: Floats,
    seen: Floats,
    clipped: Booleans,
    precisions: Floats,
    around: Floats,
    values: Floats,
    slopes: Floats,
    state: Floats,
    system: Floats,
) -> float:
    """The cost 2 Σ ln(1 + e² / σ²) with the priors'.

    `system` (7, 8) gets the upper triangle of JᵀWJ, beside JᵀWe.
    """
    cost = _prior_equations(around, state, system)
    frame = frame_of(state)
    product = 1.0  # whose logarithm is taken seldom, since that is slow
    for photo in range(len(seen)):
        linearise(model, rays, state, frame, photo, values, slopes)
        predicted = values[0] + values[1] + values[2]
        is_dark = seen[photo, 0] + seen[photo, 1] + seen[photo, 2] < SHADOW * predicted
        precision = precisions[photo]
        factor = 1.0
        for channel in range(3):
            error = values[channel] - seen[photo, channel]
            ignored = np.isnan(error) or (clipped[photo, channel] and error > 0)
            values[channel] = 0.0 if ignored else error
            factor += values[channel] ** 2 / 3 * precision
        if is_dark and factor > np.exp(_SHADOW_COST / 2):
            cost += _SHADOW_COST
            continue
        product *= factor
        if product > 1e100:
            cost += 2 * np.log(product)
            product = 1.0
        for channel in range(3):
            error = values[channel]
            weight = 4 / 3 * precision / factor if error != 0 else 0.0
            own = slopes[channel]
            derivatives = own[0], own[1], own[2], own[3], own[4]
            columns = 0, 1, 2 + channel, 5, 6
            for i in range(5):
                weighted = weight * derivatives[i]
                system[columns[i], 7] += weighted * error
                for k in range(5):
                    if k >= i:
                        system[columns[i], columns[k]] += weighted * derivatives[k]
    return cost + 2 * np.log(product)


@inner
def _step(system: Floats, damping: float, state: Floats, work: Floats, moved: Floats) -> float:
    """Solve the damped system, move the state by the result, and return the expected gain."""
    for i in range(7):
        # An unknown that is pressed against its bound of zero stays there.
        is_held = i >= 2 and state[i + 1] == 0 and system[i, 7] > 0
        for k in range(8):
            work[i, k] = system[i, k]
        work[i, i] += 1e30 if is_held else damping * system[i, i] + 1e-3
    for i in range(7):
        work[i, i] = 1 / work[i, i]
        for below in range(i + 1, 7):
            factor = work[i, below] * work[i, i]
            for k in range(below, 8):
                work[below, k] -= factor * work[i, k]
    for i in range(6, -1, -1):
        for k in range(i + 1, 7):
            work[i, 7] -= work[i, k] * work[k, 7]
        work[i, 7] *= work[i, i]
    normal, first, second = frame_of(state)
    for i, tangent in enumerate((first, second)):
        normal = add_times(normal, tangent, min(max(-work[i, 7], -_LONGEST_TURN), _LONGEST_TURN))
    moved[0], moved[1], moved[2] = unit((normal[0], normal[1], min(normal[2], -0.01)))
    gain = work[0, 7] * system[0, 7] + work[1, 7] * system[1, 7]
    for i in range(2, 7):
        moved[i + 1] = max(state[i + 1] - work[i, 7], 0.0)
        gain += (state[i + 1] - moved[i + 1]) * system[i, 7]
    return gain / 2


@kernel
def _solve(
    start: int,
    stop: int,
    model: ShadingModel,
    seen: Floats,
    clipped: Booleans,
    places: Floats,
    precisions: Floats,
    around: Floats,
    least_gain: float,
    states: Floats,
    costs: Floats,
) -> None:
    """Levenberg–Marquardt from the best of each pixel's starts (n, k, 8), into the first."""
    values, slopes, tried = np.empty(3), np.empty((3, 5)), np.empty(8)
    system, other = np.zeros((7, 8)), np.zeros((7, 8))
    rays = np.empty((len(model.directions), 3, 3))
    starts = states.shape[1]
    for pixel in range(start, stop):
        aim(model, row(places, pixel), rays)
        own = seen[pixel], clipped[pixel], precisions[pixel], around[pixel], values, slopes
        state = states[pixel, 0]
        cost = np.inf
        damping = 1e-2
        for number in range(starts + 20):
            if number < starts:
                for column in range(8):
                    tried[column] = states[pixel, number, column]
            elif 0 <= _step(system, damping, state, other, tried) < least_gain:
                for column in range(8):
                    state[column] = tried[column]
                break
            new_cost = _normal_equations(model, rays, *own, tried, other)
            gain = cost - new_cost
            if gain > 0:
                for column in range(8):
                    state[column] = tried[column]
                system, other = other, system
                cost = new_cost
            if number >= starts:
                damping *= 0.3 if gain > 0 else 8.0
                if abs(gain) < least_gain or damping > 100:
                    break
        costs[pixel] = cost
