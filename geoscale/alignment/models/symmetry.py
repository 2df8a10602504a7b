"""The mirror, n-fold and continuous symmetries of a model."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.alignment.models.self_poses import about, fitted_closely, near_symmetries, self_poses
from geoscale.alignment.models.whole import Whole
from geoscale.errors import InputError
from geoscale.features.described import Matchable, describe
from geoscale.surface.graph.mesh import faceting
from geoscale.surface.transforms import apply, normalised

#: By default a point may be off by this share of the width...
_TOLERANCE = 0.002
#: ...or by this many times the noise.
_PER_NOISE = 6.0
#: A transform is tried on so many points in turn.
_POINTS = 200, 12_000
#: This share of them may be off, as strays.
_STRAYS = 0.0003
#: Turns by these angles, in radians, are the symmetries of no n-fold axis.
_ODD_ANGLES = 1.0, 2.4, 0.13
#: Axes, and rotations, that are within this many radians (0.6°) are the same, whatever the
#: tolerance.
_SAME_ANGLE = 0.01
#: A near symmetry that is within this many radians (3°) of an exact one is that one.
_NEAR_ANGLE = 0.05
#: The most transforms in a group: a gear with 250 teeth has as many, counting its mirrors.
_MOST = 1000


class Axis(NamedTuple):
    """An axis of symmetry, which passes through the model's centre."""

    direction: Floats  #: (3,), a unit vector
    order: float  #: n for an n-fold axis, and `math.inf` for one about which any turn will do


@dataclass(frozen=True, eq=False, repr=False)
class Symmetry:
    """True if the model has any symmetry. All is in the model's frame and units.

    Attributes
    ----------
    centre : (3,)
        The point that all axes and mirrors pass through.
    transforms : (k, 4, 4)
        The rigid motions that leave the model as it is, the identity first. Turns about a
        continuous axis are left out, since any of them may follow each.
    axes : tuple of Axis
        Each with a `direction` and an `order`, the highest order first. A ball has three
        continuous ones.
    mirrors : (m, 3)
        The normals of the mirror planes. Of the planes through a continuous axis, one is given.
    """

    centre: Floats
    transforms: Floats
    axes: tuple[Axis, ...]
    mirrors: Floats

    def __bool__(self) -> bool:
        return len(self.transforms) > 1 or bool(self.axes) or len(self.mirrors) > 0

    @property
    def continuous(self) -> Floats:
        """(c, 3) the directions of the axes about which any turn will do."""
        return np.reshape([each.direction for each in self.axes if each.order == math.inf], (-1, 3))

    def resized(self, factor: float) -> "Symmetry":
        """The same for the model times a factor."""
        transforms = self.transforms.copy()
        transforms[:, :3, 3] *= factor
        return replace(self, centre=self.centre * factor, transforms=transforms)

    def __repr__(self) -> str:
        names = ["continuous" if order == math.inf else f"{order}-fold" for _, order in self.axes]
        parts = [f"{names.count(name)} {name}" for name in dict.fromkeys(names)]
        parts += [f"{len(self.mirrors)} mirror"] * (len(self.mirrors) > 0)
        if not parts:
            return f"<Symmetry: {len(self.transforms)} poses>" if self else "<Symmetry: none>"
        return f"<Symmetry: {', '.join(parts)}>"


def no_symmetry() -> Symmetry:
    return Symmetry(np.zeros(3), np.eye(4)[None], (), np.empty((0, 3)))


def symmetry(model: Matchable, *, tolerance: float | None = None) -> Symmetry:
    """Find the mirror planes of a whole model, and its n-fold and continuous axes.

    Parameters
    ----------
    model : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
        A mesh, or a cloud of all its sides.
    tolerance : float, optional
        How far, in the model's units, a point may land from the surface. By default it is 0.2 %
        of the model's width, or what its noise or the facets of its curved faces call for.

    Returns
    -------
    Symmetry
        False if there is none. One small hole is enough to break a symmetry.

    Examples
    --------
    >>> import trimesh
    >>> symmetry(trimesh.creation.box((1, 1, 3)))
    <Symmetry: 1 4-fold, 4 2-fold, 5 mirror>
    >>> symmetry(trimesh.creation.cone(1, 2)).axes[0].order
    inf
    """
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance}")
    whole = Whole.of(describe(model))
    test = _Test(whole, tolerance or _default_tolerance(whole))
    motions = [self_poses(whole, mirrored=mirrored) for mirrored in (False, True)]
    return _generated(test, np.concatenate(motions))


def with_exact_symmetries(model: Whole, motions: Floats) -> Symmetry:
    """The group of those rigid motions (k, 4, 4) that are exact, with the others as transforms."""
    if not len(motions):
        return Symmetry(model.centre, np.eye(4)[None], (), np.empty((0, 3)))
    exact = model.features.cached(
        ("exact symmetries",),
        lambda: _generated(_Test(model, _default_tolerance(model)), near_symmetries(model)),
    )
    if len(exact.continuous):
        # What matters is then where a motion takes the axis.
        images = motions[:, :3, :3] @ exact.continuous[0]
        known = (images @ (exact.transforms[:, :3, :3] @ exact.continuous[0]).T).max(axis=1)
        is_new = (known < np.cos(_NEAR_ANGLE)) & (len(exact.continuous) == 1)
    else:
        is_new = np.array(
            [
                not _is_among(each[:3, :3], exact.transforms[:, :3, :3], _NEAR_ANGLE)
                for each in motions
            ]
        )
    transforms = np.concatenate([exact.transforms, motions[is_new]])
    return Symmetry(model.centre, transforms, exact.axes, np.empty((0, 3)))


