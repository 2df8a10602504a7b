"""Robust point-to-plane ICP, for one pose or for thousands."""

import numpy as np

from geoscale._compiled import inner, kernel, spread
from geoscale._types import Floats, Vector
from geoscale.matching.skin import Probes, Skin, contact, placed
from geoscale.surface.vectors import add, add_times, cross, dot, move, norm, row, sub, times

#: Holds a motion that the shape leaves free, relative to the stiffness of a fixed one.
DAMPING = 1e-4
#: The rows of `moments`: three of rotation, three of translation, then these.
GROWTH, HEIGHT = 6, 7


def settle(
    poses: Floats,
    probes: Probes,
    skin: Skin,
    reaches: Floats,
    scales: tuple[float, float] | None = None,
    damping: float = DAMPING,
) -> Floats:
    """Improve poses (n, 4, 4) that lay the probes on the skin, by one step for each reach.

    A step minimises Tukey's loss of the heights above the skin, which ignores those beyond its
    reach. Reaches that shrink pull a pose in from afar, and then fit only what really overlaps.
    If the least and the greatest of `scales` are given, a pose's scale changes between them.
    """
    settled, centre = poses.copy(), probes.points.mean(axis=0)
    radius = float(np.sqrt(np.square(probes.points - centre).sum(axis=1).mean())) or 1.0
    arguments = probes, skin, reaches, scales or (0.0, 0.0), damping, tuple(centre), radius
    spread(_settle, len(poses), settled, *arguments, grain=1)
    return settled


@kernel
def _settle(
    start: int,
    stop: int,
    poses: Floats,
    probes: Probes,
    skin: Skin,
    reaches: Floats,
    scales: tuple[float, float],
    damping: float,
    centre: Vector,
    radius: float,
) -> None:
    system, freedoms = np.empty((8, 8)), GROWTH + (scales[1] > 0)
    for index in range(start, stop):
        pose = poses[index]
        for reach in reaches:
            pivot, scale = move(pose, centre), norm(row(pose, 0))
            total = moments(pose, probes, skin, reach, pivot, scale * radius, system)
            if total < 3.0:
                break
            _solve(system, freedoms, damping * total)
            step, growth = system[:, HEIGHT], 1.0
            if freedoms > GROWTH:
                growth = min(max(scale + step[GROWTH] / radius, scales[0]), scales[1]) / scale
            turn = times((step[0], step[1], step[2]), 1.0 / (scale * radius))
            update(pose, turn, (step[3], step[4], step[5]), growth, pivot)


@inner
def moments(
    pose: Floats,
    probes: Probes,
    skin: Skin,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
) -> float:
    """Fill Σ w t tᵀ for t = (a × n, n, a · n, −height) and arms a in levers, and return Σ w."""
    for i in range(8):
        for k in range(8):
            sums[i, k] = 0.0
    total, shrink = 0.0, 1.0 / norm(row(pose, 0))
    for index in range(len(probes.points)):
        point, normal = placed(pose, shrink, probes, index)
        sample, height, up = contact(skin, point, normal)
        if sample >= 0 and abs(height) < reach:
            weight, arm = (1.0 - (height / reach) ** 2) ** 2, times(sub(point, pivot), 1.0 / lever)
            terms = cross(arm, up) + up + (dot(arm, up), -height)
            for i in range(8):
                for k in range(8):
                    sums[i, k] += weight * terms[i] * terms[k]
            total += weight
    return total


@inner
def _solve(system: Floats, freedoms: int, damping: float) -> None:
    """Gauss–Jordan on the first rows, which are positive definite; the answer comes last."""
    for i in range(freedoms):
        system[i, i] += damping
    for i in range(freedoms):
        for k in range(HEIGHT, i - 1, -1):
            system[i, k] /= system[i, i]
        for other in range(freedoms):
            if other != i:
                for k in range(HEIGHT, i - 1, -1):
                    system[other, k] -= system[other, i] * system[i, k]


@inner
def _turned(vector: Vector, turn: Vector) -> Vector:
    """Rotate by Cayley's formula, which is exactly rigid and, for small turns, exact."""
    once = cross(turn, vector)
    return add_times(vector, add_times(once, cross(turn, once), 0.5), 4.0 / (4.0 + dot(turn, turn)))


@inner
def update(pose: Floats, turn: Vector, shift: Vector, growth: float, pivot: Vector) -> None:
    """Follow a pose, in place, by a turn and a growth about `pivot`, and a shift."""
    for k in range(4):
        column = pose[0, k], pose[1, k], pose[2, k]
        column = times(_turned(column if k < 3 else sub(column, pivot), turn), growth)
        pose[0, k], pose[1, k], pose[2, k] = column if k < 3 else add(add(column, shift), pivot)
