"""A range image as disparity, height and angle (Gupta, Girshick, Arbeláez and Malik, 2014)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from geoscale._types import Floats
from geoscale.queries.pinhole import camera_of
from geoscale.scene.gravity.frame import frame_of
from geoscale.scene.gravity.inputs import SceneLike, normals_of, whole_surface
from geoscale.scene.layouts.levels import find_levels
from geoscale.scene.layouts.room import Layout
from geoscale.scene.layouts.scanned import scanned_room
from geoscale.scene.models import fitted_models
from geoscale.surface.transforms import apply, normalised


@dataclass(frozen=True, eq=False, repr=False)
class HHA:
    """Three values at each pixel, or at each point of a cloud or a group; NaN where there is none.

    `np.asarray` stacks them along a last axis. It is false if the scene shows no way up, and they
    are then only a guess.

    Attributes
    ----------
    disparity : (rows, cols) or (n,)
        1 ÷ depth, in the scan's units. Without a pinhole camera, 1 ÷ the range from the sensor.
    height : (rows, cols) or (n,)
        Above the floor or, if none is seen, above the lowest point.
    angle : (rows, cols) or (n,)
        Between the normal and up, in radians: 0 on the floor and π/2 on a wall.
    reason : str or None
    unit : str or None
        That of the depths and the heights.
    """

    disparity: Floats
    height: Floats
    angle: Floats
    reason: str | None = None
    unit: str | None = None

    def colors(self) -> NDArray[np.uint8]:
        """(..., 3) a picture: the first two up to their 99th percentile, and the angle up to π."""
        tops = [
            np.quantile(np.nan_to_num(each), 0.99) or 1 for each in (self.disparity, self.height)
        ]
        shares = np.nan_to_num(np.asarray(self) / np.array([*tops, np.pi])).clip(0, 1)
        return np.round(255 * shares).astype(np.uint8)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.asarray(np.stack([self.disparity, self.height, self.angle], axis=-1), dtype)

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<HHA: {self.reason or ' × '.join(map(str, self.height.shape))}>"


def hha(scene: SceneLike | Layout, *, camera: ArrayLike | None = None) -> HHA:
    """Disparity, height above the floor, and the normal's angle to up.

    Parameters
    ----------
    scene : a surface in any form, a group, a photograph, or the `Layout` of one
        Lengths are in its units. A photograph's unit is its median depth.
    camera : (3, 3), optional
        The intrinsics of a photograph or a depth file.

    Examples
    --------
    >>> import geoscale as gs
    >>> np.asarray(gs.scene.hha(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))).shape
    (120, 160, 3)
    """
    scanned = scene.shell.scanned if isinstance(scene, Layout) else scanned_room(scene, camera)
    columns = []
    levels = find_levels(scanned.in_metres(), fitted_models().level).levels.scaled(scanned.metre)
    for scan in scanned.scans:
        surface, eye = whole_surface(scan), scan.features.viewpoint
        transform = scanned.upright_from_scene @ scan.pose
        ranges = np.full(len(surface.points), np.nan)
        if (pinhole := camera_of(surface)) is not None:
            ranges = apply(pinhole.camera_from_mesh, surface.points)[:, 2]
        elif eye is not None and not eye.orthographic:
            ranges = np.linalg.norm(surface.points - eye.vector, axis=1)
        upward = normals_of(scan) @ normalised(transform[2, :3])
        heights = apply(transform, surface.points)[:, 2] - levels.bottom
        columns.append(
            [1 / np.where(ranges > 0, ranges, np.nan), heights, np.arccos(upward.clip(-1, 1))]
        )
    values, grid = np.hstack(columns), whole_surface(scanned.scans[0]).grid
    if len(scanned.scans) == 1 and grid is not None:
        values = np.where(grid >= 0, values[:, grid], np.nan)
    has_up = bool(scanned.axes) or (scanned.axes.faced[2] and levels.floor is not None)
    reason = None if has_up else frame_of(scanned.axes).reason
    return HHA(values[0], values[1], values[2], reason, scanned.unit)
