"""Robust point-to-plane ICP, for one pose or for thousands."""

import numpy as np

from geoscale._compiled import inner, kernel, spread
from geoscale._types import Floats, Vector
from geoscale.matching.skin import Probes, Skin, contact
from geoscale.surface.vectors import (
    add,
    add_times,
    cross,
    dot,
    move,
    rotate,
    row,
    sub,
    times,
)

#: Holds a motion that the shape leaves free, relative to the stiffness of a fixed one.
_DAMPING = 1e-4


def settle(poses: Floats, probes: Probes, skin: Skin, reaches: Floats) -> Floats:
    """Improve poses (n, 4, 4) that lay the probes on the skin, by one step for each reach.

    A step minimises Tukey's loss of the heights above the skin, which ignores those beyond its
    reach. Reaches that shrink pull a pose in from afar, and then fit only what really overlaps.
    """
    settled = poses.copy()
    centre = probes.points.mean(axis=0)
    lever = float(np.sqrt(np.square(probes.points - centre).sum(axis=1).mean())) or 1.0
    spread(_settle, len(poses), settled, probes, skin, reaches, tuple(centre), lever, grain=1)
    return settled


@kernel
def _settle(
    start: int,
    stop: int,
    poses: Floats,
    probes: Probes,
    skin: Skin,
    reaches: Floats,
    centre: Vector,
    lever: float,
) -> None:
    system = np.empty((6, 7))
    for index in range(start, stop):
        pose = poses[index]
        for reach in reaches:
            pivot = move(pose, centre)
            if _normal_equations(pose, probes, skin, reach, pivot, lever, system) < 3.0:
                break
            _solve(system)
            turn = times((system[0, 6], system[1, 6], system[2, 6]), 1.0 / lever)
            _update(pose, turn, (system[3, 6], system[4, 6], system[5, 6]), pivot)


@inner
def _normal_equations(
    pose: Floats,
    probes: Probes,
    skin: Skin,
    reach: float,
    pivot: Vector,
    lever: float,
    system: Floats,
) -> float:
    """Fill [Σ w j jᵀ | −Σ w j h] for heights h and j = (arm × n, n), and return Σ w."""
    for i in range(6):
        for k in range(7):
            system[i, k] = 0.0
    total = 0.0
    for index in range(len(probes.points)):
        point, normal = (
            move(pose, row(probes.points, index)),
            rotate(pose, row(probes.normals, index)),
        )
        sample, height, up = contact(skin, point, normal)
        if sample >= 0 and abs(height) < reach:
            weight = (1.0 - (height / reach) ** 2) ** 2
            terms = cross(times(sub(point, pivot), 1.0 / lever), up) + up + (-height,)
            for i in range(6):
                for k in range(7):
                    system[i, k] += weight * terms[i] * terms[k]
            total += weight
    for i in range(6):
        system[i, i] += _DAMPING * total
    return total


@inner
def _solve(system: Floats) -> None:
    """Gauss–Jordan on a positive definite system; the last column becomes the solution."""
    for i in range(6):
        for k in range(6, i - 1, -1):
            system[i, k] /= system[i, i]
        for other in range(6):
            if other != i:
                for k in range(6, i - 1, -1):
                    system[other, k] -= system[other, i] * system[i, k]


@inner
def _turned(vector: Vector, turn: Vector) -> Vector:
    """Rotate by Cayley's formula, which is exactly rigid and, for small turns, exact."""
    once = cross(turn, vector)
    return add_times(vector, add_times(once, cross(turn, once), 0.5), 4.0 / (4.0 + dot(turn, turn)))


@inner
def _update(pose: Floats, turn: Vector, shift: Vector, pivot: Vector) -> None:
    for k in range(4):
        column = pose[0, k], pose[1, k], pose[2, k]
        if k < 3:
            column = _turned(column, turn)
        else:
            column = add(add(_turned(sub(column, pivot), turn), shift), pivot)
        pose[0, k], pose[1, k], pose[2, k] = column
