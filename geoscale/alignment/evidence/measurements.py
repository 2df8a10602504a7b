"""The measurements of a pose. None has a unit, so one verifier serves all sensors.

docs/verifier.md says what each one means. Most are logarithms, with a small number added below
which a difference is only chance.
"""

import operator
from dataclasses import dataclass
from math import atanh, hypot, log, sqrt
from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel, lazy
from geoscale._tables import quantiles, rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.contacts import Contacts
from geoscale.alignment.evidence.outline import Outline, outline_of, points_around
from geoscale.alignment.evidence.planes import plane_measurements
from geoscale.alignment.evidence.sensor import borders, smooth_error
from geoscale.alignment.evidence.shape import Shape, shape_of
from geoscale.alignment.evidence.texture import texture_measurements, texture_support
from geoscale.alignment.icp.affine import affine_terms, damped_solution
from geoscale.alignment.pairing import IN_FRONT, ON_SURFACE, Pairing
from geoscale.features.directions import normal_density
from geoscale.queries.nearest import FACING, all_points
from geoscale.surface.transforms import apply, scale_of

# Lengths, in the spacing of the cells on which the surfaces are compared.
#: Parts that face the same way and are this near are expected to coincide.
_NEAR = 2.1
#: Parts that are this near lie on each other, however little noise there is.
_TOUCHING = 0.43
#: Parts agree tightly within this gap...
_TIGHT = 0.7
#: ...if their normals are within this cosine.
_ALIKE = 0.85
#: They hover up to this gap.
_HOVERING = 3.0
#: A part that is this near to the other surface ought to agree with it.
_BESIDE = 2.5
#: A part in free space is this far from all that was seen, since depth cameras misplace edges.
_CLEAR = 3.4
#: Parts that are this near, and whose normals differ, cut through each other.
_CROSSING = 1.2
#: An inlier's weight is a Gaussian of its gap, which is this wide...
_INLIER = 0.35
#: ...or this many times the noise.
_PER_NOISE = 1.5

#: Points of the larger surface that are measured, for each area the size of the smaller.
_POINTS = 3000
#: Fewer cells in contact than this are too few to measure.
_FEWEST_CELLS = 30
#: Any three planes that meet at the same angles fit each other, wherever they are from.
_COMMON_PLANES = 3
#: So many cells lie off the planes by chance.
_FEW_CELLS = 5
#: The strain is fitted to at most so many cells.
_STRAINED = 600
#: Keeps a stretch that the overlap cannot show from being fitted to its noise.
_STRAIN_DAMPING = 0.003


