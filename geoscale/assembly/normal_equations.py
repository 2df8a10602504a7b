"""One Gauss–Newton step for all the poses of a group.

Joint ICP and the relaxation of the pose graph both take this step. They differ only in the rows
that they sum: ICP's are heights over the nearest surface, which it finds again at every step, and
the relaxation's are the gaps between fixed points under a link's pose and under the group's.
"""

from collections.abc import Collection

import numpy as np
from scipy.sparse import coo_array, csc_array, diags_array
from scipy.sparse.linalg import spsolve

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.icp.step import GROWTH, HEIGHT, update
from geoscale.assembly.layout import Poses, balls
from geoscale.features.described import Features

#: Keeps the system regular where a scan has no contacts, against 1 for the weight of a point.
_LEAST_DAMPING = 1e-3


def height_rows(arms: Floats, normals: Floats) -> Floats:
    """(..., 7): how a turn, a shift and a growth raise the points at `arms` along their normals.

    These are the first rows of ICP's `moments`.
    """
    arms, normals = np.broadcast_arrays(arms, normals)
    return np.concatenate(
        [np.cross(arms, normals), normals, np.vecdot(arms, normals)[..., None]], -1
    )


def point_rows(arms: Floats) -> Floats:
    """(..., 3, 7): the same along each of the three axes."""
    return height_rows(arms[..., None, :], np.eye(3))


def pivot_and_lever(features: list[Features], poses: Poses) -> tuple[Floats, float]:
    """The point about which the scans of a group turn, and the length that makes turns shifts."""
    centres, radii = balls(features, poses)
    return centres.mean(axis=0), float(np.median(radii) + centres.std(axis=0).sum())


def fixed_among(poses: Poses, fixed: Collection[int]) -> Booleans:
    """Which poses stay put: the fixed ones, or else the first."""
    is_fixed = np.array([scan in fixed for scan in poses])
    is_fixed[0] |= not is_fixed.any()
    return is_fixed


def take_step(
    poses: Floats,
    is_fixed: Booleans,
    pairs: Integers,
    sums: Floats,
    damping: Floats,
    scale: bool,
    pivot: Floats,
    lever: float,
) -> None:
    """Move poses (n, 4, 4), in place, by the step that the `moments` of some pairs ask for.

    A pair's heights change with its source's motion less its target's.
    """
    if is_fixed.all():
        return
    count, free = len(poses), GROWTH + scale
    system = normal_matrix(count, pairs, sums[:, :free, :free])
    system = (system + diags_array(damping.repeat(free) + _LEAST_DAMPING)).tocsc()
    signed = np.kron([1, -1], sums[:, :free, HEIGHT])
    pulls = np.bincount(_places(pairs, free).ravel(), signed.ravel(), count * free)
    unknown = np.flatnonzero(~is_fixed.repeat(free))
    motions = np.zeros((len(unknown) // free, GROWTH + 1))
    motions[:, :free] = spsolve(system[unknown][:, unknown], pulls[unknown]).reshape(-1, free)
    for place, motion in zip(np.flatnonzero(~is_fixed), motions, strict=True):
        turn, growth = motion[:3] / lever, 1 + motion[GROWTH] / lever
        update(poses[place], tuple(turn), tuple(motion[3:6]), growth, tuple(pivot))


def normal_matrix(count: int, pairs: Integers, blocks: Floats) -> csc_array:
    """Of `count` poses, from each pair's block for its source's motion less its target's."""
    free = blocks.shape[1]
    places = _places(pairs, free)
    signed = np.kron([[[1, -1], [-1, 1]]], blocks)
    rows, cols = np.broadcast_arrays(places[:, :, None], places[:, None, :])
    entries = signed.ravel(), (rows.ravel(), cols.ravel())
    return coo_array(entries, shape=(count * free,) * 2).tocsc()


def _places(pairs: Integers, free: int) -> Integers:
    """(k, 2 free): the unknowns of each pair's source, and then of its target."""
    return np.hstack([free * side[:, None] + np.arange(free) for side in pairs])
