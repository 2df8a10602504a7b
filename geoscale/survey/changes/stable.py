"""The ground that stayed: the pose that rests on it alone, and the error that is left there.

ICP shares a small movement out: a wall that moved by 2 cm seems to have moved by one, and the wall
across the room by the other. Here the pose is the one under which the least has moved.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._tables import middle, rows_of, sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.icp.step import update
from geoscale.queries.nearest import even_points
from geoscale.surface.transforms import inverted
from geoscale.survey.changes.displacement import gaps_of, near_limits
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.heights import links_of

#: A displacement belongs to the ground that stayed within this many standard deviations.
_INLIER = 2.5
#: The mean square of normal errors within that limit is 0.91. Up to this, they count as such.
_NORMAL = 1.0
#: The least share of the area that can be taken for the ground that stayed.
_LEAST_STABLE = 0.2
#: The errors that are tried, as shares of the greatest.
_ERRORS = np.r_[0.0, np.geomspace(1e-4, 1.0, 80)]
#: The number of samples on which the pose is fitted, spread evenly by area.
_SAMPLES = 20_000
#: The level of the scale-space whose cells, about 2,000, are the patches that stay or move.
_LEVEL = 7
#: The number of random sets of patches that each propose a pose.
_PROPOSALS = 600
#: The most times that the gaps are measured again under a better pose.
_ROUNDS = 6
#: Steps of reweighted least squares in each round.
_STEPS = 8
#: A motion is left as it is where the patches hold it by less than this share of their weight.
_DAMPING = 1e-4
#: The motions are scored with these shares of the deviations so far. A pose that shares a movement
#: out has wide deviations, under which it scores better than the right one.
_NARROWING = 0.25, 0.5, 1.0
#: The number of the best motions that are polished each time.
_POLISHED = 6
#: Smaller deviations than those of the given pose count if they are below this share of them.
_MUCH_TIGHTER = 0.4
#: The number of the largest moved pieces that are each tried as the ground that stayed.
_RIVALS = 3
#: Such a piece then counts this many times its area.
_FAVOUR = 20
#: A motion away from the given pose must leave less than this share of what moved under that.
_CLEARLY_LESS = 0.92
#: The least share of the area that counts as a thing that moved.
_SMALLEST_PIECE = 0.005
#: The least share of the area of a piece whose margin is left out of the last fit.
_LARGE_PIECE = 0.05
#: The width of that margin, in patches.
_MARGIN = 4
#: Tukey's reach, in standard deviations.
_REACH = 4.0


class _Patches(NamedTuple):
    """Pieces of the later epoch. A small motion x of the earlier one leaves gaps − rows · x."""

    rows: Floats  #: (n, 6)
    gaps: Floats
    variances: Floats
    growths: Floats  #: of the registration's error
    areas: Floats


def excess_error(
    gaps: Floats, variances: Floats, growths: Floats, areas: Floats, most: float
) -> float | None:
    """The least error that, with the noise, explains the gaps of the ground that stayed.

    With too small an error, the gaps within the inlier limit are spread evenly, and not as a bell.
    None if no error up to `most` does.
    """
    for error in most * _ERRORS:
        squares = gaps**2 / (variances + (error * growths) ** 2)
        weights = areas * (squares < _INLIER**2)
        if weights.sum() > _LEAST_STABLE * areas.sum() and weights @ (squares - _NORMAL) <= 0:
            return float(error)
    return None


def densest(values: Floats) -> float:
    """The middle of the shortest interval that holds the least share of stable ground."""
    ordered, count = np.sort(values), int(_LEAST_STABLE * len(values))
    first = np.argmin(ordered[count:] - ordered[: len(values) - count])
    return float(ordered[first + count // 2])


def on_stable_ground(before: Epoch, after: Epoch, after_from_before: Floats) -> Floats:
    """A pose that is nearly right, fitted again to the largest part that moved as one."""
    space, surface = after.features.space, after.smoothed
    chosen, repeats = np.unique(even_points(after.samples, _SAMPLES).indices, return_counts=True)
    order = np.argsort(surface.rows[chosen])
    chosen, repeats = chosen[order], repeats[order]
    level = min(_LEVEL, space.finest)
    labels, links = space.owners(level)[chosen], links_of(space.cells(level).samples)
    pivot, lever = surface.points[chosen].mean(axis=0), space.size
    arms, normals = (surface.points[chosen] - pivot) / lever, surface.normals[chosen]
    rows = np.column_stack([np.cross(arms, normals), normals])
    limits = near_limits(after)[chosen]
    pose = after_from_before.copy()
    for number in range(_ROUNDS):
        gaps = gaps_of(after, before, inverted(pose), chosen)
        is_near = np.abs(gaps.field.values) < limits
        if not is_near.any():
            break
        samples = _Patches(
            rows, gaps.field.values, gaps.noise_with_blurs, gaps.growths, 1.0 * repeats
        )
        patches = _averaged(rows_of(samples, is_near), labels[is_near])
        used = np.unique(labels[is_near])
        motion, deviations = _consensus(patches, links[used][:, used], middle(limits))
        update(pose, tuple(motion[:3] / lever), tuple(motion[3:]), 1.0, tuple(pivot))
        if number and np.linalg.norm(motion) < middle(deviations) / 2:
            break
    return pose


def _averaged(samples: _Patches, labels: Integers) -> _Patches:
    sums = sums_by(labels, np.column_stack([*samples, np.ones(len(labels))]))
    sums = sums[sums[:, -1] > 0]
    gaps, variances, growths, areas, counts = sums[:, 6:].T
    rows = sums[:, :6] / counts[:, None]
    return _Patches(rows, gaps / counts, variances / counts**2, growths / counts, areas)


def _consensus(patches: _Patches, links: csr_array, most: float) -> tuple[Floats, Floats]:
    """The motion under which the least has moved, and each patch's standard deviation.

    Motions are proposed and scored by MSAC (Torr and Zisserman, 2000), while the deviations narrow
    to the least that hold for any of them.
    """
    rows, gaps, variances, growths, areas = patches

    def deviations_under(motion: Floats) -> Floats:
        error = excess_error(gaps - rows @ motion, variances, growths, areas, most)
        return np.sqrt(variances + ((most if error is None else error) * growths) ** 2)

    def costs_of(motions: Floats, deviations: Floats, weights: Floats = areas) -> Floats:
        return np.minimum(((gaps - motions @ rows.T) / deviations) ** 2, _INLIER**2) @ weights

    motions = np.vstack([np.zeros(6), _proposals(patches)])
    deviations = at_first = deviations_under(motions[0])
    for share in _NARROWING:
        best = motions[np.argsort(costs_of(motions, share * deviations))[:_POLISHED]]
        best = np.array([_polished(patches, share * deviations, each) for each in best])
        motions = np.vstack([best, motions])
        deviations = min(deviations, *map(deviations_under, best[:2]), key=middle)
    # A distorted scan always has some part that fits a little better than the whole.
    if middle(deviations) > _MUCH_TIGHTER * middle(at_first):
        deviations = at_first
    # The best motion's rivals are those under which one of its moved pieces has stayed.
    pieces = _moved_pieces(patches, links, deviations, best[0])
    largest = 1 + np.argsort(-np.bincount(pieces, areas)[1:])[:_RIVALS]
    favoured = [areas * np.where(pieces == each, _FAVOUR, 1) for each in largest]
    rivals = [motions[costs_of(motions, deviations, each).argmin()] for each in favoured]
    starts = np.zeros(6), *best, *rivals
    motions = np.array([_polished(patches, deviations, each) for each in starts])
    moved = [_moved_pieces(patches, links, deviations, each) for each in motions]
    costs = [_moved_width(each, areas) for each in moved]
    costs[0] *= _CLEARLY_LESS
    chosen = int(np.argmin(costs))
    kept = patches._replace(areas=areas * ~_with_margins(moved[chosen], areas, links))
    return _polished(kept, deviations, motions[chosen]), deviations


def _moved_pieces(
    patches: _Patches, links: csr_array, deviations: Floats, motion: Floats
) -> Integers:
    """For each patch, the number from 1 of the connected piece in which it has moved, or 0."""
    moved = np.flatnonzero(np.abs(patches.gaps - patches.rows @ motion) > _INLIER * deviations)
    pieces = np.zeros(len(deviations), int)
    pieces[moved] = 1 + connected_components(links[moved][:, moved], directed=False)[1]
    return pieces


def _moved_width(pieces: Integers, areas: Floats) -> float:
    """Σ √area over the pieces that have moved.

    One wall that moved is likelier than another wall and all the furniture, even if it is larger.
    """
    sizes, smallest = np.bincount(pieces, areas)[1:], _SMALLEST_PIECE * areas.sum()
    # A few patches are off by chance, or by the sensor's distortion, and count only by their area.
    return float((sizes / np.sqrt(np.maximum(sizes, smallest))).sum() + np.sqrt(smallest))


def _with_margins(pieces: Integers, areas: Floats, links: csr_array) -> Booleans:
    """The large pieces, and the patches round them, in which a movement fades into the noise."""
    is_large = np.bincount(pieces, areas) > _LARGE_PIECE * areas.sum()
    has_moved = (pieces > 0) & is_large[pieces]
    for _ in range(_MARGIN):
        grown = has_moved | (links @ has_moved > 0)
        if areas[~grown].sum() > _LEAST_STABLE * areas.sum():
            has_moved = grown
    return has_moved


def _proposals(patches: _Patches) -> Floats:
    """(k, 6) motions, each of a few random patches. Those that hold a weak one are favoured."""
    rows, gaps, _, _, areas = patches
    damping = _DAMPING * np.eye(6)
    stiffness = (rows.T * areas) @ rows / areas.sum() + damping
    odds = areas * np.vecdot(rows @ np.linalg.inv(stiffness), rows)
    sets = np.random.default_rng(0).choice(len(rows), (_PROPOSALS, 7), p=odds / odds.sum())
    systems = rows[sets].mT @ rows[sets] + damping
    return np.linalg.solve(systems, rows[sets].mT @ gaps[sets, None])[..., 0]


def _polished(patches: _Patches, deviations: Floats, motion: Floats) -> Floats:
    """Least squares with Tukey's weights. The gaps are linear in the motion, so it needs no ICP."""
    rows, gaps, _, _, areas = patches
    for _ in range(_STEPS):
        misses = gaps - rows @ motion
        weights = areas / deviations**2 * (1 - (misses / (_REACH * deviations)) ** 2).clip(0) ** 2
        system = (rows.T * weights) @ rows + (_DAMPING * weights.sum() + 1e-300) * np.eye(6)
        motion = motion + np.linalg.solve(system, (rows.T * weights) @ misses)
    return motion