@dataclass(frozen=True, eq=False)
class Evidence:
    pairing: Pairing
    pose: Floats  #: (4, 4), larger surface from smaller
    overlap: float  #: the share of the smaller surface that lies on the larger
    rmse: float  #: of the cells there, along their normals
    planar_share: float  #: of the inliers, those that lie on a large plane of either surface
    shape: Shape
    shared: Integers  #: the larger surface's cells in the overlap
    outline: Outline
    measurements: dict[str, float]

    @lazy
    def transform(self) -> Floats:
        """Target from source."""
        return self.pairing.converted(self.pose)

    def shared_cells(self, most: int) -> tuple[Floats, Floats]:
        """The points and normals of some cells of the overlap, on the larger surface."""
        pairing, chosen = self.pairing, self.shared[:: 1 + len(self.shared) // most]
        cells = pairing.large.space.cells(pairing.large_level(pairing.fine_level)).samples
        return cells.points[chosen], cells.normals[chosen]

    @property
    def is_held_by_texture(self) -> bool:
        return texture_support(self.measurements) >= 1

    @property
    def free_motions(self) -> Floats:
        """Those that neither shape nor texture resists. On a model, only a trial can show any."""
        is_held = self.pairing.model is not None or self.is_held_by_texture
        return self.shape.free_motions()[: 0 if is_held else None]


class _Side(NamedTuple):
    """Points of one surface against the other."""

    found: Contacts
    cells: Floats  #: the area of each, in cells
    off_planes: Booleans  #: whether each is on none of its own surface's large planes
    on_border: Booleans  #: whether each is on a border of its own surface
    other_borders: Booleans  #: the same for the cells of the other surface


class _Areas(NamedTuple):
    """In cells."""

    nearby: float
    loose: float
    hovering: float
    violations: float
    inner_violations: float  #: away from their own surface's borders
    crossing: float
    tight: float  #: off the planes
    astray: float  #: off the planes
    border_on_border: float
    border_on_inside: float


def measure(pairing: Pairing, pose: Floats) -> Evidence | None:
    """The evidence on a pose; None if the surfaces hardly touch under it."""
    ours = _smaller_side(pairing, pose)
    near = np.flatnonzero(np.abs(ours.found.heights) < _NEAR)
    if len(near) < _FEWEST_CELLS:
        return None
    if (outline := outline_of(pairing, pose)) is None:
        return None
    theirs = _larger_side(pairing, pose)
    gaps = np.abs(np.concatenate([ours.found.heights, theirs.found.heights]))
    median_gap, wide_gap = quantiles(gaps[gaps < _NEAR], (0.5, 0.8))
    heights, under = ours.found.heights[near].astype(float), ours.found.nearest[near]
    touching = np.abs(heights) <= max(_TOUCHING, 3 * median_gap)
    if np.count_nonzero(touching) < _FEWEST_CELLS:
        return None

    level = pairing.fine_level
    cells = pairing.small.space.cells(level).samples
    others = pairing.large.space.cells(pairing.large_level(level)).samples
    turned = cells.normals.take(near, axis=0) @ (pose[:3, :3].T / scale_of(pose))
    normals = np.hstack([turned, others.normals.take(under, axis=0)])
    points, weights = apply(pose, cells.points.take(near, axis=0)), ours.cells[near]
    shape = shape_of(cells, near, points, normals, weights * touching, pairing.is_guess)

    noise = max(pairing.noise(level) / pairing.unit, 0.01)
    inliers = weights * np.exp(-0.5 * (heights / max(_INLIER, _PER_NOISE * noise)) ** 2)
    labels = pairing.planes[0].labels[near], pairing.planes[1].labels[under]
    off_planes = float(inliers @ (np.maximum(*labels) < 0))
    measurements = {
        **_shared_area(inliers, labels, normals[:, :3]),
        "off_all_planes": log(off_planes + _FEW_CELLS),
        **_distinctness(shape, float(inliers.sum()), outline.symmetries),
        "gap": log(median_gap + 0.02),
        "misfit": log(max(wide_gap / max(noise, outline.waviness), 0.7)),
        "strain": log(_strain(shape, points, normals[:, 3:], pairing.unit * heights) + 0.002),
        "extent": log(shape.lever / pairing.size),
        **_conflicts(ours, theirs),
        **outline.measurements(),
        **_setting(pairing),
        **texture_measurements(pairing, pose),
    }
    if pairing.model is None:
        is_tight = (np.abs(heights) < _TIGHT) & (ours.found.cosines[near] > _ALIKE)
        on_planes = np.bincount(labels[0] + 1, weights * is_tight)[1:].astype(float)
        measurements |= plane_measurements(pairing, pose, on_planes)
    areas = cells.areas[near] * touching
    overlap = float(areas.sum() / cells.areas.sum())
    rmse = pairing.unit * float(np.sqrt(np.average(heights**2, weights=areas)))
    planar, shared = 1 - off_planes / (float(inliers.sum()) + 1), under[touching]
    return Evidence(pairing, pose, overlap, rmse, planar, shape, shared, outline, measurements)


def violates_free_space(found: Contacts) -> Booleans:
    return (found.clearances > IN_FRONT) & (found.distances > _CLEAR)


def _smaller_side(pairing: Pairing, pose: Floats) -> _Side:
    level = pairing.fine_level
    cells = pairing.small.space.cells(level).samples
    # Where the samples are sparser than the cells, a cell does not count for all its area.
    areas = np.minimum(cells.areas * (pairing.scale / pairing.unit) ** 2, 2.0)
    found = pairing.forward(pose, all_points(cells), level)
    return _Side(found, areas, pairing.planes[0].labels < 0, *_borders(pairing))


def _larger_side(pairing: Pairing, pose: Floats) -> _Side:
    large, level, count = pairing.large, pairing.fine_level, pairing.large_count(_POINTS)
    points = large.sample_points(pairing.large_level(level), count)
    if pairing.is_model_small:
        points = rows_of(points, points_around(pairing.whole, large, points, pose))
    areas = np.full(len(points.indices), (large.space.size / pairing.unit) ** 2 / count)
    labels = pairing.planes[1].labels[points.indices]
    found, (ours, theirs) = pairing.backward(pose, points, level), _borders(pairing)
    return _Side(found, areas, labels < 0, theirs[points.indices], ours)


def _borders(pairing: Pairing) -> tuple[Booleans, Booleans]:
    level = pairing.fine_level
    return borders(pairing.small, level), borders(pairing.large, pairing.large_level(level))


def _strain(shape: Shape, points: Floats, normals: Floats, heights: Floats) -> float:
    """The stretch of the affine map that would best remove the heights. A look-alike needs one."""
    some = slice(None, None, 1 + len(points) // _STRAINED)
    terms = affine_terms((points[some] - shape.pivot) / shape.lever, normals[some])
    warp = damped_solution(terms, heights[some], _STRAIN_DAMPING * len(terms))
    linear = warp[:9].reshape(3, 3) / shape.lever
    return float(np.linalg.norm(linear + linear.T) / 2)


def _shared_area(
    inliers: Floats, labels: tuple[Integers, Integers], normals: Floats
) -> dict[str, float]:
    """The inliers: all, weighted by the rarity of their normals, and off the largest planes."""
    few, fewer = (slice(None, None, 1 + len(inliers) // count) for count in (600, 150))
    rarities = (normal_density(normals[few], normals[fewer]) + 0.01) ** -0.5
    rarity = np.average(rarities, weights=inliers[few] + 1e-9)

    def off_largest(own: Integers) -> float:
        sums = np.bincount(own + 1, inliers)[1:]
        return max(float(inliers.sum() - np.sort(sums)[-_COMMON_PLANES:].sum()), 0.0)

    return {
        "inliers": log(inliers.sum() + 1),
        "informative": log(inliers.sum() * rarity + 1),
        "off_three_planes": log(min(map(off_largest, labels)) + _FEW_CELLS),
    }


def _distinctness(shape: Shape, inliers: float, symmetries: int) -> dict[str, float]:
    """The motions that leave a whole model as it is are passed over."""
    weakest, second, third = shape.stiffness[symmetries : symmetries + 3].clip(0).tolist()
    # Each is the mean agreement over its standard error.
    fine, middling, coarse = (
        log(max(inliers * mean, 0) / sqrt(inliers * square + 1) + 1)
        for mean, square in shape.detail.tolist()
    )
    return {
        "stiffness": log(weakest + 3e-4),
        "second_stiffness": log(second + 3e-4),
        "third_stiffness": log(third + 3e-4),
        "firmness": log(weakest * inliers + 1),
        "blocking": log(shape.blocking[symmetries:].min() * inliers + 1),
        "relief": atanh(min(max(shape.relief, 0), 0.97)),
        "fine_detail": fine,
        "middling_detail": middling,
        "coarse_detail": coarse,
        "roughness": log(shape.roughness + 1e-3),
    }


def _conflicts(ours: _Side, theirs: _Side) -> dict[str, float]:
    """Areas that disagree, as shares of the area in which the surfaces are near each other."""
    sides = [_Areas(*_areas_of(*each)) for each in (ours, theirs)]
    both = _Areas(*map(operator.add, *sides))
    return {
        "loose": log(both.loose / both.nearby + 0.003),
        "hovering": log(both.hovering / both.nearby + 0.002),
        "crossing": log(both.crossing / both.nearby + 0.002),
        "violations": log(both.violations / both.nearby + 0.002),
        "inner_violations": log(both.inner_violations / both.nearby + 0.002),
        "mutual_violations": log(min(each.violations for each in sides) / both.nearby + 0.002),
        "detail_agreement": log((both.tight + 3) / (both.astray + 10)),
        "shared_borders": log(both.border_on_border + 3),
        "border_agreement": log((both.border_on_border + 3) / (both.border_on_inside + 10)),
    }


@kernel
def _areas_of(
    found: Contacts,
    cells: Floats,
    off_planes: Booleans,
    on_border: Booleans,
    other_borders: Booleans,
) -> tuple[float, ...]:
    """The fields of `_Areas`."""
    nearby = loose = hovering = violations = inner = crossing = 0.0
    tight = astray = on_borders = on_inside = 0.0
    for each in range(len(cells)):
        gap, distance, area = abs(found.heights[each]), found.distances[each], cells[each]
        violates = (found.clearances[each] > IN_FRONT) & (distance > _CLEAR)
        is_tight = (gap < _TIGHT) & (found.cosines[each] > _ALIKE)
        ends, other_ends = on_border[each], other_borders[found.nearest[each]]
        crosses = (distance < _CROSSING) & (abs(found.cosines[each]) < FACING)
        nearby += area * (gap < _NEAR)
        loose += area * ((gap > _TIGHT) & (gap < ON_SURFACE))
        hovering += area * ((gap >= ON_SURFACE) & (gap < _HOVERING))
        violations += area * violates
        inner += area * (violates & ~ends)
        crossing += area * (crosses & ~ends & ~other_ends)
        tight += area * (off_planes[each] & is_tight)
        astray += area * (off_planes[each] & ~is_tight & ((distance < _BESIDE) | violates))
        on_borders += area * (ends & (gap < 1) & other_ends)
        on_inside += area * (ends & (gap < 1) & ~other_ends)
    conflicts = loose, hovering, violations, inner, crossing
    return nearby, *conflicts, tight, astray, on_borders, on_inside


def _setting(pairing: Pairing) -> dict[str, float]:
    scans, level = (pairing.small, pairing.large), pairing.fine_level
    ours, theirs = smooth_error(scans[0], level), smooth_error(scans[1], pairing.large_level(level))
    return {
        "smooth_error": log(hypot(ours * pairing.scale, theirs) / pairing.unit + 0.02),
        "of_model": float(pairing.of_model),
        "sensors": float(sum(each.surface.sensor is not None for each in scans)),
        "viewpoints": float(sum(each.viewpoint is not None for each in scans)),
        "unknown_scale": float(pairing.is_guess),
        "pair_at_unknown_scale": float(pairing.is_guess and not pairing.of_model),
        "area_ratio": log(max(pairing.area_ratio, 1.0)),
    }
