"""Thin material that was in plain view and left no point, such as a tab or a pin that is missing.

A scanner also leaves gaps where a surface is dark or shiny, so a gap fails no part. It keeps one
from passing if material could be missing there unseen, and the scan has few other gaps in view.
"""

import numpy as np

from geoscale._tables import rows_of, some, sphere_points
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.inspection.deviations.region import Region
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.neighbourhoods import connected
from geoscale.surface.frames import tangent_frames
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: A face is in plain view if it looks at the sensor by this cosine.
_FACING = 0.4
#: A sensor is moved by this slope to every side, since the edge of a shadow is uncertain.
_KNOWN_SLOPE = 0.05
#: The same for a viewpoint that was inferred.
_INFERRED_SLOPE = 0.35
#: The directions from which a merged cloud may have been scanned.
_DIRECTIONS = sphere_points(48)
#: The number of the model's points on which a view is tried.
_PROBES = 1200
#: A view was scanned if no more than this share of what it shows is empty.
_MOST_EMPTY = 0.2
#: A scan is not one view if more than this share of what was seen is hidden from the best.
_CONTRADICTED = 0.05
#: A scanner loses more and more of a face that looks at it by less than this cosine.
_GRAZING = 0.2
#: The slopes by which a view's direction is varied, from half of the step between `_DIRECTIONS`.
_STEPS = 0.26, 0.13, 0.06
#: Of the views that explain a scan equally well, this weight prefers the one that faces it.
_SQUARENESS = 0.01
#: A place was in view of a merged cloud if it shows in this share of the views that it faces.
_MOST_VIEWS = 0.7
#: A cloud was scanned from all round if it has this share of the directions.
_ALL_ROUND = 0.75
#: A place was then in view if it shows in this share of all the views.
_SOME_VIEWS = 0.15
#: The most empty places that are tried.
_MOST_TRIED = 4000
#: The fewest of the model's points in a gap.
_FEWEST = 2
#: The pixels along an image's border that are its frame.
_FRAME = 3
#: A gap is beyond the frame if more than this share of the points around it are on that.
_ON_FRAME = 0.3
#: A place is beside the scan if the scan is within this many times its local reach.
_BESIDE = 0.9


def gaps_in_view(found: SurfaceVerdict, viewpoint: Sensor | None) -> list[Region]:
    """`viewpoint` is the scan's sensor, or where it seems to be seen from if it is one view."""
    model = found.model
    # A camera that smears its edges also drops thin things.
    if found.smear > found.noise.reach:
        return []
    is_empty = _is_empty(found, model.points)
    for table in found.tables:
        is_empty &= table.heights(model.points) > table.plane.thickness
    empty = np.sort(some(np.flatnonzero(is_empty), _MOST_TRIED))
    points, normals = model.points[empty], model.normals[empty]
    thicknesses = model.runs(points, -normals)
    # An open sheet has no far side.
    thicknesses[np.isinf(thicknesses)] = 0.0
    is_through = _is_empty(found, points - thicknesses[:, None] * normals)
    if np.count_nonzero(is_through) < _FEWEST:
        return []
    is_shown = _in_view(found, viewpoint, is_empty, empty)
    area = model.spacing**2 * np.count_nonzero(is_empty) / len(empty)
    candidates = np.flatnonzero(is_shown & is_through)
    gaps = []
    for piece in connected(points[candidates], 2 * max(np.sqrt(area), found.noise.reach)):
        own = candidates[piece]
        width = np.sqrt(area * len(own)) + 2 * (found.noise.reach + found.smear)
        if len(own) >= _FEWEST and np.median(thicknesses[own]) < width:
            gaps.append(own)
    in_gaps = sum(map(len, gaps))
    if np.count_nonzero(is_shown) - in_gaps > in_gaps:
        return []
    gaps.sort(key=len, reverse=True)
    return [gap_at(found, points[own], area * len(own)) for own in gaps]


def viewpoint_of(found: SurfaceVerdict) -> Sensor | None:
    """The far sensor to which the model shows what was seen, and no more; None if there is none."""
    model = found.model
    probes = some(np.arange(len(model.points)), _PROBES)
    is_empty, seen = _is_empty(found, model.points[probes]), found.seen[probes].sum()
    empty = model.points[probes[is_empty]], model.normals[probes[is_empty]]
    # The scan's own places, since the model's count as seen for a little way into every shadow.
    kept = some(np.flatnonzero(~found.ignored), _PROBES)
    scanned = rows_of(found.footings, kept).places(found.points[kept]), found.footings.normals[kept]

    def shown(points: Floats, normals: Floats, ray: Floats) -> Floats:
        return _is_clear(model, points, normals, ray, 0.0) * (normals @ ray / _GRAZING).clip(0, 1)

    def cost(ray: Floats) -> float:
        explained = shown(*scanned, ray) + _SQUARENESS * scanned[1] @ ray
        return float(shown(*empty, ray).sum() - seen * explained.mean())

    best = min(_DIRECTIONS, key=cost)
    arms = np.mgrid[-1:2, -1:2, :1].reshape(3, -1).T
    for step in _STEPS:
        best = min(normalised(best + step * arms @ tangent_frames(best[None])[0]), key=cost)
    hidden = 1 - _is_clear(model, *scanned, best, 0.0).mean()
    return Sensor.looking_along(-best) if hidden <= _CONTRADICTED else None


