"""Which side of a scan without a sensor is its outside, where it shows the ground.

Rolling ground has the same shape from above and from below, so its shape cannot tell.
"""

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.features.described import describe
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.graph.samples import Samples
from geoscale.surface.surface import Surface

#: The number of points on which a scan is tested.
_POINTS = 4000
#: Fewer points than this tell nothing.
_FEWEST = 100
#: The cosine of the steepest slope that counts as ground: 60°.
_STEEPEST = 0.5
#: The least share of the area that is such ground, in a scan that shows nothing else.
_MOSTLY = 0.88
#: The width of the columns in which the lowest surface is sought, in widths of a sample.
_COLUMN = 2.0
#: A sample overhangs if it is this many column widths above the lowest in its column.
_OVERHANG = 3.0
#: A cloud is in a camera's frame if its inferred viewpoint is within this share of its range of
#: the origin.
_AT_ORIGIN = 0.35


def up_of(scan: Surface) -> Floats:
    return np.array([0.0, 0.0, 1.0]) if scan.up is None else scan.up


def is_terrain(scan: Surface) -> bool:
    """Whether a scan is one layer of ground, which looks the same as if it was seen from above."""
    if len(scan.points) < _FEWEST and scan.faces is None:
        return False
    sparse = _sparse(scan)
    samples = sparse.samples
    if not samples.areas.any():
        return False
    share = np.average(_is_ground(samples, up_of(scan)), weights=samples.areas)
    return bool(share > _MOSTLY) and (scan.up is not None or not _faces_origin(sparse))


def ground_faces_down(samples: Samples, up: Floats) -> bool:
    return bool((samples.areas * (samples.normals @ up))[_is_ground(samples, up)].sum() < 0)


def _sparse(scan: Surface) -> Surface:
    points = scan.points if scan.faces is None else scan.samples.points
    chosen = np.random.default_rng(0).choice(len(points), min(len(points), _POINTS), replace=False)
    return Surface.from_points(points[chosen])


def _is_ground(samples: Samples, up: Floats) -> Booleans:
    """Which samples are about level, with nothing far below them."""
    local = (samples.points - samples.points[0]) @ tangent_frames(up).T
    width = _COLUMN * np.sqrt(samples.areas.mean())
    columns = distinct(np.floor(local / width) * (1, 1, 0))[1]
    lowest = np.full(columns.max() + 1, np.inf)
    np.minimum.at(lowest, columns, local[:, 2])
    is_lowest = local[:, 2] - lowest[columns] < _OVERHANG * width
    return is_lowest & (np.abs(samples.normals @ up) > _STEEPEST)


def _faces_origin(cloud: Surface) -> bool:
    """Whether a camera at the origin saw it, whose z points forward and not up."""
    centre = cloud.points.mean(axis=0)
    if centre[2] < np.linalg.norm(centre[:2]):
        return False
    features = describe(cloud)
    eyes = [each.vector for each in (features.viewpoint, features.inside_out.viewpoint) if each]
    return any(np.linalg.norm(eye) < _AT_ORIGIN * np.linalg.norm(centre) for eye in eyes)
