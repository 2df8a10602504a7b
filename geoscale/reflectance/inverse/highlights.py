"""The highlights of a painted object, found in the picture before its material is known.

A highlight is whiter and brighter than the paint round it, fades gradually, and lies where the
surface can mirror the light. White paint has sharp edges, and lies anywhere.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from geoscale._images import filled, nearest_in
from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.key_light import KeyLight
from geoscale.reflectance.inverse.statistics import CHROMA

#: The widest highlight that shows by its brightness, as a share of the object's width.
_NARROW = 0.14
#: The widest that shows by whitening a coloured paint.
_WIDE = 0.4
#: Dark lines up to this share of the width are ignored, lest the paint between them be a bump.
_LINES = 0.04
#: A paint is coloured if its channels differ from their mean by this share of it.
_COLOURED = 0.25
#: A highlight outshines this share of the object, in its dimmest channel, with shading and without.
_OUTSHONE = 0.9
#: It does so by this factor, unless it is clipped.
_BRIGHTER = 1.3
#: It adds at least this share of the light that the paint gives there.
_LEAST = 0.25
#: Its normal lies within this many radians of the one that mirrors the key light.
_NEAR = np.radians(30)
#: It lies this share of the width inside the outline, where the background may show.
_OUTLINE = 0.02
#: The normals round it spread by this many radians. A flat face shines all over or not at all.
_LEAST_TURN = np.radians(3.5)
#: It ends where it has faded to this share of its peak.
_FADED = 0.15
#: It then covers this many times the area in which it has half. A patch of paint covers about 1.3.
_GRADUAL = 1.6
#: The steepest slope of its rim, in peaks over its radius. That of a Gaussian is 0.7, and
#: a clipped one may have twice as much.
_STEEPEST = 1.2
#: The greatest share of the object in which one has half its peak.
_LARGEST = 0.05
#: Its tail has halved at most this many radii further out.
_TAIL = 1.5
#: Where a highlight adds this share of the paint's light, the paint is half taken from nearby.
_HIDING = 0.4
#: The most highlights that are looked at, from the brightest.
_MOST = 60
#: The fewest pixels of highlights that show the light's colour.
_FEWEST = 20
#: They stray from one colour by less than this share of their range in brightness.
_ONE_COLOUR = 0.08
#: That colour differs from the paint's by this much in ln colour.
_DISTINCT = 0.4


class Highlights(NamedTuple):
    body: Floats  #: (rows, cols, 3) the picture without them
    excess: Floats  #: (rows, cols) what they add to each channel, about
    cores: Integers  #: (rows, cols) the number of each one's brighter half, from 1


def find_highlights(
    mask: Booleans, values: Floats, clipped: Booleans, normals: Floats, key: KeyLight
) -> Highlights:
    """In pictures (rows, cols, 3)."""
    nearest, width = nearest_in(mask), np.sqrt(mask.sum())
    values, normals, is_clipped = values[nearest], normals[nearest], clipped.all(axis=2) & mask
    smooth = ndimage.gaussian_filter(values, width / 300, axes=(0, 1)) + 0.01 * values[mask].mean()
    shading = key.shading(normals) + 0.1
    whiteness = smooth.min(axis=2) / shading
    bumps = np.maximum(_top_hat(whiteness, _NARROW, width) * shading, _whitening(smooth, width))
    angles = np.arccos((normals @ key.half).clip(-1, 1))
    bumps *= mask / (1 + (angles / (1.3 * _NEAR)) ** 8)
    is_bright = is_clipped | (_outshines(whiteness, mask) & _outshines(smooth.min(axis=2), mask))
    seeds = is_bright & (angles < _NEAR) & (bumps > _LEAST * (smooth.mean(axis=2) - bumps))
    seeds &= ndimage.minimum_filter(mask, 2 * round(_OUTLINE * width) + 1)
    around = ndimage.uniform_filter(normals, 2 * round(_NARROW * width / 2) + 3, axes=(0, 1))
    seeds &= 1 - np.square(around).sum(axis=2) > _LEAST_TURN**2
    cores, peaks, radii = _gradual_cores(bumps, seeds, is_clipped, _LARGEST * width**2)
    if not cores.any():
        return Highlights(values * mask[..., None], np.zeros(mask.shape), cores)
    distances, indices = ndimage.distance_transform_edt(cores == 0, return_indices=True)
    own = cores[tuple(indices)]
    tails = peaks[own] / (1 + (distances / (_TAIL * radii[own])) ** 2)
    excess = np.minimum(np.minimum(bumps, np.where(cores, np.inf, tails / 2)), values.min(axis=2))
    body = values - excess[..., None]
    hidden = (excess / (_HIDING * body.mean(axis=2) + 1e-300)).clip(max=30) ** 2
    shown = mask / (1 + hidden**2) * ~(clipped.any(axis=2) & (hidden > 0.1))
    return Highlights(filled(body, shown) * mask[..., None], excess, cores)


def _top_hat(image: Floats, share: float, width: float) -> Floats:
    """What rises above the rest in places that are narrower than a share of the object's width."""
    lines, size = (2 * round(each * width / 2) + 3 for each in (_LINES, share))
    return np.maximum(image - ndimage.grey_opening(ndimage.grey_closing(image, lines), size), 0)


