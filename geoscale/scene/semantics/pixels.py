"""`classes`, and its result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath, Booleans, Integers
from geoscale.errors import InputError
from geoscale.normals.framing import Crop
from geoscale.normals.prediction import as_photo, exposed
from geoscale.scene.gravity.inputs import SceneLike, whole_surface
from geoscale.scene.layouts.scanned import ScannedRoom, scanned_room
from geoscale.scene.semantics.scores import NAMES, SURFACES, Chances, chances_of, head_inputs

#: The fewest pixels along a side of a photograph.
_LEAST_SIDE = 16
#: A photograph and its depth frame have the same proportions within this share.
_SAME_SHAPE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Classes:
    """What each pixel of a photograph is.

    Attributes
    ----------
    labels : (rows, cols) int
        From 1 to 13, as in NYU Depth V2. A door is wall, and a curtain or a blind is window.
    behind : (rows, cols) int
        The label of floor, wall or ceiling: what the pixel would show in the empty room.
    confidence : (rows, cols)
        The chance that its label is right.
    names : tuple of str
        `names[label]` is a label's name.
    """

    labels: Integers
    behind: Integers
    confidence: NDArray[np.float32]
    chances: Chances = field(repr=False)
    names: ClassVar[tuple[str, ...]] = NAMES

    def mask(self, *names: str) -> Booleans:
        """(rows, cols) the pixels of some classes, such as "bed" and "sofa"."""
        if unknown := sorted(set(names) - set(NAMES)):
            raise InputError(f"{unknown[0]!r} is no class; they are {', '.join(NAMES[1:])}")
        return np.isin(self.labels, [NAMES.index(name) for name in names])

    def __repr__(self) -> str:
        shares = np.bincount(self.labels.ravel()) / self.labels.size
        largest = [k for k in np.argsort(-shares, kind="stable")[:4] if shares[k]]
        return f"<Classes: {', '.join(f'{shares[k]:.0%} {NAMES[k]}' for k in largest)}>"


def classes(
    photo: ArrayLike | AnyPath,
    scan: SceneLike | None = None,
    *,
    camera: ArrayLike | None = None,
    backbone: AnyPath | None = None,
) -> Classes:
    """What each pixel of a room's photograph is, and which of floor, wall and ceiling is behind it.

    It needs the `normals` extra.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
    scan : a range image in any form, optional
        The same view, at any size. Its heights, slopes and supports make the classes better.
    camera : (3, 3), optional
        The intrinsics of a depth file.
    backbone : path, optional
        A folder with a copy of DINOv2-small. By default it comes from huggingface.co, once.

    Examples
    --------
    >>> import geoscale as gs
    >>> seen = gs.scene.classes("data_samples/room/photo.jpg")
    >>> seen.names[seen.behind[-1, 100]]
    'floor'
    """
    picture = exposed(as_photo(photo))
    return classes_in(picture, None if scan is None else scanned_room(scan, camera), backbone)


def classes_in(
    photo: NDArray[np.uint8], scanned: ScannedRoom | None, backbone: AnyPath | None = None
) -> Classes:
    if min(shape := photo.shape[:2]) < _LEAST_SIDE:
        raise InputError(f"a photograph needs {_LEAST_SIDE} pixels each way, and this has {shape}")
    if scanned is not None:
        _check_view(scanned, shape)
    inputs = head_inputs(photo, scanned, None if backbone is None else Path(backbone))
    return classes_from(chances_of(inputs), shape)


def classes_from(chances: Chances, shape: tuple[int, ...]) -> Classes:
    """At a photograph's size."""

    def likeliest(values: NDArray[Any]) -> tuple[Integers, NDArray[np.float32]]:
        labels, best = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        for label in np.unique(values.argmax(axis=2)):
            plane = whole.pasted(values[None, ..., label], shape)[..., 0]
            labels[plane > best] = label
            np.maximum(best, plane, out=best)
        return labels.astype(int), best

    whole = Crop((0, 0, shape[1], shape[0]), (shape[1], shape[0]))
    labels, confidence = likeliest(chances.classes)
    behind = np.array(SURFACES)[likeliest(chances.behind)[0]]
    return Classes(labels, np.where(np.isin(labels, SURFACES), labels, behind), confidence, chances)


def _check_view(scanned: ScannedRoom, shape: tuple[int, ...]) -> None:
    grid = whole_surface(scanned.scans[0]).grid
    if grid is None or len(scanned.scans) > 1 or len(scanned.sensors) != 1:
        raise InputError("a photograph goes with one depth image, and this scan is none")
    if abs(grid.shape[0] * shape[1] / (grid.shape[1] * shape[0]) - 1) > _SAME_SHAPE:
        sizes = "{} × {} pixels, and the depth image {} × {}".format(*shape, *grid.shape)
        raise InputError(f"the photograph must show the depth image's view, but it has {sizes}")
