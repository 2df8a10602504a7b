"""The frame that some datums set up (ISO 5459, ASME Y14.5).

Each datum, in its order, takes up those of the motions that are left which move it. It does so by
least squares, with the same weight on each of its faces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.inspection.checks.fitting import FittedFace, slopes_of
from geoscale.inspection.checks.zones import LEAST_EFFECT


class DatumFrame(NamedTuple):
    motions: Floats  #: (draws, 6), or (1, 6) without datums: from the model's frame to the part's
    free: Floats  #: (6, k) the motions that no datum takes up


def datum_frame(datums: Sequence[Sequence[FittedFace]]) -> DatumFrame:
    motions, free = np.zeros((1, 6)), np.eye(6)
    for faces in datums:
        stiffnesses = [_stiffness(each) for each in faces]
        pulls = sum(
            (each.motions - motions) @ own for each, own in zip(faces, stiffnesses, strict=True)
        )
        values, vectors = np.linalg.eigh(free.T @ sum(stiffnesses) @ free)
        is_taken = values > LEAST_EFFECT**2
        taken = free @ vectors[:, is_taken]
        motions = motions + (pulls @ taken / values[is_taken]) @ taken.T
        free = free @ vectors[:, ~is_taken]
    return DatumFrame(motions, free)


def _stiffness(fitted: FittedFace) -> Floats:
    """(6, 6) the mean square of how far motions move a face along its normals."""
    slopes = slopes_of(fitted.face.model, fitted.samples, fitted.face.offsets(fitted.samples)[1])
    return slopes.T @ slopes / len(slopes)
