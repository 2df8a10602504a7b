"""Scale-dependent corners."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats
from geoscale.io.conversion import SurfaceLike
from geoscale.scalespace.interpolation import onto_surface
from geoscale.scalespace.selection import STILL_STRONG, Selection, select_scales
from geoscale.scalespace.space import ScaleSpace, scale_space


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
        About the angle, in radians, through which the normal turns over one σ in the direction in
        which it turns least.
    """

    points: Floats
    normals: Floats
    scales: Floats
    strengths: Floats

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        scales = f", scales {self.scales.min():.3g} to {self.scales.max():.3g}" if len(self) else ""
        return f"<Corners: {len(self):,}{scales}>"


def find_corners(surface: SurfaceLike) -> Corners:
    """The corners of a surface, a chart or a scale-space, each with its own scale.

    Borders make none, and neither do spheres or points that only lie along an edge.

    References
    ----------
    J. Novatnack and K. Nishino, "Scale-dependent 3D geometric features", ICCV 2007.
    """
    space = scale_space(surface)
    selections = [select_scales(space, None)]
    while len(selections) <= space.finest:
        selections.append(select_scales(space, selections[-1]))
    parts = (_located(space, selections[rung:]) for rung in range(len(selections)))
    points, normals, scales, strengths = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(_unrepeated(points, normals, scales, strengths))
    order = kept[np.argsort(-strengths[kept], kind="stable")]
    return Corners(points[order], normals[order], scales[order], strengths[order])


def _located(space: ScaleSpace, selections: list[Selection]) -> tuple[Floats, ...]:
    """The first level's corners, each placed by the finest level at which it is still strong."""
    own = selections[0]
    places = np.flatnonzero(own.chosen)
    _, _, normals, strengths = (values[places] for values in own.peaks)
    scales, points, corners = own.scales[places], np.empty_like(normals), np.arange(len(places))
    for selection in selections:
        if not len(corners):
            break
        seeds = space.cells(selection.rung).seeds[selection.peaks.cells[places]]
        points[corners] = onto_surface(
            space.original.samples, seeds, selection.peaks.points[places]
        )
        places = selection.finer[places]
        strong = (
            np.append(selection.following.responses, 0.0)[places]
            > STILL_STRONG * strengths[corners]
        )
        corners, places = corners[strong], places[strong]
    return points, normals, scales, strengths


def _unrepeated(points: Floats, normals: Floats, scales: Floats, strengths: Floats) -> Booleans:
    """False for a corner that a broken track found again, beside a coarser one as strong."""
    kept = np.ones(len(points), bool)
    if len(points) > 1:
        distances, others = KDTree(points).query(points, range(1, min(len(points), 5) + 1))
        alike = (others < np.arange(len(points))[:, None]) & (distances < 1.5 * scales[:, None])
        alike &= np.einsum("ni,nki->nk", normals, normals[others]) > 0.5
        kept = ~(alike & (strengths[others] > STILL_STRONG * strengths[:, None])).any(axis=1)
    return kept
