"""The light of a room, from the shading and the shadows in an RGB-D frame.

The room outside the picture is taken to be as bright as the part in it. One lamp is added to that:
the one that best explains the steps in brightness between near pixels of one colour. Both are
then scaled so that the room's brightest paint has a usual albedo.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from geoscale._tables import sphere_points
from geoscale._types import Floats, Integers
from geoscale.reflectance.lights import Environment, Light, solid_angles, texel_directions
from geoscale.scene.surroundings import Ground, Surroundings
from geoscale.scene.transport import Illumination, Sites, Transport
from geoscale.surface.transforms import normalised

#: Pixels are taken so many of the mesh's steps apart, and compared with those so many further on.
_STRIDE, _OFFSETS = 2, ((0, 1), (1, 0), (0, 4), (4, 0))
#: In logarithms: the difference in colour of two pixels that may have one paint, and the misfit of
#: a step in brightness that is put down to the model.
_HUE, _MISFIT = 0.25, 0.12
#: What a step counts for that a lamp predicts and the picture lacks. A shadow that is a little out
#: of place would otherwise cost twice as much as none, and the lamp would end up at the camera.
_FALSE_STEP = 0.3
#: The lamp is sought in so many directions, and at these distances over the frame's median depth.
_DIRECTIONS, _DISTANCES = 120, (0.6, 30.0)
#: Then so many places near the best are tried in each round, at these shares of its distance.
_TRIES, _SCATTERS = 16, (0.25, 0.15, 0.08, 0.04)
#: The lamp's irradiance, over that of the room's own light.
_STRENGTHS = np.geomspace(0.25, 8, 6)
#: A lamp must take away this share of the misfit. Otherwise a soft one stands overhead.
_WORTH = 0.03
#: The lamp's angular radius in radians, that of the soft one, and the rows of their picture.
_SHARP, _SOFT, _ROWS = 0.07, 0.45, 48
#: What the brightest fifth of a room may reflect, at least and at most; and what is usual.
_DARKEST, _BRIGHTEST, _USUAL = 0.05, 1.5, 0.65
#: A frame shows nothing of the light if its mean normal is this long, as that of one plane is.
_ONE_PLANE = 0.98
_RAYS = 32


def exposed_for(light: Light, frame: Surroundings, ground: Ground | None) -> Light:
    """A light as it is, if the frame could look as it does under it; or else scaled until so."""
    albedo, factor = _exposure(Transport(frame, Illumination(light), ground))
    return light if _DARKEST < albedo < _BRIGHTEST else light.scaled(factor)


def _exposure(transport: Transport) -> tuple[float, float]:
    """The albedo of a frame's brightest parts, and the factor on the light that makes it usual."""
    frame, pixels = transport.frame, _pixels(transport.frame, 2 * _STRIDE)
    sites, rays = next(transport.rays(transport.sites(pixels), None, _RAYS))
    unlit = replace(transport, illumination=transport.illumination._replace(ambient=np.zeros(3)))
    total = np.add(*transport.arriving(sites, rays, frame.radiance)[:2]).sum(axis=1).mean(axis=1)
    bounced = unlit.arriving(sites, rays, frame.radiance)[1].sum(axis=1).mean(axis=1)
    shown, direct = frame.radiance_at(sites.points, frame.radiance).mean(axis=1), total - bounced
    is_lit = direct > max(direct.mean() / 2, 0)
    if not is_lit.any() or not shown[is_lit].any():
        return _USUAL, 1.0
    wanted = np.maximum(shown / _USUAL - bounced, bounced / 4)
    albedo, factor = np.quantile(
        [shown[is_lit] / total[is_lit], wanted[is_lit] / direct[is_lit]], 0.8, axis=1
    )
    return float(albedo), float(factor)


def hides_light(frame: Surroundings) -> str | None:
    """Why the light cannot be found in a frame, if it cannot."""
    pixels = _pixels(frame, _STRIDE)
    if not frame.radiance[pixels].any():
        return "the photograph is black, and shows nothing of the light; give light="
    if np.linalg.norm(frame.normals[pixels].mean(axis=0)) > _ONE_PLANE:
        return "the frame is one plane, whose shading does not tell the light; give light="
    return None