def is_cut_off(gap: Region, scan: Surface) -> bool:
    """Whether a gap, with the scan's own numbers for its points, lies beyond an image's frame."""
    if scan.grid is None:
        return False
    frame = np.r_[scan.grid[:_FRAME].ravel(), scan.grid[-_FRAME:].ravel()]
    frame = np.r_[frame, scan.grid[:, :_FRAME].ravel(), scan.grid[:, -_FRAME:].ravel()]
    return bool(np.isin(gap.indices, frame).mean() > _ON_FRAME)


def share_of_view(found: SurfaceVerdict) -> float:
    """How much the scan has of what the model shows to its sensor, or to the side that was seen."""
    model = found.model
    probes = some(np.arange(len(model.points)), _PROBES)
    rays = normalised(found.footings.normals[~found.ignored].mean(axis=0))
    if found.sensor is not None:
        rays = found.sensor.towards(model.points[probes])
    shown = probes[_shows(model, probes, rays)]
    return float(found.seen[shown].mean()) if len(shown) else 0.0


def gap_at(found: SurfaceVerdict, places: Floats, area: float) -> Region:
    """The gap that has some places on the model, with the points around it."""
    kept = np.flatnonzero(~found.ignored)
    around = kept[np.unique(found.places.query(places)[1])]
    return Region(around, places.mean(axis=0), float(area), np.nan)


def clear_around(
    model: Nominal, starts: Floats, rays: Floats, arms: Floats, among: Booleans
) -> Booleans:
    """Those of some rays that miss the model when turned by each arm (k, 3) of their own frames."""
    is_clear, frames = among.copy(), tangent_frames(rays)
    for arm in arms:
        aside = normalised(rays[is_clear] + arm @ frames[is_clear])
        is_clear[is_clear] = np.isinf(model.runs(starts[is_clear], aside))
    return is_clear


def _is_empty(found: SurfaceVerdict, places: Floats) -> Booleans:
    """Whether the scan keeps further from each place than its points do from their neighbours."""
    reach = found.noise.reach + found.smear
    gaps, nearest = found.places.query(places, distance_upper_bound=3 * reach)
    beside = np.flatnonzero((gaps > _BESIDE * reach) & np.isfinite(gaps))
    spacings = found.places.query(found.places.data[nearest[beside]], [7])[0][:, 0]
    is_empty = gaps > _BESIDE * reach
    is_empty[beside] = gaps[beside] > _BESIDE * spacings
    return is_empty


def _in_view(
    found: SurfaceVerdict, viewpoint: Sensor | None, is_empty: Booleans, places: Integers
) -> Booleans:
    """Which of some of the model's points the scan should have shown."""
    model = found.model
    probes = some(np.arange(len(model.points)), _PROBES)
    if viewpoint is not None:
        is_shown = _shows(model, probes, viewpoint.towards(model.points[probes]))
        share = (is_shown & is_empty[probes]).sum() / max(int(is_shown.sum()), 1)
        return _shown_surely(found, viewpoint, places) & (share < _MOST_EMPTY)
    views = model.features.cached(
        ("views",), lambda: np.array([_shows(model, probes, each) for each in _DIRECTIONS])
    )
    is_scanned = (views & is_empty[probes]).sum(axis=1) < _MOST_EMPTY * views.sum(axis=1)
    counts = np.zeros(len(places))
    for direction in _DIRECTIONS[is_scanned]:
        counts += _shows(model, places, direction)
    if is_scanned.mean() > _ALL_ROUND:
        return counts >= _SOME_VIEWS * len(_DIRECTIONS)
    faced = (model.normals[places] @ _DIRECTIONS[is_scanned].T > _FACING).sum(axis=1)
    return counts > np.maximum(_MOST_VIEWS * faced, _SOME_VIEWS * is_scanned.sum())


def _shown_surely(found: SurfaceVerdict, sensor: Sensor, places: Integers) -> Booleans:
    """From a sensor and from around it, with nothing else of the scan in front of them."""
    model = found.model
    points = model.points[places]
    rays = sensor.towards(points)
    slope = _INFERRED_SLOPE if found.sensor is None else _KNOWN_SLOPE
    arms = slope * np.r_[np.eye(3)[:2], -np.eye(3)[:2]]
    is_shown = clear_around(model, points, rays, arms, _shows(model, places, rays))
    others = found.points[found.ignored & (found.footings.distances > found.noise.reach)]
    for table in found.tables:
        others = others[~table.holds(others)]
    others = some(others, _PROBES)
    for place in np.flatnonzero(is_shown) if len(others) else ():
        arms = others - points[place]
        along = arms @ rays[place]
        across = np.vecdot(arms, arms) - along**2
        is_shown[place] = not np.any((along > 0) & (across < (2 * found.noise.reach) ** 2))
    return is_shown


def _shows(model: Nominal, places: Integers, rays: Floats) -> Booleans:
    """Which of some of the model's points face along rays (3,) or (n, 3), and are not hidden."""
    return _is_clear(model, model.points[places], model.normals[places], rays, _FACING)


def _is_clear(
    model: Nominal, points: Floats, normals: Floats, rays: Floats, least: float
) -> Booleans:
    rays = np.broadcast_to(rays, points.shape)
    is_shown = np.vecdot(normals, rays) > least
    starts = points + model.overhang * normals
    is_shown[is_shown] = np.isinf(model.runs(starts[is_shown], rays[is_shown]))
    return is_shown
