"""The normals that a decomposition starts from: given, measured by a depth camera, or predicted."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._images import filled, smoothed_within
from geoscale._types import AnyPath, Booleans, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.io.images import read_mask
from geoscale.normals.predicting import Predictor, predict
from geoscale.normals.prediction import Prediction, confidence_of, expected_errors
from geoscale.normals.segmenter import foreground
from geoscale.reflectance.inverse.reduction import Reduction
from geoscale.reflectance.inverse.reflectance_map import check_sizes
from geoscale.surface.checks import as_floats
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.surface import Surface

#: A depth camera's normals stray by more than this, in radians, from the mean of those around. On
#: YCB-Video's objects the median is 6° to 12°.
_NOISY = np.radians(4)
#: The pixels over which that mean is taken.
_AROUND = 3.0
#: That is true detail if it goes with the picture's, by this correlation of their signs.
_SHOWN = 0.15
#: A frame shows a whole scene if this share of its corners has depth.
_SCENE = 0.25
#: A corner's side, as a share of the picture's.
_CORNER = 0.14
#: Measured normals correct predicted ones over this share of the object's width.
_REACH = 0.07
#: The picture on which they do has so many pixels across.
_ACROSS = 100
#: That leaves this share of the prediction's expected error.
_CORRECTED = 0.7
#: The confidence in a predictor that gives none.
_UNSTATED = 0.5


class CorrectedPrediction(Prediction):
    """Predicted normals, turned to the broad shape that a depth camera measured."""

    gap: float  #: the median turn, in radians


def shape_of(
    photo: NDArray[Any],
    given: SurfaceLike | None,
    mask: ArrayLike | AnyPath | None,
    at: ArrayLike | None,
    predictor: Predictor | None,
    segmenter: AnyPath | None,
    progress: Progress,
) -> NormalMap:
    """Those of the object alone. They are a `Prediction` if they are too rough to be held fixed."""
    if isinstance(given, np.ndarray):
        raise InputError(
            "an array could hold normals or points; give a NormalMap or Surface.from_grid(points)"
        )
    if mask is not None and at is not None:
        raise InputError("give the object's mask or a pixel of it, not both")
    scan = None if given is None or isinstance(given, NormalMap) else as_surface(given)
    measured = given if isinstance(given, NormalMap) else None
    if scan is not None:
        measured = NormalMap.from_surface(scan)
    if measured is not None:
        check_sizes(photo, measured)
    is_noisy = scan is not None and _is_from_depth_camera(scan, photo)
    inside = None
    if mask is not None:
        read = read_mask(Path(mask)) if isinstance(mask, str | PathLike) else mask
        inside = as_floats(read, "mask", photo.shape[:2]) != 0
    elif measured is None or at is not None or (is_noisy and _is_scene(measured.mask)):
        progress("finding the object")
        inside = foreground(photo, at, segmenter=segmenter)
    if measured is not None and not is_noisy:
        return measured if inside is None else _within(measured, inside)
    if inside is None and measured is not None:
        inside = measured.mask
    progress("predicting the normals")
    predicted = predict(photo, inside, predictor=predictor)
    if not isinstance(predicted, Prediction):
        sure = predicted.confidence
        sure = np.full(predicted.mask.shape, _UNSTATED) if sure is None else sure
        predicted = Prediction(predicted.normals, predicted.mask, sure, np.zeros(3))
    return predicted if measured is None else _corrected(predicted, measured)


def _within(shape: NormalMap, mask: Booleans) -> NormalMap:
    if isinstance(shape, Prediction):
        return Prediction(shape.normals, mask, shape.confidence, shape.edges, shape.photo)
    return NormalMap(shape.normals, "opencv", mask, shape.confidence)


def _is_from_depth_camera(scan: Surface, photo: NDArray[Any]) -> bool:
    """Whether a range image was seen from one point, and has a roughness that the picture lacks."""
    if scan.grid is None or scan.sensor is None or scan.sensor.orthographic:
        return False
    mask = scan.grid >= 0
    grey = np.nan_to_num(photo[mask].mean(axis=1), posinf=0)
    columns = np.column_stack([scan.normals[scan.grid[mask]], grey])
    details = columns - smoothed_within(mask, columns, _AROUND)
    if np.median(np.linalg.norm(details[:, :3], axis=1)) < _NOISY:
        return False
    signs = np.sign(details[:, [0, 1, 3]])
    return bool(np.linalg.norm(signs[:, 2] @ signs[:, :2]) / len(signs) < _SHOWN)


def _is_scene(mask: Booleans) -> bool:
    rows, cols = (np.abs((np.arange(n) + 0.5) / n - 0.5) > 0.5 - _CORNER for n in mask.shape)
    return bool(mask[np.ix_(rows, cols)].mean() > _SCENE)


def _corrected(predicted: Prediction, measured: NormalMap) -> CorrectedPrediction:
    """The prediction's detail on the broad shape that was measured. It fills the holes too."""
    small, both = Reduction(predicted.mask, _ACROSS), predicted.mask & measured.mask
    if not both.any():
        raise InputError("the frame has no depth on the object")
    gaps = np.dstack([measured.normals - predicted.normals, both]) * both[..., None]
    sums = small.pooled(gaps[small.box])
    sums[small.mask] = smoothed_within(
        small.mask, sums[small.mask], _REACH * small.mask.sum() ** 0.5
    )
    shifts = filled(sums[..., :3] / (sums[..., 3:] + 1e-12), np.minimum(10 * sums[..., 3], 1))
    normals = predicted.normals.copy()
    normals[small.box] += small.enlarged(shifts)
    confidence = confidence_of(_CORRECTED * expected_errors(predicted.confidence.clip(1e-6)))
    found = CorrectedPrediction(normals, predicted.mask, confidence, predicted.edges)
    found.gap = float(np.median(np.linalg.norm(shifts[small.mask], axis=1)))
    return found
