"""What the textures of two scans say of a pose.

They are compared patch by patch, in brightness and in hue. A patch is a *match* only if its pattern
runs two ways, unlike a shadow's edge, a ramp or a lidar's rings, and only if it follows the surface
better than it follows the sensor.
"""

from math import log1p
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.alignment.icp import Photometry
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
    texture_of,
    varies,
)
from geoscale.surface.colors import at_samples
from geoscale.surface.nearest import SamplePoints, all_points, even_points
from geoscale.surface.transforms import apply, normalised, scale_of

#: A patch is a cell this many levels above the fine ones, and holds about so many of them.
_PATCH_LEVELS, PATCH = 8, 40
#: A patch is compared if this many of its cells lie on the other surface, and in full with twice
#: as many.
_FEWEST_CELLS = 14
#: A patch starts to match at the first of these, and matches fully at the second: the correlation
#: of the gradients, and the shared gradients' weaker direction over their stronger.
_CORRELATED, _TWO_WAYS = (0.5, 0.75), (0.12, 0.3)
#: The same for the misfit along the sensor's rays over the misfit under the pose.
_MOVED = (1.3, 2.5)
#: Two scans cover the same ground if their points' means and spreads are within this share of the
#: spread.
_SAME_GROUND = 0.08
#: Texture holds a pose with this many matches in hue, or this many in brightness, which a shadow
#: can imitate; and only if this share of the patches that have texture agree.
_HUE_MATCHES, _BRIGHTNESS_MATCHES, _LEAST_AGREEMENT = 6.0, 12.0, 0.3
#: In ICP a difference of one contrast weighs as much as a height of this many cells.
_HEIGHT_PER_CONTRAST = 0.5

_MEASUREMENTS = "brightness_matches", "hue_matches", "texture_agreement"


class Patches(NamedTuple):
    """Of the smaller surface, under one pose."""

    matches: Floats  #: (patches, 2) from 0 to 1, in brightness and in hue
    agreement: Floats  #: (patches,) from 0 to 1, of any pattern; NaN off the other surface
    textured: Floats  #: (patches,) from 0 to 1: whether either scan has texture there
    ours: Integers  #: for each cell that lies on the other surface, its patch...
    theirs: Integers  #: ...the patch of the larger surface that it lies on...
    under: Integers  #: ...and the cell


def shared_fields(first: Features, second: Features) -> list[Field]:
    return [field for field in FIELDS if varies(first, field) and varies(second, field)]


