"""The points that a camera smeared at edges, which say nothing of the part.

A stereo camera rounds every edge over many pixels, and any camera may mix the depths on the two
sides of a silhouette. A fault rounds some edges and not all, and leaves the noise as it is.
"""

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import middle, some
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.model.facets import Footings
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.neighbourhoods import Neighbourhoods, Noise, spreads_of
from geoscale.surface.sensor import Sensor

#: The number of points among which those at creases are sought.
_CANDIDATES = 8000
#: The most of those on which the smear is measured.
_PROBES = 500
#: The fewest.
_FEWEST = 10
#: The neighbours whose bend is measured.
_BENT = 25
#: Both faces of a crease were seen if the model under those is this thick for its width.
_SEEN_BEND = 0.2
#: The scan's bend over the model's is taken at this quantile: most creases must be rounded.
_MOST = 0.6
#: A scan whose bend is above this share of the model's is sharp.
_SHARP = 0.9
#: The smear, in `Noise.reach`, for each share by which the bend falls short of that. A RealSense
#: camera has 0.5 to 0.75 of the model's bend, and spoils 3 to 6 reaches.
_PER_SHORTFALL = 25.0
#: A camera has smoothed its noise if a point's scatter about its nearest neighbours is below this
#: share of that about a wide window. White noise has 1.
_SMOOTHED = 0.85
#: The points of that wide window.
_WIDE = 60
#: The widest smear of a camera whose noise is smoothed, in `Noise.reach`.
_WIDEST_SMOOTHED = 6.0
#: The same for any other camera.
_WIDEST = 1.5
#: A surface is grazed if its cosine with the ray is below this.
_GRAZED = 0.2
#: Neighbours show a surface's direction if the noise is below this share of `Noise.reach`.
_QUIET = 0.15


def smear_of(
    neighbours: Neighbourhoods,
    footings: Footings,
    near: Integers,
    noise: Noise,
    model: Nominal,
    sensor: Sensor | None,
) -> float:
    """How far from its edges the scan is not to be believed; 0 if they are sharp."""
    if model.creases is None:
        return 0.0
    points, distances = neighbours.points, footings.distances

    def places(rows: Integers) -> Floats:
        return points[rows] - distances[rows, None] * footings.slopes[rows]

    rows = some(near, _CANDIDATES)
    gaps = model.creases.query(places(rows), distance_upper_bound=noise.reach)[0]
    around = neighbours.around(rows[np.isfinite(gaps)][:_PROBES], _BENT)[1]
    around = around[np.isin(around, near, kind="table").all(axis=1)]
    ours, theirs = _bends(points[around]), _bends(places(around))
    is_seen = theirs > _SEEN_BEND
    if np.count_nonzero(is_seen) < _FEWEST:
        return 0.0
    shortfall = _SHARP - np.quantile(ours[is_seen] / theirs[is_seen], _MOST)
    if shortfall <= 0:
        return 0.0
    wide = distances[neighbours.around(rows[:_PROBES], _WIDE)[1]]
    scatter = 1.4826 * middle(np.abs(wide[:, 0] - np.median(wide, axis=1)))
    widest = _WIDEST_SMOOTHED if noise.sigma < _SMOOTHED * scatter else _WIDEST * bool(sensor)
    return float(min(_PER_SHORTFALL * shortfall, widest) * noise.reach)


def _bends(groups: Floats) -> Floats:
    """How thick each of some groups of points (k, n, 3) is for its width."""
    variances = spreads_of(groups)[0]
    return np.sqrt(variances[:, 0] / (variances[:, 1] + variances[:, 2] + 1e-300))


def is_smeared(
    groups: Floats, smear: float, noise: Noise, model: Nominal, sensor: Sensor | None
) -> Booleans:
    """For neighbourhoods (k, n, 3): whether the first point is in the smear, or trails along its
    ray.
    """
    points = groups[:, 0]
    found = np.zeros(len(points), bool)
    if smear and model.creases is not None:
        edges = model.creases.data
        if sensor is not None:
            is_outline = np.abs(np.vecdot(model.normals, sensor.towards(model.points))) < _GRAZED
            edges = np.vstack([edges, model.points[is_outline]])
        creases = KDTree(_as_seen(edges, sensor, model), balanced_tree=False)
        gaps = creases.query(_as_seen(points, sensor, model), distance_upper_bound=smear)[0]
        found = np.isfinite(gaps)
    if sensor is not None and noise.sigma < _QUIET * noise.reach:
        found |= np.abs(np.vecdot(spreads_of(groups)[1], sensor.towards(points))) < _GRAZED
    return found


def _as_seen(points: Floats, sensor: Sensor | None, model: Nominal) -> Floats:
    """Points moved along their rays to the model's range, so that only their pixels differ."""
    if sensor is None:
        return points
    rays = sensor.towards(points)
    if sensor.orthographic:
        return points - np.vecdot(points, rays)[:, None] * rays
    return np.linalg.norm(sensor.vector - model.centre) * rays
