"""A material as a small table over θh and θd, in which a picture is linear."""

import numpy as np
from scipy.sparse import csr_array

from geoscale._compiled import kernel, spread
from geoscale._types import Floats
from geoscale.reflectance.angles import GRAZING
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.dsbrdf import DSBRDF
from geoscale.reflectance.lights import Environment
from geoscale.reflectance.lobes import fit_lobes
from geoscale.reflectance.measured import Samples
from geoscale.reflectance.quadrature import Sky, between, gather, new_nodes, sky_of, table_angles
from geoscale.reflectance.rendering import lamp_angles
from geoscale.surface.vectors import row

#: A sketch's entries along θh and θd. It is a flat array (3, entries), by channel.
ACROSS, ALONG = 48, 10
ENTRIES = ACROSS * ALONG
#: The sharpest highlight that a sketch resolves, in radians of θh.
_CORE = 0.004

_THETA_H, _THETA_D = (each.ravel() for each in np.broadcast_arrays(*table_angles(ACROSS, ALONG)))
_RELIABLE = np.cos(_THETA_H) * np.cos(_THETA_D) > np.cos(GRAZING)
_SLANTED = np.array([[np.sin(angle), 0, -np.cos(angle)] for angle in np.linspace(0.1, 1.3, 12)])
_LOBES = 5


def sketch_of(brdf: BRDF) -> Floats:
    """Beyond 80° of incidence, where measurements fail, it repeats the last value before."""
    theta_d = np.minimum(_THETA_D, GRAZING)
    limit = np.arccos(np.minimum(np.cos(GRAZING) / np.cos(theta_d), np.cos(np.radians(30))))
    return brdf.evaluate(np.minimum(_THETA_H, limit), theta_d).T


def albedos_of(sketch: Floats) -> Floats:
    """(...) for sketches (..., entries), seen head-on under uniform light."""
    return sketch @ by_entry(np.array([[0.0, 0.0, -1.0]]), Environment.uniform())[0, 0]


def lobes_of(sketch: Floats) -> DSBRDF:
    """The published model, since a sketch says nothing of φd.

    Entries weigh by what they reflect. A fit of logarithms still loses some light, which a second
    one gives back.
    """
    shares = (sketch / sketch.mean(axis=1, keepdims=True)).sum(axis=0)
    light = (by_entry(_SLANTED, Environment.uniform())[0].sum(axis=0) * shares)[_RELIABLE]

    def fitted(gains: Floats) -> DSBRDF:
        samples = Samples(_THETA_H, _THETA_D, sketch.T * gains).subset(_RELIABLE)
        return fit_lobes(samples, 0.3 + light / light.mean(), _LOBES, False)

    return fitted((albedos_of(sketch) / albedos_of(sketch_of(fitted(np.ones(3))))).clip(0.7, 1.4))


def by_entry(normals: Floats, light: Environment) -> Floats:
    """(3, n, entries): what each entry of a sketch adds to the radiance of each normal."""
    weights = np.zeros((len(normals), ENTRIES, 3), np.float32)
    spread(_by_entry, len(normals), normals, sky_of(light, _CORE), weights, grain=20)
    return np.ascontiguousarray(weights.transpose(2, 0, 1))


def by_entry_of_lamp(normals: Floats, direction: Floats) -> csr_array:
    """(n, entries): the same for a lamp of unit intensity."""
    theta_h, theta_d, cosines = lamp_angles(normals, direction)
    across = np.minimum((1 - np.cos(theta_h)) ** 0.25 * (ACROSS - 1), ACROSS - 1.001)[:, None]
    along = min(np.sqrt(1 - np.cos(theta_d)) * (ALONG - 1), ALONG - 1.001)
    i, j = across.astype(int) + np.array([0, 0, 1, 1]), int(along) + np.array([0, 1, 0, 1])
    weights = (1 - np.abs(across - i)) * (1 - np.abs(along - j)) * cosines[:, None]
    parts = weights.ravel(), (i * ALONG + j).ravel(), 4 * np.arange(len(normals) + 1)
    return csr_array(parts, shape=(len(normals), ENTRIES))


def by_texel(normals: Floats, sketch: Floats, rows: int) -> Floats:
    """(3, n, rows, 2 rows): what a unit of radiance in each texel adds to that of each normal."""
    weights = np.zeros((3, len(normals), 2 * rows * rows), np.float32)
    sky = sky_of(Environment(np.ones((rows, 2 * rows, 3))), _CORE, merged=False)
    spread(_by_texel, len(normals), normals, sky, np.ascontiguousarray(sketch), weights, grain=20)
    return weights.reshape(3, len(normals), rows, 2 * rows)


@kernel
def _by_entry(start: int, stop: int, normals: Floats, sky: Sky, weights: Floats) -> None:
    nodes = new_nodes(sky)
    for pixel in range(start, stop):
        for node in range(gather(sky, row(normals, pixel), nodes)):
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
    start: int, stop: int, normals: Floats, sky: Sky, sketch: Floats, weights: Floats
) -> None:
    nodes = new_nodes(sky)
    for pixel in range(start, stop):
        for node in range(gather(sky, row(normals, pixel), nodes)):
            (i, u), (j, v) = between(nodes.across[node], ACROSS), between(nodes.along[node], ALONG)
            for channel in range(3):
                near, far = sketch[channel, i * ALONG + j :], sketch[channel, (i + 1) * ALONG + j :]
                value = (1 - u) * (near[0] + v * (near[1] - near[0])) + u * (
                    far[0] + v * (far[1] - far[0])
                )
                weights[channel, pixel, nodes.texel[node]] += (
                    value * nodes.cosine[node] * nodes.power[node, 0]
                )