def textures(pairing: Pairing, level: int) -> tuple[Texture, Texture]:
    """The smaller surface's and the larger's."""
    assert pairing.texture is not None
    return (
        texture_of(pairing.small, pairing.texture, level),
        texture_of(pairing.large, pairing.texture, pairing.large_level(level)),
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
    agreement *= min((brightness + hue) / _HUE_MATCHES, 1.0)
    return dict(zip(_MEASUREMENTS, (log1p(brightness), log1p(hue), float(agreement)), strict=True))


def match_support(brightness: float, hue: float) -> float:
    """Numbers of matches over those that it takes to hold a pose."""
    return max(brightness / _BRIGHTNESS_MATCHES, hue / _HUE_MATCHES)


def texture_support(measurements: dict[str, float]) -> float:
    """1 or more if the texture holds a pose, in the motions that the shape leaves free too."""
    brightness, hue, agreement = (measurements[name] for name in _MEASUREMENTS)
    support = match_support(np.expm1(brightness), np.expm1(hue))
    return support if agreement >= _LEAST_AGREEMENT else 0.0


def compare_patches(pairing: Pairing, pose: Floats) -> Patches:
    level, large_level = pairing.fine_level, pairing.large_level(pairing.fine_level)
    cells = pairing.small.space.cells(level).samples
    found = pairing.forward(pose, all_points(cells), level)
    on = np.flatnonzero(np.abs(found.heights) < ON_SURFACE)
    under, (ours, theirs) = found.nearest[on], textures(pairing, level)
    all_patches = _patches(pairing.small, level)
    patches, count = all_patches[on], int(all_patches.max()) + 1
    weights = np.minimum(ours.smoothness[on], theirs.smoothness[under])

    def sums(values: Floats) -> Floats:
        totals = np.zeros((count, values.shape[1]))
        if len(on):
            totals[: patches.max() + 1] = sums_by(patches, values * weights[:, None])
        return totals

    # The gradients in logarithms for each cell, in the larger surface's frame.
    first = ours.gradients[on] @ (pose[:3, :3].T * pairing.unit / scale_of(pose) ** 2)
    first = _without_tint(first * ours.contrasts[on, :, None], weights)
    second = theirs.gradients[under] * pairing.unit
    second = _without_tint(second * theirs.contrasts[under, :, None], weights)
    sizes = sums(np.ones((len(on), 1)))[:, 0]
    energies = np.stack([_by_group(sums(np.square(each).sum(axis=2))) for each in (first, second)])
    floors = (FAINTEST**2 * sizes / 4 + 1e-300)[:, None] + energies[..., :1] * (0, LEAK**2)
    products = [first[:, group].mT @ second[:, group] for group in (BRIGHTNESS, HUE)]
    shared = sums(np.stack(products, axis=1).reshape(-1, 18)).reshape(-1, 2, 3, 3)
    correlations = np.trace(shared, axis1=2, axis2=3) / np.sqrt(energies + floors).prod(axis=0)
    _, weaker, stronger = np.moveaxis(np.linalg.eigvalsh(shared + shared.mT), 2, 0)

    covered, agreement = _ramp(sizes, (0, 2 * _FEWEST_CELLS)), _ramp(correlations, _CORRELATED)
    covered *= sizes >= _FEWEST_CELLS
    matches = covered[:, None] * agreement * _ramp(weaker / (np.abs(stronger) + 1e-300), _TWO_WAYS)
    if matches.any():
        posed = _values_at(pairing, level, under, apply(pose, cells.points[on]))
        misfits = _by_group(sums(np.square(ours.values[on] - posed)))
        along_rays = _by_group(sums(np.square(_differences_along_rays(pairing)[on])))
        matches *= _ramp(along_rays / (misfits + 0.01 * sizes[:, None] + 1e-300), _MOVED)
        matches[:, 0] *= not _cover_the_same_ground(pairing, pose)
    contrast = np.sqrt(energies.sum(axis=2).max(axis=0) / (sizes + 1e-300))
    return Patches(
        matches,
        np.where(covered > 0, agreement.max(axis=1), np.nan),
        covered * _ramp(contrast, (FAINTEST, 4 * FAINTEST)),
        patches,
        _patches(pairing.large, large_level)[under],
        under,
    )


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


def _values_at(
    pairing: Pairing, level: int, cells: Integers, points: Floats, *, of_large: bool = True
) -> Floats:
    """A surface's texture at points that lie in some of its cells."""
    scan, own = (pairing.large, pairing.large_level(level)) if of_large else (pairing.small, level)
    texture = textures(pairing, level)[of_large]
    offsets = points - scan.space.cells(own).samples.points[cells]
    return texture.values[cells] + np.einsum("nci,ni->nc", texture.gradients[cells], offsets)


def _differences_along_rays(pairing: Pairing) -> Floats:
    """For each fine cell, its texture less what the other scan shows along the same ray.

    They are small for dirt on a lens, a projector's pattern, or shadows that go with the camera.
    """

    def make() -> Floats:
        level, small, large = pairing.fine_level, pairing.small, pairing.large
        seeds, owners = (
            small.space.cells(level).seeds,
            large.space.owners(pairing.large_level(level)),
        )
        on_grids = _have_like_grids(pairing)
        kept = np.flatnonzero(owners >= 0)
        tree = KDTree(_rays(large, on_grids)[kept], balanced_tree=False)
        same = tree.query(_rays(small, on_grids)[seeds], eps=0.5)[1]
        points = small.space.original.samples.points[seeds]
        ours = _values_at(pairing, level, np.arange(len(seeds)), points, of_large=False)
        points = large.space.original.samples.points[kept[same]]
        return ours - _values_at(pairing, level, owners[kept[same]], points)

    # A pairing is frozen, and keeps what it works out as `lazy` does.
    kept = vars(pairing)
    return kept["rays"] if "rays" in kept else kept.setdefault("rays", make())


def _have_like_grids(pairing: Pairing) -> bool:
    first, second = pairing.source.surface.grid, pairing.target.surface.grid
    return first is not None and second is not None and first.shape == second.shape


def _rays(scan: Features, on_grid: bool) -> Floats:
    """Each sample's place in its image, or else its direction from the sensor or the origin."""
    surface, points = scan.surface, scan.space.original.samples.points
    if on_grid and surface.grid is not None:
        places = np.empty((len(surface.points), 2))
        places[surface.grid[surface.grid >= 0]] = np.argwhere(surface.grid >= 0)
        return at_samples(surface, places / surface.grid.shape)
    if surface.sensor is None or surface.sensor.orthographic:
        return normalised(points)
    return normalised(points - surface.sensor.vector)


def _cover_the_same_ground(pairing: Pairing, pose: Floats) -> bool:
    """Whether the pose is the one of a sensor that did not move, in whatever frames they are.

    A cloud that has been moved no longer tells its sensor's rays, as a grid does.
    """
    if _have_like_grids(pairing) or None in (pairing.source.viewpoint, pairing.target.viewpoint):
        return False
    ours, theirs = (
        each.surface.points[:: 1 + len(each.surface.points) // 4000]
        for each in (pairing.small, pairing.large)
    )
    ours = apply(pose, ours)
    first, second = np.cov(ours.T), np.cov(theirs.T)
    apart = np.linalg.norm(ours.mean(axis=0) - theirs.mean(axis=0)) / np.sqrt(second.trace())
    return bool(max(apart, np.linalg.norm(first - second) / second.trace()) < _SAME_GROUND)
