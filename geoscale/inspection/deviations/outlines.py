"""Faces whose points stop short of the model's outline, or run on beyond it.

A scanner gets no points from a wall that lies along its rays or looks away. With nothing behind the
part, a bore that is too wide, a hole too many or a broken corner then shows only in where the
points of the face beside it end, however thick the part is. A dark spot or a scanner's fattened
edge looks the same, so this fails no part, but keeps it from passing.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from geoscale._tables import joined, some
from geoscale._types import Booleans, Floats
from geoscale.alignment.icp.step import icp_step
from geoscale.inspection.deviations.gaps import clear_around, gap_at
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.region import Region
from geoscale.inspection.neighbourhoods import connected, spreads_of
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import apply, normalised

#: A face is seen square on above this cosine, 18°, within which scanners lose its walls.
_SQUARE = 0.95
#: The edges of a face are in plain view if it looks at the sensor by this cosine.
_FACING = 0.5
#: The slope of a shadow about a sensor's ray, for a projector that stands 27° from its camera.
_SHADOW = 0.5
#: A scan without a sensor was taken along its mean normal if it shows less than this share of the
#: walls that lie along that. From aside it shows up to half of them.
_WALLS_SEEN = 0.1
#: The number of the model's points, and of points that were set aside, that cast shadows.
_OBSTACLES = 1000
#: The number of places that are tried on the faces.
_PLACES = 8000
#: Places are neighbours within this many times their spacing.
_LINKED = 3.0
#: The fewest places that show what is usual.
_FEWEST = 30
#: The widest gap of a sound scan is taken at this quantile of the distances to its nearest point.
_WIDEST = 0.95
#: An edge is out of place if it is so for this many times the scan's `Noise.reach`. By chance,
#: random points leave so long a strip empty at about one place in a million.
_LONG = 6.0
#: A face has a hole where it is empty for this many times as far as an edge may be.
_DEEP = 2.0
#: Two faces look the same way above this cosine.
_ALIKE = 0.9
#: A point tells where its face is this many times as well as where that face ends.
_HELD = 10.0
#: The number of points that tell on which side of an edge its face lies.
_AROUND = 8
#: The number of rays on the cone of a shadow.
_RAYS = 8
#: A point is beyond its limit, or off its neighbours' plane, by this many times the noise.
_PER_NOISE = 3.0
#: A point lies beside a face, and not over it, if it is off the face's normal by this cosine.
_BESIDE = 0.5


class _PlacesInView(NamedTuple):
    points: Floats  #: (n, 3) on the model
    normals: Floats  #: (n, 3) of the face that is in view there
    cosines: Floats  #: (n,) between that and the ray


def receded_outlines(
    found: SurfaceVerdict, limits: SurfaceLimits, viewpoint: Sensor | None
) -> list[Region]:
    """Each is a gap. Points that a scanner loses along every edge make none."""
    model, reach = found.model, found.noise.reach
    sensor = found.sensor or _sensor_along_normal(found) or viewpoint
    # A camera that smears its edges does not show where they are.
    if sensor is None or model.creases is None or found.smear > reach:
        return []
    creases, spacing = model.creases.data, np.sqrt(model.area / _PLACES)
    step = max(reach, model.spacing) / _LINKED
    faces = _in_view(found, sensor, some(model.points, _PLACES))
    edges = _in_view(found, sensor, creases[distinct(np.floor(creases / step))[0]])
    if min(len(faces.points), len(edges.points)) < _FEWEST:
        return []
    places, normals, cosines = joined([faces, edges])
    is_edge = np.arange(len(places)) >= len(faces.points)
    gaps = found.places.query(apply(_centring(found, edges), places))[0]
    # A face that is seen aslant has its points further apart.
    widest = np.quantile((gaps * cosines)[~is_edge], _WIDEST)
    usual = max(np.median((gaps * cosines)[is_edge]), widest)
    middles, halves = limits.zones(model.footings(places).facets)
    allowed = usual / cosines + np.maximum(halves - middles, widest / cosines) + found.smear
    is_empty = gaps > allowed
    # A viewpoint that was inferred may show a face that the scanner only grazed.
    probes = some(np.flatnonzero(~is_edge), _OBSTACLES)
    is_alike = normals[is_empty] @ normals[probes].T > _ALIKE
    is_empty[is_empty] = is_alike @ np.where(is_empty[probes], -1, 1) > 0

    is_proof = (gaps > _DEEP * allowed) & (is_edge | (cosines > _SQUARE))
    on_edges = np.flatnonzero(is_empty & is_edge)
    for piece in connected(places[on_edges], _LINKED * step):
        is_proof[on_edges[piece]] |= len(piece) * step > _LONG * reach
    empty, regions = np.flatnonzero(is_empty), []
    for piece in connected(places[empty], _LINKED * max(spacing, step)):
        if is_proof[own := empty[piece]].any():
            area = max(spacing**2 * np.sum(~is_edge[own]), step * gaps[own] @ is_edge[own])
            regions.append(gap_at(found, places[own], area))
    return sorted(regions, key=lambda each: -each.area)


def overhang_of(found: SurfaceVerdict, limits: SurfaceLimits) -> float:
    """How far rows of points continue a face beyond its outline's limit; 0 if none does.

    A row that is one point wide fills no window of a median, and so makes no region.
    """
    noise, (distances, slopes, _, facets) = found.noise, found.footings
    middles, halves = limits.zones(facets)
    least = middles + halves + _PER_NOISE * noise.sigma + found.smear
    rows = np.flatnonzero((distances > least) & (distances < least + noise.reach) & ~found.smeared)
    for table in found.tables:
        rows = rows[~table.holds(found.points[rows])]
    around = found.neighbours.around(rows)[1]
    # The face of a fixture is set aside as a whole.
    is_own = found.ignored[around].mean(axis=1) <= 1 / 2
    rows, groups = rows[is_own], found.points[around[is_own]]
    normals = spreads_of(groups)[1]
    heights = np.vecdot(groups - groups.mean(axis=1, keepdims=True), normals[:, None])
    is_flat = np.abs(heights).max(axis=1) < _PER_NOISE * noise.sigma + found.model.lift
    rows = rows[is_flat & (np.abs(np.vecdot(slopes[rows], normals)) < _BESIDE)]
    pieces = connected(found.points[rows], _LINKED * noise.reach)
    long = [rows[each] for each in pieces if len(each) > 2 * _LONG]
    return max((float(np.quantile(distances[each], _WIDEST)) for each in long), default=0.0)


def _centring(found: SurfaceVerdict, edges: _PlacesInView) -> Floats:
    """The motion of the model after which the points stop equally short of all its edges.

    A scan that shows no walls fits as well anywhere within a pixel. Its points hold the other ways.
    """
    creases, model, noise = found.model.creases, found.model, found.noise
    assert creases is not None
    tangents = creases.data[creases.query(edges.points, [2])[1][:, 0]] - edges.points
    across = normalised(np.cross(tangents, edges.normals))
    kept = np.flatnonzero(~found.ignored)
    around = found.points[kept[found.places.query(edges.points, _AROUND)[1]]]
    shortfalls = np.vecdot(edges.points[:, None] - around, across[:, None])
    # The nearest point may overhang its edge, but most of those around it do not.
    signs = np.sign(shortfalls.mean(axis=1))
    outward, heights = signs[:, None] * across, signs * shortfalls[:, 0]
    heights -= np.median(heights)
    held = some(kept, _PLACES)
    return icp_step(
        np.vstack([edges.points, found.points[held]]),
        np.r_[heights, np.zeros(len(held))],
        np.vstack([outward, _HELD * found.footings.normals[held]]),
        noise.reach,
        tuple(model.centre),
        model.width / 2,
    )


def _sensor_along_normal(found: SurfaceVerdict) -> Sensor | None:
    """If the scan seems to be taken along its mean normal, since it shows no walls."""
    side = found.footings.normals[~found.ignored].mean(axis=0)
    walls = found.seen[(found.model.normals @ side) ** 2 < 1 - _SQUARE**2]
    is_along = np.linalg.norm(side) > _SQUARE and walls.sum() < _WALLS_SEEN * len(walls)
    return Sensor.looking_along(-side) if is_along else None


def _in_view(found: SurfaceVerdict, sensor: Sensor, places: Floats) -> _PlacesInView:
    """Those of some places on the model that face a sensor, clear of a table and of shadow."""
    model, rays = found.model, sensor.towards(places)
    # From just in front of an edge, the nearest face is the one that looks that way.
    fronts = places + (model.lift + 2 * model.overhang) * rays
    normals = model.footings(fronts, rays).normals
    cosines = np.vecdot(normals, rays)
    # A low wall may lie between all the obstacles that `_is_shaded` tries, but not between rays.
    angles = 2 * np.pi * np.arange(_RAYS) / _RAYS
    arms = _SHADOW * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_RAYS)])
    is_kept = clear_around(model, fronts, rays, np.vstack([np.zeros(3), arms]), cosines > _FACING)
    for table in found.tables:
        is_kept &= ~table.holds(places)
    is_kept[is_kept] = ~_is_shaded(found, places[is_kept], rays[is_kept])
    return _PlacesInView(places[is_kept], normals[is_kept], cosines[is_kept])


def _is_shaded(found: SurfaceVerdict, places: Floats, rays: Floats) -> Booleans:
    """Whether the model, or anything else in the scan, reaches into a cone about each ray."""
    others = found.points[found.ignored & (found.footings.distances > found.noise.reach)]
    for table in found.tables:
        others = others[~table.holds(others)]
    obstacles = np.vstack([some(found.model.points, _OBSTACLES), some(others, _OBSTACLES)])
    is_shaded = np.zeros(len(places), bool)
    for rows in np.array_split(np.arange(len(places)), 1 + len(places) // _OBSTACLES):
        along = rays[rows] @ obstacles.T - np.vecdot(places[rows], rays[rows])[:, None]
        is_within = cdist(places[rows], obstacles) < np.hypot(1, _SHADOW) * along
        is_shaded[rows] = (is_within & (along > found.noise.reach / 2)).any(axis=1)
    return is_shaded
