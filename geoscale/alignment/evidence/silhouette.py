"""A model and a scan drawn from the scan's viewpoint, and compared pixel by pixel.

A plate is known by its outline, which residuals along the normals do not see. Lengths here are
shares of the model's width, so that a depth camera's rounded edges and bent faces are let pass.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter

from geoscale._tables import middle
from geoscale._types import Booleans, Floats
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.whole import Whole, level_with
from geoscale.features.described import Features
from geoscale.queries.depth_buffer import DepthBuffer, draw_discs
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import apply, from_parts, normalised, scale_of
from geoscale.surface.vectors import cross, perpendicular

#: A pixel's width.
_PIXEL = 1 / 64
#: The spacing of the cells that are drawn.
_SPACING = 1 / 56
#: A cell is drawn as a disc whose radius is this times the root of its area.
_DISC = 0.8
#: The greatest such radius, in pixels.
_MOST_PIXELS = 8.0
#: A sensor must be this many of the model's radii from its centre.
_NEAREST = 1.3
#: One that is orthographic is put at this distance.
_AFAR = 1000.0
#: The scan agrees with the model within this gap.
_AGREES = 0.03
#: It is plainly behind the model beyond this one.
_BEHIND = 0.05
#: Gaps in depth are taken along the normal, but as if no surface were steeper than this cosine.
#: A steeper one may well have given no return.
_STEEP = 0.4
#: The outline is judged between a pixel that lies this far inside it...
_INSIDE = 2
#: ...and one that lies this far outside.
_OUTSIDE = 3
#: The scan goes on past the outline if it keeps within this height...
_LEVEL_WITH = 0.02
#: ...and its normals within this cosine.
_SMOOTH = 0.85
#: A gap stands out if it is this many times the median one...
_STANDS_OUT = 5.0
#: ...and more than this.
_LEAST_GAP = 0.008
#: Fewer agreeing pixels than this show nothing.
_FEWEST_PIXELS = 20


class Silhouette(NamedTuple):
    """Shares are of the pixels that the model covers. The defaults are for no picture at all."""

    filled: float = 0.0  #: where the scan lies on it
    hidden: float = 0.0  #: where the scan lies in front of it
    pierced: float = 0.0  #: where the sensor saw through it
    missing: float = 0.0  #: where it faces the sensor, which measured nothing
    outliers: float = 0.0  #: where the scan is near it, but far less so than elsewhere
    edges: float = 0.0  #: the share of its outline at which the scan steps back, folds or ends
    spill: float = 0.0  #: the share of its outline past which the scan goes on
    gap: float = _AGREES  #: the median, where it is filled
    relief: float = 0.0  #: the scan's RMS height there over its own best plane
    normals: float = 0.0  #: how the two surfaces' normals correlate there


def silhouette_of(model: Whole, scan: Features, scan_from_model: Floats) -> Silhouette:
    if scan.viewpoint is None:
        return Silhouette()
    scale, centre = scale_of(scan_from_model), apply(scan_from_model, model.centre)
    width, radius = model.width * scale, model.radius / model.width
    distance = _AFAR
    if not scan.viewpoint.orthographic:
        distance = float(np.linalg.norm(scan.viewpoint.vector - centre)) / width
    if distance < _NEAREST * radius:
        return Silhouette()
    camera = _camera(-scan.viewpoint.towards(centre[None])[0], centre, distance, width)
    half = radius * distance / np.sqrt(distance**2 - radius**2) / _PIXEL
    size, focal = 2 * (int(half) + _OUTSIDE + 3), distance / _PIXEL
    own_level = level_with(model.features, _SPACING * model.width)
    level = level_with(scan, _SPACING * width)
    ours = _drawn(model.space.cells(own_level).samples, camera @ scan_from_model, focal, size)
    theirs = _drawn(scan.space.cells(level).samples, camera, focal, size)
    steps = (np.arange(size) + 0.5 - size / 2) / focal
    rays = np.dstack([*np.meshgrid(steps, steps), np.ones((size, size))])
    background = Background.of(scan).cells(level, width)[theirs.owners] & (theirs.owners >= 0)
    return _compared(ours, theirs, rays, background, model.borders(own_level)[ours.owners])


def _camera(forward: Floats, centre: Floats, distance: float, width: float) -> Floats:
    """Camera from scan, with the model's width as the unit and its centre straight ahead."""
    ahead = forward[0], forward[1], forward[2]
    side = perpendicular(ahead)
    linear = np.array([side, cross(ahead, side), ahead]) / width
    return from_parts(linear, (0, 0, distance) - linear @ centre)


