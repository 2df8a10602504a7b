"""The close fit of a pose in a frame, on a drawing of the model under that very pose."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.image.rough import best_shift
from geoscale.alignment.frames.drawing import ModelImage, Views, drawn, view_of, window_of
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.icp.projective import Steps, Viewed, fitted
from geoscale.alignment.models.whole import Whole
from geoscale.surface.transforms import scale_of

#: A model is drawn with at most about so many pixels to a side.
_PIXELS = 100
#: The points of its surface, its outline and its inner edges that are taken from the drawing.
_COUNTS = 600, 160, 80
_ON_DEPTHS = Steps(*_COUNTS[:2], np.array([0.06, 0.05, 0.04, 0.04, 0.04, 0.04]), 1e-3, True)
_ON_PHOTO = Steps(*_COUNTS[:2], np.array([0.04, 0.035, 0.03, 0.03]), 1e-3, True)
#: The photograph's shift is sought, and the pose fitted to it, so many times.
_ROUNDS = 2


def drawn_in(model: Whole, frame: DepthFrame, pose: Floats) -> tuple[ModelImage, Views]:
    """For a camera-from-model pose that `is_drawable`."""
    drawing = drawn(model, pose, frame.matrix, window_of(model, pose, frame.matrix), _PIXELS)
    return drawing, view_of(model, pose, drawing, _COUNTS)


def fitted_in(model: Whole, frame: DepthFrame, pose: Floats, *, resizes: bool = False) -> Floats:
    """To the depths, and then to the photograph too. The pose must be nearly fitted."""
    width = model.width * scale_of(pose)
    image, view = frame.image(width), drawn_in(model, frame, pose)[1]
    viewed = Viewed.of(model, view)
    pose = fitted(viewed, image, pose[None], _ON_DEPTHS._replace(resizes=resizes))[0]
    for _ in range(_ROUNDS if image.edges.size else 0):
        shift = best_shift(view.outline[0], pose, image, width)
        pose = fitted(viewed, image, pose[None], _ON_PHOTO._replace(resizes=resizes), shift)[0]
    return pose
