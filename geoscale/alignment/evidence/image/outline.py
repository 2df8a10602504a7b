"""What a frame's depths do at a model's outline: they stop as it does, or they go on.

`evidence.silhouette` asks the same of any scan's cells, drawn from its viewpoint. A frame's own
pixels also show where each edge lies, to a pixel and side by side.
"""

from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.image.overlay import Overlay
from geoscale.alignment.frames.image import Image
from geoscale.alignment.icp.projective import BEHIND
from geoscale.surface.transforms import apply, normalised, scale_of

#: The depths are read at these places outward from the outline, in blurs.
_PLACES = np.array([-2.5, -1.5, -0.75, 0.0, 0.75, 1.5, 2.5, 4.0])
#: The first so many of them are inside it.
_INSIDE = 3
#: Their own edge is sought at these.
_SOUGHT = np.linspace(-3, 3, 25)
#: It is the model's edge, misplaced, within so many blurs.
_NEAR = 2.0
#: The surface goes on past the outline unless its normal turns by more than 53°, this cosine.
_ROUNDED = 0.6
#: It goes on flat within 32°, this cosine.
_FLAT = 0.85
#: An outline is judged side by side, for so many directions.
SIDES = 8
#: A side counts as longer by this share of the outline, so that a few points make no whole side.
_SHORT_SIDE = 0.04
#: The scatter of an edge that is not found, as a share of the model's width.
_UNKNOWN = 0.03
#: A precise scanner's edges are within this many pixels.
_SHARP = 1.5


class EdgePoints(NamedTuple):
    """A view's points along edges, in the camera's frame and in the image."""

    points: Floats
    across: Floats
    places: Floats  #: (n, 2) rows and columns
    ways: Floats  #: (n, 2) unit directions across them

    @classmethod
    def of(cls, table: Floats, pose: Floats, image: Image) -> "EdgePoints":
        table, (fx, fy, cx, cy) = table[table[:, 1].any(axis=1)].astype(float), image.intrinsics
        points, across = apply(pose, table[:, 0]), table[:, 1] @ (pose[:3, :3].T / scale_of(pose))
        places = points[:, 1::-1] / points[:, 2:] * (fy, fx) + (cy, cx)
        ways = normalised(across[:, 1::-1] * points[:, 2:] - across[:, 2:] * points[:, 1::-1])
        return cls(points, across, places, ways)

    def beside(self, pixels: Floats) -> Floats:
        """(k, n, 2) the places at some distances (k,) outward."""
        return self.places + pixels[:, None, None] * self.ways

    def by_side(self, values: Floats | Booleans) -> Floats:
        """(SIDES,) the mean of some values over the points that face each way, round the clock."""
        sides = np.rint(np.arctan2(*self.ways.T) * SIDES / 2 / np.pi).astype(int) % SIDES
        lengths = np.bincount(sides, minlength=SIDES) + _SHORT_SIDE * max(len(sides), 1)
        return np.bincount(sides, values, SIDES) / lengths

    def closure(self, values: Floats | Booleans) -> float:
        """The mean of the lesser of each two opposite sides. Only those show a thing's size."""
        return float(self.by_side(values).reshape(2, -1).min(axis=0).mean())


class OutlineFit(NamedTuple):
    edges: EdgePoints
    #: How far outward the depths leave the model, as a share of its width; NaN if not nearby.
    offsets: Floats
    misplaced: float  #: on the worst side, the share that even a pixel's leeway does not mend
    measurements: dict[str, float]


def values_at(array: NDArray[Any], places: Floats, beyond: float = 0) -> NDArray[Any]:
    """The nearest pixels to some places (..., 2), with a value for those `beyond` the array."""
    i, j = np.moveaxis(np.rint(places).astype(int), -1, 0)
    is_inside = (i >= 0) & (i < array.shape[0]) & (j >= 0) & (j < array.shape[1])
    found = array[i * is_inside, j * is_inside]
    found[~is_inside] = beyond
    return found


