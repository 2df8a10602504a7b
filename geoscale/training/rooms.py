"""The frames of NYU Depth V2, with normals and edges from their depth."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d, maximum_filter, minimum_filter

from geoscale._types import Booleans, Floats
from geoscale.io.images import read_image
from geoscale.io.photos import read_photo
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: The focal lengths of NYU's camera, in pixels.
_FOCAL = 518.858, 519.470
#: Its principal point.
_CENTRE = 324.582, 252.736
#: Its intrinsics.
CAMERA = np.array([[_FOCAL[0], 0, _CENTRE[0]], [0, _FOCAL[1], _CENTRE[1]], [0, 0, 1]])
#: The part of a frame that the depth camera saw.
CROP = np.s_[45:471, 41:601]
#: The side of the window to which a normal is fitted, in pixels.
_WINDOW = 21
#: The width of a labelled edge, in pixels.
_BAND = 9
#: The share by which the depth changes across an occluding edge.
_JUMP = 0.07
#: The radians by which the normal turns across a crease.
_CREASE = 0.45


class Labelled(NamedTuple):
    photo: NDArray[np.uint8]
    normals: Floats  #: zero where unknown
    edges: Booleans  #: (rows, cols, 3) convex, concave, occluding


def nyu_depth(folder: Path, frame: str) -> Floats:
    """(rows, cols) in metres, of a frame such as `test/00001`."""
    rows = csv.DictReader((folder / "depth8_scale.csv").read_text().splitlines())
    step = next(float(r["metres_per_level"]) for r in rows if int(r["index0"]) == int(frame[-5:]))
    return (read_image(folder / f"{frame}.png") + np.float32(0.5)) * step


def nyu_scan(folder: Path, frame: str) -> Surface:
    """The part of that frame that the depth camera saw."""
    depth = nyu_depth(folder, frame)
    mask = np.zeros(depth.shape, bool)
    mask[CROP] = True
    return Surface.from_depth(depth, CAMERA, mask=mask)


def rooms(folder: Path, split: str, step: int = 1) -> Iterator[Labelled]:
    """From `split/N.jpg` and 8-bit `split/N.png`, whose levels `depth8_scale.csv` gives."""
    for path in sorted((folder / split).glob("*.jpg"))[::step]:
        depth = nyu_depth(folder, f"{split}/{path.stem}")
        fitted, normals = _plane_normals(depth), np.zeros((*depth.shape, 3), np.float32)
        normals[CROP] = fitted[CROP]
        jumps = maximum_filter(depth, _BAND) > (1 + _JUMP) * minimum_filter(depth, _BAND)
        yield Labelled(read_photo(path), normals, edges_of(fitted, jumps, _BAND))


def _plane_normals(depth: Floats) -> Floats:
    """On a plane, inverse depth is linear in the pixel's place."""
    offsets = np.arange(_WINDOW) - _WINDOW // 2
    box = np.full(_WINDOW, 1 / _WINDOW)
    ramp = offsets / (offsets @ offsets)
    v, u = np.indices(depth.shape)
    mean, by_u, by_v = (
        correlate1d(correlate1d(1 / depth, down, axis=0), across, axis=1)
        for down, across in ((box, box), (box, ramp), (ramp, box))
    )
    forward = mean - by_u * (u - _CENTRE[0]) - by_v * (v - _CENTRE[1])
    return -normalised(np.dstack([by_u * _FOCAL[0], by_v * _FOCAL[1], forward]))


def edges_of(normals: Floats, jumps: Booleans, band: int) -> Booleans:
    """Normals spread across a convex edge, and close in across a concave one."""
    ends = np.r_[-1.0, np.zeros(band - 2), 1.0]
    spread = correlate1d(normals[..., 0], ends, axis=1) + correlate1d(normals[..., 1], ends, axis=0)
    smooth = ~maximum_filter(jumps, 2 * band)
    return np.dstack([(spread > _CREASE) & smooth, (spread < -_CREASE) & smooth, jumps])
