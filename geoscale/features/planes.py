"""The large planes of a surface, and the directions that its normals crowd around."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyev

from geoscale._compiled import as_index, kernel
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.surface.nearest import even_points
from geoscale.surface.samples import Samples
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import ZERO, add, add_times, dot, put, row, sub

#: The cosine within which a part of a plane faces its way: 25° for the cells that it is fitted to,
#: and 45° for noisier samples and those along its creases.
_FLAT, _FACING = 0.9, 0.7
#: Planes are started from this many cells, and compared on this many.
_SEEDS, _VOTERS = 96, 1500
_REFITS = 3
#: The sharpness of the kernel exp(κ (cos − 1)) that normals are counted with: about 12° wide.
_SHARPNESS = 23.0
#: A direction is dominant if this share of the normals is within 10° of it, and they are this many
#: times as dense there as just outside.
_LEAST_SHARE, _PROMINENCE = 0.012, 2.5


class Plane(NamedTuple):
    point: Floats
    normal: Floats
    thickness: float  #: on either side

    def holds(self, points: Floats, normals: Floats, facing: float = _FACING) -> Booleans:
        heights = points @ self.normal - self.point @ self.normal
        return (np.abs(heights) < self.thickness) & (normals @ self.normal > facing)


class Planes(NamedTuple):
    planes: list[Plane]  #: about in order of area, the largest first
    labels: Integers  #: each cell's plane, or −1


def find_planes(cells: Samples, thickness: float, least_share: float, most: int) -> Planes:
    """Take the plane that holds the most area, set its cells aside, and so on."""
    points, normals = cells.points - cells.points[0], cells.normals
    seeds, voters = (even_points(cells, count).indices for count in (_SEEDS, _VOTERS))
    columns = np.ascontiguousarray(np.vstack([points.T, normals.T]), float)
    held = _held(points[seeds], normals[seeds], thickness, _FLAT, columns.take(voters, axis=1))
    # Votes are counted eight to a byte.
    votes, planes = np.packbits(held, axis=1), list[Plane]()
    labels, free = np.full(len(points), -1), np.ones(len(points), bool)
    while len(planes) < most:
        counts = np.bitwise_count(votes).sum(axis=1)
        best = counts.argmax()
        if counts[best] < least_share * _VOTERS:
            break
        rough = Plane(points[seeds[best]], normals[seeds[best]], thickness)
        plane = refitted(rough, points, normals, free)
        taken = _held(plane.point[None], plane.normal[None], thickness, _FACING, columns)[0] & free
        labels[taken] = len(planes)
        free ^= taken
        planes.append(plane._replace(point=plane.point + cells.points[0]))
        votes &= np.packbits(free[voters]) & ~votes[best]
    return Planes(planes, labels)


def _held(
    points: Floats, normals: Floats, thickness: float, facing: float, columns: Floats
) -> Booleans:
    """(k, n): `Plane.holds` for k planes, and the columns (6, n) of cells' points and normals."""
    held = np.empty((len(points), columns.shape[1]), bool)
    planes = np.column_stack([normals, np.vecdot(points, normals)])
    _fill_held(np.ascontiguousarray(planes), float(thickness), facing, columns, held)
    return held


@kernel
def _fill_held(
    planes: Floats, thickness: float, facing: float, columns: Floats, held: Booleans
) -> None:
    for plane in range(len(planes)):
        normal, offset = row(planes, plane), planes[plane, 3]
        for each in range(columns.shape[1]):
            height = dot(normal, (columns[0, each], columns[1, each], columns[2, each])) - offset
            cosine = dot(normal, (columns[3, each], columns[4, each], columns[5, each]))
            held[plane, each] = (abs(height) < thickness) & (cosine > facing)