def outline_of(image: Image, overlay: Overlay, edges: EdgePoints) -> OutlineFit:
    (top, left, stride), count = overlay.drawing[2:], max(len(edges.points), 1)
    places = edges.beside(overlay.blur * _PLACES)
    inside = (places[:_INSIDE] - (top, left)) / stride
    is_on = values_at(overlay.on, inside)
    is_seen = is_on.any(axis=0)
    is_short = values_at(overlay.behind, inside[:2]).any(axis=0) & ~is_on[2]
    stops, steps, spills, is_flat = _beyond(image, overlay, edges, places, is_on) & is_seen

    offsets, is_shown = _offsets(image, overlay, edges)
    offsets[~is_seen] = np.nan
    pixel = overlay.centre[2] / image.intrinsics[0] / overlay.width
    near = offsets[np.abs(offsets) < _NEAR * overlay.blur * pixel]
    bias = float(np.median(near)) if len(near) else 0.0
    scatter = float(np.abs(near - bias).mean()) if len(near) > SIDES else _UNKNOWN
    is_misplaced = spills | (is_shown & ~is_seen) | (np.abs(offsets - bias) > _SHARP * pixel)
    measurements = {
        "outline_seen": -log(1 - 0.95 * is_seen.sum() / count),
        "steps": -log(1 - 0.95 * steps.sum() / count),
        "closure": edges.closure(stops & ~is_flat),
        "goes_on_flat": log(is_flat.sum() / count + 0.02),
        "worst_spill": float(edges.by_side(spills).max()),
        "worst_overhang": float(edges.by_side(is_short).max()),
        "edge_bias": abs(bias),
        "edge_scatter": log(scatter + 0.003),
    }
    return OutlineFit(edges, offsets, float(edges.by_side(is_misplaced).max()), measurements)


def _beyond(
    image: Image, overlay: Overlay, edges: EdgePoints, places: Floats, is_on: Booleans
) -> Booleans:
    """(4, n) where the depths end, step back, go on, and go on flat."""
    (fx, fy, cx, cy), tolerance = image.intrinsics, overlay.tolerance
    signed, normals = values_at(image.depths, places, np.nan), values_at(image.normals, places)
    rays = np.dstack([(places[..., ::-1] - (cx, cy)) / (fx, fy), np.ones(signed.shape)])
    points = rays * np.abs(signed[..., None])
    anchor = np.where(is_on[1], 1, 2 * is_on[2]), np.arange(len(edges.points))
    heights = np.vecdot(points - points[anchor], normals[anchor])
    cosines = np.vecdot(normals, normals[anchor])
    furthest = np.maximum(edges.points[:, 2], points[anchor][:, 2])
    is_back = (signed < 0) | (signed > furthest + tolerance)
    stops = (is_back | (signed == 0))[_INSIDE:-1].any(axis=0)
    is_level = (signed > 0) & (np.abs(heights) < tolerance) & (cosines > _FLAT)
    # What rises in front of the model, in a fold, is another thing.
    spills = (signed[-2] > 0) & (heights[-2] < tolerance) & ~stops
    spills &= (cosines[-2] > _ROUNDED) | (heights[-2] < 0)
    steps = is_back[_INSIDE + 1 :].any(axis=0) & ~is_level[-1]
    return np.array([stops, steps, spills, is_level[-2:].all(axis=0)])


def _offsets(image: Image, overlay: Overlay, edges: EdgePoints) -> tuple[Floats, Booleans]:
    """`OutlineFit.offsets`, and whether nothing lies in front of each point."""
    depths = values_at(image.depths, edges.beside(overlay.blur * _SOUGHT), np.nan)
    ours, margin = edges.points[:, 2], BEHIND * overlay.width
    is_within = (depths > 0) & (depths < ours + margin)
    pixels = (is_within.sum(axis=0) - len(_SOUGHT) / 2) * overlay.blur * (_SOUGHT[1] - _SOUGHT[0])
    offsets = pixels * ours / image.intrinsics[0] / overlay.width
    # An edge of something in front is none of the model's.
    is_hidden = ((depths[1:] > 0) & (depths[1:] < depths[:-1] - margin)).any(axis=0)
    is_found = is_within[0] & ~is_within[-1] & ~is_hidden
    middle = depths[len(_SOUGHT) // 2]
    return np.where(is_found, offsets, np.nan), (middle == 0) | (np.abs(middle) > ours - margin)
