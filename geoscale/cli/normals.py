"""`geoscale normals`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import At, Backbone, Camera, Json, Mask, Output, Segmenter

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = (
    "normals.npy",
    "normals.png",
    "confidence.png",
    "edges.png",
    "surface.ply",
    "prediction.png",
)


def normals(
    path: Annotated[Path, Argument(metavar="PHOTO", help="A photograph of a room or an object.")],
    output: Output = None,
    mask: Mask = None,
    foreground: Annotated[
        bool, Option("--foreground", help="Find the object's mask, and save it.")
    ] = False,
    at: At = None,
    manhattan: Annotated[
        bool, Option("--manhattan", help="Snap to the room's three main axes.")
    ] = False,
    surface: Annotated[
        bool, Option("--surface", help="Integrate them too, into surface.ply.")
    ] = False,
    camera: Camera = None,
    backbone: Backbone = None,
    segmenter: Segmenter = None,
    moge: Annotated[
        Path | None, Option(metavar="FILE", help="Use this ONNX export of MoGe-2.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict the surface normals in a photograph. They are saved in OpenGL's axes."""
    from geoscale.cli.files import Folder
    from geoscale.cli.pictures import integrated, predict_normals, read_pinhole, write_mask
    from geoscale.normals.photograph import Photograph

    with running():
        if surface and output is None:
            raise gs.InputError("--surface needs -o, the folder to write it to")
        is_found = foreground or at is not None
        if is_found and mask is not None:
            raise gs.InputError("give --mask, or --foreground or --at, not both")
        photo, inputs = gs.read_photo(path), filter(None, (path, mask, camera, moge))
        folder = (
            None if output is None else Folder(output, _RESULTS + ("mask.png",) * is_found, inputs)
        )
        matrix = None if camera is None else read_pinhole(camera, path, photo.shape[:2]).matrix
        inside: Any = mask
        if is_found:
            progress("finding the object")
            inside = gs.normals.foreground(photo, at, segmenter=segmenter)
        found = predict_normals(photo, inside, backbone, moge)
        found = gs.normals.snapped(found, camera=matrix) if manhattan else found
        sure = None if found.confidence is None else float(found.confidence[found.mask].mean())
        summary = [
            f"{found.mask.sum():,} normals"
            + ("" if sure is None else f", mean confidence {sure:.2f}")
        ]
        if folder is not None:
            if surface:
                gs.write(folder.file("surface.ply"), integrated(found, path, camera))
            if is_found:
                write_mask(folder, inside)
            _write(folder, photo, found)
            summary.append(folder.finish())
        facts = {"shape": found.mask.shape, "convention": "opengl", "confidence": sure}
        axes = Photograph(None, found, matrix).axes
        report(summary, facts | {"manhattan_frame": axes.rows.tolist() if axes else None}, as_json)


def _write(folder: "Folder", photo: Any, found: "gs.NormalMap") -> None:
    from geoscale.cli.pictures import write_normals
    from geoscale.plot.figures import save
    from geoscale.plot.normals import draw_normals

    progress("writing the results")
    write_normals(folder, found)
    save(draw_normals(photo, found), folder.file("prediction.png"))
