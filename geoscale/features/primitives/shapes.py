"""Unbounded planes, cylinders and spheres: the distance to one, and fitting one."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.features.planes import Slab, refitted
from geoscale.surface.transforms import normalised

#: About how many points a cylinder or a sphere is fitted to.
_POINTS = 4000
#: The Gauss–Newton steps of that fit.
_STEPS = 3


class UnboundedShape(NamedTuple):
    """A plane if the radius is infinite, a sphere if the axis is zero, and otherwise a cylinder."""

    centre: Floats  #: any point of the plane or of the cylinder's axis
    axis: Floats  #: a plane's normal
    radius: float  #: negative if the normals face the centre

    @property
    def kind(self) -> str:
        if np.isinf(self.radius):
            return "plane"
        return "cylinder" if self.axis.any() else "sphere"

    def offsets(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's height (n,) over the shape, and the shape's normal (n, 3) under it."""
        arms = points - self.centre
        along = arms @ self.axis
        if np.isinf(self.radius):
            return along, np.broadcast_to(self.axis, points.shape)
        arms -= along[:, None] * self.axis
        normals = np.sign(self.radius) * normalised(arms)
        return np.vecdot(arms, normals) - self.radius, normals

    def fitted(self, points: Floats) -> "UnboundedShape":
        """The least-squares shape of some points that lie near this one."""
        if np.isinf(self.radius):
            rough = Slab(self.centre, self.axis, np.inf)
            plane = refitted(rough, points, self.offsets(points)[1], np.ones(len(points), bool))
            return UnboundedShape(plane.point, plane.normal, np.inf)
        points = points[:: 1 + len(points) // _POINTS]
        shape = self
        for _ in range(_STEPS):
            shape = shape._stepped(points)
        return shape

    def _stepped(self, points: Floats) -> "UnboundedShape":
        heights, normals = self.offsets(points)
        along = (points - self.centre) @ self.axis
        centre = self.centre + along.mean() * self.axis
        lever = along.std() or 1.0
        levers = (along - along.mean())[:, None] / lever
        # The columns shift the centre, tilt the axis and widen the shape.
        slopes = np.column_stack([normals, levers * normals, np.ones(len(points))])
        step = np.linalg.lstsq(slopes.T @ slopes, slopes.T @ heights, rcond=1e-10)[0]
        axis = normalised(self.axis + step[3:6] / lever) * self.axis.any()
        return UnboundedShape(centre + step[:3], axis, float(self.radius + step[6]))


def round_shapes(points: Floats, normals: Floats, least_spread: float) -> list[UnboundedShape]:
    """A cylinder and a sphere for each of some patches (m, k, 3), from p = c + r n.

    There are none for a patch whose normals' RMS distance from their mean is under `least_spread`.
    """
    least_faced = np.linalg.eigh(normals.mT @ normals)[1][:, :, 0]
    shapes = []
    for axes in (least_faced, np.zeros_like(least_faced)):
        across = normalised(normals - np.vecdot(normals, axes[:, None])[..., None] * axes[:, None])
        turns = across - across.mean(axis=1, keepdims=True)
        spreads = np.square(turns).sum(axis=2).mean(axis=1)
        arms = points - points.mean(axis=1, keepdims=True)
        for patch in np.flatnonzero(spreads > least_spread**2):
            radius = np.vecdot(arms[patch], turns[patch]).mean() / spreads[patch]
            centre = np.mean(points[patch] - radius * across[patch], axis=0)
            shapes.append(UnboundedShape(centre, axes[patch], float(radius)))
    return shapes
