"""The light of a room, from the shading and the shadows in an RGB-D frame.

Lamps are tried all round the object. The best one, those near it and a soft sky are then fitted to
the frame, several times over with other parts of the picture counted. The mean of these estimates
is the light. It is uncertain where they disagree on how the object looks, or explain little.
"""

from typing import NamedTuple

import numpy as np

from geoscale._tables import joined, rows_of, sphere_points
from geoscale._types import Floats
from geoscale.queries.nearest import even_points
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, solid_angles, texel_directions
from geoscale.scene.insertion.irradiance import (
    BRIGHTEST,
    PATCHES,
    SPREAD,
    USUAL,
    IrradianceModel,
    evenly_by,
    gathered,
    patches,
)
from geoscale.scene.insertion.shading import BLOCKS, Shading
from geoscale.scene.insertion.surroundings import Surroundings
from geoscale.scene.insertion.transport import Illumination, Lamps, Sites, Transport, reflectances
from geoscale.surface.transforms import normalised

#: The directions in which lamps are first tried.
_DIRECTIONS = 150
#: The distances at which they are tried, over the frame's median depth.
_DISTANCES = 0.5, 1.0, 50.0
#: So many more are tried where the photograph is clipped.
_IN_VIEW = 8
#: In each round after that: so many lamps are scattered by this angle about so many of the best.
_ROUNDS = (32, 0.15, 8), (24, 0.1, 5), (18, 0.06, 3), (12, 0.03, 2)
#: The number of estimates.
_ESTIMATES = 12
#: The difference in misfit below which an estimate chooses between lamps by chance.
_TIE = 0.004
#: A frame counts as so many measurements, times the square of the share of its shading that one
#: lamp explains. In a frame of patterns and gloss, the assumptions decide.
_MEASUREMENTS = 1400
#: The lamps near its best one that an estimate fits.
_NEIGHBOURS = 24
#: How near those are, in radians.
_ANGLE = 0.35
#: The lamps from anywhere that an estimate fits.
_OTHERS = 12
#: The angle, in radians, by which an uncertain lamp is spread over the sky.
_SOFT = 0.2
#: A lamp stays sharp if that angle holds this share of all lamps' power.
_GATHERED = 0.15
#: The most lamps that are rendered.
_LAMPS = 16
#: The rows of the sky.
_ROWS = 24
#: The colour of a paint that counts half as much as a grey one for the light's, in logarithms.
_GREY = 0.25
#: The estimates are compared at about so many of the object's points.
_POINTS = 1000
#: They are also compared where its shadow takes this share of the light.
_SHADED = 0.05
#: The error over the estimates' spread, as fitted in rendered rooms.
_PER_SPREAD = 1.6
#: The error that the estimates share, over the square of the share of the shading that they leave
#: unexplained. It was fitted there too.
_UNEXPLAINED = 0.5
#: The least that the brightest parts of a room may reflect under a given light.
_DARKEST = 0.05
#: The most that they may reflect.
_LIGHTEST = 1.5
#: Walls are not continued beyond the picture if that raises a given light's misfit so many times.
_WORSE = 1.1
#: A pixel has so many rays to a given light.
_RAYS = 48


class Recovered(NamedTuple):
    illumination: Illumination
    uncertainty: float  #: the RMS error that is expected of the object and its shadow, as a share


class _LampTrials(NamedTuple):
    arms: Floats  #: (k, 3) from the object's centre
    irradiance: Floats  #: (k, n)
    misfits: Floats  #: (k, blocks)
    weights: Floats  #: (k, 2) of the sky and of the lamp


def under_given_light(
    frame: Surroundings, shading: Shading, mesh: Tracer, light: Light
) -> tuple[Transport, Light]:
    """The room that suits a given light; and the light, scaled if it could not be the frame's."""
    ground, furniture, tried = frame.ground_of(mesh), frame.furniture_around(mesh.centre), []
    illumination = Illumination.of(light, frame.distance)
    for walls, penalty in ((frame.walls, 1.0), ([], _WORSE))[: 2 if frame.walls else 1]:
        transport = Transport(frame, ground, [*walls, *furniture])
        direct, bounced = (
            shading.blur @ each.mean(axis=1)
            for each in transport.irradiance(transport.sites(shading.pixels), illumination, _RAYS)
        )
        albedos = shading.shown.mean(axis=1) / (direct + bounced + shading.dark)
        tried.append(
            (penalty * shading.misfits(albedos[:, None]).sum(), transport, direct, bounced)
        )
    _, transport, direct, bounced = min(tried, key=lambda each: each[0])
    shown = shading.shown.mean(axis=1)
    is_lit = direct > direct.mean() / 2
    if not is_lit.any() or not frame.radiance.any():
        return transport, light
    wanted = np.maximum(shown / USUAL - bounced, bounced / 4)
    ratios = shown[is_lit] / (direct + bounced)[is_lit], wanted[is_lit] / direct[is_lit]
    albedo, factor = np.quantile(ratios, BRIGHTEST, axis=1)
    return transport, light if _DARKEST < albedo < _LIGHTEST else light.scaled(factor)


