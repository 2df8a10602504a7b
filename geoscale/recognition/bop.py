"""Detections in the CSV format of the BOP challenge."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from geoscale.io.storage import stem_of
from geoscale.recognition.library import Library
from geoscale.recognition.result import Detection

BOP_HEADER = "scene_id,im_id,obj_id,score,R,t,time"


def bop_rows(
    detections: Iterable[Detection], library: Library, image: PurePath, seconds: float
) -> list[str]:
    """One row a detection, with the translation in the model's own units.

    The scene's and the image's numbers come from a path like `000002/depth/000003.png`, or are 0.
    An object's is the number that ends its name or, unless all have their own, its place from 1.
    """
    numbers = {name: _number(name) for name in library}
    if len({*numbers.values()} - {0}) < len(library):
        numbers = {name: place for place, name in enumerate(library, 1)}
    scene = _scene_number(image)
    rows = []
    for found in detections:
        parts = (
            found.transform[:3, :3].ravel() / found.scale,
            found.transform[:3, 3] / found.scale,
        )
        rotation, translation = (" ".join(f"{value:.9g}" for value in part) for part in parts)
        ids = f"{scene},{_number(stem_of(Path(image)))},{numbers[found.name]}"
        rows.append(f"{ids},{found.score:.4g},{rotation},{translation},{seconds:.3f}")
    return rows


def _scene_number(image: PurePath) -> int:
    """However the path is typed: with .., from inside the scene's folder, or through a link."""
    for path in (Path(os.path.abspath(image)), Path(image).resolve()):  # noqa: PTH100
        # Sets of several sensors have folders like depth_photoneo.
        if path.parent.name.partition("_")[0] == "depth" and (
            n := _number(path.parent.parent.name)
        ):
            return n
    return 0


def _number(name: str) -> int:
    return int(digits[0]) if (digits := re.search("[0-9]+$", name)) else 0
