"""A small stand-in for a scan, which a result keeps so that it can be shown."""

import numpy as np

from geoscale._tables import GOLDEN
from geoscale._types import Floats, Integers
from geoscale.features.described import Features
from geoscale.surface.surface import Surface

#: About a megabyte, so that a list of results does not keep whole scans alive.
_POINTS = 20_000
#: Where they are taken, as shares of all the samples.
_PLACES = (np.arange(_POINTS) + np.arange(_POINTS) * GOLDEN % 1) / _POINTS
#: The field in which a preview keeps its scan's noise.
_NOISE = "noise"


def preview(features: Features) -> Surface:
    """Some of the samples as a cloud, taken without the stripes that a stride leaves in a grid."""
    points, normals, *_ = features.space.original.samples
    kept = previewed(len(points))
    return preview_of(features.surface, points[kept], normals[kept], features.space.noise)


def previewed(count: int) -> Integers:
    """Which of so many points are kept."""
    return (_PLACES * count).astype(np.int64) if count > _POINTS else np.arange(count)


def preview_of(scan: Surface, points: Floats, normals: Floats, noise: float) -> Surface:
    return Surface(
        points,
        np.arange(len(points)),
        sensor=scan.sensor,
        given_normals=normals,
        name=scan.name,
        unit=scan.unit,
        up=scan.up,
        values={_NOISE: np.full(len(points), noise, np.float32)},
    )


def whole_noise(preview: Surface) -> float:
    """The noise of the scan that a preview stands for. Its own has the detail that it skips too."""
    return float(preview.values[_NOISE][0])
