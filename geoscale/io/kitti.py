"""KITTI's lidar sweeps: rows of float32 x, y, z in metres, and reflectance.

nuScenes adds the ring.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from geoscale.errors import InputError
from geoscale.io.columns import surface_from_columns
from geoscale.io.storage import NotAScanError, read_bytes, stem_of
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

#: The least size of a value that is not zero. The file has no header, and other bytes, read as
#: floats, seldom keep to these limits.
_SMALLEST = 1e-25
#: The greatest size of a value.
_LARGEST = 1e8


def read_sweep(path: Path) -> list[Surface]:
    names = ["x", "y", "z", "intensity"] + ["ring"] * stem_of(path).lower().endswith(".pcd")
    data = read_bytes(path)
    count, spare = divmod(len(data), 4 * len(names))
    table = np.frombuffer(data, "<f4", count * len(names)).reshape(count, len(names))
    sizes = np.abs(table[np.isfinite(table) & (table != 0)])
    if (
        not len(sizes)
        or sizes.min() < _SMALLEST
        or sizes.max() > _LARGEST
        or (table[:, 3] < 0).any()
    ):
        raise NotAScanError(f"it is not a lidar sweep, with rows of float32 {', '.join(names)}")
    if spare:
        raise InputError(f"it is truncated: a point of a sweep has {4 * len(names)} bytes")
    scan = surface_from_columns(dict(zip(names, table.T, strict=True)))
    return [replace(scan, sensor=Sensor.at((0, 0, 0)), unit="m")]
