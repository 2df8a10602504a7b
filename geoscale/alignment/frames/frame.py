"""A range image from a pinhole camera, prepared for a search in the image."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from geoscale._compiled import kernel, lazy
from geoscale._types import Floats, Integers
from geoscale.alignment.frames.image import (
    JUMP,
    Image,
    disparity_error,
    normals_of,
    pooled_depths,
    smoothed,
)
from geoscale.alignment.frames.photograph import DIRECTIONS, edges_of, photograph_of
from geoscale.alignment.frames.supports import Support, supports_of
from geoscale.queries.camera import Camera
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply

Part = TypeVar("Part")

#: Pixels are pooled for as long as the smallest model stays this many across.
_ACROSS = 56
#: A plane is background if it is this many times as wide as a model.
_WIDER = 1.15


class DepthFrame:
    """Lengths are in the scan's units, and points in the camera's frame."""

    def __init__(self, scan: Surface, camera: Camera, least_width: float) -> None:
        """`least_width` is that of the smallest model."""
        self.scan = scan
        self.camera_from_scan = camera.camera_from_mesh
        self.points = apply(self.camera_from_scan, scan.points)
        self.typical_depth = float(np.median(self.points[:: 1 + len(self.points) // 2000, 2]))
        across = abs(camera.matrix[0, 0]) * least_width / self.typical_depth
        self.stride = int(np.clip(across / _ACROSS, 1, max(min(camera.shape) // (2 * _ACROSS), 1)))
        shape = camera.shape[0] // self.stride, camera.shape[1] // self.stride
        self.shape = shape
        self.matrix = camera.window(0, 0, shape, self.stride).matrix
        self.matrix[0, 1] = 0.0
        photo = photograph_of(scan)
        self.photo = None if photo is None else _pooled(photo, shape, self.stride)
        if self.matrix[1, 1] < 0:  # the rows run upward
            self.matrix[1] = (0, 0, shape[0] - 1) - self.matrix[1]
            self.photo = None if self.photo is None else self.photo[::-1].copy()
        (self.focal, _, cx), (_, fy, cy), _ = self.matrix.tolist()
        intrinsics = self.focal, fy, cx, cy
        depths = smoothed(pooled_depths(self.points, self.matrix, *shape), self.focal)
        edges: Integers = np.empty((0, 0, DIRECTIONS), np.uint8)
        if self.photo is not None and (found := edges_of(self.photo)).any():
            edges = found
        self._image = Image(intrinsics, depths, normals_of(depths, intrinsics), edges)
        self._disparity_error = disparity_error(depths)
        self._supports = supports_of(self._image, self._disparity_error)
        self._parts: dict[tuple[Any, ...], Any] = {}

    def cached(self, key: tuple[Any, ...], make: Callable[[], Part]) -> Part:
        if key not in self._parts:
            self._parts[key] = make()
        return self._parts[key]

    @lazy
    def places(self) -> Floats:
        return self.places_of(self.points)

    def places_of(self, points: Floats) -> Floats:
        """(n, 2) the rows and columns of some points."""
        fx, fy, cx, cy = self._image.intrinsics
        inverse = 1 / np.maximum(points[:, 2], 1e-9 * self.typical_depth)
        return np.array([fy * points[:, 1] * inverse + cy, fx * points[:, 0] * inverse + cx]).T

    def points_in(self, low: Floats, high: Floats, width: float) -> Integers:
        """The points between two (row, column) corners that are not on the background."""
        rows, cols = self.places.T
        low, high = np.maximum(low, 0), np.minimum(high, np.subtract(self._image.depths.shape, 1))
        found = np.flatnonzero((rows > low[0]) & (rows < high[0]))
        found = found[(cols[found] > low[1]) & (cols[found] < high[1])]
        return found[self.image(width).depths[*np.rint(self.places[found]).astype(int).T] > 0]

    def error(self, depth: Any) -> Any:
        """The sensor's deviation at some depths."""
        return self._disparity_error * depth**2

    def supports(self, width: float) -> list[Support]:
        """The planes that a model of some width cannot have."""
        return [each for each in self._supports if each.width > _WIDER * width]

    def image(self, width: float) -> Image:
        """With the `supports` as its background."""
        supports = self.supports(width)

        def make() -> Image:
            depths = self._image.depths.copy()
            for each in supports:
                depths.ravel()[each.pixels] *= -1
            return self._image._replace(depths=depths)

        return self.cached(("image", len(supports)), make)

    def things(self, width: float) -> tuple[Integers, Integers]:
        """For each pixel off the background, its connected piece; and each piece's pixels."""

        def make() -> tuple[Integers, Integers]:
            labels = _pieces(self.image(width).depths, self.focal)
            return labels, np.bincount(labels.ravel())

        return self.cached(("things", len(self.supports(width))), make)


@kernel
def _pooled(photo: Integers, shape: tuple[int, int], stride: int) -> Floats:
    result = np.zeros((*shape, 3), np.float32)
    for i in range(shape[0] * stride):
        for j in range(shape[1] * stride):
            for channel in range(3):
                result[i // stride, j // stride, channel] += photo[i, j, channel] / stride**2
    return result


@kernel
def _pieces(depths: Floats, focal: float) -> Integers:
    """Flood fill across all but jumps. The background and the holes get 0."""
    rows, cols = depths.shape
    labels, stack, count = np.zeros((rows, cols), np.int32), np.empty(depths.size, np.int64), 0
    for seed in range(depths.size):
        if depths.flat[seed] <= 0 or labels.flat[seed]:
            continue
        count += 1
        labels.flat[seed], stack[0], waiting = count, seed, 1
        while waiting:
            waiting -= 1
            i, j = divmod(stack[waiting], cols)
            for v, u in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                is_new = 0 <= v < rows and 0 <= u < cols and not labels[v, u]
                if is_new and abs(depths[v, u] - depths[i, j]) * focal < JUMP / 2 * depths[i, j]:
                    labels[v, u], stack[waiting] = count, v * cols + u
                    waiting += 1
    return labels
