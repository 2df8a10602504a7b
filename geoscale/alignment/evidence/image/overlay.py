"""A model's drawing laid over a frame, and what each of its pixels says."""

from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

from geoscale._tables import middle
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.image.rough import STEEP
from geoscale.alignment.frames.drawing import ModelImage
from geoscale.alignment.frames.frame import DepthFrame

# Lengths, as shares of the model's width.
#: The frame lies on the model within this gap...
_TOLERANCE = 0.025
#: ...or within this many times the sensor's error.
_PER_ERROR = 4.0
#: A depth camera misplaces an edge by this much...
_BLUR = 0.02
#: ...and by no fewer pixels than these.
_LEAST_BLUR = 2.0
#: A pixel is at a step of the model if the depths around it differ by more than this.
_STEP = 0.15
#: A pixel strays if its gap is this many times the median one...
_PER_GAP = 5.0
#: ...and more than this.
_LEAST_STRAY = 0.003

#: Fewer pixels on the model than this show nothing.
_FEWEST = 40
#: The most pixels whose points are kept.
_MOST_POINTS = 1000


class PointsOnModel(NamedTuple):
    """Some of the frame's points on the model. Lengths are shares of its width."""

    arms: Floats  #: (n, 3) from the model's centre
    normals: Floats  #: the model's
    gaps: Floats  #: positive behind the model


class Overlay(NamedTuple):
    """The masks are of the drawing's pixels."""

    drawing: ModelImage
    centre: Floats  #: the model's
    width: float  #: the model's
    tolerance: float
    blur: float  #: in the frame's pixels
    on: Booleans  #: where the frame lies on the model, and is no background
    behind: Booleans  #: where the sensor saw through it
    patch: PointsOnModel
    area: float  #: of the model, where the frame lies on it
    gap: float  #: the median there, as a share of the width
    # Shares of the pixels that it covers.
    hidden: float
    beyond: float  #: out of the image
    missing: float  #: where it faces the sensor, which measured nothing
    # Shares of those that lie on it.
    pierced: float
    stray: float  #: near it, but far less so than the rest

    def pixels(self) -> Integers:
        """(n, 2) the frame's rows and columns that are `on`."""
        top, left, stride = self.drawing[2:]
        return stride * np.argwhere(self.on) + (top, left)


def under(drawing: ModelImage, array: NDArray[Any], beyond: float = 0) -> NDArray[Any]:
    """The pixels of a frame's array that are a drawing's, with a value for those `beyond` it."""
    (rows, cols), (top, left, stride) = drawing.buffer.depths.shape, drawing[2:]
    i, j = max(-(top // stride), 0), max(-(left // stride), 0)
    part = array[top + i * stride :: stride, left + j * stride :: stride]
    part = part[: max(rows - i, 0), : max(cols - j, 0)]
    result = np.full((rows, cols, *array.shape[2:]), beyond, array.dtype)
    result[i : i + part.shape[0], j : j + part.shape[1]] = part
    return result


def overlay_of(
    frame: DepthFrame, drawing: ModelImage, centre: Floats, width: float
) -> Overlay | None:
    """None if the frame hardly touches the model."""
    (ours, normals, owners), (fx, fy, cx, cy) = drawing.buffer, drawing.intrinsics
    tolerance = max(_TOLERANCE * width, _PER_ERROR * frame.error(centre[2]))
    blur = max(_LEAST_BLUR, _BLUR * width * frame.focal / centre[2])
    signed = under(drawing, frame.image(width).depths, np.nan)
    theirs = np.abs(signed, dtype=float)
    x, y = (np.arange(ours.shape[1]) - cx) / fx, (np.arange(ours.shape[0]) - cy) / fy
    facing = -(normals[..., 0] * x + normals[..., 1] * y[:, None] + normals[..., 2])
    slants = np.maximum(facing, STEEP)
    gaps = (theirs - ours) * slants
    on = (np.abs(gaps) < tolerance) & (signed > 0)
    if (count := np.count_nonzero(on)) < _FEWEST:
        return None

    # A pixel conflicts only if it does so with all the model's pixels within the blur.
    size, pixel = 2 * max(round(blur / drawing.stride), 1) + 1, centre[2] / fx
    far, near = maximum_filter(ours, size), minimum_filter(ours, size)
    covered, inner = owners >= 0, far < np.inf
    behind = (theirs - far) * slants > tolerance
    hidden = covered & (theirs > 0) & ((near - theirs) * slants > tolerance)
    missing = inner & (signed == 0) & (facing > STEEP)
    core = on & (far < near + _STEP * width + 2 * size * pixel)
    core = core if np.count_nonzero(core) >= _FEWEST / 2 else on
    gap = middle(np.abs(gaps[core])) / width
    apart = np.maximum(theirs - far, near - theirs) * slants / width
    stray = inner & (signed > 0) & (gaps > -2 * tolerance)
    stray &= apart > max(_PER_GAP * gap, _LEAST_STRAY)

    i, j = np.argwhere(core)[:: 1 + count // _MOST_POINTS].T
    points = np.column_stack([x[j], y[i], np.ones(len(i))]) * theirs[i, j, None]
    total = np.count_nonzero(covered)
    return Overlay(
        *(drawing, centre, width, tolerance, blur, on, behind),
        PointsOnModel((points - centre) / width, normals[i, j], gaps[i, j] / width),
        area=float(pixel**2 * (1 / slants[on]).sum()),
        gap=gap,
        hidden=np.count_nonzero(hidden) / total,
        beyond=np.count_nonzero(covered & np.isnan(signed)) / total,
        missing=np.count_nonzero(missing) / max(int(np.count_nonzero(inner)), 1),
        pierced=np.count_nonzero(behind) / count,
        stray=np.count_nonzero(stray) / count,
    )


def surface_measurements(frame: DepthFrame, overlay: Overlay) -> dict[str, float]:
    labels, sizes = frame.things(overlay.width)
    explained = np.bincount(under(overlay.drawing, labels)[overlay.on]) * overlay.drawing.stride**2
    shares = np.minimum(explained / np.maximum(sizes[: len(explained)], 1), 1.0)
    misfit = float(np.sqrt(np.mean(overlay.patch.gaps**2))) + 2e-4
    return {
        "pixels": log(explained.sum()),
        "alone": -log(1 - 0.95 * np.average(shares, weights=explained)),
        "bumps": log(0.3 + _bumps(overlay.patch.arms) / misfit),
        "gap": log(overlay.gap + 0.001),
        "hidden": overlay.hidden,
        "beyond": overlay.beyond,
        "missing": log(overlay.missing + 0.03),
        "pierced": log(overlay.pierced + 0.01),
        "stray": log(overlay.stray + 0.005),
    }


def _bumps(points: Floats) -> float:
    """The RMS height of some points over their best quadric. Planes and cans are everywhere."""
    points = points - points.mean(axis=0)
    heights, x, y = (points @ np.linalg.eigh(points.T @ points)[1]).T
    terms = np.column_stack([x * x, x * y, y * y, x, y, np.ones(len(x))])
    quadric = np.linalg.solve(terms.T @ terms + 1e-9 * np.eye(6), heights @ terms)
    return float(np.std(heights - terms @ quadric))
