"""The measurements of a model's pose in a frame. docs/verifier.md says what each one means."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.image.outline import EdgePoints, outline_of, values_at
from geoscale.alignment.evidence.image.overlay import Overlay, overlay_of, surface_measurements
from geoscale.alignment.evidence.image.photograph import WITHOUT_PHOTO, edge_measurements, paint
from geoscale.alignment.evidence.image.rough import best_shift
from geoscale.alignment.evidence.image.warp import warp_measurements
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.residuals import SHARP, Residuals, marks_beside, residuals_at
from geoscale.alignment.frames.drawing import hull_of, is_drawable, skin_of
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.icp.drawn import drawn_in
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.proposals.resting import stable_downs
from geoscale.surface.transforms import apply, normalised, scale_of

#: A model rests less by a factor of e for each such fall in the cosine to a stable pose: 11°.
_TILT = 0.02
#: A support that holds this share of the image is solid, so that nothing can be sunk in it.
_SOLID = 0.05
#: Sinking counts up to this share of the model's width.
_SUNK = 0.3
#: Rivals are compared on at most so many points...
_FEWEST_POINTS = 1500
#: ...and so many more where the fit is sharp.
_MORE_POINTS = 14_000


@dataclass(frozen=True, eq=False)
class Sighting:
    model: Whole
    frame: DepthFrame
    pose: Floats  #: camera from model
    overlay: Overlay
    measurements: dict[str, float]

    @property
    def is_sharp(self) -> bool:
        """Whether it fits so closely that small details of the model show."""
        return self.overlay.gap < SHARP

    @property
    def error(self) -> float:
        """The median gap."""
        return self.overlay.gap * self.overlay.width

    @lazy
    def residuals(self) -> Residuals:
        return residuals_in(self.model, self.frame, self.pose, [self])

    @lazy
    def pixels(self) -> Integers:
        """(n, 2) the frame's rows and columns where the drawing's pixels lie on it."""
        return self.overlay.pixels()

    def claims(self, places: Floats | Integers) -> Booleans:
        """Whether the frame lies on the model at some rows and columns (..., 2)."""
        drawing = self.overlay.drawing
        return values_at(self.overlay.on, (places - drawing[2:4]) / drawing.stride)


def sighting_of(model: Whole, frame: DepthFrame, pose: Floats) -> Sighting | None:
    """The evidence on a camera-from-model pose; None if the frame hardly touches the model."""
    if not is_drawable(model, pose):
        return None
    width, centre = model.width * scale_of(pose), apply(pose, model.centre)
    image, (drawing, view) = frame.image(width), drawn_in(model, frame, pose)
    if (overlay := overlay_of(frame, drawing, centre, width)) is None:
        return None
    outline = outline_of(image, overlay, EdgePoints.of(view.outline[0], pose, image))
    measurements = {
        **surface_measurements(frame, overlay),
        **outline.measurements,
        **warp_measurements(overlay, outline, centre[2] / frame.focal / width),
        **_support(model, frame, pose, overlay),
        **WITHOUT_PHOTO,
    }
    measurements |= _if_sharp(overlay, outline.misplaced, measurements["edge_warp_gain"])
    if frame.photo is not None and image.edges.size:
        shift = best_shift(view.outline[0], pose, image, width)
        inner = EdgePoints.of(view.inner[0], pose, image)
        measurements |= edge_measurements(image, overlay, outline.edges, inner, shift)
        measurements["paint"] = paint(frame.photo, overlay, skin_of(model).colors, shift)
    measurements = {name: float(value) for name, value in measurements.items()}
    return Sighting(model, frame, pose, overlay, measurements)


def residuals_in(
    model: Whole, frame: DepthFrame, pose: Floats, around: Sequence[Sighting]
) -> Residuals:
    """The exact distances of the frame's points around some sightings.

    A depth camera's error comes in wide patches, so that few of its points are needed.
    """
    lows, highs = zip(*(each.overlay.drawing.corners for each in around), strict=True)
    first = around[0].overlay
    points = frame.points[frame.points_in(np.min(lows, axis=0), np.max(highs, axis=0), first.width)]
    points = points[np.abs(points[:, 2] - first.centre[2]) < first.width]
    most = _FEWEST_POINTS + int(around[0].measurements["sharpness"] * _MORE_POINTS)
    return residuals_at(model, pose, points[:: 1 + len(points) // most])


def marks_in_frame(rivals: Sequence[Sighting]) -> list[Marks]:
    """On the points around them all, and last on their images. They may be of different models."""
    first, *others = rivals
    residuals = (
        residuals_in(first.model, first.frame, first.pose, rivals) if others else first.residuals
    )
    pierced = np.array([each.overlay.pierced for each in rivals])
    return marks_beside(residuals, [(each.model, each.pose) for each in others], pierced)


def _if_sharp(overlay: Overlay, misplaced: float, edge_warp_gain: float) -> dict[str, float]:
    """A sensor whose surfaces fit closely has no excuse for the flaws that a depth camera has."""
    sharpness = 1 / (1 + (overlay.gap / SHARP) ** 2)
    return {
        "sharpness": sharpness,
        "sharp_misplaced": sharpness * misplaced,
        "sharp_warp_gain": sharpness * edge_warp_gain,
        "sharp_pierced": sharpness * log(1 + overlay.pierced / 0.01),
        "sharp_stray": sharpness * log(1 + overlay.stray / 0.005),
    }


def _support(model: Whole, frame: DepthFrame, pose: Floats, overlay: Overlay) -> dict[str, float]:
    """Whether the model touches a table or a wall, rests on it in a stable pose, or sinks in."""
    touches = rests = sunk = 0.0
    corners, width = apply(pose, hull_of(model).points), overlay.width
    for each in frame.supports(width):
        if (overlay.centre - each.point) @ each.normal < -width / 2:
            continue
        lowest = float(np.min((corners - each.point) @ each.normal))
        slack = overlay.tolerance + each.thickness
        touch = exp(-0.5 * (lowest / slack) ** 2)
        cosine = np.max(stable_downs(model) @ normalised(-each.normal @ pose[:3, :3]), initial=-1)
        touches = max(touches, touch)
        rests = max(rests, touch * exp((cosine - 1) / _TILT))
        if len(each.pixels) > _SOLID * frame.image(width).depths.size:
            sunk = max(sunk, min((-lowest - slack) / width, _SUNK))
    return {"touches": touches, "rests": rests, "sunk": log(sunk + 0.02)}
