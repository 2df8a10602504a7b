"""Fewer points of a scan, for work that needs no more."""

import numpy as np

from geoscale._types import Integers
from geoscale.surface.surface import Surface

#: No scan is thinned by more than this each way, since its far parts may be sparse already.
_MOST_STEP = 4
#: A cloud's normals come from wider neighbourhoods, so it needs this many times a grid's points.
_CLOUD = 3


def thinned(surface: Surface, fewest: int) -> Surface:
    """Every second, third or fourth row and column, or as many of a cloud's points at random.

    The surface itself is returned if that would leave fewer than `fewest`, or if it is a mesh.
    """
    count, grid = len(surface.points), surface.grid
    step = min(int(np.sqrt(count / fewest / (_CLOUD if grid is None else 1))), _MOST_STEP)
    if step < 2 or surface.faces is not None or (grid is not None and min(grid.shape) < 20 * step):
        return surface
    if grid is None:
        kept: Integers = np.flatnonzero(
            np.random.default_rng(0).integers(step**2, size=count, dtype=np.uint8) == 0
        )
    else:
        measured = grid[::step, ::step] >= 0
        kept = grid[::step, ::step][measured]
        grid = np.where(
            measured, np.cumsum(measured, dtype=np.int32).reshape(measured.shape) - 1, -1
        )
    if len(kept) < fewest / 2:  # as when a scanner leaves every other row empty
        return surface
    normals = None if surface.given_normals is None else surface.given_normals[kept]
    points = surface.points.take(kept, axis=0)
    colors = None if surface.colors is None else surface.colors.take(kept, axis=0)
    intensities = None if surface.intensities is None else surface.intensities[kept]
    fields = surface.sensor, normals, colors, intensities
    return Surface(
        points,
        surface.indices[kept],
        grid,
        None,
        *fields,
        name=surface.name,
        unit=surface.unit,
        up=surface.up,
    )