def _drawn(cells: Samples, camera_from_cells: Floats, focal: float, size: int) -> DepthBuffer:
    image = DepthBuffer.empty((size, size))
    discs = cells.points, cells.normals, _DISC * np.sqrt(cells.areas)
    draw_discs(image, *discs, camera_from_cells, focal, _MOST_PIXELS, None)
    return image


def _compared(
    ours: DepthBuffer, theirs: DepthBuffer, rays: Floats, background: Booleans, borders: Booleans
) -> Silhouette:
    covered, measured = ours.owners >= 0, theirs.owners >= 0
    facing = -np.einsum("ijk,ijk->ij", ours.normals, rays)
    both, gaps = covered & measured, np.full(covered.shape, np.nan)
    gaps[both] = (theirs.depths[both] - ours.depths[both]) * np.maximum(facing[both], _STEEP)
    filled = (np.abs(gaps) < _AGREES) & ~background
    total = max(int(covered.sum()), 1)
    # Depth cameras misplace edges, so the scan is behind only if it is so all around a pixel.
    nearest = minimum_filter(np.where(measured, theirs.depths, np.inf), 3)
    inner = minimum_filter(covered, 3)
    pierced = inner & (gaps > _BEHIND) & (nearest > ours.depths + _BEHIND)
    found = Silhouette(
        filled=np.count_nonzero(filled) / total,
        hidden=np.count_nonzero(gaps < -_AGREES) / total,
        pierced=np.count_nonzero(pierced) / total,
        missing=np.count_nonzero(inner & np.isinf(nearest) & (facing > _STEEP)) / total,
    )
    if np.count_nonzero(filled) < _FEWEST_PIXELS:
        return found
    points = rays * np.where(measured, theirs.depths, 0.0)[..., None]
    gap = middle(np.abs(gaps[filled]))
    apart = np.abs(gaps) > max(_STANDS_OUT * gap, _LEAST_GAP)
    # Something that lies well in front is another object.
    outliers = minimum_filter(apart & (gaps > -_BEHIND), 2) & inner
    edges, spill = _along_outline(covered, borders, filled, points, theirs, background)
    return found._replace(
        outliers=np.count_nonzero(outliers) / total,
        edges=edges,
        spill=spill,
        gap=gap,
        relief=float(np.sqrt(abs(np.linalg.eigvalsh(np.cov(points[filled].T))[0]))),
        normals=_correlation(ours.normals[filled], theirs.normals[filled]),
    )


def _along_outline(
    covered: Booleans,
    borders: Booleans,
    filled: Booleans,
    points: Floats,
    scan: DepthBuffer,
    background: Booleans,
) -> tuple[float, float]:
    """The shares of the outline at which the scan stops as the model does, and goes on.

    The `borders` of a model that is a partial scan are no part of its outline.
    """
    size, places = len(covered), np.flatnonzero(covered & ~borders)
    steps = np.array([1, -1, size, -size])
    covered_at = np.pad(covered.ravel(), (0, _OUTSIDE * size))
    is_rim = ~covered_at[places[:, None] + steps] & ~covered_at[places[:, None] + _OUTSIDE * steps]
    rims, directions = np.nonzero(is_rim)
    inside = (places[rims] - _INSIDE * steps[directions]) % covered.size
    outside = (places[rims] + _OUTSIDE * steps[directions]) % covered.size
    points, normals = points.reshape(-1, 3), scan.normals.reshape(-1, 3)
    heights = np.einsum("ij,ij->i", points[outside] - points[inside], normals[inside])
    cosines = np.einsum("ij,ij->i", normals[outside], normals[inside])
    is_clear = (scan.owners.flat[outside] < 0) | background.flat[outside]
    is_clear |= points[outside, 2] > points[inside, 2] + 3 * _BEHIND
    goes_on = ~is_clear & (np.abs(heights) < _LEVEL_WITH) & (cosines > _SMOOTH)
    stops = is_clear | (~goes_on & (points[outside, 2] > points[inside, 2] + _AGREES))
    seen, total = filled.flat[inside], max(len(rims), 1)
    return np.count_nonzero(seen & stops) / total, np.count_nonzero(seen & goes_on) / total


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return float(normalised(first.ravel()) @ normalised(second.ravel()))
