"""The volume between a changed piece of one epoch and the other epoch behind it.

It is the integral of the gap over a plane, on a Delaunay triangulation of the piece's samples. The
plane is square to the mean normal of the flatter of the two surfaces, such as the ground under a
heap, or that over a pit.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, QhullError

from geoscale._tables import middle, some
from geoscale._types import Floats, Integers
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised
from geoscale.survey.changes.displacement import UNLIKE, Gaps
from geoscale.survey.changes.marking import Laid

#: The most samples that are triangulated. Their noise is then a hundredth of one's.
_MOST_SAMPLES = 8000
#: A triangle spans a hole if a side is longer than this many times the samples' spacing.
_LONGEST = 6.0
#: Surfaces that face within 40° (this cosine) of one direction are measured along it.
_ONE_WAY = 0.77
#: The number of normals from which the directions are found.
_PROBES = 400
#: The share of those that may be near none of the directions.
_LEFT_OVER = 0.05
#: A side of a thing can show its depth if it has this share of the area of its largest side.
_LARGE_SIDE = 0.25
#: A change is a layer if it is less deep than this share of its width.
_THIN = 0.1
#: A gap of more than this many times a thing's width is the space behind it, and not its depth.
_DEEPEST = 1.5
#: Samples that are turned further than 84° (this cosine) from the direction cover no area.
_EDGE_ON = 0.1
#: The quantile of a region's gaps that stands for the deepest.
_NEARLY_ALL = 0.98
#: A step or a slope is placed to within this share of the samples' spacing.
_BETWEEN = 0.08


class MeasuredVolume(NamedTuple):
    value: float
    area: float  #: of the plane that it covers
    deviation: float  #: from the noise
    unresolved: float  #: what may lie between the samples, and what lies under holes


class VolumeBound(NamedTuple):
    """The samples of one epoch that bound a volume, with some unchanged ones round them."""

    laid: Laid
    gaps: Gaps
    members: Integers


def volume_of(piece: Integers, front: VolumeBound, back: VolumeBound) -> MeasuredVolume | None:
    """Behind the changed samples among the front's. None if nothing was seen close behind them."""
    laid, gaps, _ = front
    own = laid.own
    piece = piece[np.isfinite(gaps.field.values[piece])]
    if not len(piece):
        return None
    ours, theirs = own.smoothed.normals, gaps.heights.normals
    weights = laid.widths[piece] ** 2
    bases = max(ours, theirs, key=lambda normals: np.linalg.norm(weights @ normals[piece]))
    probes = np.random.default_rng(0).choice(piece, _PROBES, p=weights / weights.sum())
    directions = _directions(bases[probes])
    sides = (bases[piece] @ directions.T).argmax(axis=1)
    areas = np.bincount(sides, weights, len(directions))
    large = np.flatnonzero(areas >= _LARGE_SIDE * areas.max())
    depths = [middle(np.abs(gaps.field.values[piece[sides == side]])) for side in large]
    main = large[np.argmin(depths)]
    is_terrain = own.is_terrain and laid.other.is_terrain
    if min(depths) > _DEEPEST * np.sqrt(weights.sum()) and not is_terrain:
        return None
    # A layer, as on the wall of a tunnel, is measured side by side. Each side of a thick thing,
    # such as a crate, shows all its volume, and any space behind it too.
    if min(depths) > _THIN * np.linalg.norm(own.smoothed.widths[piece[sides == main]]):
        directions = directions[main : main + 1]
    turned = directions @ laid.other_from_own[:3, :3].T
    bases_behind = back.gaps.heights.normals if bases is ours else laid.other.smoothed.normals
    # A line beside a step meets the nearer of its two levels, which makes the gap too small. Lines
    # that start on the stepped surface meet the other one rightly.
    deepest = UNLIKE * float(np.quantile(np.abs(gaps.field.values[piece]), _NEARLY_ALL))
    found = max(
        _summed(front, bases, directions, deepest, 1),
        _summed(back, bases_behind, turned, deepest, -1),
    )
    return found if found.area else None


def _summed(
    face: VolumeBound, bases: Floats, directions: Floats, deepest: float, sign: int
) -> MeasuredVolume:
    """Each sample is measured along the direction that is nearest to its row of `bases`."""
    laid, gaps, members = face
    sides = (bases[members] @ directions.T).argmax(axis=1)
    parts = [
        _along(direction, laid, gaps.noise, members[sides == side], deepest)
        for side, direction in enumerate(directions)
    ]
    value, area, deviation, unresolved = np.sum(parts, axis=0).tolist()
    return MeasuredVolume(max(sign * value, 0.0), area, deviation, unresolved)


def _directions(normals: Floats) -> Floats:
    """(k, 3) a few directions, the commonest first, of which nearly every normal is near one."""
    left, found = normals, []
    while len(left) > _LEFT_OVER * len(normals):
        is_near = left @ left.T > _ONE_WAY
        members = is_near[is_near.sum(axis=1).argmax()]
        found.append(normalised(left[members].sum(axis=0)))
        left = left[~members]
    return np.array(found)


def _along(
    direction: Floats, laid: Laid, noise: Floats, members: Integers, deepest: float
) -> MeasuredVolume:
    """A line that runs further than `deepest` has passed through a hole to another surface."""
    surface, nothing = laid.own.smoothed, MeasuredVolume(0.0, 0.0, 0.0, 0.0)
    members = members[surface.normals[members] @ direction > _EDGE_ON]
    chosen = some(members, _MOST_SAMPLES)
    chosen = chosen[np.argsort(surface.rows[chosen])]
    directions = np.tile(laid.other_from_own[:3, :3] @ direction, (len(chosen), 1))
    depths = laid.other.smoothed.heights(laid.points[chosen], directions).values
    spacings = surface.widths[chosen] * np.sqrt(len(members) / max(len(chosen), 1))
    is_met = np.abs(depths) < deepest + surface.widths[chosen]
    chosen, depths, spacings = chosen[is_met], depths[is_met], spacings[is_met]
    if len(chosen) < 3:
        return nothing
    places = (surface.points[chosen] - surface.points[chosen[0]]) @ tangent_frames(direction)[:2].T
    try:
        triangles = Delaunay(places).simplices
    except QhullError:  # they lie on one line
        return nothing
    sides = places[triangles] - places[np.roll(triangles, 1, axis=1)]
    areas = np.abs(np.linalg.det(sides[:, :2])) / 2
    volumes = areas * depths[triangles].mean(axis=1)
    is_whole = np.linalg.norm(sides, axis=2).max(axis=1) < _LONGEST * spacings[triangles].max(
        axis=1
    )
    area = areas[is_whole].sum()
    deviation = area * np.sqrt(noise[chosen].mean() / len(chosen))
    between = _BETWEEN * (areas * np.ptp(depths[triangles], axis=1))[is_whole].sum()
    unresolved = between + abs(volumes[~is_whole].sum())
    return MeasuredVolume(volumes[is_whole].sum(), area, deviation, unresolved)