def recovered(transport: Transport, shading: Shading, mesh: Tracer, brdf: BRDF) -> Recovered:
    model, random = IrradianceModel(transport, shading, mesh.centre), np.random.default_rng(0)
    tried = _searched(model, random)
    whole = float(shading.misfits(model.shown[:, None]).sum()) + 1e-300
    explained = max(1 - tried.misfits.sum(axis=1).min() / whole, 0) if whole > 1e-6 else 0.0
    usuals = USUAL * np.exp(SPREAD * np.resize([1, -1], _ESTIMATES))
    estimates = np.array([_estimate(model, tried, explained, each, random) for each in usuals])
    is_used = estimates[:, PATCHES:].sum(axis=0) > 0
    tried, estimates = rows_of(tried, is_used), estimates[:, np.r_[[True] * PATCHES, is_used]]
    weights = estimates.mean(axis=0)
    albedos = model.albedos(tried.irradiance.T, weights)
    illumination = _illumination(mesh.centre, tried.arms, weights, _tint(shading, albedos))
    pictures = _preview_radiance(model, tried, estimates, mesh, brdf)
    spread = np.sqrt(pictures.var(axis=1).sum() / (np.square(pictures.mean(axis=1)).sum() + 1e-300))
    unexplained = min(shading.misfits(albedos[:, None]).sum() / whole, 1) if explained else 1.0
    return Recovered(
        illumination, float(np.hypot(_PER_SPREAD * spread, _UNEXPLAINED * unexplained**2))
    )


