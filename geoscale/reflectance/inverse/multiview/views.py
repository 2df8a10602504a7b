"""A posed photograph of a mesh, cropped to it and shrunk."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import binary_erosion, maximum_filter, minimum_filter

from geoscale._images import image_of
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.photos import linear
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import SeenPoints, Tracer

#: Neighbouring pixels whose distances differ by more than this many pixels lie across a jump.
_JUMP = 10.0


class CroppedPhoto(NamedTuple):
    camera: Camera
    hits: SeenPoints
    values: Floats  #: (rows, cols, 3) linear; NaN on outlines, where pixels are mixed
    clipped: Booleans  #: (rows, cols, 3)
    distances: Floats  #: (rows, cols) from the camera; zero off the mesh

    @property
    def pixel_size(self) -> float:
        """On the mesh, in its units."""
        return float(np.median(self.distances[self.hits.mask]) / abs(self.camera.matrix[0, 0]))


def view_of(tracer: Tracer, image: ArrayLike, camera: Camera, most: int) -> CroppedPhoto:
    """With at most `most` pixels along its longer side."""
    places = camera.project(tracer.mesh.points)
    low = np.maximum(np.floor(places.min(axis=0)) - 1, 0).astype(int)
    high = np.minimum(np.ceil(places.max(axis=0)) + 2, camera.shape).astype(int)
    step = max(int(np.ceil((high - low).max() / most)), 1)
    rows, cols = np.maximum(high - low, 0) // step
    camera = camera.window(low[0], low[1], (rows, cols), step)
    if min(rows, cols) < 3 or not (hits := tracer.look(camera)).mask.any():
        raise InputError("its camera does not see the mesh; is the pose inverted?")
    values, clipped = (
        each[low[0] :, low[1] :][: rows * step, : cols * step].reshape(rows, step, cols, step, 3)
        for each in linear(image)
    )
    distances = image_of(hits.mask, np.linalg.norm(hits.points - camera.position, axis=1))
    view = CroppedPhoto(
        camera, hits, values.mean(axis=(1, 3)), np.asarray(clipped.any(axis=(1, 3))), distances
    )
    spans = maximum_filter(distances, 3) - minimum_filter(distances, 3)
    view.values[~binary_erosion(hits.mask) | (spans > _JUMP * view.pixel_size)] = np.nan
    return view