def _outshines(image: Floats, mask: Booleans) -> Booleans:
    return image > _BRIGHTER * np.quantile(image[mask], _OUTSHONE)


def _whitening(values: Floats, width: float) -> Floats:
    """White light leaves the differences of the channels, which thus show the paint's shading."""
    grey, colour = values.mean(axis=2), values.std(axis=2)
    paleness = grey / (colour + 0.02 * grey)
    rise = _top_hat(paleness, _WIDE, width)
    return grey * rise / paleness / (1 + ((paleness - rise) * _COLOURED) ** 8)


def _gradual_cores(
    bumps: Floats, seeds: Booleans, is_clipped: Booleans, largest: float
) -> tuple[Integers, Floats, Floats]:
    """Round each patch of seeds that fades gradually, the part that has half its peak.

    With their numbers come each number's peak and radius.
    """
    cores, peaks, radii = np.zeros(bumps.shape, int), [0.0], [1.0]
    patches, count = ndimage.label(seeds)
    tops = ndimage.maximum_position(bumps, patches, np.arange(1, count + 1)) if count else []
    slopes = np.hypot(*np.gradient(bumps))
    for top in sorted(tops, key=lambda place: -bumps[place])[:_MOST]:
        half, faded = (ndimage.label(bumps >= share * bumps[top])[0] for share in (0.5, _FADED))
        core = half == half[top]
        has_tail = np.count_nonzero(faded == faded[top]) > _GRADUAL * core.sum()
        if not has_tail or cores[core].any() or core.sum() > largest:
            continue
        box = ndimage.find_objects(core.astype(np.int8))[0]
        depths = ndimage.distance_transform_edt(np.pad(core[box], 1))[1:-1, 1:-1]
        rim = np.quantile(slopes[box][depths == 1], 0.75) * depths.max() / bumps[top]
        if rim < _STEEPEST * (1 + is_clipped[top]):
            cores[core] = len(peaks)
            peaks.append(bumps[top])
            radii.append(depths.max())
    return cores, np.array(peaks), np.array(radii)


def light_color(highlights: Highlights, values: Floats, clipped: Booleans) -> Floats | None:
    """(3,) the colour by which pixels brighten across the highlights, as Lee finds it.

    It is None unless that is one colour, and paler than the paint's. A metal's is its own.
    """
    cores = ndimage.grey_dilation(highlights.cores, 3) * ~clipped.any(axis=2)
    inside = cores > 0
    if inside.sum() < _FEWEST:
        return None
    numbers, pixels = cores[inside], values[inside]
    means = sums_by(numbers, pixels)[numbers] / np.bincount(numbers)[numbers, None]
    _, sizes, directions = np.linalg.svd(pixels - means, full_matrices=False)
    color = directions[0] * np.sign(directions[0].sum())
    if color.min() <= 0 or sizes[1] > _ONE_COLOUR * sizes[0]:
        return None
    body = highlights.body[inside].mean(axis=0)
    own, paint = np.log(color) @ CHROMA.T, np.log(body + 0.01 * body.max() + 1e-300) @ CHROMA.T
    is_paler = np.linalg.norm(own) < np.linalg.norm(paint)
    return color if is_paler and np.linalg.norm(own - paint) > _DISTINCT else None
