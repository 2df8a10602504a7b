"""What the textures of two scans say of a pose.

They are compared patch by patch, in brightness and in hue. A patch is a *match* only if its pattern
runs two ways, unlike a shadow's edge, a ramp or a lidar's rings, and only if it follows the surface
better than it follows the sensor.
"""

from dataclasses import replace
from math import log1p
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._types import Floats, Integers
from geoscale.alignment.evidence.sensor_patterns import differences_along_rays, may_not_have_moved
from geoscale.alignment.icp.step import Photometry
from geoscale.alignment.pairing import ON_SURFACE, Pairing
from geoscale.features.described import Features
from geoscale.features.texture import (
    BRIGHTNESS,
    FAINTEST,
    FIELDS,
    HUE,
    LEAK,
    Field,
    Texture,
    texture_at,
    texture_of,
    varies,
)
from geoscale.queries.nearest import SamplePoints, all_points, even_points
from geoscale.surface.transforms import apply, scale_of

#: A patch is a cell this many levels above the fine ones.
_PATCH_LEVELS = 8
#: It holds about so many of them.
PATCH = 40
#: A patch is compared if this many of its cells lie on the other surface, and in full with twice
#: as many.
_FEWEST_CELLS = 14
#: A patch starts to match, and matches fully, at these correlations of the gradients.
_CORRELATED = 0.5, 0.75
#: The same for the shared gradients' weaker direction over their stronger.
_TWO_WAYS = 0.12, 0.3
#: The same for the misfit along the sensor's rays over the misfit under the pose.
_MOVED = (1.3, 2.5)
#: The squared difference, in contrasts, that sampling alone leaves in a channel.
_LEAST_MISFIT = 0.007
#: Texture holds a pose with this many matches in hue...
_HUE_MATCHES = 6.0
#: ...or this many in brightness, which a shadow can imitate...
_BRIGHTNESS_MATCHES = 12.0
#: ...and only if this share of the patches that have texture agree.
_LEAST_AGREEMENT = 0.4
#: In ICP a difference of one contrast weighs as much as a height of this many cells.
_HEIGHT_PER_CONTRAST = 0.5
#: The larger surface's texture takes about 12 MB for each area the size of the smaller.
_MOST_AREA_RATIO = 50.0

_MEASUREMENTS = "brightness_matches", "hue_matches", "texture_agreement"


class Patches(NamedTuple):
    """Of the smaller surface, under one pose."""

    matches: Floats  #: (patches, 2) from 0 to 1, in brightness and in hue
    apparent: float  #: their sum with those too that may go with the sensor
    agreement: Floats  #: (patches,) from 0 to 1, of any pattern; NaN off the other surface
    textured: Floats  #: (patches,) from 0 to 1: whether either scan has texture there
    ours: Integers  #: for each cell that lies on the other surface, its patch...
    theirs: Integers  #: ...the patch of the larger surface that it lies on...
    under: Integers  #: ...and the cell


def textured_pairings(pairing: Pairing) -> list[list[Pairing]]:
    """For each field that both scans have, the pairing's `sides`. None at unknown scale."""
    if pairing.scales or pairing.area_ratio > _MOST_AREA_RATIO:
        return []
    scans = pairing.source, pairing.target
    fields = [field for field in FIELDS if all(varies(each, field) for each in scans)]
    return [replace(pairing, texture=field).sides() for field in fields]


def textures(pairing: Pairing, level: int) -> tuple[Texture, Texture]:
    """The smaller surface's and the larger's."""
    return (
        texture_of(pairing.small, pairing.field, level),
        texture_of(pairing.large, pairing.field, pairing.large_level(level)),
    )


def textured_points(scan: Features, field: Field, level: int, count: int) -> SamplePoints:
    """Cells that are spread evenly over the parts that have texture."""

    def make() -> SamplePoints:
        weights = texture_of(scan, field, level).strengths + 1e-9
        return even_points(scan.space.cells(level).samples, count, weights)

    return scan.cached(("textured points", field, level, count), make)


def photometry(
    pairing: Pairing, level: int, count: int, *, backward: bool = False
) -> Photometry | None:
    """The photometric term of ICP, on `count` cells; None for a pairing that goes by shape.

    If `backward`, it is for poses that lay the larger surface on the smaller.
    """
    if (field := pairing.texture) is None:
        return None
    sides = [(pairing.small, level), (pairing.large, pairing.large_level(level))]
    (scan, own), (other, others) = sides[::-1] if backward else sides
    ours, theirs = texture_of(scan, field, own), texture_of(other, field, others)
    points, index = textured_points(scan, field, own, count), other.index(others)
    height = _HEIGHT_PER_CONTRAST * index.spacing
    return Photometry(points, ours.values, ours.gradients, index, *theirs[:2], height)


def texture_measurements(pairing: Pairing, pose: Floats) -> dict[str, float]:
    """All are 0 for a pairing that goes by shape alone."""
    if pairing.texture is None:
        return dict.fromkeys(_MEASUREMENTS, 0.0)
    patches = compare_patches(pairing, pose)
    brightness, hue = patches.matches.sum(axis=0).tolist()
    agreement = np.nansum(patches.agreement * patches.textured) / (patches.textured.sum() + 2)
    # Patterns that run one way agree under many poses, so agreement counts only beside matches.
    agreement *= min(patches.apparent / _HUE_MATCHES, 1.0)
    return dict(zip(_MEASUREMENTS, (log1p(brightness), log1p(hue), float(agreement)), strict=True))


