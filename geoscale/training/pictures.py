"""Pictures of balls in MERL's materials, for the networks of the prior to learn from."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._tables import joined
from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.statistics import CHROMA, color_statistics, statistics
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.pictures import ball_normals
from geoscale.reflectance.rendering.tables import albedos_of, by_entry, split_table, table_of
from geoscale.surface.transforms import normalised
from geoscale.training.lights import color_casts, made_up, turned

#: The lights under which MERL's materials are shown.
LIGHTS = 600
#: The further lights under which its dielectrics are shown in other paints.
_REPAINTED_LIGHTS = 240
#: The simulated cameras for each light.
_CAMERAS = 4
#: The materials that each of those photographs.
_MATERIALS_EACH = 24
#: A material whose specular albedo is under this is a dielectric, and may come in any colour.
_DIELECTRIC = 0.05


class Examples(NamedTuple):
    statistics: Floats  #: (n, 3, features)
    colors: Floats  #: (n, features)
    tints: Floats  #: (n, 2) the chroma of the picture's mean colour over the material's albedo
    materials: Integers  #: (n, 2) the two that are mixed
    shares: Floats  #: (n, 2)
    channels: Integers  #: (n, 3) which of the mixture's are red, green and blue
    probes: Integers  #: (n,) −1 for a light of our own
    repainted: Booleans  #: (n,) the body's colour and the gloss are not the mixture's
    tells_tint: Booleans  #: (n,) false for a metal, and for a material without any gloss


def tables_of(materials: Sequence[BRDF]) -> Floats:
    return np.array([table_of(each) for each in materials], np.float32)


def make_examples(tables: Floats, probes: Sequence[Environment]) -> Examples:
    small = [probe.resized(128) for probe in probes]
    numbers = range(LIGHTS + _REPAINTED_LIGHTS)
    return joined(parallel_map(partial(_under_one_light, tables, small), numbers))


def _under_one_light(tables: Floats, probes: list[Environment], number: int) -> Examples:
    """Half of the lights are real probes, and half of the materials mixtures of two."""
    random, normals, count = np.random.default_rng(number), ball_normals(56), _MATERIALS_EACH
    probe = number // 2 % len(probes) if number % 2 else -1
    repainted = number >= LIGHTS
    weights = by_entry(normals, made_up(random) if probe < 0 else turned(probes[probe], random))
    dielectric, parts = _is_dielectric(tables), []
    for _ in range(_CAMERAS):
        pairs = random.integers(len(tables), size=(count, 2))
        if repainted:
            pairs = random.choice(np.flatnonzero(dielectric), (count, 2))
        pairs[::2, 1] = pairs[::2, 0]
        shares = random.dirichlet([1, 1], count).astype(np.float32)
        recolored = dielectric[pairs].all(axis=1) & (random.random(count) < 0.5)
        channels = np.where(recolored[:, None], random.integers(3, size=(count, 3)), range(3))
        own = mixed(tables, pairs, shares, channels)
        own, tells = _repainted(own, random) if repainted else (own, _is_dielectric(own))
        images: Floats = (own.transpose(1, 0, 2) @ weights.mT).transpose(1, 0, 2)
        images *= color_casts(random, count)[..., None]
        seen, images, clipped = _photographed(normals, images, random)
        parts.append(
            Examples(
                statistics(seen, images, clipped.mean(axis=2)),
                color_statistics(seen, images, clipped.max(axis=1).astype(float)),
                np.log(images.mean(axis=2) / albedos_of(own)) @ CHROMA.T,
                pairs,
                shares,
                channels,
                np.full(count, probe),
                np.full(count, repainted),
                tells,
            )
        )
    return joined(parts)


def _is_dielectric(tables: Floats) -> Booleans:
    return albedos_of(split_table(tables)[1]).max(axis=1) < _DIELECTRIC


def _repainted(tables: Floats, random: np.random.Generator) -> tuple[Floats, Booleans]:
    """With a body of any colour under a grey gloss, or Lambertian; and which have the gloss."""
    count = len(tables)
    diffuse, specular = split_table(tables[:, 1:2])
    logs = random.normal(size=(count, 3)) * random.uniform(0, 1.2, (count, 1))
    colors = (
        np.exp(logs - logs.max(axis=1, keepdims=True)) * random.uniform(0.15, 0.9, (count, 1)) ** 2
    )
    gloss = random.uniform(0.015, 0.05, (count, 1)) / (albedos_of(specular) + 0.005)
    glossy = random.random(count) < 0.8
    body = np.where(glossy[:, None, None], diffuse / albedos_of(diffuse)[..., None], 1 / np.pi)
    repainted = colors[..., None] * body + (gloss * glossy[:, None])[..., None] * specular
    return repainted.astype(np.float32), glossy


def mixed(tables: Floats, pairs: Integers, shares: Floats, channels: Integers) -> Floats:
    mixtures = np.einsum("nkce,nk->nce", tables[pairs], shares)
    return np.take_along_axis(mixtures, channels[..., None], axis=1)


def _photographed(
    normals: Floats, images: Floats, random: np.random.Generator
) -> tuple[Floats, Floats, Booleans]:
    """Some of the pixels, with a real picture's faults: noise, wrong normals, dirt, clipping."""
    kept = random.random(len(normals)) < random.choice([0.4, 1, 1, 1])
    if random.random() < 0.2:
        kept &= normals @ normalised(random.normal(size=3) * (1, 1, 0)) < random.uniform(0, 0.6)
    normals, images = normals[kept], images[..., kept]
    wrong = normalised(
        normals + random.normal(0, random.choice([0, 0, 0, 0.01, 0.03, 0.06]), normals.shape)
    )
    noise = random.choice([0.001, 0.004, 0.012]) * random.standard_normal(images.shape, np.float32)
    noise += random.choice([0, 0, 0, 0.02, 0.08]) * random.standard_normal(len(normals), np.float32)
    if random.random() < 0.12:  # what is left of paint and occlusion varies slowly with the normal
        waves = np.sin(normals @ random.normal(0, 6, (3, 12)) + random.uniform(0, 7, 12))
        noise += random.uniform(0.01, 0.06) * waves.sum(axis=1) / 6**0.5
    images = images * np.exp(noise)
    white = np.full(1, np.inf)
    kind = random.random()
    if kind < 0.15:
        white = np.quantile(images, 1 - 10 ** random.uniform(-3, -1), axis=(1, 2), keepdims=True)
    elif kind < 0.27:  # exposed for the body, as a camera does
        white = np.median(images.max(axis=1), axis=1)[:, None, None] * 2 ** random.uniform(1.5, 5)
    return wrong, np.minimum(images, white), images > white
