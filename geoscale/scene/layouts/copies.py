"""Merged scans hold each surface several times, a little apart. This makes one sheet of them.

Two sheets that face the same way cannot both be seen at one place, so those that lie close behind
one another are copies. Lengths are in metres.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from geoscale._types import Floats
from geoscale.scene.layouts.lines import FACING
from geoscale.scene.layouts.scanned import ScannedRoom, UprightCells
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised

#: Copies lie within this many times the scans' error. Misplaced scans give it a long tail.
_PER_ERROR = 12.0
#: They lie no further apart than this, which is less than furniture stands from its wall.
_FURTHEST = 0.22
#: Half the least width of the patch in which copies are sought.
_HALF_WIDTH = 0.09
#: The directions along which they are sought: level ones all round, up and down.
_WAYS = np.vstack(
    [[(np.cos(a), np.sin(a), 0) for a in np.arange(16) * np.pi / 8], (0, 0, 1), (0, 0, -1)]
)


def without_copies(room: ScannedRoom) -> ScannedRoom:
    """Each cell is moved to the middle of its copies, and shares its area with them."""
    cells = room.cells
    if (cells.eyes == cells.eyes[0]).all():
        return room
    half_width = max(_HALF_WIDTH, 1.5 * room.pitch)
    box = np.array([half_width, half_width, min(_PER_ERROR * room.error, _FURTHEST)])
    areas = _neighbouring_areas(cells, box)
    totals = areas.sum(axis=1) + 1e-300
    normals = normalised(areas @ cells.normals + 1e-9 * cells.normals)
    moves = np.vecdot(areas @ cells.points - totals[:, None] * cells.points, normals) / totals
    shifts = moves[:, None] * normals
    single = cells._replace(
        points=cells.points + shifts,
        normals=normals,
        areas=cells.areas / np.maximum(totals / (2 * half_width) ** 2, 1),
        eyes=cells.eyes + shifts,
    )
    return replace(room, cells=single)


def _neighbouring_areas(cells: UprightCells, box: Floats) -> coo_array:
    """(n, n) the areas of the cells that face each one's way, within a box along its normal."""
    cosines, pairs = cells.normals @ _WAYS.T, []
    nearest = cosines.argmax(axis=1)
    for number, way in enumerate(_WAYS):
        own, alike = np.flatnonzero(nearest == number), np.flatnonzero(cosines[:, number] > FACING)
        places = cells.points @ tangent_frames(way).T / (box + 1e-9)
        near = KDTree(places[own]).sparse_distance_matrix(
            KDTree(places[alike]), 1.0, p=np.inf, output_type="ndarray"
        )
        pairs.append((own[near["i"]], alike[near["j"]]))
    rows, columns = np.hstack(pairs)
    return coo_array((cells.areas[columns], (rows, columns)), (len(nearest),) * 2)
