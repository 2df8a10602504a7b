"""Scale-dependent corners."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.io.conversion import SurfaceLike
from geoscale.scalespace.interpolation import onto_surface
from geoscale.scalespace.peaks import FOOT
from geoscale.scalespace.selection import STILL_STRONG, Selection, select_scales
from geoscale.scalespace.space import LEVELS_PER_OCTAVE, ScaleSpace, scale_space
from geoscale.units import length_text

#: A corner at which the normal turns by this many radians over one σ has half its strength.
_FAINT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Corners:
    """Points where the normal turns in two directions at once, strongest first.

    Attributes
    ----------
    points, normals : (n, 3)
        On the surface; the normals are smoothed at each corner's scale.
    scales : (n,)
        The σ at which each stands out most, in the surface's units.
    strengths : (n,)
        How likely each is to be found again: the octaves through which it persists, times the
        square of its contrast with its surroundings, less if it is faint or near a border.
    unit : str or None
        The surface's.
    """

    points: Floats
    normals: Floats
    scales: Floats
    strengths: Floats
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        if not len(self):
            return "<Corners: 0>"
        largest = length_text(self.scales.max(), self.unit)
        return f"<Corners: {len(self):,}, scales {self.scales.min():.3g} to {largest}>"


def find_corners(surface: SurfaceLike) -> Corners:
    """The corners of a surface, a chart or a scale-space, each with its own scale.

    Borders make none, and neither do spheres or points that only lie along an edge.

    Parameters
    ----------
    surface : SurfaceLike
        The corners' points and scales are in its units.

    References
    ----------
    J. Novatnack and K. Nishino, "Scale-dependent 3D geometric features", ICCV 2007.

    Examples
    --------
    >>> import geoscale as gs
    >>> corners = gs.find_corners("data_samples/pebble_000.ply")
    >>> corners.points[:5].shape, corners.scales[:5].shape  # the five strongest
    ((5, 3), (5,))
    """
    space = scale_space(surface)
    selections = [select_scales(space, None)]
    while len(selections) <= space.finest:
        selections.append(select_scales(space, selections[-1]))
    parts = (_located(space, selections[level:]) for level in range(len(selections)))
    points, normals, scales, responses, strengths = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(_unrepeated(points, normals, scales, responses))
    order = kept[np.argsort(-strengths[kept], kind="stable")]
    return Corners(points[order], normals[order], scales[order], strengths[order], space.unit)


def _located(space: ScaleSpace, selections: list[Selection]) -> tuple[Floats, ...]:
    """The first level's corners, each placed by the finest level at which it is still strong."""
    own = selections[0]
    places: Integers = np.flatnonzero(own.chosen)
    _, _, normals, responses, clarities = rows_of(own.peaks, places)
    scales, levels, points = own.scales[places], own.ages[places], np.empty_like(normals)
    corners = np.arange(len(places))
    strong = np.ones(len(places), bool)
    for selection in selections:
        levels[corners] += 1
        cells, found, _, here, _ = rows_of(selection.peaks, places)
        strong &= here > STILL_STRONG * responses[corners]
        seeds = space.cells(selection.level).seeds[cells[strong]]
        points[corners[strong]] = onto_surface(space.original.samples, seeds, found[strong])
        going_on = selection.finer[places] >= 0
        corners = corners[going_on]
        strong = strong[going_on]
        places = selection.finer[places[going_on]]
    strengths = levels / LEVELS_PER_OCTAVE * clarities**2 * responses / (responses + _FAINT)
    return points, normals, scales, responses, strengths


def _unrepeated(points: Floats, normals: Floats, scales: Floats, responses: Floats) -> Booleans:
    """False for a corner that a broken track found again, beside a coarser one as strong.

    A far coarser one is placed less well, so the two may then lie further apart.
    """
    kept = np.ones(len(points), bool)
    if len(points) > 1:
        distances, others = KDTree(points).query(points, range(1, min(len(points), 5) + 1))
        reaches = np.clip(scales[others] / 3, 1.5 * scales[:, None], FOOT * scales[:, None])
        alike = (others < np.arange(len(points))[:, None]) & (distances < reaches)
        alike &= np.einsum("ni,nki->nk", normals, normals[others]) > 0.5
        kept = ~(alike & (responses[others] > STILL_STRONG * responses[:, None])).any(axis=1)
    return kept