def match_support(matches: Floats) -> Floats:
    """Numbers of matches (..., 2), in brightness and in hue, over those that hold a pose."""
    return np.max(matches / (_BRIGHTNESS_MATCHES, _HUE_MATCHES), axis=-1)


def texture_support(measurements: dict[str, float]) -> float:
    """1 or more if the texture holds a pose, in the motions that the shape leaves free too."""
    brightness, hue, agreement = (measurements[name] for name in _MEASUREMENTS)
    support = float(match_support(np.expm1([brightness, hue])))
    return support if agreement >= _LEAST_AGREEMENT else 0.0


def compare_patches(pairing: Pairing, pose: Floats) -> Patches:
    level, large_level = pairing.fine_level, pairing.large_level(pairing.fine_level)
    cells = pairing.small.space.cells(level).samples
    found = pairing.forward(pose, all_points(cells), level)
    on = np.flatnonzero(np.abs(found.heights) < ON_SURFACE)
    under, (ours, theirs) = found.nearest[on], textures(pairing, level)
    patches = _patches(pairing.small, level)
    weights = np.minimum(ours.smoothness[on], theirs.smoothness[under])
    # Multiplying by this sums the cells in contact over their patches.
    sums = csr_array((weights, (patches[on], np.arange(len(on)))), (patches.max() + 1, len(on)))
    sizes = sums.sum(axis=1)

    # The gradients in logarithms for each cell, in the larger surface's frame.
    first = ours.gradients[on] @ (pose[:3, :3].T / scale_of(pose) ** 2)
    first = _without_tint(first * pairing.unit * ours.contrasts[on, :, None], weights)
    second = theirs.gradients[under]
    second = _without_tint(second * pairing.unit * theirs.contrasts[under, :, None], weights)
    correlations, two_ways, contrasts = _compared_gradients(sums, first, second)

    covered = _ramp(sizes, (0, 2 * _FEWEST_CELLS)) * (sizes >= _FEWEST_CELLS)
    agreement = _ramp(correlations, _CORRELATED)
    matches = covered[:, None] * agreement * _ramp(two_ways, _TWO_WAYS)
    apparent = float(matches.sum())
    if apparent:
        points = apply(pose, cells.points[on])
        posed = texture_at(pairing.large, pairing.field, large_level, under, points)
        misfits = _by_group(sums @ (np.square(ours.values[on] - posed) + _LEAST_MISFIT))
        along_rays = _by_group(sums @ np.square(differences_along_rays(pairing)[on]))
        matches *= _ramp(along_rays / (misfits + 1e-300), _MOVED)
        matches[:, BRIGHTNESS] *= not may_not_have_moved(pairing, pose)
    return Patches(
        matches,
        apparent,
        np.where(covered > 0, agreement.max(axis=1), np.nan),
        covered * _ramp(contrasts, (FAINTEST, 4 * FAINTEST)),
        patches[on],
        _patches(pairing.large, large_level)[under],
        under,
    )


def _compared_gradients(
    sums: csr_array, first: Floats, second: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each patch, from both surfaces' gradients (cells, channels, 3).

    In brightness and in hue: their correlation, and the weaker direction of what they share over
    the stronger. Then the RMS gradient of the surface that has more.
    """
    sizes = sums.sum(axis=1) + 1e-300
    energies = np.stack([_by_group(sums @ np.square(each).sum(axis=2)) for each in (first, second)])
    floors = ((FAINTEST / 2) ** 2 * sizes)[:, None] + energies[..., :1] * (0, LEAK**2)
    products = np.stack([first[:, each].mT @ second[:, each] for each in (BRIGHTNESS, HUE)], axis=1)
    shared = (sums @ products.reshape(-1, 18)).reshape(-1, 2, 3, 3)
    correlations = np.trace(shared, axis1=2, axis2=3) / np.sqrt(energies + floors).prod(axis=0)
    _, weaker, stronger = np.moveaxis(np.linalg.eigvalsh(shared + shared.mT), 2, 0)
    contrasts = np.sqrt(energies.sum(axis=2).max(axis=0) / sizes)
    return correlations, weaker / (np.abs(stronger) + 1e-300), contrasts


def _ramp(values: Floats, ends: tuple[float, float]) -> Floats:
    return np.interp(values, ends, (0.0, 1.0))


def _by_group(channels: Floats) -> Floats:
    return np.column_stack([channels[:, group].sum(axis=1) for group in (BRIGHTNESS, HUE)])


def _patches(scan: Features, level: int) -> Integers:
    """The patch of each cell of a level."""

    def make() -> Integers:
        return scan.space.owners(level - _PATCH_LEVELS)[scan.space.cells(level).seeds].clip(0)

    return scan.cached(("patches", level), make)


def _without_tint(gradients: Floats, weights: Floats) -> Floats:
    """Less the hue that goes with brightness all over, as a coloured lamp's shadows have."""
    products = np.einsum("n,nci,ni->c", weights, gradients, gradients[:, 0])
    tint = np.r_[0, products[HUE]] / (products[0] + 1e-300)
    return gradients - tint[:, None] * gradients[:, BRIGHTNESS]
