"""Slow, plain ways to the same answers, and inputs that tests share."""

import numpy as np

from geoscale.reflectance import DSBRDF, Lobe, material
from geoscale.reflectance.materials.angles import cosines
from geoscale.reflectance.materials.measured import THETA_D, THETA_H, Table
from geoscale.surface.transforms import normalised


def upward(count, seed):
    directions = normalised(np.random.default_rng(seed).normal(size=(count, 3)))
    return directions * np.sign(directions[:, 2:])


def with_every_term():
    """A material that varies with φd, and is dimmed towards grazing."""
    random = np.random.default_rng(0)
    lobes = [
        Lobe(each.log_kappa, each.log_gamma, random.uniform(-1, 1, (2, 3, 6)))
        for each in material("blue-acrylic").lobes
    ]
    return DSBRDF(lobes, [0.2, 0.3, 0.4], np.linspace([0.3, 0.5, 0.7], 1, 17))


def slice_of(brdf):
    angles = THETA_H[:, None, None], THETA_D[:, None], np.pi / 2
    return Table(np.where(cosines(*angles)[0][..., None] > 0, brdf.evaluate(*angles), -1))


def brute_force(normal, brdf, light, rings=500, sectors=720):
    """The radiance towards −z, by the midpoint rule in rings about the mirror direction."""
    view = np.array([0, 0, -1.0])
    mirror = 2 * (normal @ view) * normal - view
    side = np.cross(mirror, [0.3, 0.9, 0.1])
    side /= np.linalg.norm(side)
    edges, turn = (
        np.linspace(0, 1, rings + 1) ** 2 * np.pi,
        np.arange(sectors) * 2 * np.pi / sectors,
    )
    angle = (edges[1:] + edges[:-1])[:, None, None] / 2
    around = np.cos(turn)[:, None] * side + np.sin(turn)[:, None] * np.cross(mirror, side)
    directions = np.cos(angle) * mirror + np.sin(angle) * around
    tangent = np.cross(normal, [0.1, 0.8, 0.3])
    tangent /= np.linalg.norm(tangent)
    frame = np.array([tangent, np.cross(normal, tangent), normal])
    values = brdf(directions @ frame.T, frame @ view) * light.radiance(directions)
    weights = (directions @ normal) * -np.diff(np.cos(edges))[:, None] * 2 * np.pi / sectors
    return np.einsum("ijc,ij->c", values, weights)


def in_mitsuba(mi, bsdf, incoming, outgoing):
    """f, without the cosine. Mitsuba's `wi` gets the incoming direction."""
    place, values = mi.SurfaceInteraction3f(), []
    for ours, theirs in zip(incoming.tolist(), outgoing.tolist(), strict=True):
        place.wi = mi.Vector3f(ours)
        values.append(list(bsdf.eval(mi.BSDFContext(), place, mi.Vector3f(theirs))))
    return np.array(values) / outgoing[:, 2:]
