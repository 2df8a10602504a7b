"""The classes of a frame's cells, from its photograph."""

import logging
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.queries.pinhole import camera_of
from geoscale.scene.gravity.inputs import whole_surface
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.semantics.cues import pixel_points
from geoscale.scene.semantics.pixels import Classes, classes_in
from geoscale.scene.semantics.scores import NAMES

_log = logging.getLogger(__name__)

#: Colours whose standard deviation is less than this, of 255, are a paint and no photograph.
_PLAIN = 2.0


def classes_of_frame(
    scanned: ScannedRoom, photo: NDArray[np.uint8] | None, backbone: AnyPath | None
) -> Classes | None:
    """From a photograph, or else from the frame's colours. None without the `normals` extra."""
    photo = _own_photo(scanned) if photo is None else photo
    if photo is None or photo.std(axis=(0, 1)).max() < _PLAIN:
        return None
    if not (find_spec("torch") and find_spec("transformers")):
        _log.warning("the photograph is not used; pip install 'geoscale[normals]' lets it be")
        return None
    try:
        return classes_in(photo, scanned, backbone)
    except InputError as error:
        if backbone is not None or error.__cause__ is None:
            raise
        _log.warning("the photograph is not used: %s", error)
        return None


def with_classes(scanned: ScannedRoom, chances: NDArray[np.float32]) -> ScannedRoom:
    """Each cell has the `chances` (rows, cols, 14) of the pixel that is nearest to it."""
    points = pixel_points(scanned, chances.shape[:2])
    is_measured = np.isfinite(points[..., 0])
    own = chances[is_measured][KDTree(points[is_measured]).query(scanned.cells.points)[1]]
    return replace(scanned, chances=dict(zip(NAMES[1:], own.T[1:].astype(float), strict=True)))


def _own_photo(scanned: ScannedRoom) -> NDArray[np.uint8] | None:
    """A depth camera's colours. A pixel without depth takes the nearest one's."""
    frame = whole_surface(scanned.scans[0])
    if len(scanned.scans) > 1 or frame.colors is None or camera_of(frame) is None:
        return None
    assert frame.grid is not None
    nearest = distance_transform_edt(frame.grid < 0, return_distances=False, return_indices=True)
    colors = frame.colors[frame.grid[tuple(nearest)], :3]
    return (colors // (np.iinfo(colors.dtype).max // 255)).astype(np.uint8)