def _searched(model: IrradianceModel, random: np.random.Generator) -> _LampTrials:
    frame, ground = model.transport.frame, model.transport.ground
    clipped = model.shading.is_blown

    def possible(arms: Floats) -> Floats:
        """A lamp in the picture would show there."""
        pixels, is_inside = frame.pixels_of(model.centre + arms)
        is_far = np.linalg.norm(arms, axis=1) > _DISTANCES[-1] / 3 * frame.distance
        return arms[~is_inside | clipped[pixels] | is_far]

    def trial(arms: Floats) -> _LampTrials:
        irradiance = model.lamps(arms)
        return _LampTrials(arms, irradiance.T, *model.tried(irradiance))

    directions = sphere_points(_DIRECTIONS)
    if ground is not None:
        directions = directions[directions @ ground.plane[:3] > 0.05]
    bright = frame.points[clipped & frame.is_seen]
    in_view = 0.95 * bright[:: 1 + len(bright) // _IN_VIEW] - model.centre
    around = np.vstack([each * frame.distance * directions for each in _DISTANCES])
    tried = trial(np.vstack([possible(around), in_view]))
    for count, angle, best in _ROUNDS:
        arms = tried.arms[np.resize(tried.misfits.sum(axis=1).argsort()[:best], count)]
        nearness = _nearness(arms, frame) + random.normal(0, 3 * angle, count)
        directions = normalised(normalised(arms) + random.normal(0, angle, arms.shape))
        lengths = frame.distance / nearness.clip(1 / _DISTANCES[-1], 3)
        if len(arms := possible(lengths[:, None] * directions)):
            tried = joined([tried, trial(arms)])
    return tried


def _nearness(arms: Floats, frame: Surroundings) -> Floats:
    return frame.distance / np.linalg.norm(arms, axis=1)


def _estimate(
    model: IrradianceModel,
    tried: _LampTrials,
    explained: float,
    usual: float,
    random: np.random.Generator,
) -> Floats:
    """The weights of the sky's patches and of all lamps, by a Bayesian bootstrap of the blocks."""
    counts = random.dirichlet(np.ones(np.prod(BLOCKS)))
    best = np.argmin(
        len(counts) * tried.misfits @ counts - _TIE * random.gumbel(size=len(tried.arms))
    )
    directions, nearness = normalised(tried.arms), _nearness(tried.arms, model.transport.frame)
    is_near = directions @ directions[best] > np.cos(_ANGLE)
    is_near &= np.abs(nearness - nearness[best]) < 2 * _ANGLE
    near = random.permutation(np.flatnonzero(is_near))[:_NEIGHBOURS]
    chosen = np.unique([best, *near, *random.integers(len(directions), size=_OTHERS)])
    sky, lamp = tried.weights[best]
    start = np.r_[np.full(PATCHES, sky), lamp * (chosen == best)]
    weights = np.zeros(PATCHES + len(directions))
    weights[np.r_[:PATCHES, PATCHES + chosen]] = model.fitted(
        tried.irradiance[chosen].T, start, _MEASUREMENTS * explained**2 * counts, usual
    )
    return weights


def _tint(shading: Shading, albedos: Floats) -> Floats:
    """(3,) the light's colour: that of the surfaces that are bright and nearly grey."""
    hues = np.log(shading.shown) - np.log(shading.shown).mean(axis=1, keepdims=True)
    weights = np.minimum(albedos, 1) ** 2 / (_GREY**2 + np.vecdot(hues, hues)) + 1e-300
    tint = np.exp(weights @ hues / weights.sum())
    return tint / tint.mean()


def _illumination(centre: Floats, arms: Floats, weights: Floats, tint: Floats) -> Illumination:
    """Lamps on which the estimates differ are spread over the sky, and cast no sharp shadow."""
    texels = texel_directions(_ROWS, 2 * _ROWS)
    directions, powers = normalised(arms), weights[PATCHES:]
    is_sharp = (directions @ directions.T > np.cos(_SOFT)) @ powers > _GATHERED * powers.sum()
    discs = np.exp((texels @ directions[~is_sharp].T - 1) / _SOFT**2 * 2)
    discs /= solid_angles(_ROWS, 2 * _ROWS) @ discs.sum(axis=1)
    sky = patches(texels) @ weights[:PATCHES] + np.pi * discs @ powers[~is_sharp]
    sharp = powers * is_sharp
    counts = np.bincount(evenly_by(sharp, _LAMPS) if sharp.any() else [], minlength=len(arms))
    arms = arms[counts > 0]
    powers = counts[counts > 0] * sharp.sum() / _LAMPS
    lamps = Lamps(centre + arms, np.outer(np.pi * powers * np.vecdot(arms, arms), tint))
    return Illumination(Environment(sky[..., None] * tint), lamps)


def _preview_radiance(
    model: IrradianceModel, tried: _LampTrials, estimates: Floats, mesh: Tracer, brdf: BRDF
) -> Floats:
    """(n, estimates) the grey radiance of points of the object and of its shadow, under each.

    A point is weighted by the root of the share of the picture that it stands for.
    """
    transport, (sky, lamps) = model.transport, np.vsplit(estimates.T, [PATCHES])
    places, (sites, pixels) = mesh.centre + tried.arms, _shown_sites(transport.frame, mesh)
    if not len(pixels):
        return np.zeros((0, len(estimates)))
    bounced, open_sky = gathered(transport, sites, model.shading.bright)
    own = brdf.albedo().mean() * (bounced.mean(axis=1, keepdims=True) + open_sky @ sky)
    directions, falloffs = transport.lamplight(sites, places)
    falloffs *= mesh.is_open(sites.points, sites.normals, directions)
    values = reflectances(sites, brdf, directions).mean(axis=2)
    own += np.pi * values * falloffs * np.vecdot(tried.arms, tried.arms) @ lamps

    (points, normals, *_), lit = model.sites, tried.irradiance.T
    is_blocked = ~mesh.is_open(points, normals, normalised(places - points[:, None]))
    whole = model.bounced[:, None] + model.sky @ sky + lit @ lamps
    losses = lit * is_blocked @ lamps / whole
    is_shaded = mesh.is_open(points, normals, -normalised(points)[:, None])[:, 0]
    is_shaded &= losses.mean(axis=1) > _SHADED
    shadow = (model.shown[:, None] * (1 - losses))[is_shaded]
    return np.vstack([own * np.sqrt(pixels)[:, None], shadow * model.shading.spacing])


def _shown_sites(frame: Surroundings, mesh: Tracer) -> tuple[Sites, Floats]:
    """Points of the object that the camera sees, and how many pixels each stands for."""
    points, normals, _ = even_points(mesh.mesh.samples, _POINTS)
    views, (pixels, is_shown) = -normalised(points), frame.pixels_of(points)
    cosines = np.vecdot(normals, views)
    sites = Sites(points, normals * np.sign(cosines)[:, None], views, np.zeros(points.shape))
    is_shown &= mesh.is_open(points, sites.normals, views[:, None])[:, 0]
    is_shown &= ~(points[:, 2] > frame.limits[pixels])
    areas = mesh.mesh.samples.areas.sum() / len(points) * np.abs(cosines[is_shown])
    return rows_of(sites, is_shown), areas * (frame.camera.matrix[0, 0] / points[is_shown, 2]) ** 2
