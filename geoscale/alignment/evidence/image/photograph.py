"""What a frame's photograph says of a model: its edges, and its colours if the model has any."""

from math import hypot, log

import numpy as np

from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.image.outline import EdgePoints, values_at
from geoscale.alignment.evidence.image.overlay import Overlay, under
from geoscale.alignment.frames.image import Image
from geoscale.alignment.frames.photograph import DIRECTIONS, FULL

#: An edge's response is the greatest at these places across it, in pixels.
_ON = np.array([-0.5, 0.0, 0.5])
#: What chance gives it is the mean at these.
_BESIDE = np.array([-10.0, -7.0, -5.0, 5.0, 7.0, 10.0])
#: Below this share of the full response there is no edge.
_NONE = 0.15
#: The inner edges count as so many more, so that a few say little.
_FEW = 15
#: A model's colours count as having this much more variance, so that one plain colour says nothing.
_PLAIN = 0.002

#: The measurements of a frame that has no photograph.
WITHOUT_PHOTO = dict.fromkeys(
    [
        "photographed",
        "photo_closure",
        "photo_lacking",
        "photo_worst",
        "photo_shift",
        "photo_inner",
        "paint",
    ],
    0.0,
)


def edge_measurements(
    image: Image, overlay: Overlay, outline: EdgePoints, inner: EdgePoints, shift: tuple[int, int]
) -> dict[str, float]:
    is_shown, responses, _ = _responses(image, overlay, outline, shift)
    lacks = is_shown & (responses < _NONE)
    share = lacks.sum() / (is_shown.sum() + 0.05 * len(lacks) + 1e-9)
    is_inner_shown, inner_responses, chances = _responses(image, overlay, inner, shift)
    return {
        "photographed": 1.0,
        "photo_closure": outline.closure(is_shown * responses),
        "photo_lacking": log(1 + share / 0.04),
        "photo_worst": float(outline.by_side(lacks).max()),
        "photo_shift": hypot(*shift),
        "photo_inner": (inner_responses - chances) @ is_inner_shown / (is_inner_shown.sum() + _FEW),
    }


def _responses(
    image: Image, overlay: Overlay, edges: EdgePoints, shift: tuple[int, int]
) -> tuple[Booleans, Floats, Floats]:
    """Whether each point is in sight, its response, and what chance would give it."""
    drawing, inside = overlay.drawing, edges.beside(np.array([-overlay.blur]))[0]
    theirs = np.abs(values_at(image.depths, inside, np.nan))
    ours = values_at(drawing.buffer.depths, (inside - drawing[2:4]) / drawing.stride, np.inf)
    nearest = np.minimum(ours, edges.points[:, 2]) - 2 * overlay.tolerance
    places = np.rint(edges.beside(np.r_[_ON, _BESIDE]) + shift).astype(int)
    i, j = np.moveaxis(places.clip(0, np.subtract(image.depths.shape, 1)), -1, 0)
    directions = np.rint(np.arctan2(*edges.ways.T) * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
    found = image.edges[i, j, directions] / FULL
    is_shown = (theirs == 0) | (theirs > nearest)
    return is_shown, found[: len(_ON)].max(axis=0), found[len(_ON) :].mean(axis=0)


def paint(photo: Floats, overlay: Overlay, colors: Floats | None, shift: tuple[int, int]) -> float:
    """How the colours of a model's faces correlate with the photograph's; 0 if it has none."""
    if colors is None:
        return 0.0
    drawing = overlay.drawing
    shifted = drawing._replace(top=drawing.top + shift[0], left=drawing.left + shift[1])
    both = colors[drawing.buffer.owners[overlay.on]], under(shifted, photo)[overlay.on]
    ours, theirs = ((each - each.mean(axis=0)).ravel() for each in both)
    return float(
        ours @ theirs / np.sqrt((ours @ ours + _PLAIN * len(ours)) * (theirs @ theirs + 1))
    )