def _default_tolerance(model: Whole) -> float:
    surface = model.surface
    if surface.faces is None:
        return max(
            _TOLERANCE * model.width, _PER_NOISE * model.space.noise, model.space.spacing / 2
        )
    # The middle of a facet lies this far inside the curve that it stands for.
    angle, facet = faceting(surface.points, surface.faces)
    return _TOLERANCE * model.width + model.factor * angle * facet / 4


class _Test(NamedTuple):
    model: Whole
    tolerance: float

    @property
    def angle(self) -> float:
        """Rotations that differ by less cannot be told apart."""
        return max(_SAME_ANGLE, self.tolerance / self.model.radius)

    def passes(self, linear: Floats) -> bool:
        """Whether a rotation or a reflection about the centre leaves the model as it is."""
        pose = about(self.model.centre, linear[None])[0]
        for count in _POINTS:
            points = apply(pose, self.model.features.original_points(count).points)
            off = self.model.distances(points, 2 * self.tolerance) > self.tolerance
            if np.count_nonzero(off) > _STRAYS * count + 1:
                return False
        return True


def _generated(test: _Test, motions: Floats) -> Symmetry:
    """The group that is generated by those of some motions that pass the test."""
    centre = test.model.centre
    group: Floats = np.eye(3)[None]
    for linear in motions[:, :3, :3]:
        if _is_among(linear, group, test.angle) or not test.passes(linear):
            continue
        axis = _rotation_vector(linear)
        if np.linalg.norm(axis) > test.angle and _is_continuous(test, normalised(axis)):
            return _of_revolution(test, normalised(axis))
        group = _closed(test, group, linear)
    signs, traces = np.linalg.det(group), np.trace(group, axis1=1, axis2=2)
    mirrors = [_rotation_vector(each) for each in group[(signs < 0) & (traces > 1 - test.angle**2)]]
    rotations = group[signs > 0]
    return Symmetry(
        centre,
        about(centre, rotations),
        _axes_of(rotations, test.angle),
        _signed(np.reshape(mirrors, (-1, 3))),
    )


def _axes_of(rotations: Floats, angle: float) -> tuple[Axis, ...]:
    """An n-fold axis is that of n − 1 of a group's rotations (k, 3, 3), whose first is none."""
    left, axes = _signed(Rotation.from_matrix(rotations).as_rotvec()[1:]), []
    while len(left):
        is_same = np.abs(left @ left[0]) > np.cos(2 * angle)
        axes.append(Axis(left[0], int(np.count_nonzero(is_same)) + 1))
        left = left[~is_same]
    return tuple(sorted(axes, key=lambda each: -each.order))


def _rotation_vector(linear: Floats) -> Floats:
    """A reflection is half a turn about the mirror's normal, times −1."""
    return Rotation.from_matrix(linear * np.sign(np.linalg.det(linear))).as_rotvec()


def _signed(directions: Floats) -> Floats:
    """Unit vectors whose largest coordinate is positive."""
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], 1)
    return normalised(directions * np.sign(largest)) + 0.0


def _is_among(linear: Floats, group: Floats, angle: float) -> bool:
    return bool(np.einsum("ij,nij->n", linear, group).max() > 3 - angle**2)


def _closed(test: _Test, group: Floats, new: Floats) -> Floats:
    """The least group that holds a group and one more member: a union of its cosets."""
    generators, members, waiting = np.concatenate([group[1:], new[None]]), group, [new]
    while waiting and len(members) < _MOST:
        if not _is_among(linear := waiting.pop(0), members, test.angle):
            # Each product is fitted again, or its errors would add up.
            linear = fitted_closely(test.model, about(test.model.centre, linear[None]))[0, :3, :3]
        if not _is_among(linear, members, test.angle):
            members = np.concatenate([members, group @ linear])
            waiting += list(linear @ generators)
    return members


def _is_continuous(test: _Test, axis: Floats) -> bool:
    turns = Rotation.from_rotvec(np.outer(_ODD_ANGLES, axis)).as_matrix()
    return all(map(test.passes, turns))


def _of_revolution(test: _Test, axis: Floats) -> Symmetry:
    """A surface of revolution may also be the same at both ends, or be a ball."""
    centre = test.model.centre
    axis, side, _ = _signed(np.linalg.svd(axis[None])[2])
    if _is_continuous(test, side):
        balls = tuple(Axis(each, math.inf) for each in np.eye(3))
        return Symmetry(centre, np.eye(4)[None], balls, np.eye(3))
    flip = 2 * np.outer(side, side) - np.eye(3)
    if test.passes(flip):
        transforms = about(centre, np.array([np.eye(3), flip]))
        return Symmetry(
            centre, transforms, (Axis(axis, math.inf), Axis(side, 2)), np.array([side, axis])
        )
    return Symmetry(centre, np.eye(4)[None], (Axis(axis, math.inf),), side[None])
