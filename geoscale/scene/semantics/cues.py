"""What a depth frame tells of each pixel's class: its height, its slope and what it rests on.

The cues follow Silberman, Hoiem, Kohli and Fergus (ECCV 2012), and Lin, Fidler and Urtasun
(ICCV 2013). Lengths are in metres.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, maximum_filter1d
from scipy.spatial import KDTree

from geoscale._types import Floats, Integers
from geoscale.scene.gravity.inputs import whole_surface
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.surface.transforms import apply

#: The number of cues at each pixel.
CUES = 18
#: The width of a column of cells, seen from above.
_COLUMN = 0.1
#: Columns are told apart up to this far from the camera.
_FURTHEST = 12.0
#: The sectors into which the view is cut, all round.
_SECTORS = 360


def pixel_points(scanned: ScannedRoom, shape: tuple[int, ...]) -> Floats:
    """(rows, cols, 3) the frame's upright points at the pixels of a picture; NaN for none."""
    scan = scanned.scans[0]
    surface = whole_surface(scan)
    assert surface.grid is not None
    numbers = resampled(surface.grid, shape)
    points = apply(scanned.upright_from_scene @ scan.pose, surface.points[numbers])
    return np.where(numbers[..., None] >= 0, points, np.nan)


def resampled(image: NDArray[np.generic], shape: tuple[int, ...]) -> Integers:
    """The nearest pixels of an image, at another size."""
    rows, cols = (
        ((np.arange(n) + 0.5) * image.shape[k] / n).astype(int) for k, n in enumerate(shape)
    )
    return np.asarray(image[np.ix_(rows, cols)])


def depth_cues(scanned: ScannedRoom, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """(rows, cols, `CUES`), each of about unit size. All are 0 where no depth was measured."""
    points, cues = pixel_points(scanned, shape), np.zeros((*shape, CUES), np.float32)
    is_measured = np.isfinite(points[..., 0])
    cues[is_measured] = _cell_cues(scanned)[
        KDTree(scanned.cells.points).query(points[is_measured])[1]
    ]
    return cues


def _cell_cues(scanned: ScannedRoom) -> Floats:
    normals = scanned.cells.normals
    arms = (scanned.cells.points - scanned.sensors[0]) / scanned.metre
    heights, (lowest, highest) = arms[:, 2], np.quantile(arms[:, 2], (0.002, 0.998))
    columns = (arms[:, :2].clip(-_FURTHEST, _FURTHEST) // _COLUMN).astype(int)
    columns -= columns.min(axis=0)

    def column_most(values: Floats, width: int) -> Floats:
        raster = np.full(columns.max(axis=0) + 1, -np.inf)
        np.maximum.at(raster, tuple(columns.T), values)
        return maximum_filter(raster, width)[tuple(columns.T)]

    # What a thing rests on is the highest top in its columns, or else the floor.
    tops = np.where((normals[:, 2] > 0.9) & (heights < 0), heights, lowest)
    reaches = np.hypot(*arms[:, :2].T)
    sectors = ((np.arctan2(*arms[:, :2].T) / (2 * np.pi) % 1) * _SECTORS).astype(int) % _SECTORS
    furthest = np.zeros(_SECTORS)
    np.maximum.at(furthest, sectors, reaches)
    low, high = np.quantile(arms[:, :2], (0.01, 0.99), axis=0)
    behind = np.vecdot(arms[:, :2] - np.where(normals[:, :2] > 0, low, high), normals[:, :2])
    bending = 1 - np.linalg.norm(normals[scanned.neighbours].mean(axis=1), axis=1)
    sight = arms[:, :2].mean(axis=0)
    cues = [
        np.ones(len(arms)),
        np.log(np.linalg.norm(arms, axis=1) + 0.1) - 1,
        heights.clip(-2, 2),
        normals[:, 2],
        normals[:, :2] @ (sight[1], -sight[0]) / (np.hypot(*sight) + 1e-9),
        np.abs(normals).max(axis=1) ** 8,
        np.sqrt(4 * bending.clip(0)),
        (heights - lowest).clip(0, 3) - 1,
        np.exp(-np.abs(heights - lowest) / 0.1),
        np.tanh(highest - heights),
        np.full(len(arms), np.clip(lowest + 1.3, -1, 1)),
        np.tanh(column_most(heights, 1) - heights),
        np.tanh(column_most(heights, 5) - heights),
        np.tanh(column_most(-heights, 3) + heights),
        np.tanh(2 * (heights - column_most(tops, 3))),
        np.tanh(3 * (furthest[sectors] - reaches)),
        np.tanh(maximum_filter1d(furthest, 9, mode="wrap")[sectors] - reaches),
        np.tanh(2 * behind),
    ]
    return np.column_stack(cues)
