"""Patterns that go with the sensor: dirt on a lens, a projector's dots, shadows on a turntable.

They match under the pose of a sensor that did not move, whatever the true pose is.
"""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Floats
from geoscale.alignment.pairing import Pairing
from geoscale.features.described import Features
from geoscale.features.texture import texture_at
from geoscale.surface.colors import at_samples
from geoscale.surface.transforms import apply, normalised

#: Two scans cover the same ground if their points' means and spreads are within this share of the
#: spread.
_SAME_GROUND = 0.08
#: So many points are enough to tell.
_POINTS = 4000

_differences: WeakKeyDictionary[Pairing, Floats] = WeakKeyDictionary()


def differences_along_rays(pairing: Pairing) -> Floats:
    """(fine cells, 3): the smaller surface's texture less the larger's along the same ray."""
    if (known := _differences.get(pairing)) is not None:
        return known
    field, level, small, large = pairing.field, pairing.fine_level, pairing.small, pairing.large
    large_level, on_grids = pairing.large_level(level), _have_like_grids(pairing)
    seeds, owners = small.space.cells(level).seeds, large.space.owners(large_level)
    in_cells = np.flatnonzero(owners >= 0)
    tree = KDTree(_rays(large, on_grids)[in_cells], balanced_tree=False)
    same = in_cells[tree.query(_rays(small, on_grids)[seeds], eps=0.5)[1]]
    our_points, their_points = (each.space.original.samples.points for each in (small, large))
    ours = texture_at(small, field, level, np.arange(len(seeds)), our_points[seeds])
    theirs = texture_at(large, field, large_level, owners[same], their_points[same])
    return _differences.setdefault(pairing, ours - theirs)


def may_not_have_moved(pairing: Pairing, pose: Floats) -> bool:
    """Whether two clouds cover the same ground under a pose, as two from one place would.

    A cloud that has been moved since no longer tells its sensor's rays, as a grid does.
    """
    if _have_like_grids(pairing) or None in (pairing.source.viewpoint, pairing.target.viewpoint):
        return False
    ours, theirs = (
        each.surface.points[:: 1 + len(each.surface.points) // _POINTS]
        for each in (pairing.small, pairing.large)
    )
    ours = apply(pose, ours)
    first, second = np.cov(ours.T), np.cov(theirs.T)
    apart = np.linalg.norm(ours.mean(axis=0) - theirs.mean(axis=0)) / np.sqrt(second.trace())
    return bool(max(apart, np.linalg.norm(first - second) / second.trace()) < _SAME_GROUND)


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