def recovered(frame: Surroundings, ground: Ground | None, centre: Floats) -> Illumination:
    """The light as it is at a point."""
    pixels, up = _pixels(frame, _STRIDE), np.array([0, -1.0, 0])
    shown = frame.radiance[pixels]
    ambient, white = shown.mean(axis=0), np.quantile(shown, 0.95, axis=0) + 1e-300
    transport = Transport(frame, Illumination(Environment.uniform(0), ambient), ground)
    fit = _Fit(transport, pixels, centre)
    directions = sphere_points(_DIRECTIONS)
    if ground is not None:
        up = normalised(ground.normal)
        directions = directions[directions @ up > 0.1]
    depth, random = np.median(frame.depth[pixels]), np.random.default_rng(0)
    misfit, strength, arm = fit.best(np.vstack([depth * each * directions for each in _DISTANCES]))
    for scatter in _SCATTERS:
        steps = random.normal(0, scatter * np.linalg.norm(arm), (_TRIES, 3))
        misfit, strength, arm = fit.best(np.vstack([arm, arm + steps]))
    is_found = misfit < (1 - _WORTH) * fit.misfit(fit.ambient)
    if not is_found:
        strength, arm = 1.0, _DISTANCES[0] * depth * up
    cosines = texel_directions(_ROWS, 2 * _ROWS) @ normalised(arm)
    disc = np.exp((cosines - 1) / (_SHARP if is_found else _SOFT) ** 2 * 2)
    disc /= solid_angles(*disc.shape) @ disc.sum(axis=1)
    power = np.pi * strength * ambient.mean() * white / white.mean()
    found = Illumination(Environment(disc[..., None] * power), ambient, float(np.linalg.norm(arm)))
    factor = _exposure(Transport(frame, found, ground))[1]
    return Illumination(found.light.scaled(factor), factor * ambient, found.reach)


def _pixels(frame: Surroundings, stride: int) -> tuple[Integers, ...]:
    """An even sample of the rows and columns that have a depth."""
    is_seen = frame.is_seen[frame.coarse]
    stride = stride if is_seen[::stride, ::stride].any() else 1
    places = np.nonzero(is_seen[::stride, ::stride])
    return tuple(frame.step * stride * each + frame.step // 2 for each in places)


class _Fit:
    """How well lamps explain a frame. Brightness is in units of the frame's mean."""

    def __init__(self, transport: Transport, pixels: tuple[Integers, ...], centre: Floats) -> None:
        frame = transport.frame
        self.tracer, self.centre = frame.tracer, centre
        self.sites: Sites = transport.sites(pixels)
        unit = transport.illumination.ambient.mean() + 1e-300
        self.ambient = transport.irradiance(self.sites, 2 * _RAYS).mean(axis=1) / unit + 0.05
        blurred = gaussian_filter(frame.radiance, frame.step / 3, axes=(0, 1))
        logs = np.log(blurred[pixels] / unit + 0.02)
        places = tuple(each // (frame.step * _STRIDE) for each in pixels)
        numbers = np.full([each.max() + 1 + np.max(_OFFSETS) for each in places], -1)
        numbers[places] = np.arange(len(logs))
        second = np.concatenate([numbers[places[0] + r, places[1] + c] for r, c in _OFFSETS])
        first = np.tile(numbers[places], len(_OFFSETS))[second >= 0]
        second = second[second >= 0]
        steps = logs[first] - logs[second]
        is_kept = np.ptp(steps, axis=1) < _HUE
        self.pairs, self.steps = (first[is_kept], second[is_kept]), steps[is_kept].mean(axis=1)

    def misfit(self, irradiance: Floats) -> Floats:
        """For some irradiances (..., n). A step that is far off is paint, and costs 1 at most."""
        logs = np.log(irradiance, dtype=np.float32)
        squares = np.square(logs[..., self.pairs[0]] - logs[..., self.pairs[1]] - self.steps)
        return (squares / (squares + _MISFIT**2)) @ np.where(
            np.abs(self.steps) < _MISFIT, _FALSE_STEP, 1
        )

    def best(self, arms: Floats) -> tuple[float, float, Floats]:
        """The misfit, strength and place of the best of some lamps (k, 3) about the centre."""
        origins, tried = self.sites.points + self.sites.lifts, []
        for arm in arms:
            ways = self.centre + arm - origins
            lengths = np.linalg.norm(ways, axis=1)
            ways /= lengths[:, None]
            is_lit = (
                self.tracer.distances(origins, self.sites.normals, ways[:, None])[:, 0] > lengths
            )
            shading = (
                np.vecdot(ways, self.sites.normals).clip(0) * is_lit * (arm @ arm) / lengths**2
            )
            misfits = self.misfit(self.ambient + _STRENGTHS[:, None] * shading)
            tried.append((float(misfits.min()), float(_STRENGTHS[misfits.argmin()]), arm))
        return min(tried, key=lambda each: each[0])
