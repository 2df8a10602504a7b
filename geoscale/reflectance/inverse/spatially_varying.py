"""A spatially varying material: the strength of its diffuse and specular lobes at each pixel."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, median_filter, minimum_filter

from geoscale._compiled import kernel
from geoscale._images import filled
from geoscale._types import Floats, Integers
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.inverse.highlights import Highlights
from geoscale.reflectance.inverse.key_light import DARK
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.reflectance.inverse.separation import shading_in
from geoscale.reflectance.inverse.smoothness import stiffness_in_kernel
from geoscale.reflectance.materials.lobes import Lobe
from geoscale.surface.vectors import add_times, put, row, squared_distance, times

#: A lobe with a γ below this, wider than 20°, is diffuse.
_DIFFUSE_GAMMA = 8.0
#: The rounds of Gauss–Seidel.
_SWEEPS = 10
#: The step in strength that counts as 1 to a prior.
_UNIT = 0.25
#: The cost of a unit step between neighbours, for the diffuse and for the specular part.
_SMOOTH = 4.0, 12.0
#: The cost of leaving the expected strength, for the two parts.
_TO_EXPECTED = 1.0, 4.0
#: A pixel's error, relative to its diffuse rendering.
_NOISE = 0.02
#: Its error relative to the picture's mean.
_DARK_NOISE = 0.015
#: Its error relative to its specular rendering.
_SPECULAR_NOISE = 0.8
#: Its further error in dim light, relative to the picture's mean.
_DIM_NOISE = 0.4
#: Light is dim where the diffuse part is under this share of its mean.
_DIM = 0.25
#: The same for rough normals, whose shading has been taken from the picture.
_ROUGH_DIM = 0.06
#: A predicted shadow may be off by this share of the object's width.
_SHADOW_REACH = 0.012
#: The shading of measured normals is corrected where it is off by more than this in ln.
_FAR_OFF = 0.25
#: The most of a painted pixel's dimmest channel that the material's gloss is taken to explain.
_GLOSSY = 0.3
#: An object is painted if this share of it differs from its rendering.
_PAINTED_SHARE = 0.003
#: The least such difference, as a share of the diffuse part.
_PAINT = 0.25
#: The least such difference, as a multiple of the pixel's error.
_SIGNIFICANT = 4.0
#: Interreflection and a lamp's uneven beam change brightness by about this share, so less is
#: hardly taken for paint.
_UNEVEN = 0.12
#: The most radiance that the object bounces onto itself, over its albedo times the lamps' power.
_MOST_INTERREFLECTION = 0.03


class Lighting(NamedTuple):
    """What the object does to its own light."""

    shadows: bool  #: false if the photograph lacks those that its normals would cast
    lit: Floats  #: (rows, cols) the share of the light that arrives
    interreflection: float


def lighting_of(
    photo: Photo, rendering: Floats, lit: Floats, interreflected: Floats | None
) -> Lighting:
    """From the rendering without shadows, and what a unit of bounce would add to it."""
    seen, shown, arriving = (
        each[photo.used] for each in (photo.values.sum(2), rendering.sum(2), lit)
    )
    ratios = seen / (shown + 1e-300)
    bright = shown > 0.3 * shown.mean()
    shaded = bright & (arriving < 0.85)
    free = bright & (arriving > 0.95)
    shadows = True
    if min(shaded.sum(), free.sum()) > 0.002 * len(seen):
        darkening = 1 - np.median(ratios[shaded]) / (np.median(ratios[free]) + 1e-300)
        shadows = bool(darkening > 0.25 * (1 - np.median(arriving[shaded])))
    interreflection = 0.0
    unlit = shown < 0.02 * shown.mean()
    if interreflected is not None and unlit.mean() > 0.005:
        excess = (seen - shown)[unlit] / (interreflected.sum(2)[photo.used][unlit] + 1e-300)
        interreflection = float(np.clip(np.median(excess), 0, _MOST_INTERREFLECTION))
    return Lighting(shadows, lit if shadows else np.ones(lit.shape), interreflection)


def has_varying_albedo(photo: Photo, parts: Floats) -> bool:
    """Whether patches of the photograph differ from the rendering more than gloss explains."""
    errors = np.abs(photo.values - parts.sum(axis=2))
    nearby = maximum_filter(parts[:, :, 1], 5, axes=(0, 1))
    odd = (errors > _PAINT * parts[:, :, 0] + nearby) & (
        errors > _SIGNIFICANT * _noise(photo, parts)
    )
    patches = median_filter(odd.any(axis=2) & photo.used, 3)
    return bool(patches.sum() > _PAINTED_SHARE * photo.used.sum())


class PaintMap(NamedTuple):
    strengths: Floats  #: (rows, cols, 2, 3)
    clarity: Floats  #: (rows, cols) how well a pixel shows its own paint, from 0 to 1
    floor: Floats  #: (3,) a radiance below which it hardly does


def fit_texture(
    photo: Photo,
    parts: Floats,
    lit: Floats,
    highlights: Highlights | None,
    labels: Integers,
    kinds: tuple[int, int],
) -> PaintMap:
    """Under a highlight, and in dim light, the strengths are those of the pixels nearby."""
    gloss = parts[:, :, 1] if highlights is None else _gloss(photo, parts[:, :, 1], highlights)
    body, mean = np.maximum(photo.values - gloss, 0), photo.pixels.values.mean(axis=0) + 1e-300
    shown = photo.used & ~(photo.clipped.any(axis=2) & (gloss > 0.1 * body).any(axis=2))
    clarity = shown / (1 + (gloss.sum(axis=2) / (body.sum(axis=2) + 1e-3 * mean.sum())) ** 2)
    diffuse = parts[:, :, 0]
    if highlights is not None:
        diffuse = _corrected(photo, filled(body, np.minimum(2 * clarity, 1)), diffuse)
    parts = np.stack([diffuse, gloss], axis=2)
    # At grazing light, a small error of the normal is a large one of shading.
    shading = diffuse.sum(axis=2) / (diffuse[photo.used].sum(axis=1).mean() + 1e-300)
    doubt = _DIM_NOISE * np.exp(-shading / (_ROUGH_DIM if photo.is_rough else _DIM))
    reach = 2 * round(_SHADOW_REACH * np.sqrt(photo.used.sum())) + 1
    doubt += lit - minimum_filter(lit, reach) + 0.5 * (1 - lit)
    noise = _noise(photo, parts) + doubt[..., None] * mean
    noise[~shown] = np.inf
    weights = (diffuse / noise) ** 2
    sure = (weights / (weights + 4 / _UNIT**2)).mean(axis=2)
    expected = np.ones(parts.shape)
    expected[:, :, 0] = filled(body / (diffuse + 1e-300), sure)
    strengths = fit_strengths(photo.values, parts, labels, kinds, noise, expected)
    squares = np.square(strengths - 1).mean(axis=3, keepdims=True)
    strengths = 1 + (strengths - 1) * squares / (squares + _UNEVEN**2)
    return PaintMap(
        strengths, clarity * np.exp(-doubt / _DIM_NOISE), 0.05 * (mean + mean.mean() / 10)
    )


def _gloss(photo: Photo, rendered: Floats, highlights: Highlights) -> Floats:
    """Under paint the material's gloss is less sure, and cannot be much of what is seen."""
    room = _GLOSSY * photo.values.min(axis=2, keepdims=True)
    bounded = rendered * np.minimum(room / (rendered.min(axis=2, keepdims=True) + 1e-300), 1)
    return np.maximum(bounded, photo.values - highlights.body)


