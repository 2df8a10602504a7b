"""Which known objects are in a scene."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike

import numpy as np

from geoscale._threads import serial_blas
from geoscale._types import AnyPath, Progress
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable, describe
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.queries.pinhole import camera_of
from geoscale.recognition.in_frame import recognize_in_frame
from geoscale.recognition.library import Library
from geoscale.recognition.on_cells import recognize_on_cells
from geoscale.recognition.result import Detection, Recognition
from geoscale.scalespace.space import ScaleSpace
from geoscale.units import factor_between


@serial_blas()
def recognize(
    scene: Matchable,
    library: Library | Mapping[str, SurfaceLike] | AnyPath,
    *,
    scale: bool = False,
    previous: Recognition | None = None,
    progress: Progress = lambda step: None,
) -> Recognition:
    """Find every copy of a library's models in a scene.

    Parameters
    ----------
    scene : SurfaceLike
        Uncropped. A depth camera's frame is best given whole, with its photograph.
    library : Library, the path of a saved one, or {name: model}
    scale : bool
        Find each copy's size too, whatever the units.
    previous : Recognition, optional
        That of the frame before, in a sequence. Its objects are followed, which is far faster than
        a search, and any that is lost is sought again.
    progress : callable, optional

    Returns
    -------
    Recognition
        A list of trusted detections, best first. If it is empty, `reason` says why.

    Examples
    --------
    >>> import geoscale as gs
    >>> models = {"cobble": "data_samples/clutter/models/cobble.ply"}
    >>> (found,) = gs.recognize("data_samples/clutter/scene.ply", models)
    >>> found.name, found.transform.shape  # scene from model, in the scene's units
    ('cobble', (4, 4))
    """
    if not isinstance(library, Library):
        is_path = isinstance(library, str | PathLike)
        library = Library.load(library) if is_path else Library(library, progress=progress)  # type: ignore[arg-type]
    prepared = library
    if not isinstance(previous, Recognition | None):
        raise InputError("previous must be what recognize returned for the frame before, or None")
    given = scene.surface if isinstance(scene, Features | ScaleSpace) else as_surface(scene)
    factor = 1.0 if scale else factor_between(given.unit, library.unit) or 1.0
    surface = given if factor == 1 else given.to_unit(str(library.unit))

    def on_cells() -> Recognition:
        progress("describing the scene")
        is_described = factor == 1 and isinstance(scene, Features | ScaleSpace)
        features = describe(scene if is_described else surface)
        return recognize_on_cells(features, prepared, scale, progress)

    if not scale and surface.sensor is not None and (camera := camera_of(surface)):
        found = recognize_in_frame(surface, camera, library, previous, on_cells, progress)
    else:
        found = on_cells()
    for detections in (found, found.candidates):
        detections[:] = [_resized(each, 1 / factor, given.unit) for each in detections]
    found.unit = given.unit
    if factor != 1 and found._scene is not None:
        found._scene = found._scene.to_unit(str(given.unit))
    found._models = {each.name: library[each.name] for each in found}
    found.missing = [name for name in library if name not in found._models]
    return found


def _resized(found: Detection, factor: float, unit: str | None) -> Detection:
    return replace(
        found,
        transform=np.diag([factor, factor, factor, 1.0]) @ found.transform,
        scale=factor * found.scale,
        rmse=factor * found.rmse,
        points=factor * found.points,
        unit=unit,
    )
