"""A photograph with its normals, and what they show together: its room's axes and its camera."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._compiled import lazy
from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.normals.axes import Axes, axes_of_photograph
from geoscale.normals.origami import Origami, fold
from geoscale.normals.predicting import predict
from geoscale.normals.prediction import Prediction, as_photo, exposed
from geoscale.normals.segments import find_segments
from geoscale.surface.camera import as_camera
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: Normals within this angle of an axis may be set onto it.
NEAR = np.radians(15)
#: How far a predicted normal is turned at most, over that angle. A prediction has no noise to
#: remove, and where it leaves an axis the surface often does too, though by less.
_TURN = 0.25
#: From how far a predicted normal is turned, over that angle.
_REACH = 2.5


class Photograph:
    """Either part may be left out: normals are predicted, and a `Prediction` keeps its picture."""

    def __init__(
        self, photo: ArrayLike | AnyPath | None, normals: NormalMap | None, camera: ArrayLike | None
    ) -> None:
        self._camera = None if camera is None else as_camera(camera)
        self.photo: NDArray[Any] | None = getattr(normals, "photo", None)
        if photo is not None:
            self.photo = exposed(as_photo(photo))
        if normals is None and self.photo is not None:
            normals = predict(self.photo)
        if not isinstance(normals, NormalMap):
            raise InputError(f"normals must be a NormalMap, not {type(normals).__name__}")
        if self.photo is not None and self.photo.shape != normals.normals.shape:
            raise InputError("the normals must match the photograph, pixel for pixel")
        self.normals = normals

    @lazy
    def segments(self) -> Floats:
        return np.zeros((0, 2, 2)) if self.photo is None else find_segments(self.photo)

    @lazy
    def _fit(self) -> tuple[Axes, Floats]:
        return axes_of_photograph(self.normals, self.segments, self._camera)

    @property
    def axes(self) -> Axes:
        return self._fit[0]

    @property
    def camera(self) -> Floats:
        """The intrinsics that were given, or else those that its vanishing points suggest."""
        return self._fit[1]

    @lazy
    def origami(self) -> Origami:
        return fold(self.normals, self.axes.rows, self.camera, self.segments)

    def refined(self, within: float = NEAR) -> NormalMap:
        """The likeliest normals, given their planes. None is turned by more than `within`."""
        if isinstance(self.normals, Prediction):
            return self.folded(_TURN * within, _REACH * within)
        return self.folded(within, within)

    def folded(self, turn: float, reach: float = np.inf) -> NormalMap:
        """The normals, each turned by at most `turn` towards its plane's axis, if there are axes.

        One that is over half of `reach` from it is turned less, and one beyond `reach` stays: it
        shows a detail.
        """
        result, own = copy.copy(self.normals), self.normals.normals
        if self.axes:
            angles = np.arccos(np.vecdot(own, self.origami.normals).clip(-1, 1))
            shares = turn / np.maximum(angles, turn + 1e-12) * np.clip(2 - 2 * angles / reach, 0, 1)
            result.normals = normalised(own + shares[..., None] * (self.origami.normals - own))
        return result