def _corrected(photo: Photo, body: Floats, diffuse: Floats) -> Floats:
    """The diffuse rendering, with the shading that it lacks and the picture has.

    With measured normals that is only what is far off, as a shadow is. The rest is gradual paint.
    """
    floor = DARK * diffuse[photo.used].mean(axis=0) + 1e-300
    grey = diffuse.mean(axis=2)
    logs = np.log(shading_in(photo, body, grey) / (grey + floor.mean()))
    if not photo.is_rough:
        logs = logs**5 / (logs**4 + _FAR_OFF**4)
    corrected = (diffuse + floor) * np.exp(logs)[..., None]
    return np.maximum(corrected - floor, 0.1 * corrected)


def _noise(photo: Photo, parts: Floats) -> Floats:
    floor = _DARK_NOISE * (photo.pixels.values.mean(axis=0) + 0.1 * photo.pixels.values.mean())
    return floor + _NOISE * parts[:, :, 0] + _SPECULAR_NOISE * parts[:, :, 1]


def split(brdf: DSBRDF) -> list[DSBRDF]:
    """A material's diffuse lobes and its specular ones, channel by channel."""
    parts = []
    for diffuse in (True, False):
        kept = [((lobe.gamma(0.5) < _DIFFUSE_GAMMA) == diffuse)[:, None] for lobe in brdf.lobes]
        lobes = [
            Lobe(np.where(own, lobe.log_kappa, -30.0), lobe.log_gamma, lobe.azimuthal)
            for lobe, own in zip(brdf.lobes, kept, strict=True)
        ]
        parts.append(DSBRDF(lobes, brdf.grazing, brdf.attenuation))
    return parts


def fit_strengths(
    values: Floats,
    parts: Floats,
    labels: Integers,
    kinds: tuple[int, int],
    noise: Floats,
    expected: Floats,
) -> Floats:
    """Factors (rows, cols, 2, 3) on the two parts' renderings, which make them add up to `values`.

    Neighbours of one material are tied by each part's own prior. `labels` is −1 outside the object.
    """
    strengths = expected.copy()
    _relax(values, parts, labels, kinds, noise, expected, strengths)
    return strengths


@kernel
def _relax(
    values: Floats,
    parts: Floats,
    labels: Integers,
    kinds: tuple[int, int],
    noise: Floats,
    expected: Floats,
    strengths: Floats,
) -> None:
    """Gauss–Seidel on both of a pixel's strengths at once, since one can stand in for the other."""
    rows, cols = labels.shape
    springs, pulls = np.empty(2), np.empty((2, 3))
    for _ in range(_SWEEPS):
        for pixel in range(rows * cols):
            r, c = divmod(pixel, cols)
            if labels[r, c] < 0:
                continue
            own = strengths[r, c]
            for part in range(2):
                springs[part] = _TO_EXPECTED[part]
                put(pulls, part, times(row(expected[r, c], part), _TO_EXPECTED[part]))
                for i, j in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                    if 0 <= i < rows and 0 <= j < cols and labels[i, j] == labels[r, c]:
                        other = row(strengths[i, j], part)
                        spring = _SMOOTH[part] * stiffness_in_kernel(
                            kinds[part], squared_distance(row(own, part), other) / _UNIT**2
                        )
                        springs[part] += spring
                        put(pulls, part, add_times(row(pulls, part), other, spring))
            for k in range(3):
                a = parts[r, c, 0, k]
                b = parts[r, c, 1, k]
                variance = noise[r, c, k] ** 2
                x, y = pulls[0, k] / springs[0], pulls[1, k] / springs[1]
                gap = (values[r, c, k] - a * x - b * y) / (
                    a * a / springs[0] + b * b / springs[1] + variance
                )
                own[0, k], own[1, k] = (
                    max(x + gap * a / springs[0], 0.0),
                    max(y + gap * b / springs[1], 0.0),
                )
