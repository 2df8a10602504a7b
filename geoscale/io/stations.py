"""Where a scanner stood, in formats that write the origin whether they know it or not."""

from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

#: Seen from the true station every cell of a grid winds one way, but for this share of misfires.
_MISFIRES = 0.02
_PROBES = 20_000


def with_station(surface: Surface, position: Floats, *, stated: bool) -> Surface:
    """The surface with a sensor at `position`, if the file states it or the grid bears it out.

    A wrong sensor would turn normals inside out and see empty space where there is none.
    """
    if stated or _is_seen_from(surface, position):
        return replace(surface, sensor=Sensor.at(position))
    return surface


def _is_seen_from(surface: Surface, position: Floats) -> bool:
    if surface.grid is None:
        return False
    step = 1 + int(np.sqrt(surface.grid.size / _PROBES))
    corners = np.array(
        [
            part[::step, ::step].ravel()
            for part in (surface.grid[:-1, :-1], surface.grid[1:, :-1], surface.grid[:-1, 1:])
        ]
    )
    with np.errstate(all="ignore"):
        here, below, beside = surface.points[corners[:, (corners >= 0).all(axis=0)]] - position
        windings = np.sign(np.einsum("ij,ij->i", here, np.cross(below - here, beside - here)))
    return bool(
        abs(windings.sum()) >= (1 - 2 * _MISFIRES) * np.count_nonzero(windings) and windings.any()
    ) or not len(windings)
