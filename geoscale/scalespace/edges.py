"""Scale-dependent edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.io.conversion import SurfaceLike
from geoscale.scalespace.chains import length_of, link_chains
from geoscale.scalespace.crossings import Crossings, find_crossings
from geoscale.scalespace.interpolation import onto_surface
from geoscale.scalespace.selection import PER_LEVEL, STILL_STRONG
from geoscale.scalespace.space import ScaleSpace, scale_space
from geoscale.surface.transforms import normalised
from geoscale.units import length_text

#: The least turn of the normal over one σ, in radians, that makes an edge: a crease of 9°.
_FAINTEST = 0.06
#: The shortest curve, in the σ at which it is traced. The flank of a bump is shorter.
_SHORTEST = 5.0
#: An edge moves by less than this many σ from one level to the next.
_DRIFT = 1.2
#: Below this σ, in sample spacings, curves break up. Only edges that fine are traced there.
_STEADY = 3.5


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """One edge.

    Attributes
    ----------
    points, normals : (n, 3)
        In order along it. A closed curve ends with its first point.
    scale : float
        The σ at which it stands out most, in the surface's units.
    strength : float
        The angle, in radians, through which the normal turns over one σ across it.
    convex : bool
        True for a ridge, false for a valley.
    unit : str or None
        The surface's.
    """

    points: Floats
    normals: Floats
    scale: float
    strength: float
    convex: bool
    unit: str | None = None

    def __repr__(self) -> str:
        kind = "convex" if self.convex else "concave"
        scale = length_text(self.scale, self.unit)
        return f"<Curve: {kind}, length {length_of(self.points):.3g}, scale {scale}>"


@dataclass(frozen=True, eq=False, repr=False)
class Edges:
    """`curves`, strongest first. The arrays hold all their points, one curve after another."""

    curves: tuple[Curve, ...]
    unit: str | None = None  #: the surface's

    @property
    def labels(self) -> Integers:
        """(n,) the curve that each point belongs to."""
        return np.arange(len(self)).repeat(np.array([len(c.points) for c in self.curves], int))

    @property
    def points(self) -> Floats:
        return np.concatenate([np.empty((0, 3)), *(curve.points for curve in self.curves)])

    @property
    def normals(self) -> Floats:
        return np.concatenate([np.empty((0, 3)), *(curve.normals for curve in self.curves)])

    @property
    def scales(self) -> Floats:
        return np.array([curve.scale for curve in self.curves])[self.labels]

    @property
    def strengths(self) -> Floats:
        return np.array([curve.strength for curve in self.curves])[self.labels]

    @property
    def convex(self) -> Booleans:
        return np.array([curve.convex for curve in self.curves], bool)[self.labels]

    def __len__(self) -> int:
        return len(self.curves)

    def __repr__(self) -> str:
        return (
            f"<Edges: {len(self):,} curves, {sum(curve.convex for curve in self.curves):,} convex>"
        )


class _Tracked(NamedTuple):
    """A level's crossings, with where each one's track peaks at this level or a coarser one."""

    crossings: Crossings
    levels: Integers
    strengths: Floats


def find_edges(surface: SurfaceLike) -> Edges:
    """The ridges and valleys of a surface, a chart or a scale-space, each with its own scale.

    A curve is traced at the finest level at which it has most of its strength, so that a crease
    lies where it is, and a broad ridge is not lost in the noise.

    Parameters
    ----------
    surface : SurfaceLike
        The curves' points and scales are in its units.

    References
    ----------
    J. Novatnack and K. Nishino, "Scale-dependent 3D geometric features", ICCV 2007.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> row, col = np.mgrid[-30:30, -30:30]
    >>> roof = np.dstack([col, row, 500 + np.abs(col)])
    >>> edges = gs.find_edges(gs.Surface.from_grid(roof, sensor=(0, 0, 0)))
    >>> len(edges), edges.curves[0].convex
    (1, True)
    """
    space = scale_space(surface)
    levels: list[_Tracked] = []
    for level in range(space.finest + 1):
        crossings = find_crossings(space.level(level), space.floor(level, _FAINTEST))
        levels.append(_track(crossings, levels[-1] if levels else None, level, space.sigma(level)))
    curves: list[Curve] = []
    for level in reversed(range(space.finest + 1)):
        curves += list(_trace(space, level, levels[level], Edges(tuple(curves))))
    return Edges(tuple(sorted(curves, key=lambda curve: -curve.strength)), space.unit)


def _keys(points: Floats, normals: Floats, convex: Booleans, reach: float) -> Floats:
    """Coordinates in which only crossings of one edge are within `reach` of each other."""
    return np.column_stack([points, 0.7 * reach * normals, 2 * reach * convex])


def _nearest(crossings: Crossings, others: Crossings | Edges, reach: float) -> Integers:
    """The nearest of the other points on the same edge; their number where there is none."""
    ours, theirs = (
        _keys(side.points, side.normals, side.convex, reach) for side in (crossings, others)
    )
    return KDTree(theirs).query(ours, distance_upper_bound=reach)[1]


def _track(crossings: Crossings, coarser: _Tracked | None, level: int, sigma: float) -> _Tracked:
    own = np.full(len(crossings.points), level)
    if coarser is None:
        return _Tracked(crossings, own, crossings.strengths)
    above = _nearest(crossings, coarser.crossings, _DRIFT * sigma)
    levels = np.append(coarser.levels, level)[above]
    strengths = np.append(coarser.strengths, 0.0)[above]
    higher = strengths * PER_LEVEL ** (level - levels) >= crossings.strengths
    return _Tracked(
        crossings, np.where(higher, levels, own), np.where(higher, strengths, crossings.strengths)
    )


def _trace(space: ScaleSpace, level: int, tracked: _Tracked, finer: Edges) -> Iterator[Curve]:
    """The curves of a level that are strong there, and that no finer level has traced."""
    crossings, sigma = tracked.crossings, space.sigma(level)
    traced = np.append(finer.strengths, 0.0)[_nearest(crossings, finer, _DRIFT * sigma)]
    new = np.flatnonzero(traced < STILL_STRONG * crossings.strengths)
    fresh = rows_of(crossings, new)
    points = onto_surface(
        space.original.samples, space.cells(level).seeds[fresh.cells], fresh.points
    )
    for chain in link_chains(fresh, sigma):
        if len(chain) < 3 or length_of(points[chain]) < _SHORTEST * sigma:
            continue
        peak = np.median(tracked.levels[new[chain]])
        strength = np.median(tracked.strengths[new[chain]])
        # What is strongest at the finest level is noise, or too small to have been resolved.
        steady = sigma > _STEADY * space.spacing or level - 1 <= peak < space.finest
        if steady and np.median(fresh.strengths[chain]) > STILL_STRONG * strength:
            normals = normalised(fresh.normals[chain])
            yield Curve(
                points[chain],
                normals,
                space.sigma(float(peak)),
                float(strength),
                bool(fresh.convex[chain[0]]),
                space.unit,
            )