def refitted(plane: Plane, points: Floats, normals: Floats, free: Booleans) -> Plane:
    """The least-squares plane of the free points that a rough one holds."""
    points, normals = np.ascontiguousarray(points, float), np.ascontiguousarray(normals, float)
    sums = np.empty((4, 3))
    for _ in range(_REFITS):
        rough = tuple(plane.point.tolist()), tuple(plane.normal.tolist()), float(plane.thickness)
        count = _sum_held(*rough, points, normals, free, sums)
        if count < 3:
            break
        centre = plane.point + sums[3] / count
        normal = dsyev(sums[:3] - sums[3, :, None] * (sums[3] / count))[1][:, 0]
        cosine = float(normal @ plane.normal)
        if abs(cosine) < _FLAT:  # the cells lie along a line
            break
        plane = Plane(centre, normal if cosine > 0 else -normal, plane.thickness)
    return plane


@kernel
def _sum_held(
    point: Vector,
    normal: Vector,
    thickness: float,
    points: Floats,
    normals: Floats,
    free: Booleans,
    sums: Floats,
) -> int:
    """Count the free points that a plane holds, and fill Σ a aᵀ and Σ a for their arms a."""
    count, x, y, z, total = 0, ZERO, ZERO, ZERO, ZERO
    for each in range(len(points)):
        arm = sub(row(points, as_index(each)), point)
        is_near = abs(dot(arm, normal)) < thickness
        if free[each] & is_near & (dot(row(normals, each), normal) > _FLAT):
            count, total = count + 1, add(total, arm)
            x, y, z = (
                add_times(x, arm, arm[0]),
                add_times(y, arm, arm[1]),
                add_times(z, arm, arm[2]),
            )
    for place, vector in enumerate((x, y, z, total)):
        put(sums, place, vector)
    return count


def normal_density(normals: Floats, among: Floats) -> Floats:
    """For each of some normals, about the share of others that are within 17° of it."""
    shares, columns = np.empty(len(normals)), np.ascontiguousarray(among.T, np.float32)
    _densities(np.ascontiguousarray(normals, np.float32), columns, shares)
    return shares


@kernel
def _densities(normals: Floats, among: Floats, shares: Floats) -> None:
    for here in range(len(normals)):
        normal, total = row(normals, here), np.float32(0.0)
        for other in range(among.shape[1]):
            cosine = dot(normal, (among[0, other], among[1, other], among[2, other]))
            # exp(x) as the 32nd power of a series for exp(x/32), which vectorises.
            x = max(cosine - np.float32(1), np.float32(-1)) * np.float32(_SHARPNESS / 32)
            series = np.float32(1) + x * (
                np.float32(1) + x * (np.float32(1 / 2) + x * np.float32(1 / 6))
            )
            for _ in range(5):
                series *= series
            total += series
        shares[here] = total / among.shape[1]


def dominant_directions(normals: Floats, most: int) -> Floats:
    """(k, 3) the directions that evenly spread normals crowd around, the commonest first."""
    normals = normals.astype(np.float32)
    modes, columns = normals[:: max(1, len(normals) // 60)], normals.T.copy()
    for sharpness in (_SHARPNESS, _SHARPNESS, 3 * _SHARPNESS, 3 * _SHARPNESS, 3 * _SHARPNESS):
        # Weights are kept above e⁻⁴⁰, since arithmetic on far smaller ones is slow.
        powers = np.maximum((sharpness * modes) @ columns - sharpness, -40)
        modes = normalised(np.exp(powers, out=powers) @ normals)
    cosines, modes = modes @ columns, normalised(modes.astype(float))
    within = [np.count_nonzero(cosines > math.cos(math.radians(a)), axis=1) for a in (10, 15, 30)]
    # The ring from 15° to 30° has 6.6 times the solid angle of the cap.
    shares, around = within[0] / len(normals), (within[2] - within[1]) / len(normals)
    prominent = shares > np.maximum(_LEAST_SHARE, _PROMINENCE * around / 6.6)
    order = np.argsort(-shares, kind="stable")
    left, chosen = modes[order[prominent[order]]], list[Floats]()
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[left @ left[0] < _FLAT]
    return np.array(chosen).reshape(-1, 3)
