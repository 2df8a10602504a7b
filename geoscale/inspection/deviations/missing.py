"""Material that a sensor saw through, such as a tab that broke off, or a bore that is too wide."""

import numpy as np

from geoscale._tables import some
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.region import Region
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.neighbourhoods import areas_of, connected
from geoscale.queries.rays import ray_lengths
from geoscale.surface.frames import tangent_frames

#: A ray must pass through the model by this many times the noise more than the limit allows.
_PER_NOISE = 5.0
#: Half of the spacing of a scan's points, in `Noise.reach`.
_HALF_PIXEL = 0.22
#: The fewest rays of a region.
_FEWEST = 4
#: A ray is deep within the model's outline if so many rays around it meet the model too.
_AROUND = 8
#: The depth is measured on this many of a region's rays.
_PROBES = 200
#: The steps of the bisection that measures it.
_HALVINGS = 10
#: Rays are neighbours within this many times the scan's `Noise.reach`.
_LINKED = 1.5
#: If points cover more than this share of the face that a part stands on, that face was scanned.
_UNDERSIDE = 0.4


def missing_material(found: SurfaceVerdict, limits: SurfaceLimits) -> list[Region]:
    """Each region has the points that were seen through it, on the table or elsewhere."""
    model, noise = found.model, found.noise
    behind, rays = _rays(found)
    runs = _runs_to_front(model, found.points[behind], rays)
    is_through = runs > 0
    behind = behind[is_through]
    points, rays, runs = found.points[behind], rays[is_through], runs[is_through]
    entries = points + runs[:, None] * rays
    middles, halves = limits.zones(model.footings(entries).facets)
    allowed = halves - middles + _PER_NOISE * noise.sigma + found.smear + model.overhang
    # A part that is seen face on may lie anywhere within half of a pixel.
    allowed += _HALF_PIXEL * noise.reach
    deep = np.flatnonzero(runs > allowed)
    deep = deep[_is_deep(model, points[deep], rays[deep], allowed[deep])]
    # An outlier lies behind the surface too, but the surface beside it was seen.
    deep = deep[~found.seen[model.tree.query(entries[deep])[1]] | _on_tables(found, points[deep])]
    regions = []
    for piece in connected(entries[deep], _LINKED * noise.reach):
        own = deep[piece]
        if len(own) >= _FEWEST and found.neighbours.is_patch(behind[own], noise):
            probes = some(own, _PROBES)
            depth = _depth(model, points[probes], rays[probes], runs[probes])
            area = len(own) * float(np.median(areas_of(found.neighbours.around(behind[probes])[0])))
            regions.append(Region(behind[own], entries[own].mean(axis=0), area, -depth))
    return sorted(regions, key=lambda each: each.peak)


def _rays(found: SurfaceVerdict) -> tuple[Integers, Floats]:
    """The points that may have been seen through the model, and the directions to their sensor.

    Without a sensor, they are the table's points that the model stands on, as seen from above.
    """
    if found.sensor is not None:
        behind = np.flatnonzero(found.ignored & ~found.smeared)
        return behind, found.sensor.towards(found.points[behind])
    if not found.tables:
        return np.empty(0, int), np.empty((0, 3))
    model, table = found.model, found.tables[0]
    up, band = table.plane.normal, table.plane.thickness
    on = np.flatnonzero(np.abs(table.heights(found.points)) < band)
    on = on[model.is_within_bounds(found.points[on], band)]
    lifted = found.points[on] + (band - table.heights(found.points[on]))[:, None] * up
    under = on[model.footings(lifted).distances < -band / 2]
    foot = np.count_nonzero(np.abs(table.heights(model.points)) < band) * model.spacing**2
    if len(under) and areas_of(found.neighbours.around(under)[0]).sum() > _UNDERSIDE * foot:
        under = under[:0]
    return under, np.tile(up, (len(under), 1))


def _on_tables(found: SurfaceVerdict, points: Floats) -> Booleans:
    is_on = np.zeros(len(points), bool)
    for table in found.tables:
        is_on |= np.abs(table.heights(points)) < table.plane.thickness
    return is_on


def _runs_to_front(model: Nominal, points: Floats, rays: Floats) -> Floats:
    """How far in front of each point its ray first enters the model; 0 or less if it does not."""
    backs = np.linalg.norm(points - model.centre, axis=1) + model.width
    return backs - ray_lengths(model.triangles, points + backs[:, None] * rays, -rays)


def _is_deep(model: Nominal, points: Floats, rays: Floats, depths: Floats) -> Booleans:
    """Whether the model is in front of some points even if their rays move aside by `depths`."""
    angles = 2 * np.pi * np.arange(_AROUND) / _AROUND
    arms = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_AROUND)])
    moved = points[:, None] + depths[:, None, None] * (arms @ tangent_frames(rays))
    runs = _runs_to_front(model, moved.reshape(-1, 3), rays.repeat(_AROUND, axis=0))
    return np.asarray((runs.reshape(-1, _AROUND) > depths[:, None]).all(axis=1))


def _depth(model: Nominal, points: Floats, rays: Floats, runs: Floats) -> float:
    """The least that the surface must have gone back for these rays to pass."""
    low, high = 0.0, float(runs.max())
    for _ in range(_HALVINGS):
        depth = (low + high) / 2
        if _is_deep(model, points, rays, np.full(len(points), depth)).any():
            low = depth
        else:
            high = depth
    return low
